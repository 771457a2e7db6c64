"""cluster-autoscaler and its node groups, as its status ConfigMap shows them."""

from datetime import timedelta

import polars as pl

from whypending.analytics.frames import previous, starts
from whypending.analytics.observe.sightings import SIGHTINGS
from whypending.analytics.schemas import AUTOSCALER_STATES, GROUP_STATES

# It writes its status every ten seconds, and on a large cluster a loop can take a minute.
_LONGEST_LOOP = timedelta(minutes=2)

_STATE = [
    name for name in GROUP_STATES.names if name not in ("subject", "cluster", "node_group", "observed_at")
]


def _in_order(facts: pl.DataFrame) -> pl.DataFrame:
    return facts.sort("subject", "observed_at", *_STATE, "scale_up_changed_at")


def states(facts: pl.DataFrame) -> pl.DataFrame:
    return GROUP_STATES.pick(_in_order(facts).filter(starts("subject", *_STATE)), node_group="name")


def of_the_autoscaler(facts: pl.DataFrame) -> pl.DataFrame:
    if (whole := facts.filter(pl.col("name").is_null())).is_empty():
        return AUTOSCALER_STATES.empty()
    heard_at, is_halted = pl.col("observed_at"), pl.col("health").eq_missing("Unhealthy")
    # A status from a file should be current, so it gets no repeat interval. Records of release 1.0.0, which
    # sent the status only when it changed, have no `repeat_seconds` and so are never overdue.
    repeat = pl.when(pl.col("seen_at").is_null()).then(0).otherwise("repeat_seconds")
    statuses = whole.with_columns(
        state=pl.when("deleted")
        .then(pl.lit("stopped"))
        .when(is_halted)
        .then(pl.lit("halted"))
        .otherwise(pl.lit("running")),
        at=pl.when("deleted").then(pl.max_horizontal(heard_at, "seen_at")).otherwise(heard_at),
        overdue_at=heard_at + pl.duration(seconds=repeat) + _LONGEST_LOOP,
    ).sort("subject", "at", "state", "seen_at")
    after_a_gap = (pl.col("at") > previous("overdue_at", "subject")).fill_null(False)
    runs = statuses.group_by(
        "subject", "cluster", "state", run=(starts("subject", "state") | after_a_gap).cum_sum()
    )
    return AUTOSCALER_STATES.pick(
        runs.agg(
            pl.col("unready", "registered").first(),
            pl.col("overdue_at").last(),
            valid_from=pl.col("at").min(),
            heard_until=heard_at.max(),
        ),
        message=pl.when(pl.col("state") == "halted").then(
            pl.format("{} of {} nodes are not ready", "unready", "registered")
        ),
    )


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
