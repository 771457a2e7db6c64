"""Classifies sightings, and gives each a role in the chain from queue to container.

verdict   a scheduler, or a queue, will not place the subject
refusal   an autoscaler will not add a node for it
trigger   an autoscaler is adding a node for it
request   an autoscaler is adding nodes, for no pod that it names
hint      a node group is growing, which adds nothing if a request is on record
success   a scale-up has brought its nodes, by the autoscaler's own account
failure   a scale-up has failed
fault     anything else that is wrong
"""

from collections.abc import Sequence

import polars as pl

from whypending.analytics.classify import classify
from whypending.analytics.config import AnalysisConfig
from whypending.analytics.frames import TICK, as_of, schema_of, stack
from whypending.analytics.observe import scaling
from whypending.model.catalogue.doubts import DOUBTFUL
from whypending.model.catalogue.signals import KUBELET_REFUSAL
from whypending.model.records import KARPENTER_POOL

SIGNALS = schema_of(
    "subject cluster kind namespace name uid role reason message failure_class classes tolerations "
    "node_group claim",
    times="at until again_at",
    flags="standing due inferred vague",
    counts="nodes_total size_from size_to",
)
_SIGHTINGS = schema_of(
    "subject cluster kind namespace name uid reason message component tolerations node_group "
    "failure_class usual_class",
    times="at until",
    flags="warning standing due undated",
    counts="size_from size_to",
)
_RECOVERIES = schema_of("subject ends", "at")

SCALE_UP_FAILURES = [
    *("cloud_quota_exceeded", "cloud_stockout", "ip_exhausted", "scale_up_failed", "scale_up_backoff"),
    "node_never_joined",
]


def interpret(
    sightings: Sequence[pl.DataFrame], recoveries: Sequence[pl.DataFrame], config: AnalysisConfig
) -> pl.DataFrame:
    seen = stack(sightings, _SIGHTINGS).with_columns(
        pl.col("reason").fill_null(""),
        # A file that has been through a browser or a chat may hold no-break spaces.
        pl.col("message").fill_null("").str.replace_all("\u00a0", " ", literal=True),
        pl.col("warning", "standing", "due", "undated").fill_null(False),
    )
    if seen.is_empty():
        return SIGNALS.to_frame()
    given = pl.coalesce("failure_class", pl.when(pl.col("lead").is_null()).then("usual_class"))
    classified = classify(seen, config.catalogue).filter(
        (pl.col("classes").list.len() > 0) | given.is_not_null() | scaling.announces_nodes()
    )
    if classified.is_empty():
        return SIGNALS.to_frame()
    roles = classified.with_columns(
        inferred=pl.col("due") | pl.col("message").str.contains(DOUBTFUL),
        classes=pl.coalesce(given, pl.col("classes").list.join(",")),
        failure_class=pl.coalesce(given, "lead"),
    ).with_columns(role=_role(config))
    dated = _date_verdicts(roles.drop_nulls(["at", "role"]))
    signals = stack([scaling.with_groups(dated, config)], SIGNALS).unique()
    return _with_ends(signals, stack(recoveries, _RECOVERIES), config)


def _role(config: AnalysisConfig) -> pl.Expr:
    cause, kind = pl.col("failure_class"), pl.col("kind")
    refused = pl.col("message").str.contains(KUBELET_REFUSAL) & (pl.col("reason") != "FailedScheduling")
    from_kubelet = (
        refused
        | pl.col("reason").str.contains("^(OutOf|FailedCreatePodSandBox|UnexpectedAdmission)")
        | pl.col("message").str.contains("(?i)sandbox")
    )
    waits = kind.is_in(["Pod", "Workload"])
    keeps_waiting = cause.is_in(config.classes_in("placement", "capacity", "queueing")) & (
        cause != "pods_ready_timeout"
    )
    return (
        pl.when((kind == "Pod") & (pl.col("voice") == "scheduler") & ~refused)
        .then(pl.lit("verdict"))
        .when((kind == "Pod") & (pl.col("voice") == "refusal"))
        .then(pl.lit("refusal"))
        .when(scaling.announces_nodes())
        .then(scaling.announcement_role())
        .when(cause.is_in(SCALE_UP_FAILURES) & ~from_kubelet & ~kind.is_in(["Node", KARPENTER_POOL]))
        .then(pl.lit("failure"))
        .when((kind == "Pod") & (cause == "autoscaler_max_size"))
        .then(pl.lit("refusal"))
        .when(waits & ~from_kubelet & (keeps_waiting | (cause == "waiting_for_node")))
        .then(pl.lit("verdict"))
        .when(cause != "waiting_for_node")
        .then(pl.lit("fault"))
    )


def _date_verdicts(signals: pl.DataFrame) -> pl.DataFrame:
    """A pod's condition outranks its events, whose text can be stale.

    Events after a condition only confirm it. A condition that no watcher dated is the latest word.
    """
    is_verdict = (pl.col("role") == "verdict") & (pl.col("kind") == "Pod")
    condition = is_verdict & pl.col("standing")
    if not signals.select(condition.any()).item():
        return signals
    said = [
        "reason",
        "message",
        "failure_class",
        "classes",
        "vague",
        "nodes_total",
        "tolerations",
        "inferred",
    ]
    latest = pl.col("undated") & (pl.col("at") == pl.when("standing").then("at").max().over("subject"))
    verdicts = (
        signals.filter(is_verdict)
        .with_columns(at=pl.when(latest).then(pl.col("at").max().over("subject") + TICK).otherwise("at"))
        .sort("subject", "at", "standing", "message")
        .with_row_index()
    )
    dated_condition = (
        pl.when(pl.col("standing") & ~pl.col("undated")).then("index").forward_fill().over("subject")
    )
    speaker = pl.when("standing").then("index").otherwise(dated_condition).fill_null(pl.col("index"))
    verdicts = verdicts.with_columns(pl.col(said).gather(speaker)).with_columns(
        pl.col("tolerations").backward_fill().over("subject")
    )
    return pl.concat([signals.filter(~is_verdict), verdicts.drop("index")])


def _with_ends(signals: pl.DataFrame, recoveries: pl.DataFrame, config: AnalysisConfig) -> pl.DataFrame:
    """End each passing fault at the first sign of recovery."""
    cause = pl.col("failure_class")
    passing = (pl.col("role") == "fault") & ~pl.col("standing")
    # These are over as soon as they have happened.
    is_final = cause.is_in([*config.classes_in("disruption"), "job_failed", "pods_ready_timeout"])
    signals = signals.with_columns(
        until=pl.when((pl.col("role") == "fault") & is_final).then("at").otherwise("until")
    )
    open_faults = signals.filter(passing & ~is_final)
    if open_faults.is_empty():
        return signals
    recoveries = recoveries.join(open_faults, on="subject", how="semi")
    for name, ends in (("recovered_at", ["all", "life"]), ("started_at", ["start"])):
        marks = recoveries.filter(pl.col("ends").is_in(ends)).select("subject", **{name: "at"})
        open_faults = as_of(open_faults, marks, by="subject", at="at", on=name, strategy="forward")
    settled = recoveries.group_by("subject").agg(
        over_at=pl.col("at").filter(pl.col("ends") == "life").max(),
        ran_at=pl.col("at").filter(pl.col("ends") == "all").min(),
    )
    blocks_start = cause.is_in(config.classes_in("storage", "startup"))
    is_pod = pl.col("kind") == "Pod"
    # A mount or pull that fails beside a pod that is already running holds nothing up.
    moot = (is_pod & blocks_start & (pl.col("ran_at") <= pl.col("at"))) | (
        (is_pod | (pl.col("kind") == "PersistentVolumeClaim")) & (pl.col("over_at") <= pl.col("at"))
    )
    ended = open_faults.join(settled, on="subject", how="left").with_columns(
        until=pl.min_horizontal(
            "recovered_at", pl.when(blocks_start).then("started_at"), pl.when(moot).then("at")
        )
    )
    return pl.concat([signals.filter(~passing | is_final), ended.select(signals.columns)])
