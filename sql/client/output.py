"""A query's result as a table, JSON, CSV or Parquet."""

import csv
import io
import json
import math
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import IO, TYPE_CHECKING, Any

from whypending.model.errors import QueryError
from whypending.model.text import printable
from whypending.sql.client import Result, values
from whypending.sql.client.results import distinct_names

if TYPE_CHECKING:
    import polars as pl

FORMATS = ("table", "json", "csv", "parquet")
TABLE_ROWS = 200
TABLE_CELL_WIDTH = 120

_NUMBER_TYPES = values.INTEGER_TYPES | {"FLOAT", "DOUBLE", "DECIMAL"}
_FORMULA = re.compile(r"[\t\r\n]|\s*[-+=@\uff0d\uff0b\uff1d\uff20]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run this text, if it were a cell of a CSV file."""
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)


def write_result(result: Result, format: str, stream: IO[Any]) -> None:
    """Write all of `result`; only `table` shortens it. Parquet goes to a text stream's `buffer`."""
    if format not in FORMATS:
        raise QueryError(f"There is no format {format!r}. Choose one of {', '.join(FORMATS)}.")
    if format == "parquet":
        _write_parquet(result, stream)
        return
    write: Callable[[str], object] = (
        (lambda text: stream.write(text.encode()))
        if isinstance(stream, io.RawIOBase | io.BufferedIOBase)
        else stream.write
    )
    if format == "table":
        write(_table(result))
    elif format == "json":
        _write_json(result, write)
    else:
        _write_csv(result, write, on_terminal=stream.isatty())


def _plain(value: Any) -> Any:
    """The value in JSON's types."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return f"\\x{value.hex()}"
        case list():
            return [_plain(item) for item in value]
        case dict():
            return {key: _plain(item) for key, item in value.items()}
    return value


def _text(value: Any) -> str:
    plain = value if isinstance(value, float) else _plain(value)
    return json.dumps(plain, ensure_ascii=False) if isinstance(plain, bool | list | dict) else str(plain)


def _write_json(result: Result, write: Callable[[str], object]) -> None:
    keys = distinct_names(result.columns)
    write("[")
    for position, row in enumerate(result.rows):
        # All that is not printable ASCII is escaped, so this is safe on a terminal too.
        write(("\n" if position == 0 else ",\n") + json.dumps(dict(zip(keys, map(_plain, row), strict=True))))
    write("\n]\n" if result.rows else "]\n")


def _write_csv(result: Result, write: Callable[[str], object], *, on_terminal: bool) -> None:
    def cell(value: Any) -> str | None:
        if value is None:
            return None
        text = _text(value)
        if is_formula(text):
            text = f"'{text}"
        return printable(text) if on_terminal else text

    line = io.StringIO()
    writer = csv.writer(line)  # Its default line ending makes it quote a bare CR as well as an LF.
    for row in (result.columns, *result.rows):
        line.seek(0)
        line.truncate()
        cells = [cell(value) for value in row]
        writer.writerow(cells)
        write(line.getvalue().removesuffix("\r\n") + "\n")


def _table(result: Result) -> str:
    import tabulate

    # Otherwise each column is at least two wider than its name.
    tabulate.MIN_PADDING = 0
    shown = [["NULL" if value is None else _text(value) for value in row] for row in result.rows[:TABLE_ROWS]]
    whole = [[printable(text) for text in row] for row in (result.columns, *shown)]
    cells = [[_shorten(text) for text in row] for row in whole]
    sides = ["right" if values.family(name) in _NUMBER_TYPES else "left" for name in result.types]
    table = tabulate.tabulate(
        cells, "firstrow", colalign=sides, disable_numparse=True, preserve_whitespace=True
    )
    total = len(result.rows)
    footer = f"{total:,} row{'' if total == 1 else 's'}"
    if total > TABLE_ROWS:
        footer = f"first {TABLE_ROWS} of {footer}"
    if cells != whole:
        footer += ", long values shortened"
    if total > TABLE_ROWS or cells != whole:
        footer += "; --format csv or json gives everything"
    return f"{table}\n({footer})\n"


def _shorten(text: str) -> str:
    return text if len(text) <= TABLE_CELL_WIDTH else f"{text[: TABLE_CELL_WIDTH - 3]}..."


def _write_parquet(result: Result, stream: IO[Any]) -> None:
    if stream.isatty():
        raise QueryError("Parquet is binary. Redirect it to a file: --format parquet > result.parquet")
    import polars as pl

    columns = []
    for position, (name, type_name) in enumerate(
        zip(distinct_names(result.columns), result.types, strict=True)
    ):
        cells, dtype = [row[position] for row in result.rows], _polars_type(type_name)
        if dtype is None:
            cells, dtype = [None if cell is None else _text(cell) for cell in cells], pl.String()
        try:
            columns.append(pl.Series(name, cells, dtype=dtype))
        except (TypeError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
            raise QueryError(f"Column {name!r} does not fit Parquet. Cast it to DOUBLE or VARCHAR.") from None
    content = io.BytesIO()
    pl.DataFrame(columns).write_parquet(content)
    stream.flush()
    getattr(stream, "buffer", stream).write(content.getbuffer())


def _polars_type(type_name: str) -> "pl.DataType | None":
    """None for a type that is written as text."""
    import polars as pl

    if values.is_nested(type_name):
        nested = values.parse_type(type_name)
        children = {name: _polars_type(str(child)) for name, child in values.child_types(nested)}
        known = {name: dtype for name, dtype in children.items() if dtype is not None}
        if not known or len(known) < len(children) or nested.id not in ("list", "array", "struct"):
            return None
        return pl.Struct(known) if nested.id == "struct" else pl.List(*known.values())
    scalars: dict[str, pl.DataType] = {
        # An integer sum is a HUGEINT, which Parquet lacks.
        **dict.fromkeys(values.INTEGER_TYPES, pl.Int64()),
        **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL"), pl.Float64()),
        **dict.fromkeys(values.TIMESTAMP_TYPES | values.ZONED_TIMESTAMP_TYPES, pl.Datetime("us", "UTC")),
        **dict.fromkeys(("VARCHAR", "ENUM", "UUID"), pl.String()),
        "UBIGINT": pl.UInt64(),
        "BOOLEAN": pl.Boolean(),
        "DATE": pl.Date(),
        "TIME": pl.Time(),
        "INTERVAL": pl.Duration("us"),
        "BLOB": pl.Binary(),
    }
    return scalars.get(values.family(type_name))
