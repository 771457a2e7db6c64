"""Kueue. A Workload first gets its quota, then passes its admission checks, and may be evicted."""

from functools import partial

import polars as pl

from whypending.analytics.facts import parse_time
from whypending.analytics.frames import as_of, or_never
from whypending.analytics.providers import label
from whypending.analytics.queues.adapter import FLAVORS, OBSTACLES, Pauses, Queue
from whypending.model.records import PROVISIONING_REQUEST

# Kueue finishes the old slice of an elastic job when it admits the new one.
_ENDED_WELL = ["Succeeded", "WorkloadSliceReplaced"]
_DEACTIVATED = r"(?:Deactivated|InactiveWorkload)\w*"
# In a ClusterQueue's details, a flavor's quota of an accelerator.
_GPU_QUOTA = r"quota\.([^,=/]+)\.[a-z]+\.[a-z]+/[gt]pu="
_type, _is_true, _conditions = pl.col("type"), pl.col("status") == "True", pl.col("conditions")


def _with_state(
    objects: pl.DataFrame, rows: pl.DataFrame, kind: str, key: list[str], **fields: pl.Expr
) -> pl.DataFrame:
    """Add `fields` from the object of this kind that the last column of `key` names, if it existed at the
    time."""
    states = objects.filter(pl.col("kind") == kind, pl.col("valid_from") < or_never("valid_to"))
    states = states.with_columns(pl.col("name").alias(key[-1])).select(
        *key, "valid_from", "valid_to", **fields
    )
    found = as_of(rows, states, by=key, at="at", on="valid_from")
    exists = pl.col("at") < or_never("valid_to")
    return found.with_columns(pl.when(exists).then(name) for name in fields).drop("valid_from", "valid_to")


def _flavors(waiting: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    with_state = partial(_with_state, objects)
    with_gpus = pl.col("details").str.extract_all(_GPU_QUOTA)
    rows = with_state(waiting, "LocalQueue", ["cluster", "namespace", "queue"], feeds=pl.col("cluster_queue"))
    rows = with_state(rows, "ClusterQueue", ["cluster", "feeds"], flavor=with_gpus).explode("flavor")
    rows = rows.with_columns(pl.col("flavor").str.extract(_GPU_QUOTA))
    return FLAVORS.pick(
        with_state(rows, "ResourceFlavor", ["cluster", "flavor"], node_labels=pl.col("selector"))
    )


def _obstacles(waiting: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    with_state = partial(_with_state, objects)
    stopped = pl.when("suspended").then(pl.format("{} {}", "kind", "name"))
    inactive = _conditions.str.extract(r"(?m)^Active\tFalse\t\w*\t[^\t]*\t(.*)$")
    rows = waiting.with_columns(priority_class=label(pl.col("labels"), "kueue.x-k8s.io/priority-class"))
    rows = with_state(
        rows, "LocalQueue", ["cluster", "namespace", "queue"], feeds=pl.col("cluster_queue"), own_stop=stopped
    )
    rows = with_state(
        rows,
        "ClusterQueue",
        ["cluster", "feeds"],
        stopped=stopped,
        inactive=pl.format("ClusterQueue {} is inactive: {}", "name", inactive),
        strict=pl.when(pl.col("queueing_strategy") == "StrictFIFO").then("name"),
    )
    rows = with_state(rows, "WorkloadPriorityClass", ["cluster", "priority_class"], found=pl.col("uid"))
    return OBSTACLES.pick(
        rows,
        stopped=pl.coalesce("own_stop", "stopped"),
        missing_priority_class=pl.when(pl.col("found").is_null()).then("priority_class"),
    )


def _has(condition: str) -> pl.Expr:
    return _conditions.str.contains(f"(?m)^{condition}\t").fill_null(False)


_eviction = _conditions.str.extract_groups(rf"(?m)^Evicted\tTrue\t{_DEACTIVATED}\t([^\t]*)\t(.*)$").struct

ADAPTER = Queue(
    name="kueue",
    kind="Workload",
    step=pl.when(_type == "QuotaReserved")
    .then(pl.when(_is_true).then(pl.lit("reserved")).otherwise(pl.lit("waiting")))
    .when(_is_true & (_type == "Finished"))
    .then(pl.when(pl.col("why").is_in(_ENDED_WELL)).then(pl.lit("succeeded")).otherwise(pl.lit("failed")))
    .when(_is_true)
    .then(_type.replace_strict({"Admitted": "admitted", "Evicted": "evicted"}, default=None)),
    pauses=Pauses(
        # `Evicted` stays true after a reactivation, so it counts only in a paste that lacks the spec.
        is_deactivated=~_has("Finished\tTrue")
        & (
            pl.col("suspended").fill_null(False)
            | _has(f"Requeued\tFalse\t{_DEACTIVATED}")
            | (_has(f"Evicted\tTrue\t{_DEACTIVATED}") & (pl.col("pods").fill_null(0) == 0))
        ),
        is_on_hold=_has("QuotaReserved\tFalse\tOnHold"),
        since=parse_time(
            pl.coalesce(_eviction[0], _conditions.str.extract(r"(?m)^QuotaReserved\tFalse\tOnHold\t([^\t]*)"))
        ),
        message=_eviction[1],
    ),
    group_key="kueue.x-k8s.io/pod-group-name",
    gate="kueue.x-k8s.io/admission",
    passing_gates=("kueue.x-k8s.io/topology",),
    queue_labels=("kueue.x-k8s.io/local-queue-name", "kueue.x-k8s.io/queue-name"),
    check_kinds=(PROVISIONING_REQUEST,),
    back_offs=("PodsReadyTimeout", "AdmissionCheck"),
    echoes=("Stopped",),
    context_kinds=("LocalQueue", "ClusterQueue", "ResourceFlavor", "WorkloadPriorityClass"),
    obstacles=_obstacles,
    flavors=_flavors,
)
