"""Work that is due because time has passed: a rule's deadline, called a wake-up, or a sample of GPU use."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.observe.changes import Change
from whypending.sql.store.writing import Store
from whypending.writer.clusters import Cluster, Clusters, earliest
from whypending.writer.observation import TOUCHED, Touched

_CLOCKS = Columns("cluster", times="clock nodes_seen_until")
_SIGHT = """
    SELECT cluster, max(ended_at) FILTER (kind = 'Node'), min(started_at) FILTER (kind = 'Pod' AND watched)
    FROM work.coverage WHERE kind IN ('Pod', 'Node') GROUP BY cluster
"""
_WOKEN = """
    CREATE OR REPLACE TEMP TABLE woken AS
    SELECT subject, cluster, shared,
           least(CASE WHEN due_at <= clock THEN due_at END,
                 CASE WHEN nodes_due_at <= nodes_seen_until THEN nodes_due_at END) AS woke_at
    FROM work.wake_ups JOIN incoming USING (cluster) WHERE woke_at IS NOT NULL
"""


class Sight(NamedTuple):
    nodes_seen_until: datetime | None
    pods_watched_since: datetime | None


class Sights:
    """Until when each cluster's nodes were watched. If they never were, the cluster's clock stands in."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_cluster: dict[str, Sight] | None = None

    def of(self, cluster: Cluster) -> Sight:
        if self._by_cluster is None:
            self._by_cluster = {name: Sight(*times) for name, *times in self._store.run(_SIGHT)}
        nodes, pods = self._by_cluster.get(cluster.cluster, (None, None))
        return Sight(nodes or cluster.clock, pods)

    def due_sample(self, cluster: Cluster) -> datetime | None:
        due_at = cluster.next_sample_at
        if not (due_at and cluster.clock and due_at <= cluster.clock):
            return None
        return due_at if due_at <= (self.of(cluster).nodes_seen_until or due_at) else None


def wake(store: Store, clusters: Clusters, sights: Sights, touched: Touched) -> None:
    """Add the subjects whose time has come to those that were touched, and forget their wake-ups."""
    due = [cluster for cluster in clusters if cluster.passed_deadline()]
    if not due:
        return
    clocks = [(each.cluster, each.clock, sights.of(each).nodes_seen_until) for each in due]
    with store.showing("incoming", _CLOCKS.of_rows(clocks, _CLOCKS.names)):
        store.run(_WOKEN)
    if (woken := store.frame("FROM woken LEFT JOIN hot.subjects USING (subject, cluster)")).height:
        for schema in ("hot", "history"):
            store.delete(["wake_ups"], "woken", schema)
        firsts = woken.group_by("cluster").agg(pl.min("woke_at"), pl.any("shared"))
        touched.note({name: Change(at, is_shared) for name, at, is_shared in firsts.iter_rows()})
        subjects = TOUCHED.pick(woken.drop_nulls("troubled"), active_at="woke_at", forced=pl.lit(True))
        touched.subjects, touched.new_pods = pl.concat([touched.subjects, subjects]), None
    later = dict(
        store.run("SELECT cluster, min(least(due_at, nodes_due_at)) FROM work.wake_ups GROUP BY ALL")
    )
    for cluster in due:
        cluster.due_at = later.get(cluster.cluster)


def note(clusters: Clusters, wake_ups: pl.DataFrame) -> None:
    """A cluster's `due_at` is never later than its first wake-up, so most batches need not look for one."""
    if wake_ups.height:
        firsts = wake_ups.group_by("cluster").agg(pl.min("due_at", "nodes_due_at"))
        for name, *times in firsts.iter_rows():
            clusters[name].due_at = earliest(clusters[name].due_at, *times)
