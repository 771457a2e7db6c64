"""cluster-autoscaler, and GKE's fork of it. We see its work only through events and its status ConfigMap."""

import re
from datetime import timedelta

import polars as pl

from whypending.analytics.autoscalers.adapter import OUTAGES, REQUESTS, Autoscaler, Refused
from whypending.analytics.config import ECHO, EXPENDABLE_BELOW, LATE_JOIN, SKEW
from whypending.analytics.facts import parse_time
from whypending.analytics.frames import TIME, as_of, following, or_never, patience, previous
from whypending.analytics.inputs import Inputs
from whypending.model.records import AUTOSCALER_STATUS, PROVISIONING_REQUEST

_TRIGGER = r"(?i)triggered scale-up: \["
_TRIGGERED_GROUP = r"\{(\S+) (\d+)->(\d+)"
_REQUEST = r"Scale-up: (?:setting )?group (\S+) size (?:set )?to (\d+)(?: instead of (\d+))?"
_FAILED_GROUP = (
    r"(?i)(?:nodes? (?:added )?to|failed for|timed out for(?: node)?) group \"?([^\s\"]+?)\"?:?(?:\s|$)"
)
# Messages that `ingest/readers/exports/gke.py` builds from GKE's visibility log. Upstream emits neither.
_SUCCESS = r"^Scale-up of group (\S+), decided at (\S+), succeeded"
_REQUESTED_POOL = r"^Scale-up: .* in node pool (\S+)"

# The watch of the status ConfigMap runs behind the watch of Nodes by less than this.
_LAG = timedelta(minutes=1)
# The ClusterUnhealthy event repeats every five minutes for as long as the cluster is unhealthy.
_EVENT_HOLDS = timedelta(minutes=6)
_HALTED = "cluster-autoscaler has halted, as the cluster is unhealthy"

_GROUP = ["cluster", "node_group"]
_message, _role = pl.col("message"), pl.col("role")


def group_requests(inputs: Inputs, signals: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """The scale-ups that events announced, and those that we infer from a status hint or a failure report."""
    join = patience(inputs.config, "join")
    requests = _announced(signals.filter(_role.is_in(["trigger", "request"])), join)
    failures = signals.filter(_role == "failure")
    hints = as_of(
        signals.filter(_role == "hint"),
        failures.select(*_GROUP, failed_at="at"),
        by=_GROUP,
        at="at",
        on="failed_at",
    )
    for said in (hints, failures.with_columns(failed_at=pl.lit(None, TIME))):
        requests = REQUESTS.stack([requests, _implied(said, requests, join)])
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
            # Only GKE puts the event on the ProvisioningRequest itself. Upstream puts it on fake pods, whose
            # uids contain a slash.
            is_queued=((pl.col("kind") == PROVISIONING_REQUEST) & ~pl.col("uid").str.contains("/")).any(),
        )
        .sort("requested_nodes", "node_pool", descending=True, nulls_last=True)
        .unique([*_GROUP, "triggered_at"], keep="first")
    )
    kept = ("triggered_at", "requested_nodes", "node_pool", "is_queued")
    return REQUESTS.select(runs, *_GROUP, *kept, announced=pl.lit(True))


def _implied(signals: pl.DataFrame, requests: pl.DataFrame, join: pl.Expr) -> pl.DataFrame:
    """Infer a request for each hint or failure that matches no known request."""
    if signals.is_empty():
        return REQUESTS.empty()
    latest = pl.col("at") + pl.when(_role == "hint").then(ECHO).otherwise(SKEW)
    known = requests.select(*_GROUP, "triggered_at")
    found = as_of(signals.with_columns(latest=latest), known, by=_GROUP, at="latest", on="triggered_at")
    # A cloud API call that is refused fails at once, so its failure cannot belong to a request made minutes
    # ago.
    refused_call = _message.str.contains("(?i)scale-up failed for group")
    longest = pl.when(refused_call).then(ECHO).otherwise(join + LATE_JOIN)
    # A retry within five minutes has the same event text as the first try, so the autoscaler drops its
    # events. Growth that is seen after a failure is therefore a new request.
    is_retry = pl.col("failed_at").is_between("triggered_at", pl.col("at") - SKEW).fill_null(False)
    orphans = found.filter((pl.col("at") - pl.col("triggered_at") > longest).fill_null(True) | is_retry)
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


def _outages(inputs: Inputs) -> pl.DataFrame:
    states = inputs["autoscaler_states"].sort("cluster", "valid_from", "heard_until", "state")
    # Use ClusterUnhealthy events only for clusters whose status ConfigMap is not on record.
    events = inputs.signals("fault").filter(pl.col("reason") == "ClusterUnhealthy")
    said = OUTAGES.select(
        events.join(states, on="cluster", how="anti"),
        "cluster",
        since="at",
        until=pl.col("at") + _EVENT_HOLDS,
        message=pl.lit(_HALTED),
    )
    if states.is_empty():
        return said
    state = pl.col("state")
    states = states.with_columns(
        until=following("valid_from", "cluster"), last_chance=pl.col("overdue_at") - _LAG
    )
    declared = OUTAGES.select(
        states.filter(state != "running"),
        *("cluster", "until"),
        since="valid_from",
        message=pl.when(state == "stopped")
        .then(pl.lit("cluster-autoscaler has stopped, and deleted its status"))
        .otherwise(pl.concat_str(pl.lit(_HALTED), "message", separator=": ", ignore_nulls=True)),
    )
    gaps = states.filter(state == "running", pl.col("overdue_at") < or_never("until"))
    # A stale status counts only if we were watching the ConfigMap at the time: the gap may be our own.
    is_witnessed = pl.col("looked_at") + _LAG < or_never("until")
    is_ahead = pl.col("overdue_at") > inputs.of_cluster("nodes_seen_until")
    silent = OUTAGES.select(
        inputs.with_next_look(gaps, AUTOSCALER_STATUS, "last_chance").filter(is_witnessed | is_ahead),
        *("cluster", "until"),
        since="overdue_at",
        due=pl.lit(True),
        message="cluster-autoscaler has not written its status since "
        + pl.col("heard_until").dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
        doubts=pl.lit("An autoscaler that runs and may not write its status would look the same."),
    )
    return OUTAGES.stack([said, declared, silent])


def _read_refusal(message: str) -> Refused | None:
    if "trigger scale-up" not in message:
        return None
    items = re.findall(r"(?::|,) (\d{1,9}) ([^,]*)", message)

    def counts(words: str) -> list[int]:
        return [int(count) for count, reason in items if re.search(words, reason)]

    # A group that is short of several resources is counted once for each, so take the largest count.
    too_small = max(counts("^Insufficient"), default=0)
    return Refused(
        groups=sum(counts("^(?!Insufficient)")) + too_small,
        in_backoff=sum(counts("in backoff|not ready for scale")),
        at_maximum=sum(counts("max (node group size|limit) reached")),
        too_small=too_small,
        has_cluster_limit=bool(re.search("max cluster|max total nodes|exceeded quota", message)),
    )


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
    read_refusal=_read_refusal,
    outages=_outages,
    # The default of `--expendable-pods-priority-cutoff`.
    lowest_priority=EXPENDABLE_BELOW,
)
