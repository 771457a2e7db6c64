"""Describes each pod by its owners, team and node, and says how its wait ended and whether it counts."""

import re

import polars as pl

from whypending.analytics import queues
from whypending.analytics.columns import Columns
from whypending.analytics.config import SILENCE
from whypending.analytics.facts import JOB_KINDS, POD_GROUP
from whypending.analytics.frames import as_of, run
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import deployments, retries
from whypending.analytics.link.replacements import with_chains
from whypending.analytics.observe.owners import gang
from whypending.analytics.observe.unrecorded import TAINT_EVICTION
from whypending.analytics.providers import is_provider_pod, label, requested_gpu_model
from whypending.analytics.schemas import POD_DESCRIPTIONS

# `silent_at` is when a pod that is known from events alone will count as gone.
DESCRIBED = Columns(
    "gates",
    times="first_at bound_by started_at silent_at",
    flags="has_record prebound troubled forced has_native_group is_unjudged is_failed_try",
    extends=POD_DESCRIPTIONS,
)
_OF_OWNERS = ["workload_kind", "workload", "workload_uid", "gang", "queue", "team", "kept_labels"]
_OF_NODE = ["node_pool", "zone", "instance_type", "gpu_model", "spot"]
_STORED = [*_OF_OWNERS, *_OF_NODE, "wait_id", "wait_started_at", "attempt", "replaced", "node"]
_PAUSE_IMAGE = r"(?:^|/)(?:[\w-]*-)?pause(?:-\w+)?(?:[:@]|$)"
_LAST_JOB = pl.when(pl.col("top_kind").is_in(JOB_KINDS)).then(gang("top_kind", "top")).otherwise("job")


def describe(inputs: Inputs) -> pl.DataFrame:
    """The pods in scope."""
    if inputs.pods.is_empty():
        return DESCRIBED.empty()
    pods = deployments.with_uids(inputs, _with_owners(inputs, inputs.pods))
    pods = _with_node(inputs, with_team_and_labels(inputs, pods, "first_at"))
    stored = inputs.pod_descriptions.select("subject", pl.col(_STORED).name.prefix("stored_"))
    # Owners and nodes from before the window are not loaded, so keep the stored values that were derived from
    # them.
    was_stored, since = pl.col("stored_wait_id").is_not_null(), inputs.of_cluster("since")
    is_old = was_stored & (pl.col("first_at") < since)
    was_bound = was_stored & (pl.col("bound_by") < since) & (pl.col("stored_node") == pl.col("node"))
    alone = {
        "wait_id": pl.col("pod_uid"),
        "wait_started_at": pl.col("queued_at"),
        "attempt": pl.lit(1, pl.Int64),
    }
    of_its_start = {name: pl.col(name) for name in _OF_OWNERS} | alone
    silent_at = (
        pl.when(~pl.col("has_record") & pl.coalesce("bound_by", "ended_at").is_null()).then("last_heard_at")
        + SILENCE
    )
    fell_silent = (silent_at <= inputs.of_cluster("clock")).fill_null(False)
    ended = pl.coalesce("bound_by", "ended_at", pl.when(fell_silent).then("last_heard_at"))
    pods = run(
        pods.lazy()
        .join(stored.lazy(), on="subject", how="left")
        .join(inputs["scope"].lazy().select("subject", "troubled", "forced"), on="subject", how="left")
        .with_columns(
            *(pl.when(was_bound).then(f"stored_{name}").otherwise(name).alias(name) for name in _OF_NODE),
            **{
                name: pl.when(is_old).then(f"stored_{name}").otherwise(own)
                for name, own in of_its_start.items()
            },
            is_old=is_old,
            is_failed_try=retries.is_failed_try(),
            has_native_group=pl.col("pod_group").is_not_null()
            & (pl.col("scheduler") == "default-scheduler")
            & ~pl.col("labels").str.contains_any([it.group_key for it in queues.QUEUES if it.group_key]),
            replaced=pl.when(pl.col("ended_at") < since).then("stored_replaced"),
            silent_at=pl.when(~fell_silent).then(silent_at),
            wait_ended_at=ended,
            outcome=pl.when(pl.col("bound_by").is_not_null())
            .then(pl.lit("scheduled"))
            .when(ended.is_not_null())
            .then(pl.lit("abandoned"))
            .otherwise(pl.lit("pending")),
            requested_gpu_model=requested_gpu_model(pl.col("selector"), pl.col("affinity")),
            excluded_reason=_excluded_reason(inputs),
        )
    )
    pods = with_chains(pods)
    return DESCRIBED.pick(pods.drop_nulls("forced") if pods["forced"].has_nulls() else pods)


def own_faults(inputs: Inputs, subjects: pl.Series) -> pl.DataFrame:
    """The pods' faults, without the taint manager's event if pods were watched: their status reports the
    eviction."""
    faults = inputs.of("faults", subjects)
    if TAINT_EVICTION not in faults["reason"]:
        return faults
    is_echo = (pl.col("reason") == TAINT_EVICTION) & pl.col("uid").is_null()
    return faults.filter(
        ~(is_echo & (inputs.of_cluster("pods_watched_since") <= pl.col("at"))).fill_null(False)
    )


def _with_owners(inputs: Inputs, pods: pl.DataFrame) -> pl.DataFrame:
    """Follow owners as far as they are on record: Job, JobSet or MPIJob, and then whatever owns that."""
    nothing = pl.lit(None, pl.String)
    query = pods.lazy().with_columns(
        family=pl.struct("cluster", "namespace", "workload_kind", "workload", "role").hash(),
        has_family=pl.col("workload").is_not_null(),
        top_kind="owner_kind",
        top="owner_name",
        top_uid="owner_uid",
        queue=nothing,
        job=nothing,
    )
    uids = pods["owner_uid"]
    for _ in range(2):
        if (owners := inputs.of("first_states", uids)).is_empty():
            break
        above = owners.filter(~pl.col("kind").is_in(queues.kinds())).select(
            "cluster",
            top_uid="uid",
            up_kind="owner_kind",
            up="owner_name",
            up_uid="owner_uid",
            up_queue="queue",
        )
        uids = above["up_uid"]
        query = (
            query.join(above.lazy(), on=["cluster", "top_uid"], how="left")
            .with_columns(
                job=_LAST_JOB,
                top_kind=pl.coalesce("up_kind", "top_kind"),
                top=pl.coalesce("up", "top"),
                top_uid=pl.coalesce("up_uid", "top_uid"),
                queue=pl.coalesce("up_queue", "queue"),
            )
            .drop("up_kind", "up", "up_uid", "up_queue")
        )
    climbed, labels = pl.col("top_uid").ne_missing(pl.col("owner_uid")), pl.col("labels")
    kind = pl.col("workload_kind")
    return run(
        query.with_columns(
            workload_kind=pl.when(climbed).then("top_kind").otherwise(kind),
            workload=pl.when(climbed).then("top").otherwise("workload"),
        ).with_columns(
            workload_uid=pl.coalesce(
                pl.when(pl.col("top_kind") == kind).then("top_uid"),
                label(pl.when(kind == "JobSet").then(labels), "jobset.sigs.k8s.io/jobset-uid"),
            ),
            gang=pl.coalesce(
                pl.when(kind == "CronJob").then(_LAST_JOB).otherwise(gang(kind, "workload")),
                gang(pl.lit(POD_GROUP), "pod_group"),
            ),
            queue=pl.coalesce(
                "queue", *(label(labels, key) for it in queues.QUEUES for key in it.queue_labels)
            ),
        )
    )


def with_team_and_labels(inputs: Inputs, rows: pl.DataFrame, at: str) -> pl.DataFrame:
    """Each label is the row's own, else its namespace's at the time. A team's default is the namespace."""
    settings, labels = inputs.config.settings.analysis, pl.col("labels")
    team, kept = pl.col("namespace"), pl.lit(None, pl.String)
    is_labelled = settings.team_label or settings.keep_labels
    if is_labelled and (namespaces := inputs.of("namespaces", rows["namespace"])).height:
        outer = namespaces.select("cluster", namespace="name", labelled_at="valid_from", outer_labels=labels)
        rows = as_of(rows, outer, by=["cluster", "namespace"], at=at, on="labelled_at").drop("labelled_at")
        # `label` returns the first match, so the row's own label wins over its namespace's.
        labels = pl.concat_str(labels, "outer_labels", separator=",", ignore_nulls=True)
    if settings.team_label:
        team = pl.coalesce(label(labels, settings.team_label), team)
    if settings.keep_labels:
        pairs = (
            labels.str.extract(f"(?:^|,)({re.escape(key)}=[^,]*)") for key in sorted({*settings.keep_labels})
        )
        kept = pl.concat_str(pairs, separator=",", ignore_nulls=True).replace("", None)
    return rows.with_columns(team=team, kept_labels=kept).drop("outer_labels", strict=False)


def _with_node(inputs: Inputs, pods: pl.DataFrame) -> pl.DataFrame:
    """Add each pod's node details.

    A node's name can be reused, so take the last one registered before the binding.
    """
    name = ["cluster", "node"]
    nodes = inputs.nodes_of(pods, "node_places")
    is_reused = nodes["subject"].is_duplicated()
    placed = pods.join(nodes[[*name, *_OF_NODE]].filter(~is_reused), on=name, how="left")
    if not is_reused.any():
        return placed
    reused = nodes.filter(is_reused).select(*name, "registered_at", "node_uid", *_OF_NODE)
    bindings = pods.select("subject", *name, "bound_by").join(reused, on=name, how="semi")
    found = as_of(bindings, reused, by=name, at="bound_by", on="registered_at")
    return placed.update(found.select("subject", *_OF_NODE), on="subject")


def _excluded_reason(inputs: Inputs) -> pl.Expr:
    placeholder = pl.col("image").str.contains(_PAUSE_IMAGE) & (pl.col("priority") < 0)
    if selector := inputs.config.settings.analysis.placeholder_selector:
        key, _, value = selector.partition("=")
        placeholder |= label(pl.col("labels"), key) == value
    watched_since = inputs.of_cluster("pods_watched_since").dt.truncate("1s")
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
