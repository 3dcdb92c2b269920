"""Sources of vectors in a box: a table of cells, and rows of real data."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asyncsim import limits, tables
from asyncsim._base import checks
from asyncsim._base.alias import MAX_OUTCOMES, AliasTable
from asyncsim._base.arrays import Array, Floats, Ids, Words, spread
from asyncsim._base.coins import Coins
from asyncsim._base.text import counted
from asyncsim.domain import Box, Interval
from asyncsim.errors import InputError
from asyncsim.estimates import as_floats, like_input, normalised
from asyncsim.sources.base import BoundedSource, Source, content_hash
from asyncsim.sources.empirical import Empirical, as_seen
from asyncsim.sources.notes import source_notes
from asyncsim.sources.tabulated import Tabulated
from asyncsim.tables.cells import numbers_and_unit


class BoxSource(Source):
    """A source on a `Box`. Its truth is `cell_masses`, `cdf` and the marginals."""

    domain: Box
    names: tuple[str, ...]
    """Each coordinate's name."""
    has_density: bool = False
    """Whether the losses that compare densities apply."""

    @abstractmethod
    def marginal(self, axis: int) -> BoundedSource:
        """The law of one coordinate."""

    @abstractmethod
    def cell_masses(self, edges: Sequence[Floats]) -> Floats:
        """The chance of each cell of a grid, given each axis's rising edges in [0, 1].

        It is the law of what players see, so clipped values lie in the outermost cells.
        """

    @abstractmethod
    def cdf(self, points: ArrayLike) -> Any:
        """The chance that no coordinate exceeds the point's, for (..., d) in the data's units."""

    def describe(self) -> dict[str, Any]:
        axes = [self.marginal(axis).describe() for axis in range(len(self.names))]
        return super().describe() | {"names": list(self.names), "axes": axes}

    def warnings(self, players: int) -> list[str]:
        return source_notes(self.describe(), self.domain, players)


class TabulatedBox(BoxSource):
    """What `Tabulated` makes of a table with several axes: a density on the unit square or cube.

    `masses[i, j]` is the chance of cell i of the first axis and cell j of the second.
    """

    has_density = keeps_to_domain = True

    def __init__(self, cell_weights: ArrayLike, name: str = "tabulated") -> None:
        weights = as_floats("the cell weights", cell_weights)
        checks.whole("the number of cells", weights.size, 1, MAX_OUTCOMES)
        self.masses: Floats = normalised("the cell weights", weights.ravel()).reshape(weights.shape)
        self.name, self.domain = name, Box((Interval(),) * weights.ndim)
        self.names = tuple(f"x{axis + 1}" for axis in range(weights.ndim))

    @cached_property
    def _table(self) -> AliasTable:
        return AliasTable.of(self.masses.ravel())

    def sample(self, coins: Coins, ids: Ids) -> Array:
        cells, shape = self._table.pick(coins.words("", ids)), self.masses.shape
        # Odd multiples of 2^-28 stay off a cell's edges, and add to its number without rounding.
        within = coins.words("within", spread(ids, len(shape))).reshape(-1, len(shape))
        within >>= 36
        within |= 1
        samples = np.multiply(within.view(np.int64), 2.0**-28)
        for axis, size in reversed(list(enumerate(shape))):
            before = cells // size
            samples[:, axis] = (samples[:, axis] + (cells - before * size)) / size
            cells = before
        return samples

    def marginal(self, axis: int) -> Tabulated:
        cells = np.moveaxis(self.masses, checks.whole("axis", axis, 0, self.masses.ndim - 1), 0)
        return Tabulated(cells.reshape(len(cells), -1).sum(axis=1), self.names[axis])

    def cell_masses(self, edges: Sequence[Floats]) -> Floats:
        masses = self.masses
        for cuts, size in zip(edges, self.masses.shape, strict=True):
            # Each step re-cuts the first axis and moves it to the end.
            places = np.clip(cuts, 0, 1) * size
            cell = np.minimum(places.astype(np.int64), size - 1)
            masses = np.moveaxis(masses, 0, -1)
            below = masses.cumsum(axis=-1)[..., cell] - masses[..., cell] * (cell + 1 - places)
            masses = np.maximum(np.diff(below), 0)
        return masses

    def pdf(self, points: ArrayLike) -> Any:
        """The density at points of shape (..., d); 0 outside the box."""
        at, sizes = self.domain.points(points), np.array(self.masses.shape)
        cells = np.minimum(np.nan_to_num(at).clip(0, 1) * sizes, sizes - 1).astype(np.int64)
        heights = self.masses[tuple(np.moveaxis(cells, -1, 0))] * self.masses.size
        inside = ((at >= 0) & (at <= 1)).all(axis=-1)
        return like_input(np.where(np.isnan(at).any(axis=-1), np.nan, heights * inside))

    def cdf(self, points: ArrayLike) -> Any:
        from scipy.interpolate import interpn

        at, sums = self.domain.points(points), np.pad(self.masses, (1, 0))
        for axis in range(sums.ndim):
            sums = sums.cumsum(axis)
        knots = [np.linspace(0, 1, size) for size in sums.shape]
        found = interpn(knots, sums, at.clip(0, 1), bounds_error=False)
        return like_input(found.reshape(at.shape[:-1]))

    def fingerprint(self) -> str:
        return content_hash(f"tabulated {self.masses.shape}", self.masses)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"kind": "tabulated", "cells": self.masses.size}


class EmpiricalRows(BoxSource):
    """What `Empirical` makes of several columns: each sample is a whole row, drawn at random.

    `rows` holds the complete rows, unclipped, `unit` the same as players see them, and `shares`
    their chances. A row that lacks any coordinate is `missing`, and one with any coordinate outside
    its range is `clipped`. `range` and `log` are given for each column; one `log` serves for all.
    """

    keeps_to_domain = True
    path = None

    def __init__(
        self,
        values: Any,
        range: Any = None,
        log: Any = False,
        name: str | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> None:
        columns = _columns(values)
        self.names = tuple(label for label, _ in columns)
        listed = ", ".join(self.names) if len(columns) <= 4 else f"{len(columns):,} columns"
        self.name = name or listed
        ranges = _each("range", range.axes if isinstance(range, Box) else range, len(columns))
        logs = _each("log", log, len(columns))
        read = [numbers_and_unit(column, label) for label, column in columns]
        if len({len(numbers) for numbers, _ in read}) != 1:
            raise InputError(f"the columns of {self.name} must have one length")
        rows = np.column_stack([numbers for numbers, _ in read])
        rows[np.isnan(rows).any(axis=1)] = np.nan
        if len(rows) and np.isnan(rows[:, 0]).all():
            raise InputError(f"{self.name} has no complete row: all {len(rows):,} lack a value")
        counts = None if weights is None else tables.as_numbers(weights, "weights")
        self._marginals = [
            Empirical(*each, weights=counts)
            for each in zip(rows.T, ranges, logs, self.names, strict=True)
        ]
        for marginal, (_, unit) in zip(self._marginals, read, strict=True):
            marginal.note(unit=unit)
        first = self._marginals[0]
        self.domain = Box(tuple(marginal.domain for marginal in self._marginals))
        self.used, self.missing, self.size = first.used, first.missing, first.size
        self.own_range = any(marginal.own_range for marginal in self._marginals)
        counts = np.ones(len(rows)) if counts is None else counts
        kept = ~np.isnan(rows[:, 0]) & (counts > 0)
        rows, counts = rows[kept], counts[kept]
        # The first marginal's own order, so that it can pick the rows. The file's does not matter.
        order = np.lexsort((*rows.T[:0:-1], counts, rows[:, 0]))
        self.rows: Floats = rows[order]
        self.shares: Floats = normalised("weights", counts[order])
        self.rows.flags.writeable = False
        lows, highs = np.transpose([marginal.unclipped for marginal in self._marginals])
        self.clipped = int(((rows < lows) | (rows > highs)).any(axis=1).sum())

    @cached_property
    def unit(self) -> Floats:
        """The rows as players see them, in the unit box."""
        return as_seen(self.domain.to_unit(self.rows))

    def draw(self, words: Words) -> Array:
        return self.unit.take(self._marginals[0].pick(words), axis=0, mode="wrap")

    def marginal(self, axis: int) -> Empirical:
        return self._marginals[checks.whole("axis", axis, 0, len(self.names) - 1)]

    def cell_masses(self, edges: Sequence[Floats]) -> Floats:
        return np.histogramdd(self.unit, edges, weights=self.shares)[0]

    def cdf(self, points: ArrayLike) -> Any:
        at = self.domain.points(points)
        flat = at.reshape(-1, at.shape[-1])
        found = np.full(len(flat), np.nan)
        columns = np.ascontiguousarray(self.rows.T)
        for index in np.flatnonzero(~np.isnan(flat).any(axis=1)):
            count = columns[0].searchsorted(flat[index, 0], side="right")
            below = (columns[1:, :count] <= flat[index, 1:, None]).all(axis=0)
            found[index] = self.shares[:count] @ below
        return like_input(found.reshape(at.shape[:-1]))

    def fingerprint(self) -> str:
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        return content_hash(f"rows {self.domain.axes}", self.rows + 0.0, self.shares)

    def describe(self) -> dict[str, Any]:
        described = super().describe()
        first = described["axes"][0]
        of_rows = {key: first[key] for key in first if key not in ("clipped_shares", "unit")}
        return of_rows | described | {"clipped": self.clipped, "own_range": self.own_range}


def _columns(values: Any) -> list[tuple[str, Any]]:
    """The named columns of a dict, of a polars or pandas frame, or of anything of shape (N, d)."""
    if isinstance(values, dict):
        return [(str(label), column) for label, column in values.items()]
    if not hasattr(values, "shape"):
        values = np.array(list(values) if np.iterable(values) else values, dtype=object)
    if len(values.shape) != 2:
        raise InputError(f"a list of ranges needs rows of shape (N, d), not {values.shape}")
    checks.whole("the number of columns", values.shape[1], 1, limits.MAX_NUMBERS)
    if hasattr(values, "get_columns"):
        return [(column.name, column) for column in values.get_columns()]
    if hasattr(values, "items"):
        return [(str(label), column) for label, column in values.items()]
    return [(f"x{axis + 1}", column) for axis, column in enumerate(values.T)]


def _each(name: str, given: Any, columns: int) -> list[Any]:
    """An option's value for each column."""
    if given is None or isinstance(given, bool | np.bool_):
        return [given] * columns
    several = isinstance(given, Sequence | np.ndarray)
    if name == "range" and several and any(map(np.isscalar, given)):
        several = False
    if not several or len(given) != columns:
        raise InputError(
            f"give one {name} for each of the {counted(columns, 'column')}, in order, not "
            f"{len(given) if several else 1}"
        )
    return list(given)
