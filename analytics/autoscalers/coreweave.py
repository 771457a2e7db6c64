"""CoreWeave's NodePools. A person or cluster-autoscaler sets their targets.

cluster-autoscaler uses a pool's uid as the name of its node group.
"""

import polars as pl

from whypending.analytics.autoscalers.adapter import POOL_FAILURES, REQUESTS, Autoscaler, DeclaredPools
from whypending.analytics.autoscalers.cluster_autoscaler import group_requests
from whypending.analytics.facts import parse_time
from whypending.analytics.frames import as_of, patience
from whypending.analytics.inputs import Inputs
from whypending.model.providers import COREWEAVE
from whypending.model.records import COREWEAVE_POOL

_is_pool = pl.col("kind") == COREWEAVE_POOL
_queued, _booting = pl.col("queued_nodes"), pl.col("booting_nodes")
# Why a pool is under its target, judged by its node counts. CoreWeave silently cuts a request to the quota.
_SHORTFALL = (
    pl.when(_queued > 0)
    .then(pl.lit("cloud_stockout"))
    .when(pl.col("desired") > pl.col("ready") + _queued + _booting)
    .then(pl.lit("cloud_quota_exceeded"))
)


def _requests(inputs: Inputs, signals: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    pools = objects.group_by("cluster", node_group="uid").agg(
        pl.col("instance_type").min(), node_pool=pl.col("name").min()
    )
    key = ["cluster", "node_group"]
    requests = group_requests(inputs, signals, objects).update(pools, on=key)
    states = objects.select(
        "cluster", "valid_from", node_group="uid", booting=_booting > 0, shortfall=_SHORTFALL
    )
    due = requests.with_columns(due_at=pl.col("triggered_at") + patience(inputs.config, "join"))
    return REQUESTS.pick(
        as_of(due, states, by=key, at="due_at", on="valid_from"),
        # A raised target is a real request for nodes, even if no autoscaler event announced it.
        announced=pl.lit(True),
        is_booting="booting",
        missing_class=pl.when(~pl.col("booting")).then("shortfall"),
    )


def _pool_failures(failures: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """A pool can queue for machines, or be held down by quota, for days after its scale-up has ended."""
    machines = objects.group_by("subject").agg(pl.col("instance_type").min())
    reported = failures.filter(_is_pool, "standing").join(machines, on="subject")
    under_since = parse_time(pl.col("conditions").str.extract(r"(?m)^\w+\t\w+\tUnderTarget\t([^\t]+)"))
    counted = objects.filter(_is_pool, _booting == 0, _SHORTFALL.is_not_null())
    return POOL_FAILURES.stack(
        [
            POOL_FAILURES.pick(
                reported,
                node_pool="name",
                since="at",
                message=pl.concat_str("reason", "message", separator=" ").str.strip_chars(),
            ),
            POOL_FAILURES.pick(
                counted.join(reported, on="subject", how="anti"),
                node_pool="name",
                node_group="uid",
                failure_class=_SHORTFALL,
                since=pl.max_horizontal(under_since, pl.col("valid_from")),
                until="valid_to",
                message=pl.lit(None),
            ),
        ]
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
    is_managed=True,
)
