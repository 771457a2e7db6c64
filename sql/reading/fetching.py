"""Runs a statement with DuckDB writing every value as text, the one form that all routes share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import duckdb

from whypending.sql.reading.values import is_nested

TextRow = tuple[str | None, ...]

_ROWS_PER_FETCH = 512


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
    texts = ", ".join(
        f"to_json(#{position})::VARCHAR" if is_nested(column.type) else f"#{position}::VARCHAR"
        for position, column in enumerate(columns, start=1)
    )
    cursor.execute(f"SELECT {texts} FROM (\n{statement}\n)", list(parameters))
    while rows := cursor.fetchmany(_ROWS_PER_FETCH):
        yield rows
