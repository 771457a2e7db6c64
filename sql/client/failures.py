"""Errors with the SQLSTATE that PostgreSQL would give them."""

import re
from enum import StrEnum

import duckdb

from whypending.model.errors import QueryError
from whypending.model.text import printable

_LONGEST_MESSAGE = 600
# `metering.py` wraps casts in lambdas, so DuckDB's message names a variable that the user never wrote.
_METERED_SOURCE = re.compile(r" when casting from source column whypending_\d+")


class State(StrEnum):
    """SQLSTATE codes, under PostgreSQL's names for them."""

    WARNING = "01000"
    PROTOCOL_VIOLATION = "08P01"
    FEATURE_NOT_SUPPORTED = "0A000"
    DATA_EXCEPTION = "22000"
    NUMERIC_VALUE_OUT_OF_RANGE = "22003"
    INVALID_PARAMETER_VALUE = "22023"
    INVALID_TEXT_REPRESENTATION = "22P02"
    READ_ONLY_SQL_TRANSACTION = "25006"
    INVALID_SQL_STATEMENT_NAME = "26000"
    INVALID_AUTHORIZATION = "28000"
    INVALID_PASSWORD = "28P01"
    INVALID_CURSOR_NAME = "34000"
    SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION = "42000"
    INSUFFICIENT_PRIVILEGE = "42501"
    SYNTAX_ERROR = "42601"
    UNDEFINED_COLUMN = "42703"
    UNDEFINED_OBJECT = "42704"
    UNDEFINED_FUNCTION = "42883"
    UNDEFINED_TABLE = "42P01"
    DISK_FULL = "53100"
    OUT_OF_MEMORY = "53200"
    TOO_MANY_CONNECTIONS = "53300"
    CONFIGURATION_LIMIT_EXCEEDED = "53400"
    PROGRAM_LIMIT_EXCEEDED = "54000"
    STATEMENT_TOO_COMPLEX = "54001"
    CANT_CHANGE_RUNTIME_PARAM = "55P02"
    QUERY_CANCELED = "57014"
    RAISE_EXCEPTION = "P0001"
    INTERNAL_ERROR = "XX000"


class SqlError(QueryError):
    """A failure that a PostgreSQL client can tell apart by its code."""

    def __init__(self, state: State, message: str) -> None:
        super().__init__(message)
        self.state = state


class ShortageError(SqlError):
    """A statement lacked memory or disk, and might have enough once others have finished."""


# The first entry whose class and wording both match wins.
_STATES: list[tuple[type[Exception], str, State]] = [
    (duckdb.ParserException, "", State.SYNTAX_ERROR),
    (duckdb.CatalogException, "Function with name", State.UNDEFINED_FUNCTION),
    (duckdb.CatalogException, "Table with name", State.UNDEFINED_TABLE),
    (duckdb.CatalogException, "Type with name", State.UNDEFINED_OBJECT),
    (duckdb.Error, "unrecognized configuration parameter", State.UNDEFINED_OBJECT),
    (duckdb.InvalidInputException, 'Error: relation "', State.UNDEFINED_TABLE),
    (duckdb.InvalidInputException, '" does not exist', State.UNDEFINED_OBJECT),
    (duckdb.BinderException, "Referenced column", State.UNDEFINED_COLUMN),
    (duckdb.BinderException, "does not have a column named", State.UNDEFINED_COLUMN),
    (duckdb.BinderException, "No function matches", State.UNDEFINED_FUNCTION),
    (duckdb.ConversionException, "", State.INVALID_TEXT_REPRESENTATION),
    (duckdb.OutOfRangeException, "", State.NUMERIC_VALUE_OUT_OF_RANGE),
    (duckdb.OutOfMemoryException, "", State.OUT_OF_MEMORY),
    (duckdb.InterruptException, "", State.QUERY_CANCELED),
    (duckdb.PermissionException, "", State.INSUFFICIENT_PRIVILEGE),
    (duckdb.TransactionException, "read-only", State.READ_ONLY_SQL_TRANSACTION),
    (duckdb.NotSupportedError, "", State.FEATURE_NOT_SUPPORTED),
    (duckdb.InvalidInputException, "", State.DATA_EXCEPTION),
    (duckdb.DataError, "", State.DATA_EXCEPTION),
    (duckdb.ProgrammingError, "", State.SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION),
]


def from_duckdb(error: duckdb.Error) -> SqlError:
    """DuckDB's error on one line, with its suggestion and without its copy of the statement."""
    text = _METERED_SOURCE.sub("", str(error))
    matches = (state for kind, wording, state in _STATES if isinstance(error, kind) and wording in text)
    first, *rest = text.split("\n\n")[0].split("\n")
    hints = [line for line in rest if line.startswith(("Did you mean", "Candidate bindings"))]
    message = printable(" ".join([first, *hints])[:_LONGEST_MESSAGE])
    kind = ShortageError if isinstance(error, duckdb.OutOfMemoryException) else SqlError
    return kind(next(matches, State.INTERNAL_ERROR), message)
