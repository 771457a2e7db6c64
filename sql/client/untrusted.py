"""The steps that a user's statement goes through in the endpoint: translation, the guard, the budget."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple, Protocol

import duckdb

from whypending.sql.client import complexity, fetching, guard, metering, statements, trees
from whypending.sql.client.fetching import Column, TextRow
from whypending.sql.client.memory import MemoryBudget
from whypending.sql.client.trees import Tree


class Dialect(Protocol):
    """Turns another database's SQL into DuckDB's, which may then read `relations` beside the store's."""

    relations: frozenset[tuple[str, ...]]

    def translate(self, tree: Tree) -> bool:
        """Change `tree` in place, and say whether anything has changed."""


class Checked(NamedTuple):
    """A statement that the guard has passed, as it will run."""

    sql: str
    tree: Tree


class GuardedCursor:
    """Runs untrusted SQL. Call its methods inside `transaction`."""

    def __init__(
        self, cursor: duckdb.DuckDBPyConnection, budget: MemoryBudget, dialect: Dialect | None = None
    ) -> None:
        self._dialect = dialect
        self._cursor = cursor
        self._budget = budget

    @cached_property
    def _reader(self) -> int:
        """This reader's number in the memory budget.

        It is set up by the first statement and not at login, because a statement can be retried if memory is
        short.
        """
        return self._budget.equip(self._cursor)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One snapshot and one account of memory, for one statement."""
        with self._budget.counting(self._reader), guard.read_only_transaction(self._cursor):
            yield

    def check(self, statement: str, parameters: Sequence[object] = ()) -> Checked:
        """Raise unless the statement only reads, and there is memory to plan it."""
        tree = self._parse(statement)
        if self._dialect and self._dialect.translate(tree):
            # The guard checks the final SQL text, which is what will run, and not the tree that it was made
            # from.
            statement = trees.to_sql(self._cursor, tree.root)
            tree = self._parse(statement)
        guard.check(self._cursor, tree, self._dialect.relations if self._dialect else ())
        self._budget.claim_for_planning(self._reader, complexity.plan_bytes(tree, parameters))
        return Checked(statement, tree)

    def query(
        self, statement: str, parameters: Sequence[object]
    ) -> tuple[list[Column], Iterator[list[TextRow]]]:
        """The statement's columns and rows. It does not run until the first rows are asked for."""
        metered = metering.rewrite(self._cursor, *self.check(statement, parameters))
        columns = fetching.describe(self._cursor, metered, parameters)
        return columns, fetching.fetch_metered_text(self._cursor, metered, parameters, columns)

    def plan(self, statement: str) -> str:
        """The statement's plan as JSON, or an error as JSON. It is not run."""
        metered = metering.rewrite(self._cursor, *self.check(statement))
        [(plan,)] = self._cursor.execute("SELECT json_serialize_plan($1)", [metered]).fetchall()
        return str(plan)

    def _parse(self, statement: str) -> Tree:
        tokens = statements.count_tokens(statement)
        self._budget.claim_for_planning(self._reader, tokens * complexity.BYTES_PER_TOKEN)
        return guard.parse(self._cursor, statement)
