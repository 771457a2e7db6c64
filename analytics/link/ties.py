"""Ties waiting pods to scale-ups: by a trigger, their own or a sibling's, by selector, or by node."""

from datetime import datetime, timedelta
from functools import cache

import polars as pl

from whypending.analytics.autoscalers.adapter import target
from whypending.analytics.cluster.fit import Shape
from whypending.analytics.cluster.pools import fit_of, is_group_of
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.columns import Columns
from whypending.analytics.config import BACKOFF, ECHO, LATE_JOIN, PLACEMENT, SKEW
from whypending.analytics.frames import about, as_of, between, has_class, or_never
from whypending.analytics.inputs import Inputs
from whypending.analytics.providers import wanted_pool

# A tie is `guessed` unless the pod's own event makes it.
TIES = Columns("subject scale_up_id", times="at", flags="guessed")
# cluster-autoscaler passes one event for each pod and reason in this long.
_EVENT_INTERVAL = timedelta(minutes=5)
_GUESSED = pl.lit(True)


def tie(inputs: Inputs, scale_ups: pl.DataFrame, wanting: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    """Each pod and scale-up that belong together. `wanting` holds the verdicts that a new node would help."""
    if scale_ups.is_empty():
        return TIES.empty()
    own = _by_own_event(inputs, scale_ups)
    others = TIES.stack([_by_sibling(inputs, scale_ups, own), _by_pool(inputs, scale_ups, wanting, timeline)])
    until_failed = own.with_columns(deadline_at=pl.coalesce("failed_at", "deadline_at"))
    ties = [
        TIES.pick(own, guessed=~_GUESSED),
        _without_own(_by_landing(inputs, scale_ups), until_failed),
        _without_own(others, own),
    ]
    return TIES.stack(ties).sort("guessed", "at").unique(["subject", "scale_up_id"], keep="first")


def _by_own_event(inputs: Inputs, scale_ups: pl.DataFrame) -> pl.DataFrame:
    signals = inputs.signals("trigger", "failure").filter(pl.col("kind") == "Pod")
    starts = scale_ups.select(
        *("cluster", "triggered_at", "scale_up_id", "deadline_at"),
        target=target(),
        failed_at=pl.when(pl.col("outcome") == "failed").then("ended_at") - SKEW,
    )
    said = signals.select("subject", "cluster", "at", target=target())
    found = as_of(said, starts, by=["cluster", "target"], at="at", on="triggered_at")
    return found.filter(pl.col("at") <= pl.col("deadline_at") + LATE_JOIN)


def _without_own(ties: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """A pod with a scale-up of its own under way follows that one."""
    if ties.is_empty():
        return ties
    marks = own.select("subject", "deadline_at", own_at=pl.col("at") - ECHO)
    found = as_of(ties, marks, by="subject", at="at", on="own_at")
    return TIES.pick(found.filter((pl.col("at") > pl.col("deadline_at")).fill_null(True)))


def _by_landing(inputs: Inputs, scale_ups: pl.DataFrame) -> pl.DataFrame:
    """A second trigger soon after the first is never reported, but the pod lands on its node."""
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
    """Only some of the pods behind a scale-up get an event. Those with the same needs share its fate."""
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
        # Where there is a claim for each machine, one of a burst is enough to follow.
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
    # A pod that the autoscaler has just turned down is not among those that the new node is for.
    ties = as_of(
        ties.with_columns(at=pl.max_horizontal("triggered_at", low)),
        inputs.signals("refusal").select("subject", turned_down_at=pl.col("at") - _EVENT_INTERVAL),
        by="subject",
        at="at",
        on="turned_down_at",
        within=_EVENT_INTERVAL * 2,
    )
    return TIES.pick(ties.filter(pl.col("failed") | pl.col("turned_down_at").is_null()), guessed=_GUESSED)


def _by_pool(
    inputs: Inputs, scale_ups: pl.DataFrame, wanting: pl.DataFrame, timeline: Timeline
) -> pl.DataFrame:
    """A group in backoff was never tested against the pod, so the pod must name its pool or fit it."""
    failed = scale_ups.filter(pl.col("failure_class").is_not_null())
    if failed.is_empty():
        return TIES.empty()
    failed = (
        failed.sort("triggered_at", "scale_up_id")
        .group_by("cluster", "node_group", period=pl.col("triggered_at").dt.truncate(_EVENT_INTERVAL))
        .agg(pl.col("scale_up_id", "node_pool", "triggered_at", "ended_at").first())
    )
    backoffs = inputs.signals("refusal").filter(has_class("classes", "scale_up_backoff"))
    said = pl.concat(
        [
            backoffs.select(
                "subject", "cluster", "at", backoff=True, alone=~pl.col("classes").str.contains(",")
            ),
            wanting.select("subject", "cluster", "at", backoff=False, alone=False),
        ]
    )
    asked = (
        said.join(inputs.troubled_pods.select("subject", *Shape._fields), on="subject")
        .with_columns(pl.col("gpus").fill_null(0), wanted_pool=wanted_pool(pl.col("selector")))
        .filter(pl.col("backoff") | pl.col("wanted_pool").is_not_null())
    )
    last = pl.col("at") + pl.when("backoff").then(SKEW).otherwise(_EVENT_INTERVAL)
    pairs = between(asked, failed, by=["cluster"], low=pl.col("at") - BACKOFF, high=last, on="ended_at")
    if pairs.is_empty():
        return TIES.empty()
    only_one = pl.col("alone") & (pl.col("node_group").n_unique().over("subject", "at") == 1)
    tied = pairs.filter(pl.coalesce(_could_use(pairs, timeline), only_one))
    latest = tied.sort("ended_at", "scale_up_id").group_by("subject", "at").last()
    return TIES.pick(latest, at=pl.max_horizontal("at", "triggered_at"), guessed=_GUESSED)


def _could_use(pairs: pl.DataFrame, timeline: Timeline) -> pl.Series:
    """Whether each pod could use the pool of the scale-up beside it, or null if that is not known."""

    @cache
    def answer(
        cluster: str, at: datetime, group: str | None, pool: str | None, wanted: str | None, shape: Shape
    ) -> bool | None:
        if wanted and (pool or group):
            return wanted == pool if pool else is_group_of(group or "", wanted)
        templates = timeline.pools(cluster).at(at).get(pool or "")
        return fit_of(shape, templates).fits if templates and shape.tolerations is not None else None

    asked = pairs.select("cluster", "ended_at", "node_group", "node_pool", "wanted_pool").iter_rows()
    shapes = map(Shape._make, pairs.select(Shape._fields).iter_rows())
    return pl.Series(
        [answer(*row, shape) for row, shape in zip(asked, shapes, strict=True)], dtype=pl.Boolean
    )
