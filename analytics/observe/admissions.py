"""Each admission of a job: by its queue where that keeps an object for it, else by being resumed.

The steps are `waiting`, `reserved` (it has its quota), `admitted`, `evicted`, `paused`, `succeeded` and
`failed`.
"""

import polars as pl

from whypending.analytics import queues
from whypending.analytics.facts import JOB_KINDS
from whypending.analytics.frames import TIME, about, as_of, following, or_never, previous
from whypending.analytics.observe.events import is_admission
from whypending.analytics.observe.owners import gang
from whypending.analytics.providers import requested_gpu_model
from whypending.analytics.schemas import ADMISSIONS

_type, _is_true = pl.col("type"), pl.col("status") == "True"
_STEP_OF_A_JOB = (
    pl.when(_type == "Suspended")
    .then(pl.when(_is_true).then(pl.lit("waiting")).otherwise(pl.lit("admitted")))
    .when(_is_true & (_type == "Failed"))
    .then(pl.lit("failed"))
    .when(_is_true & _type.is_in(["Complete", "Completed", "Succeeded"]))
    .then(pl.lit("succeeded"))
)


# Gang schedulers also make a PodGroup for these owners. One with a minimum of one pod is not a real job.
_NO_JOBS = ["Pod", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet"]


def with_conditions(versions: pl.DataFrame) -> pl.DataFrame:
    """Fill in `conditions` for queue objects that keep their state in another field, such as Volcano's
    phase."""
    for queue in queues.QUEUES:
        if queue.conditions is not None and (is_own := versions["kind"] == queue.kind).any():
            versions = versions.with_columns(
                conditions=pl.when(is_own).then(queue.conditions).otherwise("conditions")
            )
    return versions


def of_jobs(
    versions: pl.DataFrame, conditions: pl.DataFrame, pauses: pl.DataFrame, events: pl.DataFrame | None
) -> pl.DataFrame:
    from_queue = pl.col("kind").is_in(queues.kinds())
    is_child = pl.col("owner_kind").is_in(JOB_KINDS).fill_null(False)
    queued_by = pl.col("kind").replace_strict({it.kind: it.name for it in queues.QUEUES}, default=None)
    is_single = (pl.col("min_pods").fill_null(1) <= 1) & pl.col("owner_kind").is_in(_NO_JOBS)
    is_no_job = (queued_by.is_in(queues.gang_schedulers()) & is_single).fill_null(False)
    versions = versions.filter((from_queue & ~is_no_job) | (pl.col("kind").is_in(JOB_KINDS) & ~is_child))
    if versions.is_empty():
        return ADMISSIONS.empty()
    versions = versions.cast({"life": conditions["life"].dtype})
    owned = from_queue & pl.col("owner_kind").is_not_null()
    jobs = (
        versions.with_columns(
            pl.col("suspended").first().over("life").alias("began_suspended"),
            pl.col("cluster_queue").forward_fill().over("life"),
        )
        .filter("is_last")
        .select(
            "life",
            "subject",
            "cluster",
            "namespace",
            "uid",
            "queue",
            "cluster_queue",
            "pods",
            "gpus",
            "claim_templates",
            pl.col("priority_class").replace("", None),
            "gone_at",
            "began_suspended",
            from_queue=from_queue,
            queued_by=queued_by,
            created_at=pl.coalesce("created_at", "known_at"),
            workload_kind=pl.when(owned)
            .then("owner_kind")
            .otherwise(pl.col("kind").str.replace(r"\..*", "")),
            workload=pl.when(owned).then("owner_name").otherwise("name"),
            workload_uid=pl.when(owned).then("owner_uid").otherwise("uid"),
            requested_gpu_model=requested_gpu_model(pl.col("selector"), pl.lit(None, pl.String)),
        )
    )
    steps = _steps(conditions, jobs, pauses.cast({"life": jobs["life"].dtype}))

    def first(step: str, column: str = "at") -> pl.Expr:
        return pl.col(column).filter(pl.col("step") == step).first()

    ended = pl.col("step").is_in(["succeeded", "failed"])
    rows = (
        steps.group_by("life", "attempt", maintain_order=True)
        .agg(
            submitted_at=pl.col("at").first(),
            quota_reserved_at=first("reserved"),
            admitted_at=first("admitted"),
            evicted_at=first("evicted"),
            eviction_reason=first("evicted", "why"),
            paused_at=first("paused"),
            finished_at=pl.col("at").filter(ended).first(),
            end_reason=pl.col("step").filter(ended).first(),
        )
        .join(jobs, on="life", maintain_order="left")
        .with_columns(
            ended_at=pl.coalesce("paused_at", following("submitted_at", "life"), "finished_at", "gone_at")
        )
    )
    rows = _as_granted(rows, versions)
    if events is not None:
        rows = _with_admissions_from_events(rows, events)
    return ADMISSIONS.pick(rows, gang=gang("workload_kind", "workload"))


def _with_admissions_from_events(rows: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Mark a job that is still suspended as having its quota, if the queue's last event says that it was
    admitted."""
    is_held = ~pl.col("from_queue") & pl.coalesce("admitted_at", "ended_at").is_null()
    words = about(rows.filter(is_held)["subject"], events)
    if words.is_empty():
        return rows
    words = words.filter(is_admission() | pl.col("reason").is_in(["Stopped", "Resumed"]))
    last = words.sort("last_seen", ~is_admission()).group_by("subject").last().filter(is_admission())
    return (
        rows.join(last.select("subject", told_at="last_seen"), on="subject", how="left")
        .with_columns(quota_reserved_at=pl.when(is_held).then("told_at").otherwise("quota_reserved_at"))
        .drop("told_at")
    )


def _as_granted(rows: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
    """Add the flavor, pods and GPUs that each admission was granted. They can differ from the request."""
    grants = versions.drop_nulls("flavor").select(
        "life", "flavor", "known_at", granted_pods="pods", granted_gpus="gpus"
    )
    return as_of(
        rows, grants, by="life", at="quota_reserved_at", on="known_at", strategy="forward"
    ).with_columns(pods=pl.coalesce("granted_pods", "pods"), gpus=pl.coalesce("granted_gpus", "gpus"))


def _steps(conditions: pl.DataFrame, jobs: pl.DataFrame, pauses: pl.DataFrame) -> pl.DataFrame:
    """What happened to each job, in order, numbered by admission."""
    step: pl.Expr = _STEP_OF_A_JOB
    for queue in queues.QUEUES:
        step = pl.when(pl.col("kind") == queue.kind).then(queue.step).otherwise(step)
    told = (
        conditions.select("life", "why", at=pl.coalesce("since", "at"), step=step)
        .drop_nulls("step")
        .unique(["life", "at", "step"], keep="first")
        .join(jobs, on="life", how="semi")
    )
    if pauses.height:
        told = _with_pauses(told, pauses.join(jobs.select("life", "gone_at"), on="life"))
    resumed = told.filter(pl.col("step") == "admitted")
    at_once = pl.col("queued_by").is_in([it.name for it in queues.QUEUES if it.step is None])
    was_free = ~pl.col("from_queue") & ~pl.col("began_suspended").fill_null(False)
    never_held = jobs.filter(was_free | at_once).join(resumed, on="life", how="anti")
    implied = [
        rows.select(
            "life", why=pl.lit(None, pl.String), at=pl.col("created_at").cast(TIME), step=pl.lit(name)
        )
        for rows, name in ((jobs, "submitted"), (never_held, "admitted"))
    ]
    # Times are whole seconds. Within one, an eviction comes before the requeue that it causes.
    order = {
        name: n
        for n, name in enumerate(("submitted", "evicted", "paused", "waiting", "reserved", "admitted"))
    }
    ordered = pl.concat([told, *implied]).sort(
        "life",
        pl.col("step") != "submitted",
        "at",
        pl.col("step").replace_strict(order, default=len(order)),
        "step",
    )
    before = previous("step", "life")
    was_let_in = before.is_in(["reserved", "admitted", "evicted", "paused"])
    requeued = was_let_in & pl.col("step").is_in(["waiting", "reserved"])
    return ordered.with_columns(attempt=requeued.fill_null(False).cum_sum().over("life").cast(pl.Int64) + 1)


def _with_pauses(steps: pl.DataFrame, pauses: pl.DataFrame) -> pl.DataFrame:
    """Add the pauses as steps.

    A paused job's conditions look like a wait for quota, so drop those during a pause.
    """
    found = as_of(steps, pauses.select("life", "until", since="at"), by="life", at="at", on="since")
    is_paused = pl.col("since").is_not_null() & (pl.col("at") < or_never("until"))
    marks = (
        rows.select("life", why=pl.lit(None, pl.String), at=at, step=pl.lit(step))
        for rows, at, step in (
            (pauses, "at", "paused"),
            (pauses.filter(pl.col("until") < or_never("gone_at")), "until", "waiting"),
        )
    )
    return pl.concat([found.filter(~is_paused | (pl.col("step") != "waiting")).select(steps.columns), *marks])
