"""Opening a user's table, whatever its format."""

import functools
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Any

import numpy as np

from asyncsim._base import checks
from asyncsim._base.files import PathLike
from asyncsim._base.text import brief
from asyncsim.errors import InputError
from asyncsim.tables.cells import Kind, is_missing, kind_of
from asyncsim.tables.layout import Options
from asyncsim.tables.table import (
    MAX_ROWS,
    Column,
    ColumnChoice,
    Shrink,
    Table,
    check_rows,
    check_text_size,
)

if TYPE_CHECKING:
    import polars as pl

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(
    rb"(\xef\xbb\xbf)?\s*([#/`].*\n\s*){0,3}"
    rb'((\[\s*)?\{\s*("[^"]|\})|(\[\s*)+(-?\d[\d.eE+-]*|null|NaN|"[^"]*")\s*(,|\]\s*($|[,\]]))|\[\s*\])'
)
_BY_INDEX = re.compile(r'\s*\{\s*("[^"]*"\s*:\s*\{\s*)?("\d+"\s*:[^,{\[]*,\s*){2}"\d+"')
_WIDEST_ROW = 1000
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def read_table(
    path: PathLike,
    columns: Sequence[Column | None] = (),
    *,
    optional: Sequence[str] = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    skip_footer: int | None = None,
    sheet: str | int | None = None,
    shrink: "Shrink | None" = None,
) -> Table:
    """Read `columns`, and those of `optional` that exist, from a file or, for "-", standard input.

    The format is told from the content: CSV or JSON (also .gz), a workbook, Parquet or .npy.
    A column is a name, whatever its case, spaces and underscores, or a position from 1. None, or no
    column at all, asks for the file's one other column of numbers. The other keywords settle what
    a file leaves ambiguous: `delimiter` is one character or "tab", `decimal` is "." or ",",
    `skip_rows` counts the lines above the table and `skip_footer` the rows below it, `header` says
    whether its first row holds names, and `sheet` is a workbook's, by name or position.
    `shrink(key, cells)` is applied to each block of a column as it is read, to save memory.
    """
    from polars.exceptions import PanicException, PolarsError

    if not isinstance(path, str) and not hasattr(path, "__fspath__"):
        raise InputError(f"a file's path is needed, not a {type(path).__name__}")
    request = ColumnChoice(tuple(columns), tuple(optional), shrink=shrink)
    options = Options(
        None if delimiter is None else _delimiter(delimiter),
        None if decimal is None else checks.choice("decimal", decimal, (".", ",")),
        None if skip_rows is None else checks.whole("skip_rows", skip_rows, 0),
        None if header is None else checks.flag("header", header),
        None if skip_footer is None else checks.whole("skip_footer", skip_footer, 0),
        sheet,
    )
    name = "standard input" if str(path) == "-" else str(path)
    try:
        place = _piped(sys.stdin) if str(path) == "-" else Path(path).expanduser()
        return _read(place, name, request, options).without_footer(options.skip_footer or 0)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (OSError, EOFError, zlib.error, PolarsError, PanicException) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"cannot read {name}: {cause.splitlines()[0]}") from None


def _delimiter(given: object) -> str:
    mark = _DELIMITER_NAMES.get(given, given) if isinstance(given, str) else ""
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\n\r\0':
        raise InputError(f"the delimiter must be one punctuation mark, tab or space; not {given!r}")
    return mark


@functools.lru_cache(1)
def _piped(stream: Any) -> bytes:
    """All of standard input, which can be read only once but may be asked for several columns."""
    if stream is None or stream.isatty():
        raise InputError("nothing is piped to it")
    content = io.BytesIO()
    while block := stream.buffer.read(2**24):
        check_text_size(content.tell() + content.write(block))
    return content.getvalue()


def _read(place: Path | bytes, name: str, request: ColumnChoice, options: Options) -> Table:
    opened: Any = place.open("rb") if isinstance(place, Path) else io.BytesIO(place)
    with opened if isinstance(place, Path) else io.BufferedReader(opened) as file:
        magic = file.peek(6)
        if magic.startswith(_WORKBOOKS):
            from asyncsim.tables.workbook import read_workbook

            return read_workbook(file.read(), name, request, options)
        if options.sheet is not None:
            raise InputError("it is not a workbook, so it has no --sheet")
        on_disk = place if isinstance(place, Path) and place.is_file() else None
        if magic.startswith(b"\x93NUMPY"):
            return _read_npy(on_disk or io.BytesIO(file.read()), name, request)
        if magic.startswith(b"PAR1\x15") or name.lower().endswith(".parquet"):
            import polars as pl

            source = on_disk.resolve() if on_disk else io.BytesIO(file.read())
            scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            return _read_frame(scan, name, request, options)
        packed = magic.startswith(b"\x1f\x8b")
        if on_disk:
            _check_size(on_disk, packed)
        content = gzip.GzipFile(fileobj=file) if packed else file
        if _JSON.match(content.peek(1024)[:1024]):
            return _read_frame(_json_rows(content).lazy(), name, request, options)
        return read_text(content, name, request, options)


def read_text(content: Any, file: str, request: ColumnChoice, options: Options) -> Table:
    """The table in a binary stream of delimited text, which came from `file`."""
    from asyncsim.tables.delimited import read_delimited

    # Bytes that are not UTF-8 matter only in a cell that is used, and there they are refused.
    with io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace") as text:
        return read_delimited(text, file, request, options)


def _check_size(path: Path, packed: bool) -> None:
    """Refuse text that is past a limit before any of it is held in memory."""
    size = path.stat().st_size
    check_text_size(size)
    if packed and size > 4:
        with path.open("rb") as file:
            file.seek(-4, io.SEEK_END)  # gzip ends with the length of its content, modulo 2^32
            size = max(size, int.from_bytes(file.read(), "little"))
    if size > MAX_ROWS:
        with gzip.open(path) if packed else path.open("rb") as content:
            lines = -1000  # room for titles; reading the rows makes the exact count
            while block := content.read(2**20):
                lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                check_rows(lines)
                check_text_size(content.tell())


def _json_rows(content: Any) -> "pl.DataFrame":
    """One object a line; an array of objects, numbers or rows; or an object of such arrays."""
    import polars as pl

    text = io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace").read().rstrip()
    # Python's json writes NaN, which is not JSON.
    data = re.sub(r"([:,\[]\s*)NaN(?=\s*[,}\]])", r"\1null", text).encode()
    check_text_size(len(data))
    # It is one document if it is an array, if it has one line, or if its first line is left open.
    whole = bool(re.match(r"\s*(\[|(.*([{\[:]|[^}],))[ \t]*\n|.*\Z)", text))
    if whole and _BY_INDEX.match(text):
        raise InputError(
            "its values are keyed by row number, as pandas writes them by default: save it with "
            'to_json(orient="records")'
        )
    if re.match(r"\s*\[(?!\s*\{)", text):
        data = b'{"value":%b}' % data
    try:
        rows: pl.DataFrame = (pl.read_json if whole else pl.read_ndjson)(
            io.BytesIO(data), infer_schema_length=None
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(_json_fault(text, whole) or f"its JSON is no table ({error})") from None
    arrays = [name for name, kind in rows.schema.items() if kind == pl.List]
    lengths = {len(rows[name][0]) for name in arrays} if len(rows) == 1 else set()
    if not lengths or (max(lengths) < 2 and len(arrays) < rows.width):
        return rows
    if len(lengths) > 1:
        raise InputError(f"its arrays {brief(arrays)} differ in length, so they are no table")
    rows = pl.DataFrame({name: rows[name][0] for name in arrays})
    if rows.dtypes != [pl.List]:
        return rows.unnest(arrays) if rows.dtypes == [pl.Struct] else rows
    cells = rows.to_series().list
    if (width := int(cells.len().fill_null(0).to_numpy().max())) > _WIDEST_ROW:
        raise InputError(f"its inner arrays are read as rows, and one has {width:,} cells")
    return pl.DataFrame({str(at + 1): cells.get(at, null_on_oob=True) for at in range(width)})


def _json_fault(text: str, whole: bool) -> str | None:
    """Where the text stops being JSON, which polars does not tell."""
    for number, line in enumerate([] if whole else text.split("\n"), 1):
        try:
            json.loads(line.strip() or "{}", parse_constant=int).keys()
        except (ValueError, AttributeError, RecursionError):
            return f"line {number}, {line[:60]!r}, is not one JSON object"
    with suppress(RecursionError):
        try:
            json.loads(text if whole else "0", parse_int=str)
        except json.JSONDecodeError as error:
            rest = text[error.pos : error.pos + 20]
            return f"line {error.lineno} stops being JSON at {repr(rest) if rest else 'its end'}"
    return None


def _read_frame(scan: "pl.LazyFrame", file: str, request: ColumnChoice, options: Options) -> Table:
    """From typed columns. A nested one's fields are named as in `timing.ms`."""
    import polars as pl

    while nested := [name for name, kind in scan.collect_schema().items() if kind == pl.Struct]:
        fields = (pl.col(name).name.prefix_fields(f"{name}.") for name in nested)
        scan = scan.with_columns(fields).unnest(nested)
    top = scan.head(1000).collect()
    names = top.columns
    places = request.locate(names, [_kind(cells) for cells in top])
    check_rows(rows := scan.select(pl.len()).collect().item())
    scan = scan.select(pl.nth(sorted(set(places.values()))))
    columns: dict[Column, pl.Series] = {}
    step = MAX_ROWS if request.shrink is None else 2**19
    for first in range(0, rows or 1, step):
        frame = scan.slice(first, step).collect().with_columns(pl.col(pl.String).str.strip_chars())
        for key, index in places.items():
            cells = request.held(key, frame[names[index]])
            columns[key] = columns[key].append(cells) if first else cells
    return Table(file, columns, decimal=options.decimal, names=names)


def _kind(cells: "pl.Series") -> Kind:
    import polars as pl

    if cells.dtype == pl.String or (cells.dtype.is_integer() and cells.count()):
        text = cells.drop_nulls().cast(str).str.strip_chars()
        return kind_of([cell for cell in text if not is_missing(cell)])
    return "numbers" if cells.dtype.is_numeric() or cells.dtype == pl.Duration else "other"


def _read_npy(source: Path | io.BytesIO, file: str, request: ColumnChoice) -> Table:
    import polars as pl

    try:
        mode: Any = "r" if isinstance(source, Path) else None
        array = np.load(source, mmap_mode=mode, allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise InputError(f"it is not a whole .npy array of plain numbers ({error})") from None
    if sum(side > 1 for side in array.shape) <= 1:
        array = array.reshape(-1)
    if array.ndim > 2 or (array.ndim == 2 and array.shape[1] > 10**5):
        raise InputError(f"it must hold a column, or rows by columns; its shape is {array.shape}")
    check_rows(len(array))
    names = list(array.dtype.names or [])
    parts = [array[name] for name in names] or ([array] if array.ndim == 1 else list(array.T))
    names = names or [""] * len(parts)
    kinds: list[Kind] = ["numbers" if part.dtype.kind in "iufm" else "other" for part in parts]
    columns = {}
    for key, index in request.locate(names, kinds).items():
        part = parts[index]
        if part.dtype.kind not in "biufUm" or part.ndim != 1:
            raise InputError(
                f"it holds {part.dtype} of shape {part.shape}, not a column of numbers"
            )
        kind = np.float64 if part.dtype.kind == "f" else part.dtype.newbyteorder("=")
        kind = "m8[ns]" if part.dtype.kind == "m" else kind
        columns[key] = request.held(key, pl.Series(names[index], np.array(part, dtype=kind)))
    return Table(file, columns, names=names)
