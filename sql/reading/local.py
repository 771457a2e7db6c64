"""Readers on a DuckDB connection in this process."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import duckdb

from whypending.sql.lockdown import lock_down
from whypending.sql.reading import complexity, estimates, failures, fetching, guard, statements, trees, values
from whypending.sql.reading.memory import MemoryBudget
from whypending.sql.reading.results import Reader, Result
from whypending.sql.reading.untrusted import GuardedCursor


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
        try:
            return _decoded(columns, fetching.fetch_text(self._connection, statement, parameters, columns))
        finally:
            self._connection.abort()


class FileReader(_TrustedReader):
    """Takes over a connection to a free file, and refuses whatever the endpoint would refuse."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(connection)
        lock_down(connection, allowed_directory=None)

    def close(self) -> None:
        self._connection.close()

    def _run(self, statement: str, parameters: Sequence[object]) -> Result:
        with guard.read_only_transaction(self._connection):
            tree = guard.check(self._connection, statement)
            complexity.plan_bytes(tree, parameters)
            # There is no writer to protect, and setting up the budget would slow every command's start.
            if not any(estimates.has_formula(trees.function_name(node)) for node in tree.nodes):
                return super()._run(statement, parameters)
        with self._guarded.transaction():
            return _decoded(*self._guarded.query(statement, parameters))

    @cached_property
    def _guarded(self) -> GuardedCursor:
        return GuardedCursor(self._connection, MemoryBudget(self._connection))


def _decoded(columns: list[fetching.Column], batches: Iterable[list[fetching.TextRow]]) -> Result:
    types = [column.type for column in columns]
    rows = [row for texts in batches for row in values.decode_rows(types, texts)]
    return Result([column.name for column in columns], types, rows)
