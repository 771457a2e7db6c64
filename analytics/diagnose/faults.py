"""Drops a subject's routine faults, and ends those that later ones have replaced."""

from collections.abc import Sequence
from datetime import timedelta

from whypending.analytics.clock import Deadline
from whypending.analytics.config import NEARBY, NEVER
from whypending.analytics.diagnose.evidence import Fault, Subject
from whypending.model.catalogue import UNKNOWN, Catalogue

_SETTLING = timedelta(minutes=1)


def to_report(subject: Subject, catalogue: Catalogue) -> tuple[list[Fault], list[Deadline]]:
    """The faults that should be reported, with their end times, and the deadlines at which to check again."""
    faults, deadlines = _of_a_failed_try(subject, catalogue)
    faults = _without_passing_probes(faults, subject)
    if any(fault.until is None and not fault.due for fault in faults):
        # Drop the generic "has not started" fault when another open fault says why.
        faults = [fault for fault in faults if not (fault.due and fault.failure_class == UNKNOWN)]
    if subject.has_record and not subject.is_pod:
        faults = [fault for fault in faults if not _is_routine(fault, catalogue)]
    return _with_overtaken_refusals(faults, catalogue), deadlines


def _of_a_failed_try(subject: Subject, catalogue: Catalogue) -> tuple[list[Fault], list[Deadline]]:
    """A Job's single failed pod is not a crash loop.

    If pods fail in a row, keep the fault open while it retries.
    """
    if not subject.is_failed_try:
        return list(subject.faults), []
    retry = next((each for each in subject.evidence if each.source == "retry"), None)
    if retry is None:
        return [fault for fault in subject.faults if fault.failure_class != "crash_loop" or fault.vague], []
    # A Job's longest backoff is six minutes, so if no pod follows within `NEARBY` it has stopped retrying.
    lapse = Deadline(retry.at + NEARBY)
    until = (
        min(retry.past_at or NEVER, lapse.at) if retry.past_at or subject.clock.has_passed(lapse) else None
    )

    def lasting(fault: Fault) -> Fault:
        is_its_end = catalogue.traits(fault.failure_class).interruption and fault.at >= retry.at - _SETTLING
        is_own = is_its_end and not catalogue.traits(fault.failure_class).is_momentary
        return fault._replace(until=until and max(until, fault.at), standing=True) if is_own else fault

    return list(map(lasting, subject.faults)), [lapse] * (until is None)


def _without_passing_probes(faults: list[Fault], subject: Subject) -> list[Fault]:
    """Drop harmless probe failures.

    A probe may fail while a model loads, and matters once it causes a restart.
    """
    probes = [fault for fault in faults if fault.failure_class == "probe_failed"]
    if not probes or not all(fault.vague for fault in probes):
        return faults
    others = [fault for fault in faults if fault.failure_class != "probe_failed"]
    crashes = [fault.at for fault in others if fault.failure_class == "crash_loop"]
    # A single probe failure in the middle of a crash loop is an effect of the crashes, not their cause.
    is_by_product = len(probes) == 1 and crashes and min(crashes) < probes[0].at < max(crashes) - _SETTLING
    # Printed text does not show a restart, so there a failing liveness probe is enough.
    is_liveness = not subject.has_age and any("liveness" in fault.message.lower() for fault in probes)
    is_harmless = subject.has_record and not is_liveness and all(fault.due for fault in others)
    return others if is_by_product or is_harmless else faults


def _is_routine(fault: Fault, catalogue: Catalogue) -> bool:
    traits = catalogue.traits(fault.failure_class)
    # A new queue is briefly inactive until its controller has reconciled it.
    is_brief = fault.standing and fault.until is not None and fault.until - fault.at < _SETTLING
    # A deactivation counts only if the object's status shows it. An event cannot say whether it still holds.
    return (
        traits.is_routine_on_nodes
        or (traits.is_verdict and is_brief)
        or (traits.gives_up and not fault.standing)
    )


def _with_overtaken_refusals(faults: Sequence[Fault], catalogue: Catalogue) -> list[Fault]:
    """End earlier refusals to create a pod: the API server gives one reason at a time, so only the last
    holds."""
    refusals = [fault for fault in faults if catalogue.traits(fault.failure_class).refuses_creation]
    last = max(refusals, key=lambda fault: fault.at, default=None)

    def is_overtaken(fault: Fault) -> bool:
        is_refusal = catalogue.traits(fault.failure_class).refuses_creation and not fault.standing
        is_other = last is not None and fault.failure_class != last.failure_class and fault.at < last.at
        return is_refusal and is_other and fault.until is None

    return [fault._replace(until=fault.at) if is_overtaken(fault) else fault for fault in faults]
