"""Runs all the rules for one subject, giving its wait segments, its failures and its finding."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from whypending.analytics.clock import Deadline
from whypending.analytics.config import NEVER
from whypending.analytics.diagnose import findings, problems, segments
from whypending.analytics.diagnose.evidence import Evidence, Subject
from whypending.analytics.diagnose.problems import Problem, Segment
from whypending.analytics.diagnose.rules import Cause, first_answer
from whypending.model.catalogue import UNKNOWN, Catalogue
from whypending.model.catalogue.doubts import DOUBTS

_OF_AN_EARLIER_TRY = (
    "The finer cause is that of an earlier try of the group. Nothing says why the latest failed."
)


class Finding(NamedTuple):
    root: Problem
    # Every other class that was seen, in order.
    contributing: tuple[str, ...]
    # When the last of its problems ended.
    ended_at: datetime | None


class Diagnosis(NamedTuple):
    segments: list[Segment]
    failures: list[Problem]
    finding: Finding | None
    # The main cause of the wait for a node, and that of the wait until the pod started.
    schedule_cause: str | None
    wait_cause: str | None
    look_again: list[Deadline]


def diagnose(subject: Subject, catalogue: Catalogue) -> Diagnosis:
    subject = subject._replace(evidence=tuple(_with_earlier_details(subject.evidence)))
    episodes, deadlines = problems.of_faults(subject, catalogue) if subject.faults else ([], [])
    cut: list[Segment] = []
    for wait in subject.waits:
        pieces, more = segments.of_wait(subject, wait, episodes, catalogue)
        # A job that passed a stage in no time did not wait there, so it gets no segment for it.
        cut += (each for each in pieces if subject.is_pod or each.started_at < (each.ended_at or NEVER))
        deadlines += more
    if episodes and not subject.is_pod:
        cut += segments.of_refusals(subject, episodes, catalogue)
    cut = [each._replace(cause=each.cause and _refined(each.cause, catalogue)) for each in cut]
    episodes = [each._replace(cause=_refined(each.cause, catalogue)) for each in episodes]
    waits, episodes = problems.of_waits(cut), problems.with_their_cost(episodes, cut)
    main_wait = findings.main_wait(subject, waits)
    rivals = findings.Rivals(
        None if main_wait and findings.is_no_wait(main_wait, subject) else main_wait,
        fault := findings.gravest_fault(episodes, catalogue),
        fault and findings.just_before(fault, [*waits, *episodes], catalogue),
    )
    root, _ = first_answer(findings.RULES, rivals, catalogue)
    lasting = [each for each in cut if each.started_at < (each.ended_at or NEVER)]
    schedule_cause = main_wait.cause.failure_class if main_wait else None
    return Diagnosis(
        lasting,
        findings.failures(subject, [*waits, *episodes], catalogue),
        root and _finding(subject, root, [*waits, *episodes]),
        schedule_cause,
        _wait_cause(schedule_cause, cut),
        deadlines,
    )


def _refined(cause: Cause, catalogue: Catalogue) -> Cause:
    """Add the cause detail and the owner, if the cause's message reveals them."""
    if cause.cause_detail:
        return cause
    if detail := catalogue.cause_detail(cause.failure_class, cause.message):
        return cause._replace(cause_detail=detail.id, named_owner=detail.owner)
    entry = catalogue.classes.get(cause.failure_class)
    owner = entry.owner_named_in(cause.message) if entry else None
    return cause._replace(named_owner=owner) if owner else cause


def _with_earlier_details(evidence: Iterable[Evidence]) -> Iterator[Evidence]:
    """If a node group fails again with the same class and no detail, reuse the cause detail of its earlier
    failure."""
    explained: dict[tuple[str | None, str | None], Evidence] = {}
    for each in evidence:
        if each.failed and each.scale_up_id:
            key = (each.failure_class, each.node_group)
            if each.cause_detail:
                explained[key] = each
            elif earlier := explained.get(key):
                doubts = "\n".join(filter(None, (earlier.doubts, _OF_AN_EARLIER_TRY)))
                each = earlier._replace(at=each.at, inferred=True, doubts=doubts)
        yield each


def _wait_cause(schedule_cause: str | None, cut: Sequence[Segment]) -> str | None:
    """The cause of the whole wait. A start-up fault wins while it lasts, or if scheduling had no cause."""
    for segment in cut:
        if segment.phase == "startup" and segment.cause and not (segment.ended_at and schedule_cause):
            return segment.cause.failure_class
    return schedule_cause


def _finding(subject: Subject, root: Problem, found: Sequence[Problem]) -> Finding:
    said = {each.classes for each in subject.evidence} | {
        f.classes for f in subject.faults if not (f.due or subject.is_failed_try)
    }
    seen = {name for classes in said if classes for name in classes.split(",")}
    seen |= {each.cause.failure_class for each in found}
    others = seen - {"", UNKNOWN, "waiting_for_node", root.cause.failure_class}
    if root.cause.inferred:
        message = root.cause.message or ""
        of_wording = [doubt for words, doubt in DOUBTS.items() if re.search(words, message, re.IGNORECASE)]
        doubts = "\n".join(filter(None, (*of_wording, root.cause.doubts)))
        root = root._replace(cause=root.cause._replace(doubts=doubts or None))
    ended_at = max(each.ended_at or NEVER for each in found)
    return Finding(root, tuple(sorted(others)), None if ended_at == NEVER else ended_at)
