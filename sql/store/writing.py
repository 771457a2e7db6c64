"""The writer's handle on the database: transactions, and frames in and out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Any, Literal

import duckdb
import polars as pl

from whypending.model.errors import StoreError
from whypending.sql.store.database import first_line
from whypending.sql.store.privacy import private_files

# Columns that the store itself fills in.
_COMPUTED = {"pod_waits": ", name_hash(pod) AS pod_hash"}
_WRITE_FAILURES = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)
_SHORTAGES = {"Out of Memory Error": duckdb.OutOfMemoryException, "IO Error": duckdb.IOException}
_FEW_KEYS = 16
_STATEMENTS_KEPT = 256
_NOTHING = pl.DataFrame({"nothing": [True]})

# The subjects themselves, or the name of a table that has them in its column `subject`.
Subjects = pl.Series | str


def _could_not_write(error: duckdb.Error) -> StoreError:
    return StoreError(
        f"Could not write to the store: {first_line(error)}\n"
        "Check the disk's free space, then start again; every batch that was committed is safe."
    )


class _Stream:
    """Shows DuckDB a frame as an Arrow stream, which needs no pyarrow."""

    def __init__(self) -> None:
        self.frame = _NOTHING

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)


class Store:
    """Table names come from our own code. Every value goes in as a parameter or in a frame."""

    is_new = False

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        # Registering a frame costs as much as a statement, so one registered view is reused for each frame.
        self._incoming = _Stream()
        connection.register("incoming", self._incoming)
        # Every batch sends the same few statements, and parsing is a quarter of their cost.
        self._parsed = lru_cache(_STATEMENTS_KEPT)(connection.extract_statements)
        self._empty = cache(lambda table: self.frame(f"FROM hot.{table} LIMIT 0"))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with private_files():
                self.connection.begin()
                yield
                self.connection.commit()
        except BaseException as error:
            # A commit that fails has rolled back by itself.
            with suppress(duckdb.Error):
                self.connection.rollback()
            if isinstance(error, _WRITE_FAILURES):
                raise _could_not_write(error) from error
            raise

    def checkpoint(self) -> None:
        try:
            self.run("CHECKPOINT")
        except _WRITE_FAILURES as error:
            raise _could_not_write(error) from error

    def run(
        self, sql: str, parameters: Sequence[object] = (), *, keys: pl.Series | None = None
    ) -> list[tuple[Any, ...]]:
        with self._with_keys(sql, keys) as (sql, listed):
            *first, last = self._parsed(sql)
            for statement in first:
                self.connection.execute(statement)
            return self.connection.execute(last, listed or parameters or None).fetchall()

    def frame(self, sql: str, keys: pl.Series | None = None) -> pl.DataFrame:
        try:
            with self._with_keys(sql, keys) as (sql, listed):
                return pl.DataFrame(self.connection.sql(self._parsed(sql)[0], params=listed))
        except pl.exceptions.ComputeError as error:
            # Polars wraps DuckDB's errors in its own, which callers would blame on a bad record. Restore the
            # original type.
            for words, shortage in _SHORTAGES.items():
                if words in str(error):
                    raise shortage(str(error)) from error
            raise

    @contextmanager
    def _with_keys(self, sql: str, keys: pl.Series | None) -> Iterator[tuple[str, list[object] | None]]:
        """For SQL that says `IN $keys`. A short list is planned sooner, and a long one is better joined."""
        if keys is None or "$keys" not in sql:
            yield sql, None
        elif 0 < len(keys) <= _FEW_KEYS:
            places = ", ".join(f"${place + 1}" for place in range(len(keys)))
            yield sql.replace("$keys", f"({places})"), keys.to_list()
        else:
            with self.showing("incoming", keys.to_frame()):
                yield sql.replace("$keys", "(FROM incoming)"), None

    @contextmanager
    def showing(self, name: Literal["incoming"], frame: pl.DataFrame) -> Iterator[None]:
        """Let SQL read a frame under this name."""
        earlier, self._incoming.frame = self._incoming.frame, frame
        try:
            yield
        finally:
            self._incoming.frame = earlier

    def keep(self, name: str, frame: pl.DataFrame) -> None:
        """Copy a frame into a temporary table, for several statements to join with."""
        with self.showing("incoming", frame):
            self.run(f"CREATE OR REPLACE TEMP TABLE {name} AS FROM incoming")

    def append(self, table: str, frame: pl.DataFrame) -> None:
        """Add rows to `schema.table`. A column that it lacks is an error."""
        if frame.is_empty():
            return
        name = table.partition(".")[2]
        with self.showing("incoming", frame):
            self.run(f"INSERT INTO {table} BY NAME SELECT *{_COMPUTED.get(name, '')} FROM incoming")

    def select(self, table: str, subjects: Subjects, schema: str = "hot") -> pl.DataFrame:
        return self.frame(f"FROM {schema}.{table} WHERE {_about(subjects)}", _keys(subjects))

    def select_each(
        self, tables: Sequence[str], subjects: Subjects, schema: str = "hot"
    ) -> dict[str, pl.DataFrame]:
        held = self.holding(tables, subjects, schema)
        return {
            table: self.select(table, subjects, schema) if table in held else self._empty(table)
            for table in tables
        }

    def holding(self, tables: Iterable[str], subjects: Subjects, schema: str = "hot") -> Sequence[str]:
        """The tables that have rows for these subjects. One question is cheaper than one for each."""
        rows = [
            f"SELECT '{each}' AS t, subject FROM {schema}.{each}"
            for each in tables
            if not self.is_known_empty(each)
        ]
        sql = f"SELECT DISTINCT t FROM ({' UNION ALL '.join(rows)}) WHERE {_about(subjects)}"
        return [table for (table,) in self.run(sql, keys=_keys(subjects))] if rows else []

    def add_rows(self, tables: Mapping[str, pl.DataFrame], archived: pl.DataFrame | None = None) -> None:
        """Append to the hot tables, and the rows of the `archived` subjects to history."""
        for table, rows in tables.items():
            if archived is not None and archived.height and rows.height:
                is_archived = rows["subject"].is_in(archived["subject"].implode())
                self.append(f"history.{table}", rows.filter(is_archived))
                self.append(f"hot.{table}", rows.filter(~is_archived))
            else:
                self.append(f"hot.{table}", rows)

    def delete(self, tables: Iterable[str], subjects: Subjects, schema: str = "hot") -> None:
        for table in tables:
            self.run(f"DELETE FROM {schema}.{table} WHERE {_about(subjects)}", keys=_keys(subjects))

    def is_known_empty(self, table: str) -> bool:
        return False

    def move(self, tables: Iterable[str], keys: str, *, source: str, target: str) -> None:
        for table in tables:
            self.run(f"INSERT INTO {target}.{table} FROM {source}.{table} SEMI JOIN {keys} USING (subject)")
            self.delete([table], keys, source)


class NewStore(Store):
    """A store that starts empty and takes one batch.

    It skips queries on tables that it has not written to.
    """

    is_new = True

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(connection)
        self._filled: set[str] = set()

    def append(self, table: str, frame: pl.DataFrame) -> None:
        super().append(table, frame)
        if frame.height:
            self._filled.add(table.partition(".")[2])

    def is_known_empty(self, table: str) -> bool:
        return table not in self._filled


def _about(subjects: Subjects) -> str:
    return f"subject IN (SELECT subject FROM {subjects})" if isinstance(subjects, str) else "subject IN $keys"


def _keys(subjects: Subjects) -> pl.Series | None:
    return None if isinstance(subjects, str) else subjects
