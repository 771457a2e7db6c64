"""Jobs that are suspended while no queue holds them."""

from datetime import timedelta

import polars as pl

from whypending.analytics.frames import about, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.observe.sightings import deadline_faults
from whypending.analytics.schemas import SIGNALS

# Allow this long for a queue to pick up or resume a job, or for a script that suspends a job to edit it.
_PATIENCE = timedelta(minutes=2)
_JOB = ["cluster", "workload_uid"]


def faults(inputs: Inputs, subjects: pl.Series, admissions: pl.DataFrame) -> pl.DataFrame:
    """`admissions` holds the subjects' own admissions, and those of their queues' objects, such as
    Workloads."""
    resumed_at = pl.coalesce("admitted_at", "ended_at")
    held = about(subjects, admissions).filter(
        ~pl.col("from_queue"), (resumed_at > pl.col("submitted_at") + _PATIENCE).fill_null(True)
    )
    if held.is_empty():
        return SIGNALS.empty()
    held = held.with_columns(until=resumed_at)
    of_queues = admissions.filter("from_queue").select(
        *_JOB, let_in_at="admitted_at", let_in_until=pl.min_horizontal("evicted_at", "ended_at")
    )
    admitted = held.join(of_queues.drop_nulls("let_in_at"), on=_JOB).with_columns(
        since=pl.max_horizontal("submitted_at", "let_in_at"), until=pl.min_horizontal("until", "let_in_until")
    )
    alone = held.join(of_queues, on=_JOB, how="anti").with_columns(
        since=pl.coalesce("quota_reserved_at", pl.when(pl.col("queue").is_null()).then("submitted_at")),
        let_in_at="quota_reserved_at",
    )
    jobs = inputs.of("first_states", held["uid"]).select("cluster", "uid", "kind", "created_at", "owner_kind")
    # Pasted text does not say how long a job has been suspended, so report it at once. Below, jobs with an
    # owner other than a CronJob are left out, since the owner resumes them.
    patience = pl.when(pl.col("created_at").is_null()).then(timedelta(0)).otherwise(_PATIENCE)
    rows = (
        pl.concat([admitted, alone], how="diagonal")
        .join(jobs.filter(pl.col("owner_kind").fill_null("CronJob") == "CronJob"), on=["cluster", "uid"])
        .with_columns(at=pl.col("since") + patience)
    )
    return deadline_faults(
        rows.filter(pl.col("at") < or_never("until")),
        name=pl.col("workload"),
        failure_class=pl.lit("job_suspended"),
        reason=pl.lit("Suspended"),
        message=pl.when(pl.col("let_in_at").is_null())
        .then(pl.lit("The job is suspended"))
        .otherwise(pl.lit("The job is admitted, and still suspended")),
        standing=pl.lit(True),
    )
