"""The questions for a later round: those expected to cut the user's loss the most.

The posterior is taken as Gaussian, spanned by its draws. To first order, the worth of a question
is the variance between its colours of a vector attached to each cell, so the best question is a
weighted k-means clustering of the cells. Questions are added one at a time, each allowing for what
the earlier ones will reveal: a greedy A-optimal design.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.model import Channel, Setting
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.grid import Grid
from asyncsim.protocols.density.likelihood.fit.posterior import Posterior
from asyncsim.protocols.density.likelihood.questions import Paintings

_QUESTIONS = (65, 42, 42, 30, 22, 22)
"""A round's questions, for 1 to 6 bits."""
_TURNS, _HASH_TURNS = 641, 16
"""The length of a rota, which is a prime, and how many of its players are asked for a hash."""
_DIRECTIONS = 96
MOST_BITS = 9
"""With more bits than this, a ruler is as good as any question that could be designed."""
_CLUSTERED_BITS = 6
_SHIFTS = 7


def errs_within_cells(posterior: Posterior) -> bool:
    """Whether squared error comes more from detail finer than the cells than from doubt."""
    grid, detail = posterior.grid, posterior.detail
    errors = (posterior.draws - posterior.masses)[:, : len(grid)]
    return bool(detail @ detail * len(detail) > (errors**2 / grid.widths).sum(axis=1).mean())


@dataclass(frozen=True)
class _Belief:
    """A posterior on the cells alone, with each atom's mass in its cell."""

    grid: Grid
    masses: Floats
    errors: Floats
    distrust: Floats
    """More errors, which the answers leave possible. Questions that trusted the fit's few shapes
    would never find where they are wrong."""

    @classmethod
    def of(cls, posterior: Posterior, loss: str) -> "_Belief":
        grid = posterior.grid
        cells = grid.edges[1:-1].searchsorted(grid.domain.to_unit(grid.atoms), "right")
        merge = np.eye(len(grid))[np.append(np.arange(len(grid)), cells)]
        masses = posterior.masses @ merge
        distrust = posterior.rough.doubt(tuning.DISTRUST[loss] * posterior.freedom)
        return cls(grid, masses.clip(0), posterior.draws @ merge - masses, distrust)


def design(
    posterior: Posterior, setting: Setting, players: int, loss: str, quantiles: Sequence[float]
) -> Paintings:
    """Questions for the next `players` players."""
    random = np.random.Generator(np.random.PCG64DXSM(players))
    colours, belief = 1 << setting.bits, _Belief.of(posterior, loss)
    edges = belief.grid.edges
    if setting.bits > _CLUSTERED_BITS:
        edges = Grid(edges).moved(belief.masses, _SHIFTS * (colours - 1))[0].edges
        paint = (np.arange(len(edges) - 1) + np.arange(_SHIFTS)[:, None]) // _SHIFTS
    else:
        count = _QUESTIONS[setting.bits - 1]
        channel, levels = posterior.waves[0].channel, quantiles or tuning.USUAL_LEVELS
        doubt = _Doubt(belief, setting.bits, channel, loss, levels, players / count)
        blind = _stripes(len(edges) - 1, colours, round(tuning.BLIND_SHARE * count), random)
        paint = np.zeros((count, len(edges) - 1), np.int64)
        for number, question in enumerate(paint):
            question[:] = blind[number] if number < len(blind) else doubt.best_question(random)
            doubt.allow_for(question)
    return with_rota(edges, paint, setting.bits, random)


def with_rota(edges: Floats, paint: Ints, bits: int, random: np.random.Generator) -> Paintings:
    """A round of these paintings, and a few hashes."""
    # Enough different hashes that no two values are likely to share them all.
    hashes = len(paint) + np.arange(_HASH_TURNS) % -(-_HASH_TURNS // bits)
    rota = np.resize(random.permutation(len(paint)), _TURNS - _HASH_TURNS)
    rota = np.insert(rota, np.arange(1, _HASH_TURNS + 1) * len(rota) // _HASH_TURNS, hashes)
    return Paintings(rota, np.full(rota.max() + 1, 1 << bits), edges, paint)


def _stripes(cells: int, colours: int, count: int, random: np.random.Generator) -> Ints:
    """Stripes of many widths, counted in cells: they find what the posterior has missed."""
    widths = np.geomspace(1, max(cells / (colours - 1), 1), count)[:, None]
    positions = np.arange(cells) / widths + random.random((count, 1)) * colours
    return positions.astype(np.int64) % colours


def _directions(belief: _Belief) -> Floats:
    """Rows of cell masses that span the main errors, each one standard deviation long."""
    scale = np.sqrt(belief.masses + tuning.EVEN_MASS * belief.grid.widths)
    errors = np.vstack((belief.errors / np.sqrt(len(belief.errors)), belief.distrust)) / scale
    values, vectors = np.linalg.eigh(errors.T @ errors)
    directions: Floats = (vectors * np.sqrt(values.clip(0))).T[-_DIRECTIONS:] * scale
    return directions


def _targets(errors: Floats, belief: _Belief, loss: str, quantiles: Sequence[float]) -> Floats:
    """For each row of `errors`, a vector whose squared length is the loss that it causes."""
    lengths = np.diff(belief.grid.domain.from_unit(belief.grid.edges))
    if loss == "l2":
        return np.asarray(errors / np.sqrt(np.maximum(lengths / lengths.sum(), 1e-15)), float)
    below = errors.cumsum(axis=1)
    spreads = np.linalg.norm(below, axis=0) + 1e-12
    if loss == "wasserstein":
        return np.asarray(below * np.sqrt(lengths / lengths.sum() / spreads), float)
    # The distribution function matters wherever a draw puts one of the quantiles.
    drawn = np.maximum.accumulate((belief.masses + belief.errors).cumsum(axis=1), axis=1)
    cells = (drawn[:, None, :-1] < np.array(quantiles)[:, None]).sum(axis=2).ravel()
    hits = np.bincount(np.append(cells, np.maximum(cells - 1, 0)), minlength=len(lengths))
    hits[-1] = 0
    return np.asarray(below * np.sqrt(hits) / spreads, float)


class _Doubt:
    """The covariance that will remain once `each` players have answered every question so far."""

    def __init__(
        self,
        belief: _Belief,
        bits: int,
        channel: Channel,
        loss: str,
        quantiles: Sequence[float],
        each: float,
    ) -> None:
        errors = _directions(belief)
        targets = _targets(errors, belief, loss, quantiles)
        values, vectors = np.linalg.eigh(targets @ targets.T)
        self._goal = vectors * np.sqrt(np.maximum(values, 0) / max(values[-1], 1e-300))
        self._spans, self._covariance = errors.T, np.eye(len(errors))
        self._masses, self._each, self._colours = belief.masses, each, 1 << bits
        self._arrivals = channel.apply(np.eye(self._colours), 0)
        kept, stray = float(self._arrivals[0, 0]), float(self._arrivals[-1, 0])
        # Privacy makes each colour as noisy as if it held this much more mass.
        private = channel.randomiser is not None
        self._ballast, changed = (abs(stray / (kept - stray)), 0) if private else (1e-300, 1 - kept)
        # Without this mass, spread evenly, empty cells would look priceless.
        even = tuning.EVEN_MASS + 1 / each + self._colours * changed / bits
        self._weights = self._masses + even * belief.grid.widths

    def best_question(self, random: np.random.Generator) -> Ints:
        """A colour for each cell."""
        points = self._spans @ (self._covariance @ self._goal) / self._weights[:, None]
        return _cluster(points, self._weights, self._colours, self._ballast, random)

    def allow_for(self, question: Ints) -> None:
        """A Kalman update: what the answers will remove does not depend on what they are."""
        shares = self._arrivals[:, question]
        effects = shares @ self._spans
        noise = np.diag(shares @ self._masses + 1 / self._each) / self._each
        gain = effects @ self._covariance
        self._covariance -= gain.T @ np.linalg.solve(gain @ effects.T + noise, gain)


def _cluster(
    points: Floats, masses: Floats, colours: int, ballast: float, random: np.random.Generator
) -> Ints:
    """Weighted k-means from seeds far from the origin, where each cluster also holds `ballast`."""
    reach = masses * np.einsum("ij,ij->i", points, points) + 1e-300
    seeds = np.argsort(random.gumbel(size=len(masses)) + np.log(reach))[-colours:]
    centres = points[seeds] * tuning.SEED_SHRINKAGE
    centres[0] = 0
    centres *= 1 / (1 + ballast * colours)
    for _ in range(3):
        labels: Ints = (points @ centres.T - 0.5 * (centres * centres).sum(axis=1)).argmax(axis=1)
        members = (labels == np.arange(len(centres))[:, None]) * masses
        centres = members @ points / (members.sum(axis=1, keepdims=True) + ballast)
    return labels
