"""The `internal` folder of a Parquet export: the tables beneath the public ones, facts included."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl

from whypending.fleet import shards
from whypending.fleet.periods import REJECTED, SUMMARY, Piece
from whypending.fleet.shards import WHOLE, Shard
from whypending.model.errors import InputError
from whypending.model.text import sql_literal
from whypending.sql.store import schema
from whypending.sql.store.database import first_line
from whypending.sql.store.writing import Store

INTERNAL_FOLDER = "internal"

_MANIFEST = "manifest"
# What a store keeps about its own writing or merging.
_NOT_SHARED = (
    *("work.format", "work.positions", "work.queued_subjects"),
    *("work.listings", "work.listed", "work.withheld_coverage"),
    *(schema.CHANGED_DAYS, "work.merged", "work.merged_pieces"),
)
_TABLES = """
    SELECT schema_name || '.' || table_name FROM duckdb_tables()
    WHERE database_name = current_database() AND list_contains($1, schema_name) ORDER BY 1
"""
_ROWS_AT_ONCE = 100_000


@dataclass
class Export(Shard):
    folder: Path

    def load(self, store: Store, pieces: Collection[Piece]) -> None:
        """All pieces of an export have the same digest, so a merge asks for all its clusters or for none."""
        periods = {piece.period for piece in pieces}
        for table in shared_tables(store.connection):
            period = (
                SUMMARY if table in shards.KEYS else REJECTED if table == "work.rejected_records" else WHOLE
            )
            # Only the demo's store has that table.
            if period in periods and (table != "work.demo" or _file(self.folder, table).exists()):
                for rows in self._batches(table):
                    with store.showing("incoming", rows):
                        shards.insert(store, table, "FROM incoming")
        if _digest(self.folder) not in self.pieces.values():
            raise InputError(f"{self} was exported again while it was being read. Merge again.")

    def _batches(self, table: str) -> Iterator[pl.DataFrame]:
        # A served store may open no file, so Polars reads them.
        with _reading(self.origin):
            yield from _scan(self.folder, table).collect_batches(chunk_size=_ROWS_AT_ONCE)


def write_internal(cursor: duckdb.DuckDBPyConnection, export: Path) -> None:
    """Add what `merge` reads to an export. Call it in the transaction that writes the rest."""
    (export / INTERNAL_FOLDER).mkdir()
    manifest = """
        SELECT version, uuid()::VARCHAR AS snapshot, now() AS exported_at,
               (SELECT coalesce(list(cluster ORDER BY cluster), []) FROM work.clusters) AS clusters
        FROM work.format
    """
    queries = {table: f"FROM {table}" for table in shared_tables(cursor)} | {_MANIFEST: manifest}
    for name, query in queries.items():
        cursor.execute(
            f"COPY ({query}) TO {sql_literal(_file(export, name))} (FORMAT parquet, COMPRESSION zstd)"
        )


def is_internal_folder(path: Path) -> bool:
    return (path / f"{_MANIFEST}.parquet").is_file() and not path.is_symlink()


def is_export(folder: Path) -> bool:
    return _file(folder, _MANIFEST).is_file()


def read(folder: Path, origin: str) -> Export:
    """`origin` is the folder as the user named it."""
    with _reading(origin):
        digest = _digest(folder)
        [(version, exported_at)] = _scan(folder, _MANIFEST).select("version", "exported_at").collect().rows()
        clusters = dict(_scan(folder, "work.clusters").select("cluster", "clock").collect().iter_rows())
    shard = str(folder)
    pieces = [Piece(shard, None, SUMMARY), Piece(shard, None, REJECTED)]
    pieces += [Piece(shard, name, WHOLE) for name in clusters]
    return Export(origin, shard, version, exported_at, clusters, dict.fromkeys(pieces, digest), folder)


def shared_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    tables = connection.execute(_TABLES, [list(schema.INTERNAL_SCHEMAS)]).fetchall()
    return [table for (table,) in tables if table not in _NOT_SHARED]


def _file(folder: Path, name: str) -> Path:
    return folder / INTERNAL_FOLDER / f"{name}.parquet"


def _scan(folder: Path, name: str) -> pl.LazyFrame:
    # A folder named `cluster=a` must not become a column.
    return pl.scan_parquet(_file(folder, name), glob=False, hive_partitioning=False)


def _digest(folder: Path) -> int:
    """The manifest is new in each export, and the sizes show a copy that has not finished."""
    sizes = sorted((file.name, file.stat().st_size) for file in (folder / INTERNAL_FOLDER).iterdir())
    content = _file(folder, _MANIFEST).read_bytes() + repr(sizes).encode()
    return int.from_bytes(hashlib.sha256(content).digest()[:7])


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot load {origin}: {first_line(error)}\nExport or copy it again.") from None
