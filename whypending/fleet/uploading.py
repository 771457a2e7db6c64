"""Compares staged rows with a Delta table, and replaces the pieces that differ."""

import hashlib
import shutil
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import duckdb

from whypending.fleet.lake import Lake
from whypending.fleet.periods import Piece
from whypending.fleet.staging import PARQUET, Staged
from whypending.fleet.tables import NewFile, OvertakenError, Table
from whypending.model.text import sql_literal

# Which version of each table a shard's last whole publication left.
PUBLICATIONS = "publications"

_RETRIES = 5
_LIMITS = {"memory_limit": "384MiB", "threads": "2", "preserve_insertion_order": "false"}


class Upload:
    """One publication's writes, for the length of a `with` block. Several threads may each send a table."""

    def __init__(
        self, lake: Lake, folder: Path, shard: str, clusters: Collection[str], superseded: Collection[str]
    ) -> None:
        self.shard = shard
        self.tables: dict[str, Table] = {}
        self._lake, self._folder, self._clusters, self._superseded = lake, folder, clusters, superseded
        # A separate database, so that uploading takes none of the writer's memory.
        self._database = duckdb.connect(config={**_LIMITS, "temp_directory": str(folder / "spill")})
        self._database.execute("SET GLOBAL TimeZone = 'UTC'")
        # Tables are uploaded in parallel, but only one at a time may use this database's memory.
        self._computing = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._database.close()

    def send(self, table: Table, staged: Staged) -> int:
        """Returns how many pieces were written or removed."""
        files = ", ".join(map(sql_literal, staged.files))
        own = "*, " + sql_literal(self.shard) + " AS shard" if table.partitions else "* EXCLUDE (period)"
        with self._database.cursor() as cursor:
            rows = f"read_parquet([{files}], hive_partitioning = false)"
            cursor.execute(f"CREATE TEMP VIEW staged AS SELECT {own} FROM {rows}")
            with self._computing:
                digests = _digests(cursor, table.partitions)
            # Shards may race to make a table, to write one that they share, or to remove one that they
            # supersede. A shard can lose each of these in turn.
            for _ in range(_RETRIES):
                with suppress(OvertakenError):
                    return self._replace(cursor, table, digests, staged)
                table = Table(self._lake, table.name, table.partitions)
            return self._replace(cursor, table, digests, staged)

    def record(self) -> None:
        """Delta has no commit across tables, so this names the versions that belong together."""
        own = [
            (name, sorted(table.digests_of(self.shard).items(), key=str))
            for name, table in self.tables.items()
        ]
        digest = int.from_bytes(hashlib.sha256(repr(sorted(own)).encode()).digest()[:7])
        versions = ", ".join(f"('{name}', {table.version}::BIGINT)" for name, table in self.tables.items())
        with self._database.cursor() as cursor:
            cursor.execute(f"""
                CREATE TEMP VIEW staged AS SELECT {sql_literal(self.shard)} AS shard, now() AS published_at, *
                FROM (VALUES {versions}) t(table_name, version)
            """)
            table = Table(self._lake, PUBLICATIONS, ["shard"])
            self._replace(cursor, table, {Piece(self.shard, None, None): digest}, Staged())

    def _replace(
        self, cursor: duckdb.DuckDBPyConnection, table: Table, digests: Mapping[Piece, int], staged: Staged
    ) -> int:
        table.provide(cursor.sql("FROM staged LIMIT 0").to_arrow_table().schema)
        stored = {piece: each.digest for piece, each in table.pieces.items()}
        changed = {piece: digest for piece, digest in digests.items() if stored.get(piece) != digest}
        gone = [piece for piece in stored if piece not in digests and self._is_ours(piece, staged)]
        if changed or gone:
            folder = self._folder / "pieces" / table.name
            with self._computing:
                files = _write(cursor, table.partitions, changed, folder) if changed else []
            table.replace([*changed, *gone], files, writer=self.shard if table.partitions else "any shard")
            shutil.rmtree(folder, ignore_errors=True)
        self.tables[table.name] = table
        return len(changed) + len(gone)

    def _is_ours(self, piece: Piece, staged: Staged) -> bool:
        """Whether this publication may remove the piece when it has no rows for it."""
        if piece.shard in (self.shard, None):
            return staged.covers(piece)
        return piece.cluster in self._clusters or piece.shard in self._superseded


def _digests(cursor: duckdb.DuckDBPyConnection, partitions: Collection[str]) -> dict[Piece, int]:
    keys = ", ".join(name if name in partitions else "NULL" for name in Piece._fields)
    # A sum differs in its last digits from run to run.
    values = ", ".join(
        f'round("{name}", 6)' if kind == "DOUBLE" else f'"{name}"'
        for name, kind, *_ in cursor.execute("DESCRIBE staged").fetchall()
    )
    found = cursor.execute(f"""
        SELECT {keys}, (hash(sum(hash({values})), count(*)) >> 1)::BIGINT FROM staged
        GROUP BY ALL HAVING count(*) > 0
    """)
    return {Piece(*key): digest for *key, digest in found.fetchall()}


def _write(
    cursor: duckdb.DuckDBPyConnection, partitions: Collection[str], digests: Mapping[Piece, int], folder: Path
) -> list[NewFile]:
    """A file for each piece. The partitions' values are in Delta's log, and not in the file."""
    pieces = list(digests)
    numbered = ", ".join(
        f"({', '.join(sql_literal(key or '') for key in piece)}, {number})"
        for number, piece in enumerate(pieces)
    )
    same = " AND ".join(f"coalesce(s.{name}, '') = d.{name}" for name in partitions) or "true"
    own = f"s.* EXCLUDE ({', '.join(partitions)})" if partitions else "s.*"
    folder.parent.mkdir(exist_ok=True)
    cursor.execute(f"""
        COPY (
            SELECT {own}, piece
            FROM staged s JOIN (VALUES {numbered}) d(shard, cluster, period, piece) ON {same}
        ) TO {sql_literal(folder)} ({PARQUET}, PARTITION_BY (piece), OVERWRITE, RETURN_STATS)
    """)
    written = [
        (pieces[int(keys["piece"])], Path(file), rows) for file, rows, _, _, _, keys, *_ in cursor.fetchall()
    ]
    return [NewFile(piece, digests[piece], file, rows) for piece, file, rows in written]
