"""Karpenter.

It makes a NodeClaim for each machine, and deletes one that fails, which may leave only events.
"""

import re
from datetime import timedelta

import polars as pl

from whypending.analytics.autoscalers.adapter import (
    OUTAGES,
    POOL_USAGE,
    REQUESTS,
    Autoscaler,
    DeclaredPools,
    Refused,
    pool_of_claim,
)
from whypending.analytics.facts import parse_time
from whypending.analytics.frames import or_never, patience
from whypending.analytics.inputs import Inputs
from whypending.analytics.providers import label
from whypending.model.providers import KARPENTER_POOL_LABELS
from whypending.model.records import KARPENTER_POOL

_NOMINATION = r"should schedule on:? .*(?:nodeclaim|machine)/([^\s,]+)"
_NOT_READY = ["NodeNotReady", "StartupTaintsExist", "KnownEphemeralTaintsExist"]
_IS_REFUSAL = re.compile(r"(?i)(failed to|could not) schedule pod")
_POOL_OF_A_CLAUSE = re.compile(r'(?:nodepool|provisioner)(?::? "|=|(?:-name)? In \[)([\w.-]+)', re.IGNORECASE)
_message, _conditions, _labels = pl.col("message"), pl.col("conditions"), pl.col("labels")


def _requests(inputs: Inputs, signals: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    stalled = pl.col("stalled_at").is_not_null()
    on_record = (
        _with_stalls(inputs, objects.filter(pl.col("kind") == "NodeClaim"))
        .sort("valid_from", "valid_to", nulls_last=True)
        .group_by("cluster", claim="name")
        .agg(
            pl.col("instance_type", "labels", "requirements").last(),
            pl.col("node", "provider_id").drop_nulls().last(),
            pl.col("stalled_at", "stalled_class").filter(stalled).first(),
            created_at=pl.col("valid_from").min(),
            withdrawn_at=pl.col("valid_to").last(),
            succeeded_at=_true_since("Initialized").min(),
        )
    )
    mentioned = signals.group_by("cluster", "claim").agg(pl.col("at").min())
    return REQUESTS.pick(
        on_record.join(mentioned, on=["cluster", "claim"], how="full", coalesce=True).with_columns(
            node_group=pl.coalesce(
                *(label(_labels, key) for key in KARPENTER_POOL_LABELS),
                pool_of_claim(pl.col("claim")),
            )
        ),
        triggered_at=pl.min_horizontal("created_at", "at"),
        node_pool="node_group",
        zone=label(_labels, "topology.kubernetes.io/zone"),
        spot=label(_labels, "karpenter.sh/capacity-type") == "spot",
        has_fallback=pl.col("requirements").str.contains(r"karpenter\.sh/capacity-type In [^,]*\|"),
        is_queued=pl.lit(False),
        is_booting=pl.lit(False),
        missing_class=pl.lit(None),
        requested_nodes=pl.lit(1),
        announced=pl.lit(True),
        tracks_machine=pl.col("created_at").is_not_null(),
    )


def _with_stalls(inputs: Inputs, states: pl.DataFrame) -> pl.DataFrame:
    """Add when and why a NodeClaim stalled.

    Karpenter never times out a registered node that fails to initialise, but the `Initialized` condition says
    what it is waiting for.
    """
    awaited = _conditions.str.extract(r"(?m)^Initialized\t(?:Unknown|False)\t(\w+)")
    lacks_gpus = (awaited == "ResourceNotRegistered") & _conditions.str.contains("(?i)gpu|neuron|gaudi")
    allowed = (
        pl.when(lacks_gpus)
        .then(patience(inputs.config, "gpu"))
        .when(awaited.is_in(_NOT_READY))
        .then(patience(inputs.config, "ready"))
    )
    began = pl.col("valid_from").min().over("subject", "uid", allowed)
    due_at = pl.max_horizontal(began, _true_since("Registered")) + allowed
    return states.with_columns(
        stalled_at=pl.when(due_at < or_never("valid_to")).then(due_at),
        stalled_class=pl.when(lacks_gpus)
        .then(pl.lit("gpu_device_plugin_missing"))
        .otherwise(pl.lit("node_never_ready")),
    )


def _true_since(condition: str) -> pl.Expr:
    return parse_time(_conditions.str.extract(rf"(?m)^{condition}\tTrue\t[^\t]*\t([^\t]+)"))


def _claims(inputs: Inputs) -> pl.DataFrame:
    return inputs["adapter_objects"].filter(pl.col("kind") == "NodeClaim")


def _outages(inputs: Inputs) -> pl.DataFrame:
    """While any NodeClaim fails to launch, Karpenter makes no new claim in any pool."""
    error = _conditions.str.extract(r"(?m)^Launched\t(?:Unknown|False)\t\w*\t[^\t]*\t(.+)$")
    is_refused = error.is_not_null() & ~_conditions.str.contains(r"(?m)^Launched\t\w+\tAwaiting")
    return OUTAGES.select(
        _claims(inputs).filter(is_refused, pl.col("provider_id").is_null()),
        "cluster",
        since="valid_from",
        until="valid_to",
        message=pl.format("Karpenter is blocked by NodeClaim {}, which cannot launch: {}", "name", error),
        doubts=pl.lit("Karpenter reports this only in its log, as waiting on cluster sync."),
    )


def _pool_usage(inputs: Inputs) -> pl.DataFrame:
    pool = pl.coalesce(label(_labels, key) for key in KARPENTER_POOL_LABELS)
    launched = _claims(inputs).filter(pl.col("capacity") != "")
    return POOL_USAGE.select(launched, "cluster", "capacity", pool=pool, since="valid_from", until="valid_to")


def _read_refusal(message: str) -> Refused | None:
    if not _IS_REFUSAL.search(message):
        return None
    clauses = [
        (clause, match[1]) for clause in message.split("; ") if (match := _POOL_OF_A_CLAUSE.search(clause))
    ]
    return Refused(
        limited_pools=frozenset(pool for clause, pool in clauses if " limits " in clause),
        small_pools=frozenset(pool for clause, pool in clauses if "no instance type" in clause),
    )


_failing = r"(?m)^(?:NodeClassReady|ValidationSucceeded)\tFalse\t(\w*)\t[^\t]*\t(.*)$"

ADAPTER = Autoscaler(
    name="karpenter",
    role=pl.when(_message.str.contains(_NOMINATION)).then(
        pl.when(pl.col("kind") == "Pod").then(pl.lit("trigger")).otherwise(pl.lit("hint"))
    ),
    fields={
        "claim": pl.coalesce(
            pl.when(pl.col("kind") == "NodeClaim").then("name"),
            _message.str.extract(_NOMINATION),
            _message.str.extract(r"^(?:NodeClaim|Machine) (\S+) event:"),
        )
    },
    kinds=("NodeClaim", KARPENTER_POOL),
    pools=DeclaredPools(
        KARPENTER_POOL,
        KARPENTER_POOL_LABELS[0],
        state=pl.when(_conditions.str.contains(r"(?m)^Ready\tFalse\t"))
        .then(pl.lit("not_ready"))
        .otherwise(pl.lit("open")),
        message=pl.format(
            "{}: {}", _conditions.str.extract(_failing, 1), _conditions.str.extract(_failing, 2)
        ),
    ),
    faulty_kinds=(KARPENTER_POOL,),
    owns=lambda objects: pl.col("claim").is_not_null(),
    requests=_requests,
    read_refusal=_read_refusal,
    outages=_outages,
    pool_usage=_pool_usage,
    # Karpenter batches pending pods for ten seconds at most, so this is generous.
    answers_within=timedelta(seconds=90),
)
