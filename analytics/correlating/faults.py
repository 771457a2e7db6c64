"""Episodes of one class on one object, and which fault explains which."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import BACKOFF, SILENCE
from whypending.analytics.correlating.scene import CLAIMS, Scene
from whypending.analytics.frames import FOREVER, between, or_never, previous, stack
from whypending.model.providers import DEVICE_PLUGIN_COMPANION, PLUGIN_OR_DRIVER

# Cloud, then node, kubelet and container: each can explain those after it. Users' own classes go at `None`.
_PRECEDENCE = [
    "spot_preemption", "gpu_hardware_fault", "node_drained", "node_shutdown", "node_lost", "node_never_ready",
    "pod_preempted", "node_pressure_eviction", "gpu_driver_incompatible", "gpu_device_plugin_missing",
    "device_allocation_failed", "ip_exhausted", "container_config_error", "volume_zone_conflict",
    "pvc_unbound", "image_pull_failed", "volume_mount_failed", "sandbox_failed",
    None,
    "cuda_oom", "shm_exhausted", "oom_killed", "nccl_error", "probe_failed",
    "crash_loop", "pods_ready_timeout", "job_failed", "unknown",
]  # fmt: skip
# These mean "for no other cause on record".
LAST_RESORTS = ["crash_loop", "pods_ready_timeout", "job_failed", "unknown"]
# Faults this close together are one story.
NEARBY = timedelta(minutes=10)

_EXPLAINED_BY_NODE = {
    "spot_preemption": ["node_drained", "node_shutdown", "node_lost"],
    "node_drained": ["node_shutdown", "node_lost"],
    "gpu_hardware_fault": ["crash_loop", "nccl_error", "device_allocation_failed", "node_drained"],
    "gpu_device_plugin_missing": ["device_allocation_failed"],
}


def rank() -> pl.Expr:
    ranks = {name: place for place, name in enumerate(_PRECEDENCE) if name}
    return pl.col("failure_class").replace_strict(
        ranks, default=_PRECEDENCE.index(None), return_dtype=pl.Int64
    )


def of_pods_and_others(scene: Scene) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The faults of pods, and of everything else, less what is no fault where more is on record."""
    rows = scene.signals("fault")
    on_record = pl.concat(
        [
            scene["pod_lives"].filter("has_record")["subject"],
            scene["nodes"]["subject"],
            scene["object_states"]["subject"],
        ]
    )
    cause, kind = pl.col("failure_class"), pl.col("kind")
    # A probe may fail for as long as a model loads. It matters once it restarts the container.
    # Printed text does not show that, so there a failing liveness probe is enough.
    printed = scene["pod_lives"].filter(pl.col("created_at").is_null())["subject"].implode()
    shown_enough = pl.col("subject").is_in(printed) & pl.col("message").str.contains("(?i)liveness")
    mere_probe = (cause == "probe_failed") & pl.col("vague") & ~shown_enough
    harmless = (mere_probe & mere_probe.all().over("subject")) | is_routine()
    rows = rows.filter(
        ~(harmless & (pl.col("subject").is_in(on_record.implode()) | (kind == "ConfigMap"))),
        # A ProvisioningRequest speaks through its Workload.
        kind != "ProvisioningRequest",
    )
    return rows.filter(kind == "Pod"), rows.filter(kind != "Pod")


def is_routine() -> pl.Expr:
    """Nodes are cordoned and drained all the time. That is a failure only of the pods that it evicts."""
    return pl.col("failure_class").is_in(["node_drained", "node_unavailable"]) & (pl.col("kind") != "Pod")


def from_nodes(scene: Scene) -> pl.DataFrame:
    """Revise a pod's fault by what was happening to its node. A pod's own status names only the mechanism."""
    revisable = {name for names in _EXPLAINED_BY_NODE.values() for name in names}
    faults = scene.signals("fault")
    hit = faults.filter(
        pl.col("kind") == "Pod", pl.col("failure_class").is_in(revisable), scene.redrawn("at")
    )
    if hit.is_empty():
        return CLAIMS.to_frame()
    daemon = pl.when(pl.col("owner_kind") == "DaemonSet").then("owner_name").str
    provides_gpus = daemon.contains(PLUGIN_OR_DRIVER) & ~daemon.contains(DEVICE_PLUGIN_COMPANION)
    hit = hit.select("subject", "cluster", "at", "reason", own="failure_class").join(
        scene.troubled_pods.select("subject", "node", provides_gpus=provides_gpus), on="subject"
    )
    at, own = pl.col("at"), pl.col("own")
    on_nodes = faults.filter(pl.col("kind") == "Node").select(
        "cluster",
        "failure_class",
        "message",
        node="name",
        since="at",
        to=pl.coalesce("until", pl.when("standing").then(FOREVER), pl.col("at") + BACKOFF),
    )
    explains = pl.any_horizontal(
        (pl.col("failure_class") == cause) & own.is_in(names) for cause, names in _EXPLAINED_BY_NODE.items()
    )
    # The plugin's own crashes are what leaves its node without GPUs.
    explains |= (
        (pl.col("failure_class") == "gpu_device_plugin_missing")
        & (own == "crash_loop")
        & pl.col("provides_gpus")
    )
    told = hit.join(on_nodes, on=["cluster", "node"]).filter(
        explains, at.is_between(pl.col("since") - NEARBY, pl.col("to") + NEARBY)
    )
    lives = hit.join(
        scene["nodes"].select("cluster", "node", "spot", "registered_at", "removed_at"),
        on=["cluster", "node"],
    )
    vanished = (own == "node_lost") & (or_never("removed_at") <= at + BACKOFF)
    reclaimed = lives.filter(
        "spot",
        at.is_between("registered_at", or_never("removed_at") + BACKOFF),
        (own == "node_shutdown") | vanished,
    )
    # A spot node that was being drained on purpose was not taken back.
    reclaimed = reclaimed.join(told, on=["subject", "at", "own"], how="anti").with_columns(
        failure_class=pl.lit("spot_preemption")
    )
    return _revisions(pl.concat([told, reclaimed], how="diagonal"))


def from_pods(scene: Scene, of_jobs: pl.DataFrame, of_pods: pl.DataFrame) -> pl.DataFrame:
    """A job that failed or timed out takes the cause that its pods had. Both frames name the `gang`."""
    hit = of_jobs.filter(
        pl.col("failure_class").is_in(["job_failed", "pods_ready_timeout"]), scene.redrawn("at")
    )
    if hit.is_empty():
        return CLAIMS.to_frame()
    hit = hit.select("subject", "cluster", "gang", "at", own="failure_class")
    causes = of_pods.filter(
        ~pl.col("failure_class").is_in([*LAST_RESORTS, "waiting_for_node", "queue_quota_wait"])
    )
    near = between(
        causes.select("cluster", "gang", "failure_class", "message", "waited", "first_seen", "ended_at"),
        hit,
        by=["cluster", "gang"],
        low=pl.col("first_seen"),
        high=or_never("ended_at") + NEARBY,
        on="at",
    )
    # A wait that had ended did not make the job fail later.
    return _revisions(
        near.filter(~pl.col("waited") | (or_never("ended_at") + timedelta(minutes=1) >= pl.col("at")))
    )


def _revisions(rows: pl.DataFrame) -> pl.DataFrame:
    best = rows.sort(rank(), "failure_class", "message").unique(["subject", "at", "own"], keep="first")
    return stack(
        [best.with_columns(link=pl.lit("fault"), anchor_at="at", classes="own", inferred=pl.lit(True))],
        CLAIMS,
    )


def episodes(scene: Scene, faults: pl.DataFrame, claims: pl.DataFrame) -> pl.DataFrame:
    """Join sightings of one class on one object until it has been clear for a while."""
    if faults.is_empty():
        return faults
    faults = faults.filter(
        ~pl.col("due") | scene.has_passed(faults.filter("due"), pl.col("at"), "nodes_clock")
    )
    revisions = claims.filter(pl.col("link") == "fault").select(
        "subject", "at", revised="failure_class", failure_class="classes"
    )
    stuck = (
        scene["subjects"]
        .filter(pl.col("kind") == "Pod")
        .select("subject", stuck=pl.col("active_until").is_null())
    )
    faults = faults.join(revisions, on=["subject", "at", "failure_class"], how="left").join(
        stuck, on="subject", how="left"
    )
    lasts = pl.col("standing") | pl.col("stuck").fill_null(False)
    expiry = pl.col("at") + SILENCE
    expired = scene.has_passed(faults.filter(pl.col("until").is_null(), ~lasts), expiry) & ~lasts
    key = ["subject", "failure_class"]
    marked = faults.with_columns(
        failure_class=pl.coalesce("revised", "failure_class"),
        inferred=pl.col("inferred") | pl.col("revised").is_not_null(),
        vague=pl.col("vague").fill_null(False) & pl.col("revised").is_null(),
        reaches=pl.coalesce("until", pl.when(lasts).then(FOREVER).otherwise(expiry)),
        ends=pl.coalesce("until", pl.when(expired).then("at").otherwise(FOREVER)),
    ).sort(*key, "at", "reason", "message")
    opens = (pl.col("at") > previous(pl.col("reaches").cum_max().over(key), key) + NEARBY).fill_null(True)
    telling = pl.struct(~pl.col("vague"), pl.col("message") != "", "at")
    grouped = marked.group_by(*key, episode=opens.cum_sum()).agg(
        pl.col("cluster", "kind", "namespace", "name").last(),
        pl.col("uid").drop_nulls().last(),
        pl.col("inferred", "vague").all(),
        first_seen=pl.col("at").min(),
        last_seen=pl.col("at").max(),
        ended_at=pl.col("ends").max(),
        message=pl.when(pl.col("message") != "")
        .then("message")
        .otherwise("reason")
        .sort_by(telling, maintain_order=True)
        .last(),
        preemptor=pl.col("message")
        .str.extract(r"Preempted (?:by (?:pod )?(\S*[-/]\S+) on node)")
        .drop_nulls()
        .last(),
        preempting_workload=pl.col("message")
        .str.extract(r"accommodate a workload \(UID: ([\w-]+)")
        .drop_nulls()
        .last(),
    )
    return grouped.with_columns(
        ended_at=pl.when(pl.col("ended_at") < FOREVER).then("ended_at"),
        preempted_by=pl.coalesce("preemptor", "preempting_workload"),
        # A mere symptom ranks after every fault that says more, and before the last resorts.
        rank=rank()
        + pl.when(pl.col("vague") | pl.col("failure_class").is_in(LAST_RESORTS))
        .then(len(_PRECEDENCE))
        .otherwise(0),
    ).drop("episode", "preemptor", "preempting_workload")
