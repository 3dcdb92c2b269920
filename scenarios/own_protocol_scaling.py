"""A protocol of your own against the built-ins: which is best here, and how does each scale?

Each player compares its sample with one of 32 thresholds. The sweep keeps its table, so a second
run of this script does nothing again, unless the class below has been edited.
"""

from dataclasses import dataclass

import numpy as np
from _script import arguments

import asyncsim as sim
from asyncsim.plots import plot_comparison, plot_sweep


@dataclass(frozen=True)
class Thresholds(sim.Protocol):
    """Player i says whether its sample lies below threshold i mod `count`."""

    count: int = 32
    scheduler = sim.NonInteractive()

    def speak(self, players):
        return players.x * (self.count + 1) < players.ids % self.count + 1

    async def referee(self, board):
        replies = await board.ask(board.everyone)
        asked = replies.ids % self.count
        heard = np.bincount(asked, minlength=self.count)
        below = np.bincount(asked, replies.values, self.count) / np.maximum(heard, 1)
        return sim.Estimate(np.diff([0, *np.sort(below), 1]), board.setting.interval)


options = arguments(__doc__)
repeats = 3 if options.quick else 20
players = [1e3, 1e4] if options.quick else [1e3, 1e4, 1e5, 1e6, 1e7]
rivals = ["fourier"] if options.quick else ["likelihood", "adaptive"]

comparison = sim.compare(
    [Thresholds, *rivals], "claw", 1e5, bits=1, metric="wasserstein", repeats=repeats, seed=1
)
print(comparison, end="\n\n")
plot_comparison(comparison, options.out / "own_protocol_comparison.png")

sweep = sim.sweep(
    [Thresholds, ("histogram", {"project": False})],
    "claw",
    players,
    bits=1,
    options={"count": [8, 32, 128]},
    repeats=repeats,
    out=options.out / "own_protocol_scaling.csv",
)
print(f"{sweep.ran} of {len(sweep)} runs were missing\n{sweep.summary('wasserstein')}")
plot_sweep(sweep, options.out / "own_protocol_scaling.png", metric="wasserstein")
