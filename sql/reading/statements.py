"""Cuts a string into statements without parsing them, since drivers send some that DuckDB cannot parse."""

import duckdb

from whypending.sql.reading.failures import SqlError, State


def split(sql: str) -> list[str]:
    """The statements in `sql`, each without leading comments or its semicolon."""
    sql = sql.removeprefix("\ufeff")
    try:
        encoded = sql.encode()
    except UnicodeEncodeError:
        raise SqlError(State.SYNTAX_ERROR, "The query is not valid UTF-8.") from None
    if "\0" in sql:
        raise SqlError(State.SYNTAX_ERROR, "The query holds a NUL character.")
    statements = []
    start = None
    for offset, kind in duckdb.tokenize(sql):  # Offsets count bytes.
        if encoded[offset : offset + 1] == b";":
            if start is not None:
                statements.append(encoded[start:offset])
            start = None
        elif start is None and kind != duckdb.token_type.comment:
            start = offset
    if start is not None:
        statements.append(encoded[start:])
    return [statement.decode().strip() for statement in statements]


def only_statement(sql: str) -> str:
    """The one statement in `sql`."""
    statements = split(sql)
    if not statements:
        raise SqlError(State.SYNTAX_ERROR, "The query is empty. Try: SHOW TABLES")
    if len(statements) > 1:
        raise SqlError(State.SYNTAX_ERROR, f"Give one statement at a time, not {len(statements)}.")
    return statements[0]
