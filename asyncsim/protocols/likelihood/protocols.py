"""The two protocols: who is asked what, and in how many rounds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from asyncsim import checks
from asyncsim.arrays import Ints
from asyncsim.errors import InputError
from asyncsim.model import Board, Message, Players, Protocol, Replies, Review, Scheduler, Setting
from asyncsim.protocols.likelihood.design import MOST_BITS, design
from asyncsim.protocols.likelihood.estimate import PosteriorEstimate
from asyncsim.protocols.likelihood.evidence import Answers
from asyncsim.protocols.likelihood.fit import fit
from asyncsim.protocols.likelihood.opening import opening
from asyncsim.protocols.likelihood.questions import Paintings, Questions
from asyncsim.schedulers import NonInteractive, Rounds

P = dict(grow=1.0)
_MOST_ROUNDS = 16
_FEWEST_IN_A_ROUND = 50
_FEW_BITS = 200


@contextmanager
def _one_thread() -> Iterator[None]:
    """Threads slow these small matrices down, and would make the result depend on their number."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


@dataclass(frozen=True)
class _Fitted(Protocol):
    """The players and the referee that both protocols share."""

    loss: str = "l2"

    def prepare(self, setting: Setting) -> Self:
        setting.interval  # noqa: B018 (refuses other domains)
        return self

    def groups(self, setting: Setting) -> list[range]:
        """The players of each round."""
        return [range(setting.players)]

    def questions(self, setting: Setting, note: Any) -> Questions:
        """The questions of the wave that has this note."""
        if note is not None:
            return Paintings.from_note(note)
        loss = "l2" if self.loss == "l2" else "wasserstein"
        return opening(len(self.groups(setting)[0]), setting.bits, loss, setting.flip > 0)

    def speak(self, players: Players) -> Ints:
        return self.questions(players.setting, players.note).answer(players)

    def _count(self, replies: Replies) -> Ints:
        return self.questions(replies.setting, replies.note).count(replies)

    async def referee(self, board: Board) -> PosteriorEstimate:
        setting, groups = board.setting, self.groups(board.setting)
        waves: list[Answers] = []
        posterior = note = None
        for number, group in enumerate(groups, 1):
            tally = await board.tally(group, self._count, note=note)
            waves.append(Answers(self.questions(setting, tally.note), tally.counts))
            with _one_thread():
                posterior = fit(waves, setting.flip, posterior, final=number == len(groups))
                if number < len(groups):
                    wanted = getattr(self, "quantiles", ())
                    note = design(posterior, setting, len(groups[number]), self.loss, wanted).note()
        assert posterior is not None
        heard = sum(int(wave.counts.sum()) for wave in waves)
        if heard * setting.bits < _FEW_BITS:
            board.warn(f"only {heard:,} messages arrived, so the estimate is mostly a prior guess")
        board.report(questions=sum(len(wave.questions.colours) for wave in waves))
        return PosteriorEstimate(posterior, setting.interval)

    def explain(self, message: Message, review: Review) -> str:
        questions = self.questions(review.setting, message.note)
        question = int(questions.rota[message.player % len(questions.rota)])
        if question >= questions.placed:
            return f"hash {question} of the sample is {message.sent}: a test for repeated values"
        count, first = questions.meaning(question, message.sent)
        spans = ", ".join(
            f"[{a:.6g}, {b:.6g})" for a, b in review.setting.interval.from_unit(first)
        )
        if count == 1:
            return f"the sample is in {spans}"
        more = ", ..." if count > len(first) else ""
        return f"the sample is in one of {count:,} intervals: {spans}{more}"


@dataclass(frozen=True)
class Likelihood(_Fitted):
    """One wave and no coins: each player names the colour of the stripe that holds its sample.

    The referee fits a density to the counts, and returns it with intervals. `loss` is "l2" for the
    most accurate density, or "wasserstein" for the most accurate distribution function.
    """

    name: ClassVar[str] = "likelihood"
    scheduler = NonInteractive()

    def __post_init__(self) -> None:
        checks.choice("loss", self.loss, ("l2", "wasserstein"))


@dataclass(frozen=True)
class Adaptive(_Fitted):
    """`Likelihood` in a few rounds, each asking what the board so far leaves most in doubt.

    `loss` is "l2", "wasserstein" or "quantiles". Giving `quantiles`, such as `(0.5, 0.99)`, selects
    the last. `rounds` is the most that are used: few players or many bits need fewer.
    """

    name: ClassVar[str] = "adaptive"
    quantiles: tuple[float, ...] = ()
    rounds: int = 4

    def __post_init__(self) -> None:
        checks.choice("loss", self.loss, ("l2", "wasserstein", "quantiles"))
        given: Any = self.quantiles
        listed = given if isinstance(given, tuple | list | np.ndarray) else [given]
        wanted = tuple(checks.real("each of quantiles", q, 0, 1) for q in listed)
        if wanted and self.loss == "wasserstein":
            raise InputError('give quantiles or loss="wasserstein", not both')
        if self.loss == "quantiles" and not wanted:
            raise InputError('loss="quantiles" needs their levels, such as quantiles=(0.5, 0.99)')
        object.__setattr__(self, "quantiles", wanted)
        object.__setattr__(self, "loss", "quantiles" if wanted else self.loss)
        object.__setattr__(self, "rounds", checks.whole("rounds", self.rounds, 1, _MOST_ROUNDS))

    @property
    def scheduler(self) -> Scheduler:
        return Rounds(self.rounds)

    def groups(self, setting: Setting) -> list[range]:
        # Round r has r shares of the players: early answers come from worse questions.
        rounds = self.rounds if setting.bits <= MOST_BITS else 1
        while rounds > 1 and setting.players < _FEWEST_IN_A_ROUND * rounds * (rounds + 1) // 2:
            rounds -= 1
        ends = [setting.players * r * (r + 1) // (rounds * (rounds + 1)) for r in range(rounds + 1)]
        return [range(*pair) for pair in zip(ends, ends[1:], strict=False)]
