"""Keeps `coverage` as the union of all heartbeats, less those that vouch for a rejected record."""

from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl

from whypending.analytics.config import LONG_AGO
from whypending.analytics.frames import as_of, previous
from whypending.model.records import ANY_KIND
from whypending.sql.store.writing import Store

# The gap around a record that is rejected after its heartbeat has been merged with others.
_LATE_GAP = timedelta(minutes=1)

_WATCH = ["cluster", "kind", "namespace", "watched"]
_STRETCH = [*_WATCH, "started_at", "ended_at"]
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
    """Add stretches, and leave them in the temporary table `arrived`.

    Returns, by cluster, from when on that may change a conclusion.
    """
    arrived = _union(_without_losses(store, heartbeats.drop_nulls("kind").select(_STRETCH)))
    store.keep("arrived", arrived)
    if arrived.is_empty():
        return {}
    changes = dict(store.run(_CHANGES, [LONG_AGO]))
    overlaps = "c.ended_at >= a.started_at AND c.started_at <= a.ended_at"
    touching = f"EXISTS (FROM arrived a WHERE {_SAME_WATCH} AND {overlaps})"
    stored = store.frame(f"FROM work.coverage c WHERE {touching}")
    store.run(f"DELETE FROM work.coverage c WHERE {touching}")
    store.append("work.coverage", _union(pl.concat([arrived, stored.select(arrived.columns)])))
    return changes


def unite(store: Store) -> None:
    """Merge stored stretches that overlap."""
    stretches = store.frame("FROM work.coverage")
    store.run("DELETE FROM work.coverage")
    store.append("work.coverage", _union(stretches))


def reopen(store: Store, rejected: pl.DataFrame) -> None:
    """Make a gap where a stored stretch vouches for one of these rejected records."""
    losses = rejected.select("cluster", "lost_kind", "lost_at").drop_nulls().unique()
    if losses.is_empty():
        return
    store.keep("losses", losses)
    vouches = f"""
        l.cluster = c.cluster AND lost_kind IN (c.kind, '{ANY_KIND}')
        AND lost_at >= c.started_at AND lost_at < c.ended_at
    """
    broken = store.frame(
        f"SELECT c.*, list(lost_at) AS cuts FROM work.coverage c JOIN losses l ON {vouches} GROUP BY ALL"
    )
    if broken.is_empty():
        return
    store.run(f"DELETE FROM work.coverage c USING losses l WHERE {vouches}")
    pieces = []
    for *watch, start, end, cuts in broken.select(*_STRETCH, "cuts").iter_rows():
        edges = sorted({start, end, *cuts, *(min(cut + _LATE_GAP, end) for cut in cuts)})
        pieces += [(*watch, *piece) for piece in pairwise(edges)]
    frame = pl.DataFrame(pieces, schema=broken.select(_STRETCH).schema, orient="row")
    store.append("work.coverage", _union(_without_losses(store, frame)))


def take_withheld(store: Store) -> pl.DataFrame:
    """The stretches that were left out, for `extend` to judge again once rejected records were taken in."""
    withheld = store.frame("SELECT DISTINCT * EXCLUDE withheld_at FROM work.withheld_coverage")
    store.run("DELETE FROM work.withheld_coverage")
    return withheld


def _without_losses(store: Store, stretches: pl.DataFrame) -> pl.DataFrame:
    """Withhold each stretch in which a record of its kind was rejected, and return the others."""
    if stretches.is_empty():
        return stretches
    losses = store.frame(f"""
        SELECT DISTINCT cluster, lost_kind, lost_at FROM work.rejected_records
        WHERE lost_kind IS NOT NULL AND epoch_us(lost_at) >= {stretches["started_at"].to_physical().min()!r}
    """)
    if losses.is_empty():
        return stretches
    kinds = pl.concat_list("kind", pl.lit(ANY_KIND))
    asked = stretches.with_columns(lost_kind=kinds).explode("lost_kind")
    found = as_of(
        asked, losses, by=["cluster", "lost_kind"], at="started_at", on="lost_at", strategy="forward"
    )
    withheld = found.filter(pl.col("lost_at") < pl.col("ended_at")).select(_STRETCH).unique()
    with store.showing("incoming", withheld):
        store.run("INSERT INTO work.withheld_coverage BY NAME SELECT *, now() AS withheld_at FROM incoming")
    return stretches.join(withheld, on=_STRETCH, how="anti", nulls_equal=True)


def _union(stretches: pl.DataFrame) -> pl.DataFrame:
    reached = previous(pl.col("ended_at").cum_max().over(_WATCH), _WATCH)
    return (
        stretches.sort(*_WATCH, "started_at")
        .group_by(*_WATCH, run=(pl.col("started_at") > reached).fill_null(True).cum_sum())
        .agg(pl.col("started_at").min(), pl.col("ended_at").max())
        .drop("run")
    )
