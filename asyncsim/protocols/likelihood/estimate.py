"""The fitted density, with intervals read from the posterior's draws."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asyncsim import checks
from asyncsim.arrays import Floats
from asyncsim.domain import Interval
from asyncsim.errors import InputError
from asyncsim.estimates import Estimate, as_floats, in_clipped_mass, levels, like_input
from asyncsim.protocols.likelihood import grid
from asyncsim.protocols.likelihood.fit import Posterior

_WIDENING = 1.06
"""Short chains explore too little: this brings measured coverage up to the level."""
_TIED_WIDENING = 1.3
"""Atoms too small to find make the distribution function rougher than any draw."""


class PosteriorEstimate(Estimate):
    """An `Estimate` that knows its uncertainty.

    Each method takes a scalar or an array and returns `(low, high)` in the data's units. Intervals
    are pointwise, and are for the law that the players sampled, clipped to the range.
    """

    def __init__(self, posterior: Posterior, domain: Interval) -> None:
        edges, masses = grid.add(grid.subdivide(posterior.edges), posterior.fine, posterior.detail)
        super().__init__(masses, domain, edges)
        self._heavy_width = float(np.average(np.diff(posterior.edges), weights=posterior.masses**2))
        self.ties = posterior.ties
        """The chance that two samples are exactly equal; 0 if the answers do not show any."""
        self._cells = posterior.edges
        self._errors = posterior.draws - posterior.masses

    def cdf_interval(self, x: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `cdf(x)`."""
        points = as_floats("x", x)
        unit = self.domain.to_unit(points)
        low, high = self._cdf_band(level)
        ends = (
            np.interp(self._shifted(unit, -1), self.edges, low),
            np.interp(self._shifted(unit, 1), self.edges, high),
        )
        outside = (points < self.domain.low) | (points >= self.domain.high)
        below, above = (like_input(np.where(outside, unit, end)) for end in ends)
        return below, above

    def quantile_interval(self, q: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `quantile(q)`: NaN where that is known to lie outside the range."""
        share = levels(q)
        low, high = self._cdf_band(level)
        middle = self.domain.to_unit(self._invert(share))
        first = np.minimum(np.interp(share, high, self.edges), middle)
        last = np.maximum(np.interp(share, low, self.edges), middle)
        unknown = in_clipped_mass(share, *self.clipped_shares) & (share > 0) & (share < 1)
        left, right = (
            like_input(np.where(unknown, np.nan, self.domain.from_unit(end)))
            for end in (self._shifted(first, -1), self._shifted(last, 1))
        )
        return left, right

    def pdf_band(self, x: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `pdf(x)`."""
        points = as_floats("x", x)
        unit, middles = self.domain.to_unit(points), (self._cells[1:] + self._cells[:-1]) / 2
        slope = self._slope(points) * ((points >= self.domain.low) & (points <= self.domain.high))
        reach = self._reach(self._errors / np.diff(self._cells), level)
        margin = np.interp(unit, middles, reach) * slope
        density = self.pdf(points)
        return like_input(np.maximum(density - margin, 0)), like_input(density + margin)

    def _cdf_band(self, level: float) -> tuple[Floats, Floats]:
        """Rising lower and upper bounds on the distribution function, at `edges`."""
        reach = self._reach(self._errors.cumsum(axis=1)[:, :-1], level)
        margin = np.interp(self.edges, self._cells, np.pad(reach, 1))
        low = np.minimum.accumulate((self.cumulative - margin)[::-1])[::-1]
        return low.clip(0, 1), np.maximum.accumulate(self.cumulative + margin).clip(0, 1)

    def _reach(self, errors: Floats, level: float) -> Floats:
        """For each column, how far from the estimate one must go to take in `level` of the draws."""
        from scipy.special import ndtri

        level = checks.real("an interval's level", level)
        if not 0 < level < 1:
            raise InputError(f"an interval's level must lie between 0 and 1, not {level:g}")
        # The draws are too few to show rarer errors, so those are extrapolated as normal.
        known = min(level, 0.95)
        stretch = ndtri((1 + level) / 2) / ndtri((1 + known) / 2)
        reach: Floats = np.quantile(np.abs(errors), known, axis=0) * stretch
        return reach * (_TIED_WIDENING if self.ties else _WIDENING)

    def _shifted(self, unit: Floats, direction: int) -> Floats:
        """Points moved outwards, if samples have ties, past any atom that the fit has smoothed.

        A law whose values lie a gap apart has ties with chance gap · ∫f².
        """
        if not self.ties:
            return unit
        gap = self.ties / float(self.masses @ self.heights)
        return np.clip(unit + direction * (0.6 * gap + self._heavy_width), 0, 1)
