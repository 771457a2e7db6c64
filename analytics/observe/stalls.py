"""Detects slow steps of a pod's start.

Kubernetes reports none of these, so each is a deadline that passes.
"""

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.config import START_PATIENCE
from whypending.analytics.frames import FOREVER, about, as_of, or_never, starts
from whypending.analytics.observe.sightings import deadline_faults
from whypending.analytics.schemas import EVENTS, SIGNALS

_STALLS = Columns("subject failure_class reason message", times="at until?", flags="standing")
_PROGRESS = ["Pulling", "Pulled", "Created", "Started"]
_AFTER_A_PULL = ["Created", "Started", "Failed", "BackOff", "Killing"]
# Kubernetes' default `failureThreshold` for a probe.
_FAILED_PROBES = 3
_reason, _message = pl.col("reason"), pl.col("message")


def signals(lives: pl.DataFrame, versions: pl.DataFrame, events: pl.DataFrame | None) -> pl.DataFrame:
    """The faults of pods that are slow to start. `events` has the columns of `schemas.EVENTS`."""
    was_quick = pl.min_horizontal("ready_at", "ended_at") <= pl.col("bound_by") + START_PATIENCE
    was_unready = pl.lit(False)
    if versions.height and versions["unready_container"].null_count() < versions.height:
        unready = versions["subject"].filter(versions["unready_container"].is_not_null())
        was_unready = pl.col("subject").is_in(unready.implode())
    pods = lives.filter(~was_quick.fill_null(False) | was_unready)
    if pods.is_empty():
        return SIGNALS.empty()
    versions = about(pods["subject"], versions)
    events = EVENTS.empty() if events is None else about(pods["subject"], events)
    probes = _last_probes(events)
    steps = _STALLS.stack([_pulls(pods, events), _init_containers(versions, events)])
    found = _STALLS.stack(
        [
            steps,
            _unready(versions, probes),
            _probed(pods, versions, probes),
            _unexplained(pods, events, steps),
        ]
    ).join(pods, on="subject")
    found = found.with_columns(until=pl.min_horizontal("until", "ended_at"))
    lasting = found.filter(pl.col("at") < or_never("until"))
    return deadline_faults(lasting, kind=pl.lit("Pod"), name="pod", uid="pod_uid")


def _pulls(pods: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Slow image pulls. A pull ends at the next event about its image, or at any later container event."""
    events = events.select("subject", "reason", "message", "last_seen", image=_message.str.extract('"(.+?)"'))
    pulls = events.filter(_reason == "Pulling")
    if pulls.is_empty():
        return _STALLS.empty()
    of_image = events.filter(_reason != "Pulling").select("subject", "image", done_at="last_seen")
    later = events.filter(_reason.is_in(_AFTER_A_PULL)).select("subject", moved_at="last_seen")
    pulls = pulls.with_columns(at=pl.col("last_seen") + START_PATIENCE)
    pulls = as_of(pulls, of_image, by=["subject", "image"], at="last_seen", on="done_at", strategy="forward")
    pulls = pulls.with_columns(after=pl.col("last_seen") + pl.duration(seconds=1))
    pulls = as_of(pulls, later, by="subject", at="after", on="moved_at", strategy="forward")
    until = pl.min_horizontal("done_at", "moved_at")
    may_be_open = pl.col("phase").fill_null("Pending") == "Pending"
    return _STALLS.select(
        pulls.join(pods, on="subject").filter(until.is_not_null() | may_be_open),
        *("subject", "reason", "message", "at"),
        failure_class=pl.lit("image_pull_slow"),
        until=until,
        standing="has_record",
    )


def _init_containers(versions: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    if versions.is_empty() or (running := versions.drop_nulls("init_container")).is_empty():
        return _STALLS.empty()
    started = events.filter(_reason == "Started").group_by("subject").agg(pl.max("last_seen"))
    runs = running.group_by("subject", "init_container", "init_started_at").agg(
        pl.min("created_at", "known_at"), until=or_never("next_at").max()
    )
    since = pl.coalesce("init_started_at", "last_seen", "created_at")
    name = pl.col("init_container").replace("", None)
    return _STALLS.select(
        runs.join(started, on="subject", how="left"),
        "subject",
        failure_class=pl.lit("init_container_running"),
        reason=pl.lit("Initializing"),
        message=pl.concat_str(
            pl.lit("Init container"), name, pl.lit("has not finished"), separator=" ", ignore_nulls=True
        ),
        # If its start time is unknown, as in pasted text, report it at once.
        at=pl.coalesce(since + START_PATIENCE, "known_at"),
        until=_if_ended("until"),
        standing=pl.lit(True),
    )


def _last_probes(events: pl.DataFrame) -> pl.DataFrame:
    probes = events.filter(_message.str.contains("(?i)(readiness|startup) probe (failed|errored)"))
    return (
        probes.sort("last_seen", "message")
        .group_by("subject")
        .agg(
            pl.min("first_seen"),
            pl.col("last_seen").last(),
            pl.sum("count"),
            probe=_message.last(),
            is_pasted=pl.col("event_uid").str.starts_with("~").any(),
        )
    )


def _unready(versions: pl.DataFrame, probes: pl.DataFrame) -> pl.DataFrame:
    """Running containers that stay unready.

    A pod that is unready only because a container finished does not count.
    """
    if versions.is_empty():
        return _STALLS.empty()
    is_probed = pl.col("subject").is_in(probes["subject"].implode())
    is_unready = (
        (pl.col("unready_container").is_not_null() | is_probed)
        & (pl.col("phase").fill_null("Running") == "Running")
        & ~pl.col("ready")
        & pl.col("waiting_reason").is_null()
        & pl.col("deleting_at").is_null()
    ).fill_null(False)
    runs = (
        versions.with_columns(is_unready=is_unready)
        .with_columns(run=starts("life", "is_unready").cum_sum())
        .filter("is_unready")
        .group_by("subject", "run")
        .agg(
            pl.col("created_at", "known_at").first(),
            pl.col("unready_container", "next_at").last(),
            since=pl.max_horizontal("ready_changed_at", "started_at", "exited_at").first(),
        )
    )
    # Pasted text does not say how long it has been unready, so a failed probe event is enough.
    complained_at = pl.when(pl.col("created_at").is_null()).then("first_seen")
    container = pl.format("Container {}", pl.col("unready_container").replace("", None))
    return _STALLS.select(
        runs.join(probes, on="subject", how="left"),
        "subject",
        failure_class=pl.lit("readiness_failed"),
        reason=pl.lit("NotReady"),
        message=pl.coalesce("probe", container.fill_null("A container") + " runs and is not ready"),
        at=pl.coalesce(pl.min_horizontal(pl.col("since") + START_PATIENCE, complained_at), "known_at"),
        until="next_at",
        standing=pl.lit(True),
    )


def _probed(pods: pl.DataFrame, versions: pl.DataFrame, probes: pl.DataFrame) -> pl.DataFrame:
    """Readiness failures of pods whose Ready condition is not on record, from probe events that keep
    repeating."""
    probes = probes.filter(pl.col("probe").str.contains("(?i)readiness probe"))
    if versions.height:
        probes = probes.join(versions.drop_nulls("ready"), on="subject", how="anti")
    is_enough = pl.col("is_pasted") & ((pl.col("count") >= _FAILED_PROBES) | pl.col("pod").is_null())
    first = pl.when(is_enough).then("first_seen").otherwise(pl.col("first_seen") + START_PATIENCE)
    lasting = probes.join(pods, on="subject").filter(first <= pl.col("last_seen"))
    return _STALLS.select(
        lasting.with_columns(at=pl.concat_list(first, "last_seen").list.unique()).explode("at"),
        *("subject", "at"),
        failure_class=pl.lit("readiness_failed"),
        reason=pl.lit("Unhealthy"),
        message="probe",
        standing=pl.lit(False),
    )


def _unexplained(pods: pl.DataFrame, events: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Pods that have a node and have not started, with no pull or init container on record to explain it."""
    pods = pods.filter(
        pl.col("phase") == "Pending", pl.col("bound_by").is_not_null(), pl.col("ended_at").is_null()
    ).join(steps.filter(pl.col("until").is_null()), on="subject", how="anti")
    moved = events.filter(_reason.is_in(_PROGRESS)).group_by("subject").agg(pl.max("last_seen"))
    return _STALLS.select(
        pods.join(moved, on="subject", how="left"),
        "subject",
        failure_class=pl.lit("unknown"),
        reason=pl.lit("NotStarted"),
        message=pl.lit("It has a node, and its containers have not started"),
        at=pl.max_horizontal("bound_by", "last_seen") + START_PATIENCE,
        standing=pl.lit(True),
    )


def _if_ended(column: str) -> pl.Expr:
    return pl.when(pl.col(column) < FOREVER).then(column)
