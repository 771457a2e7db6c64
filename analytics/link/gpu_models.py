"""Infers the GPU model of a pod or job that names none, from the nodes or pools that it could use.

Several models are joined by `|`. The views' column `gpu_family` says whether they are one chip.
"""

from datetime import datetime

import polars as pl

from whypending.analytics import queues
from whypending.analytics.cluster import machines
from whypending.analytics.cluster.fit import Shape, union
from whypending.analytics.cluster.pool_fit import Size, fit_of
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.columns import Columns
from whypending.analytics.inputs import Inputs
from whypending.analytics.providers import requested_gpu_model
from whypending.analytics.queues.adapter import FLAVORS, WAITING
from whypending.analytics.schemas import EVIDENCE

SOURCE = "gpu_model"

# Several rows with one `subject` and `at` are alternatives, such as one for each of a queue's flavors.
_ASKED = Columns("subject cluster selector affinity? tolerations gpu_resource?", times="at", counts="gpus?")
# A job's tolerations are not on record, so use one that tolerates every taint.
_EVERY_TAINT = pl.lit(":")


def of_pods(
    inputs: Inputs, timeline: Timeline, linked: pl.DataFrame, scale_ups: pl.DataFrame
) -> pl.DataFrame:
    """The pod's GPU model at each of its verdicts, and for each scale-up that it is `linked` to."""
    pods = inputs.troubled_pods.filter(pl.col("gpu_resource").is_not_null())
    if pods.height:
        pods = pods.filter(requested_gpu_model(pl.col("selector"), pl.col("affinity")).is_null())
    if pods.is_empty():
        return EVIDENCE.empty()
    verdicts = inputs.own_signals("verdict").select("subject", "at").unique()
    tied = linked.join(pods, on="subject", how="semi").drop("gpu_model")
    tied = tied.join(scale_ups["scale_up_id", "gpu_model"], on="scale_up_id")
    found = _answered(_ASKED.pick(verdicts.join(pods, on="subject")), timeline)
    return _evidence(pl.concat([found, tied.select(found.columns)]))


def of_jobs(
    inputs: Inputs, timeline: Timeline, admissions: pl.DataFrame, refusals: pl.DataFrame
) -> pl.DataFrame:
    """The job's GPU model when it enters its queue, and at each time in `refusals` (see
    `shortfalls.moments`)."""
    columns = ["subject", "cluster", "namespace", "queue", "selector", "at"]
    parts = [refusals.filter(pl.col("gpus").ne_missing(0))[columns]] if refusals.height else []
    is_unnamed = (pl.col("gpus") > 0) & pl.col("requested_gpu_model").is_null()
    if (queued := admissions.filter(is_unnamed, inputs.in_window("submitted_at"))).height:
        states = inputs.of("first_states", queued["uid"]).select("cluster", "uid", "selector")
        parts.append(queued.join(states, on=["cluster", "uid"]).rename({"submitted_at": "at"})[columns])
    if not parts:
        return EVIDENCE.empty()
    jobs = pl.concat(parts).with_columns(row=pl.int_range(pl.len()))
    waiting = WAITING.pick(jobs.drop_nulls("queue"), labels=pl.lit(None, pl.String))
    flavors = FLAVORS.stack(
        it.flavors(waiting, inputs["queue_objects"]) for it in queues.QUEUES if it.flavors and waiting.height
    )
    # The job's own selector comes last, so that it wins where it and the flavor set the same label.
    selector = pl.concat_str("node_labels", "selector", separator=",", ignore_nulls=True)
    asked = _ASKED.select(
        jobs.join(flavors, on="row", how="left"),
        *("subject", "cluster", "at"),
        selector=selector,
        tolerations=_EVERY_TAINT,
    )
    return _evidence(_answered(asked, timeline))


def latest(evidence: pl.DataFrame) -> pl.DataFrame:
    """The most recently inferred GPU model of each subject, as `implied_gpu_model`."""
    own = evidence.filter(evidence["source"] == SOURCE)
    if own.height:
        own = own.sort("at", "gpu_model").unique("subject", keep="last")
    return own["subject", "gpu_model"].rename({"gpu_model": "implied_gpu_model"})


def _answered(asked: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    questions = asked.select("cluster", "at", *Shape._fields).unique().sort("at")
    replays = timeline.at(questions.rename({"at": "moment"})) if questions.height else {}
    by_model = {name: it.index.grouped(lambda node: node.gpu_model) for name, it in replays.items()}

    def of_nodes(cluster: str, at: datetime, shape: Shape) -> str | None:
        if (replay := replays.get(cluster)) is None:
            return None
        replay.advance(at)
        usable = replay.index.suiting(shape) & union(replay.by_free.values())
        return machines.any_of(
            model for model, nodes in by_model[cluster].items() if model and nodes & usable
        )

    models = []
    for cluster, at, *fields in questions.iter_rows():
        shape = Shape(*fields)
        named = machines.gpu_model(shape.selector, shape.affinity)
        # Try the pools last: nodes are tested all at once, but pools one by one, which is slower.
        models.append(named or of_nodes(cluster, at, shape) or _of_pools(timeline, cluster, at, shape))
    answers = questions.with_columns(gpu_model=pl.Series(models, dtype=pl.String))
    model = pl.col("gpu_model")
    return (
        asked.join(answers, on=questions.columns, nulls_equal=True)
        .group_by("subject", "cluster", "at")
        .agg(pl.when(model.is_not_null().all()).then(model.unique().sort().str.join("|")))
        .with_columns(anchor_at="at")
    )


def _of_pools(timeline: Timeline, cluster: str, at: datetime, shape: Shape) -> str | None:
    """The GPU model of the pools that the pod targets.

    A pool that it selects but does not tolerate still counts.
    """
    fits = [(fit_of(shape, Size(), pool), pool) for pool in timeline.pools(cluster).at(at, shape).values()]
    meant = [each for each in fits if each[0].is_likely] or [each for each in fits if each[0].is_chosen]
    models = []
    for fit, pool in meant:
        model = next(filter(None, (machines.gpu_model(it.labels, it.requirements) for it in pool)), None)
        if model or fit.is_gpu_pool:
            models.append(model)
    return machines.any_of(models)


def _evidence(found: pl.DataFrame) -> pl.DataFrame:
    return EVIDENCE.select(
        found.drop_nulls("gpu_model").unique(),
        *("subject", "cluster", "anchor_at", "at", "gpu_model"),
        source=pl.lit(SOURCE),
        **dict.fromkeys(("failure_class", "message", "inferred"), pl.lit(None)),
    )
