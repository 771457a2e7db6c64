"""Ties waiting pods to scale-ups: by their own trigger or a sibling's, by their selector, or by their node."""

from datetime import timedelta

import polars as pl

from whypending.analytics.correlating.attempts import SKEW, target
from whypending.analytics.correlating.census import has_the_gpus
from whypending.analytics.correlating.scene import CLAIMS, Scene
from whypending.analytics.frames import as_of, between, has_class, or_never, schema_of, stack
from whypending.analytics.matching import fit
from whypending.analytics.providers import label, requested_instance_type
from whypending.analytics.rules import BACKOFF, LATE_JOIN, PLACEMENT
from whypending.model.providers import POOL_LABELS
from whypending.model.records import COREWEAVE_POOL

# cluster-autoscaler passes one event for each pod and reason in this long.
_EVENT_INTERVAL = timedelta(minutes=5)
_LINKS = schema_of("subject scale_up_id", "at", "guessed")
# A new node would help with these. It would not with a missing toleration or an unbound claim.
_WANTS_A_NODE = [
    *("insufficient_gpu", "insufficient_cpu", "insufficient_memory", "insufficient_other", "gpu_fragmented"),
    *("node_affinity_mismatch", "no_nodes"),
]


def claims(
    scene: Scene, scale_ups: pl.DataFrame, verdicts: pl.DataFrame, timeline: pl.DataFrame
) -> pl.DataFrame:
    """What scale-ups mean for the pods behind them. `scale_ups` includes those of before the window."""
    links = _LINKS.to_frame()
    if scale_ups.height:
        own = _own(scene, scale_ups)
        others = stack(
            [_siblings(scene, scale_ups, own), _by_selector(scene, scale_ups, verdicts, timeline)], _LINKS
        )
        landed = _without_own(
            _by_landing(scene, scale_ups),
            own.with_columns(deadline_at=pl.coalesce("failed_at", "deadline_at")),
        )
        links = stack([own, landed, _without_own(others, own)], _LINKS)
        links = links.sort("guessed", "at").unique(["subject", "scale_up_id"], keep="first")
    return stack(
        [*_from_links(scene, links, scale_ups), _reported_on_pod(scene, links), _from_pools(scene, verdicts)],
        CLAIMS,
    )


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
    """A second trigger within minutes of the first is never reported, but the pod lands on the node that it brought."""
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


def _wanted_pool() -> pl.Expr:
    return pl.coalesce(label(pl.col("selector"), key) for key in POOL_LABELS)


def _by_selector(
    scene: Scene, scale_ups: pl.DataFrame, verdicts: pl.DataFrame, timeline: pl.DataFrame
) -> pl.DataFrame:
    """A group in backoff was never tested against the pod, so blaming it takes something that ties the two."""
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
            verdicts.filter(pl.col("failure_class").is_in(_WANTS_A_NODE)).select(
                "subject", "cluster", "at", backoff=pl.lit(False), alone=pl.lit(False)
            ),
        ]
    ).join(
        scene.troubled_pods.select("subject", "selector", "affinity", "tolerations", "gpus", "gpu_resource"),
        on="subject",
    )
    asked = asked.with_columns(wanted_pool=_wanted_pool()).filter(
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


def _from_links(scene: Scene, links: pl.DataFrame, scale_ups: pl.DataFrame) -> list[pl.DataFrame]:
    if links.is_empty():
        return []
    pods = scene.troubled_pods.select("subject", "node", "bound_by", "waited_until")
    rows = (
        links.join(scale_ups, on="scale_up_id")
        .join(pods, on="subject")
        .filter(scene.redrawn("at"), pl.col("at") <= pl.col("waited_until") + SKEW)
    )
    bound, ended, outcome = pl.col("bound_by"), pl.col("ended_at"), pl.col("outcome")
    landed = pl.col("nodes").list.contains(pl.col("node")).fill_null(False) & (
        bound <= ended + scene.rules.deadline("gpu")
    )
    # A failure explains the whole wait behind it, even of pods that gave up first. Those placed in time it does not.
    hit = pl.col("failure_class").is_not_null() & ~(
        (bound <= ended) | (landed & (outcome == "partial"))
    ).fill_null(False)
    rows = rows.with_columns(
        link=pl.lit("attempt"),
        anchor_at="at",
        settled=hit,
        until=pl.when((outcome == "succeeded") & ~landed.fill_null(False)).then(ended),
        failure_class=pl.when(hit).then("failure_class").otherwise(pl.lit("waiting_for_node")),
        inferred=pl.col("guessed") | (hit & pl.col("inferred")),
        # An attempt that has yet to deliver has this class beside any other.
        classes=pl.when(outcome.is_in(["in_progress", "unknown"])).then(pl.lit("waiting_for_node")),
        # On a link, this says that the pod's own event makes it.
        matched=~pl.col("guessed"),
    )
    unexplained = rows.filter(
        outcome == "unknown", ended < pl.col("waited_until"), bound.is_null()
    ).with_columns(
        at=pl.max_horizontal("at", ended),
        failure_class=pl.lit("unknown"),
        settled=pl.lit(True),
        inferred=pl.lit(True),
    )
    return [rows, unexplained]


def _reported_on_pod(scene: Scene, links: pl.DataFrame) -> pl.DataFrame:
    """A failure reported on a pod stands even where its trigger has expired."""
    reports = scene.signals("failure").filter(pl.col("kind") == "Pod", scene.redrawn("at"))
    if reports.is_empty():
        return reports
    own = links.filter(~pl.col("guessed")).select("subject", linked_at=pl.col("at") - SKEW)
    found = as_of(reports, own, by="subject", at="at", on="linked_at")
    unlinked = (pl.col("at") - pl.col("linked_at") > scene.rules.deadline("join") + LATE_JOIN).fill_null(True)
    return found.filter(unlinked).with_columns(
        link=pl.lit("attempt"), anchor_at="at", settled=pl.lit(True), until=None
    )


def _from_pools(scene: Scene, verdicts: pl.DataFrame) -> pl.DataFrame:
    """A CoreWeave pool can queue for machines for days, long after any scale-up of ours has ended."""
    conditions = scene.signals("failure").filter(pl.col("kind") == COREWEAVE_POOL, pl.col("standing"))
    if conditions.is_empty():
        return conditions
    machines = scene["object_states"].group_by("subject").agg(pl.col("instance_type").min())
    pools = conditions.join(machines, on="subject", how="left").select(
        "cluster",
        "failure_class",
        "node_group",
        "instance_type",
        node_pool="name",
        since="at",
        to="until",
        message=pl.concat_str("reason", "message", separator=" ").str.strip_chars(),
    )
    pods = (
        verdicts.filter(pl.col("failure_class").is_in(_WANTS_A_NODE))
        .select("subject", "cluster", "at", "anchor_at")
        .join(scene.troubled_pods.select("subject", "selector", "affinity"), on="subject")
    )
    wanted = pl.coalesce(
        _wanted_pool() == pl.col("node_pool"),
        requested_instance_type(pl.col("selector"), pl.col("affinity")) == pl.col("instance_type"),
    )
    return (
        pods.join(pools, on="cluster")
        .filter(wanted, pl.col("at").is_between(pl.col("since") + BACKOFF, or_never("to")))
        .with_columns(link=pl.lit("attempt"), settled=pl.lit(True), inferred=pl.lit(True))
    )
