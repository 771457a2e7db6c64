"""What a pool's new nodes would be like: by its declaration, by a node as it joined, or by its name alone."""

from datetime import timedelta

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.frames import starts
from whypending.analytics.providers import describe_groups
from whypending.analytics.schemas import POOL_TEMPLATES
from whypending.model.providers import INSTANCE_TYPE_LABELS

# A group that is deleted only drops out of the autoscaler's status, so its last mention cannot hold for ever.
_STATUS_HOLDS = timedelta(days=7)


def of_nodes(lives: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
    """A node's first state in service. What is done to it later says nothing of its pool."""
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
        # Without their own names, a pool's nodes have equal labels, which are stored once.
        labels=pl.col("labels").str.replace(r"(^|,)kubernetes\.io/hostname=[^,]*", ""),
    )


def of_declarations(versions: pl.DataFrame) -> pl.DataFrame:
    pool_labels = {it.pool_kind: it.pool_label for it in autoscalers.AUTOSCALERS if it.pool_kind}
    if (pools := versions.filter(pl.col("kind").is_in(list(pool_labels)))).is_empty():
        return POOL_TEMPLATES.empty()
    labels = (
        pl.col("selector").replace("", None),
        pl.format("{}={}", pl.col("kind").replace(pool_labels), "name"),
        INSTANCE_TYPE_LABELS[0] + "=" + pl.col("instance_type"),
    )
    return POOL_TEMPLATES.select(
        pools.filter(starts("life", "selector", "requirements", "taints", "instance_type")).drop_nulls(
            "name"
        ),
        *("subject", "cluster", "requirements", "taints"),
        pool="name",
        source=pl.lit("declaration"),
        valid_from=pl.when("is_first").then(pl.coalesce("created_at", "known_at")).otherwise("known_at"),
        valid_to="gone_at",
        group_keys=pl.concat_str("name", "uid", separator=",").str.to_lowercase(),
        labels=pl.concat_str(labels, separator=",", ignore_nulls=True),
    )


def of_status(group_states: pl.DataFrame) -> pl.DataFrame:
    """The groups that have no node. A row for one that has some holds for no time, and ends the last."""
    states = group_states.drop_nulls("node_group").with_columns(is_empty=pl.col("ready").eq_missing(0))
    return POOL_TEMPLATES.select(
        describe_groups(states.filter(starts("subject", "is_empty"))),
        *("subject", "cluster"),
        pool=pl.coalesce("node_pool", "node_group"),
        source=pl.lit("status"),
        valid_from="observed_at",
        valid_to=pl.col("observed_at") + pl.when("is_empty").then(_STATUS_HOLDS).otherwise(timedelta(0)),
        group_keys="group_key",
    )
