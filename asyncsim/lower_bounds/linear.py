"""The upper side: a design of one wave, its linear referee, and their worst risk over a ball.

Some players hash which of 2^level equal cells holds their sample, and the others which of half as
many. The referee fits wavelets below `level` to the two histograms. All of this commutes with a
shift by one coarse cell, so each frequency is a problem of its own with three observations (a
coarse cell and two fine ones) and two unknowns (a father's and a mother's coefficient).
docs/explanation/upper-bound-proof.md has the argument.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asyncsim._base.arrays import Floats
from asyncsim.lower_bounds.ball import Ball
from asyncsim.lower_bounds.parameters import why_out_of_scale
from asyncsim.lower_bounds.series import synthesise
from asyncsim.wavelets import Wavelet

Complexes: TypeAlias = NDArray[Any]

MAX_LEVEL = 18
PARTS = 16
"""The fine cells' share of the players, and the cells' offset, are multiples of 1/16."""

_MAX_RESOLUTION = 20
_MAX_TABLE_BITS = 22
_DEPTH = 5
_SEARCHED_FREQUENCIES = 8
_DETAIL_PRIORS = 2.0 ** np.arange(-2, 4.1, 0.5)
_TAIL_PRIORS = np.array([0.0, 1.0, 3.0, 9.0])
_SPLITS = np.array([0.001, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.999])
# PyWavelets gives some filters to 12 digits.
_FILTER_NOISE = 1e-11


class Team(NamedTuple):
    """The `players` who hash one of 2^level cells to `bits` bits, taking the questions in turn."""

    level: int
    bits: int
    players: int

    @property
    def questions(self) -> int:
        """How many it takes to tell every two cells apart equally often."""
        return 1 if self.bits == self.level else (1 << self.level) - 1

    @property
    def dilution(self) -> float:
        """How many answers are worth one sample."""
        return ((1 << self.level) - 1) / ((1 << self.bits) - 1) if self.level else 1.0

    @property
    def complete(self) -> bool:
        """Whether every question is answered, or else none."""
        return not 0 < self.players < self.questions

    def noise(self) -> tuple[float, float]:
        """The weights of a linear map's total and largest squared column in its variance."""
        cells, even = 1 << self.level, self.players - self.players % self.questions
        if not even:
            return 0.0, 0.0
        spread = (self.dilution - 1) / max(cells - 2, 1)
        return spread * (cells - 1) / even, (1 - spread) * cells / even


@dataclass(frozen=True)
class Design:
    """`share` sixteenths of the players are asked about 2^level cells, the rest about half as many.

    `contrast` is the share of a bit's signal that survives the channel.
    """

    ball: Ball
    players: int
    bits: int
    level: int
    share: int
    contrast: float = 1.0

    @property
    def teams(self) -> tuple[Team, Team]:
        """The coarse team, and the fine one."""
        fine = self.players // PARTS * self.share + min(self.players % PARTS, self.share)
        return self._team(self.level - 1, self.players - fine), self._team(self.level, fine)

    @property
    def risk(self) -> float:
        """At least E∫(f̂ - f)² for every f in the ball, when every message arrives as sent."""
        if not all(team.complete for team in self.teams):
            return math.inf
        return self._fitted[1] + _table_error(self.ball, self.resolution)

    @cached_property
    def resolution(self) -> int:
        """The estimate has 2^resolution cells: enough to add only 0.2% to the risk."""
        for resolution in range(self.level, _MAX_RESOLUTION):
            if _table_error(self.ball, resolution) < 0.002 * self._fitted[1]:
                return resolution
        return _MAX_RESOLUTION

    def heights(self, coarse: Floats, fine: Floats) -> Floats:
        """The linear estimate's cell means, from each team's cell masses less the uniform law's."""
        seen = np.column_stack([coarse, math.sqrt(2) * fine.reshape(-1, 2)]) * math.sqrt(
            len(coarse)
        )
        found = np.einsum("wij,wj->wi", self._fitted[0], np.fft.fft(seen, axis=0))
        fathers, mothers = np.fft.ifft(found, axis=0).real.T
        basis, resolution = self.ball.basis, self.resolution
        return (
            1
            + synthesise(fathers, basis, resolution, "phi")
            + synthesise(mothers, basis, resolution)
        )

    def _team(self, level: int, players: int) -> Team:
        fits = self.bits >= level
        return Team(level, level if fits else min(self.bits, _MAX_TABLE_BITS - level), players)

    @cached_property
    def _search(self) -> tuple[float, float, float]:
        """About the least risk, and the prior variances that give it, from a few frequencies."""
        detail, tail = (each.ravel() for each in np.meshgrid(_DETAIL_PRIORS, _TAIL_PRIORS))
        frequencies = min(1 << self.level - 1, _SEARCHED_FREQUENCIES)
        risks = self._wiener(frequencies, detail[:, None, None, None], tail[:, None, None, None])[1]
        top = int(np.argmin(_rounded(risks)))
        return float(risks[top]), detail[top], tail[top]

    @cached_property
    def _fitted(self) -> tuple[Complexes, float]:
        gains, risk = self._wiener(1 << self.level - 1, *self._search[1:])
        return gains, float(risk) * (1 + 1e-9)

    def _wiener(self, frequencies: int, detail: Any, tail: Any) -> tuple[Complexes, Floats]:
        """The best linear referee for these relative prior variances, and its worst risk."""
        seen, leak = _symbols(self.ball.basis, frequencies)
        period, (coarse, fine) = 1 << self.level - 1, self.teams
        energy = _radius(self.ball, self.level - 1) ** 2
        beyond = _energy_from(self.ball, self.level)
        precision = np.diag([each.players / each.dilution for each in (coarse, fine, fine)])
        # Undoing flips costs contrast^-2 for each bit of a parity.
        efficiency = (2**fine.bits - 1) / ((1 + self.contrast**-2) ** fine.bits - 1)
        precision *= efficiency
        aliasing = tail * _radius(self.ball, self.level) ** 2 / (2 * period) * leak
        weighed = _adjoint(seen) @ np.linalg.inv(np.eye(3) + precision @ aliasing) @ precision
        prior = np.diag([0.0, period / energy]) / detail
        gains = np.linalg.solve(weighed @ seen + prior, weighed)
        # The total mass is known, so at frequency 0 only the fine cells' difference counts.
        gains[..., 0, :, :] *= [[0, 0, 0], [0, 1, 1]]
        gains[..., 0, 1, 1:] -= gains[..., 0, 1, 1:].mean(axis=-1, keepdims=True)

        columns = (np.abs(gains) ** 2).sum(axis=-2).mean(axis=-2)
        variance = np.zeros(columns.shape[:-1])
        for team, own in ((coarse, columns[..., :1]), (fine, columns[..., 1:])):
            total, largest = team.noise()
            variance += total * period * own.sum(axis=-1) + largest * own.max(axis=-1)

        missed = (gains @ seen - np.eye(2))[..., 1:]
        shrunk = energy * missed @ _adjoint(missed)
        aliased = beyond * gains @ leak @ _adjoint(gains)
        # Cauchy and Schwarz bound the two biases together, for any split of 1 between them.
        splits = _SPLITS.reshape(-1, *[1] * gains.ndim)
        bias = _top_eigenvalue(shrunk / splits + aliased / (1 - splits)).max(axis=-1).min(axis=0)
        return gains, variance / efficiency + bias + beyond


def why_no_design(ball: Ball) -> str:
    """Why a ball has no upper bound, or "" if it has one."""
    if not ball.periodic:
        return "needs the periodic baseline"
    if ball.p < 2:
        return "needs p ≥ 2, as spikes defeat a linear referee"
    return why_out_of_scale(ball.radius)


@lru_cache(maxsize=256)
def best_design(ball: Ball, players: int, bits: int, contrast: float = 1.0) -> Design:
    """The level and share with the least worst risk."""

    def best(choices: list[tuple[int, int]]) -> Design:
        designs = [Design(ball, players, bits, *choice, contrast) for choice in choices]
        usable = [each for each in designs if all(team.complete for team in each.teams)]
        return usable[int(np.argmin(_rounded([each._search[0] for each in usable])))]

    level = best([(level, PARTS) for level in range(1, MAX_LEVEL + 1)]).level
    mixed = [(m, k) for m in (level, level + 1) if 1 < m <= MAX_LEVEL for k in range(1, PARTS)]
    return best([(level, PARTS), *mixed])


@lru_cache(maxsize=16)
def offset(wavelet: Wavelet) -> int:
    """The sixteenths of a cell by which the cells are moved, to match the fathers best."""
    boxes = [_box(2 * shift, 32) for shift in range(PARTS)]
    products = _products(boxes, [wavelet.averages("phi", _DEPTH)], _SEARCHED_FREQUENCIES)
    matches = np.abs(products).min(axis=(0, 2))
    return int(np.argmax(_rounded(matches)))


@lru_cache(maxsize=16)
def _symbols(wavelet: Wavelet, frequencies: int) -> tuple[Complexes, Complexes]:
    """By frequency: what the cells see of φ and ψ, and the Gram matrix of the rest of the cells."""
    shift = offset(wavelet)
    cells = [_box(2 * shift, 32), _box(shift, 16), _box(shift + 16, 16)]
    shapes = [wavelet.averages("phi", _DEPTH), wavelet.averages("psi", _DEPTH)]
    seen = _products(cells, shapes, frequencies)
    return seen, _products(cells, cells, frequencies) - seen @ _adjoint(seen)


def _box(start: int, width: int) -> Floats:
    """A cell's indicator with unit norm, in steps of 1/32 of a coarse cell."""
    return np.pad(np.full(width, math.sqrt(32 / width)), (start, 64 - start - width))


def _products(left: list[Floats], right: list[Floats], frequencies: int) -> Complexes:
    """The Fourier transform, over whole shifts, of each pair of step functions' inner products."""
    a, b = (np.reshape(side, (len(side), -1, 2**_DEPTH)) for side in (left, right))
    lags = np.arange(b.shape[1]) - np.arange(a.shape[1])[:, None]
    phases = np.exp(-2j * np.pi * np.multiply.outer(np.arange(frequencies) / frequencies, lags))
    return np.tensordot(phases, np.einsum("irt,jst->rsij", a, b) / 2**_DEPTH)


def _radius(ball: Ball, level: int) -> float:
    """The largest L2 norm of one level's details."""
    return float(ball.radius * 2.0 ** (-level * ball.s))


def _energy_from(ball: Ball, level: int) -> float:
    """At least the squared L2 norm of the details on this level and all finer ones."""
    return _radius(ball, level) ** 2 / (1 if ball.q <= 2 else -math.expm1(-ball.s * math.log(4)))


def _table_error(ball: Ball, resolution: int) -> float:
    """At least the squared distance from any f in the ball to its means on 2^resolution cells."""
    basis, beyond = ball.basis, _energy_from(ball, resolution)
    if basis.support == 1:
        return 0.0  # The estimate is constant on the cells already.
    lost = np.maximum(1 - basis.energies(resolution)[::-1], 0) + _FILTER_NOISE
    radii = [_radius(ball, level) for level in range(resolution)]
    return float(radii @ np.sqrt(np.minimum(basis.support * lost, 1)) + math.sqrt(beyond)) ** 2


def _top_eigenvalue(matrices: Complexes) -> Floats:
    first, second = matrices[..., 0, 0].real, matrices[..., 1, 1].real
    gap = np.hypot((first - second) / 2, np.abs(matrices[..., 0, 1]))
    return np.asarray((first + second) / 2 + gap)


def _adjoint(matrices: Complexes) -> Complexes:
    return np.conj(matrices.mT)


def _rounded(values: ArrayLike) -> Floats:
    """Logarithms to five places, so that machines which round differently choose alike."""
    return np.asarray(np.round(np.log(np.maximum(values, 1e-300)), 5))
