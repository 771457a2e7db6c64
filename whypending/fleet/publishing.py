"""One publication: read what may have changed, and replace the pieces that did."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import duckdb

from whypending.fleet import owning, published, staging
from whypending.fleet.changes import Changes
from whypending.fleet.internal import INTERNAL
from whypending.fleet.lake import Lake
from whypending.fleet.periods import Piece
from whypending.fleet.relations import RELATIONS, Relation
from whypending.fleet.staging import Staged
from whypending.fleet.tables import Table
from whypending.fleet.uploading import Upload
from whypending.model.errors import InputError, StoreError
from whypending.sql.store import identity, schema
from whypending.sql.store.database import first_line
from whypending.sql.store.writing import Store

T = TypeVar("T")

_TABLES_AT_ONCE = 4
_VACUUM_SECONDS = 3600
# When whole clusters are compared, one transaction reads about this many pods, but at least one cluster.
_PODS_AT_ONCE = 200_000
_PODS = "SELECT cluster, count(*) FROM work.pod_waits GROUP BY ALL"


class Snapshots(Protocol):
    def __call__(self, work: Callable[[Store], T], /) -> T:
        """Do the work in one transaction. It may be tried more than once."""


class Publisher:
    """Safe to use from any thread. `scratch` is a folder in which the store may write."""

    def __init__(
        self, lake: Lake, snapshots: Snapshots, scratch: Path, *, has_triggers: bool = False
    ) -> None:
        self.lake, self._snapshots, self._scratch = lake, snapshots, scratch
        self._changes = Changes(has_triggers=has_triggers)
        # The digests of this shard's pieces in each table, as they were last seen or left.
        self._left: dict[Relation, dict[Piece, int | None]] = {}
        self._vacuum_due = 0.0
        self._is_abandoned = False
        self._one_at_a_time = threading.Lock()

    def publish(self, *, force: bool = False, whole: bool = False) -> dict[str, int]:
        """Returns how many pieces were replaced in each table that changed.

        With `force`, the store's clusters replace whatever is published under their names. With `whole`,
        all of history is compared.
        """
        with self._one_at_a_time, ThreadPoolExecutor(_TABLES_AT_ONCE, "delta") as pool:
            # Storage that is away is found out first, at no cost to the store.
            internal = self._open(INTERNAL)
            shard, clocks = self._snapshots(_identify)
            superseded = self._claim(internal, shard, clocks, force=force)
            tables = {
                INTERNAL: internal,
                **dict(zip(RELATIONS, pool.map(self._open, RELATIONS), strict=True)),
            }
            for name in clocks if whole else self._tampered_with(shard, tables):
                self._changes[name].is_whole = True
            with (
                self._folder() as folder,
                Upload(self.lake, folder, shard, set(clocks), superseded) as upload,
            ):
                replaced = self._send(upload, pool, tables, self._stage(folder, sorted(clocks)))
                upload.record()
                self._changes.published(clocks)
                if time.monotonic() >= self._vacuum_due:
                    list(pool.map(Table.vacuum, upload.tables.values()))
                    self._vacuum_due = time.monotonic() + _VACUUM_SECONDS
        return {name: count for name, count in sorted(replaced.items()) if count}

    def abandon(self) -> None:
        """Begin no further table, for a process that is stopping."""
        self._is_abandoned = True

    def _open(self, relation: Relation) -> Table:
        return Table(self.lake, relation.name, relation.partitions)

    def _claim(
        self, internal: Table, shard: str, clocks: Mapping[str, datetime | None], *, force: bool
    ) -> set[str]:
        """Returns the shards that this one supersedes."""
        others = published.read(internal)
        if not force:
            owning.require_right(shard, clocks, others)
            if any(other.id == shard and other.version > schema.newest_version() for other in others):
                raise InputError(f"A later whypending has published this store to {self.lake.url}. Upgrade.")
        return owning.superseded(shard, clocks, others)

    def _tampered_with(self, shard: str, tables: Mapping[Relation, Table]) -> set[str]:
        """The clusters of which somebody else has changed or deleted a piece."""
        differing: set[tuple[Piece, int | None]] = set()
        for relation, left in self._left.items():
            differing |= left.items() ^ tables[relation].digests_of(shard).items()
        return {piece.cluster for piece, _ in differing if piece.cluster}

    def _stage(self, folder: Path, names: list[str]) -> dict[Relation, Staged]:
        staged = self._snapshots(partial(staging.stage_shard, folder=folder / "shard"))
        for number, group in enumerate(self._groups(names)):
            work = partial(
                staging.stage_clusters, folder=folder / str(number), changes=self._changes, names=group
            )
            for relation, part in self._snapshots(work).items():
                whole = staged.setdefault(relation, Staged())
                whole.files += part.files
                whole.scope |= part.scope
        return staged

    def _groups(self, names: list[str]) -> Iterator[list[str]]:
        """The clusters to read in each transaction. One long transaction would hold up checkpoints."""
        whole = {name for name in names if self._changes.is_due_whole(name)}
        # Even with no cluster there is a group, which gives each table its columns.
        if len(whole) < len(names) or not names:
            yield [name for name in names if name not in whole]
        pods = dict(self._snapshots(lambda store: store.run(_PODS))) if whole else {}
        group: list[str] = []
        for name in sorted(whole):
            if group and sum(pods.get(each, 0) for each in (*group, name)) > _PODS_AT_ONCE:
                yield group
                group = []
            group.append(name)
        if group:
            yield group

    def _send(
        self,
        upload: Upload,
        pool: Executor,
        tables: Mapping[Relation, Table],
        staged: Mapping[Relation, Staged],
    ) -> dict[str, int]:
        def send(relation: Relation) -> tuple[str, int]:
            if self._is_abandoned:
                raise StoreError("The writer is stopping.")
            # A write that fails may have been committed all the same.
            self._left.pop(relation, None)
            count = upload.send(tables[relation], staged[relation])
            self._left[relation] = upload.tables[relation.name].digests_of(upload.shard)
            return relation.name, count

        # The internal table goes first, since it says which shard has which cluster.
        first, rest = send(INTERNAL), [pool.submit(send, relation) for relation in RELATIONS]
        wait(rest)
        return dict([first, *(each.result() for each in rest)])

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        try:
            self._scratch.mkdir(mode=0o700, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix="delta-", dir=self._scratch) as folder:
                yield Path(folder)
        except (OSError, duckdb.Error) as error:
            raise StoreError(
                f"Cannot prepare the publication in {self._scratch}: {first_line(error)}\n"
                "It needs room for a copy of what has changed."
            ) from None


def _identify(store: Store) -> tuple[str, dict[str, datetime | None]]:
    return identity.of(store.connection), dict(store.run("SELECT cluster, clock FROM work.clusters"))
