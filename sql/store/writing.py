"""The writer's handle on the database: transactions, and frames in and out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import duckdb
import polars as pl

from whypending.model.errors import StoreError
from whypending.sql.store.database import first_line
from whypending.sql.store.privacy import private_files

_HOT_COLUMNS = """
    SELECT table_name, column_name, data_type FROM duckdb_columns()
    WHERE database_name = current_database() AND schema_name = 'hot' ORDER BY column_index
"""
_DTYPES: dict[str, pl.DataType] = {
    "VARCHAR": pl.String(),
    "VARCHAR[]": pl.List(pl.String),
    "BOOLEAN": pl.Boolean(),
    "BIGINT": pl.Int64(),
    "DOUBLE": pl.Float64(),
    "TIMESTAMP WITH TIME ZONE": pl.Datetime("us", "UTC"),
}
# Columns that the store itself fills in.
_COMPUTED = {"pod_waits": ", name_hash(pod) AS pod_hash"}
_WRITE_FAILURES = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)
_SHORTAGES = {"Out of Memory Error": duckdb.OutOfMemoryException, "IO Error": duckdb.IOException}


def _could_not_write(error: duckdb.Error) -> StoreError:
    return StoreError(
        f"Could not write to the store: {first_line(error)}\n"
        "Check the disk's free space, then start again; every batch that was committed is safe."
    )


class _Stream:
    """Shows DuckDB a frame as an Arrow stream, which needs no pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def release(self) -> None:
        self._frame = self._frame.clear()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


class Store:
    """Table names come from our own code. Every value goes in as a parameter or in a frame."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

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
        self, sql: str, parameters: Sequence[object] | Mapping[str, object] = ()
    ) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters or None).fetchall()

    def frame(self, sql: str) -> pl.DataFrame:
        try:
            return pl.DataFrame(self.connection.sql(sql))
        except pl.exceptions.ComputeError as error:
            # Polars wraps what goes wrong while it reads, and its own errors are blamed on records.
            for words, shortage in _SHORTAGES.items():
                if words in str(error):
                    raise shortage(str(error)) from error
            raise

    @cached_property
    def _shapes(self) -> dict[str, pl.Schema]:
        """The columns of each table of `hot`."""
        columns: defaultdict[str, dict[str, pl.DataType]] = defaultdict(dict)
        for table, name, kind in self.run(_HOT_COLUMNS):
            columns[table][name] = _DTYPES[kind]
        return {table: pl.Schema(shape) for table, shape in columns.items()}

    @contextmanager
    def showing(self, name: str, frame: pl.DataFrame) -> Iterator[None]:
        """Let SQL read a frame under this name."""
        stream = _Stream(frame)
        self.connection.register(name, stream)
        try:
            yield
        finally:
            with suppress(duckdb.Error):
                self.connection.unregister(name)
            # DuckDB holds the stream until the transaction ends.
            stream.release()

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

    def select(self, table: str, keys: str, schema: str = "hot") -> pl.DataFrame:
        """The rows whose subject is in the table `keys`."""
        return self.frame(f"FROM {schema}.{table} SEMI JOIN {keys} USING (subject)")

    def select_each(self, tables: Sequence[str], keys: str, schema: str = "hot") -> dict[str, pl.DataFrame]:
        return {table: self.select(table, keys, schema) for table in tables}

    def holding(self, tables: Iterable[str], keys: str, schema: str = "hot") -> Sequence[str]:
        """The tables that have rows for these subjects. One question is cheaper than many deletes."""
        asked = (
            f"SELECT '{table}' FROM {schema}.{table} SEMI JOIN {keys} USING (subject)" for table in tables
        )
        return [table for (table,) in self.run(" UNION ".join(asked))]

    def add_rows(self, tables: Mapping[str, pl.DataFrame], archived: pl.DataFrame | None = None) -> None:
        """Append to the hot tables, and the rows of the `archived` subjects to history."""
        for table, rows in tables.items():
            if archived is not None and archived.height and rows.height:
                is_archived = rows["subject"].is_in(archived["subject"].implode())
                self.append(f"history.{table}", rows.filter(is_archived))
                self.append(f"hot.{table}", rows.filter(~is_archived))
            else:
                self.append(f"hot.{table}", rows)

    def delete(self, tables: Iterable[str], keys: str, schema: str = "hot") -> None:
        for table in tables:
            self.run(f"DELETE FROM {schema}.{table} WHERE subject IN (SELECT subject FROM {keys})")

    def delete_where(self, tests: Mapping[str, str]) -> None:
        """By table. One question finds those that have such rows, which is cheaper than many deletes."""
        asked = " UNION ".join(f"SELECT '{table}' FROM {table} WHERE {test}" for table, test in tests.items())
        for (table,) in self.run(asked) if tests else ():
            self.run(f"DELETE FROM {table} WHERE {tests[table]}")

    def is_known_empty(self, table: str) -> bool:
        return False

    def move(self, tables: Iterable[str], keys: str, *, source: str, target: str) -> None:
        for table in tables:
            self.run(f"INSERT INTO {target}.{table} FROM {source}.{table} SEMI JOIN {keys} USING (subject)")
            self.delete([table], keys, source)


class NewStore(Store):
    """A store that began empty and takes one batch. It asks nothing of tables that it has not added to."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(connection)
        self._filled: set[str] = set()

    def append(self, table: str, frame: pl.DataFrame) -> None:
        super().append(table, frame)
        if frame.height:
            self._filled.add(table.partition(".")[2])

    def is_known_empty(self, table: str) -> bool:
        return table not in self._filled

    def select(self, table: str, keys: str, schema: str = "hot") -> pl.DataFrame:
        if table in self._filled:
            return super().select(table, keys, schema)
        return self._shapes[table].to_frame()

    def holding(self, tables: Iterable[str], keys: str, schema: str = "hot") -> Sequence[str]:
        return [table for table in tables if table in self._filled]
