"""Any law of scipy.stats as a source."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asyncsim._base import checks
from asyncsim._base.alias import AliasTable
from asyncsim._base.arrays import Array, Floats, Words
from asyncsim._base.text import span
from asyncsim.domain import Interval
from asyncsim.errors import InputError
from asyncsim.estimates import as_floats, levels, like_input
from asyncsim.sources.base import BoundedSource, Source, Truth, content_hash, declared_range

_TAIL, _HEAVY_TAIL = 1e-6, 1e-3
_CELLS = 2**15
_MAX_ATOMS = 2**22
_GRID = 2.0**32


class Law(BoundedSource):
    """A frozen scipy.stats law, such as `stats.beta(2, 5)`, continuous or on whole numbers.

    Without `range` the law's support is used, and an unbounded side ends where one part in a
    million lies beyond. A heavy tail ends sooner, so that the bulk stays visible: 50 interquartile
    ranges from the median, but never with more than one part in a thousand beyond. Values outside
    the range are clipped to its ends, as real data is.
    """

    keeps_to_domain = True

    def __init__(
        self, law: Any, range: tuple[float, float] | Interval | None = None, log: bool = False
    ) -> None:
        if getattr(law, "numargs", None) == 0:  # such as rv_histogram(...), with nothing to freeze
            law = law()
        self.law, self.name = law, _name(law)
        self._discrete = hasattr(law.dist, "pmf")
        log = checks.flag("log", log)
        support = np.asarray(law.support(), dtype=np.float64)
        if support.shape != (2,) or np.isnan(support).any():
            raise InputError(f"{self.name} needs one valid number for each of its parameters")
        self.own_range = range is None
        self.domain = (
            self._own_range(support[0], support[1], log)
            if range is None
            else declared_range(range, log)
        )
        low, high = self.domain.low, self.domain.high
        below = float(law.cdf(low) - (law.pmf(low) if self._discrete else 0))
        self.clipped_shares = (max(below, 0.0) if low > support[0] else 0.0, float(law.sf(high)))
        if sum(self.clipped_shares) > 1 - _TAIL:
            raise InputError(f"the range {span(low, high)} would clip all of {self.name}")
        # The cells are the sampler's whole description, so workers need not ask scipy again.
        self._knots, self._starts, self._ends = self._steps() if self._discrete else self._ramps()

    def _own_range(self, low: float, high: float, log: bool) -> Interval:
        lower, median, upper = self.law.ppf([0.25, 0.5, 0.75])
        reach = math.inf if log else 50 * (upper - lower)
        if math.isinf(low) or (log and low == 0 and not self._discrete):
            low = np.clip(median - reach, *self.law.ppf([_TAIL, _HEAVY_TAIL]))
        if math.isinf(high):
            high = np.clip(median + reach, *self.law.isf([_HEAVY_TAIL, _TAIL]))
        return Interval(float(low), float(high), log)

    def _ramps(self) -> tuple[Floats, Floats, Floats]:
        """Equal cells, with those that hold much mass halved until they do not."""
        knots = np.arange(_CELLS + 1) / _CELLS
        sums = self.law.cdf(self.domain.from_unit(knots))
        for _ in np.arange(30):
            heavy = np.flatnonzero(np.diff(sums) > 3.7 / _CELLS)
            if not heavy.size:
                break
            middles = (knots[heavy] + knots[heavy + 1]) / 2
            knots = np.insert(knots, heavy + 1, middles)
            sums = np.insert(sums, heavy + 1, self.law.cdf(self.domain.from_unit(middles)))
        if not np.isfinite(sums).all():
            raise InputError(f"scipy gives no distribution function for {self.name} on this range")
        sums = np.maximum.accumulate(np.clip(sums, 0, 1))
        return knots, sums[:-1], sums[1:]

    def _steps(self) -> tuple[Floats, Floats, Floats]:
        """A knot at each value that the law takes within the range."""
        low, high = self.domain.low, self.domain.high
        if hasattr(self.law.dist, "xk"):  # rv_discrete(values=...), perhaps shifted
            atoms = self.law.dist.xk + (self.law.support()[0] - self.law.dist.xk.min())
        else:
            centre = float(self.law.median())
            last = min(high, float(self.law.support()[1]))
            first = min(max(low, float(self.law.ppf(1e-15))), last)
            if last - first > _MAX_ATOMS:
                raise InputError(
                    f"{self.name} takes over {_MAX_ATOMS:,} values from {first:g} to {last:g}: "
                    "declare a narrower range"
                )
            atoms = centre + np.arange(math.ceil(first - centre), math.floor(last - centre) + 1)
        places = np.concatenate([[low], atoms[(atoms > low) & (atoms < high)], [high]])
        steps = np.maximum.accumulate(self.law.cdf(places[:-1]))
        return self.domain.to_unit(places), steps, steps

    @cached_property
    def truth(self) -> Truth:
        heights = None if self._discrete else (self._ends - self._starts) / np.diff(self._knots)
        return Truth(self._knots, self._starts, self._ends, heights)

    @cached_property
    def clipped_distance(self) -> float:  # type: ignore[override]
        """How far clipping moves a value on average, leaving out the last 1e-12 of each tail."""
        total = 0.0
        tails = zip(self.clipped_shares, (self.law.ppf, self.law.isf), strict=True)
        for (share, inverse), end in zip(tails, (self.domain.low, self.domain.high), strict=True):
            if share > 1e-12:
                cuts = np.geomspace(1e-12, share, 1025)
                moved = np.abs(inverse((cuts[1:] + cuts[:-1]) / 2) - end)
                total += float(np.nansum(moved * np.diff(cuts)))
        return total

    @cached_property
    def _pieces(self) -> tuple[AliasTable, Floats, Floats]:
        """The table that picks an atom or a cell, and each one's left end and width."""
        atoms = np.append(self._starts, 1.0) - np.append(0.0, self._ends)
        if self._discrete:
            return AliasTable.of(atoms), np.rint(self._knots * _GRID) / _GRID, np.zeros_like(atoms)
        masses = np.concatenate([atoms[:1], self._ends - self._starts, atoms[-1:]])
        lefts = np.append(0.0, self._knots)
        return AliasTable.of(masses), lefts, np.diff(lefts, append=1.0)

    def draw(self, words: Words) -> Array:
        table, lefts, widths = self._pieces
        piece = table.pick(words)
        samples = widths.take(piece, mode="wrap")
        samples *= table.spare(words)
        samples += lefts.take(piece, mode="wrap")
        return samples

    def pdf(self, x: ArrayLike) -> Any:
        """The law's density at `x`."""
        if self._discrete:
            raise InputError(f"{self.name} is discrete, so it has no density")
        return like_input(self.law.pdf(as_floats("x", x)))

    def cdf(self, x: ArrayLike) -> Any:
        return like_input(self.law.cdf(as_floats("x", x)))

    def quantile(self, q: ArrayLike) -> Any:
        # scipy puts a discrete law's 0-quantile one below its support.
        return like_input(np.maximum(self.law.ppf(levels(q)), float(self.law.support()[0])))

    def fingerprint(self) -> str:
        return content_hash(f"law {self.name} {self.domain}", self._knots, self._starts, self._ends)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"kind": "law", "own_range": self.own_range}


def _is_frozen(law: object) -> bool:
    return all(hasattr(law, part) for part in ("dist", "args", "kwds", "cdf", "ppf", "support"))


def _name(law: Any) -> str:
    if not _is_frozen(law):
        raise InputError(
            "a law must be a frozen scipy.stats law of one variable, called with its parameters "
            f"as in stats.beta(2, 5) or stats.norm(); not a {type(law).__name__}"
        )
    parameters = [*map(str, law.args), *(f"{key}={value}" for key, value in law.kwds.items())]
    return f"{law.dist.name}({', '.join(parameters)})"


def as_source(source: object) -> Source:
    """A `Source` as it is, or a frozen scipy.stats law as a `Law`."""
    if isinstance(source, Source):
        return source
    if _is_frozen(source) or type(source).__module__.startswith("scipy.stats"):
        return Law(source)
    raise InputError(
        f"a {type(source).__name__} is not a source: use density(name), Empirical(values), "
        "Empirical.from_file(path), Tabulated(cell_weights), Discrete(weights), Gaussian(mean) "
        "or a frozen scipy.stats law"
    )
