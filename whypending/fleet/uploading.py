"""Compares staged rows with a Delta table, and replaces the pieces that differ."""

from collections.abc import Collection
from pathlib import Path
from typing import Self

import duckdb

from whypending.fleet.lake import Lake, Table
from whypending.fleet.periods import Piece
from whypending.fleet.relations import Relation
from whypending.fleet.staging import Staged
from whypending.model.text import sql_literal

# Which version of each table a shard's last whole publication left.
PUBLICATIONS = "publications"

_MEMORY = "256MiB"
_TIME = "TIMESTAMP WITH TIME ZONE"


class Upload:
    """One publication's writes, for the length of a `with` block. Several threads may each send a table."""

    def __init__(
        self, lake: Lake, folder: Path, shard: str, clusters: Collection[str], superseded: Collection[str]
    ) -> None:
        self.shard = shard
        self.tables: dict[str, Table] = {}
        self._lake, self._clusters, self._superseded = lake, clusters, superseded
        # The store's own database may open no connection to the outside, and its memory is the writer's.
        self._database = duckdb.connect(
            config={"memory_limit": _MEMORY, "temp_directory": str(folder / "spill")}
        )
        self._database.execute("SET GLOBAL TimeZone = 'UTC'")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._database.close()

    def send(self, relation: Relation, staged: Staged, table: Table | None) -> int:
        """Returns how many pieces were written or removed."""
        keys = [name if name in relation.partitions else f"NULL::VARCHAR AS {name}" for name in Piece._fields]
        files = ", ".join(map(sql_literal, staged.files))
        with self._database.cursor() as cursor:
            cursor.execute(f"""
                CREATE TEMP VIEW staged AS SELECT *, {sql_literal(self.shard)} AS shard
                FROM read_parquet([{files}], hive_partitioning = false)
            """)
            types = {name: kind for name, kind, *_ in cursor.execute("DESCRIBE staged").fetchall()}
            found = cursor.execute(f"SELECT {', '.join(keys)}, {_digest(types)} FROM staged GROUP BY ALL")
            digests = {Piece(*key): digest for *key, digest in found.fetchall()}
            stored = {piece: each.digest for piece, each in table.pieces().items()} if table else {}
            changed = {piece: digest for piece, digest in digests.items() if stored.get(piece) != digest}
            gone = [piece for piece in stored if piece not in digests and self._is_ours(piece, staged)]
            if table is None:
                indexed = ["digest", *(name for name, kind in types.items() if kind == _TIME)]
                empty = cursor.sql(_rows(relation, {}))
                table = self._lake.create(relation.name, empty, relation.partitions, indexed)
            if changed or gone:
                table.replace([*changed, *gone], cursor.sql(_rows(relation, changed)))
        self.tables[relation.name] = table
        return len(changed) + len(gone)

    def record(self) -> None:
        """Delta has no commit across tables, so this names the versions that belong together."""
        own = sorted(
            (name, str(sorted(table.digests_of(self.shard).items(), key=str)))
            for name, table in self.tables.items()
        )
        [(digest,)] = self._database.execute("SELECT (hash($1) >> 11)::BIGINT", [str(own)]).fetchall()
        versions = ", ".join(f"('{name}', {table.version}::BIGINT)" for name, table in self.tables.items())
        rows = f"""
            SELECT {sql_literal(self.shard)} AS shard, now() AS published_at, *, {digest}::BIGINT AS digest
            FROM (VALUES {versions}) t(table_name, version)
        """
        table = self._lake.open(PUBLICATIONS) or self._lake.create(
            PUBLICATIONS, self._database.sql(f"{rows} LIMIT 0"), ["shard"], ["digest"]
        )
        if list(table.digests_of(self.shard).values()) != [digest]:
            pieces = [Piece(shard, None, None) for shard in (self.shard, *self._superseded)]
            table.replace(pieces, self._database.sql(rows))
        self.tables[PUBLICATIONS] = table

    def _is_ours(self, piece: Piece, staged: Staged) -> bool:
        """Whether it is for this publication to remove the piece, if it has no rows for it."""
        if piece.shard in (self.shard, None):
            return staged.covers(piece)
        return piece.cluster in self._clusters or piece.shard in self._superseded


def _digest(types: dict[str, str]) -> str:
    """It fits a double, as JSON readers need. Sums differ in their last digits from run to run."""
    values = ", ".join(
        f'round("{name}", 6)' if kind == "DOUBLE" else f'"{name}"' for name, kind in types.items()
    )
    return f"(hash(sum(hash({values})), count(*)) >> 11)::BIGINT"


def _rows(relation: Relation, digests: dict[Piece, int]) -> str:
    """Those of the pieces, each with its piece's digest."""
    own = "*" if relation.partitions else "* EXCLUDE (shard, period)"
    if not digests:
        return f"SELECT {own}, NULL::BIGINT AS digest FROM staged LIMIT 0"
    values = ", ".join(
        f"({', '.join(sql_literal(key or '') for key in piece)}, {digest})"
        for piece, digest in digests.items()
    )
    same = " AND ".join(f"coalesce(s.{name}, '') = d.{name}" for name in relation.partitions) or "true"
    return f"""
        SELECT s.{own}, digest::BIGINT AS digest
        FROM staged s JOIN (VALUES {values}) d(shard, cluster, period, digest) ON {same}
    """
