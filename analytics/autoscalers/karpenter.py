"""Karpenter. It makes a NodeClaim for each machine, and one that is refused may leave only events behind."""

import polars as pl

from whypending.analytics.autoscalers.adapter import REQUESTS, Autoscaler
from whypending.analytics.facts import last_condition_change
from whypending.analytics.frames import or_never, patience
from whypending.analytics.inputs import Inputs
from whypending.analytics.providers import label
from whypending.model.providers import KARPENTER_POOL_LABELS
from whypending.model.records import KARPENTER_POOL

_NOMINATION = r"should schedule on:? .*(?:nodeclaim|machine)/([^\s,]+)"
_NOT_READY = ["NodeNotReady", "StartupTaintsExist", "KnownEphemeralTaintsExist"]
_message, _conditions, _labels = pl.col("message"), pl.col("conditions"), pl.col("labels")


def _requests(inputs: Inputs, signals: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    stalled = pl.col("stalled_at").is_not_null()
    on_record = (
        _with_stalls(inputs, objects.filter(pl.col("kind") == "NodeClaim"))
        .sort("valid_from", "valid_to", nulls_last=True)
        .group_by("cluster", claim="name")
        .agg(
            pl.col("instance_type", "labels").last(),
            pl.col("node", "provider_id").drop_nulls().last(),
            pl.col("stalled_at", "stalled_class").filter(stalled).first(),
            created_at=pl.col("valid_from").min(),
            withdrawn_at=pl.col("valid_to").last(),
            succeeded_at=pl.col("valid_from")
            .filter(_conditions.str.contains(r"(?m)^Initialized\tTrue\t"))
            .min(),
        )
    )
    mentioned = signals.group_by("cluster", "claim").agg(pl.col("at").min())
    return REQUESTS.pick(
        on_record.join(mentioned, on=["cluster", "claim"], how="full", coalesce=True).with_columns(
            node_group=pl.coalesce(
                *(label(_labels, key) for key in KARPENTER_POOL_LABELS),
                pl.col("claim").str.replace(r"-[a-z0-9]{5}$", ""),
            )
        ),
        triggered_at=pl.min_horizontal("created_at", "at"),
        node_pool="node_group",
        zone=label(_labels, "topology.kubernetes.io/zone"),
        spot=label(_labels, "karpenter.sh/capacity-type") == "spot",
        requested_nodes=pl.lit(1),
        announced=pl.lit(True),
        tracks_machine=pl.col("created_at").is_not_null(),
    )


def _with_stalls(inputs: Inputs, states: pl.DataFrame) -> pl.DataFrame:
    """Karpenter waits for ever for a registered node to initialise, and its NodeClaim says for what."""
    awaited = _conditions.str.extract(r"(?m)^Initialized\t(?:Unknown|False)\t(\w+)")
    lacks_gpus = (awaited == "ResourceNotRegistered") & _conditions.str.contains("(?i)gpu|neuron|gaudi")
    allowed = (
        pl.when(lacks_gpus)
        .then(patience(inputs.config, "gpu"))
        .when(awaited.is_in(_NOT_READY))
        .then(patience(inputs.config, "ready"))
    )
    due_at = pl.max_horizontal("valid_from", last_condition_change()) + allowed
    return states.with_columns(
        stalled_at=pl.when(due_at < or_never("valid_to")).then(due_at),
        stalled_class=pl.when(lacks_gpus)
        .then(pl.lit("gpu_device_plugin_missing"))
        .otherwise(pl.lit("node_never_ready")),
    )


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
    pool_kind=KARPENTER_POOL,
    pool_label=KARPENTER_POOL_LABELS[0],
    faulty_kinds=(KARPENTER_POOL,),
    owns=lambda objects: pl.col("claim").is_not_null(),
    requests=_requests,
)
