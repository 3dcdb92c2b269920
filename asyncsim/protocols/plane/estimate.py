"""The fitted joint law and its marginals, with intervals read from draws of the fit's error."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from asyncsim._base import checks
from asyncsim._base.arrays import Floats
from asyncsim.domain import Box
from asyncsim.errors import InputError
from asyncsim.estimates import Estimate, as_floats, in_clipped_mass, levels, like_input
from asyncsim.plane_estimates import PlaneEstimate, between, summed
from asyncsim.protocols.plane.fit import Fit

_MEAN_WIDENING = 1.75
"""The fit thins a long tail by more than its draws show, and a mean feels all of that."""


class FittedPlane(PlaneEstimate):
    """A `PlaneEstimate` that knows its uncertainty. Intervals are pointwise, as `(low, high)`."""

    def __init__(self, fit: Fit, domain: Box) -> None:
        super().__init__(fit.masses, domain)
        self._fit, cells = fit, len(fit.masses)
        ties = np.array([fit.fields[0].evidence.ties(axis) for axis in range(2)])
        # Values that lie a gap apart tie with chance gap · ∫f². The fit may smooth them over half
        # of that gap. A heavy atom it draws as a peak about a gap wide, whose flanks count too.
        gaps = ties / [(self.masses.sum(axis=1 - axis) ** 2).sum() for axis in range(2)]
        self._slack = np.maximum(gaps * (0.55 + 3 * ties), 0.5) * (ties > 0) / cells
        """On each axis, how far a side must move to take in an atom that was smoothed over."""

    def probability_interval(
        self, low: ArrayLike, high: ArrayLike, level: float = 0.9
    ) -> tuple[Any, Any]:
        """An interval for `probability(low, high)`."""
        first, last = self._corners(low, high)
        starts, ends = self.domain.from_unit([[0, 0], [1, 1]])
        # A side beyond the range is certain, but one on its low end may cut off a pile.
        slacks = [
            self._slack * ((at >= starts) & (at < ends))
            for at in map(self.domain.points, (low, high))
        ]
        reach = _reach(between(self._summed_errors, first, last), level)
        least, most = (
            between(self.cumulative, first - side * slacks[0], last + side * slacks[1])
            + side * reach
            for side in (-1, 1)
        )
        return like_input(least.clip(0, 1)), like_input(most.clip(0, 1))

    def cdf_interval(self, points: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `cdf(points)`."""
        return self.probability_interval([-np.inf, -np.inf], points, level)

    @property
    def errors(self) -> Floats:
        """Draws of the error of `masses`, along a third axis."""
        return self._fit.errors

    @cached_property
    def _summed_errors(self) -> Floats:
        return summed(self.errors)

    def _marginal(self, axis: int) -> "FittedMarginal":
        return FittedMarginal(self, axis)


class FittedMarginal(Estimate):
    """One coordinate of a `FittedPlane`, with the intervals that `likelihood` has on a line."""

    def __init__(self, joint: FittedPlane, axis: int) -> None:
        super().__init__(joint.masses.sum(axis=1 - axis), joint.domain.axes[axis])
        self._joint, self._axis, self._slack = joint, axis, joint._slack[axis]

    def cdf_interval(self, x: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `cdf(x)`."""
        corners = np.where(np.arange(2) == self._axis, as_floats("x", x)[..., None], np.inf)
        return self._joint.cdf_interval(corners, level)

    def quantile_interval(self, q: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `quantile(q)`: NaN where that is known to lie outside the range."""
        share = levels(q)
        reach = np.pad(_reach(self._errors.cumsum(axis=0)[:-1], level), 1)
        most = np.maximum.accumulate(self.cumulative + reach).clip(0, 1)
        least = np.minimum.accumulate((self.cumulative - reach)[::-1])[::-1].clip(0, 1)
        first = Estimate(np.diff(most)).quantile(share) - self._slack
        last = np.where(share < 1, Estimate(np.diff(least)).quantile(share) + self._slack, 1)
        unknown = in_clipped_mass(share, *self.clipped_shares) & (share > 0) & (share < 1)
        low, high = np.where(unknown, np.nan, self.domain.from_unit(np.clip([first, last], 0, 1)))
        return like_input(low), like_input(high)

    def mean_interval(self, level: float = 0.9) -> tuple[float, float]:
        """An interval for `mean()`."""
        means = self.domain.cell_means(self.edges)
        reach = _reach(means @ self._errors, level) * _MEAN_WIDENING
        low, high = np.clip(self.mean() + np.array([-reach, reach]), *self.domain.from_unit([0, 1]))
        # Values that the range clipped lie on its end, and not within the outermost cell.
        if self._slack:
            low -= self.masses[0] * (means[0] - self.domain.low)
            high += self.masses[-1] * (self.domain.high - means[-1])
        return max(float(low), self.domain.low), min(float(high), self.domain.high)

    def pdf_band(self, x: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """An interval for `pdf(x)`."""
        reach = _reach(self._errors, level)
        margin, density = Estimate(reach, self.domain).pdf(x) * reach.sum(), self.pdf(x)
        return like_input(np.maximum(density - margin, 0)), like_input(density + margin)

    @property
    def _errors(self) -> Floats:
        return np.asarray(self._joint.errors.sum(axis=1 - self._axis))


def _reach(errors: Floats, level: float) -> Floats:
    """Student's half-width, from normal draws along the last axis."""
    level = checks.real("an interval's level", level)
    if not 0 < level < 1:
        raise InputError(f"an interval's level must lie between 0 and 1, not {level:g}")
    return np.asarray(
        np.sqrt((errors**2).mean(axis=-1)) * stdtrit(errors.shape[-1], (1 + level) / 2)
    )
