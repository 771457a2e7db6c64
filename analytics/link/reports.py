"""Matches each report of a failed scale-up to the request for nodes that it is about."""

from datetime import timedelta

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.autoscalers.adapter import target
from whypending.analytics.columns import Columns
from whypending.analytics.config import ECHO, LATE_JOIN, SKEW
from whypending.analytics.frames import as_of, between, horizon, patience
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import SIGNALS

REPORTS = Columns(
    "reported_class report error_code timeout_report",
    times="failed_at timed_out_at first_report_at last_report_at",
    counts="request",
)
_SECOND = timedelta(seconds=1)
_ERROR_CODE = (
    r"due to \"?(?:OutOfResources?\.|Other\.)?([\w.-]+\w)|error\(s\), (\w+):|Code=\"(\w+)\"|^([\w-]+):"
)
# An autoscaler's own objects give their code as the reason of an event or a condition.
_REASON_CODE = r"^(?:\w+=\w+/)?(\w+)$"


def with_groups_of_pods(inputs: Inputs, signals: pl.DataFrame) -> pl.DataFrame:
    """Fill in the node group of failures that GKE reports on a pod, naming only zones, from the pod's
    triggers."""
    on_pod = (pl.col("role") == "failure") & (pl.col("kind") == "Pod") & target().is_null()
    if (failures := signals.filter(on_pod)).is_empty():
        return signals
    pairs = between(
        failures,
        inputs.signals("trigger").select("subject", group="node_group", triggered_at="at"),
        by=["subject"],
        low=pl.col("at") - patience(inputs.config, "join") - LATE_JOIN,
        high=pl.col("at") + SKEW,
        on="triggered_at",
    )
    zone, message = pl.col("group").str.extract(r"/zones/([^/]+)/"), pl.col("message")
    in_zone = ~message.str.contains("in zones") | message.str.contains(zone, literal=True).fill_null(True)
    # Prefer the last trigger before the failure. One just after it is the autoscaler's fallback to another
    # group.
    before = pl.when(pl.col("triggered_at") < pl.col("at") + _SECOND).then("triggered_at")
    meant = pl.coalesce(before.max(), pl.col("triggered_at").min()).over("subject", "at")
    latest = pairs.filter(in_zone).filter(pl.col("triggered_at") == meant)
    return pl.concat([signals.filter(~on_pod), SIGNALS.pick(latest, node_group="group")])


def summarise(inputs: Inputs, requests: pl.DataFrame, signals: pl.DataFrame) -> pl.DataFrame:
    """Summarise each request's failure reports.

    A report belongs to the latest request of its group or claim.
    """
    cause, at = pl.col("failure_class"), pl.col("at")
    is_failure = pl.col("role") == "failure"
    timed_out, refused = (
        is_failure & (cause == "node_never_joined"),
        is_failure & (cause != "node_never_joined"),
    )
    # A timeout is never about a request that has only just been made.
    said = signals.with_columns(target=target(), latest=at + pl.when(timed_out).then(-SKEW).otherwise(SKEW))
    starts = requests.select("cluster", "target", "triggered_at", "request", "deadline_at")
    said = as_of(said, starts, by=["cluster", "target"], at="latest", on="triggered_at")
    said = said.filter(at <= horizon(inputs.config))
    # The older status format gives no reason for a backoff. Near the deadline, assume a timeout, not a
    # refusal.
    follows_timeout = (at >= pl.col("deadline_at") - ECHO) | timed_out.any().over("request")
    said = said.with_columns(refused=refused & ~((cause == "scale_up_backoff") & follows_timeout))

    in_message = pl.col("message").str.extract_groups(_ERROR_CODE).struct
    in_reason = pl.when(pl.col("kind").is_in(autoscalers.kinds())).then(
        pl.col("reason").str.extract(_REASON_CODE)
    )
    code = pl.when(pl.col("refused") | timed_out).then(
        pl.coalesce(*(in_message[n] for n in range(4)), in_reason)
    )
    generality = {name: entry.traits.generality for name, entry in inputs.catalogue.classes.items()}
    # Best report first: the most specific class, then one with a message, then one that is not on a pod.
    ordered = said.with_columns(code=code).sort(
        cause.replace_strict(generality, default=0),
        pl.col("message") == "",
        pl.col("kind") == "Pod",
        at,
        "message",
    )
    return REPORTS.check(
        ordered.group_by("request").agg(
            failed_at=at.filter("refused").min(),
            reported_class=cause.filter("refused").first(),
            report=pl.coalesce(pl.col("message").replace("", None), "reason").filter("refused").first(),
            error_code=pl.col("code").drop_nulls().first(),
            timed_out_at=at.filter(timed_out).min(),
            timeout_report=pl.col("message").filter(timed_out).first(),
            first_report_at=at.filter(pl.col("kind") != "Pod").min(),
            last_report_at=at.filter(pl.col("kind") != "Pod").max(),
        )
    )
