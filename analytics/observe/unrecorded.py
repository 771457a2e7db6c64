"""Conclusions from events alone, for objects that are not on record or show nothing.

All take `EVENTS` rows.
"""

import polars as pl

from whypending.analytics.config import START_PATIENCE
from whypending.analytics.facts import JOB_KINDS
from whypending.analytics.frames import about
from whypending.analytics.observe.events import is_admission
from whypending.analytics.observe.sightings import RECOVERIES, SIGHTINGS

TAINT_EVICTION = "TaintManagerEviction"
_reason, _message = pl.col("reason"), pl.col("message")


def suspensions(events: pl.DataFrame) -> pl.DataFrame:
    """Suspended jobs: `queue_quota_wait` if a queue took the job and has not admitted it, else
    `job_suspended`."""

    def last(test: pl.Expr) -> pl.Expr:
        return pl.col("last_seen").filter(test).max().over("subject")

    if (of_jobs := events.filter(events["kind"].is_in(JOB_KINDS))).is_empty():
        return SIGHTINGS.empty()
    queued_at = last(_reason.is_in(["CreatedWorkload", "Stopped"]))
    is_queued = queued_at.is_not_null() & (last(is_admission()) < queued_at).fill_null(True)
    return SIGHTINGS.select(
        of_jobs.with_columns(is_queued=is_queued).filter(_reason.str.ends_with("Suspended")),
        *("subject", "cluster", "kind", "namespace", "name", "uid", "reason", "message"),
        at="last_seen",
        due=pl.lit(True),
        failure_class=pl.when("is_queued")
        .then(pl.lit("queue_quota_wait"))
        .otherwise(pl.lit("job_suspended")),
    )


def unprovisioned(events: pl.DataFrame) -> pl.DataFrame:
    """Volume claims whose provisioner may be down.

    The only sign is that ExternalProvisioning keeps repeating.
    """
    is_long = pl.col("last_seen") - pl.col("first_seen") >= START_PATIENCE
    if (waits := events.filter(events["reason"] == "ExternalProvisioning")).is_empty():
        return SIGHTINGS.empty()
    return SIGHTINGS.select(
        waits.filter(is_long),
        *("subject", "cluster", "namespace", "name", "uid", "reason", "message"),
        kind=pl.lit("PersistentVolumeClaim"),
        at="last_seen",
        due=pl.lit(True),
        failure_class=pl.lit("pvc_unbound"),
    )


def ends(events: pl.DataFrame, unseen: pl.DataFrame) -> pl.DataFrame:
    """When each pod ended: it was stopped or evicted, or was last seen before a complete list omitted it."""
    # The kubelet also stops containers, repeatedly, to recreate their sandbox. That is not the end of the
    # pod.
    is_remade = (_reason == "SandboxChanged").any().over("subject")
    is_stopped = _message.str.contains(r"Stopping container \S+$") & (pl.col("count") == 1) & ~is_remade
    is_evicted = (_reason == TAINT_EVICTION) & _message.str.starts_with("Marking for deletion")
    life = pl.lit("life")
    return RECOVERIES.stack(
        [
            RECOVERIES.pick(events.filter(is_stopped | is_evicted), at="last_seen", ends=life),
            RECOVERIES.pick(about(events["subject"], unseen), at="last_seen_at", ends=life),
        ]
    )
