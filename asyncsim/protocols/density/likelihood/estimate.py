"""The fitted law, with intervals read from the posterior's draws."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asyncsim._base import checks
from asyncsim._base.arrays import Floats
from asyncsim.errors import InputError
from asyncsim.estimates import Estimate, as_floats, in_clipped_mass, levels, like_input, normalised
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.atoms import Fingerprints
from asyncsim.protocols.density.likelihood.fit.grid import multiples, rebin, subdivide, valid
from asyncsim.protocols.density.likelihood.fit.hidden import (
    GAPS,
    hidden_atoms,
    parting,
    piles,
    sharpening,
    spikes,
    strays,
)
from asyncsim.protocols.density.likelihood.fit.posterior import Posterior
from asyncsim.protocols.density.likelihood.questions import EDGE_UNIT
from asyncsim.protocols.density.likelihood.sieves import Sieves

_MOST_ROUNDED_VALUES = 2**14
"""Past this many, the law of rounded data is left smooth."""


class PosteriorEstimate(Estimate):
    """An `Estimate` that knows its uncertainty.

    Each interval is `(low, high)` in the data's units, for a scalar or an array. Intervals are
    pointwise, and are for the law that the players sampled, clipped to the range.
    """

    def __init__(self, posterior: Posterior, designed: bool = False) -> None:
        """`designed` says that later rounds were aimed at the density."""
        private = posterior.waves[0].channel.randomiser is not None
        factors = tuning.DESIGNED_WIDENING if designed and not private else tuning.WIDENING
        self._widening = float(np.interp(posterior.freedom, tuning.FREEDOMS, factors))
        grid = posterior.grid
        edges, atoms = _cells(posterior)
        self.posterior = posterior
        """The fit itself: the answers, the grid, and the mean and draws on it."""
        self._holders = edges[1:-1].searchsorted(grid.domain.to_unit(grid.atoms), "right")
        sources = grid.comb.before(grid.domain, edges) if grid.comb else edges
        masses = rebin(subdivide(grid.edges), posterior.fine, sources)
        if len(posterior.detail):
            masses += rebin(np.linspace(0, 1, len(posterior.detail) + 1), posterior.detail, edges)
        change = sharpening(posterior)
        masses += rebin(grid.edges, change[: len(grid)], edges)
        np.add.at(masses, self._holders, (posterior.masses + change)[len(grid) :])
        super().__init__(_trimmed(edges, masses, posterior), grid.domain, edges, atoms)
        held = self.masses[~np.isnan(self._atom_of_cell)]
        self.ties = min(float(held @ held) + posterior.hidden_ties, 1.0)
        """The chance that two samples are exactly equal; 0 if the answers do not show any."""
        self._errors = posterior.draws - posterior.masses
        self._levels: dict[float, tuple[Estimate, Estimate, Floats]] = {}

    @cached_property
    def heights(self) -> Floats:
        """The density on [0, 1] in each cell, with the values on a comb spread over their steps."""
        posterior, grid = self.posterior, self.posterior.grid
        if not grid.comb or grid.step:
            return self.masses / np.diff(self.edges)
        masses = rebin(subdivide(grid.edges), posterior.fine, self.edges)
        np.add.at(masses, self._holders, posterior.masses[len(grid) :])
        return normalised("the fit's masses", masses.clip(0) + 1e-300) / np.diff(self.edges)

    def cdf_interval(self, x: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `cdf(x)`."""
        points = as_floats("x", x)
        low, high, spans = self._bounds(level)
        below, above = low.cdf(self._shifted(points, -1)), high.cdf(self._shifted(points, 1))
        cells = self.posterior.grid.edges[1:-1].searchsorted(self.domain.to_unit(points), "right")
        least, most = spans[:, cells]
        # A known atom stays where it is, whatever else gathers in its cell.
        below = np.where((least < below) & ~np.isin(points, self.atoms), least, below)
        outside = (points < self.domain.low) | (points >= self.domain.high)
        below, above = (
            like_input(np.where(outside, self.cdf(points), bound))
            for bound in (below, np.where(most > above, most, above))
        )
        return below, above

    def quantile_interval(self, q: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `quantile(q)`: NaN where that is known to lie outside the range."""
        share = levels(q)
        low, high, spans = self._bounds(level)
        # No answers can rule out a value that is rarer than one player's.
        rarest = 0.5 / (self.posterior.heard + 1)
        first = np.where(share < rarest, self.domain.low, high.quantile(share.clip(0, 1 - rarest)))
        last = np.where(share > 1 - rarest, self.domain.high, low.quantile(share.clip(rarest, 1)))
        unknown = in_clipped_mass(share, *self.clipped_shares) & (share > 0) & (share < 1)
        middle = self._invert(share)
        (least, most), ends = spans, self.domain.from_unit(self.posterior.grid.edges)
        at, value = share[..., None], middle[..., None]
        settled = np.isin(value, self.atoms) & (ends[:-1] <= value) & (value <= ends[1:])
        piled = (least < at) & (at <= most) & ~settled
        first = np.minimum(first, np.where(piled, ends[:-1], np.inf).min(axis=-1))
        last = np.maximum(last, np.where(piled, ends[1:], -np.inf).max(axis=-1))
        left, right = (
            like_input(np.where(unknown, np.nan, self._shifted(end, side)))
            for end, side in ((np.minimum(first, middle), -1), (np.maximum(last, middle), 1))
        )
        return left, right

    def mean_interval(self, level: float = 0.9) -> tuple[float, float]:
        """An interval for `mean()`."""
        posterior, grid, mean = self.posterior, self.posterior.grid, self.mean()
        # As for a mean of raw samples, no allowance is made for values too rare to have been drawn.
        rarest = min(tuning.RAREST / (posterior.heard + 1), 0.01)
        ends = self._invert(np.array([rarest, 1 - rarest]))
        values = np.append(self.domain.cell_means(grid.edges), grid.atoms).clip(*ends) - mean
        # The draws can be too sure of a lone far mass, but no answers say more than the samples.
        questions, scale = posterior.waves[0].questions, np.abs(values).max() + 1e-300
        samples = posterior.heard * (questions.layout.looks if isinstance(questions, Sieves) else 1)
        raw = scale * np.sqrt(posterior.masses.clip(0) @ (values / scale) ** 2 / (samples + 1))
        least_reach = self._widening * _deviations(level) * raw
        reach = max(float(self._reach(self._errors @ values, level)), least_reach)
        # One answer may stand for a value far out or for one near by, so the mean may be either.
        tame = self.masses @ self._at_atoms(self.domain.cell_means(self.edges), slice(None)).clip(
            *ends
        )
        # A heavy tail goes on past the last answers, where the fit's tail has ended.
        beyond = (ends - mean) * min(tuning.BEYOND / (posterior.heard + 1), 0.01)
        wanted = beyond + np.array([min(mean, tame) - reach, max(mean, tame) + reach])
        # Doubt over a far tail cannot take away more mass than is there.
        most, least = (bound.mean() for bound in self._bounds(level)[:2])
        low, high = np.clip(wanted, min(least, mean), max(most, mean))
        return float(self._shifted(low, -1)), float(self._shifted(high, 1))

    def pdf_band(self, x: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `pdf(x)`."""
        points, grid = as_floats("x", x), self.posterior.grid
        slope = self._slope(points) * ((points >= self.domain.low) & (points <= self.domain.high))
        errors = self._errors[:, : len(grid)].copy()
        if grid.step:
            cells = grid.edges[1:-1].searchsorted(self.domain.to_unit(grid.atoms), "right")
            np.add.at(errors.T, cells, self._errors[:, len(grid) :].T)
        widening = np.interp(self.posterior.roughness, *tuning.PDF_WIDENING) / self._widening
        reach = self._reach(errors / grid.widths, level) * widening
        middles = grid.edges[1:] - grid.widths / 2
        margin = np.interp(self.domain.to_unit(points), middles, reach) * slope
        density = self.pdf(points)
        return like_input(np.maximum(density - margin, 0)), like_input(density + margin)

    def _bounds(self, level: float) -> tuple[Estimate, Estimate, Floats]:
        """`_band` and `_piled`, which are kept for the last level since they take milliseconds."""
        if (deviations := _deviations(level)) not in self._levels:
            self._levels = {deviations: (*self._band(level), self._piled(level))}
        return self._levels[deviations]

    def _band(self, level: float) -> tuple[Estimate, Estimate]:
        """The laws whose distribution functions bound the estimate's from below and from above."""
        from scipy.optimize import isotonic_regression

        grid = self.posterior.grid
        # The errors are found at the grid's edges and beside its atoms, and joined by lines.
        beside = self.edges[np.append(self._holders, self._holders + 1)]
        knots = np.union1d(grid.edges, beside)
        parts = ((knots - grid.edges[:-1, None]) / grid.widths[:, None]).clip(0, 1)
        below = np.vstack((parts, knots >= beside[len(self._holders) :, None]))
        reach = self._reach(self._errors @ below, level)
        hidden = np.interp(knots, grid.edges[1:] - grid.widths / 2, self._hidden)
        hidden = np.outer(tuning.HIDDEN_REACH, hidden * _deviations(level))
        margins = np.hypot(np.hypot(reach, hidden), strays(self.posterior, knots))
        fall, rise = (np.interp(self.edges, knots, margin)[1:-1] for margin in margins)
        # Weighted by length, so that doubt over where an atom lies stays beside the atom.
        lengths = np.gradient(self.edges)[1:-1]
        rising = (
            isotonic_regression(self.cumulative[1:-1] + side, weights=lengths).x.clip(0, 1)
            for side in (-fall, rise)
        )
        low, high = (
            Estimate(
                np.diff(each, prepend=0, append=1).clip(0), self.domain, self.edges, self.atoms
            )
            for each in rising
        )
        return low, high

    def _reach(self, errors: Floats, level: float) -> Floats:
        """For each column, the distance from the estimate that takes in `level` of the draws."""
        # The draws are too few to show rarer errors, so those are extrapolated as normal.
        stretch = max(_deviations(level) / _deviations(0.95), 1)
        reach: Floats = np.quantile(np.abs(errors), min(level, 0.95), axis=0) * stretch
        return reach * self._widening

    @cached_property
    def _piles(self) -> tuple[Floats, Floats]:
        return piles(self.posterior)

    def _piled(self, level: float) -> Floats:
        """For each cell, the least and greatest level that a pile there may span, or NaN.

        The draws all have smooth tails, so every pile that a likelihood-ratio test cannot reject
        must be allowed for.
        """
        costs, moved = self._piles
        before, after, own = (moved * (costs < _deviations(level) ** 2)).max(axis=1)
        below = np.interp(self.posterior.grid.edges, self.edges, self.cumulative)
        spans = np.array([below[:-1] - before, below[1:] + after]).clip(0, 1)
        return np.where(before + after + own > 0, spans, np.nan)

    @cached_property
    def _resolution(self) -> float:
        """How far apart two points must be for a few of the answers to tell them apart."""
        at = int(parting(self.posterior).searchsorted(tuning.FEWEST_PARTING))
        return float(GAPS[min(at, len(GAPS) - 1)])

    @cached_property
    def _hidden(self) -> Floats:
        return hidden_atoms(self.posterior)

    @cached_property
    def _near_misses(self) -> tuple[Floats, Floats]:
        """The places of atoms that may be only near the true ones, and how near."""
        grid, masses = self.posterior.grid, self.posterior.masses
        doubtful = Fingerprints(self.posterior.waves, grid, masses).doubtful(masses[len(grid) :])
        guessed = (grid.atoms != np.rint(grid.atoms)) & (not grid.step)
        # A pile on an end needs no proof of its digits, so it may be 99,999 in a range to 100,000.
        ends = np.isin(grid.atoms, [self.domain.low, self.domain.high]) & (grid.atoms != 0)
        doubtful &= guessed | ends
        needed = tuning.FEWEST_PARTING / (masses[len(grid) :][doubtful] ** 2 + 1e-12)
        reach = np.interp(needed, parting(self.posterior), GAPS)
        places, far = spikes(self.posterior)
        reach = np.append(np.full(len(places), far), np.minimum(reach, 1 / len(grid)))
        return np.append(places, self.domain.to_unit(grid.atoms[doubtful])), reach

    def _shifted(self, values: Floats, side: int) -> Floats:
        """Values moved far enough to take in an atom whose place is not known exactly."""
        comb, slack = self.posterior.grid.comb, np.full(np.shape(values), self._resolution)
        if comb:
            steps = np.minimum(comb.blur / 2 + tuning.TOOTH_SLACK + 2.5 * comb.doubt(values), 0.5)
            slack += steps * comb.step * self._slope(values)
        unit, (places, reach) = self.domain.to_unit(values), self._near_misses
        near = np.abs(np.subtract.outer(unit, places)) < reach
        moved = self.domain.from_unit(
            (unit + side * (slack + (near * reach).max(axis=-1, initial=0))).clip(0, 1)
        )
        # A whole number is the very float that the data hold, unless players' rounding made it.
        sharp = self.domain.slope(values) > 1e3 * EDGE_UNIT
        exact = np.isin(values, self.atoms) & (values == np.rint(values)) & sharp
        exact &= ~np.isin(unit, places)
        return np.where(exact | np.isnan(values), values, moved)


def _deviations(level: float) -> float:
    """How many standard deviations an interval of this level reaches."""
    from scipy.special import ndtri

    level = checks.real("an interval's level", level)
    if not 0 < level < 1:
        raise InputError(f"an interval's level must lie between 0 and 1, not {level:g}")
    return float(ndtri((1 + level) / 2))


def _cells(posterior: Posterior) -> tuple[Floats, Floats]:
    """The estimate's edges, and the values of the cells that are atoms."""
    grid, domain, step = posterior.grid, posterior.grid.domain, posterior.grid.step
    edges, rounded = subdivide(grid.edges), np.zeros(0)
    if len(posterior.detail):
        edges = np.union1d(edges, np.linspace(0, 1, len(posterior.detail) + 1))
    if grid.comb:
        edges = np.union1d(edges, grid.comb.teeth(domain)[1])
    if step:
        below = np.append(0, posterior.fine.clip(0).cumsum())
        middle = float(domain.from_unit(np.interp(below[-1] / 2, below, subdivide(grid.edges))))
        first = max(np.ceil(domain.low / step - 1e-9), middle // step - _MOST_ROUNDED_VALUES // 2)
        last = min(np.floor(domain.high / step + 1e-9), first + _MOST_ROUNDED_VALUES)
        rounded = multiples(np.arange(first, last + 1), step).clip(domain.low, domain.high)
        cuts = domain.to_unit(np.arange(first - 0.5, last + 1) * step)
        cuts[0] *= (first - 1) * step >= domain.low
        cuts[-1] = cuts[-1] if (last + 1) * step <= domain.high else 1
        edges = np.union1d(edges[(edges < cuts[0]) | (edges > cuts[-1])], cuts)
    lone = grid.atoms[~np.isin(grid.atoms, rounded)]
    beside = np.add.outer(domain.to_unit(lone), [-EDGE_UNIT, EDGE_UNIT]).clip(0, 1)
    inside = ((edges[:, None] > beside[:, 0]) & (edges[:, None] < beside[:, 1])).any(axis=1)
    return np.union1d(edges[~inside], beside), np.union1d(rounded, lone)


def _trimmed(edges: Floats, masses: Floats, posterior: Posterior) -> Floats:
    """A law from signed masses, with no tail that is too light for the answers to have shown it.

    An average of descriptions has a trace of mass everywhere, which a wide range would magnify.
    """
    law, grid = valid(edges, masses), posterior.grid
    if not law.sum() > 0:
        return np.diff(edges)
    law, errors = law / law.sum(), (posterior.draws - posterior.masses)[:, : len(grid)]
    fewest, most = np.minimum(np.divide(tuning.LIGHTEST_TAIL, posterior.heard + 1), 1e-4)
    for side in (1, -1):
        tail = law[::side].cumsum()
        start = edges[::side][tail.searchsorted(2 * fewest)]
        doubt = errors[:, side * (start - grid.edges[1:] + grid.widths / 2) >= 0].sum(axis=1).std()
        least = np.clip(tuning.UNSEEN_TAIL * doubt, fewest, most)
        # Its mass moves just inside, so that a tail many times as heavy is left as it was.
        tail = np.maximum(tail, least)
        law = np.diff(tail - least * (least / tail), prepend=0).clip(0)[::side]
    return np.asarray(law)
