"""Finds the nodes that each request brought."""

from datetime import timedelta

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.config import LATE_JOIN, SKEW
from whypending.analytics.frames import TICK, after_a_gap, as_of, between, horizon, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import matching

MACHINE = ["node_pool", "zone", "instance_type", "spot", "placement", "gpu_model", "gpus"]
_MACHINES = Columns("node_pool zone instance_type placement gpu_model", flags="spot", counts="request gpus")
# The fields of `diagnose.scale_ups.ScaleUp` say what these mean.
ARRIVALS = Columns(
    "stuck_class",
    times="usable_at stuck_at slowest_ready_at",
    flags="awaits_gpus guessed",
    counts="joined_nodes ready_nodes",
    lists="provider_ids node_uids nodes",
    extends=_MACHINES,
)
# If the cloud refuses part of a request, the machines that it granted register within this time of the
# refusal.
_AFTER_REFUSAL = timedelta(minutes=5)


def find(inputs: Inputs, requests: pl.DataFrame, triggers: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The outcome of each request's nodes, and the requests to which an unmatched node may belong."""
    nodes = inputs["nodes"].with_row_index("life")
    if nodes.is_empty():
        return ARRIVALS.empty(), ARRIVALS.empty()["request"]
    requests = _with_last_arrival(inputs, requests)
    claimed = _of_claims(requests, nodes)
    others = nodes.filter(~pl.col("life").is_in(claimed["life"].implode()))
    matched, in_doubt = matching.match(inputs, requests, others, triggers)
    own = (
        pl.concat([claimed.with_columns(guessed=False).cast(matched.schema), matched], how="diagonal")
        .join(nodes.cast({"life": pl.Int64}), on="life")
        .sort("request", "registered_at", "node_uid")
    )
    usable = (pl.col("usable_at") < or_never("stuck_at")).fill_null(False)
    stuck_at = pl.col("stuck_at").filter(~usable)
    arrivals = own.group_by("request").agg(
        pl.col(MACHINE).first(),
        pl.col("guessed").any(),
        joined_nodes=pl.len(),
        ready_nodes=usable.sum(),
        usable_at=pl.col("usable_at").filter(usable).max(),
        stuck_at=stuck_at.min(),
        stuck_class=pl.col("stuck_class").filter(~usable).sort_by(stuck_at, nulls_last=True).first(),
        slowest_ready_at=or_never("ready_at").filter(~usable).max(),
        awaits_gpus=pl.col("expects_gpus").filter(~usable).any(),
        provider_ids=pl.col("provider_id").drop_nulls(),
        node_uids="node_uid",
        nodes=pl.col("node").drop_nulls(),
    )
    return ARRIVALS.check(arrivals), in_doubt


def usual_machines(inputs: Inputs, requests: pl.DataFrame) -> pl.DataFrame:
    """The properties shared by a group's nodes at the time of each request, to describe one that brought
    no node."""
    groups = requests.filter(pl.col("claim").is_null()).select(
        "request", "cluster", "group_key", "triggered_at"
    )
    if groups.is_empty() or inputs["nodes"].is_empty():
        return _MACHINES.empty()
    alike = ["cluster", "group_key", *MACHINE]
    # Merge identical nodes with overlapping lives into one period, so that a large group adds no more rows to
    # the join.
    stretches = (
        _by_group(inputs["nodes"])
        .with_columns(until=or_never("removed_at") + LATE_JOIN)
        .sort(*alike, "registered_at")
        .group_by(*alike, run=after_a_gap("registered_at", pl.col("until"), alike).cum_sum())
        .agg(pl.col("registered_at").min(), pl.col("until").max())
    )
    low, high = pl.col("registered_at"), pl.col("until")
    pairs = between(stretches, groups, by=["cluster", "group_key"], low=low, high=high, on="triggered_at")
    agreed = (pl.when(pl.col(name).n_unique() == 1).then(pl.col(name).first()) for name in MACHINE)
    return _MACHINES.check(pairs.group_by("request").agg(agreed))


def _by_group(nodes: pl.DataFrame) -> pl.DataFrame:
    return nodes.with_columns(group_key=pl.col("group_keys").str.split(",")).explode("group_key")


def _with_last_arrival(inputs: Inputs, requests: pl.DataFrame) -> pl.DataFrame:
    """Add the period in which a new node can belong to each request.

    It ends at the latest when the request is retried.
    """
    given_up = pl.min_horizontal("failed_at", "timed_out_at", "deadline_at")
    found = as_of(
        requests.with_columns(given_up=pl.max_horizontal(given_up, pl.col("triggered_at") + TICK)),
        requests.select("cluster", "target", retried_at="triggered_at"),
        by=["cluster", "target"],
        at="given_up",
        on="retried_at",
        strategy="forward",
    )
    last = (horizon(inputs.config), "retried_at", pl.col("failed_at") + _AFTER_REFUSAL)
    return found.with_columns(
        first_arrival=pl.col("triggered_at") - SKEW, last_arrival=pl.min_horizontal(last)
    )


def _of_claims(requests: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
    """Match each NodeClaim to the node that it names, as pairs of `request` and the node's `life`."""
    claims, first, last = requests.drop_nulls("claim"), pl.col("first_arrival"), pl.col("last_arrival")
    pairs = [
        between(
            claims.select("request", "cluster", key, first, last).drop_nulls(key),
            nodes.select("cluster", key, "life", "registered_at", "node_uid"),
            by=["cluster", key],
            low=first,
            high=last,
            on="registered_at",
        ).select("request", "life", "registered_at", "node_uid")
        for key in ("provider_id", "node")
    ]
    return (
        pl.concat(pairs).sort("registered_at", "node_uid").unique("request", keep="first")["request", "life"]
    )
