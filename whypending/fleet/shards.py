"""What `merge` reads: a shard's data, be it exported as Parquet or published as Delta tables."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar

from whypending.fleet.periods import Piece
from whypending.sql.store.writing import Store

# Every shard has these tables. For each key, the first shard's row stands.
KEYS = {"work.failure_classes": "failure_class", "work.settings": "key"}
# The period of a piece that holds all of a cluster.
WHOLE = "whole"


@dataclass
class Shard(ABC):
    # The folder or URL, as `work.merged` shows it.
    origin: str
    id: str
    version: int
    exported_at: datetime
    # With their clocks.
    clusters: dict[str, datetime | None]
    # With their digests. A piece whose digest the fleet's store has is not read again.
    pieces: dict[Piece, int | None]
    # Its `kafka.shard`, such as `2/3`.
    number: str | None = field(default=None, kw_only=True)
    # True if the id names a store, and not a folder. A cluster that is missing was then removed on purpose.
    keeps_its_id: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.origin

    @abstractmethod
    def load(self, store: Store, pieces: Collection[Piece]) -> None:
        """Add the rows of these pieces to a store of the shard's format version."""


def insert(store: Store, table: str, rows: str) -> None:
    only_new = f"ANTI JOIN {table} USING ({KEYS[table]})" if table in KEYS else ""
    store.run(f"INSERT INTO {table} BY NAME FROM ({rows}) {only_new}")
