"""Turns scale-ups into evidence for the pods that wait on them."""

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.autoscalers.adapter import POOL_FAILURES
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.config import BACKOFF, LATE_JOIN, SKEW
from whypending.analytics.frames import as_of, between, horizon, or_never, patience
from whypending.analytics.inputs import Inputs
from whypending.analytics.link.ties import tie
from whypending.analytics.providers import requested_instance_type, wanted_pool
from whypending.analytics.schemas import EVIDENCE

_SAID = ("subject", "cluster", "at", "message", "node_group")
_OF_A_SCALE_UP = {"source": pl.lit("scale_up"), "anchor_at": pl.col("at")}
_NO_EVENT = "No event ties the pod to this scale-up. It fits the pool, or is like a pod that triggered it."


def evidence(
    inputs: Inputs, scale_ups: pl.DataFrame, wanting: pl.DataFrame, timeline: Timeline
) -> list[pl.DataFrame]:
    """`wanting` holds the verdicts that a new node could resolve.

    It and `scale_ups` start before the window.
    """
    ties = tie(inputs, scale_ups, wanting, timeline)
    return [*_of_ties(inputs, ties, scale_ups), _reported_on_pod(inputs, ties), _of_pools(inputs, wanting)]


def _of_ties(inputs: Inputs, ties: pl.DataFrame, scale_ups: pl.DataFrame) -> list[pl.DataFrame]:
    if ties.is_empty():
        return []
    rows = (
        ties.join(scale_ups, on="scale_up_id")
        .join(inputs.troubled_pods.select("subject", "node", "bound_by", "waited_until"), on="subject")
        .filter(inputs.in_window("at"), pl.col("at") <= pl.col("waited_until") + SKEW)
    )
    bound, ended, outcome = pl.col("bound_by"), pl.col("ended_at"), pl.col("outcome")
    is_on_its_node = pl.col("nodes").list.contains(pl.col("node"))
    landed = (is_on_its_node & (bound <= ended + patience(inputs.config, "gpu"))).fill_null(False)
    # A failed scale-up explains a pod's wait, even if the pod was deleted first. The exceptions are a pod
    # that was scheduled before the failure, and one that got a node from a partial scale-up.
    escaped = (bound <= ended).fill_null(False) | (landed & (outcome == "partial"))
    failed = pl.col("failure_class").is_not_null() & ~escaped
    kept = ("subject", "cluster", "message", "scale_up_id", "node_group", "node_pool")
    common = {
        **_OF_A_SCALE_UP,
        "own_event": ~pl.col("guessed"),
        "under_way": outcome.is_in(["in_progress", "unknown"]),
    }
    from_the_start = EVIDENCE.select(
        rows,
        *(*kept, "at"),
        **common,
        failed=failed,
        named_owner=pl.when(failed).then("named_owner"),
        cause_detail=pl.when(failed).then("cause_detail"),
        has_fallback=failed & pl.col("has_fallback"),
        doubts=pl.concat_str(
            pl.when("guessed").then(pl.lit(_NO_EVENT)),
            pl.when(failed & (~pl.col("guessed") | pl.col("statements").is_not_null())).then("doubts"),
            separator="\n",
            ignore_nulls=True,
        ).replace("", None),
        delivered_at=pl.when((outcome == "succeeded") & ~landed).then(ended),
        failure_class=pl.when(failed).then("failure_class").otherwise(pl.lit("waiting_for_node")),
        inferred=pl.col("guessed") | (failed & pl.col("inferred")),
    )
    is_slow = pl.col("deadline_at") > horizon(inputs.config)
    past_its_deadline = EVIDENCE.select(
        rows.filter(outcome == "unknown", is_slow | ((ended < pl.col("waited_until")) & bound.is_null())),
        *kept,
        **common,
        at=pl.max_horizontal("at", ended, pl.when(is_slow).then("deadline_at")),
        due=is_slow,
        doubts=pl.lit("Nothing on record shows how the scale-up ended."),
        failed=pl.lit(True),
        failure_class=pl.lit("unknown"),
        inferred=pl.lit(True),
    )
    return [from_the_start, past_its_deadline]


def _reported_on_pod(inputs: Inputs, ties: pl.DataFrame) -> pl.DataFrame:
    """Use a scale-up failure that is reported on the pod, even if the pod's trigger event has expired."""
    reports = inputs.own_signals("failure").filter(pl.col("kind") == "Pod")
    if reports.is_empty():
        return EVIDENCE.empty()
    own = ties.filter(~pl.col("guessed")).select("subject", tied_at=pl.col("at") - SKEW)
    found = as_of(reports, own, by="subject", at="at", on="tied_at")
    is_untied = pl.col("at") - pl.col("tied_at") > patience(inputs.config, "join") + LATE_JOIN
    return EVIDENCE.select(
        found.filter(is_untied.fill_null(True)),
        *(*_SAID, "failure_class", "classes", "inferred"),
        **_OF_A_SCALE_UP,
        failed=pl.lit(True),
    )


def _of_pools(inputs: Inputs, wanting: pl.DataFrame) -> pl.DataFrame:
    """Blame a pool whose status still shows a failure, after its scale-up has become too old to be tied to
    the pod."""
    if wanting.is_empty():
        return EVIDENCE.empty()
    standing = inputs.signals("failure").filter("standing")
    pools = POOL_FAILURES.stack(
        adapter.pool_failures(standing, inputs["adapter_objects"]) for adapter in autoscalers.AUTOSCALERS
    )
    if pools.is_empty():
        return EVIDENCE.empty()
    pods = (
        wanting.filter(inputs.in_window("at"))
        .select("subject", "cluster", "at")
        .join(inputs.troubled_pods.select("subject", "selector", "affinity"), on="subject")
    )
    selector = pl.col("selector")
    is_wanted = pl.coalesce(
        wanted_pool(selector) == pl.col("node_pool"),
        requested_instance_type(selector, pl.col("affinity")) == pl.col("instance_type"),
    )
    meanwhile = between(
        pools, pods, by=["cluster"], low=pl.col("since") + BACKOFF, high=or_never("until"), on="at"
    )
    return EVIDENCE.select(
        meanwhile.filter(is_wanted),
        *(*_SAID, "failure_class", "node_pool"),
        **_OF_A_SCALE_UP,
        failed=pl.lit(True),
        inferred=pl.lit(True),
        doubts=pl.lit(_NO_EVENT),
    )
