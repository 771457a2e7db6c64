"""Applies retention: drops the facts of ended subjects, and much later their conclusions."""

from collections.abc import Mapping
from datetime import datetime

from whypending.model.settings.analysis import RetentionSettings
from whypending.sql.store.writing import Store
from whypending.writer.clusters import Clusters
from whypending.writer.history import keep_limits
from whypending.writer.retention import counted_from
from whypending.writer.tables import BY_SUBJECT, BY_TIME, LASTING


def prune(store: Store, clusters: Clusters, retention: RetentionSettings) -> int:
    """Returns how many subjects lost their facts."""
    # A cluster that is still being recomputed needs its facts.
    drawn = {cluster.cluster for cluster in clusters if not cluster.stale_from}

    def limits(days: float) -> dict[str, datetime]:
        return {name: limit for name, limit in store.frame(counted_from(days)).iter_rows() if name in drawn}

    count = _prune_facts(store, clusters, limits(retention.facts_days))
    _prune_conclusions(store, limits(retention.history_days))
    for table, time in (("rejected_records", "rejected_at"), ("withheld_coverage", "withheld_at")):
        store.run(
            f"DELETE FROM work.{table} WHERE {time} < now() - to_days($1::INTEGER)", [retention.facts_days]
        )
    return count


def _prune_facts(store: Store, clusters: Clusters, limits: Mapping[str, datetime]) -> int:
    keep_limits(store, limits)
    store.run("""
        CREATE OR REPLACE TEMP TABLE pruning AS
        SELECT subject, cluster, kind <> 'Pod' OR contains(subject, '/~') AS reusable
        FROM history.subjects JOIN limits USING (cluster) JOIN work.clusters USING (cluster)
        WHERE gone_at < before AND NOT coalesce(gone_at < horizon, false)
    """)
    counts = dict(store.run("SELECT cluster, count(*) FROM pruning GROUP BY ALL"))
    if not counts:
        return 0
    store.delete((table for table in BY_SUBJECT if table not in LASTING), "pruning", "history")
    # A new object may take the same name later. Renaming the old subject keeps its rows from being replaced.
    for table in LASTING:
        store.run(f"""
            UPDATE history.{table} t SET subject = t.subject || '@' || epoch_us(l.before)
            FROM pruning p JOIN limits l USING (cluster) WHERE p.reusable AND p.subject = t.subject
        """)
    for name in counts:
        clusters[name].horizon = limits[name]
    # The list that showed an object to be gone is needed for as long as its facts are.
    for table in ("listings", "listed"):
        store.run(
            f"DELETE FROM work.{table} t USING limits l WHERE t.cluster = l.cluster "
            "AND t.listed_at < l.before AND t.cluster IN (SELECT cluster FROM pruning)"
        )
    return sum(counts.values())


def _prune_conclusions(store: Store, limits: Mapping[str, datetime]) -> None:
    keep_limits(store, limits)
    store.run("""
        CREATE OR REPLACE TEMP TABLE pruning AS
        SELECT subject FROM history.subjects JOIN limits USING (cluster) WHERE gone_at < before
        UNION ALL
        SELECT scale_up_id FROM history.scale_ups JOIN limits USING (cluster) WHERE triggered_at < before
    """)
    if store.run("FROM pruning LIMIT 1"):
        store.delete(LASTING, "pruning", "history")
    for table, time in {
        **{f"history.{name}": time for name, time in BY_TIME.items()},
        "work.coverage": "ended_at",
    }.items():
        store.run(f"DELETE FROM {table} t USING limits l WHERE t.cluster = l.cluster AND t.{time} < l.before")
