"""The wait of a job that has no pods yet: in its queue, and then for the machines that admission needs."""

from datetime import timedelta

import polars as pl

from whypending.analytics.correlating.scene import CLAIMS, Scene
from whypending.analytics.correlating.segments import SEGMENTS, cut
from whypending.analytics.frames import or_never, stack

# Admission that took no longer than this was not a wait for quota.
_PROMPT = timedelta(seconds=10)


def attempts(scene: Scene) -> pl.DataFrame:
    """The attempts that waited. A Workload of plain pods is left out, since its gated pods show the wait."""
    admissions = scene["admissions"].filter(pl.col("workload_kind") != "Pod")
    queued = admissions.filter("from_queue")
    # A suspended job with a queue's label stands in for a Workload that is not on record.
    labelled = admissions.filter(~pl.col("from_queue"), pl.col("queue").is_not_null())
    return pl.concat([queued, labelled.join(queued, on=["cluster", "workload_uid"], how="anti")])


def claims(scene: Scene, waiting: pl.DataFrame) -> pl.DataFrame:
    """What the ProvisioningRequests of each Workload say."""
    requests = scene["object_states"].filter(pl.col("kind") == "ProvisioningRequest")
    if requests.is_empty():
        return CLAIMS.to_frame()
    owners = waiting.select("cluster", owner="subject", owner_uid="uid").unique()
    owned = (
        requests.select("subject", "cluster", "owner_uid").unique().join(owners, on=["cluster", "owner_uid"])
    )
    said = (
        scene.signals("failure", "fault")
        .filter(scene.redrawn("at"))
        .join(owned.select("subject", "owner"), on="subject")
    )
    return stack(
        [said.with_columns(subject="owner", link=pl.lit("provisioning"), anchor_at="at", until=None)], CLAIMS
    )


def segments(scene: Scene, waiting: pl.DataFrame, claims: pl.DataFrame) -> pl.DataFrame:
    if waiting.is_empty():
        return SEGMENTS.to_frame()
    shared = ["subject", "cluster", "attempt"]
    in_queue = waiting.select(
        *shared,
        phase=pl.lit("queue"),
        started_at="submitted_at",
        ended_at=pl.min_horizontal("quota_reserved_at", "admitted_at", "ended_at"),
    )
    checked = waiting.drop_nulls("quota_reserved_at").select(
        *shared,
        phase=pl.lit("provisioning"),
        started_at="quota_reserved_at",
        ended_at=pl.min_horizontal("admitted_at", "ended_at"),
    )
    usual = pl.when(or_never("ended_at") - pl.col("started_at") > _PROMPT).then(pl.lit("queue_quota_wait"))
    verdicts = claims.filter(pl.col("link") == "verdict").sort("at", "failure_class", "message")
    reports = scene.signals("failure").filter(pl.col("kind") == "Workload")
    provisioning = stack([claims.filter(pl.col("link") == "provisioning"), reports], CLAIMS).sort(
        "at", "failure_class", "message"
    )
    return pl.concat(
        [
            cut(in_queue.with_columns(usual=usual), verdicts),
            cut(checked.with_columns(usual=usual), provisioning),
        ]
    ).filter(pl.col("started_at") < or_never("ended_at"))
