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

P = dict(explore=0.2, lloyd=5, even=0.003)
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
    else:
        edges = posterior.edges
        total = (127, 89, 61, 43, 31, 23)[setting.bits - 1]
        blind = round(P["explore"] * total)
        stripes = _stripes(len(edges) - 1, colours, blind, random)
        paint = _greedy(
            posterior,
            setting,
            _targets(posterior, setting, loss, quantiles),
            stripes,
            total,
            players / total,
            random,
        )
    return Paintings(
        *with_hashes(random.permutation(len(paint)), np.full(len(paint), colours)), edges, paint
    )


def _stripes(cells: int, colours: int, count: int, random: np.random.Generator) -> Ints:
    """Stripes of many widths, counted in cells: they find what the posterior has missed."""
    widths = np.geomspace(1.0, cells / (colours - 1), count)[:, None]
    return (np.arange(cells) / widths + random.random((count, 1)) * colours).astype(
        np.int64
    ) % colours


def _targets(
    posterior: Posterior, setting: Setting, loss: str, quantiles: Sequence[float]
) -> Floats:
    """For each draw, a vector whose squared length is the loss of its distance from the mean."""
    errors = posterior.draws - posterior.draws.mean(axis=0)
    lengths = np.diff(setting.interval.from_unit(posterior.edges))
    lengths = np.maximum(lengths / lengths.sum(), 1e-15)
    if loss == "l2":
        return errors / np.sqrt(lengths)
    errors = errors.cumsum(axis=1)
    spread = errors.std(axis=0) + 1e-12
    if loss == "wasserstein":
        # E|error| is the square root of a variance, whose slope is 1 / spread.
        return errors * np.sqrt(lengths / spread)
    below = np.maximum.accumulate(posterior.draws.cumsum(axis=1), axis=1)
    cells = np.concatenate([row[:-1].searchsorted(quantiles) for row in below])
    hits = np.bincount(np.append(cells, np.maximum(cells - 1, 0)), minlength=len(lengths))
    return errors * np.sqrt(hits) / spread


def _greedy(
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
    spans = (posterior.draws - posterior.draws.mean(axis=0)).T / np.sqrt(len(posterior.draws))
    masses = posterior.masses + (P["even"] + 1 / each + colours * setting.flip) * np.diff(
        posterior.edges
    )
    values, vectors = np.linalg.eigh(targets @ targets.T)
    goal = vectors * np.sqrt(np.maximum(values, 0) / max(values[-1], 1e-300))
    covariance = np.eye(len(posterior.draws))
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
    for _ in range(P["lloyd"]):
        labels: Ints = (points @ centres.T - 0.5 * (centres * centres).sum(axis=1)).argmax(axis=1)
        members = (labels == np.arange(len(centres))[:, None]) * masses
        centres = members @ points / (members.sum(axis=1, keepdims=True) + 1e-300)
    return labels
