"""Explains a queued job's or pod's wait from the state of its LocalQueue and ClusterQueue."""

from datetime import timedelta

import polars as pl

from whypending.analytics import queues
from whypending.analytics.columns import Columns
from whypending.analytics.diagnose.admissions import RULES, Standing
from whypending.analytics.diagnose.rules import first_answer
from whypending.analytics.frames import with_answers
from whypending.analytics.inputs import Inputs
from whypending.analytics.queues.adapter import OBSTACLES, WAITING
from whypending.analytics.schemas import EVIDENCE

# A job or pod entering its queue at `at`. `has_object` says whether the queue created its Workload in time.
ENTRIES = Columns("subject cluster namespace queue labels pod_group?", times="at", flags="has_object")
_READINGS = Columns("failure_class rule doubts message", flags="inferred")
# A queue's status and its jobs' statuses are updated one after the other, within this time.
_SLACK = timedelta(seconds=5)
# The recorded coverage of a watch runs behind the clock by less than this.
_LAG = timedelta(minutes=5)


def evidence(inputs: Inputs, entries: pl.DataFrame, verdicts: pl.DataFrame) -> list[pl.DataFrame]:
    """The verdicts, with "queue is inactive" replaced by the real reason, and a likely cause for each
    entry in case the queue gives none."""
    is_inactive = pl.col("message").str.contains(r"Queue \S+ is inactive").fill_null(False)
    places = entries.sort("at").unique("subject", keep="last").drop("cluster", "at", "has_object")
    unclear = verdicts.filter(is_inactive).join(places, on="subject", how="left")
    read = _read(inputs, unclear.with_columns(is_silent=False, lacks_object=False))
    found = pl.col("read_rule").is_not_null()
    made = {name: pl.when(found).then(f"read_{name}").otherwise(name) for name in _READINGS.names}
    made["classes"] = pl.when(found).then("read_failure_class").otherwise("classes")

    silent = entries.filter(inputs.in_window("at"))
    if silent.height:
        silent = inputs.with_next_look(silent.with_columns(nearly=pl.col("at") - _LAG), "Workload", "nearly")
        lacks_object = ~pl.col("has_object") & pl.col("looked_at").is_not_null()
        silent = _read(inputs, silent.with_columns(is_silent=True, lacks_object=lacks_object)).filter(found)
    outlooks = EVIDENCE.select(
        silent,
        *("subject", "cluster", "at"),
        **{name: f"read_{name}" for name in _READINGS.names},
        anchor_at="at",
        source=pl.lit("standing"),
    )
    return [verdicts.filter(~is_inactive), EVIDENCE.pick(read, **made), outlooks]


def _read(inputs: Inputs, rows: pl.DataFrame) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    rows = rows.with_columns(row=pl.int_range(pl.len()))
    waiting = WAITING.pick(rows, at=pl.col("at") + _SLACK)
    obstacles = OBSTACLES.stack(
        it.obstacles(waiting, inputs["queue_objects"]) for it in queues.QUEUES if it.obstacles
    )
    rows = rows.join(obstacles.group_by("row").max(), on="row", how="left")
    return with_answers(rows, Standing._fields, lambda distinct: _readings(inputs, distinct))


def _readings(inputs: Inputs, standings: pl.DataFrame) -> pl.DataFrame:
    answers = []
    for fields in standings.iter_rows():
        cause, rule = first_answer(RULES, Standing(*fields), inputs.catalogue)
        answers.append(
            (cause.failure_class, rule, cause.doubts, cause.message, cause.inferred) if cause else (None,) * 5
        )
    return _READINGS.of_rows(answers, _READINGS.names).select(pl.all().name.prefix("read_"))
