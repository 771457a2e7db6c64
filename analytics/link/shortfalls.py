"""How many GPUs a controller lacks while the API server refuses to create its pods."""

from datetime import timedelta

import polars as pl

from whypending.analytics.frames import as_of, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.link.deployments import IS_REFUSED, own_object
from whypending.analytics.schemas import EVIDENCE

_REQUESTED_GPUS = r"requested: \S*?(?:gpu|tpu)=(\d{1,6})\b"
# A Deployment's ReplicaFailure condition follows its ReplicaSet's refusal within this time.
_ECHO = timedelta(minutes=1)
_OWNER = ["cluster", "namespace", "kind", "name"]


def moments(inputs: Inputs, faults: pl.DataFrame) -> pl.DataFrame:
    """The controller's state at each refusal in the window, and at each change to it while a refusal
    lasts."""
    refusing = inputs.catalogue.where(lambda traits: traits.refuses_creation)
    refusals = faults.filter(pl.col("failure_class").is_in(refusing))
    if refusals.is_empty():
        return refusals
    refusals = refusals.select("subject", *_OWNER, "at", "until", "standing", "message", object=own_object())
    states = inputs.of("object_states", refusals["object"]).rename({"subject": "object"})
    changes = (
        refusals.filter("standing")
        .join(states.select("object", "valid_from"), on="object")
        .filter(pl.col("valid_from").is_between("at", or_never("until"), closed="none"))
        .with_columns(at="valid_from")
    )
    rows = pl.concat([refusals, changes.drop("valid_from")]).filter(inputs.in_window("at"))
    sizes = states.select("object", "valid_from", "pods", "gpus", "desired", "selector", "queue")
    echoes = states.filter(IS_REFUSED).select(
        "object", echo_from=pl.col("valid_from") - _ECHO, echo_until=or_never("valid_to") + _ECHO
    )
    rows = as_of(rows, sizes, by="object", at="at", on="valid_from")
    rows = as_of(rows, echoes, by="object", at="at", on="echo_from")
    is_echoed = (pl.col("object") != pl.col("subject")) & (pl.col("at") < pl.col("echo_until"))
    return rows.with_columns(is_echoed=is_echoed.fill_null(False))


def evidence(inputs: Inputs, refusals: pl.DataFrame) -> pl.DataFrame:
    """`refusals` come from `moments`. A refused controller lacks at least one pod, as in a rolling update."""
    if refusals.is_empty():
        return EVIDENCE.empty()
    of_one_pod = pl.coalesce(
        pl.when(pl.col("pods") > 0).then(pl.col("gpus").truediv("pods").ceil().cast(pl.Int64)),
        pl.col("message").str.extract(_REQUESTED_GPUS).cast(pl.Int64),
    )
    wanted = pl.coalesce("gpus", pl.col("desired") * of_one_pod)
    return EVIDENCE.select(
        as_of(refusals, _created(inputs, refusals), by=_OWNER, at="at", on="since"),
        *("subject", "cluster", "at"),
        anchor_at="at",
        source=pl.lit("shortfall"),
        gpus=pl.max_horizontal(wanted - pl.col("created").fill_null(0), of_one_pod),
        confirmed=~pl.col("is_echoed"),
        **dict.fromkeys(("failure_class", "message", "inferred"), pl.lit(None)),
    ).unique()


def _created(inputs: Inputs, refusals: pl.DataFrame) -> pl.DataFrame:
    """The GPUs of each controller's existing pods, over time.

    They are already counted on the pods themselves.
    """
    pods = pl.concat(
        inputs["gpu_pods"].select("subject", "cluster", "namespace", "first_at", "ended_at", "gpus", **owner)
        for owner in (
            {"kind": "owner_kind", "name": "owner_name"},
            {"kind": "workload_kind", "name": "workload"},
        )
    )
    pods = pods.join(refusals, on=_OWNER, how="semi").unique()
    steps = pl.concat(
        [
            pods.select(*_OWNER, since="first_at", created="gpus"),
            pods.select(*_OWNER, since="ended_at", created=-pl.col("gpus")),
        ]
    )
    totals = steps.drop_nulls("since").group_by(*_OWNER, "since").sum().sort("since")
    return totals.with_columns(pl.col("created").cum_sum().over(_OWNER))
