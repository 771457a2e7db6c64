"""Node groups as cluster-autoscaler's status ConfigMap shows them."""

import polars as pl

from whypending.analytics.frames import starts
from whypending.analytics.observe.sightings import SIGHTINGS
from whypending.analytics.schemas import GROUP_STATES

_STATE = [
    name for name in GROUP_STATES.names if name not in ("subject", "cluster", "node_group", "observed_at")
]


def _in_order(facts: pl.DataFrame) -> pl.DataFrame:
    return facts.sort("subject", "observed_at", *_STATE, "scale_up_changed_at")


def states(facts: pl.DataFrame) -> pl.DataFrame:
    return GROUP_STATES.pick(_in_order(facts).filter(starts("subject", *_STATE)), node_group="name")


def sightings(facts: pl.DataFrame) -> list[pl.DataFrame]:
    facts = _in_order(facts).with_columns(kind=pl.lit("NodeGroup"), node_group="name")
    status, stuck = pl.col("scale_up_status"), pl.col("long_unregistered").fill_null(0) > 0
    changed = facts.filter(
        starts("subject", "scale_up_status", "error_code", "scale_up_changed_at"),
        pl.col("name").is_not_null(),
    ).with_columns(at=pl.coalesce("scale_up_changed_at", "observed_at"))
    group = ("subject", "cluster", "kind", "namespace", "name", "uid", "node_group")
    backoffs = SIGHTINGS.select(
        changed.filter(status == "Backoff"),
        *(*group, "at"),
        reason=pl.lit("ScaleUpBackoff"),
        message=pl.concat_str("error_code", "error_message", separator=": ", ignore_nulls=True),
        failure_class=pl.when(pl.col("error_code").is_null()).then(pl.lit("scale_up_backoff")),
    )
    under_way = SIGHTINGS.select(
        changed.filter(status == "InProgress"),
        *(*group, "at"),
        reason=pl.lit("ScaleUpInProgress"),
        message=pl.lit(""),
        size_from="registered",
        size_to="target",
    )
    overdue = SIGHTINGS.select(
        facts.with_columns(stuck=stuck).filter(starts("subject", "stuck"), stuck),
        *group,
        at="observed_at",
        reason=pl.lit("LongUnregistered"),
        message=pl.format(
            "The autoscaler's status counts {} machine(s) as longUnregistered", "long_unregistered"
        ),
        failure_class=pl.lit("node_never_joined"),
    )
    return [backoffs, under_way, overdue]
