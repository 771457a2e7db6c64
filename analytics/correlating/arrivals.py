"""Finds the nodes that each attempt brought."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import LATE_JOIN
from whypending.analytics.correlating.attempts import SKEW
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.frames import FOREVER, TICK, as_of, between, or_never
from whypending.analytics.matching import fit

# Of a request that is partly refused, the machines that were granted come within this.
_AFTER_REFUSAL = timedelta(minutes=5)
_MACHINE = ["node_pool", "zone", "instance_type", "spot", "placement"]


def with_nodes(scene: Scene, attempts: pl.DataFrame, triggers: pl.DataFrame) -> pl.DataFrame:
    """Add to each attempt what became of its nodes. `triggers` ties attempts to the pods behind them.

    `in_doubt` says that a node appeared which may or may not be this attempt's.
    """
    nodes = scene["nodes"].with_columns(pl.col("group_keys").str.split(","))
    arrivals = between(
        _with_last_arrival(attempts).select(
            "cluster",
            "attempt",
            "triggered_at",
            "last_arrival",
            "group_key",
            "group_named",
            "claim",
            "claim_seen",
            "claimed_node",
            "claimed_id",
            "requested_nodes",
        ),
        nodes.drop("subject"),
        by=["cluster"],
        low=pl.col("triggered_at") - SKEW,
        high=pl.col("last_arrival"),
        on="registered_at",
    )
    judged = _judge(scene, arrivals, triggers)
    # Attempts that overlap in one group cannot be told apart, so each may count the same node.
    # That errs towards success: a node is never called missing because another attempt took it.
    own = (
        judged.filter("belongs")
        .sort("attempt", "registered_at", "node_uid")
        .filter(pl.int_range(pl.len()).over("attempt") < pl.col("requested_nodes").fill_null(pl.len()))
    )
    usable = pl.col("usable_at") < or_never("stuck_at")
    unusable = ~usable.fill_null(False)
    outcomes = own.group_by("attempt").agg(
        pl.col(_MACHINE).first().name.prefix("node_"),
        joined_nodes=pl.len().cast(pl.Int64),
        ready_nodes=usable.sum().cast(pl.Int64),
        usable_at=pl.col("usable_at").filter(usable).max(),
        stuck_at=pl.col("stuck_at").filter(unusable).min(),
        stuck_class=pl.col("stuck_class")
        .filter(unusable)
        .sort_by(pl.col("stuck_at").filter(unusable), nulls_last=True)
        .first(),
        slowest_ready_at=or_never("ready_at").filter(unusable).max(),
        awaits_gpus=pl.col("expects_gpus").filter(unusable).any(),
        by_name=pl.col("by_name").all(),
        node_ids=pl.col("provider_id").drop_nulls(),
        node_uids="node_uid",
        nodes=pl.col("node").drop_nulls(),
    )
    doubts = judged.group_by("attempt").agg(pl.col("in_doubt").any())
    return (
        attempts.join(outcomes, on="attempt", how="left")
        .join(doubts, on="attempt", how="left")
        .join(_earlier_machines(attempts, nodes), on="attempt", how="left")
        .with_columns(pl.col("joined_nodes", "ready_nodes").fill_null(0), pl.col("in_doubt").fill_null(False))
    )


def _with_last_arrival(attempts: pl.DataFrame) -> pl.DataFrame:
    """A node belongs to an attempt until that has been given up and made again."""
    given_up = pl.min_horizontal("failed_at", "timed_out_at", "deadline_at")
    later = attempts.select("cluster", "target", retried_at="triggered_at")
    found = as_of(
        attempts.with_columns(given_up=pl.max_horizontal(given_up, pl.col("triggered_at") + TICK)),
        later,
        by=["cluster", "target"],
        at="given_up",
        on="retried_at",
        strategy="forward",
    )
    return found.with_columns(
        last_arrival=pl.min_horizontal(
            pl.col("deadline_at") + LATE_JOIN, "retried_at", pl.col("failed_at") + _AFTER_REFUSAL
        )
    )


def _judge(scene: Scene, arrivals: pl.DataFrame, triggers: pl.DataFrame) -> pl.DataFrame:
    in_group = pl.col("group_keys").list.contains(pl.col("group_key")).fill_null(False)
    is_claim = pl.col("claim").is_not_null()
    claimed = (pl.col("claimed_id") == pl.col("provider_id")) | (pl.col("claimed_node") == pl.col("node"))
    arrivals = arrivals.with_columns(
        by_name=pl.when(is_claim).then(claimed.fill_null(False)).otherwise(in_group), in_group=in_group
    ).with_columns(spoken_for=pl.col("by_name").any().over("cluster", "node_uid"))
    keyless = pl.col("group_keys").list.join("").fill_null("") == ""
    # Where neither the group's name nor a claim says which nodes are its own, its pods have to.
    open_question = ~pl.col("spoken_for") & (
        pl.when(is_claim)
        .then(~pl.col("claim_seen") & pl.col("in_group"))
        .otherwise(~pl.col("group_named") | keyless)
    )
    arrivals = arrivals.with_columns(open_question=open_question)
    candidates = arrivals.filter("open_question").select(
        "attempt", "cluster", "node", "node_uid", "expects_gpus", "node_pool"
    )
    if candidates.is_empty():
        return arrivals.with_columns(belongs="by_name", in_doubt=pl.lit(False))

    last_labels = (
        scene["node_states"].sort("valid_from").group_by("cluster", "node_uid").agg(pl.col("labels").last())
    )
    pods = triggers.select(
        "attempt", "has_record", "selector", "affinity", "gpu_resource", bound_to="node"
    ).unique()
    pairs = candidates.join(last_labels, on=["cluster", "node_uid"], how="left").join(pods, on="attempt")
    particular = (pl.col("selector") != "") | (pl.col("affinity") != "")
    suits = (
        pl.col("has_record")
        & pl.col("selected")
        & (pl.col("gpu_resource").is_null() | pl.col("expects_gpus"))
        & (pl.col("node_pool").is_null() | particular | pl.col("gpu_resource").is_not_null())
    )
    verdicts = (
        fit(pairs.with_columns(tolerations=pl.lit(""), taints=pl.lit("")))
        .group_by("attempt", "node_uid")
        .agg(
            landed=(pl.col("bound_to") == pl.col("node")).any(),
            suits=suits.any(),
            pod_known=pl.col("has_record").any(),
        )
    )
    by_pods = pl.col("landed") | (pl.col("suits") & (is_claim | ~pl.col("group_named")))
    return arrivals.join(verdicts, on=["attempt", "node_uid"], how="left").with_columns(
        belongs=pl.col("by_name") | by_pods.fill_null(False),
        in_doubt=pl.col("open_question") & (~pl.col("pod_known").fill_null(False) | pl.col("suits")),
    )


def _earlier_machines(attempts: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
    """What the group's nodes were like just before the attempt, for one that brings none."""
    members = nodes.select(
        "cluster", "registered_at", "removed_at", *_MACHINE, group_key="group_keys"
    ).explode("group_key")
    groups = attempts.filter(pl.col("claim").is_null()).select(
        "attempt", "cluster", "group_key", "triggered_at"
    )
    key = ["cluster", "group_key"]
    lasting = members.with_columns(there_until=pl.col("removed_at").fill_null(FOREVER) + LATE_JOIN)
    pairs = groups.join(lasting, on=key).filter(
        pl.col("triggered_at").is_between("registered_at", "there_until")
    )
    agreed = (
        pl.when(pl.col(name).n_unique() == 1).then(pl.col(name).first()).alias(f"usual_{name}")
        for name in _MACHINE
    )
    return pairs.group_by("attempt").agg(agreed)
