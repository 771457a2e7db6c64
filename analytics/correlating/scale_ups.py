"""Follows each attempt to add nodes to its end."""

import hashlib
from datetime import timedelta

import polars as pl

from whypending.analytics.config import BACKOFF, LATE_JOIN
from whypending.analytics.correlating import arrivals, attempts
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.frames import TIME, as_of, or_never, stack
from whypending.analytics.providers import requested_instance_type, requested_placement, requests_spot
from whypending.model.records import COREWEAVE_POOL

# No autoscaler removes a node this soon after it joined, so a look this late would still see it.
_PROMPTLY = timedelta(minutes=10)
_MINUTE = timedelta(minutes=1)
_NEVER_JOINED = "node_never_joined"


def follow(scene: Scene) -> pl.DataFrame:
    """The scale-ups that were triggered in the window."""
    schema = scene["scale_ups"].schema
    has_claims = (scene["object_states"]["kind"] == "NodeClaim").any()
    if not has_claims and scene.signals("trigger", "request", "hint", "failure").is_empty():
        return schema.to_frame()
    tried = attempts.gather(scene)
    triggers = as_of(
        scene.signals("trigger")
        .with_columns(target=attempts.target())
        .select("subject", "cluster", "target", "at", "again_at"),
        tried.select("cluster", "target", "triggered_at", "attempt"),
        by=["cluster", "target"],
        at="at",
        on="triggered_at",
    ).join(scene.troubled_pods.drop("cluster"), on="subject")
    rows = arrivals.with_nodes(scene, tried, triggers).filter(scene.redrawn("triggered_at"))
    rows = _with_outcome(scene, _with_witness(scene, _by_the_claims_account(rows), triggers))
    rows = _with_unplaced_reports(scene, stack([_described(scene, rows)], schema))
    return _with_ids(rows)


def _by_the_claims_account(rows: pl.DataFrame) -> pl.DataFrame:
    """A claim knows what its node still lacks, even where the Node looks well or is not on record."""
    stalled = pl.col("stalled_at") < or_never("stuck_at")
    return rows.with_columns(
        joined_nodes=pl.when(stalled).then(1).otherwise("joined_nodes"),
        ready_nodes=pl.when(stalled).then(0).otherwise("ready_nodes"),
        stuck_at=pl.when(stalled).then("stalled_at").otherwise("stuck_at"),
        stuck_class=pl.when(stalled).then("stalled_class").otherwise("stuck_class"),
    )


def _with_witness(scene: Scene, rows: pl.DataFrame, triggers: pl.DataFrame) -> pl.DataFrame:
    """`witnessed`: something shows that no more nodes came by the deadline. Mere silence does not."""
    pods = triggers.group_by("attempt").agg(
        repeated=pl.col("again_at").is_not_null().any(),
        waited_until=pl.col("waited_until").filter("has_record").max(),
        all_placed_at=or_never("bound_by").max(),
        selector=pl.col("selector").min(),
        affinity=pl.col("affinity").min(),
    )
    rows = scene.first_seen(rows.join(pods, on="attempt", how="left"), "Node", "deadline_at")
    seen, deadline = pl.col("seen_at"), pl.col("deadline_at")
    looked = (seen <= deadline + _PROMPTLY) | (pl.col("waited_until") > seen + _MINUTE)
    # Karpenter deletes a claim whose machine misses the deadline. One withdrawn earlier proves nothing.
    withdrawn_early = (pl.col("withdrawn_at") < deadline - _MINUTE).fill_null(False)
    expired = pl.col("withdrawn_at").is_not_null() & ~withdrawn_early
    # Pods that were all placed needed no more nodes, or got one that is not on record.
    satisfied = (pl.col("all_placed_at") <= deadline).fill_null(False) & (pl.col("joined_nodes") == 0)
    doubtful = pl.col("in_doubt") | pl.col("claimed_node").is_not_null() | withdrawn_early | satisfied
    witnessed = pl.col("announced") & ~doubtful & (looked | pl.col("repeated") | expired)
    return rows.with_columns(witnessed=witnessed.fill_null(False), withdrawn_early=withdrawn_early)


def _with_outcome(scene: Scene, rows: pl.DataFrame) -> pl.DataFrame:
    joined, ready, wanted = (
        pl.col("joined_nodes"),
        pl.col("ready_nodes"),
        pl.col("requested_nodes").fill_null(1),
    )
    rows = rows.with_columns(
        succeeded=(ready >= pl.max_horizontal(wanted, joined))
        | ((joined == ready) & pl.col("initialised_at").is_not_null())
    )
    undecided = rows.filter(~pl.col("succeeded"), pl.col("failed_at").is_null())
    config = scene.config
    last_chance = pl.col("deadline_at") + pl.when(joined > 0).then(
        config.deadline("ready") + config.deadline("gpu")
    ).otherwise(timedelta(0))
    scene.has_passed(undecided, pl.col("deadline_at"), "nodes_clock")
    stuck = scene.has_passed(undecided, pl.col("stuck_at"), "nodes_clock")
    # A watcher's news of nodes trails its clock by a heartbeat or two.
    trails = pl.when(scene.of_cluster("watched_since").is_not_null()).then(_MINUTE).otherwise(timedelta(0))
    out_of_time = scene.has_passed(undecided, last_chance + trails)

    refused, timed_out = pl.col("failed_at").is_not_null(), pl.col("timed_out_at").is_not_null()
    # The autoscaler's "failed to register" also covers nodes that registered and were not usable.
    at_timeout = (
        pl.when(pl.col("slowest_ready_at") > pl.col("timed_out_at"))
        .then(pl.lit("node_never_ready"))
        .when("awaits_gpus")
        .then(pl.lit("gpu_device_plugin_missing"))
    )
    missing = (joined < wanted) & (pl.col("witnessed") | timed_out)
    cause = pl.coalesce(
        "reported_class",
        pl.when(stuck).then("stuck_class"),
        pl.when(timed_out).then(at_timeout),
        pl.when(missing).then(pl.lit(_NEVER_JOINED)),
    )
    failed_at = pl.min_horizontal(
        "failed_at",
        "timed_out_at",
        pl.when(stuck).then("stuck_at"),
        pl.when(missing & pl.col("witnessed")).then("deadline_at"),
    )
    rows = rows.with_columns(failure_class=pl.when(~pl.col("succeeded")).then(cause))
    failed = pl.col("failure_class").is_not_null()
    return rows.with_columns(
        outcome=pl.when("succeeded")
        .then(pl.lit("succeeded"))
        .when(failed)
        .then(pl.when(ready > 0).then(pl.lit("partial")).otherwise(pl.lit("failed")))
        .when(out_of_time | pl.col("withdrawn_early"))
        .then(pl.lit("unknown"))
        .otherwise(pl.lit("in_progress")),
        ended_at=pl.when("succeeded")
        .then(pl.max_horizontal("usable_at", pl.when(joined < wanted).then("initialised_at"), "triggered_at"))
        .when(failed)
        .then(failed_at)
        .when("withdrawn_early")
        .then("withdrawn_at")
        .when(out_of_time)
        .then(last_chance),
        inferred=pl.when(failed)
        .then(~refused & ~(timed_out & (pl.col("failure_class") == _NEVER_JOINED)))
        .otherwise(~pl.col("by_name").fill_null(True)),
    )


def _described(scene: Scene, rows: pl.DataFrame) -> pl.DataFrame:
    pools = (
        scene["object_states"]
        .filter(pl.col("kind") == COREWEAVE_POOL)
        .group_by("cluster", node_group="uid")
        .agg(pool_name=pl.col("name").min(), pool_type=pl.col("instance_type").min())
    )
    message = pl.coalesce("report", "timeout_report")
    is_claim = pl.col("claim").is_not_null()
    return rows.join(pools, on=["cluster", "node_group"], how="left").with_columns(
        autoscaler=pl.when(is_claim)
        .then(pl.lit("karpenter"))
        .when(pl.col("pool_name").is_not_null())
        .then(pl.lit("coreweave"))
        .otherwise(pl.lit("cluster-autoscaler")),
        node_pool=pl.coalesce(
            "node_node_pool",
            "pool_name",
            "requested_pool",
            "usual_node_pool",
            "named_pool",
            pl.when(is_claim).then("node_group"),
        ),
        zone=pl.coalesce(
            "named_zone",
            "node_zone",
            "zone",
            "usual_zone",
            message.str.extract(r"\b([a-z]{2}-[a-z]+-\d-?[a-z])\b"),
        ),
        instance_type=pl.coalesce(
            "node_instance_type",
            "instance_type",
            "pool_type",
            "usual_instance_type",
            "named_type",
            requested_instance_type(pl.col("selector"), pl.col("affinity")),
            message.str.extract(r"(?:sufficient|\bA) (\w+[.-][\w.-]+) (?:capacity|VM instance)"),
        ),
        spot=pl.coalesce(
            "node_spot", "spot", "usual_spot", pl.when(requests_spot(pl.col("selector"))).then(True)
        ),
        placement=pl.coalesce("node_placement", "usual_placement", requested_placement(pl.col("selector"))),
        message=message,
        first_report_at=pl.col("triggered_at") - _MINUTE,
        last_report_at=pl.coalesce("ended_at", "deadline_at") + 2 * _MINUTE,
        provider_ids=pl.concat_list(pl.col("node_ids").fill_null([]), "claimed_id")
        .list.drop_nulls()
        .list.unique()
        .list.sort(),
    )


def _with_unplaced_reports(scene: Scene, rows: pl.DataFrame) -> pl.DataFrame:
    """Some reports name a machine, or the whole cluster, and no group."""
    reports = (
        scene.signals("failure")
        .filter(attempts.target().is_null(), pl.col("kind") != "Pod")
        .select(
            "cluster", "at", "failure_class", "message", machine=pl.col("message").str.extract(r"(\w+://\S+)")
        )
    )
    if reports.is_empty():
        return rows
    earlier = scene["scale_ups"].filter(~scene.redrawn("triggered_at"))
    unsuccessful = pl.concat([rows, earlier]).filter(pl.col("outcome") != "succeeded")
    marks = unsuccessful.select(
        "cluster",
        "node_group",
        "triggered_at",
        over_at=pl.min_horizontal("ended_at", "deadline_at") - _PROMPTLY / 2,
    )
    placed = as_of(reports, marks, by="cluster", at="at", on="over_at", within=BACKOFF)
    machines = (
        placed.drop_nulls("machine").group_by("cluster", "node_group", "triggered_at").agg(pl.col("machine"))
    )
    rows = (
        rows.join(machines, on=["cluster", "node_group", "triggered_at"], how="left")
        .with_columns(
            provider_ids=pl.concat_list("provider_ids", pl.col("machine").fill_null([]))
            .list.unique()
            .list.sort()
        )
        .drop("machine")
    )
    join = scene.config.deadline("join")
    alone = (
        placed.filter(pl.col("over_at").is_null())
        .sort("cluster", "at", "message")
        .group_by("cluster", pl.col("at").dt.truncate(LATE_JOIN).alias("period"))
        .agg(
            pl.col("failure_class", "message").first(),
            ended_at=pl.col("at").min(),
            provider_ids=pl.col("machine").drop_nulls().unique().sort(),
        )
        .with_columns(
            triggered_at=(pl.col("ended_at") - join).cast(TIME),
            deadline_at="ended_at",
            autoscaler=pl.lit("cluster-autoscaler"),
            outcome=pl.lit("failed"),
            inferred=pl.lit(False),
        )
        .filter(scene.redrawn("triggered_at"))
    )
    return stack([rows, alone], rows.schema)


def _with_ids(rows: pl.DataFrame) -> pl.DataFrame:
    # Polars' own hash may change between its versions, and ids must not.
    natural_keys = rows.select(
        pl.concat_str(
            "cluster", attempts.target().fill_null(""), pl.col("triggered_at").dt.epoch(), separator="\n"
        )
    )
    ids = [hashlib.sha256(key.encode()).hexdigest()[:16] for key in natural_keys.to_series()]
    return rows.with_columns(scale_up_id=pl.Series(ids, dtype=pl.String))
