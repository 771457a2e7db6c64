"""When each pod and job waited, and for what."""

import polars as pl

from whypending.analytics import queues
from whypending.analytics.columns import Columns
from whypending.analytics.frames import previous, run

# `diagnose.evidence.Wait` describes the stages.
WAITS = Columns("subject stage", times="started_at ended_at", flags="is_back_off")


def of_pods(pods: pl.DataFrame) -> pl.DataFrame:
    """The wait stages of pods, given as rows of `pods.DESCRIBED`."""
    is_scheduled, is_gated = ~pl.col("prebound"), pl.col("gates").fill_null("") != ""
    began = pl.coalesce("queued_at", pl.when(~is_gated).then("first_at"))
    # Start-up ends when the pod is first Ready or, if it never is, when it starts or ends.
    up_at = pl.coalesce("ready_at", pl.min_horizontal("started_at", "ended_at"))
    return _stages(
        pods,
        pl.lit(False),
        gates=(pl.when(is_scheduled & is_gated).then("first_at"), pl.coalesce("queued_at", "wait_ended_at")),
        placement=(pl.when(is_scheduled).then(began), pl.col("wait_ended_at")),
        startup=(pl.when("has_record").then("scheduled_at"), up_at),
    )


def of_jobs(admissions: pl.DataFrame) -> pl.DataFrame:
    """The wait stages of jobs, given the admissions from `jobs.queued`."""
    back_offs = [reason for queue in queues.QUEUES for reason in queue.back_offs]
    life, let_in = ["subject", "uid"], ("quota_reserved_at", "admitted_at", "ended_at", "first_pod_at")
    return _stages(
        admissions.sort(*life, "attempt"),
        previous("eviction_reason", life).is_in(back_offs),
        queue=(pl.col("submitted_at"), pl.min_horizontal(let_in)),
        checks=(
            pl.when("from_queue").then("quota_reserved_at"),
            pl.min_horizontal("admitted_at", "ended_at"),
        ),
    )


def _stages(rows: pl.DataFrame, is_back_off: pl.Expr, **stages: tuple[pl.Expr, pl.Expr]) -> pl.DataFrame:
    if rows.is_empty():
        return WAITS.empty()
    parts = [
        rows.lazy().select(
            "subject",
            stage=pl.lit(stage),
            is_back_off=is_back_off if stage == "queue" else False,
            started_at=start,
            ended_at=pl.when(end < start).then(start).otherwise(end),
        )
        for stage, (start, end) in stages.items()
    ]
    return WAITS.check(run(pl.concat(parts, parallel=False).drop_nulls("started_at")))
