"""The states of jobs, queues, claims, pools and the other watched kinds."""

from datetime import timedelta

import polars as pl

from whypending.analytics.facts import held_from
from whypending.analytics.frames import following, or_never, starts
from whypending.analytics.observe.sightings import RECOVERIES, SIGHTINGS
from whypending.analytics.schemas import OBJECT_STATES

_IDENTITY = ("subject", "cluster", "kind", "namespace", "name", "uid", "created_at", "valid_from", "valid_to")
_STATE = [name for name in OBJECT_STATES.names if name not in _IDENTITY]
# These share the subject of their Service or Node, and can be deleted while that still exists.
PARTS = ["EndpointSlice", "ResourceSlice"]
# Every new Service is empty until its pods have started.
_SERVICE_PATIENCE = timedelta(minutes=2)


def states(versions: pl.DataFrame) -> pl.DataFrame:
    """Each distinct state and how long it held."""
    changes = versions.filter(starts("life", *_STATE)).with_columns(valid_from=held_from())
    return OBJECT_STATES.pick(changes, valid_to=pl.coalesce(following("valid_from", "life"), "gone_at"))


def empty_services(states: pl.DataFrame) -> pl.DataFrame:
    """The periods in which a Service had EndpointSlices, but no ready endpoint in any of them."""
    if (slices := states.filter(pl.col("kind") == "EndpointSlice")).is_empty():
        return SIGHTINGS.empty()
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
        .with_columns(until=following("at", "subject"))
    )
    services = (
        states.filter(pl.col("kind") == "Service")
        .group_by("subject")
        .agg(pl.col("uid").sort_by("valid_from", "uid").last())
    )
    places = slices.group_by("subject").agg(pl.col("cluster", "namespace").first(), pl.min("created_at"))
    # Pasted text does not say how long the Service has been empty, so report it at once.
    patience = pl.when(pl.col("created_at").is_null()).then(timedelta(0)).otherwise(_SERVICE_PATIENCE)
    return SIGHTINGS.select(
        totals.join(places, on="subject")
        .with_columns(at=pl.col("at") + patience)
        .filter(pl.col("empty"), pl.col("at") < or_never("until"))
        .join(services, on="subject", how="left"),
        *("subject", "cluster", "namespace", "uid", "at", "until"),
        kind=pl.lit("Service"),
        name=pl.col("subject").str.extract(r"([^/]*)$"),
        standing=pl.lit(True),
        due=pl.lit(True),
        reason=pl.lit("NoEndpoints"),
        message=pl.lit("The Service has no ready endpoint"),
        failure_class=pl.lit("service_no_endpoints"),
    )


def recoveries(versions: pl.DataFrame) -> pl.DataFrame:
    lasting, life = versions.filter(~pl.col("kind").is_in(PARTS)), pl.lit("life")
    bound = RECOVERIES.pick(lasting.filter(pl.col("phase") == "Bound"), at="known_at", ends=life)
    return pl.concat([bound, RECOVERIES.pick(lasting.filter("is_last"), at="gone_at", ends=life)])
