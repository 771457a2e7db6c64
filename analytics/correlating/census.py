"""Nodes over time, with their free GPUs, and how many of them a kind of pod could use."""

import polars as pl

from whypending.analytics.correlating.scene import Scene
from whypending.analytics.frames import as_of, following, or_never, starts
from whypending.analytics.matching import fit, label_keys, only_keys

# Pods that agree in these can use the same nodes.
SHAPE = ["cluster", "selector", "affinity", "tolerations", "gpus", "gpu_resource"]
_NODE_TYPE = [
    "cluster",
    "labels",
    "taints",
    "health",
    "size",
    "free",
    "resources",
    "expects_gpus",
    "node_pool",
]


def node_timeline(scene: Scene) -> pl.DataFrame:
    """Node states, cut wherever the GPUs in use change."""
    nodes = scene["nodes"].select(
        "cluster", "node_uid", "node_pool", "gpu_model", "instance_type", "expects_gpus", installed="gpus"
    )
    states = scene["node_states"].join(nodes, on=["cluster", "node_uid"]).with_row_index("state")
    holders = scene["gpu_pods"].filter(
        pl.col("node").is_not_null(), pl.col("bound_by") < or_never("ended_at")
    )
    steps = pl.concat(
        [
            holders.select("cluster", "node", at="bound_by", change="gpus"),
            holders.select("cluster", "node", at="ended_at", change=-pl.col("gpus")),
            states.select("cluster", "node", at="valid_from", change=pl.lit(0, pl.Int64)),
        ]
    )
    usage = (
        steps.drop_nulls("at")
        .group_by("cluster", "node", "at")
        .sum()
        .sort("cluster", "node", "at")
        .with_columns(used=pl.col("change").cum_sum().over("cluster", "node"))
    )
    return (
        as_of(
            usage,
            states.select("cluster", "node", "valid_from", "valid_to", "state"),
            by=["cluster", "node"],
            at="at",
            on="valid_from",
        )
        .filter(pl.col("state").is_not_null(), pl.col("at") < or_never("valid_to"))
        .sort("state", "at")
        .filter(starts("state", "used"))
        .select("state", "at", "used", until=pl.coalesce(following("at", "state"), "valid_to"))
        .join(states, on="state")
        .with_columns(
            free=(pl.col("gpus") - pl.col("used")).clip(lower_bound=0),
            size=pl.max_horizontal("installed", "gpus"),
        )
    )


def has_the_gpus() -> pl.Expr:
    """Whether a node has, or should have, the accelerators that a pod wants. It may not have them free."""
    advertised = pl.col("resources").str.contains(pl.col("gpu_resource") + "=", literal=True).fill_null(False)
    awaited = pl.col("expects_gpus") & (pl.col("health") != "ok")
    big_enough = (pl.col("size") >= pl.col("gpus")) | (pl.col("size") == 0)
    return pl.col("gpu_resource").is_null() | ((advertised | awaited) & big_enough).fill_null(False)


def count_nodes(points: pl.DataFrame, timeline: pl.DataFrame) -> pl.DataFrame:
    """For each row's pod shape, count the nodes of each sort at `checked_at`.

    Counts change only when a node does, so they are summed once for each shape and looked up.
    """
    shapes = (
        points.group_by(SHAPE)
        .agg(first=pl.col("checked_at").min(), last=pl.col("checked_at").max())
        .with_row_index("shape")
    )
    keys = label_keys(shapes)
    short_labels = timeline.select(pl.col("labels").unique()).with_columns(
        short=only_keys(pl.col("labels"), keys)
    )
    typed = timeline.join(short_labels, on="labels", nulls_equal=True).with_columns(labels="short")
    types = typed.select(_NODE_TYPE).unique().with_row_index("type")
    stays = typed.join(types, on=_NODE_TYPE, nulls_equal=True).select("cluster", "type", "at", "until")
    earliest = shapes.group_by("cluster").agg(pl.col("first").min())
    changes = (
        pl.concat(
            [stays.select("cluster", "type", "at", by=1), stays.select("cluster", "type", at="until", by=-1)]
        )
        .drop_nulls("at")
        .join(earliest, on="cluster")
        .group_by("type", at=pl.max_horizontal("at", "first"))
        .agg(pl.col("by").sum())
    )

    sorts = _sorts()
    weights = fit(shapes.join(types, on="cluster")).select(
        "shape",
        "type",
        "first",
        "last",
        "node_pool",
        **{name: test.cast(pl.Int64) for name, test in sorts.items()},
    )
    broke = (pl.col("no_gpus") + pl.col("never_ready") > 0) & (pl.col("by") > 0)
    totals = (
        weights.lazy()
        .join(changes.lazy(), on="type")
        .filter(pl.col("at") <= pl.col("last"))
        .with_columns(pl.col(list(sorts)) * pl.col("by"), broken_pool=pl.when(broke).then("node_pool"))
        .group_by("shape", changed_at=pl.max_horizontal("at", "first"))
        .agg(pl.col(list(sorts)).sum(), pl.col("broken_pool").min())
        .sort("shape", "changed_at")
        .with_columns(
            pl.col(list(sorts)).cum_sum().over("shape"), pl.col("broken_pool").forward_fill().over("shape")
        )
        .collect(engine="in-memory")
    )
    shaped = points.join(shapes.select(*SHAPE, "shape"), on=SHAPE, nulls_equal=True)
    return as_of(shaped, totals, by="shape", at="checked_at", on="changed_at").with_columns(
        pl.col(list(sorts)).fill_null(0)
    )


def _sorts() -> dict[str, pl.Expr]:
    health, selected = pl.col("health"), pl.col("selected")
    tolerated = pl.col("untolerated").list.len() == 0
    allowed = selected & tolerated
    eligible = allowed & has_the_gpus()
    has_room = pl.col("free") >= pl.col("gpus")
    return {
        "on_record": pl.lit(True),
        "selected": selected,
        "unselected": tolerated & ~selected & health.is_in(["ok", "no_gpus"]),
        "tainted": selected & ~tolerated & has_the_gpus(),
        "eligible": eligible,
        **{state: eligible & (health == state) for state in ("ok", "starting", "no_gpus", "never_ready")},
        "roomy": eligible & (health == "ok") & has_room,
        "short": allowed & ~(has_the_gpus() & has_room) & health.is_in(["ok", "starting", "no_gpus"]),
        "free_gpus": pl.when(eligible & (health == "ok")).then("free").otherwise(0),
    }
