"""What the writer keeps about each cluster: its clock, what must be recomputed, and what was archived."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec
import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.frames import by_cluster, run
from whypending.model.settings import Settings
from whypending.sql.store.writing import Store


class Cluster(msgspec.Struct):
    """A row of `work.clusters`."""

    cluster: str
    # The end of its newest heartbeat.
    clock: datetime | None = None
    cluster_uid: str | None = None
    configured_provider: str | None = None
    configured_at: datetime | None = None
    detected_provider: str | None = None
    # No rule has asked to be run again before this.
    due_at: datetime | None = None
    # Conclusions from this time on have yet to be recomputed.
    stale_from: datetime | None = None
    # Subjects that ended before this are in history.
    archived_before: datetime | None = None
    # Subjects that ended before this have lost their facts to retention, so their conclusions are final.
    horizon: datetime | None = None
    # How many records arrived for such subjects, and were not applied.
    frozen_records: int = 0
    # The name that its watcher uses, if it is stored under another.
    sent_as: str | None = None
    next_sample_at: datetime | None = None
    # It was merged from Delta tables, which carry conclusions and few facts.
    lacks_facts: bool | None = None

    def passed_deadline(self) -> datetime | None:
        """The first wake-up, once the clock has reached it."""
        return self.due_at if self.due_at and self.clock and self.due_at <= self.clock else None


_COLUMNS = Columns(
    "cluster cluster_uid configured_provider detected_provider sent_as",
    times="clock configured_at due_at stale_from archived_before horizon next_sample_at",
    flags="lacks_facts",
    counts="frozen_records",
)


def earliest(*moments: datetime | None) -> datetime | None:
    return min((moment for moment in moments if moment), default=None)


class Clusters:
    """Read at the start of a transaction and saved at its end, so that a rollback undoes it too."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self._settings = store, settings
        # How many records this transaction has rejected, and how many it found behind a horizon.
        self.rejected_records = self.frozen_records = 0
        self._stored = sorted(store.run("FROM work.clusters"), key=lambda row: row[0])
        self._by_name = {row[0]: Cluster(*row) for row in self._stored}

    def __getitem__(self, name: str) -> Cluster:
        return self._by_name.setdefault(name, Cluster(name))

    def __iter__(self) -> Iterator[Cluster]:
        return iter(self._by_name.values())

    def get(self, name: str) -> Cluster | None:
        return self._by_name.get(name)

    def forget(self, name: str) -> None:
        del self._by_name[name]

    def rename(self, old: str, new: str) -> Cluster:
        cluster = self._by_name[new] = self._by_name.pop(old)
        cluster.cluster, cluster.sent_as = new, None
        return cluster

    def count_frozen(self, name: str, records: int) -> None:
        self[name].frozen_records += records
        self.frozen_records += records

    def clocks(self) -> dict[str, datetime]:
        return {cluster.cluster: cluster.clock for cluster in self if cluster.clock}

    def of_each_row(self, field: str) -> pl.Expr:
        """An expression that gives each row this time field of its cluster."""
        return by_cluster({cluster.cluster: at for cluster in self if (at := getattr(cluster, field))})

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            self._by_name.setdefault(name, Cluster(name))

    def hear(self, heartbeats: pl.DataFrame) -> None:
        """Move each cluster's clock to its newest heartbeat, and keep any provider that it names."""
        latest = run(heartbeats.lazy().group_by("cluster", "provider").agg(pl.col("ended_at").max()))
        for name, provider, at in latest.iter_rows():
            cluster = self[name]
            cluster.clock = max(at, cluster.clock or at)
            if provider and (at, provider) >= (
                cluster.configured_at or at,
                cluster.configured_provider or "",
            ):
                cluster.configured_provider, cluster.configured_at = provider, at

    def detect_providers(self, nodes: pl.DataFrame) -> None:
        for name, provider in nodes.select("cluster", "provider").drop_nulls().unique().iter_rows():
            # In a cluster that spans clouds any choice is arbitrary; this one does not depend on order.
            self[name].detected_provider = max(provider, self[name].detected_provider or "")

    def save(self) -> None:
        for name, own in self._settings.clusters.items():
            if own.provider and name in self._by_name:
                self[name].configured_provider = own.provider
        ordered = [self._by_name[name] for name in sorted(self._by_name)]
        if [msgspec.structs.astuple(cluster) for cluster in ordered] != self._stored:
            self.store.run("DELETE FROM work.clusters")
            rows = map(msgspec.structs.astuple, ordered)
            self.store.append("work.clusters", _COLUMNS.of_rows(rows, Cluster.__struct_fields__))
