"""Which of a subject's problems is its root cause, and which are failures in their own right."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from whypending.analytics.config import NEARBY
from whypending.analytics.diagnose.evidence import Subject
from whypending.analytics.diagnose.problems import Problem
from whypending.analytics.diagnose.rules import Rule
from whypending.model.catalogue import UNKNOWN, Catalogue

_AT_ONCE = timedelta(minutes=1)


class Rivals(NamedTuple):
    """The candidates for the root cause: the main cause of the subject's wait, and its most serious fault."""

    wait: Problem | None
    fault: Problem | None
    # Another problem that was seen within a minute of the start of that fault.
    trigger: Problem | None = None


def still_waiting(rivals: Rivals, catalogue: Catalogue) -> Problem | None:
    """The pod or job is still waiting. The root cause is what blocks it now."""
    return rivals.wait if rivals.wait and rivals.wait.ended_at is None else None


def led_to_deactivation(rivals: Rivals, catalogue: Catalogue) -> Problem | None:
    """The queue deactivated the job automatically.

    The root cause is the fault that the job had at that time.
    """
    _, fault, trigger = rivals
    if not (
        fault and trigger and fault.ended_at is None and catalogue.traits(fault.cause.failure_class).gives_up
    ):
        return None
    is_by_hand = "due to" not in (fault.cause.message or "")
    return None if is_by_hand else trigger._replace(cause=trigger.cause._replace(rule="led_to_deactivation"))


def fault_outranks_ended_wait(rivals: Rivals, catalogue: Catalogue) -> Problem | None:
    """The wait is over, and there is a fault.

    The root cause is the fault that explains the others, unless it only delayed a start that has since
    happened.
    """
    fault = rivals.fault
    return fault if fault and not _is_cleared_start_blocker(fault, catalogue) else None


def cost_most_time(rivals: Rivals, catalogue: Catalogue) -> Problem | None:
    """Otherwise the root cause is whichever cost more time, the wait or the fault."""
    wait, fault, _ = rivals
    if wait and fault and fault.ended_at:
        return fault if (fault.ended_at - fault.first_seen).total_seconds() > wait.wait_seconds else wait
    return wait or fault


RULES: tuple[Rule[Rivals, Problem], ...] = (
    still_waiting,
    led_to_deactivation,
    fault_outranks_ended_wait,
    cost_most_time,
)


def main_wait(subject: Subject, waits: Sequence[Problem]) -> Problem | None:
    """What blocks the subject now, or else the cause that cost most time.

    If its events just stopped, the last.
    """
    real = [each for each in waits if not _took_no_time(each, subject)]
    cost: Counter[str] = Counter()
    for each in () if subject.fell_silent else real:
        cost[each.cause.failure_class] += round(each.wait_seconds * 1e6)
    return max(reversed(real), key=lambda p: (p.ended_at is None, cost[p.cause.failure_class]), default=None)


def gravest_fault(episodes: Sequence[Problem], catalogue: Catalogue) -> Problem | None:
    """Among the open and recent faults, the one most likely to have caused the others."""
    if not episodes[1:]:
        return next(iter(episodes), None)
    last_seen = max(each.last_seen for each in episodes)
    is_explained = any(each.ended_at is None and not _is_last_resort(each, catalogue) for each in episodes)

    def is_current(episode: Problem) -> bool:
        if episode.ended_at is None:
            return True
        # An ended fault can still be the cause: a disruption ends at once, and a crashing container is Ready
        # between its crashes.
        lingers = not is_explained or catalogue.traits(episode.cause.failure_class).is_disruption
        is_recent = episode.ended_at + NEARBY >= last_seen
        return lingers and is_recent and not _subject_got_past(episode, episodes, catalogue)

    latest_first = sorted(episodes, key=lambda each: each.last_seen, reverse=True)
    return min(latest_first, key=lambda p: (not is_current(p), p.gravity(catalogue), p.cause.failure_class))


def just_before(fault: Problem, problems: Sequence[Problem], catalogue: Catalogue) -> Problem | None:
    near = (
        each for each in problems if each is not fault and abs(each.last_seen - fault.first_seen) <= _AT_ONCE
    )
    faulty = (each for each in near if catalogue.traits(each.cause.failure_class).is_fault)
    return min(faulty, key=lambda each: (each.gravity(catalogue), each.cause.failure_class), default=None)


def failures(subject: Subject, problems: Sequence[Problem], catalogue: Catalogue) -> list[Problem]:
    """The problems to store as failures.

    A generic symptom, such as a crash, is left out if a fault explains it.
    """
    has_better = any(
        not (each.waited or _is_last_resort(each, catalogue) or _subject_got_past(each, problems, catalogue))
        for each in problems
    )
    return [
        each
        for each in problems
        if each.cause.failure_class != "waiting_for_node"
        and not each.is_early
        and not (has_better and not each.waited and _is_last_resort(each, catalogue))
        and (subject.is_pod or not catalogue.traits(each.cause.failure_class).is_routine_on_nodes)
        and not is_no_wait(each, subject)
    ]


def is_no_wait(problem: Problem, subject: Subject) -> bool:
    """Whether a wait is too slight to report: it took no time, or it has ended with no reason on record."""
    is_unexplained = problem.silent and problem.cause.failure_class == UNKNOWN
    return _took_no_time(problem, subject) or (is_unexplained and problem.ended_at is not None)


def _took_no_time(problem: Problem, subject: Subject) -> bool:
    return problem.waited and problem.ended_at is not None and not problem.wait_seconds and subject.has_record


def _is_last_resort(problem: Problem, catalogue: Catalogue) -> bool:
    return catalogue.traits(problem.cause.failure_class).is_last_resort


def _is_cleared_start_blocker(problem: Problem, catalogue: Catalogue) -> bool:
    return problem.ended_at is not None and catalogue.traits(problem.cause.failure_class).blocks_start


def _subject_got_past(problem: Problem, problems: Sequence[Problem], catalogue: Catalogue) -> bool:
    """Whether the subject got past this problem (it started, was admitted or had its pods created), so
    that it cannot explain later ones."""
    traits = catalogue.traits(problem.cause.failure_class)
    if problem.ended_at and (traits.refuses_creation or (traits.is_verdict and not problem.waited)):
        return problem.last_seen < problem.ended_at < max(each.first_seen for each in problems)
    return _is_cleared_start_blocker(problem, catalogue)
