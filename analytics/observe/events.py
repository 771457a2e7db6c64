"""Kubernetes events: their latest versions, and each moment at which one is known to have happened."""

import polars as pl

from whypending.analytics.facts import POD_GROUP, about_a_pod
from whypending.analytics.frames import starts
from whypending.analytics.observe.sightings import RECOVERIES, SIGHTINGS
from whypending.analytics.schemas import EVENTS
from whypending.model.records import PROVISIONING_REQUEST

_RECOVERED = {
    "NodeReady": "all",
    "SuccessfulCreate": "all",
    "SuccessfulCreatePod": "all",
    "CreatedHeadPod": "all",
    "CreatedWorkerPod": "all",
    "ProvisioningSucceeded": "all",
    "Resumed": "all",
    "Admitted": "all",
    "QuotaReserved": "all",
    "Started": "start",
    "Pulling": "sandbox",
    "Pulled": "sandbox",
}
# The message of Volcano's event when it has placed a PodGroup.
GANG_IS_PLACED = "pod group is ready"


def is_admission() -> pl.Expr:
    """Whether this is the event that Kueue puts on the job itself when it admits it."""
    return (pl.col("reason") == "Started") & pl.col("message").str.starts_with("Admitted by")


def latest(versions: pl.DataFrame) -> pl.DataFrame:
    count = pl.col("count").max().over("life")
    # GKE's exporter drops the count, and writes the event again for each repeat.
    times_seen = pl.col("is_new_time").sum().over("life")
    # A pasted event has only an age, so each reading gives a new time. Those must not count as repeats.
    is_dated = pl.col("created_at").is_not_null() | ~pl.col("uid").str.starts_with("~")
    counted = versions.with_columns(is_new_time=starts("life", "last_seen")).with_columns(
        # Counts are cumulative. An export may lack the count or the first time, so rebuild both from all
        # versions.
        pl.when((count == 1) & is_dated).then(times_seen).otherwise(count).alias("count"),
        pl.col("first_seen").min().over("life"),
    )
    return EVENTS.pick(counted.filter("is_last"), event_uid="uid", uid="object_uid")


def with_true_kinds(versions: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    if objects.height and (is_group := versions["kind"] == POD_GROUP).any():
        kinds = dict(objects.group_by("subject").agg(pl.col("kind").min()).iter_rows())
        own_kind = pl.col("subject").replace_strict(kinds, default=POD_GROUP)
        versions = versions.with_columns(kind=pl.when(is_group).then(own_kind).otherwise("kind"))
    # For a ProvisioningRequest, cluster-autoscaler emits events on fake pods named `REQUEST-0-0` and so on.
    # Their uid is `namespace/name`. Give those events to the request.
    is_made_up = versions["object_uid"] == versions["namespace"] + "/" + versions["name"]
    if not is_made_up.any():
        return versions
    request = pl.when(is_made_up).then(pl.col("name").str.extract(r"^(.+)-\d+-\d+$"))
    return versions.with_columns(
        kind=pl.when(request.is_not_null()).then(pl.lit(PROVISIONING_REQUEST)).otherwise("kind"),
        name=pl.coalesce(request, "name"),
    )


def sightings(versions: pl.DataFrame) -> list[pl.DataFrame]:
    repeated = versions.filter(pl.col("is_first"), pl.col("first_seen") < pl.col("last_seen"))
    return [
        SIGHTINGS.select(
            rows,
            *("subject", "cluster", "namespace", "name", "reason", "message"),
            kind=pl.when(about_a_pod()).then(pl.lit("Pod")).otherwise("kind"),
            uid="object_uid",
            at=time,
        )
        for rows, time in ((versions, "last_seen"), (repeated, "first_seen"))
    ]


def recoveries(versions: pl.DataFrame) -> pl.DataFrame:
    ends = (
        pl.when(pl.col("message") == GANG_IS_PLACED)
        .then(pl.lit("all"))
        .otherwise(pl.col("reason").replace_strict(_RECOVERED, default=None))
    )
    return RECOVERIES.pick(versions.with_columns(ends=ends).drop_nulls("ends"), at="last_seen")
