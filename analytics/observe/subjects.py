"""When each subject was active and when it went. This decides what a batch has to look at again."""

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.config import SCHEDULER_PATIENCE
from whypending.analytics.frames import FOREVER, Tables, or_never
from whypending.analytics.schemas import SUBJECTS

# `exists_until` is null where a row says nothing of whether the object exists.
_SPANS = Columns("subject cluster kind?", times="first_at active_until exists_until?", flags="troubled?")


def summarise(tables: Tables) -> pl.DataFrame:
    spans = [
        build(tables[name]) for name, build in _BUILDERS.items() if name in tables and tables[name].height
    ]
    active, exists = pl.col("active_until"), pl.col("exists_until")
    return SUBJECTS.check(
        _SPANS.stack(spans)
        .lazy()
        .group_by("subject")
        .agg(
            pl.col("cluster").first(),
            pl.col("kind", "first_at").min(),
            active.max(),
            exists.max(),
            pl.col("troubled").any(),
        )
        .select(
            "subject",
            "cluster",
            "kind",
            "first_at",
            "troubled",
            active_until=pl.when(active < FOREVER).then(active),
            gone_at=pl.when(exists.is_null() | (exists < FOREVER)).then(
                pl.max_horizontal(exists, pl.when(active < FOREVER).then(active))
            ),
        )
        .collect(engine="in-memory")
    )


def _pods(lives: pl.DataFrame) -> pl.DataFrame:
    exists = pl.col("has_record") & pl.col("ended_at").is_null()
    unbound = pl.col("bound_by").is_null()
    waiting = exists & (unbound | (pl.col("started_at").is_null() & pl.col("ready_at").is_null()))
    moments = pl.max_horizontal(
        "first_at", "queued_at", "bound_by", "started_at", "ready_at", "ended_at", "last_heard_at"
    )
    return _SPANS.select(
        lives,
        "subject",
        "cluster",
        "first_at",
        kind=pl.lit("Pod"),
        active_until=pl.when(waiting).then(FOREVER).otherwise(moments),
        exists_until=pl.when("has_record").then(or_never("ended_at")),
        troubled=unbound
        | (pl.col("bound_by") > pl.col("first_at") + SCHEDULER_PATIENCE)
        | (pl.col("gates") != ""),
    )


def _signals(signals: pl.DataFrame) -> pl.DataFrame:
    return _SPANS.select(
        signals,
        "subject",
        "cluster",
        "kind",
        first_at="at",
        active_until=pl.max_horizontal("at", "until"),
        troubled=pl.lit(True),
    )


def _states(states: pl.DataFrame) -> pl.DataFrame:
    return _SPANS.select(
        states,
        "subject",
        "cluster",
        kind="kind" if "kind" in states.columns else pl.lit("Node"),
        first_at="valid_from",
        active_until=pl.max_horizontal("valid_from", "valid_to"),
        exists_until=or_never("valid_to"),
    )


def _nodes(lives: pl.DataFrame) -> pl.DataFrame:
    return _SPANS.select(
        lives,
        "subject",
        "cluster",
        kind=pl.lit("Node"),
        first_at="registered_at",
        active_until="registered_at",
        exists_until=or_never("removed_at"),
    )


def _admissions(admissions: pl.DataFrame) -> pl.DataFrame:
    waited_until = pl.coalesce("admitted_at", or_never("ended_at"))
    return _SPANS.select(
        admissions,
        "subject",
        "cluster",
        first_at="submitted_at",
        active_until=waited_until,
        troubled=waited_until > pl.col("submitted_at"),
    )


def _events(events: pl.DataFrame) -> pl.DataFrame:
    return _SPANS.select(
        events.filter(pl.col("kind") != "Pod"),
        "subject",
        "cluster",
        "kind",
        first_at="first_seen",
        active_until="last_seen",
    )


def _groups(states: pl.DataFrame) -> pl.DataFrame:
    return _SPANS.select(
        states,
        "subject",
        "cluster",
        kind=pl.lit("NodeGroup"),
        first_at="observed_at",
        active_until="observed_at",
    )


def _autoscaler(states: pl.DataFrame) -> pl.DataFrame:
    return _SPANS.select(states, "subject", "cluster", first_at="valid_from", active_until="heard_until")


_BUILDERS = {
    "pod_lives": _pods,
    "signals": _signals,
    "nodes": _nodes,
    "node_states": _states,
    "object_states": _states,
    "admissions": _admissions,
    "events": _events,
    "group_states": _groups,
    "autoscaler_states": _autoscaler,
}
