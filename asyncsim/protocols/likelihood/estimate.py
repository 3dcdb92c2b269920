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


class PosteriorEstimate(Estimate):
    """An `Estimate` that knows its uncertainty.

    Each method takes a scalar or an array and returns `(low, high)` in the data's units. Intervals
    are pointwise, and are for the law that the players sampled, clipped to the range.
    """

    def __init__(self, posterior: Posterior, domain: Interval) -> None:
        self._cells = posterior.edges
        self._parts = len(posterior.fine) // len(posterior.masses)
        super().__init__(posterior.fine, domain, grid.subdivide(posterior.edges, self._parts))
        self._errors = posterior.draws - posterior.draws.mean(axis=0)

    def cdf_interval(self, x: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `cdf(x)`."""
        unit = self.domain.to_unit(as_floats("x", x))
        low, high = (np.interp(unit, self.edges, side) for side in self._cdf_band(level))
        return like_input(low), like_input(high)

    def quantile_interval(self, q: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `quantile(q)`: NaN where that is known to lie outside the range."""
        share = levels(q)
        low, high = self._cdf_band(level)
        unknown = in_clipped_mass(share, *self.clipped_shares) & (share > 0) & (share < 1)
        ends = np.interp(share, high, self.edges), np.interp(share, low, self.edges)
        left, right = (np.where(unknown, np.nan, self.domain.from_unit(end)) for end in ends)
        return like_input(left), like_input(right)

    def pdf_band(self, x: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `pdf(x)`."""
        points = as_floats("x", x)
        unit = self.domain.to_unit(points)
        middles = (self._cells[1:] + self._cells[:-1]) / 2
        reach = _reach(self._errors / np.diff(self._cells), level)
        inside = (points >= self.domain.low) & (points <= self.domain.high)
        low, high = (
            np.maximum(
                self.pdf(points) + inside * np.interp(unit, middles, side) * self._slope(points), 0
            )
            for side in reach
        )
        return like_input(low), like_input(high)

    def _cdf_band(self, level: float) -> tuple[Floats, Floats]:
        """Rising lower and upper bounds on the distribution function, at `edges`."""
        below, above = (
            self.cumulative + np.interp(self.edges, self._cells, np.append(0, side))
            for side in _reach(self._errors.cumsum(axis=1), level)
        )
        low = np.minimum.accumulate(below[::-1])[::-1].clip(0, 1)
        return low, np.maximum.accumulate(above).clip(0, 1)


def _reach(errors: Floats, level: float) -> Floats:
    """How far below and above the mean each column's central interval goes."""
    level = checks.real("an interval's level", level)
    if not 0 < level < 1:
        raise InputError(f"an interval's level must lie strictly between 0 and 1, not {level:g}")
    return np.quantile(errors, [(1 - level) / 2, (1 + level) / 2], axis=0)
