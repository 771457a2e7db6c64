"""What a pod's status says is wrong with it, and when it says that all is well again."""

from functools import cache
from typing import NamedTuple

import polars as pl

from whypending.analytics.frames import TICK, TIME, following
from whypending.analytics.observe import spans
from whypending.analytics.observe.sightings import RECOVERIES, SIGHTINGS


class _Source(NamedTuple):
    """One part of a pod's status that can report trouble.

    `usual_class` applies if no pattern matches its text.
    """

    topic: str
    is_present: pl.Expr
    reason: str
    message: str
    since: pl.Expr
    usual_class: pl.Expr | None = None


@cache
def _sources() -> list[_Source]:
    def has(column: str) -> pl.Expr:
        return pl.col(column).is_not_null()

    undated = pl.lit(None, TIME)
    refused = ~pl.col("scheduled") & pl.col("scheduled_reason").ne_missing("SchedulingGated")
    crashed = (pl.col("exit_code") != 0) & ~has("deleting_at") & ~pl.col("ready").fill_null(False)
    # A Job tries again with a new pod. `link/retries.py` tells whether that one fails too.
    is_retried = pl.col("owner_kind").eq_missing("Job") & has("created_at")
    has_failed = pl.col("phase") == "Failed"
    of_exit = (
        pl.when(crashed & ((pl.col("restarts") >= 2) | (has_failed & is_retried)))
        .then(pl.lit("crash_loop"))
        .when(crashed & has_failed)
        .then(pl.lit("unknown"))
    )
    return [
        # No time: lastTransitionTime is that of the first verdict, and does not move when the message
        # changes.
        _Source(
            "verdict", refused & has("scheduled_message"), "scheduled_reason", "scheduled_message", undated
        ),
        _Source("status", has("reason"), "reason", "message", pl.coalesce("disrupted_at", "finished_at")),
        _Source(
            "disruption",
            has("disruption_reason"),
            "disruption_reason",
            "disruption_message",
            pl.col("disrupted_at"),
        ),
        _Source("waiting", has("waiting_reason"), "waiting_reason", "waiting_message", undated),
        _Source("exit", has("exit_reason"), "exit_reason", "exit_message", pl.col("exited_at"), of_exit),
    ]


def sightings(versions: pl.DataFrame) -> pl.DataFrame:
    """The scheduler's verdict, the pod's own failure and its containers' states."""
    sources = _sources()
    troubled = versions.with_row_index("version").filter(
        pl.any_horizontal(each.is_present for each in sources)
    )
    if troubled.is_empty():
        return SIGHTINGS.empty()
    statements = spans.STATEMENTS.stack(
        spans.STATEMENTS.select(
            troubled.filter(each.is_present),
            *(*spans.OF_A_VERSION, "tolerations", "seen_at"),
            kind=pl.lit("Pod"),
            topic=pl.lit(each.topic),
            reason=each.reason,
            message=each.message,
            since=each.since,
            usual_class=pl.lit(None) if each.usual_class is None else each.usual_class,
        )
        for each in sources
    )
    lasts = pl.col("topic").is_in(["verdict", "waiting"])
    return SIGHTINGS.select(
        spans.runs(statements),
        *("subject", "cluster", "kind", "namespace", "name", "uid", "reason", "message", "usual_class"),
        undated=pl.col("seen_at").is_null(),
        # Add microseconds, to keep versions in order when a file gives them all the same time.
        at=pl.col("at") + pl.duration(microseconds=pl.int_range(pl.len()).over("life", "topic")),
        tolerations=pl.when(pl.col("topic") == "verdict").then("tolerations"),
        # Only verdicts and waiting states last. An exit stays in the status long after the container has
        # recovered.
        standing=lasts,
        until=pl.when(lasts).then("until"),
    )


def recoveries(versions: pl.DataFrame) -> pl.DataFrame:
    # A restart can be too quick to change the Ready condition, so date a recovery no earlier than the last
    # exit.
    ready_at = pl.max_horizontal("ready_changed_at", pl.col("exited_at") + TICK)
    running = pl.col("started_at").is_not_null() & pl.col("waiting_reason").is_null()
    over = pl.col("phase").is_in(["Succeeded", "Failed"]) | (
        pl.col("is_last") & pl.col("gone_at").is_not_null()
    )
    return RECOVERIES.pick(
        versions,
        at=pl.when(over)
        .then(pl.coalesce(pl.when(following("known_at", "life").is_null()).then("gone_at"), "known_at"))
        .when("ready")
        .then(pl.coalesce(ready_at, "known_at"))
        .when(running)
        .then("started_at"),
        ends=pl.when(over).then(pl.lit("life")).when("ready").then(pl.lit("all")).otherwise(pl.lit("start")),
    )
