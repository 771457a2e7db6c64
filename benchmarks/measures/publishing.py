"""Whether publishing and merging a minute's changes get slower as the store's history grows.

After each minute of records, times a writer's publication to a folder and a fleet's merge from there, in one
process. The store has a hundred days of history. Then does the same for one minute of the clusters of the
`fleet` measure. No network is involved.

Baseline: the same minutes on a store with one day of history. The two stores take turns.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import TypeVar

from benchmarks import stores, streams
from benchmarks.bench import Bench, require
from benchmarks.measures import fleet
from benchmarks.processes import STORE
from benchmarks.rows import Amount, Row, compared, figure
from whypending.admin import merges
from whypending.fleet import changes, merging, sources
from whypending.fleet.lake import Lake
from whypending.fleet.publishing import Publisher
from whypending.model.records import Record
from whypending.model.settings import Settings
from whypending.sql.store.writing import Store

T = TypeVar("T")

# A writer moves ended rows to history once in this many minutes, so the run includes that work.
_MINUTES = 30
_PODS = "SELECT count(*), max(created_at) FROM work.pod_waits"


class _Shard(ExitStack):
    """A writer that publishes to a folder, and a fleet's store that merges from it."""

    def __init__(self, original: Path, folder: Path) -> None:
        super().__init__()
        self._folder, self.url = folder, folder / "delta"
        self.writer = self.enter_context(stores.analyzer_on(Path(shutil.copy(original, folder))))
        changes.add_triggers(self.writer.store)
        self._publisher = Publisher(Lake(str(self.url), {}), self._snapshot, folder, has_triggers=True)
        merged = merges.open_fleet(Settings(db=str(folder / "fleet.duckdb")))
        self._fleet = Store(self.enter_context(closing(merged)))

    def take(self, records: list[Record]) -> tuple[float, float]:
        """Apply the records. Returns the seconds to publish what they changed, and to merge that."""
        self.writer.apply(records)
        while self.writer.upkeep():
            pass
        return self.catch_up()

    def catch_up(self) -> tuple[float, float]:
        started = time.perf_counter()
        require(self._publisher.publish(), "nothing was published")
        published, orders = time.perf_counter(), merges.orders_for([str(self.url)], Settings())
        with sources.opened(orders, self._folder) as shards:
            merging.merge(self._fleet, shards, orders)
        merged = time.perf_counter()
        require(self._fleet.run(_PODS) == self.writer.store.run(_PODS), "the fleet's store lacks pods")
        return published - started, merged - published

    def files(self) -> set[Path]:
        return set(self.url.glob("**/part-*.parquet"))

    def _snapshot(self, work: Callable[[Store], T]) -> T:
        with self.writer.store.transaction():
            return work(self.writer.store)


def measure(bench: Bench) -> Iterator[Row]:
    yield from _with_long_history(bench)
    yield from _with_many_clusters(bench)


def _with_many_clusters(bench: Bench) -> Iterator[Row]:
    db, per_copy = bench.folder() / STORE, len(streams.fleet_of(bench).clusters)
    copies = bench.large(1000 // per_copy)
    feeds = fleet.begin(bench, db, copies, seconds=60)
    with _Shard(db, bench.folder()) as shard:
        shard.catch_up()
        earlier = shard.files()
        published, merged = shard.take([record for feed in feeds for step in feed for record in step])
        files = len(shard.files() - earlier)
    yield figure(
        f"publishing a minute of {copies * per_copy:,} clusters, in {files:,} files", Amount(published, "s")
    )
    yield figure("merging that minute", Amount(merged, "s"))


def _with_long_history(bench: Bench) -> Iterator[Row]:
    originals = (stores.small_store(bench), stores.grown_store(bench, days=bench.size(100, least=2)))
    few, many = (stores.count(db, "history.pod_waits") for db in originals)
    minutes = list(islice(stores.second_day(bench).steps(60), bench.size(_MINUTES)))
    with _Shard(originals[0], bench.folder()) as young, _Shard(originals[1], bench.folder()) as old:
        for shard in (young, old):
            shard.writer.catch_up()
        young.catch_up()
        first, earlier = old.catch_up(), old.files()
        turns = [[shard.take(minute) for shard in (young, old)] for minute in minutes]
        later = old.files() - earlier
    small, large = zip(*turns, strict=True)
    parts = {
        f"publishing and merging a minute of 4 clusters with {many:,} pods, mean of {len(minutes)}": sum,
        "of that, publishing": lambda turn: turn[0],
        "of that, merging": lambda turn: turn[1],
    }
    for what, part in parts.items():
        before, after = (Amount(mean(map(part, each)), "s") for each in (small, large))
        yield compared(what, after, before, f"with {few:,} pods", "at most", 1.5)
    before, after = (Amount(max(map(sum, each)), "s") for each in (small, large))
    yield compared("the slowest of those minutes", after, before, f"with {few:,} pods")
    yield figure("the files that such a minute writes", Amount(len(later) / len(minutes)))
    yield figure("the first publication of that history", Amount(first[0], "s"))
    yield figure("its first merge", Amount(first[1], "s"))
    size = sum(file.stat().st_size for file in earlier)
    yield figure(f"published for each pod, in {len(earlier):,} files", Amount(size / many, "bytes"))
