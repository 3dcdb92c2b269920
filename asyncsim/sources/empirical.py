"""A column of real data, from which each player draws a row at random."""

from collections.abc import Sequence, Sized
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from asyncsim import tables
from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats, Words
from asyncsim._base.files import PathLike
from asyncsim._base.text import span
from asyncsim.domain import Box, Interval
from asyncsim.errors import InputError
from asyncsim.estimates import as_floats, levels, like_input
from asyncsim.sources.base import BoundedSource, Truth, content_hash, declared_range
from asyncsim.tables.cells import numbers_and_unit

_GRID = 2.0**32


class Empirical(BoundedSource):
    """Draws rows of `values` with replacement: a list, an array, or a pandas or polars series.

    `range=(low, high)` is what players know in advance; without it the data's own is taken. With
    `log=True` they see it on a log scale, which may start at zero: see `Interval`, which `range`
    may also be. None, NaN and masked entries are missing, and durations are read as seconds.
    `weights` gives each row's count, or any number in proportion to its chance.

    `values` holds the sorted values, unclipped. `used` counts them, `missing` counts the other
    rows, and `clipped` those of the used that lie outside the range. `own_range` is true if no
    range was declared.

    Rows of shape (N, d), or a frame of several columns, give an `EmpiricalRows`.
    """

    keeps_to_domain = True
    path: Path | None = None
    """The file that the values came from, if any."""
    size: int
    """How many observations the data is worth: its rows, the sum of whole weights, or for other
    weights their effective sample size."""

    def __new__(cls, values: Any = (), range: Any = None, *others: Any, **keywords: Any) -> Any:
        if cls is not Empirical or not _are_rows(values, range):
            return super().__new__(cls)
        from asyncsim.sources.box import EmpiricalRows

        return EmpiricalRows(values, range, *others, **keywords)

    def __init__(
        self,
        values: ArrayLike,
        range: Any = None,
        log: Any = False,
        name: str | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> None:
        log = checks.flag("log", log)
        declared = None if range is None else declared_range(range, log)
        label = getattr(values, "name", None)
        self.name = name or (label if isinstance(label, str) and label else "data")
        rows, unit = numbers_and_unit(values, self.name)
        self._origin: dict[str, Any] = {"unit": unit} if unit else {}
        self._weights: Floats | None = None
        if weights is None:
            ordered = np.sort(rows)  # NaN sorts last
            self.values: Floats = ordered[: np.searchsorted(ordered, np.nan)]
            self.size, self.missing = len(self.values), len(rows) - len(self.values)
        else:
            self._weigh(rows, tables.as_numbers(weights, "weights"))
        self.used = len(self.values)
        self.values.flags.writeable = False
        if not self.used:
            cause = f"all {len(rows):,} rows are missing" if len(rows) else "it is empty"
            raise InputError(f"{self.name} has no values: {cause}")
        self.own_range = declared is None
        self.domain = declared or self._own_range(log)
        low, high = self.domain.low, self.domain.high
        if high - low < 2**10 * np.spacing(abs(high)):
            raise InputError(
                f"floats cannot tell values apart within {span(low, high)}: subtract the smallest "
                f"from all of {self.name}, before they become floats"
            )
        self._count_clipping()

    def _weigh(self, rows: Floats, weights: Floats) -> None:
        if len(weights) != len(rows):
            raise InputError(f"there are {len(weights):,} weights for {len(rows):,} values")
        present = ~np.isnan(rows)
        if (wrong := present & ~(weights >= 0)).any():
            row = int(wrong.argmax())
            raise InputError(
                f"the value {rows[row]:g}, in row {row + 1:,}, has the weight {weights[row]:g}: "
                "a weight cannot be negative or missing"
            )
        kept = np.flatnonzero(present & (weights > 0))
        if present.any() and not len(kept):
            raise InputError(f"every value of {self.name} has the weight 0")
        kept = kept[np.lexsort((weights[kept], rows[kept]))]
        self.values, weights, self.missing = rows[kept], weights[kept], int((~present).sum())
        if weightless := int(present.sum()) - len(kept):
            self._origin["weightless"] = weightless
        if (weights == np.rint(weights)).all() and weights.max(initial=0) * len(kept) < 2**62:
            self.size = int(weights.sum())
        else:
            weights = weights / weights.max()
            self.size = round(weights.sum() ** 2 / (weights @ weights))
        self._weights = None if (weights == 1).all() else weights

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        column: str | int | Sequence[str | int] | None = None,
        range: Any = None,
        log: Any = False,
        *,
        weights: str | int | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        skip_rows: int | None = None,
        header: bool | None = None,
        skip_footer: int | None = None,
        sheet: str | int | None = None,
    ) -> Self:
        """One column of a table: CSV, JSON Lines, a workbook, Parquet or .npy; "-" is piped in.

        `column` and `weights` are names, in any case, or positions from 1. A list of columns, with
        a range each, gives whole rows. The other keywords settle what the reader cannot tell from
        the file; see `asyncsim.tables.read_table`.
        """
        chosen: list[Any] = list(column) if isinstance(column, list | tuple) else [column]
        several = chosen != [column]
        if several and (not chosen or len(set(chosen)) < len(chosen)):
            raise InputError(f"name one or more columns, each once, not {chosen}")
        if range is not None and not several:
            declared_range(range, log)  # before the wait for a large file
        table = tables.read_table(
            path,
            chosen if weights is None else [*chosen, weights],
            delimiter=delimiter,
            decimal=decimal,
            skip_rows=skip_rows,
            header=header,
            skip_footer=skip_footer,
            sheet=sheet,
        )
        keys = list(table.columns)
        keys, others = keys[: len(chosen)], keys[len(chosen) :]
        names = [table.columns[key].name for key in keys]
        if weights is not None and (not others or table.columns[weights].name in {*names} - {""}):
            raise InputError(f"column {weights!r} cannot hold both the values and their weights")
        columns = [table.measurements(key, may_end_in_total=skip_footer is None) for key in keys]
        counts = table.numbers(others[0]) if others else None
        source: Any
        if several:
            from asyncsim.sources.box import EmpiricalRows

            names = [name or f"column {key}" for name, key in zip(names, keys, strict=True)]
            if len(set(names)) < len(names):
                raise InputError(f"name each column once; {chosen} are {names}")
            source = EmpiricalRows(
                dict(zip(names, columns, strict=True)), range, log, weights=counts
            )
        else:
            source = cls(columns[0], range, log, names[0] or Path(table.file).name, weights=counts)
        source.path = Path(path)
        first = source.marginal(0) if several else source
        if table.skipped or table.blank:
            first._origin |= {"title_lines": table.skipped, "blank_lines": table.blank}
        first.note(footer_lines=table.footer)
        for axis, key in enumerate(keys):
            (source.marginal(axis) if several else source).note(unit=table.unit(key))
        return source  # type: ignore[no-any-return]

    def note(self, **origin: Any) -> None:
        """Add to the description those of these facts about the file that are not empty."""
        self._origin |= {key: value for key, value in origin.items() if value}

    def _own_range(self, log: bool) -> Interval:
        low, high = float(self.values[0]), float(self.values[-1])
        if log and low < 0:
            count = np.searchsorted(self.values, 0)
            raise InputError(
                f"a log scale takes no negative value, but {self.name} has {count:,} (the "
                f"least is {low:g}): use a linear scale, or declare a range from zero to clip them"
            )
        if low == high:
            raise InputError(
                f"{self.name} is constant (every value is {low:.15g}), so it has no range of its "
                "own: declare one with --range LO HI or range=(low, high)"
            )
        least = self.values[np.searchsorted(self.values, 0, side="right")] if log else 0
        return Interval(low, high, log, 0 if low else float(least))

    def _count_clipping(self) -> None:
        low, high = self.domain.low, self.domain.high
        # A change of units can leave a value on the edge a last bit outside it.
        slack = 0.0 if self.domain.log else 1e-14 * (high - low)
        bottom, top = low - slack - 1e-15 * abs(low), high + slack + 1e-15 * abs(high)
        if self.values[0] < bottom or self.values[-1] > top:
            # In a column of single precision, an edge such as 0.3 is stored as 0.30000001.
            with np.errstate(over="ignore"):
                if (self.values.astype(np.float32) == self.values).all():
                    bottom = min(bottom, float(np.float32(low)))
                    top = max(top, float(np.float32(high)))
        self.unclipped = (bottom, top)
        below = self.values[: np.searchsorted(self.values, bottom)]
        above = self.values[np.searchsorted(self.values, top, side="right") :]
        self.clipped = len(below) + len(above)
        if self.clipped == self.used:
            raise InputError(
                f"the range {span(low, high)} would clip every value of {self.name}, which runs "
                f"from {span(self.values[0], self.values[-1])}: is it in other units?"
            )
        weights = np.broadcast_to(1.0, self.used) if self._weights is None else self._weights
        under, over = weights[: len(below)], weights[self.used - len(above) :]
        total = float(weights.sum())
        self.clipped_shares = (float(under.sum()) / total, float(over.sum()) / total)
        moved = ((low - below) * under).sum() + ((above - high) * over).sum()
        self.clipped_distance = float(moved) / total

    @cached_property
    def _sums(self) -> Floats:
        """The weight before each row, and then that of all."""
        assert self._weights is not None
        return np.append(0.0, self._weights.cumsum())

    def _share(self, rows: Any) -> Any:
        """The chance of drawing one of the first `rows` rows."""
        return rows / self.used if self._weights is None else self._sums[rows] / self._sums[-1]

    @cached_property
    def _tickets(self) -> Array:
        """`_sums` in whole numbers. Counts stay as they are, to draw as repeated rows would."""
        sums = self._sums
        counts = sums[-1] < _GRID and (sums == np.rint(sums)).all()
        return (sums if counts else np.rint(sums / sums[-1] * (_GRID - 1))).astype(np.int64)

    @cached_property
    def _samples(self) -> Floats:
        return as_seen(self._unit(self.values))

    def _unit(self, values: Floats) -> Floats:
        # In pieces, since each temporary would otherwise be as large as the column.
        pieces = np.array_split(values, len(values) // 2**14 + 1)
        return np.concatenate([self.domain.to_unit(piece) for piece in pieces])

    @cached_property
    def truth(self) -> Truth:
        unit = np.concatenate([[0.0], self._unit(self.values), [1.0]])
        last = np.flatnonzero(unit[1:] > unit[:-1])
        steps = self._share(last)
        return Truth(np.append(unit[last], 1.0), steps, steps)

    def draw(self, words: Words) -> Array:
        return self._samples.take(self.pick(words), mode="wrap")

    def pick(self, words: Words) -> Array:
        """The place in `values` that each word draws."""
        # The rows are sorted, so neither their order in the file nor their units matter, and the
        # rounding here moves the distribution function by less than 2^(bits - 64).
        total = self.used if self._weights is None else int(self._tickets[-1])
        bits = total.bit_length()
        words >>= bits
        words *= np.uint64(total)
        words >>= 64 - bits
        rows = words.view(np.int64)
        if self._weights is not None:
            rows = self._tickets[1:].searchsorted(rows, side="right")
        return rows

    def cdf(self, x: ArrayLike) -> Any:
        points = as_floats("x", x)
        share = self._share(np.searchsorted(self.values, points, side="right"))
        return like_input(np.where(np.isnan(points), np.nan, share))

    def quantile(self, q: ArrayLike) -> Any:
        # Without the margin, 0.07 * 100 = 7.000000000000001 would pick the eighth row.
        if self._weights is None:
            rank = np.ceil(levels(q) * self.used * (1 - 1e-15)).astype(np.int64)
        else:
            rank = self._sums.searchsorted(levels(q) * self._sums[-1] * (1 - 1e-15))
        return like_input(self.values[np.maximum(rank, 1) - 1])

    def fingerprint(self) -> str:
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        # The values too, not only the samples: a cached loss is in the data's units.
        weights = [] if self._weights is None else [self._weights]
        return content_hash(f"empirical {self.domain}", self.values + 0.0, *weights)

    def describe(self) -> dict[str, Any]:
        counts = {"used": self.used, "missing": self.missing, "clipped": self.clipped}
        counts |= self._origin | ({} if self._weights is None else {"size": self.size})
        return super().describe() | {"kind": "data", **counts, "own_range": self.own_range}


def as_seen(unit: Floats) -> Floats:
    """Rounded in place, to hide from bin edges the last bits, which a change of units alters."""
    unit *= _GRID
    np.rint(unit, out=unit)
    unit /= _GRID
    return unit


def _are_rows(values: Any, ranges: Any) -> bool:
    """Whether there are several columns, or a list of ranges. A lone row is one column."""
    listed = isinstance(ranges, list | tuple) and ranges and not any(map(np.isscalar, ranges))
    if listed or isinstance(ranges, Box) or getattr(ranges, "ndim", 0) == 2:
        return True
    nested = isinstance(values, list | tuple) and values and isinstance(values[0], Sized)
    shape = (
        (len(values), len(values[0])) if nested and not isinstance(values[0], str | bytes) else ()
    )
    shape = getattr(values, "shape", shape)
    return len(shape) == 2 and min(shape) > 1
