"""Works out how each request for nodes ended, and builds the rows of `scale_ups`."""

import hashlib
import re
from datetime import datetime, timedelta
from functools import cache
from itertools import starmap
from typing import NamedTuple

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.autoscalers.adapter import REQUESTS, target
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.columns import Columns
from whypending.analytics.config import ECHO, LATE_JOIN
from whypending.analytics.diagnose.scale_ups import Outcome, ScaleUp, decide
from whypending.analytics.frames import as_of, horizon, or_never, patience, rows_by
from whypending.analytics.inputs import Inputs, with_end_of_wait
from whypending.analytics.link import arrivals, cloud, removals, reports
from whypending.analytics.providers import (
    describe_groups,
    machine_gpu_model,
    machine_gpus,
    requested_gpu_model,
    requested_instance_type,
    requested_placement,
    requests_spot,
)
from whypending.analytics.schemas import SCALE_UPS, WAKE_UPS
from whypending.model.providers import QUEUED_WAIT, SLOW_POOLS
from whypending.model.records import CLOUD

_REQUESTS = Columns("autoscaler", extends=REQUESTS)
_UNREPORTED = "No autoscaler reported this failure. It follows from the Nodes and the deadline."
_BLAMES = Columns("cause_detail named_owner")
_Blame = tuple[str | None, str | None]
_DECIDED = Columns("outcome failure_class rule", times="ended_at due_at nodes_due_at", flags="inferred")


class Followed(NamedTuple):
    """The recomputed scale-ups, which are those triggered inside a window that `is_shared`, and their
    wake-ups."""

    scale_ups: pl.DataFrame
    wake_ups: pl.DataFrame


def follow(inputs: Inputs, timeline: Timeline) -> Followed:
    nothing = Followed(SCALE_UPS.empty(), WAKE_UPS.empty())
    if not any(window.is_shared for window in inputs.windows):
        return nothing
    signals = inputs.signals("trigger", "request", "hint", "success", "failure")
    if signals.is_empty() and inputs["adapter_objects"].is_empty() and inputs.signals("cloud").is_empty():
        return nothing
    signals = reports.with_groups_of_pods(inputs, signals.filter(inputs.of_cluster("is_shared")))
    requests = _requests(inputs, signals)
    found, wake_ups = _followed(inputs, timeline, requests, signals) if requests.height else nothing
    found = cloud.revised(inputs, _with_unplaced_reports(inputs, found, signals))
    return Followed(_with_reasons(inputs, _with_implied_ids(_with_gpus(found))), wake_ups)


def _with_gpus(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill in the GPU model and count from the instance type, where no node or pod gave them."""
    if rows.is_empty():
        return rows
    return rows.with_columns(
        pl.col("gpu_model").fill_null(machine_gpu_model(pl.col("instance_type"))),
        pl.col("gpus_per_node").fill_null(machine_gpus(pl.col("instance_type"))),
    )


def _with_implied_ids(rows: pl.DataFrame) -> pl.DataFrame:
    if not rows["scale_up_id"].has_nulls():
        return rows
    implied = rows.filter(pl.col("scale_up_id").is_null())
    named = _with_ids(implied.with_columns(target=CLOUD + pl.col("node_group").fill_null("")))
    return pl.concat([rows.drop_nulls("scale_up_id"), named.drop("target")])


def _with_reasons(inputs: Inputs, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the cause detail, the owner and the doubts to the scale-ups that failed."""
    if rows["failure_class"].null_count() == rows.height:
        return rows
    managed = {adapter.name for adapter in autoscalers.AUTOSCALERS if adapter.is_managed}

    @cache
    def blame(failure_class: str | None, message: str | None, code: str | None, autoscaler: str) -> _Blame:
        if detail := inputs.catalogue.cause_detail(failure_class, f"{code or ''} {message or ''}"):
            return detail.id, detail.owner
        if autoscaler in managed and failure_class in ("node_never_joined", "node_never_ready"):
            return None, "provider"
        entry = inputs.catalogue.classes.get(failure_class or "")
        return None, entry.owner_named_in(code) if entry else None

    blames = starmap(blame, rows["failure_class", "message", "error_code", "autoscaler"].iter_rows())
    is_unreported = pl.col("inferred") & pl.col("failure_class").is_not_null()
    return rows.with_columns(
        *_BLAMES.of_rows(blames, _BLAMES.names),
        doubts=pl.coalesce("doubts", pl.when(is_unreported).then(pl.lit(_UNREPORTED))),
    )


def _requests(inputs: Inputs, signals: pl.DataFrame) -> pl.DataFrame:
    parts, objects = [], inputs["adapter_objects"].filter(inputs.of_cluster("is_shared"))
    for adapter in autoscalers.AUTOSCALERS:
        its_objects = objects.filter(pl.col("kind").is_in(adapter.kinds))
        owned = adapter.owns(its_objects).fill_null(False)
        its_signals, signals = signals.filter(owned), signals.filter(~owned)
        if its_signals.height or its_objects.height:
            requests = adapter.requests(inputs, its_signals, its_objects)
            parts.append(requests.with_columns(autoscaler=pl.lit(adapter.name)))
    return _REQUESTS.stack(parts).unique(["cluster", "node_group", "claim", "triggered_at"], keep="first")


def _followed(inputs: Inputs, timeline: Timeline, requests: pl.DataFrame, signals: pl.DataFrame) -> Followed:
    groups = describe_groups(requests.select(pl.col("node_group").unique()))
    requests = requests.with_columns(request=pl.int_range(pl.len()), target=target())
    requests = requests.join(groups, on="node_group", how="left", suffix="_in_name")
    allowed = pl.max_horizontal(patience(inputs.config, "join"), _time_for_capacity(requests, timeline))
    allowed += pl.when("is_booting").then(LATE_JOIN).otherwise(timedelta(0))
    requests = requests.with_columns(
        deadline_at=pl.col("triggered_at") + allowed, horizon_at=horizon(inputs.config)
    )
    requests = requests.join(reports.summarise(inputs, requests, signals), on="request", how="left")
    triggers = as_of(
        inputs.signals("trigger").select("subject", "cluster", "at", "again_at", target=target()),
        requests.select("cluster", "target", "triggered_at", "request", "deadline_at"),
        by=["cluster", "target"],
        at="at",
        on="triggered_at",
    ).join(with_end_of_wait(inputs["scaling_pods"]).drop("cluster"), on="subject")
    arrived, in_doubt = arrivals.find(inputs, requests, triggers)
    of_pods = triggers.group_by("request").agg(
        pl.col("selector", "affinity").min(),
        repeated=(pl.col("again_at") >= pl.col("deadline_at")).any(),
        waited_until=pl.col("waited_until").filter("has_record").max(),
        all_placed_at=or_never("bound_by").max(),
    )
    rows = requests.filter(inputs.in_window("triggered_at"))
    rows = (
        inputs.with_next_look(rows, "Node", "deadline_at")
        .join(arrived, on="request", how="left", suffix="_of_node")
        .join(arrivals.usual_machines(inputs, rows), on="request", how="left", suffix="_usual")
        .join(of_pods, on="request", how="left")
    )
    rows = _with_ids(_decided(inputs, _with_reported_status(inputs, rows, in_doubt)))
    waking = rows.filter(pl.coalesce("due_at", "nodes_due_at").is_not_null())
    return Followed(_described(rows), WAKE_UPS.pick(waking, subject="scale_up_id", shared=pl.lit(True)))


def _time_for_capacity(requests: pl.DataFrame, timeline: Timeline) -> pl.Series:
    """The time allowed for each request if its pool queues for capacity by design, and else null."""

    def allowed(cluster: str, at: datetime, key: str | None, is_queued: bool | None) -> timedelta | None:
        pool = timeline.pools(cluster).of_group(at + ECHO, key)
        marks = ",".join(f"{each.labels},{each.requirements},{each.resources}" for each in pool)
        return (
            QUEUED_WAIT
            if is_queued
            else next((wait for mark, wait in SLOW_POOLS if re.search(mark, marks)), None)
        )

    asked = requests.select("cluster", "triggered_at", "group_key", "is_queued", "claim").iter_rows()
    return pl.Series([None if claim else allowed(*row) for *row, claim in asked], dtype=pl.Duration("us"))


def _with_reported_status(inputs: Inputs, rows: pl.DataFrame, in_doubt: pl.Series) -> pl.DataFrame:
    # A NodeClaim's status says what its node still lacks, even if the Node looks healthy or is not on record.
    stalled = pl.col("stalled_at") < or_never("stuck_at")
    # If a group reported both success and failure, the success may cover only some of its nodes.
    is_believed = pl.col("tracks_machine") | pl.coalesce("failed_at", "timed_out_at").is_null()
    return rows.with_columns(
        joined_nodes=pl.when(stalled).then(1).otherwise("joined_nodes").fill_null(0),
        ready_nodes=pl.when(stalled).then(0).otherwise("ready_nodes").fill_null(0),
        stuck_at=pl.when(stalled).then("stalled_at").otherwise("stuck_at"),
        stuck_class=pl.when(stalled).then("stalled_class").otherwise("stuck_class"),
        # Ignore the autoscaler's timeout while the machine is still booting, which can take longer.
        timed_out_at=pl.when(~pl.col("is_booting").fill_null(False)).then("timed_out_at"),
        succeeded_at=pl.when(is_believed).then("succeeded_at"),
        in_doubt=pl.col("request").is_in(in_doubt.implode()) | pl.col("node").is_not_null(),
        guessed=pl.col("guessed").fill_null(False),
        last_chance_at=pl.min_horizontal("deadline_at", "horizon_at")
        + patience(inputs.config, "ready")
        + patience(inputs.config, "gpu"),
        is_watched=inputs.of_cluster("pods_watched_since").is_not_null(),
    )


def _decided(inputs: Inputs, rows: pl.DataFrame) -> pl.DataFrame:
    answers = []
    for cluster, *fields in rows.select("cluster", *ScaleUp._fields[1:]).iter_rows():
        clock = inputs.clocks[cluster]
        outcome, rule, deadlines = decide(ScaleUp(clock, *fields), inputs.catalogue)
        answers.append((*outcome, rule, *clock.next_looks(deadlines)))
    return rows.hstack(_DECIDED.of_rows(answers, (*Outcome._fields, "rule", "due_at", "nodes_due_at")))


def _described(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill in each scale-up's pool, zone and machine type from the most reliable source that has them."""
    message, selector = pl.coalesce("report", "timeout_report"), pl.col("selector")
    return SCALE_UPS.pick(
        rows,
        node_pool=pl.coalesce("node_pool_of_node", "node_pool", "node_pool_usual", "node_pool_in_name"),
        zone=pl.coalesce(
            *("zone_in_name", "zone_of_node", "zone", "zone_usual"),
            message.str.extract(r"\b([a-z]{2}-[a-z]+-\d-?[a-z])\b"),
        ),
        instance_type=pl.coalesce(
            *("instance_type_of_node", "instance_type", "instance_type_usual", "instance_type_in_name"),
            requested_instance_type(selector, pl.col("affinity")),
            message.str.extract(r"(?:sufficient|\bA) (\w+[.-][\w.-]+) (?:capacity|VM instance)"),
        ),
        spot=pl.coalesce("spot_of_node", "spot", "spot_usual", pl.when(requests_spot(selector)).then(True)),
        placement=pl.coalesce("placement", "placement_usual", requested_placement(selector)),
        gpu_model=pl.coalesce(
            "gpu_model", "gpu_model_usual", requested_gpu_model(selector, pl.col("affinity"))
        ),
        gpus_per_node=pl.coalesce("gpus", "gpus_usual"),
        message=message,
        **dict.fromkeys(("cause_detail", "doubts", "named_owner", "statements"), pl.lit(None)),
        provider_ids=_distinct(pl.col("provider_ids").fill_null([]), pl.col("provider_id")),
    )


def _with_unplaced_reports(inputs: Inputs, rows: pl.DataFrame, signals: pl.DataFrame) -> pl.DataFrame:
    """Attach failure reports that name no node group to a scale-up, or make a new scale-up for them."""
    unplaced = signals.filter(pl.col("role") == "failure", target().is_null(), pl.col("kind") != "Pod")
    if unplaced.is_empty():
        return rows
    earlier = inputs["scale_ups"].filter(~inputs.in_window("triggered_at"))
    broken = inputs.catalogue.where(lambda traits: traits.is_broken_machine)
    ends = describe_groups(pl.concat([rows, earlier]).filter(pl.col("outcome") != "succeeded")).with_columns(
        over_at=pl.min_horizontal("ended_at", "deadline_at"),
        group_key=pl.when("group_named").then("group_key"),
        missing_nodes=(pl.col("requested_nodes") - pl.col("joined_nodes")).clip(lower_bound=0),
        was_refused=(~pl.col("failure_class").is_in(broken)).fill_null(False),
    )
    missed = rows_by(ends, "cluster", removals.Missed)
    machine = pl.col("message").str.extract(r"(\w+://\S+)")
    unplaced = unplaced.select("cluster", "at", "failure_class", "message", "inferred", machine=machine)
    placed = pl.concat(
        own.with_columns(
            scale_up_id=pl.Series(
                removals.share_out(own["at", "machine"].iter_rows(), missed[cluster]), dtype=pl.String
            )
        )
        for (cluster,), own in unplaced.sort("at", "message").group_by("cluster")
    )
    rows = rows.join(placed.group_by("scale_up_id").agg("machine"), on="scale_up_id", how="left")
    alone = (
        placed.filter(pl.col("scale_up_id").is_null())
        .sort("cluster", "at", "message")
        .group_by("cluster", period=pl.col("at").dt.truncate(LATE_JOIN))
        .agg(pl.col("failure_class", "message", "inferred").first(), "machine", ended_at=pl.col("at").min())
        .with_columns(triggered_at=pl.col("ended_at") - patience(inputs.config, "join"), target=pl.lit(""))
        .filter(inputs.in_window("triggered_at"))
    )
    return SCALE_UPS.stack(
        [
            SCALE_UPS.pick(
                rows, provider_ids=_distinct(pl.col("provider_ids"), pl.col("machine").fill_null([]))
            ),
            SCALE_UPS.select(
                _with_ids(alone),
                *(
                    "cluster",
                    "scale_up_id",
                    "failure_class",
                    "message",
                    "inferred",
                    "triggered_at",
                    "ended_at",
                ),
                deadline_at="ended_at",
                autoscaler=pl.lit(autoscalers.OF_GROUPS.name),
                outcome=pl.lit("failed"),
                rule=pl.lit("cloud_refused"),
                provider_ids=_distinct(pl.col("machine")),
            ),
        ]
    )


def _distinct(*lists: pl.Expr) -> pl.Expr:
    return pl.concat_list(lists).list.drop_nulls().list.unique().list.sort()


def _with_ids(rows: pl.DataFrame) -> pl.DataFrame:
    # Polars' own hash may change between its versions, and ids must not.
    parts = ("cluster", pl.col("target").fill_null(""), pl.col("triggered_at").dt.epoch())
    natural_keys = rows.select(pl.concat_str(parts, separator="\n")).to_series()
    ids = [hashlib.sha256(key.encode()).hexdigest()[:16] for key in natural_keys]
    return rows.with_columns(scale_up_id=pl.Series(ids, dtype=pl.String))
