"""Square Wave (Li, Wang, Lopuhaä-Zwakenberg, Škorić and Li, 2020), the usual private density."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats, Ints
from asyncsim.estimates import Estimate
from asyncsim.model import Board, Channel, Message, Players, Randomiser, Review, Setting
from asyncsim.problems import Density
from asyncsim.protocols.shared.base import OneWave
from asyncsim.protocols.shared.counts import bin_name, bin_of, count_in_turn
from asyncsim.protocols.shared.misfit import Answered, check_later
from asyncsim.protocols.shared.warnings import correctable, warn_if_noisy

_MOST_STEPS = 10_000
_MOST_EPSILON = 25.0
"""A larger ε would need chances too small for a randomiser's table."""


@dataclass(frozen=True, kw_only=True)
class SquareWave(OneWave):
    """A player sends a point that is e^ε times as likely near its bin as elsewhere.

    The point is rounded to one of `bins` cells, or 2^ℓ if that is less. The referee runs EM, and
    smooths after each step. In a run that is not private, a player sends its own cell.
    """

    name = "square-wave"
    problem = Density()
    has_private_form = True

    bins: int = 256

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", checks.whole("bins", self.bins, 2, 1024))

    def randomiser(self, setting: Setting) -> Randomiser | None:
        """The noise between a player's bin and its message."""
        return _noise(setting.epsilon, self.bins, self._cells(setting)) if setting.epsilon else None

    def speak(self, players: Players) -> Array:
        return self._said(bin_of(players.x, self.bins), players.setting)

    async def referee(self, board: Board) -> Estimate:
        noise, cells = self.randomiser(board.setting), self._cells(board.setting)
        bits, count = (cells - 1).bit_length(), partial(count_in_turn, 1)
        counts = (await board.tally(board.everyone, count, bits=bits, randomiser=noise)).counts
        said = self._said(np.arange(self.bins), board.setting)
        check_later(board, partial(_answered, counts, said, board.setting.channel.after(noise)))
        table = correctable(board).after(noise).apply(np.eye(self.bins if noise else 1 << bits))
        worth = int(counts.sum() * math.tanh((board.setting.epsilon or math.inf) / 2) ** 2)
        warn_if_noisy(board, board.players, worth, "effective samples", 0, "Use more players.")
        return Estimate(smoothed_em(counts[0], table[said]), board.setting.interval)

    def roles(self, ids: Ints, note: Any, review: Review) -> Ints:
        return np.zeros_like(ids)

    def explain(self, message: Message, review: Review) -> str:
        setting, cell = review.setting, message.delivered
        if cell is None or cell >= (cells := self._cells(setting)):
            return "did not arrive" if cell is None else "names no cell"
        if setting.epsilon is None:
            edges = np.ceil(np.arange(cells + 1) * self.bins / cells) / self.bins
            return bin_name(cell, cells, setting.interval, edges)
        reach = _shape(setting.epsilon)[0]
        ends = np.array([cell, cell + 1]) / cells * (1 + 2 * reach) - [2 * reach, 0]
        low, high = setting.interval.from_unit(ends.clip(0, 1))
        return f"after noise: from {low:.6g} to {high:.6g}"

    def _cells(self, setting: Setting) -> int:
        return min(self.bins, 1 << setting.bits)

    def _said(self, bins: Array, setting: Setting) -> Array:
        return bins if setting.epsilon else bins * self._cells(setting) // self.bins


def wave_table(epsilon: float, bins: int, cells: int) -> Floats:
    """The chance of each equal cell of [-b, 1 + b], from the middle of each bin of [0, 1]."""
    reach, excess = _shape(epsilon)
    edges, middles = np.linspace(-reach, 1 + reach, cells + 1), (np.arange(bins) + 0.5) / bins
    width = (1 + 2 * reach) / cells
    near = np.minimum(np.diff((edges - middles[:, None]).clip(-reach, reach)), width)
    table: Floats = (width + excess * near) / (1 + 2 * reach * (1 + excess))
    return table


def smoothed_em(counts: Array, table: Floats) -> Floats:
    """The bins' masses, from the counts of messages whose chances are `table[bin][message]`.

    It stops when the log-likelihood moves by under 0.001, or the masses by under 1/n in all.
    """
    counts = counts * (np.ones(len(table)) @ table > 0)  # Only a liar sends what no bin can.
    masses, before, total = np.full(len(table), 1 / len(table)), -math.inf, counts.sum()
    kernel = np.array([1.0, 2.0, 1.0])
    weights = np.convolve(np.ones(len(table)), kernel)[1:-1]
    for _ in range(_MOST_STEPS if total else 0):
        chances = masses @ table + 1e-300
        likelihood = counts @ np.log(chances)
        last, masses = masses, np.convolve(masses * (table @ (counts / chances)), kernel)[1:-1]
        masses /= weights
        masses /= masses.sum()
        if abs(likelihood - before) < 1e-3 or np.abs(masses - last).sum() * total < 1:
            break
        before = likelihood
    return masses


def _shape(epsilon: float) -> tuple[float, float]:
    """b and e^ε - 1. They are cut short, to be the same on every machine and within the budget."""
    epsilon = min(epsilon, _MOST_EPSILON)
    excess = math.expm1(epsilon)
    reach = (epsilon + math.expm1(-epsilon)) / (2 * (excess - epsilon))
    return float(f"{reach:.6g}"), float(f"{excess * (1 - 1e-7):.8g}")


@lru_cache(maxsize=16)
def _noise(epsilon: float, bins: int, cells: int) -> Randomiser:
    return Randomiser(wave_table(epsilon, bins, cells))


def _answered(counts: Ints, said: Array, channel: Channel) -> list[Answered]:
    return [Answered.by_cell(counts, said[None], channel)]
