"""A pod that replaces an unscheduled one continues its wait, or an outage would improve the numbers."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import REPLACEMENT_GAP
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.frames import TICK, previous

# A controller may create the replacement a moment before the deletion shows.
_OVERLAP = timedelta(seconds=5)
_CHAIN = ["wait_id", "wait_started_at", "attempt"]


def with_chains(scene: Scene, pods: pl.DataFrame) -> pl.DataFrame:
    """Add `wait_id`, `wait_started_at`, `attempt` and `replaced`. Earlier ones come as `stored_*`."""
    kept = pl.col("stored_wait_id").is_not_null() & (pl.col("first_at") < scene.of_cluster("since"))
    alone = {
        "wait_id": pl.col("pod_uid"),
        "wait_started_at": pl.col("queued_at"),
        "attempt": pl.lit(1, pl.Int64),
    }
    pods = pods.with_columns(
        kept=kept,
        **{name: pl.when(kept).then(f"stored_{name}").otherwise(own) for name, own in alone.items()},
    )
    pairs = _pairs(pods)
    answered = pl.col("stored_replaced").is_not_null() & (pl.col("ended_at") < scene.of_cluster("since"))
    replaced = (
        pl.when(answered)
        .then("stored_replaced")
        .otherwise(pl.col("subject").is_in(pairs["parent"].implode()))
    )
    pods = pods.with_columns(replaced=replaced)

    links = pairs.join(pods.filter(~pl.col("kept")), on="subject", how="semi").with_columns(
        steps=pl.lit(1, pl.Int64)
    )
    if links.is_empty():
        return pods
    # Each round doubles how far back a link reaches, so a chain of any length takes a few.
    while True:
        further = links.join(links, left_on="parent", right_on="subject", how="left", suffix="_next")
        if further["parent_next"].is_null().all():
            break
        links = further.select(
            "subject",
            parent=pl.coalesce("parent_next", "parent"),
            steps=pl.col("steps") + pl.col("steps_next").fill_null(0),
        )
    inherited = links.join(pods.select(*_CHAIN, parent="subject"), on="parent").select(
        "subject", "wait_id", "wait_started_at", attempt=pl.col("attempt") + pl.col("steps")
    )
    return pods.update(inherited, on="subject")


def _pairs(pods: pl.DataFrame) -> pl.DataFrame:
    """Pair each new pod with the latest abandoned one of its owner and role that has no replacement yet.

    That is the matching of brackets, which needs nothing from before the abandoned pod's end.
    """
    owned = pods.filter(
        pl.col("has_record"),
        pl.col("workload").is_not_null(),
        pl.col("owner_kind").ne_missing("DaemonSet"),
        ~pl.col("prebound"),
    ).select(
        "subject",
        "first_at",
        "queued_at",
        "bound_by",
        "ended_at",
        family=pl.struct("cluster", "namespace", "family_kind", "family", "role").hash(),
    )
    abandoned = owned.filter(
        pl.col("bound_by").is_null(), pl.col("ended_at").is_not_null(), pl.col("queued_at").is_not_null()
    )
    if abandoned.is_empty():
        return pl.DataFrame(schema={"subject": pl.String, "parent": pl.String})
    left_at = pl.max_horizontal(pl.col("ended_at") - _OVERLAP, pl.col("first_at") + TICK)
    steps = pl.concat(
        [
            abandoned.select("subject", "family", at=left_at, step=1),
            owned.join(abandoned, on="family", how="semi").select(
                "subject", "family", at="first_at", step=-1
            ),
        ]
    ).sort("family", "at", -pl.col("step"), "subject")
    depth = pl.col("step").cum_sum().over("family") + (pl.col("step") < 0)
    level = ["family", "depth"]
    return (
        steps.with_columns(depth=depth)
        .sort(level, maintain_order=True)
        .with_columns(
            parent=previous("subject", level),
            gap=pl.col("at") - previous("at", level),
            opened=previous("step", level),
        )
        .filter(pl.col("step") < 0, pl.col("opened") > 0, pl.col("gap") <= REPLACEMENT_GAP)
        .select("subject", "parent")
    )
