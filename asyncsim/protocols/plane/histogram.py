"""`histogram` on a plane: the grid baseline."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array
from asyncsim.model import Board, Players, Setting
from asyncsim.plane_estimates import PlaneEstimate
from asyncsim.protocols.density import defaults
from asyncsim.protocols.density.drawing import filtered
from asyncsim.protocols.distrsim import DirectCounts
from asyncsim.protocols.plane.base import OnPlane, cell_name, cell_of, projected
from asyncsim.protocols.private_counts import carried
from asyncsim.protocols.shared.base import SendsSymbols

_MOST_BINS = 1024
_FINE_CELLS = 256


@dataclass(frozen=True, kw_only=True)
class Histogram(OnPlane, SendsSymbols):
    """`bins` by `bins` equal cells, carried as the bins of a histogram on a line are.

    The frequencies are projected onto the simplex, or with `project=False` scaled to add up to 1.
    `smooth` filters them as the counts suggest, and draws bilinearly between the cells' midpoints.
    """

    name = "histogram"
    referee_only = frozenset({"project", "smooth"})

    bins: int | None = None
    project: bool = True
    smooth: bool = False

    def __post_init__(self) -> None:
        self._check("bins", checks.whole, 1, _MOST_BINS)
        for option in ("project", "smooth"):
            checks.flag(option, getattr(self, option))

    def prepare(self, setting: Setting) -> Self:
        def variance(bins: int) -> float:
            carrier = replace(self, bins=bins).carrier(setting)
            return bins**2 / max(carrier.expected_samples, 1e-9)

        sizes = [size for size in defaults.SIZES if size <= _FINE_CELLS]
        return replace(self, bins=self.bins or defaults.balanced(sizes, variance, 1, 1))

    def symbols_of(self, players: Players) -> Array:
        assert self.bins is not None
        return cell_of(players.x, self.bins)

    async def referee(self, board: Board) -> PlaneEstimate:
        assert self.bins is not None
        carrier, bins = self.carrier(board.setting), self.bins
        reading = carrier.read(await carrier.gather(board))
        carrier.appraise(board, reading.samples, 0 if self.smooth else carrier.symbols)
        masses = reading.law.reshape(bins, bins)
        masses = filtered(masses, reading.samples) if self.smooth else masses
        masses = projected(masses) if self.project or masses.max() <= 0 else masses.clip(0)
        if self.smooth:
            parts = max(_FINE_CELLS // bins, 1)
            places = (np.arange(bins * parts) + 0.5) / parts - 0.5
            lines = (1 - np.abs(places.clip(0, bins - 1)[:, None] - np.arange(bins))).clip(0)
            masses = lines @ masses @ lines.T
        return PlaneEstimate(masses, board.setting.box)

    def symbol_name(self, setting: Setting, symbol: int) -> str:
        assert self.bins is not None
        return cell_name(symbol, self.bins, setting.box)

    def carrier(self, setting: Setting) -> DirectCounts:
        assert self.bins is not None
        return carried(DirectCounts(self.bins**2, setting.bits, range(setting.players)), setting)
