"""Node groups as cluster-autoscaler's status ConfigMap shows them."""

import polars as pl

from whypending.analytics.frames import starts

_STATE = [
    "health",
    "scale_up_status",
    "target",
    "min_size",
    "max_size",
    "ready",
    "long_unregistered",
    "error_code",
    "error_message",
]


def _in_order(facts: pl.DataFrame) -> pl.DataFrame:
    return facts.sort("subject", "observed_at", *_STATE, "scale_up_changed_at")


def states(facts: pl.DataFrame) -> pl.DataFrame:
    changes = _in_order(facts).filter(starts("subject", *_STATE))
    return changes.select("subject", "cluster", "observed_at", *_STATE, node_group="name")


def sightings(facts: pl.DataFrame) -> pl.DataFrame:
    facts = _in_order(facts).with_columns(kind=pl.lit("NodeGroup"), node_group="name")
    status, stuck = pl.col("scale_up_status"), pl.col("long_unregistered").fill_null(0) > 0
    changed = facts.filter(
        starts("subject", "scale_up_status", "error_code", "scale_up_changed_at"),
        pl.col("name").is_not_null(),
    ).with_columns(at=pl.coalesce("scale_up_changed_at", "observed_at"))
    has_error = pl.col("error_code").is_not_null()
    backoffs = changed.filter(status == "Backoff").with_columns(
        reason=pl.lit("ScaleUpBackoff"),
        message=pl.concat_str("error_code", "error_message", separator=": ", ignore_nulls=True),
        failure_class=pl.when(~has_error).then(pl.lit("scale_up_backoff")),
    )
    under_way = changed.filter(status == "InProgress").with_columns(
        reason=pl.lit("ScaleUpInProgress"), size_from="registered", size_to="target"
    )
    overdue = (
        facts.with_columns(stuck=stuck)
        .filter(starts("subject", "stuck"), stuck)
        .with_columns(
            at="observed_at",
            reason=pl.lit("LongUnregistered"),
            message=pl.format(
                "The autoscaler's status counts {} machine(s) as longUnregistered", "long_unregistered"
            ),
            failure_class=pl.lit("node_never_joined"),
        )
    )
    return pl.concat([backoffs, under_way, overdue], how="diagonal")
