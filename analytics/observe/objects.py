"""The states of jobs, queues, claims, pools and the other watched kinds."""

from datetime import timedelta

import polars as pl

from whypending.analytics.frames import following, or_never, starts
from whypending.analytics.observe import spans

_STATE = [
    *("labels", "owner_kind", "owner_name", "owner_uid", "conditions", "suspended", "pods", "gpus", "queue"),
    *("cluster_queue", "flavor", "selector", "desired", "ready", "phase", "storage_class", "node"),
    *("provider_id", "instance_type", "taints", "details"),
]
# Every new Service is empty until its pods have started.
_SERVICE_PATIENCE = timedelta(minutes=2)


def states(versions: pl.DataFrame) -> pl.DataFrame:
    """Each distinct state and how long it held. The first is taken to have held from creation."""
    return (
        versions.filter(starts("life", *_STATE))
        .with_columns(
            valid_from=pl.when("is_first").then(pl.coalesce("created_at", "known_at")).otherwise("known_at")
        )
        .select(
            "subject",
            "cluster",
            "kind",
            "namespace",
            "name",
            "uid",
            "created_at",
            "valid_from",
            *_STATE,
            valid_to=pl.coalesce(following("valid_from", "life"), "gone_at"),
        )
    )


def conditions(versions: pl.DataFrame) -> pl.DataFrame:
    return spans.runs(spans.unpack_conditions(versions, "kind"))


def sightings(conditions: pl.DataFrame, states: pl.DataFrame) -> list[pl.DataFrame]:
    slices = states.filter(pl.col("kind") == "EndpointSlice")
    return [conditions, _empty_services(slices, states)] if slices.height else [conditions]


def _empty_services(slices: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
    """The stretches for which a Service had slices, and none of them a ready endpoint."""
    ready = pl.col("ready").fill_null(0)
    steps = pl.concat(
        [
            slices.select("subject", at="valid_from", slices=pl.lit(1), ready=ready),
            slices.select("subject", at="valid_to", slices=pl.lit(-1), ready=-ready),
        ]
    )
    totals = (
        steps.drop_nulls("at")
        .group_by("subject", "at")
        .sum()
        .sort("subject", "at")
        .with_columns(
            empty=((pl.col("slices").cum_sum() > 0) & (pl.col("ready").cum_sum() == 0)).over("subject")
        )
        .filter(starts("subject", "empty"))
        .with_columns(until=following("at", "subject"), at=pl.col("at") + _SERVICE_PATIENCE)
    )
    services = (
        states.filter(pl.col("kind") == "Service")
        .group_by("subject")
        .agg(pl.col("uid").sort_by("valid_from", "uid").last())
    )
    places = slices.group_by("subject").agg(pl.col("cluster", "namespace").first())
    return (
        totals.filter(pl.col("empty"), pl.col("at") < or_never("until"))
        .join(places, on="subject")
        .join(services, on="subject", how="left")
        .with_columns(
            kind=pl.lit("Service"),
            name=pl.col("subject").str.extract(r"([^/]*)$"),
            standing=pl.lit(True),
            due=pl.lit(True),
            reason=pl.lit("NoEndpoints"),
            message=pl.lit("The Service has no ready endpoint"),
            failure_class=pl.lit("service_no_endpoints"),
        )
    )


def recoveries(versions: pl.DataFrame) -> pl.DataFrame:
    lasting = versions.filter(pl.col("kind") != "EndpointSlice")
    return pl.concat(
        [
            lasting.filter(pl.col("phase") == "Bound").select("subject", at="known_at", ends=pl.lit("life")),
            lasting.filter("is_last").select("subject", at="gone_at", ends=pl.lit("life")),
        ]
    ).drop_nulls("at")
