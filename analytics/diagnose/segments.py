"""Cuts each wait into segments that have one phase and one cause, and add up to the whole."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from whypending.analytics.clock import Deadline
from whypending.analytics.config import LONG_AGO, NEVER, SCHEDULER_PATIENCE
from whypending.analytics.diagnose import blockers
from whypending.analytics.diagnose.evidence import Subject, Wait
from whypending.analytics.diagnose.problems import Problem, Segment
from whypending.analytics.diagnose.rules import Cause, Rule, first_answer
from whypending.model.catalogue import UNKNOWN, Catalogue

PHASES = {
    "gates": "queue",
    "placement": "scheduling",
    "startup": "startup",
    "queue": "queue",
    "checks": "provisioning",
}
# The time of binding is rounded to seconds, so a verdict can seem to come after it.
_SLACK = timedelta(seconds=1)
# Admission that took no longer than this was not a wait for quota.
_PROMPT = timedelta(seconds=10)
# An evicted job is back in its queue once its pods have gone.
_EVICTING = timedelta(minutes=5)

_Timeline = list[tuple[datetime, Cause]]


class Silence(NamedTuple):
    """A wait during which no scheduler, queue or autoscaler reported anything about the subject."""

    subject: Subject
    wait: Wait


def behind_a_gate(silence: Silence, catalogue: Catalogue) -> Cause | None:
    """The pod has a scheduling gate that belongs to no known queue, or has had Kueue's topology gate for
    over a minute: `scheduling_gated`."""
    subject, wait = silence
    if wait.stage != "gates" or subject.gated_by_queue or (subject.gates_pass and not _is_overdue(*silence)):
        return None
    return Cause("scheduling_gated", message=f"Held by the scheduling gates {subject.gates}")


def no_word_from_the_queue(silence: Silence, catalogue: Catalogue) -> Cause | None:
    """A job, or a pod behind a queue's gate, is not admitted within ten seconds: `queue_quota_wait`."""
    subject, wait = silence
    is_gated = wait.stage == "gates" and subject.gated_by_queue
    if not (is_gated or wait.stage in ("queue", "checks")) or _is_prompt(wait.started_at, wait.ended_at):
        return None
    message = f"Held by the scheduling gates {subject.gates}" if is_gated else None
    doubt = catalogue.classes["queue_quota_wait"].doubt
    return Cause("queue_quota_wait", inferred=True, doubts=doubt, message=message)


def held_with_its_gang(silence: Silence, catalogue: Catalogue) -> Cause | None:
    """A pod in a native Kubernetes PodGroup has no verdict after a minute, which is what happens while the
    group lacks pods: `gang_incomplete`."""
    subject, wait = silence
    if not (wait.stage == "placement" and subject.is_in_native_gang and _is_overdue(subject, wait)):
        return None
    doubt = "No scheduler has spoken of the pod, which is also how it looks if its scheduler is not running."
    return Cause("gang_incomplete", inferred=True, doubts=doubt)


def no_scheduler_has_looked(silence: Silence, catalogue: Catalogue) -> Cause | None:
    """A pod has no `PodScheduled` condition after a minute: `scheduler_absent`."""
    subject, wait = silence
    if not (wait.stage == "placement" and subject.is_unjudged and _is_overdue(subject, wait)):
        return None
    doubt = "A scheduler that is far behind, or that holds the pod in a queue of its own, is silent too."
    return Cause("scheduler_absent", inferred=True, doubts=doubt)


def no_word_from_a_scheduler(silence: Silence, catalogue: Catalogue) -> Cause | None:
    """Any other pod is still not scheduled after a minute: `unknown`."""
    subject, wait = silence
    if not (wait.stage == "placement" and subject.has_record and _is_overdue(subject, wait)):
        return None
    return Cause(UNKNOWN, inferred=True, doubts="No scheduler's verdict on the pod is on record.")


RULES: tuple[Rule[Silence, Cause], ...] = (
    behind_a_gate,
    no_word_from_the_queue,
    held_with_its_gang,
    no_scheduler_has_looked,
    no_word_from_a_scheduler,
)


def of_wait(
    subject: Subject, wait: Wait, episodes: Sequence[Problem], catalogue: Catalogue
) -> tuple[list[Segment], list[Deadline]]:
    """Split a wait by cause.

    The first cause is backdated to the start, and each segment keeps its last message.
    """
    start, end = wait.started_at, wait.ended_at or NEVER
    timeline, deadlines = _causes(subject, wait, episodes, catalogue)
    inside = (each for each in timeline if start - _SLACK <= each[0] <= end + _SLACK)
    runs = [list(run) for _, run in groupby(inside, lambda each: (each[1].failure_class, each[1].node_group))]
    if not runs:
        cause, rule = first_answer(RULES, Silence(subject, wait), catalogue)
        if wait.ended_at is None and (wait.stage == "placement" or subject.gates_pass):
            deadlines.append(_verdict_deadline(subject, wait))
        silent = Segment(PHASES[wait.stage], start, wait.ended_at, cause and cause._replace(rule=rule), True)
        return [silent], deadlines
    starts = [start, *(min(max(run[0][0], start), end) for run in runs[1:])]
    spans = zip(starts, [*starts[1:], wait.ended_at], (run[-1][1] for run in runs), strict=True)
    of_faults = {each.cause for each in episodes}
    return [
        Segment(_phase(wait, cause, catalogue), since, until, cause, is_of_a_fault=cause in of_faults)
        for since, until, cause in spans
    ], deadlines


def of_refusals(subject: Subject, episodes: Sequence[Problem], catalogue: Catalogue) -> list[Segment]:
    """Segments for the time in which a controller could not create pods, split where its missing GPUs
    changed."""
    shortfalls = [each for each in subject.evidence if each.source == "shortfall"]
    refusals = (each for each in episodes if catalogue.traits(each.cause.failure_class).refuses_creation)
    found, counted_until = [], LONG_AGO
    for episode in sorted(refusals, key=lambda each: (each.first_seen, each.cause.failure_class)):
        end = episode.ended_at or NEVER
        own = (each for each in shortfalls if episode.first_seen <= each.at < end)
        steps = [next(run) for _, run in groupby(own, lambda each: (each.gpus, each.confirmed))]
        for step, until in zip(steps, [*(each.at for each in steps[1:]), episode.ended_at], strict=False):
            # Episodes with different reasons may overlap. Count the overlapping time only once.
            if step.confirmed and (since := max(step.at, counted_until)) < (until or NEVER):
                found.append(Segment("provisioning", since, until, episode.cause, False, True, step.gpus))
        counted_until = max(counted_until, end)
    return found


def _causes(
    subject: Subject, wait: Wait, episodes: Sequence[Problem], catalogue: Catalogue
) -> tuple[_Timeline, list[Deadline]]:
    end = wait.ended_at or NEVER
    if wait.stage == "placement":
        return blockers.over_time(subject.evidence, end, subject.clock, catalogue)
    if wait.stage == "startup":
        # The whole start-up is put down to the most serious fault that began before it ended.
        in_time = (each for each in episodes if each.first_seen < end)
        gravest = sorted(in_time, key=lambda each: (each.gravity(catalogue), each.first_seen))[:1]
        return [(each.first_seen, each.cause) for each in gravest], []
    if wait.stage == "checks":
        return _causes_from(subject, "check"), []
    if wait.stage == "gates" and not subject.gated_by_queue:
        return [], []
    return _in_the_queue(subject, wait, episodes), []


def _in_the_queue(subject: Subject, wait: Wait, episodes: Sequence[Problem]) -> _Timeline:
    start, end = wait.started_at, wait.ended_at or NEVER
    # Once a pod's gates are lifted, its verdicts come from the scheduler, so they are left out here.
    said = [
        (at, cause)
        for at, cause in _causes_from(subject, "verdict")
        if start - _SLACK <= at and (at < end or not subject.is_pod)
        # Ignore what is normal: a gang that lacks pods for a moment, and the queue's own gate on a pod.
        if not (cause.failure_class == "gang_incomplete" and _is_prompt(start, wait.ended_at))
        if not (
            subject.is_pod and cause.failure_class == "scheduling_gated" and cause.rule != "behind_a_gate"
        )
    ]
    if wait.is_back_off:
        failed = [(each.last_seen, each.cause) for each in episodes if each.first_seen <= start + _SLACK]
        failed += [each for each in _causes_from(subject, "check") if each[0] <= start + _SLACK]
        if recent := [each for each in failed if each[0] >= start - _EVICTING]:
            return [
                (start, max(recent, key=itemgetter(0))[1]),
                *(each for each in said if each[0] > start + _SLACK),
            ]
    is_silent = not _is_prompt(start, said[0][0] if said else wait.ended_at)
    return [each for each in _causes_from(subject, "standing") if is_silent and each[0] == start] + said


def _causes_from(subject: Subject, source: str) -> _Timeline:
    said = [
        (each.at, cause) for each in subject.evidence if each.source == source and (cause := each.cause())
    ]
    return sorted(said, key=lambda each: (each[0], each[1].failure_class, each[1].message or ""))


def _is_prompt(started_at: datetime, ended_at: datetime | None) -> bool:
    return (ended_at or NEVER) - started_at <= _PROMPT


def _is_overdue(subject: Subject, wait: Wait) -> bool:
    patience = _verdict_deadline(subject, wait)
    return wait.ended_at > patience.at if wait.ended_at else subject.clock.has_passed(patience)


def _phase(wait: Wait, cause: Cause, catalogue: Catalogue) -> str:
    awaits_a_node = cause.scale_up_id or catalogue.traits(cause.failure_class).is_provisioning
    return "provisioning" if wait.stage == "placement" and awaits_a_node else PHASES[wait.stage]


def _verdict_deadline(subject: Subject, wait: Wait) -> Deadline:
    """When a pod with no verdict becomes overdue.

    That is at once if its age is unknown, as in pasted text.
    """
    return Deadline(wait.started_at + SCHEDULER_PATIENCE * subject.has_age)
