"""Samples each pool's GPUs every five minutes, for the periods in which Nodes were being watched."""

import polars as pl

from whypending.analytics.cluster.fit import Shape, places, union
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.columns import Columns
from whypending.analytics.config import SAMPLE_INTERVAL
from whypending.analytics.frames import TICK, between, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.providers import requested_gpu_model
from whypending.analytics.schemas import GPU_CAPACITY

# `sampled_at` is the start of a five-minute interval, and `moment` the first time in it that has coverage.
MOMENTS = Columns("cluster", times="sampled_at moment")
_POOL = ["cluster", "sampled_at", "node_pool", "gpu_model"]
_SUMS = ["installed", "allocatable", "requested", "broken", "spot_installed", "spot_idle", "spot_unavailable"]


def moments_due(inputs: Inputs) -> pl.DataFrame:
    if not any(window.samples_from for window in inputs.windows) or inputs["coverage"].is_empty():
        return MOMENTS.empty()
    since = inputs.of_cluster("samples_from")
    first = pl.max_horizontal("started_at", since).dt.truncate(SAMPLE_INTERVAL)
    last = pl.min_horizontal("ended_at", inputs.of_cluster("until") - TICK)
    return MOMENTS.check(
        inputs["coverage"]
        .filter(pl.col("kind") == "Node", since.is_not_null(), first <= last)
        .select("cluster", "started_at", sampled_at=pl.datetime_ranges(first, last, SAMPLE_INTERVAL))
        .explode("sampled_at")
        .group_by("cluster", "sampled_at")
        .agg(moment=pl.max_horizontal("started_at", "sampled_at").min())
        .filter(pl.col("moment") >= since)
    )


def samples(inputs: Inputs, timeline: Timeline, moments: pl.DataFrame) -> pl.DataFrame:
    if moments.is_empty():
        return GPU_CAPACITY.empty()
    both = _supply(timeline, moments).join(
        _demand(inputs, timeline, moments), on=_POOL, how="full", coalesce=True, nulls_equal=True
    )
    counted = both.with_columns(pl.col(*_SUMS, "largest_free_on_node", "pending").fill_null(0))
    return GPU_CAPACITY.pick(counted, unavailable=pl.col("installed") - pl.col("allocatable"))


def _supply(timeline: Timeline, moments: pl.DataFrame) -> pl.DataFrame:
    states = timeline.states.filter(pl.col("expects_gpus") | (pl.col("size") > 0)).select(
        "state", "node_pool", "gpu_model", "instance_type", "health", "gpus", "size", "spot"
    )
    stays = timeline.stays.join(states, on="state", how="semi")
    present = between(
        stays, moments, by=["cluster"], low=pl.col("at"), high=or_never("until") - TICK, on="moment"
    )
    is_locked, size, gpus = pl.col("health") == "locked", pl.col("size"), pl.col("gpus")
    usable = is_locked | (pl.col("health") == "ok")
    return (
        present.join(states, on="state")
        .with_columns(
            installed=size,
            allocatable=pl.when(usable).then(gpus).otherwise(0),
            requested=pl.when(is_locked)
            .then(gpus)
            .when(usable)
            .then(pl.min_horizontal("used", gpus))
            .otherwise(0),
            # GPUs on a node that is starting, or that is cordoned while its pods finish, are not broken.
            broken=pl.when(pl.col("health").is_in(["no_gpus", "never_ready"]))
            .then(size)
            .when(usable & (gpus > 0))
            .then(size - gpus)
            .otherwise(0),
            largest_free_on_node=pl.when(usable & ~is_locked).then("free").otherwise(0),
        )
        .with_columns(
            spot_installed=pl.when("spot").then("installed"),
            spot_idle=pl.when("spot").then(pl.col("allocatable") - pl.col("requested")),
            spot_unavailable=pl.when("spot").then(pl.col("installed") - pl.col("allocatable")),
        )
        .group_by(_POOL)
        .agg(pl.col(_SUMS).sum(), pl.col("largest_free_on_node").max(), pl.col("instance_type").min())
    )


def _demand(inputs: Inputs, timeline: Timeline, moments: pl.DataFrame) -> pl.DataFrame:
    """The GPUs that pending pods want.

    Each pod counts once: in the first pool that could take it, or in no pool.
    """
    last_pending = pl.coalesce("bound_by", or_never("ended_at")) - TICK
    pods = inputs["gpu_pods"].filter(pl.col("queued_at") <= last_pending).drop("subject", "node")
    wanted = (
        between(pods, moments, by=["cluster"], low=pl.col("queued_at"), high=last_pending, on="moment")
        .group_by("cluster", "moment", "sampled_at", *Shape._fields)
        .agg(pending=pl.col("gpus").sum())
        .sort("moment")
    )
    replays = timeline.at(wanted) if wanted.height else {}
    with_gpus = {name: it.index.where(lambda n: n.expects_gpus or n.size) for name, it in replays.items()}
    homes = []
    for cluster, moment, *shape in wanted.select("cluster", "moment", *Shape._fields).iter_rows():
        home = None
        if replay := replays.get(cluster):
            replay.advance(moment)
            present = with_gpus[cluster] & union(replay.by_free.values())
            suitable = replay.index.suiting(Shape(*shape)) & present
            home = next((replay.index.nodes[place] for place in places(suitable)), None)
        homes.append((home.node_pool, home.gpu_model, True) if home else (None, None, False))
    found = Columns("node_pool gpu_model", flags="has_pool")
    asked_for = requested_gpu_model(pl.col("selector"), pl.col("affinity"))
    return (
        wanted.hstack(found.of_rows(homes, found.names))
        .with_columns(gpu_model=pl.when("has_pool").then("gpu_model").otherwise(asked_for))
        .group_by(_POOL)
        .agg(pl.col("pending").sum(), smallest_pending=pl.col("gpus").min())
    )
