"""Joins each diagnosis to its subject's name, team and workload, to make the rows that are stored."""

import polars as pl

from whypending.analytics.conclude.diagnosing import Diagnoses
from whypending.analytics.config import LONG_AGO
from whypending.analytics.diagnose.segments import PHASES
from whypending.analytics.frames import Tables, as_of, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import gpu_models, identities, waits
from whypending.analytics.schemas import FAILURES, FINDINGS, POD_WAITS, SCALE_UP_PODS, WAIT_SEGMENTS, WAKE_UPS

_NO_CAUSE = pl.lit(None, pl.String)
_GPUS = pl.coalesce("own_gpus", "gpus")
_POOL = pl.coalesce("node_pool", "own_pool")
# For each value of the trait `incident_subject`, the expression by which failures are grouped into incidents.
_SHARED = {
    "pool": pl.coalesce(_POOL, "node_group", "node"),
    "group": pl.coalesce("node_group", _POOL, "gpu_model"),
    "gpu": pl.coalesce("gpu_model", "gpu_resource"),
    "queue": pl.coalesce("cluster_queue", "queue"),
    **{name: pl.col(name) for name in ("node", "cluster", "image", "namespace")},
}


def of_plain_pods(described: pl.DataFrame) -> Tables:
    lasting = waits.of_pods(described).filter(pl.col("started_at") < or_never("ended_at"))
    no_causes = {"schedule_cause": _NO_CAUSE, "root_cause": _NO_CAUSE}
    tables = {"pod_waits": POD_WAITS.pick(described, **no_causes, implied_gpu_model="gpu_model")}
    if lasting.height:
        who = identities.of_pods(described).with_columns(implied_gpu_model=described["gpu_model"])
        tables["wait_segments"] = WAIT_SEGMENTS.pick(
            lasting.join(who, on="subject"),
            pod_uid="uid",
            phase=pl.col("stage").replace(PHASES),
            failure_class=_NO_CAUSE,
            named_owner=_NO_CAUSE,
        )
    return tables


def of_pods(inputs: Inputs, described: pl.DataFrame, found: Diagnoses, evidence: pl.DataFrame) -> Tables:
    described = described.join(gpu_models.latest(evidence), on="subject", how="left")
    described = described.with_columns(implied_gpu_model=pl.coalesce("gpu_model", "implied_gpu_model"))
    who = identities.of_pods(described).drop("cluster").with_columns(described["implied_gpu_model"])
    answered = described.join(found.answers.drop("cluster"), on="subject")
    tied = (
        evidence.drop_nulls("scale_up_id")
        .group_by("subject", "cluster", "scale_up_id")
        .agg(inferred=~pl.col("own_event").any())
    )
    return {
        "pod_waits": POD_WAITS.pick(answered),
        "wait_segments": WAIT_SEGMENTS.pick(found.segments.join(who, on="subject"), pod_uid="uid"),
        "scale_up_pods": SCALE_UP_PODS.pick(tied.join(who, on="subject"), pod_uid="uid"),
        "wake_ups": _wake_ups(answered.with_columns(due_at=pl.min_horizontal("due_at", "silent_at"))),
        **_problems(inputs, found, who),
    }


def of_others(
    inputs: Inputs, who: pl.DataFrame, admissions: pl.DataFrame, found: Diagnoses, evidence: pl.DataFrame
) -> Tables:
    """`admissions` has a job's identity at each admission.

    A controller whose pods were refused may have none.
    """
    always = who.filter(pl.col("submitted_at").is_null()).with_columns(submitted_at=LONG_AGO)
    identity = pl.concat([admissions, always]).drop("cluster")
    segments = as_of(found.segments, identity, by="subject", at="started_at", on="submitted_at")
    segments = segments.join(gpu_models.latest(evidence), on="subject", how="left")
    return {
        "wait_segments": WAIT_SEGMENTS.pick(segments, pod_uid=pl.lit(None, pl.String), gpus=_GPUS),
        "wake_ups": _wake_ups(found.answers),
        **_problems(inputs, found, who.drop("cluster")),
    }


def cause_subject(inputs: Inputs) -> pl.Expr:
    """What a failure is grouped by, such as its pool or image.

    If its class names nothing, it is the workload.
    """
    shared = {name: entry.traits.incident_subject for name, entry in inputs.catalogue.classes.items()}
    wanted = pl.col("failure_class").replace_strict(shared, default=None, return_dtype=pl.String)
    workload = ("namespace", pl.coalesce("workload_kind", "kind"), pl.coalesce("workload", "name"))
    return pl.coalesce(
        *(pl.when(wanted == name).then(value) for name, value in _SHARED.items()),
        pl.concat_str(workload, separator="/", ignore_nulls=True),
    )


def _problems(inputs: Inputs, found: Diagnoses, who: pl.DataFrame) -> Tables:
    shared = cause_subject(inputs)
    return {
        "failures": FAILURES.pick(found.failures.join(who, on="subject"), cause_subject=shared, gpus=_GPUS),
        "findings": FINDINGS.pick(
            found.findings.join(who, on="subject"),
            cause_subject=shared,
            gpus=_GPUS,
            root_cause="failure_class",
            since="first_seen",
        ),
    }


def _wake_ups(answers: pl.DataFrame) -> pl.DataFrame:
    waking = answers.filter(pl.coalesce("due_at", "nodes_due_at").is_not_null())
    return WAKE_UPS.pick(waking, shared=pl.lit(False))
