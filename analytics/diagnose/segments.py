"""Cuts each wait into segments that have one phase and one cause, and add up to the whole."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from whypending.analytics.config import NEVER, SCHEDULER_PATIENCE
from whypending.analytics.diagnose import blockers
from whypending.analytics.diagnose.evidence import Subject, Wait
from whypending.analytics.diagnose.problems import Problem, Segment
from whypending.analytics.diagnose.rules import Cause, Deadline, Rule, first_answer
from whypending.model.catalogue import UNKNOWN, Catalogue

PHASES = {
    "gates": "queue",
    "placement": "scheduling",
    "startup": "startup",
    "queue": "queue",
    "checks": "provisioning",
}
# Binding has whole seconds, so a verdict can seem to follow it.
_SLACK = timedelta(seconds=1)
# Admission that took no longer than this was not a wait for quota.
_PROMPT = timedelta(seconds=10)

_Timeline = list[tuple[datetime, Cause]]


class Silence(NamedTuple):
    """A wait during which nothing was said of the subject."""

    subject: Subject
    wait: Wait


def behind_a_gate(silence: Silence, catalogue: Catalogue) -> Cause | None:
    """A pod has a scheduling gate: `queue_quota_wait` if that is a queue's, and else `scheduling_gated`."""
    subject, wait = silence
    if wait.stage != "gates":
        return None
    failure_class = "queue_quota_wait" if subject.gated_by_queue else "scheduling_gated"
    return Cause(failure_class, message=f"Held by the scheduling gates {subject.gates}")


def no_word_from_the_queue(silence: Silence, catalogue: Catalogue) -> Cause | None:
    """A job is not admitted within ten seconds: `queue_quota_wait`."""
    stage, started_at, ended_at = silence.wait
    is_long = stage in ("queue", "checks") and (ended_at or NEVER) - started_at > _PROMPT
    return Cause("queue_quota_wait", inferred=True) if is_long else None


def no_word_from_a_scheduler(silence: Silence, catalogue: Catalogue) -> Cause | None:
    """A pod is not placed within a minute: `unknown`."""
    subject, wait = silence
    patience = _patience(subject, wait)
    is_overdue = wait.ended_at > patience.at if wait.ended_at else subject.clock.has_passed(patience)
    applies = wait.stage == "placement" and subject.has_record and is_overdue
    return Cause(UNKNOWN, inferred=True) if applies else None


RULES: tuple[Rule[Silence, Cause], ...] = (behind_a_gate, no_word_from_the_queue, no_word_from_a_scheduler)


def of_wait(
    subject: Subject, wait: Wait, episodes: Sequence[Problem], catalogue: Catalogue
) -> tuple[list[Segment], list[Deadline]]:
    """The first cause runs from the start. Each segment is told in the words of its last evidence."""
    start, end = wait.started_at, wait.ended_at or NEVER
    timeline, deadlines = _causes(subject, wait, episodes, catalogue)
    inside = (each for each in timeline if start - _SLACK <= each[0] <= end + _SLACK)
    runs = [list(run) for _, run in groupby(inside, lambda each: (each[1].failure_class, each[1].node_group))]
    if not runs:
        cause, rule = first_answer(RULES, Silence(subject, wait), catalogue)
        if wait.stage == "placement" and wait.ended_at is None:
            deadlines.append(_patience(subject, wait))
        silent = Segment(PHASES[wait.stage], start, wait.ended_at, cause and cause._replace(rule=rule), True)
        return [silent], deadlines
    starts = [start, *(min(max(run[0][0], start), end) for run in runs[1:])]
    spans = zip(starts, [*starts[1:], wait.ended_at], (run[-1][1] for run in runs), strict=True)
    return [
        Segment(_phase(wait, cause, catalogue), since, until, cause) for since, until, cause in spans
    ], deadlines


def _causes(
    subject: Subject, wait: Wait, episodes: Sequence[Problem], catalogue: Catalogue
) -> tuple[_Timeline, list[Deadline]]:
    end = wait.ended_at or NEVER
    if wait.stage == "placement":
        return blockers.over_time(subject.evidence, end, subject.clock, catalogue)
    if wait.stage == "startup":
        # The gravest fault that began in time has the whole start-up.
        in_time = (each for each in episodes if each.first_seen < end)
        gravest = sorted(in_time, key=lambda each: (each.gravity(catalogue), each.first_seen))[:1]
        return [(each.first_seen, each.cause) for each in gravest], []
    source = {"queue": "verdict", "checks": "check"}.get(wait.stage)
    said = [
        (each.at, cause) for each in subject.evidence if each.source == source and (cause := each.cause())
    ]
    return sorted(said, key=lambda each: (each[0], each[1].failure_class, each[1].message or "")), []


def _phase(wait: Wait, cause: Cause, catalogue: Catalogue) -> str:
    awaits_a_node = cause.scale_up_id or catalogue.traits(cause.failure_class).is_provisioning
    return "provisioning" if wait.stage == "placement" and awaits_a_node else PHASES[wait.stage]


def _patience(subject: Subject, wait: Wait) -> Deadline:
    """A pending pod whose age is not on record gets no benefit of the doubt."""
    return Deadline(wait.started_at + SCHEDULER_PATIENCE * subject.has_age)
