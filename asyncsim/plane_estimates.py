"""The result of a density protocol on a plane: a valid joint law, read in the data's units."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from asyncsim._base import checks
from asyncsim._base.arrays import Floats
from asyncsim.domain import Box
from asyncsim.errors import InputError
from asyncsim.estimates import Estimate, as_floats, like_input, normalised


def summed(masses: Floats) -> Floats:
    """The distribution function at the cells' corners. Axes past the second are kept."""
    sums: Floats = np.pad(masses, [(1, 0), (1, 0)] + [(0, 0)] * (masses.ndim - 2))
    return sums.cumsum(axis=0).cumsum(axis=1)


def between(sums: Floats, low: Floats, high: Floats) -> Floats:
    """The mass of rectangles in the unit square, from `summed`. It is 0 for a reversed one."""
    from scipy.interpolate import interpn

    low, high = np.broadcast_arrays(low, np.maximum(low, high))
    corners = np.where(
        np.array([[1, 1], [0, 0], [0, 1], [1, 0]]), high[..., None, :], low[..., None, :]
    )
    knots = [np.linspace(0, 1, size) for size in sums.shape[:2]]
    found = interpn(knots, sums, corners.reshape(-1, 4, 2).clip(0, 1), bounds_error=False)
    masses: Floats = (found[:, 0] - found[:, 2]) - (found[:, 3] - found[:, 1])
    return masses.reshape(low.shape[:-1] + sums.shape[2:])


class PlaneEstimate:
    """A distribution that is uniform within equal cells of the unit square, mapped onto `domain`.

    `masses[i, j]` is the chance of cell i of the first axis and cell j of the second. Points have
    the shape (..., 2), in the data's units. It is the law that players saw: a value outside its
    range counts as the nearer end.
    """

    names: tuple[str, ...] = ("x1", "x2")
    """The coordinates' names."""
    clipped_shares: tuple[tuple[float, float], ...] = ((0.0, 0.0), (0.0, 0.0))
    """For each axis, the shares of the data known to lie below and above its range."""

    def __init__(self, masses: ArrayLike, domain: Box = Box(((0, 1), (0, 1)))) -> None:  # type: ignore[arg-type]  # noqa: B008
        given = as_floats("the cells' masses", masses)
        if given.ndim != 2 or not isinstance(domain, Box) or domain.shape != (2,):
            raise InputError(
                f"an estimate on a plane needs a table of masses and a box with two axes, not the "
                f"shape {given.shape} on {domain}"
            )
        self.masses = normalised("the cells' masses", given.ravel()).reshape(given.shape)
        self.domain = domain

    def __repr__(self) -> str:
        where = " by ".join(f"[{axis.low:g}, {axis.high:g}]" for axis in self.domain.axes)
        return (
            f"<{type(self).__name__}: {' by '.join(map(str, self.masses.shape))} cells on {where}>"
        )

    @cached_property
    def cumulative(self) -> Floats:
        """The distribution function at the cells' corners."""
        return summed(self.masses)

    def pdf(self, points: ArrayLike) -> Any:
        """The density at each point: 0 outside the ranges."""
        at = self.domain.points(points)
        sizes: Floats = np.array(self.masses.shape)
        # A point on an edge belongs to the cell that starts there, whatever its last bits.
        places = np.nan_to_num(self.domain.to_unit(at)) * sizes * (1 + 1e-12)
        cells = np.minimum(places, sizes - 1).astype(int)
        low, high = self.domain.from_unit([[0, 0], [1, 1]])
        heights = self.masses[cells[..., 0], cells[..., 1]] * self.masses.size
        heights = heights * self.domain.slope(at) * ((at >= low) & (at <= high)).all(axis=-1)
        return like_input(np.where(np.isnan(at).any(axis=-1), np.nan, heights))

    def cdf(self, points: ArrayLike) -> Any:
        """The chance that neither coordinate exceeds the point's."""
        return self.probability([-np.inf, -np.inf], points)

    def probability(self, low: ArrayLike, high: ArrayLike) -> Any:
        """The chance of the rectangle above the corner `low` and up to `high`; ±inf is allowed."""
        return like_input(between(self.cumulative, *self._corners(low, high)).clip(0, 1))

    def marginal(self, axis: int) -> Estimate:
        """The law of coordinate 0 or 1."""
        axis = checks.whole("axis", axis, 0, 1)
        return self._marginal(axis).censored(*self.clipped_shares[axis])

    def cell_masses(self, edges: Sequence[Floats]) -> Floats:
        """The chance of each cell of another grid, given each axis's rising edges in [0, 1]."""
        first, second = (
            np.diff((cuts[:, None] * len(table) - np.arange(len(table))).clip(0, 1), axis=0)
            for cuts, table in zip(edges, (self.masses, self.masses.T), strict=True)
        )
        return np.asarray(first @ self.masses @ second.T)

    def sample(self, size: int, seed: int | None = None) -> Floats:
        """Independent draws from the estimate, as rows in the data's units."""
        random, shape = np.random.default_rng(seed), self.masses.shape
        cells = random.choice(
            self.masses.size, checks.whole("size", size, 0), p=self.masses.ravel()
        )
        corners = np.column_stack(np.unravel_index(cells, shape))
        return self.domain.from_unit((corners + random.random(corners.shape)) / shape)

    def labelled(self, names: Sequence[str], clipped_shares: Sequence[Sequence[float]]) -> Self:
        """A copy with these `names` and `clipped_shares`."""
        marked = copy.copy(self)
        marked.names = tuple(map(str, names))
        marked.clipped_shares = tuple((below, above) for below, above in clipped_shares)
        return marked

    def _marginal(self, axis: int) -> Estimate:
        return Estimate(self.masses.sum(axis=1 - axis), self.domain.axes[axis])

    def _corners(self, low: ArrayLike, high: ArrayLike) -> tuple[Floats, Floats]:
        low, high = self.domain.points(low), self.domain.points(high)
        try:
            reversed_ = (low > high).any()
        except ValueError:
            raise InputError(
                f"corners of shapes {low.shape} and {high.shape} do not pair up"
            ) from None
        if reversed_:
            raise InputError("a rectangle's corner `low` must not lie above `high` on either axis")
        return self.domain.to_unit(low), self.domain.to_unit(high)
