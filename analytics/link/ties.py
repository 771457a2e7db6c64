"""Ties waiting pods to scale-ups: by their own trigger, a similar pod's, their pool, or the node that they
got."""

from datetime import timedelta

import polars as pl

from whypending.analytics.autoscalers.adapter import target
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.columns import Columns
from whypending.analytics.config import BACKOFF, ECHO, EVENT_INTERVAL, PLACEMENT, SKEW
from whypending.analytics.frames import about, as_of, between, horizon, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import provisioning_requests, riders

# A tie is `guessed` unless it comes from an event on the pod itself.
TIES = Columns("subject scale_up_id", times="at", flags="guessed")
_GUESSED = pl.lit(True)


def tie(inputs: Inputs, scale_ups: pl.DataFrame, wanting: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    """Each pod and scale-up that belong together. `wanting` holds the verdicts that a new node would help."""
    if scale_ups.is_empty():
        return TIES.empty()
    own = _by_own_event(inputs, scale_ups)
    until_due = own.with_columns(until="deadline_at")
    until_over = own.with_columns(until=pl.coalesce(pl.col("ended_at") - SKEW, "deadline_at"))
    until_failed = until_over.with_columns(
        until=pl.when(pl.col("outcome") == "failed").then("until").otherwise("deadline_at")
    )
    siblings = _by_sibling(inputs, scale_ups, own)
    held_back = TIES.pick(riders.behind_failures(inputs, scale_ups, wanting, timeline), guessed=_GUESSED)
    riding = _not_covered_by(
        riders.on_their_way(inputs, scale_ups, wanting, timeline), until_over, ahead=ECHO
    )
    # Prefer a scale-up whose pool the pod probably fits to one where the fit is unknown.
    likely = TIES.pick(riding.filter("is_likely"), guessed=_GUESSED)
    until_theirs = TIES.stack([siblings, likely]).join(
        scale_ups.select("scale_up_id", until=or_never("ended_at") - SKEW), on="scale_up_id"
    )
    ties = [
        TIES.pick(own, guessed=~_GUESSED),
        _not_covered_by(_by_bound_node(inputs, scale_ups), until_failed, ahead=ECHO),
        _not_covered_by(TIES.stack([siblings, held_back]), until_due, ahead=ECHO),
        likely,
        TIES.pick(
            _not_covered_by(riding.filter(~pl.col("is_likely")), until_theirs, ahead=SKEW), guessed=_GUESSED
        ),
    ]
    return TIES.stack(ties).sort("guessed", "at").unique(["subject", "scale_up_id"], keep="first")


def _by_own_event(inputs: Inputs, scale_ups: pl.DataFrame) -> pl.DataFrame:
    signals = inputs.signals("trigger", "failure").filter(pl.col("kind") == "Pod")
    said = pl.concat(
        [signals.with_columns(joined_at="at"), provisioning_requests.said_of_consumers(inputs, "request")]
    ).select("subject", "cluster", "at", "joined_at", target=target())
    starts = scale_ups.select(
        "cluster", "triggered_at", "scale_up_id", "deadline_at", "ended_at", "outcome", target=target()
    )
    found = as_of(said, starts, by=["cluster", "target"], at="at", on="triggered_at")
    return found.filter(pl.col("joined_at") <= horizon(inputs.config)).with_columns(at="joined_at")


def _not_covered_by(ties: pl.DataFrame, better: pl.DataFrame, *, ahead: timedelta) -> pl.DataFrame:
    """Drop the ties that fall within a better tie of the same pod: from `ahead` before it starts to its
    `until`."""
    if ties.is_empty() or better.is_empty():
        return ties
    marks = better.select("subject", "until", better_at=pl.col("at") - ahead)
    found = as_of(ties, marks, by="subject", at="at", on="better_at")
    return found.filter((pl.col("at") > pl.col("until")).fill_null(True)).select(ties.columns)


def _by_bound_node(inputs: Inputs, scale_ups: pl.DataFrame) -> pl.DataFrame:
    """Tie a pod to the scale-up that brought its node.

    A second trigger soon after the first produces no event.
    """
    brought = scale_ups.select("cluster", "scale_up_id", "triggered_at", "ended_at", node="nodes")
    first = (
        about(inputs["first_verdicts"]["subject"], inputs.troubled_pods)
        .select("subject", "cluster", "node", "queued_at", "bound_by")
        .join(brought.explode("node"), on=["cluster", "node"])
        .filter(
            pl.col("bound_by").is_between("triggered_at", or_never("ended_at") + PLACEMENT),
            pl.col("queued_at") < or_never("ended_at"),
        )
        .sort("triggered_at", "scale_up_id")
        .unique("subject", keep="first")
    )
    return TIES.pick(first, at=pl.max_horizontal("triggered_at", "queued_at"), guessed=_GUESSED)


def _by_sibling(inputs: Inputs, scale_ups: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """Only some of the pods behind a scale-up get an event.

    Tie the other pods that have the same requirements.
    """
    if own.is_empty():
        return TIES.empty()
    is_particular = (pl.col("volume_claims") != "") | (pl.col("host_ports") != "")
    needs = pl.struct(
        *("cluster", "selector", "affinity", "tolerations", "cpu", "memory", "resources", "topology_rules"),
        only=pl.when(is_particular).then(pl.coalesce("workload", "pod")),
    ).hash()

    def refused(pods: pl.DataFrame) -> pl.DataFrame:
        return pods.filter("has_record").join(inputs["first_verdicts"], on="subject")

    failed = pl.col("failure_class").is_not_null()
    shared = (
        own.join(refused(inputs["scaling_pods"]).select("subject", needs=needs), on="subject")
        .select("needs", "scale_up_id")
        .unique()
        .join(scale_ups, on="scale_up_id")
        # Keep one scale-up for each minute, since a burst of NodeClaims has one for every machine.
        .sort(failed, "triggered_at", "scale_up_id")
        .group_by("needs", minute=pl.col("triggered_at").dt.truncate("1m"))
        .first()
        .select(
            *("needs", "scale_up_id", "triggered_at"),
            failed=failed,
            matters_until=or_never("ended_at") + pl.when(failed).then(BACKOFF).otherwise(timedelta(0)),
        )
    )
    pods = refused(inputs.troubled_pods).select(
        "subject", "waited_until", needs=needs, waiting_from=pl.min_horizontal("queued_at", "refused_at")
    )
    low, high = pl.col("waiting_from"), pl.col("waited_until")
    during = between(pods, shared, by=["needs"], low=low, high=high, on="triggered_at")
    before = as_of(pods, shared, by="needs", at="waiting_from", on="triggered_at")
    ties = pl.concat([during, before.filter(low < pl.col("matters_until")).select(during.columns)])
    # If the autoscaler has just refused this pod, the new node is not for it.
    ties = as_of(
        ties.with_columns(at=pl.max_horizontal("triggered_at", low)),
        inputs.signals("refusal").select("subject", turned_down_at=pl.col("at") - EVENT_INTERVAL),
        by="subject",
        at="at",
        on="turned_down_at",
        within=EVENT_INTERVAL * 2,
    )
    return TIES.pick(ties.filter(pl.col("failed") | pl.col("turned_down_at").is_null()), guessed=_GUESSED)
