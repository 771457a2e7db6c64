"""ProvisioningRequests, and the pods that consume them. The autoscaler answers the request, not its pods."""

import polars as pl

from whypending.analytics.frames import as_of
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import EVIDENCE, SIGNALS
from whypending.model.records import PROVISIONING_REQUEST

_REQUEST = ["cluster", "namespace", "provisioning_request"]
_is_request = pl.col("kind") == PROVISIONING_REQUEST
# cluster-autoscaler tries again by itself, so beside a queue's other checks this is only a wait.
_NOT_FOUND = pl.col("reason").str.ends_with("/CapacityIsNotFound")


def said_of_consumers(inputs: Inputs, *roles: str) -> pl.DataFrame:
    """The requests' signals as their pods', with `joined_at`: from when the pod was waiting too."""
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
    """For requests that no queue speaks for."""
    is_unmet = _is_request & _NOT_FOUND
    unmet = pl.when(is_unmet).then(pl.lit("no_matching_node_group"))
    return signals.with_columns(
        failure_class=unmet.otherwise("failure_class"),
        classes=unmet.otherwise("classes"),
        inferred=pl.col("inferred") | is_unmet,
    )


def awaited(inputs: Inputs, moments: pl.DataFrame) -> pl.Series:
    """For each pod and moment `at`, the name of its request unless that had been served."""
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
