"""Reports ReplicaSets under their Deployment's name, since that is the name that people know."""

import polars as pl

from whypending.analytics.facts import subject_of
from whypending.analytics.frames import as_of, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import SIGNALS

# The hash of a pod template has no vowels. Before 1.8 it was a number.
TEMPLATE_HASH = "-(?:[bcdfghjklmnpqrstvwxz2-9]{6,10}|[0-9]{8,10})"
IS_REFUSED = pl.col("conditions").str.contains("(?m)^ReplicaFailure\tTrue\t")


def own_object() -> pl.Expr:
    """For rows from `rolled_up`, the subject under which the named object itself is stored."""
    return pl.when(pl.col("kind") == "Deployment").then(subject_of("Deployment", "name")).otherwise("subject")


def with_uids(inputs: Inputs, pods: pl.DataFrame) -> pl.DataFrame:
    """Fill in the Deployment's uid, which a pod does not carry: the last one of that name created before
    the pod."""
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
    """Rename ReplicaSets' faults to their Deployment, and end them when its ReplicaFailure condition
    clears."""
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
