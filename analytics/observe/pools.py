"""What a pool's new nodes would be like: by its declaration, a node, its status, or a trigger."""

from datetime import timedelta

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.autoscalers.adapter import DeclaredPools, pool_of_claim
from whypending.analytics.facts import held_from
from whypending.analytics.frames import starts
from whypending.analytics.providers import describe_groups
from whypending.analytics.schemas import POOL_TEMPLATES
from whypending.model.providers import INSTANCE_TYPE_LABELS, ZONE_LABELS

# A deleted group just disappears from the autoscaler's status, so a mention has to expire.
_MENTION_HOLDS = timedelta(days=7)


def of_nodes(lives: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
    """Templates from each node's first healthy state. Later edits to one node say nothing about its pool."""
    first = (
        states.filter(pl.col("health") == "ok")
        .sort("valid_from")
        .unique(["subject", "node_uid"], keep="first")
    )
    pools = lives.select("subject", "node_uid", "group_keys", pool="node_pool").drop_nulls("pool")
    return POOL_TEMPLATES.select(
        first.join(pools, on=["subject", "node_uid"]),
        *(
            "subject",
            "cluster",
            "pool",
            "valid_from",
            "group_keys",
            "taints",
            "resources",
            "cpu",
            "memory",
            "gpus",
        ),
        source=pl.lit("node"),
        # Drop the hostname, so that all of a pool's nodes have equal labels, which compress to one value.
        labels=pl.col("labels").str.replace(r"(^|,)kubernetes\.io/hostname=[^,]*", ""),
    )


def of_declarations(versions: pl.DataFrame) -> pl.DataFrame:
    parts = []
    for adapter in autoscalers.AUTOSCALERS:
        declared = adapter.pools
        if declared and (pools := versions.filter(pl.col("kind") == declared.kind)).height:
            parts.append(_declared(pools.drop_nulls("name"), adapter.name, declared))
    return POOL_TEMPLATES.stack(parts)


def _declared(pools: pl.DataFrame, autoscaler: str, declared: DeclaredPools) -> pl.DataFrame:
    labels = (
        pl.col("selector").replace("", None),
        f"{declared.label}=" + pl.col("name"),
        f"{INSTANCE_TYPE_LABELS[0]}=" + pl.col("instance_type"),
    )
    made = {
        "labels": pl.concat_str(labels, separator=",", ignore_nulls=True),
        "state": pl.when(pl.col("autoscaling").eq_missing(False))
        .then(pl.lit("fixed"))
        .otherwise(declared.state),
        "message": declared.message,
        # Trust `usage` only from files: a watcher sends no update when only the usage changes.
        "usage": pl.when(pl.col("seen_at").is_null()).then("usage"),
        "size": pl.col("desired"),
        "min_size": pl.col("min_nodes"),
        "max_size": pl.col("max_nodes"),
    }
    content = (*made, "requirements", "taints", "limits", "ready")
    return POOL_TEMPLATES.select(
        pools.with_columns(**made).filter(starts("life", *content)),
        *("subject", "cluster", *content),
        pool="name",
        source=pl.lit("declaration"),
        autoscaler=pl.lit(autoscaler),
        valid_from=held_from(),
        valid_to="gone_at",
        group_keys=pl.concat_str("name", "uid", separator=",").str.to_lowercase(),
    )


def of_status(group_states: pl.DataFrame) -> pl.DataFrame:
    # Backoff is tested before the maximum size, as in cluster-autoscaler.
    is_held_back = (pl.col("health") == "Unhealthy") | (pl.col("scale_up_status") == "Backoff")
    state = (
        pl.when(is_held_back)
        .then(pl.lit("backoff"))
        .when(pl.col("target") >= pl.col("max_size"))
        .then(pl.lit("at_maximum"))
        .otherwise(pl.lit("open"))
    )
    zone = f"{ZONE_LABELS[0]}=" + pl.col("zone")
    return POOL_TEMPLATES.select(
        describe_groups(group_states.drop_nulls("node_group")),
        *("subject", "cluster", "node_group", "ready", "min_size", "max_size"),
        **_of_a_group("observed_at"),
        source=pl.lit("status"),
        valid_from="observed_at",
        autoscaler=pl.lit(autoscalers.OF_GROUPS.name),
        labels=zone,
        state=state,
        message="error_message",
        size="target",
    )


def of_triggers(lives: pl.DataFrame, signals: pl.DataFrame) -> pl.DataFrame:
    """Templates from pods that triggered a scale-up: a new node of the pool must satisfy their
    requirements."""
    if (triggers := signals.filter(signals["role"] == "trigger")).is_empty():
        return POOL_TEMPLATES.empty()
    of_claim = pl.col("claim").is_not_null()
    # Round to the minute, so that all the pods of one scale-up describe its pool together.
    triggers = triggers.select(
        "subject",
        node_group=pl.coalesce("node_group", pool_of_claim(pl.col("claim"))),
        at=pl.col("at").dt.truncate("1m"),
        autoscaler=pl.when(of_claim)
        .then(pl.lit(autoscalers.OF_CLAIMS.name))
        .otherwise(pl.lit(autoscalers.OF_GROUPS.name)),
        max_size=pl.col("message").str.extract(r"\(max: (\d{1,9})\)").cast(pl.Int64),
    )
    pods = triggers.drop_nulls("node_group").unique().join(lives.filter("has_record"), on="subject")
    return POOL_TEMPLATES.select(
        describe_groups(pods),
        *("subject", "cluster", "node_group", "autoscaler", "max_size", "tolerations", "resources"),
        **_of_a_group("at"),
        source=pl.lit("trigger"),
        valid_from="at",
        labels="selector",
        requirements="affinity",
        cpu=pl.col("cpu").fill_null(0),
        memory=pl.col("memory").fill_null(0),
    )


def _of_a_group(mentioned_at: str) -> dict[str, pl.Expr]:
    return {
        "pool": pl.coalesce("node_pool", pl.col("node_group").str.replace(r"^https?://.*/", "")),
        "group_keys": pl.col("group_key"),
        "valid_to": pl.col(mentioned_at).dt.truncate("1d") + _MENTION_HOLDS,
    }
