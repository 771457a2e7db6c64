"""One Delta table, as pieces that are listed, read and replaced.

DuckDB writes the files, and `deltalake` commits them. Its own writer holds every partition in memory at once.
"""

import json
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, unquote

import polars as pl

from whypending.fleet.lake import Lake
from whypending.fleet.periods import Piece
from whypending.model.errors import StorageError
from whypending.model.text import sql_literal

if TYPE_CHECKING:
    from deltalake import DeltaTable

# A file's name holds its piece's digest, so the log alone shows what is published.
_NAME = re.compile(r"(?:^|/)part-([0-9]+)-([0-9a-f]{32})-[0-9]+\.parquet$")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class OvertakenError(StorageError):
    """Another writer has changed the same pieces since the table was opened."""


class NewFile(NamedTuple):
    piece: Piece
    digest: int
    local: Path
    rows: int


class Stored(NamedTuple):
    """A piece as it is in storage. `digest` is None if another tool has written to it."""

    digest: int | None
    written_at_ms: int
    paths: list[str]


class Table:
    """One version of a table, which moves on only with its own writes. It need not exist yet."""

    def __init__(self, lake: Lake, name: str, partitions: Sequence[str] = Piece._fields) -> None:
        self.lake, self.name, self.partitions = lake, name, list(partitions)
        self._delta = lake.open(name)

    @property
    def version(self) -> int:
        return self._existing.version()

    @cached_property
    def pieces(self) -> dict[Piece, Stored]:
        if self._delta is None:
            return {}
        with self.lake.explaining("read", self.name):
            files = pl.DataFrame(self._delta.get_add_actions(flatten=True))
        wanted = (*(f"partition.{name}" for name in Piece._fields), "path", "modification_time")
        columns = [files[name].to_list() if name in files else [None] * files.height for name in wanted]
        found = defaultdict(list)
        for *piece, path, written in zip(*columns, strict=True):
            found[Piece(*piece)].append((unquote(path), written))
        return {piece: _stored(own) for piece, own in found.items()}

    def digests_of(self, shard: str) -> dict[Piece, int | None]:
        return {piece: each.digest for piece, each in self.pieces.items() if piece.shard == shard}

    def provide(self, columns: Any) -> None:
        """Make the table with this Arrow schema, or add the columns that a later release has brought."""
        from deltalake import Schema

        if self._delta is None:
            self._delta = self.lake.create(self.name, columns, self.partitions)
            self.__dict__.pop("pieces", None)
        known = {field.name for field in self._delta.schema().fields}
        if added := [field for field in Schema.from_arrow(columns).fields if field.name not in known]:
            with self.lake.explaining("write", self.name):
                self._delta.alter.add_columns(added)

    def replace(self, pieces: Collection[Piece], files: Sequence[NewFile], *, writer: str) -> None:
        """One commit, in which the files take the place of these pieces. A `writer` makes one at a time."""
        from deltalake import CommitProperties, Transaction
        from deltalake.exceptions import CommitFailedError
        from deltalake.transaction import RemoveAction

        delta, now = self._existing, round(time.time() * 1000)
        old = [path for piece in pieces if piece in self.pieces for path in self.pieces[piece].paths]
        self.__dict__.pop("pieces", None)
        with self.lake.explaining("write", self.name):
            actions = [*self._uploaded(files, now), *(RemoveAction(path, True, now) for path in old)]
            own = CommitProperties(app_transactions=[Transaction(writer, now)], max_commit_retries=100)
            try:
                delta.create_write_transaction(
                    actions, "append", delta.schema(), self.partitions, commit_properties=own
                )
            except CommitFailedError as error:
                raise OvertakenError(
                    f"Cannot commit to {self.lake.url}/{self.name}: {str(error).partition(chr(10))[0]}\n"
                    "Check that no other process publishes this store."
                ) from None
            delta.update_incremental()

    def read(self, pieces: Collection[Piece], columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with self.lake.explaining("read", self.name):
            for batch in self._existing.scan(list(columns), _predicate(pieces)) if pieces else ():
                yield pl.DataFrame(batch)

    def vacuum(self) -> None:
        """Delete the files that were replaced hours ago, and those that a writer left when it was killed."""
        with self.lake.explaining("clean", self.name):
            self._existing.vacuum(dry_run=False, full=True)

    @property
    def _existing(self) -> "DeltaTable":
        if self._delta is None:
            raise StorageError(f"There is no table at {self.lake.url}/{self.name}.")
        return self._delta

    def _uploaded(self, files: Sequence[NewFile], now: int) -> Iterator[Any]:
        from deltalake.fs import DeltaStorageHandler
        from deltalake.transaction import AddAction
        from pyarrow.fs import PyFileSystem, copy_files

        storage = PyFileSystem(DeltaStorageHandler(f"{self.lake.url}/{self.name}", self.lake.options))
        commit = uuid.uuid4().hex
        for number, file in enumerate(files):
            values = {name: getattr(file.piece, name) for name in self.partitions}
            folders = "".join(
                f"{name}={quote(value or _NO_VALUE, safe='')}/" for name, value in values.items()
            )
            path = f"{folders}part-{file.digest}-{commit}-{number}.parquet"
            copy_files(str(file.local), path, destination_filesystem=storage, use_threads=False)
            size = file.local.stat().st_size
            yield AddAction(path, size, values, now, True, json.dumps({"numRecords": file.rows}))


def _stored(files: Sequence[tuple[str, int]]) -> Stored:
    names = {match and match.groups() for match in (_NAME.search(path) for path, _ in files)}
    only = next(iter(names)) if len(names) == 1 else None
    return Stored(int(only[0]) if only else None, max(at for _, at in files), [path for path, _ in files])


def _predicate(pieces: Collection[Piece]) -> str:
    """Clusters with the same periods share a term, which keeps it short."""
    periods = defaultdict(set)
    for shard, cluster, period in pieces:
        periods[shard, cluster].add(period)
    clusters = defaultdict(set)
    for (shard, cluster), own in periods.items():
        clusters[shard, cluster is None, frozenset(own)].add(cluster)
    return _any_of(
        [
            " AND ".join(map(_is_among, Piece._fields, ({shard}, names, own)))
            for (shard, _, own), names in clusters.items()
        ]
    )


def _is_among(column: str, values: Collection[str | None]) -> str:
    if None in values:
        return f"{column} IS NULL"
    return f"{column} IN ({', '.join(sorted(map(sql_literal, values)))})"


def _any_of(terms: Sequence[str]) -> str:
    """As a balanced tree, since the parser limits how deep an expression may be."""
    half = len(terms) // 2
    return f"({_any_of(terms[:half])} OR {_any_of(terms[half:])})" if half else f"({terms[0]})"
