"""The steps that a user's statement goes through in the endpoint: the guard, then the memory budget."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import duckdb

from whypending.sql.client import complexity, fetching, guard, metering, statements
from whypending.sql.client.fetching import Column, TextRow
from whypending.sql.client.memory import MemoryBudget
from whypending.sql.client.trees import Tree


class GuardedCursor:
    """Runs SQL that nobody has vouched for. Call its methods inside `transaction`."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, budget: MemoryBudget) -> None:
        self._cursor = cursor
        self._budget = budget

    @cached_property
    def _reader(self) -> int:
        """Set up by the first statement, which can be tried again if memory is short. A login cannot."""
        return self._budget.equip(self._cursor)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One snapshot and one account of memory, for one statement."""
        with self._budget.counting(self._reader), guard.read_only_transaction(self._cursor):
            yield

    def check(self, statement: str, parameters: Sequence[object] = ()) -> Tree:
        """Raise unless the statement only reads, and there is memory to plan it."""
        tokens = statements.count_tokens(statement)
        self._budget.claim_for_planning(self._reader, tokens * complexity.BYTES_PER_TOKEN)
        tree = guard.check(self._cursor, statement)
        self._budget.claim_for_planning(self._reader, complexity.plan_bytes(tree, parameters))
        return tree

    def query(
        self, statement: str, parameters: Sequence[object]
    ) -> tuple[list[Column], Iterator[list[TextRow]]]:
        """The statement's columns and rows. It does not run until the first rows are asked for."""
        metered = metering.rewrite(self._cursor, statement, self.check(statement, parameters))
        columns = fetching.describe(self._cursor, metered, parameters)
        return columns, fetching.fetch_metered_text(self._cursor, metered, parameters, columns)
