"""Says whom each subject's rows are about: a pod, a queued job under its owner, or any other object."""

import polars as pl

from whypending.analytics.correlating.findings import WHO
from whypending.analytics.correlating.pods import gang, with_team
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.facts import JOB_KINDS
from whypending.analytics.frames import stack


def pods(described: pl.DataFrame) -> pl.DataFrame:
    rows = described.with_columns(
        kind=pl.lit("Pod"),
        name="pod",
        uid="pod_uid",
        pod_pool="node_pool",
        gpu_model=pl.coalesce("requested_gpu_model", "gpu_model"),
        placed_at="wait_ended_at",
        # Without the moment of binding, how long it took is not known.
        created_at=pl.when(pl.col("bound_by").is_null() | pl.col("scheduled_at").is_not_null()).then(
            "created_at"
        ),
        chained=(pl.col("attempt") > 1) | pl.col("replaced"),
    )
    return stack([rows], WHO)


def jobs(scene: Scene, attempts: pl.DataFrame) -> pl.DataFrame:
    """A row for each admission attempt, with `submitted_at` and `attempt` beside the columns of `WHO`."""
    labels = (
        scene["object_states"]
        .sort("valid_from")
        .unique(["cluster", "uid"], keep="first")
        .select("cluster", "labels", workload_uid="uid")
    )
    rows = attempts.join(labels, on=["cluster", "workload_uid"], how="left")
    rows = with_team(
        scene, rows.with_columns(created_at=pl.col("submitted_at").min().over("subject", "uid")), "created_at"
    ).with_columns(
        kind="workload_kind",
        name="workload",
        uid="workload_uid",
        gang=gang("workload_kind", "workload"),
        gpu_model="requested_gpu_model",
        placed_at=pl.coalesce("admitted_at", "ended_at"),
        has_record=pl.lit(True),
        chained=pl.lit(False),
    )
    return stack([rows], WHO).with_columns(rows["submitted_at"])


def others(scene: Scene, faults: pl.DataFrame) -> pl.DataFrame:
    """Objects that have faults and do not wait: nodes, claims, Services, controllers."""
    named = (
        faults.filter(pl.col("kind") != "Pod")
        .sort("at", "uid")
        .group_by("subject")
        .agg(
            pl.col("cluster", "kind", "namespace", "name").last(),
            pl.col("uid").drop_nulls().last(),
            at=pl.col("at").first(),
        )
    )
    states = (
        scene["object_states"]
        .filter(pl.col("kind") != "EndpointSlice")
        .sort("valid_from", "uid")
        .group_by("subject")
        .agg(pl.col("labels", "owner_kind", "owner_name", "gpus").last())
    )
    nodes = (
        scene["nodes"]
        .sort("registered_at")
        .group_by("subject")
        .agg(pl.col("node_pool", "gpu_model", "gpus").last())
    )
    kind = pl.col("kind")
    rows = with_team(
        scene,
        named.join(states, on="subject", how="left").join(nodes, on="subject", how="left", suffix="_of_node"),
        "at",
    )
    is_workload = kind.is_in([*JOB_KINDS, "ReplicaSet", "StatefulSet", "DaemonSet", "Deployment"])
    rows = rows.with_columns(
        namespace=pl.when(kind != "Node").then("namespace"),
        team=pl.when(kind != "Node").then("team"),
        node=pl.when(kind == "Node").then("name"),
        pod_pool="node_pool",
        gpus=pl.coalesce("gpus", "gpus_of_node"),
        workload_kind=pl.when(is_workload).then(pl.coalesce("owner_kind", kind)),
        workload=pl.when(is_workload).then(pl.coalesce("owner_name", "name")),
        has_record=pl.lit(True),
    ).with_columns(
        gang=pl.when(pl.col("workload_kind") == "CronJob")
        .then(gang("kind", "name"))
        .otherwise(gang("workload_kind", "workload"))
    )
    return stack([rows], WHO)


def of_scale_ups(scale_ups: pl.DataFrame) -> pl.DataFrame:
    """A failed scale-up as a failure of its group. Its id is its subject."""
    return scale_ups.filter(pl.col("failure_class").is_not_null()).select(
        "cluster",
        "failure_class",
        "inferred",
        "message",
        "scale_up_id",
        "node_group",
        "node_pool",
        "ended_at",
        subject="scale_up_id",
        kind=pl.lit("NodeGroup"),
        name="node_group",
        uid="scale_up_id",
        first_seen="triggered_at",
        last_seen="ended_at",
        wait_seconds=pl.lit(0.0),
        waited=pl.lit(False),
        has_record=pl.lit(True),
    )
