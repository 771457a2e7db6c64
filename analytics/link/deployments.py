"""A ReplicaSet owns pods and is told when they are refused, and people know it by its Deployment."""

import polars as pl

from whypending.analytics.facts import subject_of
from whypending.analytics.frames import as_of, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import SIGNALS

# The hash of a pod template has no vowels. Before 1.8 it was a number.
TEMPLATE_HASH = "-(?:[bcdfghjklmnpqrstvwxz2-9]{6,10}|[0-9]{8,10})"
IS_REFUSED = pl.col("conditions").str.contains("(?m)^ReplicaFailure\tTrue\t")


def own_object() -> pl.Expr:
    """Over rows that are `rolled_up`, the subject that has the object's record."""
    return pl.when(pl.col("kind") == "Deployment").then(subject_of("Deployment", "name")).otherwise("subject")


def with_uids(inputs: Inputs, pods: pl.DataFrame) -> pl.DataFrame:
    """A pod names only its ReplicaSet. Its Deployment is the last of that name to be created before it."""
    if "Deployment" not in pods["workload_kind"]:
        return pods
    own = pl.when(pl.col("workload_kind") == "Deployment").then(subject_of("Deployment", "workload"))
    pods = pods.with_columns(deployment=own)
    if (known := inputs.of("deployments", pods["deployment"])).is_empty():
        return pods
    known = known.select(deployment="subject", deployment_uid="uid", deployed_at="valid_from")
    found = as_of(pods, known, by="deployment", at="first_at", on="deployed_at")
    return found.with_columns(workload_uid=pl.coalesce("workload_uid", "deployment_uid"))


def rolled_up(inputs: Inputs, faults: pl.DataFrame) -> pl.DataFrame:
    """The faults under their Deployment's name. They end when that no longer reports a refusal."""
    if "ReplicaSet" not in faults["kind"]:
        return faults
    name = pl.when(pl.col("kind") == "ReplicaSet").then(pl.col("name").str.extract(f"^(.+){TEMPLATE_HASH}$"))
    faults = faults.with_columns(deployment=subject_of("Deployment", name), its_name=name)
    is_refused = IS_REFUSED.fill_null(True)
    deployments = (
        inputs.of("object_states", faults["deployment"])
        .sort("valid_from", or_never("valid_to"))
        .group_by(deployment="subject")
        .agg(
            its_uid=pl.col("uid").last(),
            is_clear=(~is_refused | pl.col("valid_to").is_not_null()).last(),
            cleared_at=pl.col("valid_to").filter(is_refused).max(),
        )
    )
    is_rolled_up, cleared_at = pl.col("deployment").is_not_null(), pl.max_horizontal("at", "cleared_at")
    return SIGNALS.pick(
        faults.join(deployments, on="deployment", how="left"),
        kind=pl.when(is_rolled_up).then(pl.lit("Deployment")).otherwise("kind"),
        name=pl.coalesce("its_name", "name"),
        uid=pl.when(is_rolled_up).then("its_uid").otherwise("uid"),
        until=pl.min_horizontal("until", pl.when("is_clear").then(cleared_at)),
    )
