"""Finds riders: pods that wait on a scale-up because they fit its pool, though they got no event about it."""

from collections import defaultdict
from datetime import timedelta

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.cluster.pool_fit import fit_of
from whypending.analytics.cluster.templates import Pool, Template
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.columns import Columns
from whypending.analytics.config import BACKOFF, ECHO, EVENT_INTERVAL, LONG_AGO, SILENCE, SKEW
from whypending.analytics.frames import as_of, between, has_class
from whypending.analytics.inputs import Inputs
from whypending.analytics.link.options import NEEDS, needs_of
from whypending.analytics.providers import describe_groups, wanted_pool

RIDERS = Columns("subject scale_up_id", times="at", flags="is_likely?")
_FITS = Columns("cluster", flags="is_likely", counts="needs pool")
# cluster-autoscaler leaves a new pod alone for up to 30 seconds, and a loop takes some more.
_TOO_NEW = timedelta(seconds=45)
# For this long after the cloud has refused a machine, Karpenter says that it has none that fits.
_LEFT_OUT = timedelta(minutes=10)


def on_their_way(
    inputs: Inputs, scale_ups: pl.DataFrame, wanting: pl.DataFrame, timeline: Timeline
) -> pl.DataFrame:
    """Riders of scale-ups in progress.

    A pod gets no trigger event if it fits a node that is already requested, if the cloud refuses at once, or
    if it had such an event in the last five minutes.
    """
    if wanting.is_empty():
        return RIDERS.empty()
    pods = inputs.troubled_pods.filter(pl.col("provisioning_request").is_null())
    pods, flights = _fitting(
        pods.join(inputs["first_verdicts"], on="subject"), _each_minute(scale_ups), timeline
    )
    if flights.is_empty():
        return RIDERS.empty()
    flights = flights.with_columns(over_at=pl.coalesce("ended_at", "deadline_at"))
    key, low, high = ["cluster", "needs"], pl.col("refused_at"), pl.col("waited_until")
    pairs = pl.concat(
        [
            between(pods, flights, by=key, low=low, high=high, on="triggered_at"),
            between(
                flights, pods, by=key, low=pl.col("triggered_at"), high=pl.col("over_at"), on="refused_at"
            ),
        ],
        how="diagonal",
    ).with_columns(at=pl.max_horizontal("triggered_at", "refused_at"))
    pairs = as_of(
        pairs,
        wanting.select("subject", wanted_at="at"),
        by="subject",
        at="at",
        on="wanted_at",
        within=SILENCE,
    )
    refusals = inputs.signals("refusal").select("subject", turned_down_at="at")
    # A refusal that comes as the scale-up ends may be a result of its failure, so it is ignored. But a
    # NodeClaim can fail within a second, and then that refusal is all that is known of an uncertain fit.
    margin = pl.when(pl.col("claim").is_not_null() & ~pl.col("is_likely")).then(SKEW).otherwise(-SKEW)
    pairs = pairs.with_columns(
        last=pl.min_horizontal(pl.col("over_at") + margin, pl.col("at") + EVENT_INTERVAL)
    )
    pairs = as_of(pairs, refusals, by="subject", at="last", on="turned_down_at")
    was_turned_down = (pl.col("turned_down_at") > pl.col("at") - EVENT_INTERVAL * 2).fill_null(False)
    lowest = {it.name: it.lowest_priority for it in autoscalers.AUTOSCALERS}
    is_ignored = pl.col("priority") < pl.col("autoscaler").replace_strict(lowest, return_dtype=pl.Int64)
    return RIDERS.pick(
        _with_reason_for_silence(inputs, pairs).filter(
            pl.col("wanted_at").is_not_null(),
            ~was_turned_down,
            ~is_ignored.fill_null(False),
            pl.col("is_likely") | pl.col("would_be_silent"),
        )
    )


def _with_reason_for_silence(inputs: Inputs, pairs: pl.DataFrame) -> pl.DataFrame:
    """Add `would_be_silent`: events were being recorded, and there is a known reason why the pod got no
    trigger."""
    told = inputs.signals("trigger", "request")
    key = ["cluster", "node_group"]
    events = told.select(*key, told_at="at", has_pods=pl.col("role") == "trigger")
    pairs = as_of(
        pairs.with_columns(echo_at=pl.col("triggered_at") + SKEW),
        events,
        by=key,
        at="echo_at",
        on="told_at",
        within=ECHO,
    )
    own = told.select("subject", own_at="at", own_group="node_group")
    pairs = as_of(pairs, own, by="subject", at="at", on="own_at", within=BACKOFF)
    # If other pods triggered this scale-up, a pod that itself triggered another group stays with that group.
    is_too_new = pl.col("refused_at") > pl.col("triggered_at") - _TOO_NEW
    had_no_turn = ~pl.col("has_pods") | pl.coalesce(pl.col("own_group") == pl.col("node_group"), is_too_new)
    # Karpenter emits only five Nominated events a second, so with a NodeClaim a missing one is always
    # plausible.
    silent = pl.col("claim").is_not_null() | (pl.col("told_at").is_not_null() & had_no_turn)
    return pairs.with_columns(would_be_silent=silent)


def behind_failures(
    inputs: Inputs, scale_ups: pl.DataFrame, wanting: pl.DataFrame, timeline: Timeline
) -> pl.DataFrame:
    """Riders of failed scale-ups.

    The autoscaler skips a pool that has just failed, so we test the fit ourselves.
    """
    failed = (
        scale_ups.filter(pl.col("failure_class").is_not_null())
        .sort("triggered_at", "scale_up_id")
        .group_by("cluster", "node_group", period=pl.col("triggered_at").dt.truncate(EVENT_INTERVAL))
        .first()
    )
    if failed.is_empty():
        return RIDERS.empty()
    refusals, subject = inputs.signals("refusal"), ("subject", "cluster", "at")
    naming = inputs.troubled_pods.filter(wanted_pool(pl.col("selector")).is_not_null())
    said = pl.concat(
        rows.select(*subject, heard=pl.lit(heard), back=pl.lit(back), ahead=pl.lit(ahead))
        for rows, heard, back, ahead in (
            (refusals.filter(has_class("classes", "scale_up_backoff")), "backoff", BACKOFF, SKEW),
            (
                refusals.filter(pl.col("failure_class") == "no_matching_node_group"),
                "no type",
                _LEFT_OUT,
                SKEW,
            ),
            (wanting.join(naming, on="subject", how="semi"), "verdict", BACKOFF, EVENT_INTERVAL),
        )
    )
    low, high = pl.col("at") - pl.col("back"), pl.col("at") + pl.col("ahead")
    pods, fitting = _fitting(inputs.troubled_pods, failed, timeline)
    asked = said.join(pods.select("subject", "needs"), on="subject")
    pairs = between(asked, fitting, by=["cluster", "needs"], low=low, high=high, on="ended_at")
    broken = inputs.catalogue.where(lambda traits: traits.is_broken_machine)
    was_refused = pl.col("claim").is_not_null() & ~pl.col("failure_class").is_in(broken)
    likely = pairs.filter("is_likely", (pl.col("heard") != "no type") | was_refused)

    # If backoff is the message's only reason and only one group failed, tie the pod even if its fit is
    # unknown.
    alone = said.join(refusals.filter(pl.col("classes") == "scale_up_backoff"), on=subject, how="semi")
    possible = pairs.select(*subject, "scale_up_id", may_fit=True)
    only = (
        between(alone, failed, by=["cluster"], low=low, high=high, on="ended_at")
        .filter(pl.col("node_group").n_unique().over("subject", "at") == 1)
        .join(possible, on=[*subject, "scale_up_id"], how="left")
        .filter(pl.col("may_fit") | ~pl.col("subject").is_in(pods["subject"].implode()))
    )
    kept = ("subject", "at", "scale_up_id", "triggered_at", "ended_at")
    tied = pl.concat([likely.select(kept), only.select(kept)])
    latest = tied.sort("ended_at", "scale_up_id").group_by("subject", "at").last()
    return RIDERS.select(latest, "subject", "scale_up_id", at=pl.max_horizontal("at", "triggered_at"))


def _each_minute(scale_ups: pl.DataFrame) -> pl.DataFrame:
    """Keep one NodeClaim for each pool and minute, since a burst has one for every machine."""
    burst = pl.when(pl.col("claim").is_not_null()).then(pl.col("triggered_at").dt.truncate("1m"))
    return (
        scale_ups.drop_nulls("node_group")
        .sort(pl.col("failure_class").is_not_null(), "triggered_at", "scale_up_id")
        .group_by("cluster", "node_group", minute=pl.coalesce(burst, "triggered_at"))
        .first()
    )


def _fitting(
    pods: pl.DataFrame, scale_ups: pl.DataFrame, timeline: Timeline
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The pods, with a number for each distinct `needs`, and each scale-up paired with the needs that its
    pool may meet."""
    pods = pods.filter("has_record", pl.col("tolerations").is_not_null()).select(
        "subject",
        "cluster",
        "priority",
        "waited_until",
        *NEEDS,
        pl.selectors.by_name("refused_at", require_all=False),
    )
    distinct = pods.select("cluster", *NEEDS).unique().with_columns(needs=pl.int_range(pl.len()))
    # Keyed by cluster and pool name. The name is None for pools that are not on record.
    pools: defaultdict[tuple[str, str | None], dict[Pool, int]] = defaultdict(dict)
    numbers: list[int] = []
    known_at = pl.max_horizontal("ended_at", pl.col("triggered_at") + ECHO)
    groups = describe_groups(scale_ups.select("cluster", "node_group", own_pool="node_pool", at=known_at))
    for cluster, at, key, group, name in groups.select(
        "cluster", "at", "group_key", "node_group", "own_pool"
    ).iter_rows():
        known = timeline.pools(cluster).of_group(at, key, name)
        pool = known or (Template(name or (group or "").rpartition("/")[2], "status", LONG_AGO),)
        numbers.append(pools[cluster, known[0].pool if known else None].setdefault(pool, len(numbers)))
    fits = []
    for cluster, *values, number_of_needs in distinct.iter_rows():
        needs = needs_of(values)
        for name in (None, *timeline.pools(cluster).ever_selectable(needs.shape)):
            fits += [
                (cluster, fit.is_likely, number_of_needs, number)
                for pool, number in pools.get((cluster, name), {}).items()
                if (fit := fit_of(*needs, pool)).fits is not False
            ]
    kept = ("cluster", "scale_up_id", "autoscaler", "node_group", "claim", "failure_class")
    numbered = scale_ups.select(
        *kept, "triggered_at", "deadline_at", "ended_at", pool=pl.Series(numbers, dtype=pl.Int64)
    )
    return (
        pods.join(distinct, on=["cluster", *NEEDS], nulls_equal=True).drop(NEEDS),
        numbered.join(_FITS.of_rows(fits, _FITS.names), on=["cluster", "pool"]),
    )
