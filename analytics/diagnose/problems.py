"""A problem is one cause of a wait, or one episode of a fault, with the waiting that it cost."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from whypending.analytics.clock import Deadline
from whypending.analytics.config import NEARBY, NEVER, SILENCE
from whypending.analytics.diagnose.evidence import Fault, Subject
from whypending.analytics.diagnose.faults import to_report
from whypending.analytics.diagnose.rules import Cause
from whypending.model.catalogue import Catalogue

_REVISED = "Its own record names only the symptom. The cause is what happened around it at the same time."
_PREEMPTOR = re.compile(r"Preempted by (?:pod )?(\S*[-/]\S+) on node")
_PREEMPTING_WORKLOAD = re.compile(r"accommodate a workload \(UID: ([\w-]+)")


class Segment(NamedTuple):
    """A part of a wait that has one phase and one cause."""

    phase: str
    started_at: datetime
    ended_at: datetime | None
    cause: Cause | None = None
    # No scheduler or queue reported anything about the subject during this segment.
    silent: bool = False
    # The cause is a fault: one that delays a start, blocks the creation of pods, or got the job evicted.
    is_of_a_fault: bool = False
    # Set if only some of the subject's GPUs waited.
    gpus: int | None = None


class Problem(NamedTuple):
    cause: Cause
    first_seen: datetime
    last_seen: datetime
    ended_at: datetime | None
    # It is the cause of a wait before start-up.
    waited: bool = False
    # The length of its finished segments, and the start of the segment that is still open, if any.
    wait_seconds: float = 0
    waiting_since: datetime | None = None
    silent: bool = False
    # Nothing but a symptom was seen.
    vague: bool = False
    preempted_by: str | None = None
    # It is a slow step that has not yet lasted long enough to be a failure.
    is_early: bool = False
    # Set if its segments have their own GPU counts: the last one's count, and the finished ones' GPU-seconds.
    gpus: int | None = None
    gpu_seconds: float | None = None

    def gravity(self, catalogue: Catalogue) -> tuple[bool, int]:
        """Sort key, most serious first.

        Vague symptoms and generic classes, such as a crash, come after specific faults.
        """
        traits = catalogue.traits(self.cause.failure_class)
        return self.vague or traits.is_last_resort, traits.precedence


def of_faults(subject: Subject, catalogue: Catalogue) -> tuple[list[Problem], list[Deadline]]:
    """Group the faults into episodes.

    Faults of one class are one episode until there is a gap of `NEARBY`.
    """
    revised = {(each.at, each.revises): each for each in subject.evidence if each.source == "revision"}
    by_class: defaultdict[str, list[tuple[Fault, str]]] = defaultdict(list)
    faults, deadlines = to_report(subject, catalogue)
    for fault in faults:
        if fault.due:
            deadlines.append(Deadline(fault.at, of_nodes=True))
            if not subject.clock.has_passed(deadlines[-1]):
                continue
        rule = "deadline_passed" if fault.due else "message_alone"
        if (better := revised.get((fault.at, fault.failure_class))) and better.failure_class:
            fault = fault._replace(failure_class=better.failure_class, inferred=True, vague=False)
            rule = better.rule or "message_alone"
        if fault.until is None and not (fault.standing or subject.is_unstarted):
            deadlines.append(Deadline(fault.at + SILENCE))
        by_class[fault.failure_class].append((fault, rule))
    episodes = (run for sightings in by_class.values() for run in _runs(sightings, subject))
    found = []
    for episode in (_episode(run, subject, catalogue) for run in episodes):
        if (patience := catalogue.traits(episode.cause.failure_class).counts_after) is not None:
            counts_from = Deadline(episode.first_seen + patience, of_nodes=True)
            if episode.ended_at and episode.ended_at < counts_from.at:
                continue
            if episode.ended_at is None and not subject.clock.has_passed(counts_from):
                deadlines.append(counts_from)
                episode = episode._replace(is_early=True)
        found.append(episode)
    return found, deadlines


def of_waits(segments: Iterable[Segment]) -> list[Problem]:
    """One problem for each cause of the waits, ordered by when that cause last blocked the subject."""
    found: dict[tuple[str, str | None], Problem] = {}
    for segment in sorted(segments, key=lambda each: (each.started_at, each.ended_at or NEVER)):
        if segment.cause and not segment.is_of_a_fault:
            key = (segment.cause.failure_class, segment.cause.node_group)
            earlier = found.pop(key, None) or Problem(segment.cause, segment.started_at, NEVER, None, True)
            found[key] = _with_cost_of(earlier, segment)._replace(
                cause=segment.cause,
                last_seen=segment.ended_at or segment.started_at,
                ended_at=segment.ended_at,
                silent=segment.silent,
            )
    return list(found.values())


def with_their_cost(episodes: Sequence[Problem], segments: Iterable[Segment]) -> list[Problem]:
    """Add to each episode the waiting that it caused. A queue's back-off also keeps its episode open."""
    charged = list(episodes)
    for segment in segments:
        if segment.cause and segment.is_of_a_fault:
            own = [
                n
                for n, each in enumerate(episodes)
                if each.cause.failure_class == segment.cause.failure_class
            ]
            if segment.phase == "startup":
                charged[own[0]] = _with_cost_of(charged[own[0]], segment)
                continue
            place = max((n for n in own if episodes[n].first_seen <= segment.started_at), default=own[0])
            ends = (charged[place].ended_at, segment.ended_at)
            ended_at = None if None in ends else max(filter(None, ends))
            charged[place] = _with_cost_of(charged[place], segment)._replace(ended_at=ended_at)
    return charged


def _with_cost_of(problem: Problem, segment: Segment) -> Problem:
    seconds = ((segment.ended_at or segment.started_at) - segment.started_at).total_seconds()
    if segment.gpus is not None:
        cost = (problem.gpu_seconds or 0) + segment.gpus * seconds
        problem = problem._replace(gpus=segment.gpus, gpu_seconds=cost)
    if segment.ended_at is None:
        return problem._replace(waiting_since=problem.waiting_since or segment.started_at)
    return problem._replace(wait_seconds=problem.wait_seconds + seconds)


def _runs(sightings: list[tuple[Fault, str]], subject: Subject) -> list[list[tuple[Fault, str]]]:
    runs: list[list[tuple[Fault, str]]] = []
    reaches = None
    for fault, rule in sorted(sightings, key=lambda each: (each[0].at, each[0].reason, each[0].message)):
        if reaches is None or fault.at > reaches + NEARBY:
            runs.append([])
        runs[-1].append((fault, rule))
        until = fault.until or (NEVER if fault.standing or subject.is_unstarted else fault.at + SILENCE)
        reaches = max(reaches or until, until)
    return runs


def _episode(run: Sequence[tuple[Fault, str]], subject: Subject, catalogue: Catalogue) -> Problem:
    faults = [fault for fault, _ in run]

    def end_of(fault: Fault) -> datetime:
        lasts = fault.standing or subject.is_unstarted
        has_expired = not lasts and subject.clock.has_passed(Deadline(fault.at + SILENCE))
        return fault.until or (fault.at if has_expired else NEVER)

    ended_at = max(map(end_of, faults))
    # Describe the episode by its most specific fault, and among equals by the latest.
    telling, rule = max(reversed(run), key=lambda it: (not it[0].vague, not it[0].due, bool(it[0].message)))
    inferred = all(fault.inferred for fault in faults)
    entry = catalogue.classes.get(telling.failure_class)
    doubts = {"deadline_passed": entry.doubt if entry else None, "message_alone": None}
    return Problem(
        Cause(
            telling.failure_class,
            rule,
            inferred,
            doubts.get(rule, _REVISED) if inferred else None,
            named_owner=entry.owner_named_in(telling.reason) if entry else None,
            message=telling.message or telling.reason,
        ),
        first_seen=faults[0].at,
        last_seen=faults[-1].at,
        ended_at=None if ended_at == NEVER else ended_at,
        vague=all(fault.vague for fault in faults),
        preempted_by=_last_match(_PREEMPTOR, faults) or _last_match(_PREEMPTING_WORKLOAD, faults),
    )


def _last_match(pattern: re.Pattern[str], faults: Sequence[Fault]) -> str | None:
    return next((match[1] for fault in reversed(faults) if (match := pattern.search(fault.message))), None)
