"""Gathers what the autoscalers said into attempts to add nodes, each with the failure that was reported."""

from datetime import timedelta

import polars as pl

from whypending.analytics.config import LATE_JOIN
from whypending.analytics.correlating.scene import Scene
from whypending.analytics.facts import last_condition_change, parse_time
from whypending.analytics.frames import as_of, between, or_never, previous, schema_of, stack
from whypending.analytics.observe.scaling import REQUESTED_POOL, SUCCESS
from whypending.analytics.providers import describe_groups, label
from whypending.model.providers import KARPENTER_POOL_LABELS
from whypending.model.records import COREWEAVE_POOL

# One scale-up is announced once for each pod and twice more, all within this.
_ECHO = timedelta(minutes=2)
# Event times are whole seconds, so a refusal can seem to come before its request.
SKEW = timedelta(seconds=5)
_SECOND = timedelta(seconds=1)
_ERROR_CODE = (
    r"due to \"?(?:OutOfResources?\.|Other\.)?([\w.-]+\w)|error\(s\), (\w+):|Code=\"(\w+)\"|^([\w-]+):"
)
# Pools and claims give their code as the reason of an event or a condition.
_REASON_CODE = r"^(?:\w+=\w+/)?(\w+)$"
_LESS_TELLING = {"scale_up_failed": 1, "scale_up_backoff": 2}

_STARTS = schema_of(
    "cluster node_group claim claimed_node claimed_id instance_type zone stalled_class requested_pool",
    times="triggered_at withdrawn_at initialised_at stalled_at",
    flags="announced claim_seen spot",
    counts="requested_nodes",
)


def target() -> pl.Expr:
    """What an attempt and the signals about it have in common: Karpenter's claim, or else the group."""
    return pl.coalesce("claim", "node_group")


def gather(scene: Scene) -> pl.DataFrame:
    """One row for each attempt in the scene, with `failed_at` and `timed_out_at` where they were reported."""
    signals = scene.signals("trigger", "request", "hint", "failure")
    failures = _with_pods_groups(scene, signals.filter(pl.col("role") == "failure"), signals)
    by_group = signals.filter(pl.col("claim").is_null(), pl.col("node_group").is_not_null())
    starts = _announced(scene, by_group.filter(pl.col("role").is_in(["trigger", "request"])))
    starts = _with_implied(scene, starts, by_group.filter(pl.col("role") == "hint"))
    starts = _with_implied(scene, starts, failures.filter(pl.col("claim").is_null()).drop_nulls("node_group"))
    attempts = stack([starts, _claims(scene, signals)], _STARTS).unique(
        ["cluster", "node_group", "claim", "triggered_at"], keep="first"
    )
    attempts = attempts.with_row_index("attempt").with_columns(
        target=target(), deadline_at=pl.col("triggered_at") + scene.config.deadline("join")
    )
    described = describe_groups(attempts.select(pl.col("node_group").unique()).drop_nulls()).select(
        "node_group",
        "group_key",
        "group_named",
        named_pool="node_pool",
        named_zone="zone",
        named_type="instance_type",
    )
    attempts = _with_reports(attempts.join(described, on="node_group", how="left"), failures)
    return _with_successes(attempts, scene.signals("success"))


def _with_successes(attempts: pl.DataFrame, successes: pl.DataFrame) -> pl.DataFrame:
    """GKE's report of a success counts as a claim's `Initialized` does, unless a failure was reported too."""
    if successes.is_empty():
        return attempts
    key = ["cluster", "node_group"]
    reports = successes.select(*key, "at", decided_at=parse_time(pl.col("message").str.extract(SUCCESS, 2)))
    starts = attempts.select(*key, "triggered_at", "attempt", "deadline_at")
    ends = (
        as_of(reports, starts, by=key, at="decided_at", on="triggered_at")
        .filter(
            pl.col("decided_at") <= pl.col("deadline_at"), pl.col("at") <= pl.col("deadline_at") + LATE_JOIN
        )
        .group_by("attempt")
        .agg(succeeded_at=pl.col("at").max())
    )
    unfailed = pl.col("failed_at").is_null() & pl.col("timed_out_at").is_null()
    return attempts.join(ends, on="attempt", how="left").with_columns(
        initialised_at=pl.coalesce("initialised_at", pl.when(unfailed).then("succeeded_at"))
    )


def _announced(scene: Scene, requests: pl.DataFrame) -> pl.DataFrame:
    key = ["cluster", "node_group", "size_to"]
    echo = pl.min_horizontal(pl.lit(_ECHO), scene.config.deadline("join"))
    opens = (pl.col("at") - previous("at", key) > echo).fill_null(True)
    grouped = (
        requests.sort(*key, "at")
        .group_by(*key, run=opens.cum_sum())
        .agg(
            triggered_at=pl.col("at").min(),
            requested_nodes=(pl.col("size_to") - pl.col("size_from")).max(),
            requested_pool=pl.col("message").str.extract(REQUESTED_POOL).min(),
        )
    )
    ordered = grouped.sort("requested_nodes", descending=True, nulls_last=True).with_columns(
        announced=pl.lit(True)
    )
    return stack([ordered], _STARTS)


def _with_implied(scene: Scene, starts: pl.DataFrame, signals: pl.DataFrame) -> pl.DataFrame:
    """Add an attempt for each signal that no attempt on record accounts for."""
    if signals.is_empty():
        return starts
    join = scene.config.deadline("join")
    key = ["cluster", "node_group"]
    known = starts.select(*key, "triggered_at")
    ahead = pl.when(pl.col("role") == "hint").then(_ECHO).otherwise(SKEW)
    found = as_of(
        signals.with_columns(latest=pl.col("at") + ahead), known, by=key, at="latest", on="triggered_at"
    )
    # A call that the cloud refuses fails at once, so it is never about an attempt of minutes ago.
    refused_call = pl.col("message").str.contains("(?i)scale-up failed for group")
    longest = pl.when(refused_call).then(_ECHO).otherwise(join + LATE_JOIN)
    orphans = found.filter((pl.col("at") - pl.col("triggered_at") > longest).fill_null(True)).sort(*key, "at")
    timed_out = pl.col("failure_class").eq_missing("node_never_joined")
    implied = orphans.filter((pl.col("at") - previous("at", key) > _ECHO).fill_null(True)).select(
        *key,
        triggered_at=pl.when(timed_out).then(pl.col("at") - join).otherwise("at"),
        requested_nodes=pl.coalesce(
            pl.when(pl.col("size_to") > pl.col("size_from")).then(pl.col("size_to") - pl.col("size_from")),
            pl.col("message").str.extract(r"Failed adding (\d+) nodes").cast(pl.Int64, strict=False),
        ),
        announced=pl.lit(False),
    )
    return stack([starts, implied], _STARTS)


def _claims(scene: Scene, signals: pl.DataFrame) -> pl.DataFrame:
    """Karpenter makes a claim for each machine. One that is refused may leave only events behind."""
    states = scene["object_states"].filter(pl.col("kind") == "NodeClaim")
    named = signals.drop_nulls("claim")
    if states.is_empty() and named.is_empty():
        return _STARTS.to_frame()
    labels = pl.col("labels")
    initialised = pl.col("conditions").str.contains(r"(?m)^Initialized\tTrue\t")
    on_record = (
        _with_stalls(scene, states)
        .sort("valid_from", "valid_to", nulls_last=True)
        .group_by("cluster", claim="name")
        .agg(
            pl.col("instance_type", "labels").last(),
            created_at=pl.col("valid_from").min(),
            claimed_node=pl.col("node").drop_nulls().last(),
            claimed_id=pl.col("provider_id").drop_nulls().last(),
            withdrawn_at=pl.col("valid_to").last(),
            initialised_at=pl.col("valid_from").filter(initialised).min(),
            stalled_at=pl.col("stalled_at").drop_nulls().first(),
            stalled_class=pl.col("stalled_class").filter(pl.col("stalled_at").is_not_null()).first(),
        )
    )
    mentioned = named.group_by("cluster", "claim").agg(pl.col("at").min())
    return on_record.join(mentioned, on=["cluster", "claim"], how="full", coalesce=True).with_columns(
        triggered_at=pl.min_horizontal("created_at", "at"),
        node_group=pl.coalesce(
            *(label(labels, key) for key in KARPENTER_POOL_LABELS),
            pl.col("claim").str.replace(r"-[a-z0-9]{5}$", ""),
        ),
        zone=label(labels, "topology.kubernetes.io/zone"),
        spot=label(labels, "karpenter.sh/capacity-type") == "spot",
        requested_nodes=pl.lit(1),
        announced=pl.lit(True),
        claim_seen=pl.col("created_at").is_not_null(),
    )


def _with_stalls(scene: Scene, states: pl.DataFrame) -> pl.DataFrame:
    """Karpenter waits for ever for a registered node to initialise, and its claim says for what."""
    conditions = pl.col("conditions")
    awaited = conditions.str.extract(r"(?m)^Initialized\t(?:Unknown|False)\t(\w+)")
    lacks_gpus = (awaited == "ResourceNotRegistered") & conditions.str.contains("(?i)gpu|neuron|gaudi")
    not_ready = awaited.is_in(["NodeNotReady", "StartupTaintsExist", "KnownEphemeralTaintsExist"])
    due_at = pl.max_horizontal("valid_from", last_condition_change()) + pl.when(lacks_gpus).then(
        scene.config.deadline("gpu")
    ).when(not_ready).then(scene.config.deadline("ready"))
    return states.with_columns(
        stalled_at=pl.when(due_at < or_never("valid_to")).then(due_at),
        stalled_class=pl.when(lacks_gpus)
        .then(pl.lit("gpu_device_plugin_missing"))
        .otherwise(pl.lit("node_never_ready")),
    )


def _with_pods_groups(scene: Scene, failures: pl.DataFrame, signals: pl.DataFrame) -> pl.DataFrame:
    """GKE reports a failure on the pod and names only zones. The pod's own triggers name the groups."""
    on_pod = (pl.col("kind") == "Pod") & target().is_null()
    if not failures.select(on_pod.any()).item():
        return failures
    triggers = signals.filter(pl.col("role") == "trigger").select(
        "subject", group="node_group", triggered_at="at"
    )
    earliest = pl.col("at") - scene.config.deadline("join") - LATE_JOIN
    pairs = between(
        failures.filter(on_pod),
        triggers,
        by=["subject"],
        low=earliest,
        high=pl.col("at") + SKEW,
        on="triggered_at",
    )
    zone = pl.col("group").str.extract(r"/zones/([^/]+)/")
    in_zone = ~pl.col("message").str.contains("in zones") | pl.col("message").str.contains(
        zone, literal=True
    ).fill_null(True)
    # A trigger just after the failure is the fallback to another group, if one came before it.
    before = pl.when(pl.col("triggered_at") < pl.col("at") + _SECOND).then("triggered_at")
    meant = pl.coalesce(before.max(), pl.col("triggered_at").min()).over("subject", "at")
    latest = pairs.filter(in_zone).filter(pl.col("triggered_at") == meant)
    return pl.concat(
        [failures.filter(~on_pod), latest.with_columns(node_group="group").select(failures.columns)]
    )


def _with_reports(attempts: pl.DataFrame, failures: pl.DataFrame) -> pl.DataFrame:
    timed_out = pl.col("failure_class") == "node_never_joined"
    # A timeout is never about an attempt that has only just been made.
    reports = failures.with_columns(
        target=target(), latest=pl.col("at") + pl.when(timed_out).then(-SKEW).otherwise(SKEW)
    )
    starts = attempts.select("cluster", "target", "triggered_at", "attempt", "deadline_at")
    reports = as_of(reports, starts, by=["cluster", "target"], at="latest", on="triggered_at").filter(
        pl.col("at") <= pl.col("deadline_at") + LATE_JOIN
    )
    # The older status shows a backoff without its reason. Near the deadline, that reason is a timeout.
    follows_timeout = (pl.col("at") >= pl.col("deadline_at") - _ECHO) | (timed_out.any().over("attempt"))
    reports = reports.filter(~((pl.col("failure_class") == "scale_up_backoff") & follows_timeout))
    in_message = pl.col("message").str.extract_groups(_ERROR_CODE).struct
    code = pl.coalesce(
        *(in_message[n] for n in range(4)),
        pl.when(pl.col("kind").is_in([COREWEAVE_POOL, "NodeClaim"])).then(
            pl.col("reason").str.extract(_REASON_CODE)
        ),
    )
    # The report that names a cause, and of those the one with the cloud's own words.
    ordered = reports.with_columns(code=code).sort(
        pl.col("failure_class").replace_strict(_LESS_TELLING, default=0),
        pl.col("message") == "",
        pl.col("kind") == "Pod",
        "at",
        "message",
    )
    summary = ordered.group_by("attempt").agg(
        failed_at=pl.col("at").filter(~timed_out).min(),
        reported_class=pl.col("failure_class").filter(~timed_out).first(),
        report=pl.coalesce(pl.col("message").replace("", None), "reason").filter(~timed_out).first(),
        error_code=pl.col("code").drop_nulls().first(),
        timed_out_at=pl.col("at").filter(timed_out).min(),
        timeout_report=pl.col("message").filter(timed_out).first(),
    )
    return attempts.join(summary, on="attempt", how="left")
