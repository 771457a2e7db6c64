"""Gives pods that a queue holds, by a gate or as a gang, the verdicts on their Workload or PodGroup."""

from datetime import timedelta

import polars as pl

from whypending.analytics import queues
from whypending.analytics.facts import POD_GROUP, subject_of
from whypending.analytics.frames import or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import queue_states
from whypending.analytics.providers import label
from whypending.analytics.schemas import EVIDENCE

# A working queue creates its Workload for a pod within this time.
_PROMPTLY = timedelta(minutes=1)


def evidence(inputs: Inputs) -> list[pl.DataFrame]:
    pods = inputs.troubled_pods
    if (pods["gates"].fill_null("") == "").all() and pods["pod_group"].is_null().all():
        return []
    is_gated = pl.col("gates").str.contains_any(queues.gates()).fill_null(False)
    pods = pods.with_columns(is_gated=is_gated).filter(is_gated | pl.col("pod_group").is_not_null())
    links = _with_objects(inputs, pods)
    said = inputs.of("verdicts", links["holder"]).rename({"subject": "holder"})
    told = links.join(inputs["first_verdicts"], on="subject", how="left")
    is_news = pl.max_horizontal("at", "first_at") < or_never("refused_at")
    heard = told.join(said.drop("cluster"), on="holder").filter(
        # Use the PodGroup's "gang does not fit" only until the pod has its own verdict, which is more
        # specific.
        pl.col("is_gated") | (pl.col("failure_class") != "gang_incomplete") | is_news,
        (pl.col("at") >= pl.col("first_at"))
        | (pl.col("standing") & (or_never("until") > pl.col("first_at"))),
    )
    verdicts = EVIDENCE.select(
        heard.with_columns(at=pl.max_horizontal("at", "first_at")).filter(
            inputs.in_window("at"), pl.col("at") <= pl.col("held_until")
        ),
        *("subject", "cluster", "at", "failure_class", "classes", "inferred", "message"),
        anchor_at="at",
        source=pl.lit("verdict"),
        rule=pl.lit("message_alone"),
    ).unique()
    in_time = links.filter(pl.col("submitted_at") <= pl.col("first_at") + _PROMPTLY)["subject"].implode()
    entries = queue_states.ENTRIES.pick(
        pods.filter("is_gated"),
        at="first_at",
        queue=pl.coalesce(label(pl.col("labels"), key) for it in queues.QUEUES for key in it.queue_labels),
        has_object=pl.col("subject").is_in(in_time),
    )
    return [*queue_states.evidence(inputs, entries, verdicts), _left_behind_other_gates(inputs, links)]


def _with_objects(inputs: Inputs, pods: pl.DataFrame) -> pl.DataFrame:
    """Add each pod's `holder`: the subject of the Workload or PodGroup through which a queue holds it."""
    pods = pods.select(
        *("subject", "cluster", "namespace", "pod_uid", "pod_group", "first_at", "is_gated", "gates"),
        held_until=pl.when("is_gated")
        .then(pl.coalesce("queued_at", "waited_until"))
        .otherwise("waited_until"),
    )
    owned = inputs.of("admissions_of_pods", pods.filter("is_gated")["pod_uid"])
    holders = owned.select("cluster", pod_uid="workload_uid", holder="subject").unique()
    named = (
        pods.with_columns(holder=subject_of(it.kind, "pod_group")).filter("is_gated")
        for it in queues.QUEUES
        if it.gate
    )
    links = pl.concat(
        [
            pods.join(holders, on=["cluster", "pod_uid"]),
            pods.filter(~pl.col("is_gated")).with_columns(holder=subject_of(POD_GROUP, "pod_group")),
            *named,
        ]
    ).drop_nulls("holder")
    times = (
        inputs.of("admissions", links["holder"])
        .group_by(holder="subject")
        .agg(pl.min("submitted_at", "admitted_at"))
    )
    return links.unique().join(times, on="holder", how="left")


def _left_behind_other_gates(inputs: Inputs, links: pl.DataFrame) -> pl.DataFrame:
    own = [gate for it in queues.QUEUES for gate in (it.gate, *it.passing_gates) if gate]
    others = pl.col("gates").str.split(",").list.set_difference(own).list.join(",")
    return EVIDENCE.select(
        links.filter("is_gated", others != "", inputs.in_window("admitted_at")),
        *("subject", "cluster"),
        at="admitted_at",
        anchor_at="admitted_at",
        source=pl.lit("verdict"),
        failure_class=pl.lit("scheduling_gated"),
        message="Admitted, and held by the scheduling gates " + others,
        rule=pl.lit("behind_a_gate"),
        inferred=pl.lit(False),
    )
