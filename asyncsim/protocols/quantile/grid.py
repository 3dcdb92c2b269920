"""A quantile from thresholds that are fixed in advance."""

import dataclasses
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array, Ints
from asyncsim.model import Board, Channel, Message, Players, Review, Setting
from asyncsim.model.schedulers import NonInteractive
from asyncsim.problems import Quantile
from asyncsim.protocols.quantile.base import QuantileProtocol, cell_name
from asyncsim.protocols.shared.counts import SLACK, count_in_turn
from asyncsim.protocols.shared.misfit import MOST_RUNS, Answered, check_later
from asyncsim.protocols.shared.warnings import correctable

MAX_BITS = 16
MAX_THRESHOLDS = 2**22


@dataclass(frozen=True)
class QuantileGrid(QuantileProtocol):
    """`groups` combs of 2^ℓ - 1 thresholds interleave to an even grid. Player i has comb i mod G.

    The referee fits a rising distribution function to the shares at the thresholds, and inverts it
    at `q`. Few thresholds are near the quantile, so the error falls only as n^(-1/3) or a little
    faster. The result is a `Quantile`. Players send at most 16 bits, and in a private run about
    log2(e^ε + 1). With `message_version=1` a value on a threshold may count as above it.
    """

    name = "quantile-grid"
    scheduler = NonInteractive()
    referee_only = frozenset({"q"})

    groups: int | None = None
    message_version: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("groups", checks.whole, 1)
        self._check("message_version", checks.whole, 1, 2)

    def width(self, setting: Setting) -> int:
        useful = np.logaddexp(setting.epsilon or math.inf, 0) / math.log(2)
        return round(min(setting.bits, MAX_BITS, useful))

    def _teeth(self, setting: Setting) -> int:
        return (1 << self.width(setting)) - 1

    def prepare(self, setting: Setting) -> Self:
        _ = setting.interval
        teeth = self._teeth(setting)
        # The spacing that balances interpolation against noise shrinks as (n·teeth)^(-1/3).
        thresholds = round(2 * (setting.players * teeth / self._dilution(setting)) ** (1 / 3))
        groups = self.groups or max(1, min(thresholds // teeth, setting.players))
        checks.whole("groups × (2^ℓ - 1)", groups * teeth, 1, MAX_THRESHOLDS)
        return dataclasses.replace(self, groups=groups)

    def speak(self, players: Players) -> Array:
        groups, teeth = self.groups, self._teeth(players.setting)
        assert groups is not None
        # Threshold j of comb g is (j·G + g + 1) / (teeth·G + 1).
        places = players.x - SLACK * (self.message_version > 1)
        places *= teeth * groups + 1
        cells: Array = np.ceil(places, out=places).astype(np.int64)
        cells += players.lookup(np.arange(groups - 2, -2, -1))
        cells //= groups
        np.clip(cells, 0, teeth, out=cells)
        return cells

    async def referee(self, board: Board) -> Quantile:
        from scipy.optimize import isotonic_regression

        groups, teeth = self.groups, self._teeth(board.setting)
        assert groups is not None
        count, bits = partial(count_in_turn, groups), teeth.bit_length()
        noise, cut = self.randomiser(board.setting), groups * teeth
        table = (await board.tally(board.everyone, count, None, bits, cut, randomiser=noise)).counts
        if groups > 1 and table.size <= MOST_RUNS:
            check_later(board, partial(_answered, table, board.setting.channel.after(noise)))
        below = correctable(board).after(noise).invert(table).cumsum(axis=1)[:, :-1].T.ravel()
        heard = np.tile(table.sum(axis=1), teeth)
        (known,) = heard.nonzero()
        points, shares = np.zeros(0), np.zeros(0)
        if len(known):
            weights = heard[known].astype(np.float64)
            fit = isotonic_regression(below[known] / weights, weights=weights)
            # Each flat stretch of the fit stands at its centre of mass, which makes the fit slope.
            starts = fit.blocks[:-1]
            points = np.add.reduceat((known + 1) * weights, starts) / fit.weights / (len(heard) + 1)
            shares = np.clip(fit.x[starts], 0, 1)
            # But the stretches at 0 and at 1 are empty range, and the data begins at their ends.
            ends = (known[fit.blocks[1:] - 1] + 1) / (len(heard) + 1)
            points = np.where(shares == 0, ends, points)
            points = np.where(shares == 1, (known[starts] + 1) / (len(heard) + 1), points)
        unit = np.interp(self.q, np.r_[0, shares, 1], np.r_[0, points, 1])
        return self._conclude(board, float(unit), int(table.sum()), min(groups, 8))

    def roles(self, ids: Ints, note: Any, review: Review) -> Ints:
        return ids % (self.groups or 1)

    def explain(self, message: Message, review: Review) -> str:
        groups, teeth = self.groups, self._teeth(review.setting)
        assert groups is not None
        comb = (np.arange(teeth) * groups + message.player % groups + 1) / (teeth * groups + 1)
        return cell_name(message, comb, review.setting)


def _answered(table: Ints, channel: Channel) -> list[Answered]:
    groups, messages = table.shape
    ends = np.arange(-1, messages) * groups + np.arange(1, groups + 1)[:, None]
    ends = ends.clip(0, (messages - 1) * groups + 1)
    return [
        Answered(table, np.arange(table.size), ends[:, :-1].ravel(), ends[:, 1:].ravel(), channel)
    ]
