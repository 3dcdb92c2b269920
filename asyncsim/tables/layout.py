"""Where the table starts in a text file and what separates its columns, from the first lines.

Only what is plainly a title is passed over. Anything doubtful is left in as data, where it stops
the reading with its line number instead of vanishing.
"""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from asyncsim.errors import InputError
from asyncsim.tables.cells import is_missing, is_number
from asyncsim.tables.columns import Request

NO_DELIMITER = "\x1f"
"""Stands in for the delimiter of a file with one column, whose cells may hold commas."""

_DELIMITERS = "\t;|,"  # a comma last, since it may also be part of a number
_SAMPLE_ROWS = 1000
_AMOUNT = re.compile(r"\W{0,2}[0-9][0-9.,' ]*\D{0,8}")  # 12, $12 or 12 ms, but no date


@dataclass(frozen=True)
class Options:
    """What the user has settled; None where the file is to tell."""

    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Layout:
    """The data starts after `start` lines, of which all but the header are `skipped`."""

    delimiter: str
    names: list[str]
    numeric: list[int]
    """The columns that could hold numbers."""
    fields: int
    """The most that a row may have: more than the names if rows end in a bare delimiter."""
    start: int
    skipped: int


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and self.cells[0].startswith("#") and not is_missing(self.cells[0])

    def has_text(self, columns: list[int]) -> bool:
        return any(_is_text(self.cells[index]) for index in columns if index < len(self.cells))


def find_layout(text: str, request: Request, options: Options) -> Layout:
    """The layout of the table that `text` begins with."""
    delimiter, above = options.delimiter, 0
    if not options.skip_rows and (hint := re.match(r'"?sep=([^\w\n"])"?\W*?\n', text)):
        text, above = text[hint.end() :], 1
        delimiter = delimiter or (hint[1] if hint[1].isascii() else None)
    delimiter = delimiter or _find_delimiter(text, request, options.decimal)
    rows = _rows(text, delimiter)
    if not any(row.filled for row in rows):
        raise InputError("it has no rows after --skip-rows" if options.skip_rows else "it is empty")
    body = _typical(rows)
    width = _usual_width(body)
    numeric = [index for index in range(width) if _holds_numbers(_column(body, index))]

    named = next((row for row in rows if request.is_header(row.cells)), None)
    if options.skip_rows is not None:
        first = next(row for row in rows if row.filled)
    else:
        first = _below_titles(rows, width, numeric)
        if named and (named.start < first.start or not _has_numbers(rows, named.start, width)):
            first = named
    header = options.header
    if header is None:
        header = first is named or _is_header(first, body, numeric)
    if not header and not any(row.filled for row in rows[: rows.index(first)]):
        first = rows[0]  # blank lines that open a bare column are missing values

    data = [
        row for row in rows if row.filled and row.start >= (first.end if header else first.start)
    ]
    names = first.cells if header else [""] * width
    fields = len(names)
    if data and not any(data[0].cells[fields:]):
        fields = max(fields, len(data[0].cells))
    could = [i for i, name in enumerate(names) if _may_hold_numbers(_column(data, i), name)]
    start = first.end if header else first.start
    return Layout(delimiter, names, could, fields, above + start, above + first.start)


def _rows(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows: list[_Row] = []
    try:
        for cells in islice(reader, _SAMPLE_ROWS):
            start = rows[-1].end if rows else 0
            rows.append(_Row([cell.strip() for cell in cells], start, reader.line_num))
    except csv.Error as error:
        # Most likely an unclosed quote. Reading the rows will name its line.
        if not rows:
            raise InputError(f"its first row is not CSV: {error}") from None
    return rows


def _typical(rows: list[_Row]) -> list[_Row]:
    """The later half of the rows, which is clear of titles and the header."""
    filled = [row for row in rows if row.filled]
    filled = [row for row in filled if not row.is_comment] or filled
    return filled[len(filled) // 2 :]


def _usual_width(rows: list[_Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _find_delimiter(text: str, request: Request, decimal: str | None) -> str:
    lines = _rows(text, NO_DELIMITER)
    best, best_score = NO_DELIMITER, 0
    for delimiter in _DELIMITERS:
        if delimiter not in text:
            continue
        rows = _rows(text, delimiter)
        width = _usual_width(_typical(rows))
        # Rows may leave out empty cells at their end, so the header alone can show the delimiter.
        top = next((row for row in rows if row.filled and not row.is_comment), None)
        if width == 1 and top and sum(len(row.cells) == len(top.cells) for row in rows) > 1:
            width = len(top.cells)
        score = sum(len(row.cells) == width for row in rows)
        if width > 1 and score > best_score:
            best, best_score = delimiter, score
    if best == "," and _is_one_column(lines, _rows(text, ","), request, decimal):
        return NO_DELIMITER
    return best


def _is_one_column(
    lines: list[_Row], split: list[_Row], request: Request, decimal: str | None
) -> bool:
    """Whether the commas lie within numbers, as when a spreadsheet saves a single column."""
    if any(_is_text(row.cells[0]) or row.cells[0].endswith(",") for row in _typical(lines)):
        return False
    if any(
        len(row.cells) > len(line.cells) and '"' in line.cells[0]
        for row, line in zip(split, lines, strict=False)
        if line.cells
    ):
        return False
    if decimal == ",":
        return not any(request.is_header(row.cells) and len(row.cells) > 1 for row in split)
    titles = [row for row in split if row.filled and not row.is_comment]
    words = [row for row in titles[: len(titles) // 2 + 1] if any(map(_is_text, row.cells))]
    if any(re.search(r", |\..*,.*\.|\.[0-9]{1,2},", row.cells[0]) for row in _typical(lines)):
        return False
    return len((words[-1] if words else titles[0]).cells) == 1 if titles else False


def _is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def _column(rows: list[_Row], index: int) -> list[str]:
    """The cells of a column that are not missing."""
    cells = (row.cells[index] for row in rows if index < len(row.cells))
    return [cell for cell in cells if not is_missing(cell)]


def _holds_numbers(cells: list[str]) -> bool:
    return 2 * sum(map(is_number, cells)) >= len(cells)


def _may_hold_numbers(cells: list[str], name: str) -> bool:
    # In doubt a column counts, so that the user is asked instead of being given its neighbour.
    if not cells:
        return bool(name)
    return any(is_number(cell) or _AMOUNT.fullmatch(cell) for cell in cells)


def _has_numbers(rows: list[_Row], before: int, width: int) -> bool:
    """Whether the rows just above line `before`, up to a blank one, look like data."""
    for row in reversed([row for row in rows if row.start < before]):
        if not row.filled:
            return False
        if len(row.cells) == width and is_number(row.cells[0]):
            return True
    return False


def _below_titles(rows: list[_Row], width: int, numeric: list[int]) -> _Row:
    """The first row that is not plainly a title."""
    filled = [row for row in rows if row.filled]
    lead = []  # up to the first row of data
    for row in filled:
        lead.append(row)
        numbers = any(is_number(row.cells[index]) for index in numeric if index < len(row.cells))
        if numbers and not row.is_comment and not row.has_text(numeric):
            break
    headings = [row for row in lead if row.has_text(numeric) and not row.is_comment]
    for row in lead[:-1]:
        if row.is_comment:
            continue
        if not headings or row.start >= headings[-1].start:
            if len(row.cells) == 1 < width and _is_text(row.cells[0]) and lead[-1].filled > 1:
                continue
            return row
        gap = any(
            not other.filled and row.start < other.start < headings[-1].start for other in rows
        )
        if not (
            gap or len(row.cells) < len(headings[-1].cells) or row.filled == 1 < headings[-1].filled
        ):
            return row
    return lead[-1]


def _is_header(first: _Row, body: list[_Row], numeric: list[int]) -> bool:
    if first.has_text(numeric) or (not numeric and any(map(_is_text, first.cells))):
        return True
    # pandas numbers the columns that have no names: ",0,1" with its index, "0" without.
    if first.cells[1:] and first.cells == ["", *map(str, range(len(first.cells) - 1))]:
        return True
    later = _column([row for row in body if row is not first], 0)
    if first.cells == ["0"] and len(later) >= 10 and all("." in cell for cell in later):
        raise InputError(
            "its first line, 0, could be a value or the name that pandas gives a column: "
            "say which with --no-header or --header"
        )
    return False
