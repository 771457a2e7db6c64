"""Each admission of a job: by its queue where that keeps an object for it, else by being resumed.

The steps are `waiting`, `reserved` (it has its quota), `admitted`, `evicted`, `succeeded` and `failed`.
"""

import polars as pl

from whypending.analytics import queues
from whypending.analytics.facts import JOB_KINDS
from whypending.analytics.frames import TIME, as_of, following, previous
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


def of_jobs(versions: pl.DataFrame, conditions: pl.DataFrame) -> pl.DataFrame:
    from_queue = pl.col("kind").is_in(queues.kinds())
    is_child = pl.col("owner_kind").is_in(JOB_KINDS).fill_null(False)
    versions = versions.filter(from_queue | (pl.col("kind").is_in(JOB_KINDS) & ~is_child))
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
            "gone_at",
            "began_suspended",
            from_queue=from_queue,
            created_at=pl.coalesce("created_at", "known_at"),
            workload_kind=pl.when(owned).then("owner_kind").otherwise("kind"),
            workload=pl.when(owned).then("owner_name").otherwise("name"),
            workload_uid=pl.when(owned).then("owner_uid").otherwise("uid"),
            requested_gpu_model=requested_gpu_model(pl.col("selector"), pl.lit(None, pl.String)),
        )
    )
    steps = _steps(conditions, jobs)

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
            finished_at=pl.col("at").filter(ended).first(),
            end_reason=pl.col("step").filter(ended).first(),
        )
        .join(jobs, on="life", maintain_order="left")
        .with_columns(ended_at=pl.coalesce(following("submitted_at", "life"), "finished_at", "gone_at"))
    )
    return ADMISSIONS.pick(_as_granted(rows, versions), gang=gang("workload_kind", "workload"))


def _as_granted(rows: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
    """Each admission may get another flavor, and fewer pods than it asked for."""
    grants = versions.drop_nulls("flavor").select(
        "life", "flavor", "known_at", granted_pods="pods", granted_gpus="gpus"
    )
    return as_of(
        rows, grants, by="life", at="quota_reserved_at", on="known_at", strategy="forward"
    ).with_columns(pods=pl.coalesce("granted_pods", "pods"), gpus=pl.coalesce("granted_gpus", "gpus"))


def _steps(conditions: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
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
    resumed = told.filter(pl.col("step") == "admitted")
    never_held = jobs.filter(~pl.col("from_queue"), ~pl.col("began_suspended").fill_null(False)).join(
        resumed, on="life", how="anti"
    )
    implied = [
        rows.select(
            "life", why=pl.lit(None, pl.String), at=pl.col("created_at").cast(TIME), step=pl.lit(name)
        )
        for rows, name in ((jobs, "submitted"), (never_held, "admitted"))
    ]
    # Times are whole seconds. Within one, an eviction comes before the requeue that it causes.
    order = {name: n for n, name in enumerate(("submitted", "evicted", "waiting", "reserved", "admitted"))}
    ordered = pl.concat([told, *implied]).sort(
        "life",
        pl.col("step") != "submitted",
        "at",
        pl.col("step").replace_strict(order, default=len(order)),
        "step",
    )
    before = previous("step", "life")
    was_let_in = before.is_in(["reserved", "admitted", "evicted"])
    requeued = was_let_in & pl.col("step").is_in(["waiting", "reserved"])
    return ordered.with_columns(attempt=requeued.fill_null(False).cum_sum().over("life").cast(pl.Int64) + 1)
