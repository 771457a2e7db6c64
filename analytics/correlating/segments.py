"""Cuts each wait into stretches that have one phase and one cause, and add up to the whole."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import SCHEDULER_PATIENCE
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.frames import following, or_never, schema_of, stack, starts

SEGMENTS = schema_of(
    "subject cluster phase failure_class message scale_up_id node_group node_pool",
    times="started_at ended_at",
    flags="inferred silent",
    counts="attempt",
)
_CAUSES = schema_of("subject failure_class message scale_up_id node_group node_pool", "at", "inferred")
# Binding has whole seconds, so a verdict can seem to follow it.
_SLACK = timedelta(seconds=1)
_KUEUE_GATE = "kueue.x-k8s.io/admission"


def cut(waits: pl.DataFrame, causes: pl.DataFrame) -> pl.DataFrame:
    """Cut `waits` where `causes` change. A wait's first cause runs from its start.

    A wait with no cause gets the class in its `usual` column. Stretches of no length are kept.
    """
    usual = {"failure_class": pl.col("usual"), "inferred": pl.lit(True), "silent": pl.lit(True)}
    if waits.is_empty() or causes.is_empty():
        return stack([waits.with_columns(**usual)], SEGMENTS)
    waits = waits.with_row_index("wait")
    inside = (
        waits.select("wait", "subject", "started_at", "ended_at")
        .join(stack([causes], _CAUSES).with_row_index("order"), on="subject")
        .filter(pl.col("at").is_between(pl.col("started_at") - _SLACK, or_never("ended_at") + _SLACK))
        .sort("wait", "at", "order")
    )
    # Each stretch is told in the words of its last cause, and starts with its first.
    opens = starts("wait", "failure_class", "node_group")
    pieces = inside.filter(opens.shift(-1, fill_value=True)).with_columns(at=inside.filter(opens)["at"])
    start = (
        pl.when(starts("wait"))
        .then("started_at")
        .otherwise(pl.col("at").clip("started_at", or_never("ended_at")))
    )
    pieces = pieces.with_columns(started_at=start).with_columns(
        ended_at=pl.coalesce(following("started_at", "wait"), "ended_at")
    )
    explained = pieces.join(waits.drop("subject", "started_at", "ended_at"), on="wait", maintain_order="left")
    unexplained = waits.join(pieces, on="wait", how="anti").with_columns(**usual)
    return stack([explained, unexplained], SEGMENTS)


def before_binding(scene: Scene, pods: pl.DataFrame, causes: pl.DataFrame) -> pl.DataFrame:
    """The time behind gates, and then the wait for a node. `pods` has `wait_ended_at`."""
    pods = pods.filter(~pl.col("prebound"))
    gated = pods.filter(pl.col("gates") != "").select(
        "subject",
        "cluster",
        phase=pl.lit("queue"),
        started_at="first_at",
        ended_at=pl.coalesce("queued_at", "wait_ended_at"),
        failure_class=pl.when(pl.col("gates").str.contains(_KUEUE_GATE, literal=True))
        .then(pl.lit("queue_quota_wait"))
        .otherwise(pl.lit("scheduling_gated")),
        message=pl.format("Held by the scheduling gates {}", "gates"),
        inferred=pl.lit(False),
    )
    began = pl.coalesce("queued_at", pl.when(pl.col("gates").fill_null("") == "").then("first_at"))
    waits = pods.select(
        "subject", "cluster", "has_record", "created_at", started_at=began, ended_at="wait_ended_at"
    ).drop_nulls("started_at")
    waits = waits.with_columns(
        ended_at=pl.when(pl.col("ended_at") < pl.col("started_at")).then("started_at").otherwise("ended_at")
    )
    # A pending pod whose age is not on record gets no benefit of the doubt.
    patience = pl.col("started_at") + pl.when(pl.col("created_at").is_null()).then(timedelta(0)).otherwise(
        SCHEDULER_PATIENCE
    )
    is_open = pl.col("ended_at").is_null()
    unanswered = waits.filter(is_open, pl.col("has_record")).join(causes, on="subject", how="anti")
    overdue = (
        pl.when(is_open).then(scene.has_passed(unanswered, patience)).otherwise(pl.col("ended_at") > patience)
    )
    waits = waits.with_columns(usual=pl.when(overdue & pl.col("has_record")).then(pl.lit("unknown")))

    provisioning = pl.col("scale_up_id").is_not_null() | pl.col("failure_class").is_in(
        [
            *scene.config.classes_in("autoscaling"),
            "node_never_joined",
            "node_never_ready",
            "gpu_device_plugin_missing",
        ]
    )
    phased = cut(waits, causes).with_columns(
        phase=pl.when(provisioning).then(pl.lit("provisioning")).otherwise(pl.lit("scheduling"))
    )
    return stack([gated, phased], SEGMENTS)


def after_binding(scene: Scene, pods: pl.DataFrame, episodes: pl.DataFrame) -> pl.DataFrame:
    """From binding until the pod is first ready, or has at least started, or has gone."""
    until = pl.coalesce("ready_at", pl.min_horizontal("started_at", "ended_at"))
    waits = pods.filter(pl.col("has_record"), pl.col("scheduled_at").is_not_null()).select(
        "subject",
        "cluster",
        phase=pl.lit("startup"),
        started_at="scheduled_at",
        ended_at=pl.when(until < pl.col("scheduled_at")).then("scheduled_at").otherwise(until),
        usual=pl.lit(None, pl.String),
    )
    if episodes.is_empty():
        return stack([waits], SEGMENTS)
    in_time = episodes.join(waits.select("subject", until="ended_at"), on="subject").filter(
        pl.col("first_seen") < or_never("until")
    )
    gravest = in_time.sort("rank", "first_seen").unique("subject", keep="first")
    return cut(waits, gravest.with_columns(at="first_seen"))
