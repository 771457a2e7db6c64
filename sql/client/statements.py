"""Cuts a string into statements without parsing them, since drivers send some that DuckDB cannot parse."""

import re
from itertools import islice, pairwise

import duckdb

from whypending.sql.client.failures import SqlError, State

# DuckDB's tokenizer and parser take far more memory than the text, and no limit of theirs counts it.
MOST_TOKENS = 100_000
_TOKEN = re.compile(
    r"""[eE]'(?:[^'\\]++|\\.)*+'|'[^']*+'|"[^"]*+"|--[^\n]*+|/\*.*?(?:\*/|\Z)"""
    r"|\$([^\W\d]\w*+|)\$.*?(?:\$\1\$|\Z)|\d++|\w++|\S",
    re.DOTALL,
)


def count_tokens(sql: str) -> int:
    """About how many words, values and symbols `sql` has. Raises if there are too many to parse."""
    count = sum(1 for _ in islice(_TOKEN.finditer(sql), MOST_TOKENS + 1))
    if count > MOST_TOKENS:
        message = f"The query has over {MOST_TOKENS:,} words and symbols. Send a long list as one parameter."
        raise SqlError(State.STATEMENT_TOO_COMPLEX, message)
    return count


def split(sql: str) -> list[str]:
    """The statements in `sql`, each without leading comments or its semicolon."""
    sql = sql.removeprefix("\ufeff")
    try:
        encoded = sql.encode()
    except UnicodeEncodeError:
        raise SqlError(State.SYNTAX_ERROR, "The query is not valid UTF-8.") from None
    if "\0" in sql:
        raise SqlError(State.SYNTAX_ERROR, "The query holds a NUL character.")
    count_tokens(sql)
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


def tokens(statement: str) -> list[str]:
    """The words, values and symbols of one statement from `split`, each with the white space after it.

    A comment counts as a space.
    """
    encoded = statement.encode()
    starts = [*duckdb.tokenize(statement), (len(encoded), None)]
    found: list[str] = []
    for (start, kind), (end, _) in pairwise(starts):
        if kind != duckdb.token_type.comment:
            found.append(encoded[start:end].decode())
        elif found:
            found[-1] += " "
    return found


def only_statement(sql: str) -> str:
    """The one statement in `sql`."""
    statements = split(sql)
    if not statements:
        raise SqlError(State.SYNTAX_ERROR, "The query is empty. Try: SHOW TABLES")
    if len(statements) > 1:
        raise SqlError(State.SYNTAX_ERROR, f"Give one statement at a time, not {len(statements)}.")
    return statements[0]
