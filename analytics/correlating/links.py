"""Ties waiting pods to scale-ups: by a trigger, their own or a sibling's, by selector, or by node."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import BACKOFF, LATE_JOIN, PLACEMENT
from whypending.analytics.correlating.attempts import SKEW, target
from whypending.analytics.correlating.census import has_the_gpus
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.frames import as_of, between, has_class, or_never, schema_of, stack
from whypending.analytics.matching import fit
from whypending.analytics.providers import label
from whypending.model.providers import POOL_LABELS

# cluster-autoscaler passes one event for each pod and reason in this long.
_EVENT_INTERVAL = timedelta(minutes=5)
_LINKS = schema_of("subject scale_up_id", "at", "guessed")
# A new node would help with these. It would not with a missing toleration or an unbound claim.
WANTS_A_NODE = [
    *("insufficient_gpu", "insufficient_cpu", "insufficient_memory", "insufficient_other", "gpu_fragmented"),
    *("node_affinity_mismatch", "no_nodes"),
]


def tie(
    scene: Scene, scale_ups: pl.DataFrame, verdicts: pl.DataFrame, timeline: pl.DataFrame
) -> pl.DataFrame:
    """Each pod and scale-up that belong together, from when, and whether that is `guessed`."""
    if scale_ups.is_empty():
        return _LINKS.to_frame()
    own = _own(scene, scale_ups)
    others = stack(
        [_siblings(scene, scale_ups, own), _by_selector(scene, scale_ups, verdicts, timeline)], _LINKS
    )
    until_failed = own.with_columns(deadline_at=pl.coalesce("failed_at", "deadline_at"))
    landed = _without_own(_by_landing(scene, scale_ups), until_failed)
    links = stack([own, landed, _without_own(others, own)], _LINKS)
    return links.sort("guessed", "at").unique(["subject", "scale_up_id"], keep="first")


def _own(scene: Scene, scale_ups: pl.DataFrame) -> pl.DataFrame:
    signals = pl.concat([scene.signals("trigger"), scene.signals("failure").filter(pl.col("kind") == "Pod")])
    starts = scale_ups.select(
        "cluster",
        "triggered_at",
        "scale_up_id",
        "deadline_at",
        target=target(),
        failed_at=pl.when(pl.col("outcome") == "failed").then("ended_at") - SKEW,
    )
    found = as_of(
        signals.select("subject", "cluster", "at", target=target()),
        starts,
        by=["cluster", "target"],
        at="at",
        on="triggered_at",
    )
    return found.filter(pl.col("at") <= pl.col("deadline_at") + LATE_JOIN).with_columns(guessed=pl.lit(False))


def _without_own(links: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """A pod with a scale-up of its own under way follows that one."""
    if links.is_empty():
        return links
    marks = own.select("subject", "deadline_at", own_at=pl.col("at") - timedelta(minutes=2))
    return as_of(links, marks, by="subject", at="at", on="own_at").filter(
        (pl.col("at") > pl.col("deadline_at")).fill_null(True)
    )


def _by_landing(scene: Scene, scale_ups: pl.DataFrame) -> pl.DataFrame:
    """A second trigger soon after the first is never reported, but the pod lands on its node."""
    brought = scale_ups.select("cluster", "scale_up_id", "triggered_at", "ended_at", node="nodes").explode(
        "node"
    )
    refused = scene.troubled_pods.join(scene.signals("verdict"), on="subject", how="semi")
    pairs = refused.select("subject", "cluster", "node", "queued_at", "bound_by").join(
        brought, on=["cluster", "node"]
    )
    waited_for_it = pl.col("bound_by").is_between("triggered_at", or_never("ended_at") + PLACEMENT)
    first = (
        pairs.filter(waited_for_it, pl.col("queued_at") < or_never("ended_at"))
        .sort("triggered_at", "scale_up_id")
        .unique("subject", keep="first")
    )
    return first.with_columns(at=pl.max_horizontal("triggered_at", "queued_at"), guessed=pl.lit(True))


def _siblings(scene: Scene, scale_ups: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """Only some of the pods behind a scale-up get an event. Those with the same needs share its fate."""
    particular = pl.when((pl.col("volume_claims") != "") | (pl.col("host_ports") != "")).then(
        pl.coalesce("workload", "pod")
    )
    needs = pl.struct(
        "cluster",
        "selector",
        "affinity",
        "tolerations",
        "cpu",
        "memory",
        "resources",
        "topology_rules",
        particular.alias("only"),
    ).hash()
    refused = scene.signals("verdict").group_by("subject").agg(refused_at=pl.col("at").min())
    pods = (
        scene.troubled_pods.filter("has_record")
        .join(refused, on="subject")
        .select(
            "subject", "waited_until", needs=needs, waiting_from=pl.min_horizontal("queued_at", "refused_at")
        )
    )
    failed = pl.col("failure_class").is_not_null()
    shared = (
        own.join(pods, on="subject")
        .select("needs", "scale_up_id")
        .unique()
        .join(scale_ups, on="scale_up_id")
        # Karpenter makes a claim for each machine; one of a burst is enough to follow.
        .sort(failed, "triggered_at", "scale_up_id")
        .group_by("needs", pl.col("triggered_at").dt.truncate("1m").alias("minute"), maintain_order=True)
        .first()
        .select(
            "needs",
            "scale_up_id",
            "triggered_at",
            failed=failed,
            matters_until=or_never("ended_at") + pl.when(failed).then(BACKOFF).otherwise(timedelta(0)),
        )
    )
    during = between(
        pods, shared, by=["needs"], low=pl.col("waiting_from"), high=pl.col("waited_until"), on="triggered_at"
    )
    before = as_of(pods, shared, by="needs", at="waiting_from", on="triggered_at").filter(
        pl.col("waiting_from") < pl.col("matters_until")
    )
    links = pl.concat([during, before], how="diagonal").with_columns(
        at=pl.max_horizontal("triggered_at", "waiting_from"), guessed=pl.lit(True)
    )
    # A pod that the autoscaler has just turned down is not among those that the new node is for.
    refusals = scene.signals("refusal").select("subject", turned_down_at=pl.col("at") - _EVENT_INTERVAL)
    links = as_of(links, refusals, by="subject", at="at", on="turned_down_at", within=_EVENT_INTERVAL * 2)
    return links.filter(pl.col("failed") | pl.col("turned_down_at").is_null())


def wanted_pool() -> pl.Expr:
    return pl.coalesce(label(pl.col("selector"), key) for key in POOL_LABELS)


def _by_selector(
    scene: Scene, scale_ups: pl.DataFrame, verdicts: pl.DataFrame, timeline: pl.DataFrame
) -> pl.DataFrame:
    """A group in backoff was never tested against the pod, so something else must tie the two."""
    failed = (
        scale_ups.filter(pl.col("failure_class").is_not_null())
        .sort("triggered_at", "scale_up_id")
        .group_by(
            "cluster", "node_group", pl.col("triggered_at").dt.truncate(_EVENT_INTERVAL).alias("period")
        )
        .agg(pl.col("scale_up_id", "node_pool", "triggered_at", "ended_at").first())
    )
    if failed.is_empty():
        return _LINKS.to_frame()
    backoffs = scene.signals("refusal").filter(has_class("classes", "scale_up_backoff"))
    asked = pl.concat(
        [
            backoffs.select(
                "subject",
                "cluster",
                "at",
                backoff=pl.lit(True),
                alone=pl.col("classes") == "scale_up_backoff",
            ),
            verdicts.filter(pl.col("failure_class").is_in(WANTS_A_NODE)).select(
                "subject", "cluster", "at", backoff=pl.lit(False), alone=pl.lit(False)
            ),
        ]
    ).join(
        scene.troubled_pods.select("subject", "selector", "affinity", "tolerations", "gpus", "gpu_resource"),
        on="subject",
    )
    asked = asked.with_columns(wanted_pool=wanted_pool()).filter(
        pl.col("backoff") | pl.col("wanted_pool").is_not_null()
    )
    ahead = pl.when("backoff").then(SKEW).otherwise(_EVENT_INTERVAL)
    pairs = between(
        asked,
        failed.drop("period"),
        by=["cluster"],
        low=pl.col("at") - BACKOFF,
        high=pl.col("at") + ahead,
        on="ended_at",
    )
    if pairs.is_empty():
        return _LINKS.to_frame()

    pool = pl.col("wanted_pool")
    in_name = pl.col("node_group").str.contains(
        pl.format(r"-{}-(?:[0-9a-f]{{8}}|NodeGroup)", pool.str.escape_regex())
    )
    named = pl.coalesce(pool == pl.col("node_pool"), in_name)
    shape = ["cluster", "node_pool", "selector", "affinity", "tolerations", "gpus", "gpu_resource"]
    stays = timeline.select(
        "cluster", "node_pool", "labels", "taints", "health", "size", "resources", "expects_gpus"
    ).unique()
    tested = fit(
        pairs.filter("backoff", pl.col("tolerations").is_not_null())
        .select(shape)
        .unique()
        .join(stays, on=["cluster", "node_pool"])
    )
    suits = tested.group_by(shape).agg(
        suits=(pl.col("selected") & (pl.col("untolerated").list.len() == 0) & has_the_gpus()).any()
    )
    only_one = pl.col("alone") & (pl.col("node_group").n_unique().over("subject", "at") == 1)
    tied = pairs.join(suits, on=shape, how="left", nulls_equal=True).filter(
        pl.coalesce(named, pl.when("backoff").then("suits"), only_one)
    )
    latest = tied.sort("ended_at", "scale_up_id").group_by("subject", "at").last()
    return latest.with_columns(at=pl.max_horizontal("at", "triggered_at"), guessed=pl.lit(True))
