"""cluster-autoscaler, and GKE's fork of it. It grows groups, and says so only in events and its status."""

import polars as pl

from whypending.analytics.autoscalers.adapter import REQUESTS, Autoscaler
from whypending.analytics.config import ECHO, LATE_JOIN, SKEW
from whypending.analytics.facts import parse_time
from whypending.analytics.frames import as_of, patience, previous
from whypending.analytics.inputs import Inputs

_TRIGGER = r"(?i)triggered scale-up: \["
_TRIGGERED_GROUP = r"\{(\S+) (\d+)->(\d+)"
_REQUEST = r"Scale-up: (?:setting )?group (\S+) size (?:set )?to (\d+)(?: instead of (\d+))?"
_FAILED_GROUP = (
    r"(?i)(?:nodes? (?:added )?to|failed for|timed out for(?: node)?) group \"?([^\s\"]+?)\"?:?(?:\s|$)"
)
# GKE's visibility log, as its reader retells it. Upstream's autoscaler reports neither.
_SUCCESS = r"^Scale-up of group (\S+), decided at (\S+), succeeded"
_REQUESTED_POOL = r"^Scale-up: .* in node pool (\S+)"

_GROUP = ["cluster", "node_group"]
_message, _role = pl.col("message"), pl.col("role")


def group_requests(inputs: Inputs, signals: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """Each increase of a group that was announced, and each that a hint or a failure implies."""
    join = patience(inputs.config, "join")
    requests = _announced(signals.filter(_role.is_in(["trigger", "request"])), join)
    for role in ("hint", "failure"):
        requests = REQUESTS.stack([requests, _implied(signals.filter(_role == role), requests, join)])
    return _with_successes(requests, signals.filter(_role == "success"), join)


def _announced(signals: pl.DataFrame, join: pl.Expr) -> pl.DataFrame:
    key = [*_GROUP, "size_to"]
    opens = (pl.col("at") - previous("at", key) > pl.min_horizontal(pl.lit(ECHO), join)).fill_null(True)
    runs = (
        signals.sort(*key, "at")
        .group_by(*key, run=opens.cum_sum())
        .agg(
            triggered_at=pl.col("at").min(),
            requested_nodes=(pl.col("size_to") - pl.col("size_from")).max(),
            node_pool=_message.str.extract(_REQUESTED_POOL).min(),
        )
        .sort("requested_nodes", "node_pool", descending=True, nulls_last=True)
        .unique([*_GROUP, "triggered_at"], keep="first")
    )
    kept = ("triggered_at", "requested_nodes", "node_pool")
    return REQUESTS.select(runs, *_GROUP, *kept, announced=pl.lit(True))


def _implied(signals: pl.DataFrame, requests: pl.DataFrame, join: pl.Expr) -> pl.DataFrame:
    """A request for each signal that none on record accounts for."""
    if signals.is_empty():
        return REQUESTS.empty()
    latest = pl.col("at") + pl.when(_role == "hint").then(ECHO).otherwise(SKEW)
    known = requests.select(*_GROUP, "triggered_at")
    found = as_of(signals.with_columns(latest=latest), known, by=_GROUP, at="latest", on="triggered_at")
    # A call that the cloud refuses fails at once, so it is never about a request of minutes ago.
    refused_call = _message.str.contains("(?i)scale-up failed for group")
    longest = pl.when(refused_call).then(ECHO).otherwise(join + LATE_JOIN)
    orphans = found.filter((pl.col("at") - pl.col("triggered_at") > longest).fill_null(True))
    timed_out = pl.col("failure_class").eq_missing("node_never_joined")
    return REQUESTS.select(
        orphans.sort(*_GROUP, "at", "message").filter(
            (pl.col("at") - previous("at", _GROUP) > ECHO).fill_null(True)
        ),
        *_GROUP,
        triggered_at=pl.when(timed_out).then(pl.col("at") - join).otherwise("at"),
        requested_nodes=pl.coalesce(
            pl.when(pl.col("size_to") > pl.col("size_from")).then(pl.col("size_to") - pl.col("size_from")),
            _message.str.extract(r"Failed adding (\d+) nodes").cast(pl.Int64, strict=False),
        ),
        announced=pl.lit(False),
    )


def _with_successes(requests: pl.DataFrame, successes: pl.DataFrame, join: pl.Expr) -> pl.DataFrame:
    if successes.is_empty():
        return requests
    key = [*_GROUP, "triggered_at"]
    reports = successes.select(*_GROUP, "at", decided_at=parse_time(_message.str.extract(_SUCCESS, 2)))
    deadline = pl.col("triggered_at") + join
    ends = (
        as_of(reports, requests.select(key), by=_GROUP, at="decided_at", on="triggered_at")
        .filter(pl.col("decided_at") <= deadline, pl.col("at") <= deadline + LATE_JOIN)
        .group_by(key)
        .agg(succeeded_at=pl.col("at").max())
    )
    return requests.update(ends, on=key)


def _number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


_triggered = pl.col("part").str.extract_groups(_TRIGGERED_GROUP).struct
_requested = _message.str.extract_groups(_REQUEST).struct

ADAPTER = Autoscaler(
    name="cluster-autoscaler",
    role=pl.when((pl.col("kind") == "Pod") & _message.str.contains(_TRIGGER))
    .then(pl.lit("trigger"))
    .when(_message.str.contains(f"{_TRIGGER}|{_REQUEST}"))
    .then(pl.lit("request"))
    .when(_message.str.contains(_SUCCESS))
    .then(pl.lit("success"))
    .when(pl.col("reason") == "ScaleUpInProgress")
    .then(pl.lit("hint")),
    parts=pl.when(_message.str.contains(_TRIGGER)).then(_message).str.extract_all(_TRIGGERED_GROUP),
    fields={
        "node_group": pl.coalesce(
            _triggered[0],
            _requested[0],
            _message.str.extract(_SUCCESS),
            pl.when(pl.col("kind") != "NodeClaim").then(_message.str.extract(_FAILED_GROUP)),
        ),
        "size_from": _number(pl.coalesce(_triggered[1], _requested[2])),
        "size_to": _number(pl.coalesce(_triggered[2], _requested[1])),
    },
    owns=lambda objects: pl.col("node_group").is_not_null(),
    requests=group_requests,
)
