"""Finds why each node was removed, so that going NotReady during a known removal is not a second fault."""

from datetime import timedelta

import polars as pl

from whypending.analytics.frames import TICK, or_never
from whypending.analytics.schemas import NODES, SIGNALS
from whypending.model.catalogue import Catalogue
from whypending.model.providers import DRAIN_REASONS

_SHUTDOWN = timedelta(minutes=30)
_LIFE = ["subject", "node_uid"]


def explain(
    lives: pl.DataFrame, signals: pl.DataFrame, catalogue: Catalogue
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The nodes with their `end_reason`, and the signals without the NotReady and shutdown faults that
    were expected."""
    endings = sorted(
        catalogue.where(lambda it: it.ends_node), key=lambda name: catalogue.traits(name).precedence
    )
    signals, cause, at = signals.with_row_index(), pl.col("failure_class"), pl.col("at")
    own = (
        signals.filter(pl.col("kind") == "Node", cause.is_in(endings))
        .join(lives.select(*_LIFE, "spot", "registered_at", "ready_at", "removed_at"), on="subject")
        .filter(at.is_between("registered_at", or_never("removed_at") + timedelta(minutes=1)))
    )
    is_lost, has_shut_down = cause == "node_lost", cause == "node_shutdown"
    announcements = catalogue.where(lambda traits: "node_lost" in traits.explains)
    announced_at = pl.when(cause.is_in(announcements)).then(at).max().over(_LIFE)
    was_announced = (is_lost | has_shut_down) & ((at - announced_at).abs() <= _SHUTDOWN)
    is_expected = (was_announced | (is_lost & (at < pl.col("ready_at")))).fill_null(False)
    was_reclaimed = pl.col("spot") & (has_shut_down | (is_lost & (or_never("removed_at") <= at + _SHUTDOWN)))
    own = own.with_columns(
        revised=pl.when(~is_expected).then(
            pl.when(was_reclaimed).then(pl.lit("spot_preemption")).otherwise(cause)
        )
    )

    rank = pl.col("revised").replace_strict({name: n for n, name in enumerate(endings)}, default=None)
    said = (
        pl.concat_str("reason", "message", separator=" ").filter(cause == "node_drained").str.to_lowercase()
    )
    drain_reason = pl.coalesce(
        pl.when(said.str.contains(words).any()).then(pl.lit(name)) for name, words in DRAIN_REASONS.items()
    )
    reasons = (
        own.filter(pl.max_horizontal(at, "until") + _SHUTDOWN + TICK > pl.col("removed_at"))
        .group_by(_LIFE)
        .agg(reason=pl.col("revised").sort_by(rank, nulls_last=True).first(), drain_reason=drain_reason)
    )
    reason = pl.coalesce(
        pl.when(pl.col("usable_at").is_null()).then("stuck_class"), "reason", pl.lit("unknown")
    )
    lives = NODES.pick(
        lives.drop("drain_reason").join(reasons, on=_LIFE, how="left"),
        drain_reason=pl.when(reason == "node_drained").then("drain_reason"),
        end_reason=pl.when(pl.col("removed_at").is_not_null()).then(reason),
    )

    revisions = (
        own.filter(pl.col("revised").ne_missing(cause)).group_by("index").agg(pl.min("revised"), changed=True)
    )
    kept = signals.join(revisions, on="index", how="left").filter(
        pl.col("changed").is_null() | pl.col("revised").is_not_null()
    )
    return lives, SIGNALS.pick(
        kept, failure_class=pl.coalesce("revised", cause), inferred=pl.coalesce("changed", "inferred")
    )
