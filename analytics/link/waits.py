"""When each pod and job waited, and for what."""

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.frames import run

# `diagnose.evidence.Wait` describes the stages.
WAITS = Columns("subject stage", times="started_at ended_at")


def of_pods(pods: pl.DataFrame) -> pl.DataFrame:
    """`pods` are `DESCRIBED`."""
    is_scheduled, is_gated = ~pl.col("prebound"), pl.col("gates").fill_null("") != ""
    began = pl.coalesce("queued_at", pl.when(~is_gated).then("first_at"))
    # Until it is first ready, or has at least started, or has gone.
    up_at = pl.coalesce("ready_at", pl.min_horizontal("started_at", "ended_at"))
    return _stages(
        pods,
        gates=(pl.when(is_scheduled & is_gated).then("first_at"), pl.coalesce("queued_at", "wait_ended_at")),
        placement=(pl.when(is_scheduled).then(began), pl.col("wait_ended_at")),
        startup=(pl.when("has_record").then("scheduled_at"), up_at),
    )


def of_jobs(admissions: pl.DataFrame) -> pl.DataFrame:
    return _stages(
        admissions,
        queue=(pl.col("submitted_at"), pl.min_horizontal("quota_reserved_at", "admitted_at", "ended_at")),
        checks=(pl.col("quota_reserved_at"), pl.min_horizontal("admitted_at", "ended_at")),
    )


def _stages(rows: pl.DataFrame, **stages: tuple[pl.Expr, pl.Expr]) -> pl.DataFrame:
    if rows.is_empty():
        return WAITS.empty()
    parts = [
        rows.lazy().select(
            "subject",
            stage=pl.lit(stage),
            started_at=start,
            ended_at=pl.when(end < start).then(start).otherwise(end),
        )
        for stage, (start, end) in stages.items()
    ]
    return WAITS.check(run(pl.concat(parts, parallel=False).drop_nulls("started_at")))
