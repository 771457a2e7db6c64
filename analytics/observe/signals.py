"""Classifies sightings, and gives each a role in the chain from queue to container.

verdict   a scheduler, or a queue, will not place the subject
refusal   an autoscaler will not add a node for it
trigger   an autoscaler is adding a node for it
request   an autoscaler is adding nodes, for no pod that it names
hint      a node group is growing, which adds nothing if a request is on record
success   a scale-up has brought its nodes, by the autoscaler's own account
failure   a scale-up has failed
cloud     a cloud's own statement, which `cloud.py` reads
fault     anything else that is wrong
"""

from collections.abc import Sequence

import polars as pl

from whypending.analytics import autoscalers, queues
from whypending.analytics.classify import classify
from whypending.analytics.config import AnalysisConfig
from whypending.analytics.frames import TICK, as_of
from whypending.analytics.observe import scaling
from whypending.analytics.observe.sightings import RECOVERIES, SIGHTINGS
from whypending.analytics.schemas import SIGNALS
from whypending.model.catalogue import Catalogue
from whypending.model.catalogue.doubts import DOUBTFUL
from whypending.model.catalogue.signals import KUBELET_REFUSAL

# The kubelet pulls images only after mounts and the sandbox succeed, so a pull shows that these are over.
_BEFORE_THE_PULL = ["FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady"]


def interpret(
    sightings: Sequence[pl.DataFrame],
    recoveries: Sequence[pl.DataFrame],
    objects: pl.Series,
    config: AnalysisConfig,
) -> pl.DataFrame:
    """Classify sightings into signals.

    `objects` are the subjects on record that are neither pods nor nodes.
    """
    if (seen := SIGHTINGS.stack(sightings)).is_empty():
        return SIGNALS.empty()
    seen = seen.with_columns(
        pl.col("reason").fill_null(""),
        # A file that has been through a browser or a chat may hold no-break spaces.
        pl.col("message").fill_null("").str.replace_all("\u00a0", " ", literal=True),
        pl.col("standing", "due", "undated").fill_null(False),
    )
    given = pl.coalesce("failure_class", pl.when(pl.col("lead").is_null()).then("usual_class"))
    classified = classify(seen, config.catalogue).filter(
        (pl.col("classes").list.len() > 0) | given.is_not_null() | scaling.announcement().is_not_null()
    )
    if classified.is_empty():
        return SIGNALS.empty()
    roles = classified.with_columns(
        inferred=pl.col("due") | pl.col("message").str.contains(DOUBTFUL),
        classes=pl.coalesce(given, pl.col("classes").list.join(",")),
        failure_class=pl.coalesce(given, "lead"),
    ).with_columns(role=_role(config.catalogue, objects))
    dated = _date_verdicts(roles.drop_nulls(["at", "role"]))
    signals = SIGNALS.pick(dated, claim=pl.lit(None), again_at=pl.lit(None))
    return _with_ends(scaling.with_groups(signals, config).unique(), recoveries, config.catalogue)


def _role(catalogue: Catalogue, objects: pl.Series) -> pl.Expr:
    cause, kind = pl.col("failure_class"), pl.col("kind")
    refused = pl.col("message").str.contains(KUBELET_REFUSAL) & (pl.col("reason") != "FailedScheduling")
    from_kubelet = (
        refused
        | pl.col("reason").str.contains("^(OutOf|FailedCreatePodSandBox|UnexpectedAdmission)")
        | pl.col("message").str.contains("(?i)sandbox")
    )
    # A job's wait can be measured only if its queue object is on record. Otherwise its verdict becomes a
    # fault.
    can_wait = (kind == "Pod") | (kind.is_in(queues.kinds()) & pl.col("subject").is_in(objects.implode()))
    has_own_faults = kind.is_in(
        ["Node", *(each for it in autoscalers.AUTOSCALERS for each in it.faulty_kinds)]
    )
    fails_scale_up = cause.is_in(catalogue.where(lambda traits: traits.fails_scale_up))
    return (
        pl.when((kind == "Pod") & (pl.col("voice") == "scheduler") & ~refused)
        .then(pl.lit("verdict"))
        .when((kind == "Pod") & (pl.col("voice") == "refusal"))
        .then(pl.lit("refusal"))
        .when(scaling.announcement().is_not_null())
        .then(scaling.announcement())
        .when(fails_scale_up & ~from_kubelet & ~has_own_faults)
        .then(pl.lit("failure"))
        .when((kind == "Pod") & (cause == "autoscaler_max_size"))
        .then(pl.lit("refusal"))
        .when(can_wait & ~from_kubelet & cause.is_in(catalogue.where(lambda traits: traits.is_verdict)))
        .then(pl.lit("verdict"))
        .when(cause != "waiting_for_node")
        .then(pl.lit("fault"))
    )


def _date_verdicts(signals: pl.DataFrame) -> pl.DataFrame:
    """Prefer a pod's PodScheduled condition to its FailedScheduling events, whose text can be stale.

    Events after a condition take its text. A condition from a file has no reliable time, so it is placed
    after all the events.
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


def _with_ends(signals: pl.DataFrame, signs: Sequence[pl.DataFrame], catalogue: Catalogue) -> pl.DataFrame:
    """Set `until` on each fault that came from an event or an exit, to the first sign of recovery."""
    cause = pl.col("failure_class")
    passing = (pl.col("role") == "fault") & ~pl.col("standing")
    is_momentary = cause.is_in(catalogue.where(lambda traits: traits.is_momentary))
    signals = signals.with_columns(
        until=pl.when((pl.col("role") == "fault") & is_momentary).then("at").otherwise("until")
    )
    open_faults = signals.filter(passing & ~is_momentary)
    if open_faults.is_empty():
        return signals
    recoveries = RECOVERIES.stack(signs).drop_nulls("at").join(open_faults, on="subject", how="semi")
    for name, ends in (
        ("recovered_at", ["all", "life"]),
        ("started_at", ["start"]),
        ("set_up_at", ["sandbox"]),
    ):
        marks = recoveries.filter(pl.col("ends").is_in(ends)).select("subject", **{name: "at"})
        open_faults = as_of(open_faults, marks, by="subject", at="at", on=name, strategy="forward")
    ends_of = recoveries.group_by("subject").agg(
        over_at=pl.col("at").filter(pl.col("ends") == "life").max(),
        ran_at=pl.col("at").filter(pl.col("ends") == "all").min(),
    )
    blocks_start = cause.is_in(catalogue.where(lambda traits: traits.blocks_start))
    is_pod = pl.col("kind") == "Pod"
    # A mount or pull that fails after the pod is running, or after it has ended, delays nothing.
    moot = (is_pod & blocks_start & (pl.col("ran_at") <= pl.col("at"))) | (
        (is_pod | (pl.col("kind") == "PersistentVolumeClaim")) & (pl.col("over_at") <= pl.col("at"))
    )
    ended = open_faults.join(ends_of, on="subject", how="left").with_columns(
        until=pl.min_horizontal(
            "recovered_at",
            pl.when(blocks_start).then("started_at"),
            pl.when(pl.col("reason").is_in(_BEFORE_THE_PULL)).then("set_up_at"),
            pl.when(moot).then("at"),
        )
    )
    return pl.concat([signals.filter(~passing | is_momentary), ended.select(signals.columns)])
