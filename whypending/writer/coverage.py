"""Keeps `coverage`: the stretches of time that heartbeats cover, except where a record was rejected."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.config import LONG_AGO, WITNESSES
from whypending.analytics.frames import after_a_gap, as_of, run
from whypending.model.records import ANY_KIND
from whypending.sql.store.writing import Store

# The gap around a record that is rejected after its heartbeat has been merged with others.
_LATE_GAP = timedelta(minutes=1)

_WATCH = ["cluster", "kind", "namespace", "watched"]
_STRETCH = [*_WATCH, "started_at", "ended_at"]
_COLUMNS = Columns("cluster kind namespace", flags="watched", times="started_at ended_at")
_OPENS = after_a_gap("started_at", pl.col("ended_at"), _WATCH)

_STORED = f"SELECT rowid, {', '.join(_STRETCH)} FROM work.coverage WHERE cluster IN $keys"
_LOSSES = "FROM work.rejected_records WHERE lost_kind IS NOT NULL"
# A heartbeat that extends the newest stretch by no more than this causes no recomputation. Rules that
# depend on the clock ask for their own: see `waking.py`.
_ROUTINE = timedelta(minutes=1)


class _Stretch(NamedTuple):
    started_at: datetime
    ended_at: datetime
    # Its place in the table, if it is stored.
    row: int | None = None


def extend(store: Store, heartbeats: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, datetime]]:
    """Add the heartbeats' stretches. Returns them, and the time from which to recompute each cluster."""
    arrived = _union(_without_losses(store, heartbeats.filter(heartbeats["kind"].is_not_null())[_STRETCH]))
    if arrived.is_empty():
        return arrived, {}
    stored, new = defaultdict(list), defaultdict(list)
    if not store.is_new:
        for row in _recent(
            store.frame(_STORED, arrived["cluster"].unique()), _first_start(arrived)
        ).iter_rows():
            stored[row[1:5]].append(_Stretch(row[5], row[6], row[0]))
    for row in arrived.iter_rows():
        new[row[:4]].append(_Stretch(*row[4:]))
    changes: dict[str, datetime] = {}
    replaced, united = [], []
    for watch, stretches in new.items():
        cluster, kind, *_ = watch
        for stretch in stretches if kind in WITNESSES else ():
            if since := _changes_from(stretch, stored[watch]):
                changes[cluster] = min(since, changes.get(cluster, since))
        for touching in _touching([*stored[watch], *stretches]):
            if any(each.row is None for each in touching):
                replaced += [each.row for each in touching if each.row is not None]
                united.append((*watch, touching[0].started_at, max(each.ended_at for each in touching)))
    if replaced:
        store.run("DELETE FROM work.coverage WHERE rowid IN $keys", keys=pl.Series(replaced))
    store.append("work.coverage", _COLUMNS.of_rows(united, _STRETCH))
    return arrived, changes


def _recent(stretches: pl.DataFrame, since: int) -> pl.DataFrame:
    """Each watch's stretches from this moment on, and its last one before that, in order."""
    next_end = pl.col("ended_at").to_physical().shift(-1).over(_WATCH)
    return run(stretches.lazy().sort("started_at").filter((next_end >= since).fill_null(True)))


def _changes_from(new: _Stretch, stored: Sequence[_Stretch]) -> datetime | None:
    """From when to recompute. After a gap, that is its start, since rules use the next look after it."""
    begun = bisect_right(stored, new.started_at, key=lambda each: each.started_at)
    reached = stored[begun - 1].ended_at if begun else LONG_AGO
    is_routine = begun == len(stored) and new.started_at <= reached and new.ended_at <= reached + _ROUTINE
    return None if is_routine or reached >= new.ended_at else reached


def _touching(stretches: Iterable[_Stretch]) -> list[list[_Stretch]]:
    runs: list[list[_Stretch]] = []
    reached = LONG_AGO
    for each in sorted(stretches, key=lambda each: each.started_at):
        if each.started_at > reached or not runs:
            runs.append([])
        runs[-1].append(each)
        reached = max(reached, each.ended_at)
    return runs


def _first_start(stretches: pl.DataFrame) -> int:
    """In microseconds, since converting a time with a zone to Python is slow."""
    return int(stretches["started_at"].to_physical().sort()[0])


def unite(store: Store) -> None:
    """Merge stored stretches that overlap."""
    stretches = store.frame("FROM work.coverage")
    store.run("DELETE FROM work.coverage")
    store.append("work.coverage", _union(stretches))


def reopen(store: Store, rejected: pl.DataFrame) -> None:
    """Cut a gap into each stored stretch in which one of these rejected records was due."""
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
    if not store.run(f"SELECT 1 {_LOSSES} AND epoch_us(lost_at) >= $1 LIMIT 1", [_first_start(stretches)]):
        return stretches
    losses = store.frame(f"SELECT DISTINCT cluster, lost_kind, lost_at {_LOSSES}")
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
    if not stretches[_WATCH].is_duplicated().any():
        return stretches[_STRETCH]
    return run(
        stretches.lazy()
        .sort(*_WATCH, "started_at")
        .group_by(*_WATCH, run=_OPENS.cum_sum())
        .agg(pl.col("started_at").min(), pl.col("ended_at").max())
        .drop("run")
    )
