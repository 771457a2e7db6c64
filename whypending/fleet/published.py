"""Reads the shards that have published to a URL."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar

import msgspec
import polars as pl

from whypending.fleet import shards
from whypending.fleet.periods import HOT, SUMMARY, Piece
from whypending.fleet.shards import Shard
from whypending.fleet.tables import Table
from whypending.model.errors import InputError
from whypending.model.settings import remembered
from whypending.model.text import printable, sql_literal
from whypending.sql.store.writing import Store
from whypending.writer import positions

_BYTES_AT_ONCE = 32 << 20
_STRUCTURES = """
    SELECT schema_name || '.' || table_name, json_group_object(column_name, data_type)
    FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
    WHERE database_name = current_database() GROUP BY ALL
"""

# Rows as JSON, by the name of their table.
_Rows = dict[str, list[str]]


@dataclass
class PublishedShard(Shard):
    table: Table
    summary: _Rows
    keeps_its_id: ClassVar[bool] = True

    def __str__(self) -> str:
        return f"the shard {self.id} of {self.origin}"

    def load(self, store: Store, pieces: Collection[Piece]) -> None:
        structures = dict(store.run(_STRUCTURES))

        def add(table: str, contents: pl.DataFrame) -> None:
            if table not in structures:
                raise InputError(f"{self} has rows for {printable(table)}, which is no table of a store.")
            with store.showing("incoming", contents):
                rows = f"SELECT unnest(from_json(content, {sql_literal(structures[table])})) FROM incoming"
                shards.insert(store, table, rows)

        by_period = defaultdict(list)
        for piece in pieces:
            by_period[piece.period or ""].append(piece)
        for table in shards.KEYS if by_period.pop(SUMMARY, None) else ():
            add(table, pl.DataFrame({"content": self.summary.get(table, [])}, {"content": pl.String}))
        # Oldest first, as a writer appends: the order decides what a filter on time can skip.
        batches = (
            batch
            for period in sorted(by_period)
            for batch in self.table.read(by_period[period], ("table_name", "content"))
        )
        for frame in _gathered(batches):
            for (table,), contents in frame.partition_by("table_name", as_dict=True).items():
                add(str(table), contents)


def read(table: Table) -> list[PublishedShard]:
    """Each shard of the internal table, as of its last publication."""
    stored = table.pieces
    summaries = {piece.shard: piece for piece in stored if piece.period == SUMMARY}
    rows: dict[str, _Rows] = defaultdict(lambda: defaultdict(list))
    for batch in table.read(summaries.values(), ("shard", "table_name", "content")):
        for shard, name, content in batch.iter_rows():
            rows[shard][name].append(content)
    found = []
    for shard, summary in sorted(rows.items()):
        clusters = {
            row["cluster"]: row["clock"] and datetime.fromisoformat(row["clock"])
            for row in _decoded(summary["work.clusters"])
            # Another shard may have taken the cluster over since.
            if Piece(shard, row["cluster"], HOT) in stored
        }
        [version] = (row["version"] for row in _decoded(summary["work.format"]))
        written = datetime.fromtimestamp(stored[summaries[shard]].written_at_ms / 1000, UTC)
        pieces = {piece: each.digest for piece, each in stored.items() if piece.shard == shard}
        settings = remembered.from_rows(
            {row["key"]: row["value"] for row in _decoded(summary["work.settings"])}
        )
        number = settings.get(positions.SHARD)
        found.append(
            PublishedShard(
                table.lake.url, shard, version, written, clusters, pieces, table, summary, number=number
            )
        )
    return found


def _decoded(contents: list[str]) -> Iterator[dict[str, Any]]:
    return map(msgspec.json.decode, contents)


def _gathered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each frame costs a statement for each table in it, so small ones are joined."""
    held, size = [], 0.0
    for batch in batches:
        held.append(batch)
        size += batch.estimated_size()
        if size > _BYTES_AT_ONCE:
            yield pl.concat(held)
            held, size = [], 0
    if held:
        yield pl.concat(held)
