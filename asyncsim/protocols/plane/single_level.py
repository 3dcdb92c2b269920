"""The paper's single-level estimator on a plane, with tensor wavelets.

The vector of a cell's S² products φ(x)φ(y) is quantised by quantising each factor alone, as on a
line. The product of the vertices ±V·e_i and ±V·e_j is a vertex of the ℓ1 ball of radius V² in S²
dimensions, and it is unbiased because the two coins are independent.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats
from asyncsim.domain import Box
from asyncsim.model import Board, Players, Setting
from asyncsim.plane_estimates import PlaneEstimate
from asyncsim.problems import PlaneDensity
from asyncsim.protocols.density import defaults
from asyncsim.protocols.density.level_code import QuantisedProtocol
from asyncsim.protocols.density.quantiser import DEPTH, Quantiser, wavelet_quantiser
from asyncsim.protocols.distrsim import DirectCounts, DistrSim
from asyncsim.protocols.plane.base import OnPlane, cell_name, projected
from asyncsim.protocols.private_counts import MAX_SYMBOLS, carried
from asyncsim.protocols.shared.base import SendsSymbols
from asyncsim.protocols.shared.counts import bin_of
from asyncsim.wavelets import Wavelet
from asyncsim.wavelets.edges import fit_interval
from asyncsim.wavelets.expansion import cell_masses, collect

_FINE_LEVEL = 8


class TensorEstimate(PlaneEstimate):
    """A valid density made from a series of tensor wavelets."""

    def __init__(self, wavelet: Wavelet, coefficients: Floats, domain: Box) -> None:
        level = (len(coefficients) + 1 - wavelet.support).bit_length() - 1
        depth = 0 if wavelet.support == 1 else max(_FINE_LEVEL - level, 1)
        masses = coefficients
        for _ in range(2):
            masses = np.array(
                [cell_masses(wavelet, fit_interval(wavelet, row), depth) for row in masses]
            ).T
        super().__init__(projected(masses), domain)
        self.coefficients = coefficients
        """The unbiased estimate of each E φ_k(x) φ_l(y), from the first translate on."""


@dataclass(frozen=True, kw_only=True)
class SingleLevel(OnPlane, SendsSymbols, QuantisedProtocol):
    """`single-level` with the same options, for 2^`level` by 2^`level` cells.

    A player's symbol is (cell · S² + i · S + j) · 2 + sign.
    """

    name = "single-level"
    problem = PlaneDensity()  # type: ignore[assignment]

    def prepare(self, setting: Setting) -> Self:
        smoothness = self.smoothness or defaults.SMOOTHNESS[self.family]
        highest = ((MAX_SYMBOLS // (2 * self.basis.support**2)).bit_length() - 1) // 2
        if self.level is not None:
            checks.whole(f"the level of {self.wavelet} on a plane", self.level, 0, highest)
            return replace(self, smoothness=smoothness)

        def variance(size: int) -> float:
            trial = replace(self, level=size.bit_length() - 1)
            samples = trial.carrier(replace(setting, flip=0.0)).expected_samples
            return trial._variance / max(samples, 1e-9)

        sizes = [1 << level for level in range(highest + 1)]
        best = defaults.balanced(sizes, variance, smoothness, defaults.ROUGHNESS[self.family])
        return replace(self, level=best.bit_length() - 1, smoothness=smoothness)

    def symbols_of(self, players: Players) -> Array:
        cells = pairs = signs = np.zeros(len(players), np.int32)
        for axis in range(2):
            fine = bin_of(players.x[:, axis], self._bins << DEPTH)
            coins = players.private.words(f"vertex {axis}")
            vertices = self._quantiser.draw(fine & (2**DEPTH - 1), coins)
            cells = cells * self._bins + (fine >> DEPTH)
            pairs, signs = pairs * self.basis.support + (vertices >> 1), signs ^ (vertices & 1)
        return np.asarray((cells * self.basis.support**2 + pairs) * 2 + signs)

    async def referee(self, board: Board) -> TensorEstimate:
        carrier, bins, support = self.carrier(board.setting), self._bins, self.basis.support
        reading = carrier.read(await carrier.gather(board))
        radius = self._quantiser.radius**2
        board.report(symbols=carrier.symbols, radius=radius)
        carrier.appraise(board, reading.samples, self._variance)
        means = radius * reading.law.reshape(bins, bins, support, support, 2) @ [1, -1]
        halfway = np.array([[collect(means[t, :, i]) for i in range(support)] for t in range(bins)])
        alpha = np.array([collect(part) for part in np.moveaxis(halfway, -1, 0)]).T
        return TensorEstimate(self.basis, alpha, board.setting.box)

    def symbol_name(self, setting: Setting, symbol: int) -> str:
        cell, vertex = divmod(symbol, 2 * self.basis.support**2)
        where = cell_name(cell, self._bins, setting.box)
        return f"{where}, vertex {'+-'[vertex % 2]}e{vertex // 2 + 1}"

    @property
    def _bins(self) -> int:
        assert self.level is not None
        return 1 << self.level

    @property
    def _quantiser(self) -> Quantiser:
        return wavelet_quantiser(self.basis, ("phi",), self.tight_radius)

    @property
    def _variance(self) -> float:
        """The coefficients' summed variance from one sample."""
        return self._bins**2 * self._quantiser.radius**4

    def carrier(self, setting: Setting) -> DirectCounts:
        kind = DirectCounts if self.direct_counts else DistrSim
        symbols = 2 * (self._bins * self.basis.support) ** 2
        return carried(kind(symbols, setting.bits, range(setting.players)), setting)
