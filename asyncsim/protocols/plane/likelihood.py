"""`likelihood` on a plane."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from asyncsim._base import checks
from asyncsim.model import Board, RandomisedResponse, Setting
from asyncsim.plane_estimates import PlaneEstimate
from asyncsim.protocols.density.likelihood.first_round import response
from asyncsim.protocols.density.likelihood.threads import one_thread
from asyncsim.protocols.plane.base import OnPlane
from asyncsim.protocols.plane.consistency import verdict
from asyncsim.protocols.plane.slants import MOST_BITS, Slants, slants
from asyncsim.protocols.shared.rota import AsksByRota, clear_worth

CELLS = 128
_FEW_MESSAGES = 1000
_FEWEST_CELLS = 4
_ASTRAY = 0.1
"""Nothing but the answers holds a fit's total mass near 1, so a gap this large shows a misfit."""


@dataclass(frozen=True, kw_only=True)
class Likelihood(OnPlane, AsksByRota):
    """One wave and no coins: each player names the colour of the slanted stripe that it is in.

    The referee fits a joint density, and returns it with intervals.
    """

    name = "likelihood"

    loss: str = "l2"

    def __post_init__(self) -> None:
        checks.choice("loss on a plane", self.loss, ("l2",))

    def randomiser(self, setting: Setting) -> RandomisedResponse | None:
        return response(setting.epsilon, setting.bits, self.loss) if setting.epsilon else None

    def questions(self, setting: Setting, note: Any = None) -> Slants:
        noise = self.randomiser(setting)
        worth = clear_worth(setting.players, noise)
        return slants(worth.bit_length(), noise.bits if noise else min(setting.bits, MOST_BITS))

    async def referee(self, board: Board) -> PlaneEstimate:
        # Players need none of these, and they bring in much of scipy.
        from asyncsim.protocols.plane.estimate import FittedPlane
        from asyncsim.protocols.plane.evidence import Evidence
        from asyncsim.protocols.plane.fit import fit

        setting, questions = board.setting, self.questions(board.setting)
        noise = self.randomiser(setting)
        tally = await board.tally(
            board.everyone, questions.count, bits=questions.bits, randomiser=noise
        )
        counts, channel = (
            tally.counts.reshape(-1, 1 << questions.bits),
            setting.channel.after(noise),
        )
        board.check(partial(verdict, questions, counts, channel))
        with one_thread():
            found = fit(Evidence(questions, counts, channel, CELLS))
        estimate = FittedPlane(found, setting.box)
        board.report(questions=len(counts))
        if (heard := int(counts.sum())) * questions.bits < _FEW_MESSAGES:
            board.warn(f"the estimate is mostly a prior guess, from {heard:,} message(s)")
        elif abs(found.fields[0].masses.sum() + found.fields[0].evidence.atoms.sum() - 1) > _ASTRAY:
            board.warn(
                "the fit does not explain the answers, so the estimate and its intervals may be "
                "wrong. Heavy ties can cause this: estimate each column alone"
            )
        for axis, interval in enumerate(setting.box.axes):
            low, high = estimate.marginal(axis).quantile([0.05, 0.95])
            if (interval.to_unit(high) - interval.to_unit(low)) * CELLS < _FEWEST_CELLS:
                board.warn(
                    f"90% of coordinate {axis + 1} lies near {low:.4g} to {high:.4g}, a sliver of "
                    f"the range {interval.low:g} to {interval.high:g}, which has {CELLS} cells: "
                    "declare a narrower range (--range, range=), or use a log scale (--log, log=)"
                )
        return estimate
