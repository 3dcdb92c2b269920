"""The rows of a device log, from a file or from Python, as ids and message values."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from bitarray import bitarray

from asyncsim._base import checks
from asyncsim._base.arrays import Array, Ints, Mask
from asyncsim._base.files import PathLike
from asyncsim._base.text import counted
from asyncsim.errors import InputError
from asyncsim.limits import MAX_PLAYERS
from asyncsim.replaying.device_ids import as_id, id_words
from asyncsim.tables import Table, read_table
from asyncsim.tables.cells import MISSING_WORDS
from asyncsim.tables.table import Column

if TYPE_CHECKING:
    import polars as pl

Log = PathLike | Iterable[Any]
ENCODINGS = ("bits", "decimal", "hex")
MISSING = -1
PLAYER_NAMES = ("player", "player_id", "device", "device_id", "id")
_MESSAGE_NAMES = ("bits", "message", "payload")
_MARK_NAMES = ("fingerprint", "spec", "spec_fingerprint")
_ROWS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Rows:
    """`values` is `MISSING` where a row has no message, or is marked for another spec."""

    ids: Array
    values: Ints
    origin: str
    """What goes before one of `numbers` to name a row, such as "log.csv, line"."""
    numbers: Array
    labels: "dict[str, pl.Series]"
    """The columns that were named in `by`."""
    passed_over: int
    """Title lines, blank lines and empty rows."""
    other_spec: int

    def where(self, row: int) -> str:
        return f"{self.origin} {self.numbers[row]}"


@dataclass(frozen=True)
class LogReader:
    """Reads messages of `width` bits. Ids are players' numbers, unless there is a `fingerprint`.

    With one, the log is a fleet's: an id is any text and is read as its hash, and a row may be
    marked with the fingerprint of the spec that it answers.
    """

    width: int
    encoding: str = "bits"
    player_column: Column | None = None
    message_column: Column | None = None
    fingerprint_column: Column | None = None
    fingerprint: str | None = None
    by: tuple[str, ...] = ()

    def read(self, log: Log, **reading: Any) -> Rows:
        """From a table's path, with the options of `read_table`, or from (id, message) pairs."""
        checks.choice("encoding", self.encoding, ENCODINGS)
        if isinstance(log, str | os.PathLike):
            return self._of_file(log, reading)
        if reading or any(self._given) or not isinstance(log, Iterable):
            raise InputError("give a table's path with options, or (player, bits) pairs with none")
        if hasattr(log, "columns"):  # A data frame iterates over its columns, or their names.
            raise InputError('give a data frame\'s rows as zip(frame["device"], frame["bits"])')
        return self._of_pairs(log.items() if isinstance(log, Mapping) else log)

    @property
    def _given(self) -> tuple[Column | None, ...]:
        return self.player_column, self.message_column, self.fingerprint_column

    def _of_pairs(self, pairs: Iterable[Any]) -> Rows:
        """A message is text, a bitarray, an integer or None. Labels and a mark may follow it."""
        import polars as pl

        ids, cells, rests, fleet = [], [], {}, self.fingerprint is not None
        for row, pair in enumerate(pairs):
            try:
                player, message, *rest = [] if isinstance(pair, str | dict) else pair
                if rest or self.by:
                    if not 0 <= len(rest) - len(self.by) <= fleet:
                        raise ValueError
                    rests[row] = [None if cell is None else str(cell) for cell in rest]
                ids.append(as_id(player) if fleet else _as_number(player))
                cells.append(_as_text(message, self.width, self.encoding))
            except InputError as error:
                raise InputError(f"row {row + 1}: {error}") from None
            except (TypeError, ValueError):
                more = f", followed by its {', '.join(self.by)}" * bool(self.by)
                raise InputError(f"row {row + 1}: a pair (player, bits) is needed{more}") from None
        more_cells = np.full((len(self.by) + 1, len(ids) if rests else 0), None, object)
        for row, rest in rests.items():
            more_cells[: len(rest), row] = rest
        *labels, marks = (pl.Series(each.tolist(), dtype=pl.String) for each in more_cells)
        return self._rows(
            id_words(pl.Series(ids, dtype=pl.String)).to_numpy() if fleet else np.array(ids, int),
            pl.Series(cells, dtype=pl.String),
            marks if rests else None,
            dict(zip(self.by, labels, strict=True)),
            Table("", {}),
        )

    def _of_file(self, path: PathLike, reading: dict[str, Any]) -> Rows:
        """Columns go by their usual names; with no header, by their order."""
        player, message, mark = self._given
        fleet = self.fingerprint is not None
        usual = PLAYER_NAMES * (player is None) + _MARK_NAMES * (fleet and mark is None)
        usual += (*_MESSAGE_NAMES, "received") * (message is None)
        wanted = [*(column for column in self._given if column is not None), *self.by]
        first = ["1"] * ("1" not in map(str, wanted))
        holders = (*PLAYER_NAMES, *first) if player is None else (player, str(player))

        def shrink(key: Column, cells: "pl.Series") -> "pl.Series":
            import polars as pl

            if key in holders:
                return id_words(cells) if fleet else cells
            return cells.cast(pl.Categorical) if cells.dtype == pl.String else cells

        table = read_table(path, wanted, optional=usual, shrink=shrink, **reading)
        if not table.columns:
            table = read_table(path, optional=["1", "2", "3"], shrink=shrink, **reading)
            if [cells.name for cells in table.columns.values()] == ["", ""]:
                player, message = "1", "2"
        exported = "received" in table and "sent" in map(str.lower, table.names)
        if message is None and exported and not any(name in table for name in _MESSAGE_NAMES):
            message = "received"
        player = column_of(table, player, PLAYER_NAMES, "player")
        message = column_of(table, message, _MESSAGE_NAMES, "message")
        if any(name in table for name in _MARK_NAMES) and fleet:
            mark = column_of(table, mark, _MARK_NAMES, "fingerprint")
        columns = table.columns
        for name in (message, *self.by, *([] if mark is None else [mark])):
            replace(table, columns={name: columns[name][:1]}).text(name)  # Refuses nested cells.
        if any(
            name in holders or columns[name].name == columns[player].name != "" for name in self.by
        ):
            raise InputError("the column of ids cannot group the devices: no id is ever stored")
        if fleet:
            ids = columns[player].fill_null(0).to_numpy()
            nameless = columns[player].is_null().to_numpy()
        elif (nameless := (ids := table.integers(player, missing=MISSING)) == MISSING).any():
            nameless = np.isnan(table.numbers(player))
        del columns[player]  # Cells take far more memory than their values.
        marks, labels = None if mark is None else columns[mark], {n: columns[n] for n in self.by}
        rows = self._rows(ids, columns[message], marks, labels, table)
        if not nameless.any():
            return rows
        cause = "the player's id is missing" + ", or is not UTF-8 text" * fleet
        _refuse(nameless & (rows.values != MISSING), rows.where, lambda _: cause)
        kept = ~nameless
        return replace(
            rows,
            **{name: getattr(rows, name)[kept] for name in ("ids", "values", "numbers")},
            labels={name: cells.filter(kept) for name, cells in labels.items()},
            passed_over=rows.passed_over + int(nameless.sum()),
        )

    def _rows(
        self,
        ids: Array,
        cells: "pl.Series",
        marks: "pl.Series | None",
        labels: "dict[str, pl.Series]",
        table: Table,
    ) -> Rows:
        import polars as pl

        unit, numbers = "line", table.lines
        if numbers is None:
            unit, numbers = "row", np.arange(1, len(ids) + 1, dtype=np.uint32)
        origin = f"{table.file}, {unit}".removeprefix(", ")
        passed_over = table.skipped + table.blank + table.footer
        rows = Rows(ids, np.empty(len(ids), np.int64), origin, numbers, labels, passed_over, 0)
        others = 0
        for at in range(0, len(ids), _ROWS_AT_ONCE):
            some = cells.slice(at, _ROWS_AT_ONCE).cast(str)
            if cells.dtype.is_float():  # As pandas stores integers with gaps.
                some = some.str.strip_suffix(".0")
            if marks is not None:
                mark = marks.slice(at, _ROWS_AT_ONCE).cast(str).fill_null("").str.to_lowercase()
                ours = mark.is_in([self.fingerprint, *MISSING_WORDS])
                some = pl.select(pl.when(ours).then(some)).to_series()
                others += int((~ours).sum())
            rows.values[at : at + len(some)] = _parsed(
                some, self.width, self.encoding, rows.where, at
            )
        return replace(rows, other_spec=others)


def _as_number(player: Any) -> int:
    plain = type(player) is int and 0 <= player < MAX_PLAYERS  # The check takes a while.
    return player if plain else checks.whole("the id", player, 0, MAX_PLAYERS)


def _as_text(message: Any, width: int, encoding: str) -> str | None:
    if message is None or isinstance(message, str):
        return message and message.strip()
    if isinstance(message, float) and math.isnan(message):  # As pandas writes a gap.
        return None
    if isinstance(message, bitarray):
        if len(message) != width:
            raise InputError(f"the message has {counted(len(message), 'bit')}, not {width}")
        message = int(message.to01(), 2)
    value = checks.whole(f"a message of {counted(width, 'bit')}", message, 0, 2**width - 1)
    return format(value, {"bits": f"0{width}b", "decimal": "d", "hex": "x"}[encoding])


def column_of(table: Table, given: Column | None, usual: tuple[str, ...], role: str) -> Column:
    """The column that was given, or else the only one with a usual name."""
    found = [name for name in usual if name in table] if given is None else [given]
    if len(found) == 1:
        return found[0]
    cause = f"no column is named {', '.join(usual[:-1])} or {usual[-1]}"
    if found:
        cause = f"the columns {' and '.join(map(repr, found))} could each hold the {role}"
    raise InputError(f"{table.file}: {cause}; give its name or position with --{role}-column")


def _parsed(
    cells: "pl.Series", width: int, encoding: str, where: Callable[[int], str], first: int
) -> Ints:
    import polars as pl

    prefix, digits, base, wanted = {
        "bits": ("0b", "01", 2, "zeros and ones"),
        "decimal": ("", "0-9", 10, "a whole number"),
        "hex": ("0x", "0-9a-f", 16, "hexadecimal"),
    }[encoding]
    text = pl.first().fill_null("").str.to_lowercase()
    # A spreadsheet keeps leading zeros only behind an apostrophe or as ="010".
    bare = text.str.strip_chars("'=\"").str.strip_prefix(prefix)
    frame = (
        cells.to_frame()
        .lazy()
        .select(
            absent=text.is_in(MISSING_WORDS),
            readable=bare.str.contains(f"^[{digits}]+$"),
            length=bare.str.len_bytes(),
            value=bare.str.to_integer(base=base, strict=False).fill_null(2**62),
        )
        .collect()
    )
    absent, readable, lengths, values = (column.to_numpy() for column in frame)

    def cause(row: int) -> str:
        cell = f"the message {cells[row]!r:.80}"
        if not readable[row]:
            hint = "; for numbers use --encoding decimal or hex" * (encoding == "bits")
            return f"{cell} is not {wanted}{hint}"
        if encoding != "bits":
            return f"{cell} does not fit in {counted(width, 'bit')}"
        hint = " (did a spreadsheet drop its leading zeros?)" * bool(lengths[row] < width)
        return f"{cell} has {counted(int(lengths[row]), 'bit')}, not {width}{hint}"

    fits = lengths == width if encoding == "bits" else values < 2**width
    _refuse(~absent & ~(readable & fits), lambda row: where(first + row), cause)
    return np.where(absent, MISSING, values)


def _refuse(wrong: Mask, where: Callable[[int], str], cause: Callable[[int], str]) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(f"{where(row)}: {cause(row)}")
