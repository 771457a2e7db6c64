"""What scale-ups mean for the pods that wait on them."""

import polars as pl

from whypending.analytics.config import BACKOFF, LATE_JOIN
from whypending.analytics.correlating.attempts import SKEW
from whypending.analytics.correlating.links import WANTS_A_NODE, tie, wanted_pool
from whypending.analytics.correlating.scene import CLAIMS, Scene
from whypending.analytics.frames import as_of, between, or_never, stack
from whypending.analytics.providers import requested_instance_type
from whypending.model.records import COREWEAVE_POOL


def claims(
    scene: Scene, scale_ups: pl.DataFrame, verdicts: pl.DataFrame, timeline: pl.DataFrame
) -> pl.DataFrame:
    """`scale_ups` includes those of before the window."""
    links = tie(scene, scale_ups, verdicts, timeline)
    return stack(
        [*_from_links(scene, links, scale_ups), _reported_on_pod(scene, links), _from_pools(scene, verdicts)],
        CLAIMS,
    )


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
        bound <= ended + scene.config.deadline("gpu")
    )
    # A failure explains the whole wait behind it, even of a pod that gave up, unless it was placed first.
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
    unlinked = (pl.col("at") - pl.col("linked_at") > scene.config.deadline("join") + LATE_JOIN).fill_null(
        True
    )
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
        verdicts.filter(pl.col("failure_class").is_in(WANTS_A_NODE))
        .select("subject", "cluster", "at", "anchor_at")
        .join(scene.troubled_pods.select("subject", "selector", "affinity"), on="subject")
    )
    wanted = pl.coalesce(
        wanted_pool() == pl.col("node_pool"),
        requested_instance_type(pl.col("selector"), pl.col("affinity")) == pl.col("instance_type"),
    )
    meanwhile = between(
        pools, pods, by=["cluster"], low=pl.col("since") + BACKOFF, high=or_never("to"), on="at"
    )
    return meanwhile.filter(wanted).with_columns(
        link=pl.lit("attempt"), settled=pl.lit(True), inferred=pl.lit(True)
    )
