"""Rules for a job that its queue has not admitted or explained, using the state of the queue objects."""

from typing import NamedTuple

from whypending.analytics.diagnose.rules import Cause, Rule
from whypending.model.catalogue import UNKNOWN, Catalogue


class Standing(NamedTuple):
    # The queue has given no reason for the wait. False if it has said that the job's queue is inactive.
    is_silent: bool | None = True
    # Workloads are being recorded, and the queue has not created one for this job.
    lacks_object: bool | None = False
    # Set if the subject is a pod that belongs to a pod group.
    pod_group: str | None = None
    # The kind and name of the queue that is stopped.
    stopped: str | None = None
    # Why its queue is inactive.
    inactive: str | None = None
    # The name of the job's ClusterQueue, if that is `StrictFIFO`.
    strict: str | None = None
    missing_priority_class: str | None = None


def priority_class_is_missing(it: Standing, catalogue: Catalogue) -> Cause | None:
    """The job has no Workload, and names a WorkloadPriorityClass that is not on record:
    `queue_misconfigured`."""
    if not (it.lacks_object and it.missing_priority_class):
        return None
    message = f"WorkloadPriorityClass {it.missing_priority_class} not found"
    return _inferred("queue_misconfigured", "Kueue says this only in its log.", message)


def group_lacks_pods(it: Standing, catalogue: Catalogue) -> Cause | None:
    """The pod's group has no Workload.

    Kueue creates one only when all the group's pods exist: `gang_incomplete`.
    """
    if not (it.lacks_object and it.pod_group):
        return None
    return _inferred("gang_incomplete", "A Kueue that is not running would make no Workload either.")


def queue_took_no_notice(it: Standing, catalogue: Catalogue) -> Cause | None:
    """Workloads are being recorded, and Kueue has created none for this job: `unknown`."""
    if not it.lacks_object:
        return None
    doubt = "Kueue may not be running, or may not manage this kind of job or this namespace."
    return _inferred(UNKNOWN, doubt, "The job names a queue, and Kueue has made no Workload for it")


def queue_is_stopped(it: Standing, catalogue: Catalogue) -> Cause | None:
    """The job's LocalQueue or ClusterQueue has a stop policy: `queue_blocked`."""
    return Cause("queue_blocked", message=f"{it.stopped} is stopped") if it.stopped else None


def queue_is_inactive(it: Standing, catalogue: Catalogue) -> Cause | None:
    """The job's ClusterQueue is inactive for another reason, given in its own status:
    `queue_misconfigured`."""
    return Cause("queue_misconfigured", message=it.inactive) if it.inactive else None


def behind_the_head(it: Standing, catalogue: Catalogue) -> Cause | None:
    """Kueue has said nothing about a job in a `StrictFIFO` queue, where it tries only the first job:
    `queue_blocked`."""
    if not (it.is_silent and it.strict):
        return None
    message = f"ClusterQueue {it.strict} is StrictFIFO, and has not tried this job"
    return _inferred("queue_blocked", "Kueue says nothing of such a job, nor if it is not running.", message)


RULES: tuple[Rule[Standing, Cause], ...] = (
    priority_class_is_missing,
    group_lacks_pods,
    queue_took_no_notice,
    queue_is_stopped,
    queue_is_inactive,
    behind_the_head,
)


def _inferred(failure_class: str, doubt: str, message: str | None = None) -> Cause:
    return Cause(failure_class, inferred=True, doubts=doubt, message=message)
