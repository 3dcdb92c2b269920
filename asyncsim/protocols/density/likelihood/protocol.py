"""The two protocols: who is asked what, and in how many rounds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Ints
from asyncsim.errors import InputError
from asyncsim.model import (
    Board,
    RandomisedResponse,
    Randomiser,
    Replies,
    Scheduler,
    Setting,
)
from asyncsim.model.schedulers import NonInteractive, Rounds
from asyncsim.problems import Density, Metric
from asyncsim.protocols.density.likelihood.consistency import verdict
from asyncsim.protocols.density.likelihood.design import MOST_BITS, design, errs_within_cells
from asyncsim.protocols.density.likelihood.estimate import PosteriorEstimate
from asyncsim.protocols.density.likelihood.first_round import (
    opening,
    opening_of_version_1,
    response,
)
from asyncsim.protocols.density.likelihood.fit.evidence import Answers
from asyncsim.protocols.density.likelihood.fit.hidden import errs_by_ties
from asyncsim.protocols.density.likelihood.fit.posterior import Posterior, fit
from asyncsim.protocols.density.likelihood.probe import probe
from asyncsim.protocols.density.likelihood.questions import Paintings, Questions
from asyncsim.protocols.density.likelihood.sieves import layout, sieves
from asyncsim.protocols.density.likelihood.threads import one_thread
from asyncsim.protocols.shared.rota import AsksByRota, clear_worth

MOST_ROUNDS = 16
_FEWEST_IN_A_ROUND = 80
_FEW_BITS = 200
_SLIVER = 0.003


@dataclass(frozen=True, kw_only=True)
class _Fitted(AsksByRota):
    """The players and the referee that both protocols share."""

    problem = Density()

    loss: str | None = None
    message_version: int = 2

    def __post_init__(self) -> None:
        if self.loss is not None:
            checks.choice("loss", self.loss, ("l2", "wasserstein", "quantiles"))
        self._check("message_version", checks.whole, 1, 2)

    @property
    def _loss(self) -> str:
        return self.loss or ("l2" if self.message_version == 1 else "quantiles")

    def prepare(self, setting: Setting) -> Self:
        return replace(self, loss=self._loss)

    def refusal(self, setting: Setting) -> str | None:
        if self.message_version == 1 and setting.epsilon is not None:
            return "message_version=1 has no private form"
        if self.message_version == 1 and setting.samples > 1:
            return "message_version=1 takes one sample a player"
        return super().refusal(setting)

    def results_version(self, setting: Setting) -> int:
        return self.message_version + 1

    def aimed_at(self, metric: Metric, keep: Collection[str] = ()) -> Self:
        if metric.needs_density and "loss" not in keep:
            return replace(self, loss=self.loss or "l2")
        free = metric.on_cdf and "loss" not in keep and "quantiles" not in keep
        return self._aimed(metric.level) if free else self

    def _aimed(self, level: float | None) -> Self:
        """Aimed at one quantile, or with None at the whole distribution function."""
        return replace(self, loss="wasserstein" if level is None else "quantiles")

    def groups(self, setting: Setting) -> list[range]:
        """The players of each round."""
        return [range(setting.players)]

    def follow_up(self, posterior: Posterior, setting: Setting, players: int) -> Paintings | None:
        """The questions of a later round. None repeats the opening ones."""
        return None

    def randomiser(self, setting: Setting) -> RandomisedResponse | None:
        """The noise of every wave; None unless the run is private."""
        if setting.epsilon is None:
            return None
        bits = setting.bits if setting.samples == 1 else layout(setting, self._loss).bits
        return response(setting.epsilon, bits, self._loss)

    def questions(self, setting: Setting, note: Any = None) -> Questions:
        """The questions of a wave that has this note."""
        if note is not None:
            return Paintings.from_note(note)
        if setting.samples > 1:
            return sieves(setting, self._loss)
        noise = self.randomiser(setting)
        players = clear_worth(len(self.groups(setting)[0]), noise)
        job = players, _width(setting, noise), self._loss, setting.flip > 0
        if self.message_version == 1:
            return opening_of_version_1(*job)
        return opening(*job, private=setting.epsilon is not None)

    def _count(self, stored: Questions | None, replies: Replies) -> Ints:
        questions = stored or self.questions(replies.setting, replies.note)
        return np.append(questions.count(replies), questions.strays(replies))

    async def referee(self, board: Board) -> PosteriorEstimate:
        return await self.decode(board, self.groups(board.setting), self.randomiser(board.setting))

    async def decode(
        self,
        board: Board,
        groups: Sequence[range],
        noise: RandomisedResponse | None,
        stored: Sequence[Questions] = (),
    ) -> PosteriorEstimate:
        """Hear these groups in turn, and fit a law to their answers.

        A fleet gives the questions that it `stored` for each round, and then none are chosen here.
        """
        setting, bits = board.setting, _width(board.setting, noise)
        channel = setting.channel.after(noise)
        waves: list[Answers] = []
        posterior = note = None
        strays = 0
        for number, (group, fixed) in enumerate(zip_longest(groups, stored), 1):
            tally = await board.tally(group, partial(self._count, fixed), note, randomiser=noise)
            questions = fixed or self.questions(setting, tally.note)
            waves.append(Answers(questions, tally.counts[:-1], channel))
            strays += int(tally.counts[-1])
            if number == len(groups):  # Before the fit, which the search for a log's fault skips.
                board.check(partial(verdict, waves, strays, bits, channel))
            with one_thread():
                final, dense = number == len(groups), self._loss == "l2"
                posterior = fit(waves, setting.interval, posterior, final, dense)
                if number < len(groups) and not stored:
                    following = self.follow_up(posterior, setting, len(groups[number]))
                    note = following and following.note()
        assert posterior is not None
        estimate = PosteriorEstimate(posterior, len(waves) > 1 and self.loss == "l2")
        heard = posterior.heard
        if setting.samples > 1:
            parts, _, looks, _, _ = layout(setting, self._loss)
            board.report(parts=parts, samples_used=parts * looks)
            heard //= parts
        if clear_worth(heard, noise) * min(bits, 4) < _FEW_BITS:
            noisy = "" if setting.epsilon is None else f" at ε = {setting.epsilon:g}"
            board.warn(f"the estimate is mostly a prior guess, from {heard:,} message(s){noisy}")
        elif advice := _advice_on_range(estimate):
            board.warn(advice)
        board.report(questions=sum(len(wave.questions.colours) for wave in waves))
        return estimate


def _width(setting: Setting, noise: Randomiser | None) -> int:
    """The number of bits in a message."""
    return setting.bits if noise is None else noise.bits


def _advice_on_range(estimate: PosteriorEstimate) -> str:
    """What to do if the data fill only a sliver of the range, and are not a few atoms."""
    domain = estimate.domain
    low, high = estimate.quantile([0.05, 0.95])
    share = np.ptp(domain.to_unit([low, high]))
    if share > _SLIVER or estimate.ties > 0.2:
        return ""
    scale = "" if domain.log or low < 0 else ", or use a log scale (--log, log=True)"
    return (
        f"90% of the data lie near {low:.4g} to {high:.4g}, a sliver of the range {domain.low:g} "
        f"to {domain.high:g}, so few messages say much about them: declare a narrower range "
        f"(--range, range=){scale}"
    )


@dataclass(frozen=True, kw_only=True)
class Likelihood(_Fitted):
    """One wave and no coins: each player names the colour of the stripe that holds its sample.

    The referee fits a law to the counts, and returns it with intervals. `loss` says what the
    questions aim at: "l2" for the density, "wasserstein" for the distribution function, or
    "quantiles" for the median and the tails. By default it is "l2" for a source that has a density
    and "quantiles" for real data. `message_version=1` asks the questions of release 0.1.0.
    A player who holds several samples names the colour of the first that passes a sieve.
    """

    name: ClassVar[str] = "likelihood"
    scheduler = NonInteractive()
    takes_several_samples = True


@dataclass(frozen=True, kw_only=True)
class Adaptive(_Fitted):
    """`Likelihood` in a few rounds, each asking what the board so far leaves most in doubt.

    `quantiles`, such as `(0.5, 0.99)`, aims the later rounds at those levels alone. `rounds` is the
    most that are used: few players or many bits need fewer.
    """

    name: ClassVar[str] = "adaptive"
    quantiles: tuple[float, ...] = ()
    rounds: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        given: Any = self.quantiles
        listed = given if isinstance(given, tuple | list | np.ndarray) else [given]
        wanted = tuple(checks.real("each of quantiles", q, 0, 1) for q in listed)
        if wanted and self.loss == "wasserstein":
            raise InputError('give quantiles or loss="wasserstein", not both')
        object.__setattr__(self, "quantiles", wanted)
        object.__setattr__(self, "loss", "quantiles" if wanted else self.loss)
        object.__setattr__(self, "rounds", checks.whole("rounds", self.rounds, 1, MOST_ROUNDS))

    @property
    def scheduler(self) -> Scheduler:
        return Rounds(self.rounds)

    def _aimed(self, level: float | None) -> Self:
        loss, quantiles = ("wasserstein", ()) if level is None else ("quantiles", (level,))
        return replace(self, loss=loss, quantiles=quantiles)

    def groups(self, setting: Setting) -> list[range]:
        noise = self.randomiser(setting)
        most = self.rounds if _width(setting, noise) <= MOST_BITS else 1
        rounds = max(1, min(most, clear_worth(setting.players, noise) // _FEWEST_IN_A_ROUND))
        # Later rounds are a little larger, since they have the better questions.
        ends = (
            setting.players * r * (r + 2 * rounds) // (3 * rounds**2) for r in range(rounds + 1)
        )
        return [range(*pair) for pair in pairwise(ends)]

    def follow_up(self, posterior: Posterior, setting: Setting, players: int) -> Paintings | None:
        # Designed questions cannot see within a cell; stripes can.
        if self.loss == "l2" and errs_within_cells(posterior):
            return None
        setting = replace(setting, bits=_width(setting, posterior.waves[0].channel.randomiser))
        if self.loss == "wasserstein" and errs_by_ties(posterior):
            return probe(posterior, setting.bits, players)
        return design(posterior, setting, players, self._loss, self.quantiles)
