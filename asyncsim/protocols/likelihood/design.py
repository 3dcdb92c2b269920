"""The questions for a later round: those expected to cut the user's loss the most.

The posterior is taken as Gaussian, spanned by its draws. To first order, the worth of a question
is the variance between its colours of a vector attached to each cell, so the best question is a
weighted k-means clustering of the cells. Questions are added one at a time, each allowing for what
the earlier ones will reveal: a greedy A-optimal design.
"""

from collections.abc import Sequence

import numpy as np

from asyncsim.arrays import Floats, Ints
from asyncsim.model import Setting
from asyncsim.protocols.likelihood import grid
from asyncsim.protocols.likelihood.evidence import through_channel
from asyncsim.protocols.likelihood.fit import Posterior
from asyncsim.protocols.likelihood.questions import Paintings, with_hashes

_QUESTIONS = (65, 42, 42, 30, 22, 22)
"""A round's questions, for 1 to 6 bits."""
_BLIND_SHARE = 0.08
_DIRECTIONS = 96
_EVEN = 0.003
"""Mass spread evenly before dividing by a cell's, so that empty cells do not look priceless."""
MOST_BITS = 9
"""With more bits than this, a ruler is as good as any question that could be designed."""
_CLUSTERED_BITS = 6
_SHIFTS = 7


def design(
    posterior: Posterior, setting: Setting, players: int, loss: str, quantiles: Sequence[float]
) -> Paintings:
    """Questions for the next `players` players."""
    random = np.random.Generator(np.random.PCG64DXSM(players))
    colours = 1 << setting.bits
    if setting.bits > _CLUSTERED_BITS:
        edges = grid.regrid(posterior.edges, posterior.masses, _SHIFTS * (colours - 1))
        paint = (np.arange(len(edges) - 1) + np.arange(_SHIFTS)[:, None]) // _SHIFTS
        rota = np.tile(np.arange(_SHIFTS), 6)
    else:
        edges = posterior.edges
        rota = random.permutation(_QUESTIONS[setting.bits - 1])
        total = len(rota)
        blind = round(_BLIND_SHARE * total)
        stripes = _stripes(len(edges) - 1, colours, blind, random)
        errors = _directions(posterior)
        paint = _greedy(
            errors,
            posterior,
            setting,
            _targets(errors, posterior, setting, loss, quantiles),
            stripes,
            total,
            players / total,
            random,
        )
    return Paintings(*with_hashes(rota, np.full(len(paint), colours)), edges, paint)


def _stripes(cells: int, colours: int, count: int, random: np.random.Generator) -> Ints:
    """Stripes of many widths, counted in cells: they find what the posterior has missed."""
    widths = np.geomspace(1, cells / (colours - 1), count)[:, None]
    return (np.arange(cells) / widths + random.random((count, 1)) * colours).astype(
        np.int64
    ) % colours


def _directions(posterior: Posterior) -> Floats:
    """Rows of cell masses that span the draws' main errors, each one standard deviation long."""
    errors = (posterior.draws - posterior.masses) / np.sqrt(len(posterior.draws))
    scale = np.sqrt(posterior.masses + _EVEN * np.diff(posterior.edges))
    values, vectors = np.linalg.eigh((errors / scale).T @ (errors / scale))
    return (vectors * np.sqrt(values.clip(0))).T[-_DIRECTIONS:] * scale


def _targets(
    errors: Floats, posterior: Posterior, setting: Setting, loss: str, quantiles: Sequence[float]
) -> Floats:
    """For each row of `errors`, a vector whose squared length is the loss that it causes."""
    lengths = np.diff(setting.interval.from_unit(posterior.edges))
    lengths = np.maximum(lengths / lengths.sum(), 1e-15)
    if loss == "l2":
        return errors / np.sqrt(lengths)
    errors = errors.cumsum(axis=1)
    spread = np.linalg.norm(errors, axis=0) + 1e-12
    if loss == "wasserstein":
        # E|error| is the square root of a variance, whose slope is 1 / spread.
        return errors * np.sqrt(lengths / spread)
    below = np.maximum.accumulate(posterior.draws.cumsum(axis=1), axis=1)
    cells = (below[:, :-1, None] < np.array(quantiles)).sum(axis=1).ravel()
    hits = np.bincount(np.append(cells, np.maximum(cells - 1, 0)), minlength=len(lengths))
    return errors * np.sqrt(hits) / spread


def _greedy(
    errors: Floats,
    posterior: Posterior,
    setting: Setting,
    targets: Floats,
    given: Ints,
    total: int,
    each: float,
    random: np.random.Generator,
) -> Ints:
    """`given`, and more questions up to `total`, if `each` players answer every question."""
    colours = 1 << setting.bits
    spans = errors.T
    masses = posterior.masses + (_EVEN + 1 / each + colours * setting.flip) * np.diff(
        posterior.edges
    )
    values, vectors = np.linalg.eigh(targets @ targets.T)
    goal = vectors * np.sqrt(np.maximum(values, 0) / max(values[-1], 1e-300))
    covariance = np.eye(len(errors))
    paint = list(given)
    for number in range(total):
        if number >= len(given):
            paint.append(
                _cluster(spans @ (covariance @ goal) / masses[:, None], masses, colours, random)
            )
        shares = (paint[number] == np.arange(colours)[None, :, None]).astype(float)
        shares = through_channel(shares, setting.flip)[0]
        effects = shares @ spans
        noise = np.diag(shares @ posterior.masses + 1 / each) / each
        gain = effects @ covariance
        covariance -= gain.T @ np.linalg.solve(gain @ effects.T + noise, gain)
    return np.array(paint)


def _cluster(points: Floats, masses: Floats, colours: int, random: np.random.Generator) -> Ints:
    """Weighted k-means by Lloyd's algorithm, from seeds far from the origin."""
    reach = masses * np.einsum("ij,ij->i", points, points) + 1e-300
    seeds = np.argsort(random.gumbel(size=len(masses)) + np.log(reach))[-colours:]
    centres = points[seeds] * 0.3
    centres[0] = 0
    for _ in range(4):
        labels: Ints = (points @ centres.T - 0.5 * (centres * centres).sum(axis=1)).argmax(axis=1)
        members = (labels == np.arange(len(centres))[:, None]) * masses
        centres = members @ points / (members.sum(axis=1, keepdims=True) + 1e-300)
    return labels
