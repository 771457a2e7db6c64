"""A pod that replaces an unscheduled pod continues its wait.

Otherwise one long outage would look like many short waits.
"""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import REPLACEMENT_GAP
from whypending.analytics.frames import TICK, previous

# A controller may create the replacement a moment before the deletion shows.
_OVERLAP = timedelta(seconds=5)
_CHAIN = ["wait_id", "wait_started_at", "attempt"]


def with_chains(pods: pl.DataFrame) -> pl.DataFrame:
    """Give each replacement pod the wait of the first pod in its chain, unless it `is_old`.

    Also fill in `replaced`.
    """
    if not (pods["bound_by"].is_null() & pods["ended_at"].is_not_null()).any():
        return pods.with_columns(pods["replaced"].fill_null(False))
    pairs = _pairs(pods)
    pods = pods.with_columns(pl.col("replaced").fill_null(pl.col("subject").is_in(pairs["parent"].implode())))
    links = pairs.join(pods.filter(~pl.col("is_old")), on="subject", how="semi")
    links = links.with_columns(steps=pl.lit(1, pl.Int64))
    # Pointer jumping: each round doubles how far back a link reaches, so even a long chain takes few rounds.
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

    This works like matching brackets: an abandoned pod opens one and a new pod closes one. An opening and the
    next closing at the same depth are a pair.
    """
    owned = pods.filter(
        "has_record", "has_family", pl.col("owner_kind").ne_missing("DaemonSet"), ~pl.col("prebound")
    ).select("subject", "family", "first_at", "queued_at", "bound_by", "ended_at")
    abandoned = owned.filter(
        pl.col("bound_by").is_null(), pl.col("ended_at").is_not_null(), pl.col("queued_at").is_not_null()
    )
    left_at = pl.max_horizontal(pl.col("ended_at") - _OVERLAP, pl.col("first_at") + TICK)
    steps = pl.concat(
        [
            abandoned.select("subject", "family", at=left_at, step=1),
            owned.join(abandoned, on="family", how="semi").select(
                "subject", "family", at="first_at", step=-1
            ),
        ]
    ).sort("family", "at", -pl.col("step"), "subject")
    level = ["family", "depth"]
    return (
        steps.with_columns(depth=pl.col("step").cum_sum().over("family") + (pl.col("step") < 0))
        .sort(level, maintain_order=True)
        .with_columns(
            parent=previous("subject", level),
            gap=pl.col("at") - previous("at", level),
            opened=previous("step", level),
        )
        .filter(pl.col("step") < 0, pl.col("opened") > 0, pl.col("gap") <= REPLACEMENT_GAP)
        .select("subject", "parent")
    )
