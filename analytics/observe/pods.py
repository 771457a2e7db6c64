"""One row for each pod's life."""

import re
from functools import cache

import polars as pl

from whypending.analytics import queues
from whypending.analytics.columns import Columns
from whypending.analytics.facts import about_a_pod
from whypending.analytics.frames import run
from whypending.analytics.observe.events import GANG_IS_PLACED
from whypending.analytics.observe.owners import top_owner
from whypending.analytics.schemas import POD_LIVES

_FROM_FIRST_VERSION = [
    *("subject", "cluster", "namespace", "labels", "owner_kind", "owner_name", "owner_uid", "scheduler"),
    *("priority", "priority_class", "image", "gates", "volume_claims", "host_ports", "topology_rules"),
    *("cpu", "memory", "gpus", "gpu_slices", "gpu_resource", "resources", "claim_templates", "created_at"),
]
# A queue may add to these while the pod is gated, and anyone may add a toleration.
_FROM_LAST_VERSION = [
    "node",
    "selector",
    "affinity",
    "tolerations",
    "annotations",
    "pod_group",
    "resource_claims",
    "phase",
    "nominated_node",
]
_KUBELET_REASONS = ["Pulling", "Pulled", "Created", "Started", "Killing", "SandboxChanged"]
_PULL_TIME = r" in (?:([0-9]+)h)?(?:([0-9]+)m)?([0-9.]+)(ms|s)\b"
_TOLD = Columns(
    "subject cluster namespace pod pod_uid node",
    times="refused_at assigned_at admitted_at first_kubelet_event started_at first_event last_event "
    "last_progress",
    numbers="image_pull_seconds",
)
_HEARD = Columns("subject", times="first_signal last_signal first_fault last_fault last_verdict")


def lives(
    versions: pl.DataFrame, events: pl.DataFrame | None, signals: pl.DataFrame, ends: pl.DataFrame
) -> pl.DataFrame:
    """A row for each pod, whether on record or known only from events.

    `ends` has end times for the latter.
    """
    told = _TOLD.empty() if events is None else _from_events(events)
    if versions.is_empty() and told.is_empty():
        return POD_LIVES.empty()
    both = (
        _from_records(versions)
        .join(told.lazy(), on=["subject", "cluster"], how="full", coalesce=True, suffix="_told")
        .join(_from_signals(signals).lazy(), on="subject", how="left")
        .join(ends.lazy().group_by("subject").agg(stopped_at=pl.max("at")), on="subject", how="left")
    )
    return POD_LIVES.check(run(both.select(_life())))


@cache
def _life() -> list[pl.Expr]:
    """The columns of a life, from what its records, its events and its signals say."""
    has_record, watched = pl.col("has_record").fill_null(False), pl.col("watched").fill_null(False)
    node = pl.coalesce("node", "node_told")
    is_placed = node.is_not_null() | pl.col("placed").fill_null(False)
    # Round the event's time to seconds, to match the creation time that the wait is measured from.
    scheduled_at = pl.coalesce(
        "scheduled_at", pl.when(has_record).then(pl.col("assigned_at").dt.truncate("1s")), "assigned_at"
    )
    first_at = pl.min_horizontal("created_at", "first_event", "first_signal", "first_known")
    still_refused = (
        pl.col("last_verdict") > pl.max_horizontal("first_kubelet_event", "last_fault")
    ).fill_null(False)
    bound_by = pl.coalesce(
        scheduled_at,
        pl.when((~has_record & ~still_refused) | is_placed).then(
            pl.min_horizontal("first_kubelet_event", "first_fault")
        ),
        pl.when(is_placed).then(first_at),
        # A Kueue Workload's events look like a pod's if they are pasted without its name. Admission ends that
        # wait.
        pl.when(~has_record & (pl.col("admitted_at") >= pl.col("last_signal"))).then("admitted_at"),
    )
    # A pod does not record when its gates were lifted. Without a watcher, use the scheduler's first action.
    tried_at = pl.when(pl.col("ungated_at").is_not_null()).then(
        pl.min_horizontal("refused_at", "scheduled_at")
    )
    ungated_at = (
        pl.when(watched)
        .then(pl.min_horizontal("ungated_at", "scheduled_at"))
        .otherwise(pl.coalesce(tried_at, "ungated_at"))
    )
    was_replaced = (pl.max_horizontal("last_verdict", "last_progress") > pl.col("stopped_at")).fill_null(
        False
    )
    made = {
        **{name: pl.coalesce(name, f"{name}_told") for name in ("namespace", "pod", "pod_uid")},
        "has_record": has_record,
        "watched": watched,
        "prebound": pl.col("prebound").fill_null(False),
        "node": node,
        "first_at": first_at,
        "queued_at": pl.when("gated").then(ungated_at).otherwise("created_at"),
        "scheduled_at": scheduled_at,
        "bound_by": pl.when(bound_by < first_at).then(first_at).otherwise(bound_by),
        "started_at": pl.coalesce("started_at", pl.when(~has_record).then("started_at_told")),
        # Ignore the stop if events follow it: they are from a new pod that reuses the name.
        "ended_at": pl.coalesce("ended_at", pl.when(~was_replaced).then("stopped_at")),
        "is_unjudged": (~pl.col("is_judged") & pl.col("tolerations").is_not_null()).fill_null(False)
        & (pl.col("phase").eq_missing("Pending")),
        "last_heard_at": pl.max_horizontal("last_event", "last_signal"),
        "provisioning_request": pl.col("annotations").str.extract("/consume-provisioning-request=([^,]+)"),
        "pod_group": pl.coalesce(pl.col("pod_group").replace("", None), _named_group()),
        **top_owner(),
    }
    return [made[name].alias(name) if name in made else pl.col(name) for name in POD_LIVES.names]


def _named_group() -> pl.Expr:
    keys = "|".join(re.escape(queue.group_key) for queue in queues.QUEUES if queue.group_key)
    return pl.coalesce(
        pl.col(field).str.extract(f"(?:^|,)(?:{keys})=([^,]+)") for field in ("labels", "annotations")
    )


def _from_signals(signals: pl.DataFrame) -> pl.DataFrame:
    if signals.is_empty():
        return _HEARD.empty()
    at, role = pl.col("at"), pl.col("role")
    return _HEARD.check(
        signals.filter(pl.col("kind") == "Pod")
        .group_by("subject")
        .agg(
            first_signal=at.min(),
            last_signal=at.max(),
            first_fault=at.filter(role == "fault").min(),
            last_fault=at.filter(role == "fault").max(),
            last_verdict=at.filter(role == "verdict", ~pl.col("vague")).max(),
        )
    )


def _from_records(versions: pl.DataFrame) -> pl.LazyFrame:
    moments = run(
        versions.lazy()
        .select("life", **_of_one_version())
        .group_by("life", maintain_order=True)
        .agg(
            pl.col("watched", "prebound", "placed", "gated", "is_judged").any(), pl.selectors.datetime().min()
        )
    )
    first = versions[[*_FROM_FIRST_VERSION, "name", "uid", "known_at"]].filter(versions["is_first"])
    last = versions[_FROM_LAST_VERSION].filter(versions["is_last"])
    both = first.hstack(last).hstack(moments).lazy()
    return both.rename({"name": "pod", "uid": "pod_uid", "known_at": "first_known"}).with_columns(
        has_record=True
    )


@cache
def _of_one_version() -> dict[str, pl.Expr]:
    bound = pl.col("node").is_not_null()
    gated = pl.col("gates").fill_null("") != ""
    finished = pl.col("phase").is_in(["Succeeded", "Failed"])
    # Binding sets the node and PodScheduled together, so a node without that condition bypassed the
    # scheduler.
    skipped_the_scheduler = bound & pl.col("scheduled").is_null() & (pl.col("phase") == "Pending")
    return {
        "watched": pl.col("seen_at").is_not_null() & pl.col("created_at").is_not_null(),
        "prebound": (skipped_the_scheduler | (pl.col("owner_kind") == "Node")).fill_null(False),
        # A fragment of a pod may show its containers and not its node.
        "placed": pl.col("scheduled").fill_null(False)
        | pl.coalesce("waiting_reason", "exit_reason").is_not_null(),
        "gated": gated,
        "is_judged": pl.col("scheduled").is_not_null(),
        "ungated_at": pl.when(~gated).then("known_at"),
        "scheduled_at": pl.when("scheduled").then("scheduled_changed_at"),
        "started_at": pl.col("started_at"),
        "ready_at": pl.when("ready").then("ready_changed_at"),
        "ended_at": pl.min_horizontal(
            pl.when(finished).then(pl.coalesce("finished_at", "known_at")),
            pl.when(~bound).then("deleting_at"),
            "gone_at",
        ),
    }


def _from_events(events: pl.DataFrame) -> pl.DataFrame:
    reason, message = pl.col("reason"), pl.col("message")
    assigned = message.str.starts_with("Successfully assigned ")
    pull = pl.when(reason == "Pulled").then(message).str.extract_groups(_PULL_TIME).struct
    pull_seconds = (
        pull[0].cast(pl.Float64).fill_null(0) * 3600
        + pull[1].cast(pl.Float64).fill_null(0) * 60
        + pull[2].cast(pl.Float64, strict=False) / pl.when(pull[3] == "ms").then(1000).otherwise(1)
    )
    already_there = (reason == "Pulled") & message.str.contains("already present", literal=True)
    return _TOLD.check(
        events.lazy()
        .filter(about_a_pod())
        .select(
            "subject",
            "cluster",
            "namespace",
            pod="name",
            pod_uid=pl.coalesce(
                "object_uid",
                pl.format("~{}/{}", pl.col("namespace").fill_null(""), pl.col("name").fill_null("")),
            ),
            node=pl.when(assigned).then(message).str.extract(r" to (?:node )?(\S+)"),
            refused_at=pl.when(reason == "FailedScheduling").then("first_seen"),
            assigned_at=pl.when(assigned).then("first_seen"),
            admitted_at=pl.when((reason == "Admitted") | (message == GANG_IS_PLACED)).then("last_seen"),
            first_kubelet_event=pl.when(reason.is_in(_KUBELET_REASONS)).then("first_seen"),
            started_at=pl.when(reason == "Started").then("first_seen"),
            first_event="first_seen",
            last_event="last_seen",
            last_progress=pl.when(assigned | reason.is_in(["Pulling", "Started"])).then("last_seen"),
            image_pull_seconds=pl.when("is_last").then(
                pl.coalesce(pull_seconds, pl.when(already_there).then(0.0))
            ),
        )
        .group_by("subject")
        .agg(
            pl.col("cluster").first(),
            pl.exclude("cluster", "last_event", "last_progress", "admitted_at", "image_pull_seconds").min(),
            pl.col("last_event", "last_progress", "admitted_at", "image_pull_seconds").max(),
        )
        .collect(engine="in-memory")
    )
