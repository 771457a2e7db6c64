"""What `rebuild` corrects in the stored facts before it derives the tables again."""

import logging
from datetime import datetime

import polars as pl

from whypending.analytics.facts import FACT_TABLES
from whypending.model.times import latest_believable
from whypending.sql.store.writing import Store
from whypending.writer import history, rejections
from whypending.writer.clusters import Cluster, Clusters
from whypending.writer.screening import IN_THE_FUTURE
from whypending.writer.tables import BY_SUBJECT

log = logging.getLogger(__name__)

_OWN_TIMES = {"event_facts": "last_seen", "group_facts": "observed_at"}


def mend_clocks(store: Store, clusters: Clusters) -> None:
    """Put each clock that is in the future back to the last moment that the cluster's records show."""
    limit = latest_believable()
    for cluster in list(clusters):
        if cluster.clock and cluster.clock > limit:
            wrong = cluster.clock
            _forget_the_future(store, clusters, cluster.cluster, limit)
            _wind_back(store, cluster, limit)
            log.warning("The clock of %s stood at %s, and is now %s.", cluster.cluster, wrong, cluster.clock)


def _forget_the_future(store: Store, clusters: Clusters, name: str, limit: datetime) -> None:
    after = f"> TIMESTAMPTZ '{limit.isoformat()}'"
    # A stretch that a mistyped heartbeat ended is cut back by `_wind_back`.
    for table, time in (("coverage", "started_at"), ("listings", "listed_at"), ("listed", "listed_at")):
        store.run(f"DELETE FROM work.{table} WHERE cluster = $1 AND {time} {after}", [name])
    for schema in ("hot", "history"):
        store.run(f"DELETE FROM {schema}.gpu_capacity WHERE cluster = $1 AND sampled_at {after}", [name])
    for table in FACT_TABLES:
        seen_then = f"cluster = $1 AND seen_at {after}"
        store.run(f"CREATE OR REPLACE TEMP TABLE misdated AS FROM work.{table} WHERE {seen_then}", [name])
        rejections.add(
            store, clusters, rejections.of_rows(table, store.frame("FROM misdated"), IN_THE_FUTURE)
        )
        # What a subject's other facts say is derived again.
        store.move(BY_SUBJECT, "misdated", source="history", target="hot")
        store.run(f"DELETE FROM hot.{table} WHERE {seen_then}", [name])
        store.delete((each for each in BY_SUBJECT if each not in FACT_TABLES), "misdated")
        store.run("INSERT INTO work.queued_subjects SELECT DISTINCT subject, cluster FROM misdated")


def _wind_back(store: Store, cluster: Cluster, limit: datetime) -> None:
    history.keep_limits(store, {cluster.cluster: limit})
    times = [
        "SELECT cluster, unnest([started_at, ended_at]) AS moment FROM work.coverage",
        "SELECT cluster, unnest([first_at, gone_at]) FROM work.subjects WHERE kind = 'Pod'",
        *(
            f"SELECT cluster, coalesce(seen_at, {_OWN_TIMES.get(table, 'created_at')}) FROM work.{table}"
            for table in FACT_TABLES
        ),
    ]
    store.run(f"""
        CREATE OR REPLACE TEMP TABLE true_clock AS
        SELECT max(moment) AS clock FROM ({" UNION ALL ".join(times)}) JOIN limits USING (cluster)
        WHERE moment <= before;
        UPDATE work.coverage c SET ended_at = (FROM true_clock) FROM limits l
        WHERE c.cluster = l.cluster AND ended_at > before
    """)
    cluster.clock = _moment(store.frame("FROM true_clock"))
    cluster.due_at = None
    cluster.archived_before = (
        cluster.archived_before and cluster.clock and min(cluster.archived_before, cluster.clock)
    )
    if cluster.horizon:
        # Pruning by the wrong clock put the horizon in the future, so every new record would be ignored.
        kept = " UNION ALL ".join(f"SELECT subject FROM work.{table}" for table in FACT_TABLES)
        last_pruned = store.frame(f"""
            SELECT max(gone_at) + INTERVAL 1 MICROSECOND FROM history.subjects JOIN limits USING (cluster)
            ANTI JOIN ({kept}) USING (subject) WHERE gone_at <= before
        """)
        cluster.horizon = _moment(last_pruned)


def _moment(single: pl.DataFrame) -> datetime | None:
    moment: datetime | None = single.item()
    return moment
