"""Finds the pods of a Job that fail one after another, and when each failure stopped being the Job's
latest."""

import polars as pl

from whypending.analytics.config import SILENCE
from whypending.analytics.facts import subject_of
from whypending.analytics.frames import TICK, as_of
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import EVIDENCE


def is_failed_try() -> pl.Expr:
    """Whether a pod is a Job's failed attempt.

    A pasted pod with no creation time is judged as a lone pod instead.
    """
    return (
        (pl.col("owner_kind") == "Job") & (pl.col("phase") == "Failed") & pl.col("created_at").is_not_null()
    )


def evidence(inputs: Inputs) -> pl.DataFrame:
    if "Failed" not in inputs.troubled_pods["phase"]:
        return EVIDENCE.empty()
    failed = inputs.troubled_pods.filter(is_failed_try(), inputs.in_window("ended_at")).select(
        *("subject", "cluster"),
        job=subject_of("Job", "owner_name"),
        at="ended_at",
        before=pl.col("first_at") - TICK,
        after=pl.col("ended_at") + TICK,
    )
    tries = inputs.of("tries", failed["job"])
    earlier = tries.filter(pl.col("phase") == "Failed").select("job", failed_at="ended_at")
    found = as_of(failed, earlier, by="job", at="before", on="failed_at")
    found = as_of(found, tries, by="job", at="after", on="first_at", strategy="forward")
    ends = (
        inputs.of("admissions", failed["job"])
        .filter(~pl.col("from_queue"))
        .select(job="subject", job_ended_at="ended_at")
    )
    found = as_of(found, ends, by="job", at="at", on="job_ended_at", strategy="forward")
    follows_one = pl.col("at") - pl.col("failed_at") <= SILENCE
    is_followed = (pl.col("phase") == "Failed") & (pl.col("ended_at") - pl.col("at") <= SILENCE)
    return EVIDENCE.select(
        found.filter(follows_one.fill_null(False) | is_followed),
        *("subject", "cluster", "at"),
        anchor_at="at",
        source=pl.lit("retry"),
        past_at=pl.min_horizontal("ended_at", "job_ended_at"),
        failure_class=pl.lit(None),
        message=pl.lit(None),
        inferred=pl.lit(False),
    )
