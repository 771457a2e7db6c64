"""Describes each pod by its owners, team and node, and says how its wait ended and whether it counts."""

import polars as pl

from whypending.analytics.config import SILENCE
from whypending.analytics.correlating.replacements import with_chains
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.facts import JOB_KINDS
from whypending.analytics.frames import as_of
from whypending.analytics.providers import is_provider_pod, label, requested_gpu_model

_OF_OWNERS = ["workload_kind", "workload", "workload_uid", "gang", "queue", "team"]
_OF_NODE = ["node_pool", "zone", "instance_type", "gpu_model", "spot"]
_STORED = [*_OF_OWNERS, *_OF_NODE, "wait_id", "wait_started_at", "attempt", "replaced", "node"]
_PAUSE_IMAGE = r"(?:^|/)(?:[\w-]*-)?pause(?:-\w+)?(?:[:@]|$)"


def gang(kind: str | pl.Expr, name: str | pl.Expr) -> pl.Expr:
    """Names a job so that its pods, its Workload and the job itself agree."""
    return pl.concat_str("namespace", kind, name, separator="/")


def describe(scene: Scene) -> pl.DataFrame:
    stored = scene["pod_waits"].select("subject", pl.col(_STORED).name.prefix("stored_"))
    pods = (
        scene["pod_lives"]
        .with_columns(family_kind="workload_kind", family="workload")
        .join(stored, on="subject", how="left")
    )
    pods = _with_node(scene, with_team(scene, _with_owners(scene, pods), "first_at"))
    # The surroundings of a moment before the window are not at hand, so what was drawn from them stands.
    was_stored, since = pl.col("stored_wait_id").is_not_null(), scene.of_cluster("since")
    old_owners = was_stored & (pl.col("first_at") < since)
    old_node = was_stored & (pl.col("bound_by") < since) & (pl.col("stored_node") == pl.col("node"))
    pods = pods.with_columns(
        *(pl.when(old_owners).then(f"stored_{name}").otherwise(name).alias(name) for name in _OF_OWNERS),
        *(pl.when(old_node).then(f"stored_{name}").otherwise(name).alias(name) for name in _OF_NODE),
    )

    unheard = ~pl.col("has_record") & pl.col("bound_by").is_null()
    fell_silent = unheard & scene.has_passed(pods.filter(unheard), pl.col("last_heard_at") + SILENCE)
    ended = pl.coalesce("bound_by", "ended_at", pl.when(fell_silent).then("last_heard_at"))
    return (
        with_chains(scene, pods)
        .with_columns(
            wait_ended_at=ended,
            outcome=pl.when(pl.col("bound_by").is_not_null())
            .then(pl.lit("scheduled"))
            .when(ended.is_not_null())
            .then(pl.lit("abandoned"))
            .otherwise(pl.lit("pending")),
            requested_gpu_model=requested_gpu_model(pl.col("selector"), pl.col("affinity")),
            excluded_reason=_excluded_reason(scene),
        )
        .drop(pl.selectors.starts_with("stored_"))
    )


def _with_owners(scene: Scene, pods: pl.DataFrame) -> pl.DataFrame:
    """Follow owners as far as they are on record: Job, JobSet or MPIJob, and then whatever owns that."""
    owners = (
        scene["object_states"]
        .filter(pl.col("kind") != "Workload")
        .sort("valid_from")
        .unique(["cluster", "uid"], keep="first")
    )
    pods = pods.with_columns(
        top_kind="owner_kind",
        top="owner_name",
        top_uid="owner_uid",
        queue=pl.lit(None, pl.String),
        job=pl.lit(None, pl.String),
    )
    for _ in range(2 if owners.height else 0):
        above = owners.select(
            "cluster",
            top_uid="uid",
            up_kind="owner_kind",
            up="owner_name",
            up_uid="owner_uid",
            up_queue="queue",
        )
        pods = (
            pods.join(above, on=["cluster", "top_uid"], how="left")
            .with_columns(
                job=pl.when(pl.col("top_kind").is_in(JOB_KINDS))
                .then(gang("top_kind", "top"))
                .otherwise("job"),
                top_kind=pl.coalesce("up_kind", "top_kind"),
                top=pl.coalesce("up", "top"),
                top_uid=pl.coalesce("up_uid", "top_uid"),
                queue=pl.coalesce("up_queue", "queue"),
            )
            .drop("up_kind", "up", "up_uid", "up_queue")
        )
    climbed = pl.col("top_uid").ne_missing(pl.col("owner_uid"))
    labels = pl.col("labels")
    return pods.with_columns(
        workload_kind=pl.when(climbed).then("top_kind").otherwise("workload_kind"),
        workload=pl.when(climbed).then("top").otherwise("workload"),
    ).with_columns(
        workload_uid=pl.coalesce(
            pl.when(pl.col("top_kind") == pl.col("workload_kind")).then("top_uid"),
            label(pl.when(pl.col("workload_kind") == "JobSet").then(labels), "jobset.sigs.k8s.io/jobset-uid"),
        ),
        gang=pl.when(pl.col("workload_kind") == "CronJob")
        .then("job")
        .otherwise(gang("workload_kind", "workload")),
        queue=pl.coalesce(
            "queue", *(label(labels, f"kueue.x-k8s.io/{key}") for key in ("local-queue-name", "queue-name"))
        ),
    )


def with_team(scene: Scene, rows: pl.DataFrame, at: str) -> pl.DataFrame:
    """The configured label of each row, else of its namespace at the time, else the namespace itself."""
    key = scene.config.settings.analysis.team_label
    if not key:
        return rows.with_columns(team="namespace")
    namespaces = (
        scene["object_states"]
        .filter(pl.col("kind") == "Namespace")
        .select(
            "cluster", namespace="name", labelled_at="valid_from", namespace_team=label(pl.col("labels"), key)
        )
    )
    found = as_of(rows, namespaces, by=["cluster", "namespace"], at=at, on="labelled_at")
    team = pl.coalesce(label(pl.col("labels"), key), "namespace_team", "namespace")
    return found.with_columns(team=team).drop("labelled_at", "namespace_team")


def _with_node(scene: Scene, pods: pl.DataFrame) -> pl.DataFrame:
    """A name can be used again, so the node is the last of that name to have registered by the binding."""
    nodes = scene["nodes"].sort("cluster", "node", "registered_at", "node_uid").with_row_index("place")
    lives = nodes.select(
        "cluster", "node", "place", "registered_at", only=pl.len().over("cluster", "node") == 1
    )
    placed = pods.join(
        lives.filter("only").select("cluster", "node", "place"),
        on=["cluster", "node"],
        how="left",
        maintain_order="left",
    )
    reused = lives.filter(~pl.col("only")).drop("only")
    if reused.height:
        bindings = pods.select("subject", "cluster", "node", "bound_by").join(
            reused, on=["cluster", "node"], how="semi"
        )
        found = as_of(bindings, reused, by=["cluster", "node"], at="bound_by", on="registered_at")
        placed = placed.update(found.select("subject", "place"), on="subject")
    return placed.drop("place").hstack(nodes.select(pl.col(_OF_NODE).gather(placed["place"])))


def _excluded_reason(scene: Scene) -> pl.Expr:
    placeholder = pl.col("image").str.contains(_PAUSE_IMAGE) & (pl.col("priority") < 0)
    if selector := scene.config.settings.analysis.placeholder_selector:
        key, _, value = selector.partition("=")
        placeholder |= label(pl.col("labels"), key) == value
    watched_since = scene.of_cluster("watched_since").dt.truncate("1s")
    reasons = {
        "no_pod_record": ~pl.col("has_record"),
        "daemonset": pl.col("owner_kind") == "DaemonSet",
        "prebound": pl.col("prebound"),
        "placeholder": placeholder,
        "provider_system": is_provider_pod(pl.col("namespace"), pl.col("labels")),
        "before_coverage": pl.col("watched")
        & pl.col("bound_by").is_not_null()
        & (pl.col("bound_by") < watched_since).fill_null(True),
    }
    return pl.coalesce(pl.when(test).then(pl.lit(reason)) for reason, test in reasons.items())
