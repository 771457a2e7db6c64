"""How far back a batch reaches: the earliest moment of which observations now say something else."""

import polars as pl

from whypending.analytics.frames import Tables, schema_of, stack

_CHANGES = schema_of("cluster", "changed_at")

# For each table: the time at which a row begins, the times that may be filled in or moved later
# without undoing the rest of it, and the columns that matter from such a time on or not at all.
_COMPARED: dict[str, tuple[str, list[str], list[str]]] = {
    "pod_lives": (
        "first_at",
        ["queued_at", "scheduled_at", "bound_by", "started_at", "ready_at", "ended_at"],
        ["node", "tolerations", "selector", "affinity", "last_heard_at", "image_pull_seconds"],
    ),
    "signals": ("at", ["until"], []),
    "nodes": (
        "registered_at",
        ["ready_at", "usable_at", "stuck_at", "removed_at"],
        ["end_reason", "stuck_class", "gpus_ready_at", "node_image", "kubelet_version", "driver_version"],
    ),
    "node_states": ("valid_from", ["valid_to"], []),
    "object_states": ("valid_from", ["valid_to"], []),
    "admissions": (
        "submitted_at",
        ["quota_reserved_at", "admitted_at", "evicted_at", "ended_at"],
        ["eviction_reason", "end_reason", "flavor", "cluster_queue"],
    ),
}
COMPARED_TABLES = tuple(_COMPARED)


def earliest_changes(before: Tables, after: Tables) -> pl.DataFrame:
    """One `changed_at` for each cluster in which anything changed."""
    moments: list[pl.DataFrame] = []
    for table, (begins, times, ignored) in _COMPARED.items():
        sides = [tables[table] for tables in (before, after) if table in tables and tables[table].height]
        if len(sides) < 2:
            moments += [rows.select("cluster", changed_at=begins) for rows in sides]
            continue
        old, new = sides[0], stack(sides[1:], sides[0].schema)
        identity = pl.struct(pl.exclude(*times, *ignored)).hash()
        old, new = (rows.select("cluster", begins, *times, identity=identity) for rows in (old, new))
        paired = old.join(new, on=["cluster", "identity", begins], how="full", coalesce=False, suffix="_new")
        unpaired = pl.col("identity").is_null() | pl.col("identity_new").is_null()
        moved = (
            pl.when(pl.col(time).ne_missing(pl.col(f"{time}_new"))).then(
                pl.min_horizontal(time, f"{time}_new")
            )
            for time in times
        )
        moments.append(
            paired.select(
                cluster=pl.coalesce("cluster", "cluster_new"),
                changed_at=pl.min_horizontal(
                    pl.when(unpaired).then(pl.coalesce(begins, f"{begins}_new")), *moved
                ),
            )
        )
    return stack(moments, _CHANGES).group_by("cluster").min().drop_nulls()
