"""CoreWeave's NodePools. cluster-autoscaler sets their targets, and knows each by its uid."""

import polars as pl

from whypending.analytics.autoscalers.adapter import POOL_FAILURES, REQUESTS, Autoscaler, DeclaredPools
from whypending.analytics.autoscalers.cluster_autoscaler import group_requests
from whypending.analytics.inputs import Inputs
from whypending.model.providers import COREWEAVE
from whypending.model.records import COREWEAVE_POOL

_is_pool = pl.col("kind") == COREWEAVE_POOL


def _requests(inputs: Inputs, signals: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    pools = objects.group_by("cluster", node_group="uid").agg(
        pl.col("instance_type").min(), node_pool=pl.col("name").min()
    )
    return REQUESTS.check(
        group_requests(inputs, signals, objects).update(pools, on=["cluster", "node_group"])
    )


def _pool_failures(failures: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """A pool can queue for machines for days, long after its scale-up has ended."""
    machines = objects.group_by("subject").agg(pl.col("instance_type").min())
    return POOL_FAILURES.pick(
        failures.filter(_is_pool, "standing").join(machines, on="subject"),
        node_pool="name",
        since="at",
        message=pl.concat_str("reason", "message", separator=" ").str.strip_chars(),
    )


ADAPTER = Autoscaler(
    name="coreweave",
    role=pl.when(_is_pool & pl.col("reason").str.ends_with("/UnderTarget")).then(pl.lit("hint")),
    fields={"node_group": pl.when(_is_pool).then(pl.coalesce("uid", "name"))},
    kinds=(COREWEAVE_POOL,),
    pools=DeclaredPools(
        COREWEAVE_POOL,
        COREWEAVE.pool_labels[0],
        state=pl.when(pl.col("desired") >= pl.col("max_nodes"))
        .then(pl.lit("at_maximum"))
        .otherwise(pl.lit("open")),
        message=pl.lit(None, pl.String),
    ),
    owns=lambda objects: pl.col("node_group").is_in(objects["uid"].implode()),
    requests=_requests,
    pool_failures=_pool_failures,
)
