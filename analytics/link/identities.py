"""The name, team and workload to store with each subject: a pod, a queued job, or any other object."""

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.facts import JOB_KINDS
from whypending.analytics.inputs import Inputs
from whypending.analytics.link.deployments import own_object
from whypending.analytics.link.pods import with_team_and_labels
from whypending.analytics.observe.objects import PARTS
from whypending.analytics.observe.owners import gang
from whypending.analytics.schemas import SUBJECT

# `own_pool` is the pool of the subject's node. `created_at` and `placed_at` bound its wait, if that is known.
# A job has a row for each admission, from its `submitted_at`.
IDENTITIES = Columns(
    "kind namespace name uid node? team workload_kind workload workload_uid? gang queue? cluster_queue? "
    "wait_id? image? gpu_resource? gpu_model own_pool? excluded_reason? kept_labels",
    times="created_at? placed_at? submitted_at?",
    flags="has_record chained?",
    counts="gpus",
    extends=SUBJECT,
)
_CONTROLLERS = [*JOB_KINDS, "ReplicaSet", "StatefulSet", "DaemonSet", "Deployment"]
_OF_WORKLOAD = (
    "subject",
    "cluster",
    "namespace",
    "team",
    "workload_kind",
    "workload",
    "workload_uid",
    "gang",
    "kept_labels",
)


def of_pods(described: pl.DataFrame) -> pl.DataFrame:
    # If the pod was bound at an unknown time, leave `created_at` null so that no wait is computed from it.
    is_timed = pl.col("bound_by").is_null() | pl.col("scheduled_at").is_not_null()
    return IDENTITIES.select(
        described,
        *(*_OF_WORKLOAD, "node", "queue", "wait_id", "image", "gpu_resource", "excluded_reason"),
        *("has_record", "gpus"),
        kind=pl.lit("Pod"),
        name="pod",
        uid="pod_uid",
        own_pool="node_pool",
        gpu_model=pl.coalesce("requested_gpu_model", "gpu_model"),
        created_at=pl.when(is_timed).then("created_at"),
        placed_at="wait_ended_at",
        chained=(pl.col("attempt") > 1) | pl.col("replaced"),
    )


def of_jobs(inputs: Inputs, admissions: pl.DataFrame) -> pl.DataFrame:
    if admissions.is_empty():
        return IDENTITIES.empty()
    labels = inputs.of("first_states", admissions["workload_uid"]).select(
        "cluster", "labels", workload_uid="uid"
    )
    rows = admissions.join(labels, on=["cluster", "workload_uid"], how="left")
    rows = rows.with_columns(created_at=pl.col("submitted_at").min().over("subject", "uid"))
    return IDENTITIES.select(
        with_team_and_labels(inputs, rows, "created_at"),
        *(*_OF_WORKLOAD, "queue", "cluster_queue", "gpus", "created_at", "submitted_at"),
        kind="workload_kind",
        name="workload",
        uid="workload_uid",
        gpu_model="requested_gpu_model",
        placed_at=pl.coalesce("admitted_at", "ended_at"),
        has_record=pl.lit(True),
        chained=pl.lit(False),
    )


def of_others(inputs: Inputs, faults: pl.DataFrame) -> pl.DataFrame:
    """Objects that have faults and do not wait: nodes, volume claims, Services, controllers."""
    if faults.is_empty():
        return IDENTITIES.empty()
    routine = inputs.catalogue.where(lambda traits: traits.is_routine_on_nodes)
    named = (
        faults.sort(~pl.col("failure_class").is_in(routine), "at", "uid")
        .group_by("subject")
        .agg(
            pl.col("cluster", "kind", "namespace", "name").last(),
            pl.col("uid").drop_nulls().last(),
            pl.min("at"),
        )
    )
    named = named.with_columns(object=own_object())
    objects = inputs.of("object_states", named["object"])
    nodes = inputs.of("node_lives", named["subject"])
    states = objects.filter(~pl.col("kind").is_in(PARTS)).sort("valid_from", "uid").group_by(object="subject")
    rows = named.join(
        states.agg(pl.col("labels", "owner_kind", "owner_name", "owner_uid", "gpus", "queue").last()),
        on="object",
        how="left",
    ).join(
        nodes.sort("registered_at").group_by("subject").agg(pl.col("node_pool", "gpu_model", "gpus").last()),
        on="subject",
        how="left",
        suffix="_of_node",
    )
    kind = pl.col("kind")
    workload_kind = pl.when(kind.is_in(_CONTROLLERS)).then(pl.coalesce("owner_kind", kind))
    workload = pl.when(kind.is_in(_CONTROLLERS)).then(pl.coalesce("owner_name", "name"))
    on_record = pl.concat([objects["subject"], nodes["subject"]]).implode()
    return IDENTITIES.select(
        with_team_and_labels(inputs, rows, "at"),
        *("subject", "cluster", "kind", "name", "uid", "gpu_model", "kept_labels"),
        namespace=pl.when(kind != "Node").then("namespace"),
        team=pl.when(kind != "Node").then("team"),
        node=pl.when(kind == "Node").then("name"),
        own_pool="node_pool",
        gpus=pl.coalesce("gpus", "gpus_of_node"),
        workload_kind=workload_kind,
        workload=workload,
        workload_uid=pl.when(kind.is_in(_CONTROLLERS)).then(pl.coalesce("owner_uid", "uid")),
        queue=pl.when(kind.is_in(_CONTROLLERS)).then("queue"),
        chained=pl.lit(False),
        gang=pl.when(workload_kind == "CronJob")
        .then(gang(kind, "name"))
        .otherwise(gang(workload_kind, workload)),
        # The autoscaler attaches its own events to its status ConfigMap, so that is not an unknown object in
        # trouble.
        has_record=pl.col("subject").is_in(on_record) | (kind == "ConfigMap"),
    )
