"""The periods in which a queue will not try to admit a job, because it is deactivated or on hold."""

import polars as pl

from whypending.analytics import queues
from whypending.analytics.columns import Columns
from whypending.analytics.frames import if_plausible, previous, starts
from whypending.analytics.observe.sightings import SIGHTINGS
from whypending.analytics.queues.adapter import Pauses

PAUSES = Columns(
    "subject cluster kind namespace name uid message", times="at until", flags="is_deactivated", counts="life"
)
_OBJECT = ("subject", "cluster", "kind", "namespace", "name", "uid")


def find(versions: pl.DataFrame) -> pl.DataFrame:
    return PAUSES.stack(
        _stretches(own, queue.pauses)
        for queue in queues.QUEUES
        if queue.pauses and (own := versions.filter(versions["kind"] == queue.kind)).height
    )


def sightings(pauses: pl.DataFrame) -> pl.DataFrame:
    return SIGHTINGS.select(
        pauses.filter("is_deactivated"),
        *(*_OBJECT, "at", "until"),
        standing=pl.lit(True),
        reason=pl.lit("Deactivated"),
        message=pl.col("message").fill_null("The workload is deactivated"),
        failure_class=pl.lit("workload_deactivated"),
    )


def _stretches(versions: pl.DataFrame, says: Pauses) -> pl.DataFrame:
    marked = versions.with_columns(is_deactivated=says.is_deactivated, is_on_hold=says.is_on_hold)
    is_paused = pl.col("is_deactivated") | pl.col("is_on_hold")
    if not marked.select(is_paused.any()).item():
        return PAUSES.empty()
    runs = (
        marked.with_columns(
            since=if_plausible(says.since),
            message=says.message,
            # The condition's time may be left from an earlier pause, so start no earlier than the previous
            # version.
            before=previous("known_at", "life"),
            run=starts("life", "is_deactivated", "is_on_hold").cum_sum(),
        )
        .filter(is_paused)
        .group_by("run")
        .agg(
            pl.col(*_OBJECT, "life", "is_deactivated", "known_at", "before").first(),
            pl.col("since", "message").drop_nulls().last(),
            until=pl.col("next_at").last(),
        )
    )
    return PAUSES.pick(runs, at=pl.max_horizontal(pl.coalesce("since", "known_at"), "before"))
