"""Converts subjects from frames to the tuples that the rules take, and the rules' answers back to frames."""

from typing import Any, NamedTuple

import polars as pl

from whypending.analytics import queues
from whypending.analytics.columns import Columns
from whypending.analytics.diagnose.diagnosis import Diagnosis, diagnose
from whypending.analytics.diagnose.evidence import Evidence, Fault, Subject, Wait
from whypending.analytics.diagnose.rules import Cause
from whypending.analytics.frames import about, rows_by
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import gpu_models

_SUBJECTS = Columns(
    "subject cluster gates?",
    flags="is_pod has_record has_age? is_unstarted? fell_silent? gated_by_queue? "
    "gates_pass? is_in_native_gang? is_unjudged? is_failed_try?",
)
_OF_A_SUBJECT = Subject._fields[1:-3]

# `answer` numbers the distinct diagnoses: subjects with equal evidence share one. `own_gpus` is set if only
# some of the subject's GPUs waited.
_ANSWERS = Columns("schedule_cause root_cause", times="due_at nodes_due_at", counts="answer")
_SEGMENTS = Columns("phase failure_class named_owner", times="started_at ended_at", counts="answer own_gpus")
_PROBLEMS = Columns(
    "failure_class rule doubts named_owner message scale_up_id node_group node_pool cause_detail "
    "preempted_by",
    times="evidence_at first_seen ended_at",
    flags="inferred",
    counts="answer own_gpus",
)
_FAILURES = Columns(
    times="last_seen waiting_since", flags="waited", numbers="wait_seconds gpu_seconds", extends=_PROBLEMS
)
_FINDINGS = Columns("contributing", extends=_PROBLEMS)
_PROBLEM = ("answer", *Cause._fields, "preempted_by", "own_gpus", "first_seen", "ended_at")


class Diagnoses(NamedTuple):
    """Each frame has `subject` and `cluster`."""

    answers: pl.DataFrame
    segments: pl.DataFrame
    failures: pl.DataFrame
    findings: pl.DataFrame


def pod_subjects(inputs: Inputs, described: pl.DataFrame) -> pl.DataFrame:
    scope = inputs["scope"]
    unstarted = scope.filter(scope["active_until"].is_null())["subject"].implode()
    passing = [gate for queue in queues.QUEUES for gate in queue.passing_gates]
    return _SUBJECTS.pick(
        described,
        is_pod=pl.lit(True),
        has_age=pl.col("created_at").is_not_null(),
        is_unstarted=pl.col("subject").is_in(unstarted),
        fell_silent=~pl.col("has_record") & (pl.col("outcome") == "abandoned"),
        gated_by_queue=pl.col("gates").str.contains_any(queues.gates()),
        is_in_native_gang=pl.col("has_native_group"),
        gates_pass=pl.col("gates").is_in(passing),
    )


def other_subjects(who: pl.DataFrame) -> pl.DataFrame:
    return _SUBJECTS.select(
        who, "subject", "cluster", "has_record", is_pod=pl.lit(False), has_age=pl.lit(True)
    )


def diagnose_all(
    inputs: Inputs, subjects: pl.DataFrame, waits: pl.DataFrame, evidence: pl.DataFrame, faults: pl.DataFrame
) -> Diagnoses:
    its_waits = rows_by(waits, "subject", Wait)
    evidence = evidence.filter(evidence["source"] != gpu_models.SOURCE)
    its_evidence = rows_by(about(subjects["subject"], evidence), "subject", Evidence)
    its_faults = rows_by(faults, "subject", Fault)
    numbers: dict[Subject, int] = {}
    rows, answer_of = _Rows(), []
    for name, cluster, *fields in subjects.select("subject", "cluster", *_OF_A_SUBJECT).iter_rows():
        parts = (tuple(each.pop(name, ())) for each in (its_waits, its_evidence, its_faults))
        subject = Subject._make((inputs.clocks[cluster], *fields, *parts))
        if (number := numbers.setdefault(subject, len(numbers))) == len(rows.answers):
            rows.add(subject, diagnose(subject, inputs.catalogue))
        answer_of.append(number)
    numbered = subjects.select("subject", "cluster", answer=pl.Series(answer_of, dtype=pl.Int64))
    return Diagnoses(*(numbered.join(frame, on="answer").drop("answer") for frame in rows.frames()))


class _Rows:
    def __init__(self) -> None:
        self.answers: list[tuple[Any, ...]] = []
        self._segments: list[tuple[Any, ...]] = []
        self._failures: list[tuple[Any, ...]] = []
        self._findings: list[tuple[Any, ...]] = []

    def add(self, subject: Subject, found: Diagnosis) -> None:
        number, looks = len(self.answers), subject.clock.next_looks(found.look_again)
        self.answers.append((number, found.schedule_cause, found.wait_cause, *looks))
        for phase, started_at, ended_at, cause, *_, gpus in found.segments:
            blame = (cause.failure_class, cause.named_owner) if cause else (None, None)
            self._segments.append((number, phase, started_at, ended_at, *blame, gpus))
        for it in found.failures:
            cost = (it.last_seen, it.waited, it.wait_seconds, it.gpu_seconds, it.waiting_since)
            self._failures.append(
                (number, *it.cause, it.preempted_by, it.gpus, it.first_seen, it.ended_at, *cost)
            )
        if found.finding:
            it, others, ended_at = found.finding
            self._findings.append(
                (number, *it.cause, it.preempted_by, it.gpus, it.first_seen, ended_at, ",".join(others))
            )

    def frames(self) -> list[pl.DataFrame]:
        return [
            _ANSWERS.of_rows(
                self.answers, ("answer", "schedule_cause", "root_cause", "due_at", "nodes_due_at")
            ),
            _SEGMENTS.of_rows(
                self._segments,
                ("answer", "phase", "started_at", "ended_at", "failure_class", "named_owner", "own_gpus"),
            ),
            _FAILURES.of_rows(
                self._failures,
                (*_PROBLEM, "last_seen", "waited", "wait_seconds", "gpu_seconds", "waiting_since"),
            ),
            _FINDINGS.of_rows(self._findings, (*_PROBLEM, "contributing")),
        ]
