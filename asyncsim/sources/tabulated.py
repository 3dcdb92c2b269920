"""A density given as a table of equal cells."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asyncsim._base import checks
from asyncsim._base.alias import MAX_OUTCOMES, AliasTable
from asyncsim._base.arrays import Array, Floats, Words
from asyncsim.domain import Interval
from asyncsim.estimates import Estimate, as_floats, normalised
from asyncsim.sources.base import BoundedSource, Truth, content_hash


class Tabulated(BoundedSource):
    """The density on [0, 1] that is constant on equal cells, in proportion to `cell_weights`.

    `masses` holds the cells' probabilities. A table with several axes gives a `TabulatedBox`.
    """

    keeps_to_domain = True

    def __new__(cls, cell_weights: ArrayLike = (), *others: Any, **keywords: Any) -> Any:
        if cls is not Tabulated or as_floats("the cell weights", cell_weights).ndim < 2:
            return super().__new__(cls)
        from asyncsim.sources.box import TabulatedBox

        return TabulatedBox(cell_weights, *others, **keywords)

    def __init__(self, cell_weights: ArrayLike, name: str = "tabulated") -> None:
        self.name, self.domain = name, Interval()
        self.masses: Floats = normalised("the cell weights", cell_weights)
        checks.whole("the number of cells", len(self.masses), 1, MAX_OUTCOMES)

    @cached_property
    def _table(self) -> AliasTable:
        return AliasTable.of(self.masses)

    @cached_property
    def _law(self) -> Estimate:
        return Estimate(self.masses)

    @cached_property
    def truth(self) -> Truth:
        law = self._law
        return Truth(law.edges, law.cumulative[:-1], law.cumulative[1:], law.heights)

    def draw(self, words: Words) -> Array:
        cells = self._table.pick(words)
        samples = np.add(self._table.spare(words), cells)
        samples *= 1 / len(self.masses)
        return samples

    def pdf(self, x: ArrayLike) -> Any:
        """The density at `x`; 0 outside [0, 1]."""
        return self._law.pdf(x)

    def cdf(self, x: ArrayLike) -> Any:
        return self._law.cdf(x)

    def quantile(self, q: ArrayLike) -> Any:
        return self._law.quantile(q)

    def fingerprint(self) -> str:
        return content_hash("tabulated", self.masses)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"kind": "tabulated", "cells": len(self.masses)}
