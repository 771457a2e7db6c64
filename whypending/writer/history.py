"""Moves subjects between the hot tables and history."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.config import LONG_AGO, AnalysisConfig
from whypending.analytics.facts import FACT_TABLES
from whypending.sql.store.writing import Store
from whypending.writer.clusters import Cluster, Clusters
from whypending.writer.tables import BY_SUBJECT, BY_TIME, KEPT_LATEST

# A record for a subject that may be in history queues that subject. A sweep brings this many of them back.
SWEEP = 50_000
# How late a record can be and still be applied in its own batch.
_LATENESS = timedelta(hours=1)
# Archiving in steps of this keeps history's blocks large and its writes few.
_ARCHIVE_STEP = timedelta(minutes=30)

_LIMITS = Columns("cluster", times="before")
_SUPERSEDED = """
    CREATE OR REPLACE TEMP TABLE superseded AS
    SELECT t.rowid AS row FROM hot.{table} t JOIN limits USING (cluster)
    QUALIFY subject NOT IN (SELECT subject FROM hot.subjects)
        AND valid_from < max(valid_from) FILTER (valid_from < before) OVER (PARTITION BY {key});
    INSERT INTO history.{table} FROM hot.{table} WHERE rowid IN (FROM superseded);
    DELETE FROM hot.{table} WHERE rowid IN (FROM superseded)
"""


def take_queued(store: Store, clusters: Clusters) -> pl.DataFrame:
    """Take subjects off the queue, with whatever history has of them back in the hot tables."""
    store.run(
        "CREATE OR REPLACE TEMP TABLE swept AS "
        f"SELECT DISTINCT subject, cluster FROM work.queued_subjects LIMIT {SWEEP}"
    )
    if not store.run("FROM swept LIMIT 1"):
        return store.frame("FROM swept")
    store.delete(["queued_subjects"], "swept", "work")
    store.run("""
        CREATE OR REPLACE TEMP TABLE revived AS
        SELECT subject, coalesce(gone_at < horizon, false) AS pruned
        FROM history.subjects SEMI JOIN swept USING (subject) JOIN work.clusters USING (cluster)
    """)
    if store.run("FROM revived WHERE pruned LIMIT 1"):
        pruned = "(FROM revived WHERE pruned)"
        for table in FACT_TABLES:
            for name, count in store.run(
                f"SELECT cluster, count(*) FROM hot.{table} SEMI JOIN {pruned} USING (subject) GROUP BY ALL"
            ):
                clusters.count_frozen(name, count)
        store.delete(FACT_TABLES, pruned)
        store.delete(["swept"], pruned, "temp")
        store.run("DELETE FROM revived WHERE pruned")
    if store.run("FROM revived LIMIT 1"):
        store.move(BY_SUBJECT, "revived", source="history", target="hot")
    return store.frame("FROM swept")


def start_rebuild(store: Store, clusters: Sequence[Cluster]) -> None:
    """Queue each subject of these clusters whose facts are still kept, oldest first, and all conclusions."""
    for cluster in clusters:
        cluster.stale_from = LONG_AGO
    keep_limits(store, {cluster.cluster: cluster.horizon for cluster in clusters})
    store.run("""
        INSERT INTO work.queued_subjects
        SELECT subject, cluster FROM work.subjects JOIN limits USING (cluster)
        WHERE NOT coalesce(gone_at < before, false) ORDER BY gone_at
    """)


def keep_limits(store: Store, limits: Mapping[str, datetime | None]) -> None:
    """Put a time for each cluster into the temporary table `limits`."""
    store.keep("limits", _LIMITS.of_rows(limits.items(), _LIMITS.names))


def archive_limits(
    clusters: Clusters, config: AnalysisConfig, clocks: Mapping[str, datetime], *, at_once: bool = True
) -> dict[str, datetime]:
    """For each cluster, the time before which a subject must have ended to be moved to history."""
    limits, now = {}, datetime.now(UTC)
    for name, clock in clocks.items():
        before, archived = (
            min(clock, now) - 2 * config.lookback(name) - _LATENESS,
            clusters[name].archived_before,
        )
        if at_once or not archived or before >= archived + _ARCHIVE_STEP:
            limits[name] = max(before, archived or before)
    return limits


def archive(store: Store, clusters: Clusters, limits: dict[str, datetime]) -> None:
    """Move what ended hours ago to history, where no live batch looks."""
    if not limits:
        return
    keep_limits(store, limits)
    store.run("""
        CREATE OR REPLACE TEMP TABLE archiving AS
        SELECT subject, cluster FROM hot.subjects JOIN limits USING (cluster)
        ANTI JOIN work.queued_subjects USING (subject) WHERE gone_at < before
        UNION ALL
        SELECT scale_up_id, cluster FROM hot.scale_ups JOIN limits USING (cluster) WHERE triggered_at < before
        UNION ALL
        SELECT DISTINCT NULL, cluster FROM hot.gpu_capacity JOIN limits USING (cluster)
        WHERE sampled_at < before
    """)
    moved = {name for (name,) in store.run("SELECT DISTINCT cluster FROM archiving")}
    for name, before in limits.items():
        # Until a cluster has history, nothing that arrives for it needs a sweep.
        if name in moved or clusters[name].archived_before:
            clusters[name].archived_before = before
    if not moved:
        return
    by_subject = (table for table in BY_SUBJECT if table not in KEPT_LATEST)
    store.move(by_subject, "archiving", source="hot", target="history")
    for table, key in KEPT_LATEST.items():
        store.run(_SUPERSEDED.format(table=table, key=key))
    for table, time in BY_TIME.items():
        is_old = f"t.cluster = l.cluster AND t.{time} < l.before"
        store.run(
            f"INSERT INTO history.{table} SELECT t.* FROM hot.{table} t, limits l "
            f"WHERE {is_old} ORDER BY {time}"
        )
        store.run(f"DELETE FROM hot.{table} t USING limits l WHERE {is_old}")
