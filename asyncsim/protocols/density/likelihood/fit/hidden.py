"""What the answers cannot rule out, though the fit's smooth draws know nothing of it."""

import numpy as np

from asyncsim._base.arrays import Floats
from asyncsim.estimates import normalised
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.atoms import Fingerprints
from asyncsim.protocols.density.likelihood.fit.evidence import Evidence, Rows, pooled
from asyncsim.protocols.density.likelihood.fit.locate import positive_masses
from asyncsim.protocols.density.likelihood.fit.posterior import Posterior
from asyncsim.protocols.density.likelihood.questions import EDGE_UNIT, Stripes

GAPS = np.geomspace(2 * EDGE_UNIT, 1, 125)
_HEAVY_TIES = 0.05


def parting(posterior: Posterior) -> Floats:
    """For each of `GAPS`, how many answers tell apart two points that are so far apart."""
    wave = pooled(posterior.waves)[0]
    questions = wave.questions
    assert isinstance(questions, Stripes)
    asked = np.add.reduceat(wave.counts, questions.starts[:-1])[: questions.placed]
    # Noise leaves an answer only a part of its worth.
    return np.asarray(
        np.minimum(np.outer(GAPS, questions.stripes), 0.75) @ asked * wave.contrast**2
    )


def strays(posterior: Posterior, points: Floats) -> Floats:
    """How much mass from below each point may lie above it, and the reverse, in no answer.

    Normal errors shrink with the fitted tail, but a count of none only bounds a tail by a few.
    """
    grid, (players, most) = posterior.grid, tuning.STRAYS
    below = np.append(0, (posterior.masses[: len(grid)].clip(0) + 1e-12 * grid.widths).cumsum())
    sources = np.interp(points, grid.edges, below) + np.array([[-most], [most]])
    gaps = np.abs(np.interp(sources, below, grid.edges, left=-1, right=2) - points)
    parted = parting(posterior)
    answers, (few, thin, noise) = np.interp(gaps, GAPS, parted) + 1e-9, tuning.NARROW
    # The draws are too sure of the shape of narrow clusters that lie far apart.
    spread = np.ptp(np.interp(np.array([0.01, 0.99]) * below[-1], below, grid.edges))
    narrow = (answers < few * parted[-1]) & (gaps < thin * spread) & (not grid.step)
    blurred = noise * narrow / np.sqrt(answers)
    return np.asarray(np.minimum(np.maximum(players / answers, blurred), most))


def _evidence(posterior: Posterior) -> tuple[Floats, Evidence]:
    masses = normalised("the fit's masses", posterior.masses.clip(0) + 1e-300)
    return masses, Rows(pooled(posterior.waves), posterior.grid).weigh(masses)


def piles(posterior: Posterior) -> tuple[Floats, Floats]:
    """Each way to gather a whole tail in one cell, as a timeout or a sentinel value does.

    The first table is what that costs in chi-square, as [tail, cell]. The second holds three such
    tables: the mass that comes from before the cell, from after it, and from within it.
    """
    grid, cells = posterior.grid, np.arange(len(posterior.grid))
    masses, evidence = _evidence(posterior)
    pull = (evidence.score - evidence.information @ masses)[cells]
    information, masses = evidence.information[: len(grid), : len(grid)], masses[cells]
    heights, costs, moved = np.pad(masses / grid.widths, 1), [], []
    # Values that are known to be rounded have their own masses, and cannot gather between those.
    free = ~np.isin(cells, np.append(grid.points[1], grid.teeth[1]))
    for side, inward in ((1, heights[:-2]), (-1, heights[2:])):
        tails = (within := side * (cells - cells[:, None]) >= 0) * masses
        felt, upto = tails @ information, tails.cumsum(axis=1)
        gain = upto[:, -1:] * (pull + felt - upto[:, -1:] * information.diagonal() / 2)
        gain -= (tails * (pull + felt / 2)).sum(axis=1, keepdims=True)
        # A tail of one cell does not move, so it is a pile only if it stands out already.
        stands_out = (cells != cells[:, None]) | (heights[1:-1] > 2 * inward)
        costs.append(np.where(within & stands_out & free, -2 * gain, np.inf))
        moved.append(np.array([upto - tails, upto[:, -1:] - upto, tails]))
    return np.vstack(costs), np.hstack(moved)


def hidden_atoms(posterior: Posterior) -> Floats:
    """For each cell, the mass of an atom that the fit may have smoothed over."""
    grid, masses = posterior.grid, posterior.masses[: len(posterior.grid)]
    if comb := grid.comb:
        masses = grid.blurred(masses, tuning.PILOT_BLUR)
        share = (1 - comb.share) / 2 + comb.errors[2] + (comb.odds < tuning.SURE_COMB_ODDS)
        middles = grid.domain.from_unit(grid.edges[1:] - grid.widths / 2)
        gaps = min(share, 1) * comb.step * grid.domain.slope(middles)
    else:
        masses, ties = grid.blurred(masses, tuning.FIELD_BLUR * len(grid)), posterior.hidden_ties
        if not (ties or grid.step):
            ties = Fingerprints(posterior.waves, grid, posterior.masses).possible_ties()
        ties = min(ties, masses.sum() ** 2)
        # A law whose values lie a gap apart has ties with chance gap · ∫f².
        gaps = np.full(len(grid), ties / (masses @ (masses / grid.widths)))
    sizes = gaps * masses / grid.widths
    if not grid.comb:
        # Values that follow no pattern are fewer where the law is thin, but no lighter.
        nearby = np.convolve(posterior.masses[: len(grid)].clip(0), np.ones(tuning.NEARBY), "full")
        nearby = nearby[tuning.NEARBY // 2 :][: len(grid)]
        sizes = np.maximum(sizes, np.minimum(ties / masses.sum(), nearby))
    return sizes


def sharpening(posterior: Posterior) -> Floats:
    """Changes to the masses if the law is a few dozen values with no pattern, and else zeros.

    Smooth descriptions leave mass between such values. A fit that only asks for positive masses
    does not, and it is trusted as far as the descriptions needed many parameters.
    """
    grid, masses = posterior.grid, posterior.masses
    trust = np.interp(posterior.freedom, *tuning.SPARSE_TRUST)
    if grid.step or grid.comb or not trust or posterior.hidden_ties < tuning.SPARSE_TIES:
        return np.zeros(len(masses))
    return np.asarray(
        trust * (positive_masses(_evidence(posterior)[1], tuning.SPARSE_COUNT) - masses)
    )


def spikes(posterior: Posterior) -> tuple[Floats, float]:
    """Where the fit has closed in on heavy values that no hash confirms, and how far off it may be.

    One misread stripe leaves a spike beside the value, and finer stripes only sharpen it.
    """
    grid, masses = posterior.grid, posterior.masses[: len(posterior.grid)].clip(0)
    if posterior.hidden_ties < _HEAVY_TIES or grid.step or grid.comb:
        return np.zeros(0), 0.0
    middles = grid.edges[1:] - grid.widths / 2
    held = np.append(middles[masses > 0.005], grid.domain.to_unit(grid.atoms))
    reach = min(float(np.ptp(held)) / 100, 1e-3) if len(held) else 0.0
    return middles[(masses > 0.005) & (grid.widths < reach / 30)], reach


def errs_by_ties(posterior: Posterior) -> bool:
    """Whether hidden atoms may harm the distribution function more than its known doubt does."""
    grid, errors = posterior.grid, posterior.draws - posterior.masses
    if grid.comb or grid.step:
        return False
    doubts = np.abs(errors[:, : len(grid)].cumsum(axis=1)).mean(axis=0)
    weights = posterior.masses[: len(grid)].clip(0)
    return bool(weights @ hidden_atoms(posterior) > tuning.HARMFUL_ATOM * (weights @ doubts))
