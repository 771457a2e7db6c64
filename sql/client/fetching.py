"""Runs a statement with every value cast to text, so that local and remote readers decode the same form."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import duckdb

from whypending.sql.client.values import family, is_nested

TextRow = tuple[str | None, ...]

_ROWS_PER_FETCH = 512
_WIDE_ROW_BYTES = 8 * 1024
_HUGE_BYTES = 8 * 1024 * 1024
_CONVERSION_FACTOR = 8


class Column(NamedTuple):
    """A column of a result, with DuckDB's name for its type."""

    name: str
    type: str


def describe(cursor: duckdb.DuckDBPyConnection, statement: str, parameters: Sequence[object]) -> list[Column]:
    """The statement's columns, without running it."""
    relation = cursor.sql(statement, params=list(parameters))
    return [Column(name, str(kind)) for name, kind in zip(relation.columns, relation.types, strict=True)]


def fetch_text(
    cursor: duckdb.DuckDBPyConnection, statement: str, parameters: Sequence[object], columns: list[Column]
) -> Iterator[list[TextRow]]:
    """The statement's rows, a few hundred at a time. Lists, structs and maps come as JSON."""
    cursor.execute(f"SELECT {_as_text(columns)} FROM (\n{statement}\n)", list(parameters))
    while rows := cursor.fetchmany(_ROWS_PER_FETCH):
        yield rows


def fetch_metered_text(
    cursor: duckdb.DuckDBPyConnection, statement: str, parameters: Sequence[object], columns: list[Column]
) -> Iterator[list[TextRow]]:
    """As `fetch_text`, within a `MemoryBudget`. A very wide row is yielded on its own."""
    sizes = [_copy_size(f"#{at}", column.type) for at, column in enumerate(columns, start=1)]
    total = f"list_sum([{', '.join(filter(None, sizes)) or 0}])"
    # random() stops DuckDB from evaluating the memory check only once when every row has the same value.
    is_wide = f"whypending_ask({total}, {_WIDE_ROW_BYTES}, random() > 1)"
    cursor.execute(f"SELECT {is_wide}, {_as_text(columns)} FROM (\n{statement}\n)", list(parameters))
    rows: list[TextRow] = []
    while row := cursor.fetchone():
        if rows and (row[0] or len(rows) == _ROWS_PER_FETCH):
            yield rows
            rows = []
        if row[0]:
            yield [row[1:]]
        else:
            rows.append(row[1:])
    if rows:
        yield rows


def _as_text(columns: list[Column]) -> str:
    return ", ".join(
        f"to_json(#{position})::VARCHAR" if is_nested(column.type) else f"#{position}::VARCHAR"
        for position, column in enumerate(columns, start=1)
    )


def _copy_size(value: str, type_name: str) -> str | None:
    """SQL for the bytes that it takes to turn a value into text and hand it to Python, if that varies."""
    if type_name in ("VARCHAR", "JSON"):
        # Python holds one row at a time, so its copy counts only for a huge value. It may use four bytes
        # for every character of a text that is not all ASCII.
        size = f"strlen({value})"
        copies = f"CASE WHEN {size} < {_HUGE_BYTES} THEN 1 WHEN {size} = length({value}) THEN 2 ELSE 6 END"
        return f"{size} * {copies}"
    if is_nested(type_name) or family(type_name) in ("BLOB", "BIT", "UNION", "VARIANT", "GEOMETRY"):
        return f"whypending_size({value}) * {_CONVERSION_FACTOR}"
    return None
