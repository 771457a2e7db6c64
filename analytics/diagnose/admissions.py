"""What a queue's verdict, or its silence, means beside the state of its queues."""

from typing import NamedTuple

from whypending.analytics.diagnose.rules import Cause, Rule
from whypending.model.catalogue import UNKNOWN, Catalogue


class Standing(NamedTuple):
    # The queue has said nothing, or only that the job's queue is inactive.
    is_silent: bool | None = True
    # The queue keeps an object for each job, those are on record, and this job has none.
    lacks_object: bool | None = False
    # It is a pod of this group.
    pod_group: str | None = None
    # The kind and name of the queue that is stopped.
    stopped: str | None = None
    # Why its queue is inactive.
    inactive: str | None = None
    # The name of its queue, if that tries jobs in strict order.
    strict: str | None = None
    missing_priority_class: str | None = None


def priority_class_is_missing(it: Standing, catalogue: Catalogue) -> Cause | None:
    """A job names a WorkloadPriorityClass that is not on record, and has no Workload:
    `queue_misconfigured`.
    """
    if not (it.lacks_object and it.missing_priority_class):
        return None
    message = f"WorkloadPriorityClass {it.missing_priority_class} not found"
    return _inferred("queue_misconfigured", "Kueue says this only in its log.", message)


def group_lacks_pods(it: Standing, catalogue: Catalogue) -> Cause | None:
    """A pod's group has no Workload, which Kueue makes once all its pods exist: `gang_incomplete`."""
    if not (it.lacks_object and it.pod_group):
        return None
    return _inferred("gang_incomplete", "A Kueue that is not running would make no Workload either.")


def queue_took_no_notice(it: Standing, catalogue: Catalogue) -> Cause | None:
    """Any other job has no Workload, though Workloads are on record: `unknown`."""
    if not it.lacks_object:
        return None
    doubt = "Kueue may not be running, or may not manage this kind of job or this namespace."
    return _inferred(UNKNOWN, doubt, "The job names a queue, and Kueue has made no Workload for it")


def queue_is_stopped(it: Standing, catalogue: Catalogue) -> Cause | None:
    """Its LocalQueue or ClusterQueue has a stop policy: `queue_blocked`."""
    return Cause("queue_blocked", message=f"{it.stopped} is stopped") if it.stopped else None


def queue_is_inactive(it: Standing, catalogue: Catalogue) -> Cause | None:
    """Its ClusterQueue is inactive for another reason, which only that queue gives: `queue_misconfigured`."""
    return Cause("queue_misconfigured", message=it.inactive) if it.inactive else None


def behind_the_head(it: Standing, catalogue: Catalogue) -> Cause | None:
    """It has no verdict in a `StrictFIFO` queue, which tries only its first job: `queue_blocked`."""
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
