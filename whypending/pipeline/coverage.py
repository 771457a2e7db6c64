"""Keeps `coverage` as the union of all heartbeats."""

from datetime import datetime

import polars as pl

from whypending.analytics.frames import LONG_AGO, previous
from whypending.sql.store import Store

_WATCH = ["cluster", "kind", "namespace", "watched"]
_SAME_WATCH = " AND ".join(f"c.{name} IS NOT DISTINCT FROM a.{name}" for name in _WATCH)

# Conclusions depend on when pods and nodes were next looked at, so a new stretch reaches back to
# the end of the last. The routine heartbeat that extends the newest stretch is left to deadlines.
_CHANGES = f"""
    SELECT cluster, min(reaches) FROM (
        SELECT a.cluster, coalesce(max(c.ended_at) FILTER (c.started_at <= a.started_at), $1) AS reaches
        FROM arrived a LEFT JOIN work.coverage c ON {_SAME_WATCH}
        WHERE a.kind IN ('Pod', 'Node')
        GROUP BY a.cluster, a.kind, a.namespace, a.watched, a.started_at, a.ended_at
        HAVING reaches < a.ended_at AND NOT (
            reaches >= a.started_at AND reaches = max(c.ended_at)
            AND a.ended_at <= reaches + INTERVAL 1 MINUTE)
    ) GROUP BY cluster
"""


def extend(store: Store, heartbeats: pl.DataFrame) -> dict[str, datetime]:
    """Add stretches. Returns, by cluster, from when on that may change a conclusion."""
    arrived = _union(heartbeats.drop_nulls("kind"))
    if arrived.is_empty():
        return {}
    store.keep("arrived", arrived)
    changes = dict(store.run(_CHANGES, [LONG_AGO]))
    overlaps = "c.ended_at >= a.started_at AND c.started_at <= a.ended_at"
    touching = f"EXISTS (FROM arrived a WHERE {_SAME_WATCH} AND {overlaps})"
    stored = store.frame(f"FROM work.coverage c WHERE {touching}")
    store.run(f"DELETE FROM work.coverage c WHERE {touching}")
    store.append("work.coverage", _union(pl.concat([arrived, stored.select(arrived.columns)])))
    return changes


def _union(stretches: pl.DataFrame) -> pl.DataFrame:
    reached = previous(pl.col("ended_at").cum_max().over(_WATCH), _WATCH)
    return (
        stretches.sort(*_WATCH, "started_at")
        .group_by(*_WATCH, run=(pl.col("started_at") > reached).fill_null(True).cum_sum())
        .agg(pl.col("started_at").min(), pl.col("ended_at").max())
        .drop("run")
    )
