"""The result of a density protocol: a valid distribution, read in the data's units."""

import copy
import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from asyncsim._base import checks
from asyncsim._base.arrays import Floats, Ints, Mask
from asyncsim.domain import Interval
from asyncsim.errors import AsyncsimWarning, InputError

RESOLUTION = 2.0**-32
"""Players see a column's values rounded to this share of the range."""
_ROUNDING = 1e-12


def as_floats(name: str, values: ArrayLike) -> Floats:
    """`values` as a float array of the same shape."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None


def normalised(name: str, weights: ArrayLike) -> Floats:
    """A read-only copy of a list of non-negative weights, scaled to add up to 1."""
    given = as_floats(name, weights)
    if given.ndim != 1 or given.size == 0:
        raise InputError(f"{name} must be a flat, non-empty list; the shape is {given.shape}")
    largest = given.max()
    if not (given.min() >= 0 and largest < np.inf):
        at = int(np.argmin((given >= 0) & (given < np.inf)))
        raise InputError(f"{name} must be finite and not negative; entry {at} is {given[at]}")
    if largest == 0:
        raise InputError(f"{name} must not all be zero")
    shares: Floats = given / largest
    shares /= shares.sum()
    shares.flags.writeable = False
    return shares


def levels(q: ArrayLike) -> Floats:
    """`q` as an array of quantile levels, each in [0, 1]."""
    given = as_floats("a quantile's level", q)
    wrong = given[~((given >= 0) & (given <= 1))]
    if wrong.size:
        raise InputError(f"a quantile's level must lie between 0 and 1, not {wrong[0]:g}")
    return given


def like_input(values: ArrayLike) -> Any:
    """A plain Python scalar for a scalar, else the array."""
    array = np.asarray(values)
    return array.item() if array.ndim == 0 else array


def in_clipped_mass(q: ArrayLike, below: float, above: float) -> Mask:
    """Where the q-quantile lies outside a range that these shares of the data fall outside."""
    level = levels(q)
    return ((below > 0) & (level <= below + _ROUNDING)) | (
        (above > 0) & (level > 1 - above + _ROUNDING)
    )


def project_to_simplex(values: ArrayLike) -> Floats:
    """The probability vector nearest to `values` in Euclidean distance."""
    given = as_floats("the values to project", values)
    if given.ndim != 1 or given.size == 0 or not np.isfinite(given).all():
        raise InputError("the values to project must be a flat, non-empty list of finite numbers")
    # The projection ignores a common shift, and without it huge values would swallow the 1.
    shifted: Floats = given - given.max()
    descending = np.sort(shifted)[::-1]
    cuts = (np.cumsum(descending) - 1) / np.arange(1, given.size + 1)
    return np.maximum(shifted - float(cuts[np.flatnonzero(descending > cuts)[-1]]), 0.0)


class Estimate:
    """A distribution that is uniform within each cell of [0, 1], mapped onto `domain`.

    `masses` are the cells' probabilities (any non-negative weights; they are scaled to add up to
    1). The cells are equal unless `edges` rise from 0 to 1. `pdf`, `cdf` and `quantile` work in the
    data's units and take a scalar or an array of any shape, in any order.

    A cell that holds one of `atoms`, which are values in the data's units, has all of its mass at
    that value. Only `pdf` still spreads it over the cell.
    """

    clipped_shares: tuple[float, float] = (0.0, 0.0)
    """The shares of the data known to lie below and above the range; see `censored`."""

    def __init__(
        self,
        masses: ArrayLike,
        domain: Interval = Interval(),  # noqa: B008 (frozen)
        edges: ArrayLike | None = None,
        atoms: ArrayLike = (),
    ) -> None:
        if not isinstance(domain, Interval):
            raise InputError(f"a density estimate needs data on an interval, not on {domain!r}")
        self.masses = normalised("the cells' masses", masses)
        self.domain = domain
        cells = len(self.masses)
        self.edges = np.arange(cells + 1) / cells if edges is None else _edges(edges, cells)
        self.edges.flags.writeable = False
        values = np.unique(as_floats("the atoms", atoms))
        if not ((values >= domain.low) & (values <= domain.high)).all():
            raise InputError(f"the atoms must lie in the range {domain.low:g} to {domain.high:g}")
        self._atom_of_cell = np.full(cells, np.nan)
        self._atom_of_cell[self._cell(domain.to_unit(values))] = values
        self.atoms: Floats = self._atom_of_cell[~np.isnan(self._atom_of_cell)]

    def __repr__(self) -> str:
        where = f"[{self.domain.low:g}, {self.domain.high:g}]"
        return f"<{type(self).__name__}: {len(self.masses):,} cells on {where}>"

    @cached_property
    def cumulative(self) -> Floats:
        """The distribution function at `edges`."""
        sums = np.concatenate([[0.0], np.cumsum(self.masses)])
        return np.asarray(sums / sums[-1])

    @cached_property
    def heights(self) -> Floats:
        """The density on [0, 1] in each cell."""
        return self.masses / np.diff(self.edges)

    def pdf(self, x: ArrayLike) -> Any:
        """The density at `x`: 0 outside the range, whose upper edge belongs to the last cell."""
        points = as_floats("x", x)
        # A point on an edge belongs to the cell that starts there, whatever its last bits.
        cell = self._cell(self.domain.to_unit(points) * (1 + _ROUNDING))
        outside = (points < self.domain.low) | (points > self.domain.high)
        return like_input(np.where(outside, 0.0, self.heights[cell] * self._slope(points)))

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value of at most `x`."""
        points = as_floats("x", x)
        unit = self.domain.to_unit(points)
        below = np.interp(unit, self.edges, self.cumulative)
        if len(self.atoms):
            cell = self._cell(unit)
            atom = self._atom_of_cell[cell]
            # A value that players could not tell from a fractional atom may be the atom itself.
            near = (self.domain.to_unit(atom) - unit < RESOLUTION) & (atom != np.rint(atom))
            stepped = self.cumulative[cell + ((points >= atom) | near)]
            below = np.where(np.isnan(atom + points), below, stepped)
        return like_input(below)

    def quantile(self, q: ArrayLike) -> Any:
        """The least value whose `cdf` reaches `q`; for 0, where the mass begins.

        A quantile that is known to lie outside the range is NaN, with a warning: the players'
        messages say nothing of it. Levels 0 and 1 always give the ends of the estimate.
        """
        level = levels(q)
        unknown = in_clipped_mass(level, *self.clipped_shares) & (level > 0) & (level < 1)
        if unknown.any():
            warnings.warn(
                f"the {level[unknown][0]:g}-quantile lies outside the range {self.domain.low:g} "
                f"to {self.domain.high:g}, so it cannot be estimated: widen the range",
                AsyncsimWarning,
                stacklevel=2,
            )
        return like_input(np.where(unknown, np.nan, self._invert(level)))

    def sample(self, size: int | tuple[int, ...], seed: int | None = None) -> Floats:
        """Independent draws from the estimate, in the data's units."""
        sides = size if isinstance(size, tuple) else (size,)
        shape = tuple(checks.whole("size", side, 0) for side in sides)
        return self._invert(np.random.default_rng(seed).random(shape))

    def mean(self) -> float:
        """The estimate's mean, in the data's units."""
        means = self._at_atoms(self.domain.cell_means(self.edges), slice(None))
        return float((self.masses * means).sum())

    def censored(self, below: float, above: float) -> Self:
        """A copy that gives no quantile within these lowest and highest shares of the data."""
        marked = copy.copy(self)
        marked.clipped_shares = (
            checks.real("the share below the range", below, 0, 1),
            checks.real("the share above the range", above, 0, 1),
        )
        return marked

    def _cell(self, unit: Floats) -> Ints:
        return self.edges[1:-1].searchsorted(unit, "right")

    def _at_atoms(self, values: Floats, cells: Ints | slice) -> Floats:
        atoms = self._atom_of_cell[cells]
        return np.where(np.isnan(atoms), values, atoms)

    def _slope(self, points: Floats) -> Floats:
        return np.where(np.isnan(points), np.nan, self.domain.slope(points))

    def _invert(self, level: Floats) -> Floats:
        sums = self.cumulative
        first = np.searchsorted(sums, 0.0, side="right")
        cell = np.maximum(np.searchsorted(sums, level), first) - 1
        part = (level - sums[cell]) / (sums[cell + 1] - sums[cell])
        left, right = self.edges[cell], self.edges[cell + 1]
        unit = np.minimum(left + part * (right - left), right)
        return self._at_atoms(self.domain.from_unit(unit), cell)


def _edges(edges: ArrayLike, cells: int) -> Floats:
    given = as_floats("the edges", edges).copy()
    if given.shape != (cells + 1,):
        raise InputError(f"{cells:,} cells need {cells + 1:,} edges; the shape is {given.shape}")
    ends_fit = abs(given[0]) <= _ROUNDING and abs(given[-1] - 1) <= _ROUNDING
    given[0], given[-1] = 0.0, 1.0
    if not (ends_fit and (np.diff(given) > 0).all()):
        raise InputError("the edges must rise strictly from 0 to 1")
    return given
