"""Passes a ProvisioningRequest's signals to the pods that consume it, which get no autoscaler events
themselves."""

import polars as pl

from whypending.analytics.frames import as_of
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import EVIDENCE, SIGNALS
from whypending.model.records import PROVISIONING_REQUEST

_REQUEST = ["cluster", "namespace", "provisioning_request"]
_is_request = pl.col("kind") == PROVISIONING_REQUEST
# cluster-autoscaler keeps retrying after this, so the catalogue treats it as a wait, not as a failure.
_NOT_FOUND = pl.col("reason").str.ends_with("/CapacityIsNotFound")


def said_of_consumers(inputs: Inputs, *roles: str) -> pl.DataFrame:
    """The requests' signals, copied to each consuming pod.

    `joined_at` is no earlier than the pod's first verdict.
    """
    said = inputs.signals(*roles).filter(_is_request)
    if said.is_empty():
        return SIGNALS.empty().with_columns(joined_at="at")
    pods = inputs.troubled_pods.select("subject", *_REQUEST).join(inputs["first_verdicts"], on="subject")
    return (
        said.drop("subject")
        .with_columns(provisioning_request="name")
        .join(pods, on=_REQUEST)
        .select(*SIGNALS.names, joined_at=pl.max_horizontal("at", "refused_at"))
    )


def failures(inputs: Inputs) -> pl.DataFrame:
    said = with_own_classes(said_of_consumers(inputs, "failure", "fault"))
    return EVIDENCE.select(
        said.filter(inputs.in_window("joined_at"), (pl.col("joined_at") < pl.col("until")).fill_null(True)),
        *("subject", "cluster", "failure_class", "classes", "inferred", "message"),
        source=pl.lit("scale_up"),
        at="joined_at",
        anchor_at="joined_at",
        failed=pl.lit(True),
    )


def with_own_classes(signals: pl.DataFrame) -> pl.DataFrame:
    """Reclassify CapacityIsNotFound as `no_matching_node_group`, for requests that no queue manages."""
    is_unmet = _is_request & _NOT_FOUND
    unmet = pl.when(is_unmet).then(pl.lit("no_matching_node_group"))
    return signals.with_columns(
        failure_class=unmet.otherwise("failure_class"),
        classes=unmet.otherwise("classes"),
        inferred=pl.col("inferred") | is_unmet,
    )


def awaited(inputs: Inputs, moments: pl.DataFrame) -> pl.Series:
    """For each pod and time `at`, the name of its ProvisioningRequest, or null if that was already
    provisioned."""
    if moments["provisioning_request"].is_null().all():
        return moments["provisioning_request"]
    states = (
        inputs["adapter_objects"]
        .filter(_is_request)
        .select(
            *("cluster", "namespace", "valid_from"),
            provisioning_request="name",
            is_served=pl.col("conditions").str.contains(r"(?m)^Provisioned\tTrue\t"),
        )
    )
    found = as_of(
        moments.select(*_REQUEST, "at").with_row_index(), states, by=_REQUEST, at="at", on="valid_from"
    )
    pending = pl.when(~pl.col("is_served").fill_null(False)).then("provisioning_request")
    return found.sort("index").select(pending).to_series()
