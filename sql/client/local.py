"""Readers on a DuckDB connection in this process."""

from collections.abc import Sequence
from typing import Any

import duckdb

from whypending.sql.client import failures, fetching, guard, statements, values
from whypending.sql.client.lockdown import lock_down
from whypending.sql.client.results import Reader, Result


def reader_on(connection: duckdb.DuckDBPyConnection) -> Reader:
    """Read through a connection that the caller keeps and closes. Nothing guards it: pass trusted SQL."""
    return _TrustedReader(connection)


class _TrustedReader(Reader):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def query(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        try:
            return self._run(statements.only_statement(sql), parameters)
        except duckdb.Error as error:
            raise failures.from_duckdb(error) from None

    def close(self) -> None:
        """The connection is the caller's."""

    def _run(self, statement: str, parameters: Sequence[object]) -> Result:
        columns = fetching.describe(self._connection, statement, parameters)
        types = [column.type for column in columns]
        rows: list[tuple[Any, ...]] = []
        try:
            for texts in fetching.fetch_text(self._connection, statement, parameters, columns):
                rows += values.decode_rows(types, texts)
        finally:
            self._connection.abort()
        return Result([column.name for column in columns], types, rows)


class FileReader(_TrustedReader):
    """Owns a connection to a file that no writer holds, and refuses the same SQL as the endpoint."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(connection)
        lock_down(connection, allowed_directory=None)

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        """From another thread, makes the statement that is running fail."""
        self._connection.interrupt()

    def for_own_statements(self) -> Reader:
        """A reader that skips the guard, for our own SQL. The guard would take a sixth of an `explain`.

        The file is still read-only and locked down.
        """
        return reader_on(self._connection)

    def _run(self, statement: str, parameters: Sequence[object]) -> Result:
        with guard.read_only_transaction(self._connection):
            guard.check(self._connection, guard.parse(self._connection, statement))
            return super()._run(statement, parameters)
