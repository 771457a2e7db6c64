"""Compares observations before and after a batch, to find from when to recompute and how widely."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from whypending.analytics import autoscalers, queues
from whypending.analytics.frames import Tables, run
from whypending.analytics.observe import scaling
from whypending.model.providers import DRA_DAEMONSET
from whypending.model.records import CLOUD


class Change(NamedTuple):
    """What a batch changed in one cluster. `at` is the earliest time that is affected."""

    at: datetime
    # Nodes, pools, scale-ups or coverage changed, which can affect subjects that have no link to them yet.
    is_shared: bool = False
    # Something changed that comparing evidence would miss: a Namespace, and so teams, or the GPUs from DRA.
    is_forced: bool = False
    # The earliest time at which the GPUs in use or requested changed.
    gpus_at: datetime | None = None

    def __or__(self, other: "Change | None") -> "Change":
        if other is None:
            return self
        gpus_at = min(filter(None, (self.gpus_at, other.gpus_at)), default=None)
        shared, forced = self.is_shared or other.is_shared, self.is_forced or other.is_forced
        return Change(min(self.at, other.at), shared, forced, gpus_at)


class _Compared(NamedTuple):
    # The column with a row's start time, and the time columns whose change matters only from that time on.
    begins: str
    times: list[str]
    # Columns that are not compared: a change to them also moves one of those times, or does not matter.
    ignored: list[str]


_COMPARED = {
    "pod_lives": _Compared(
        "first_at",
        ["queued_at", "scheduled_at", "bound_by", "started_at", "ready_at", "ended_at"],
        [
            *("node", "tolerations", "selector", "affinity", "last_heard_at", "image_pull_seconds"),
            *("phase", "nominated_node", "is_unjudged"),
        ],
    ),
    "signals": _Compared("at", ["until"], []),
    "nodes": _Compared(
        "registered_at",
        ["ready_at", "usable_at", "stuck_at", "removed_at"],
        [
            "end_reason",
            "drain_reason",
            "stuck_class",
            "gpus_ready_at",
            "node_image",
            "kubelet_version",
            "driver_version",
        ],
    ),
    "node_states": _Compared("valid_from", ["valid_to"], []),
    "pool_templates": _Compared("valid_from", ["valid_to"], []),
    # A status that only repeats the last one is no change here. `writer/scope.py` finds the few pods that it
    # affects.
    "autoscaler_states": _Compared("valid_from", [], ["heard_until", "overdue_at"]),
    "object_states": _Compared("valid_from", ["valid_to"], []),
    "admissions": _Compared(
        "submitted_at",
        ["quota_reserved_at", "admitted_at", "evicted_at", "ended_at"],
        ["eviction_reason", "end_reason", "flavor", "cluster_queue"],
    ),
}
COMPARED_TABLES = tuple(_COMPARED)


def find(before: Tables, after: Tables) -> dict[str, Change]:
    """The change in each cluster between the old and the new observations of the same subjects."""
    of_scaling = [
        rows["subject"].filter(rows["role"].is_in(scaling.ROLES))
        for tables in (before, after)
        if (rows := tables.get("signals")) is not None
    ]
    tells_of_scaling = pl.col("subject").is_in(pl.concat([pl.Series(dtype=pl.String), *of_scaling]).implode())
    moments = []
    for table, compared in _COMPARED.items():
        if sides := [tables[table] for tables in (before, after) if table in tables and tables[table].height]:
            effects = _effects(table, tells_of_scaling)
            old, *new = (side.lazy().with_columns(**effects) for side in sides)
            changed = _differences(old, new[0], compared) if new else old.rename({compared.begins: "_at"})
            moments.append(changed.select("cluster", "_at", *effects))
    if not moments:
        return {}
    at = pl.col("_at")
    found = (
        pl.concat(moments, parallel=False)
        .drop_nulls("_at")
        .group_by("cluster")
        .agg(at.min(), pl.col("_shared", "_forced").any(), gpus_at=at.filter("_gpus").min())
    )
    return {cluster: Change(*fields) for cluster, *fields in run(found).iter_rows()}


def _effects(table: str, tells_of_scaling: pl.Expr) -> dict[str, pl.Expr]:
    kind, shared, forced, gpus = pl.col("kind"), pl.lit(False), pl.lit(False), pl.lit(False)
    if table in ("nodes", "node_states", "pool_templates", "autoscaler_states"):
        shared = pl.lit(True)
    elif table == "signals":
        shared = tells_of_scaling | kind.is_in(["Node", "ConfigMap", CLOUD, *queues.check_kinds()])
    elif table == "object_states":
        has_gpus = (pl.col("gpus") > 0).fill_null(False)
        gpus = has_gpus & (kind == "ResourceClaim")
        is_driver = (kind == "DaemonSet") & pl.col("name").str.contains(DRA_DAEMONSET).fill_null(False)
        forced = (kind == "Namespace") | (has_gpus & (kind == "ResourceClaimTemplate")) | is_driver
        shared = forced | kind.is_in([*autoscalers.kinds(), *queues.check_kinds(), *queues.context_kinds()])
    elif table == "pod_lives":
        shared, gpus = (
            tells_of_scaling,
            (pl.col("gpus") > 0) | (pl.col("resource_claims") != "") | (pl.col("claim_templates") != ""),
        )
    return {"_shared": shared, "_forced": forced, "_gpus": gpus}


def _differences(old: pl.LazyFrame, new: pl.LazyFrame, compared: _Compared) -> pl.LazyFrame:
    """Add `_at`: the start of a row that only one side has, or else the earliest of its times that
    changed."""
    begins, times, ignored = compared
    key = ["cluster", "_identity", begins, "_shared", "_forced", "_gpus"]
    identity = pl.struct(pl.exclude(*times, *ignored)).hash()
    old, new = (rows.with_columns(_identity=identity).select(*key, *times, _is=True) for rows in (old, new))
    paired = old.join(new, on=key, how="full", coalesce=True, nulls_equal=True, suffix="_new")
    moved = (
        pl.when(pl.col(time).ne_missing(pl.col(f"{time}_new"))).then(pl.min_horizontal(time, f"{time}_new"))
        for time in times
    )
    is_unpaired = pl.col("_is").is_null() | pl.col("_is_new").is_null()
    return paired.with_columns(_at=pl.min_horizontal(pl.when(is_unpaired).then(begins), *moved))
