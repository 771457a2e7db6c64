"""Kueue's objects, in v1beta1 and v1beta2."""

from collections.abc import Callable

from msgspec import Raw, field

from whypending.ingest.decoding.batch import PodSet, add_pod_sets
from whypending.ingest.decoding.objects import ManagedObject, Object, Status
from whypending.ingest.decoding.packing import (
    pack_conditions,
    pack_pairs,
    pairs_of,
    taints_of,
    tolerations_of,
)
from whypending.ingest.decoding.resources import is_whole_gpu, pack_amounts
from whypending.ingest.decoding.shapes import ABSENT, Condition, Int32, Scalar, Shape, Time
from whypending.model.records import ObjectRecord


class _Named(Shape):
    name: str = ""


class _WorkloadSpec(Shape):
    queue_name: str | None = None
    priority: Int32 | None = None
    # v1beta1 has the name, and later versions have the reference.
    priority_class_name: str | None = None
    priority_class_ref: _Named | None = None
    active: bool | None = None
    pod_sets: list[PodSet] | None = None


class _Assignment(Shape):
    name: str | None = None
    count: Int32 | None = None
    flavors: dict[str, str] | None = None
    resource_usage: dict[str, Scalar] | None = None


class _Admission(Shape):
    cluster_queue: str | None = None
    pod_set_assignments: list[_Assignment] | None = None

    def count(self, pod_set: PodSet) -> int | None:
        """The pods admitted for a pod set. With partial admission, that is fewer than were requested."""
        given = (each.count for each in self.pod_set_assignments or () if each.name == pod_set.name)
        return next((count for count in given if count is not None), pod_set.count)

    def flavor(self) -> str | None:
        """The flavors that hold the accelerators, or all of them if there are none."""
        pairs = [pair for each in self.pod_set_assignments or () for pair in (each.flavors or {}).items()]
        chosen = [pair for pair in pairs if is_whole_gpu(pair[0])] or pairs
        return ",".join(sorted({flavor for _, flavor in chosen})) or None

    def usage(self) -> str | None:
        return pack_amounts(
            (f"{(each.flavors or {}).get(resource, '')}:{resource}", amount)
            for each in self.pod_set_assignments or ()
            for resource, amount in (each.resource_usage or {}).items()
        )


class _Check(Shape):
    name: str | None = None
    state: str | None = None
    message: str | None = None
    last_transition_time: Time | None = None


class _RequeueState(Shape):
    count: Int32 | None = None
    requeue_at: Time | None = None


class _Eviction(Shape):
    reason: str = ""
    underlying_cause: str | None = None
    count: Int32 = 0

    def name(self) -> str:
        return f"{self.reason}DueTo{self.underlying_cause}" if self.underlying_cause else self.reason


class _SchedulingStats(Shape):
    evictions: list[_Eviction] | None = None


class _WorkloadStatus(Status):
    requeue_state: _RequeueState | None = None
    scheduling_stats: _SchedulingStats | None = None
    admission: _Admission | None = None
    admission_checks: list[_Check] | None = None


class Workload(Object):
    spec: _WorkloadSpec = field(default_factory=_WorkloadSpec)
    status: _WorkloadStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        status = self.status or _WorkloadStatus()
        admission = status.admission or _Admission()
        add_pod_sets(record, [(admission.count(each), each.template) for each in self.spec.pod_sets or ()])
        record.queue = self.spec.queue_name or None
        record.priority = self.spec.priority
        named = self.spec.priority_class_ref
        record.priority_class = named.name if named else self.spec.priority_class_name or ""
        record.suspended = self.spec.active is False
        requeue = status.requeue_state or _RequeueState()
        record.requeue_count, record.requeue_at = requeue.count or 0, requeue.requeue_at
        # Older releases of Kueue do not count evictions, so a missing count is unknown and not zero.
        if stats := status.scheduling_stats:
            record.evictions = pack_pairs({each.name(): each.count for each in stats.evictions or ()})
        record.cluster_queue, record.flavor = admission.cluster_queue, admission.flavor()
        record.usage = admission.usage()
        checks = [
            Condition("AdmissionCheck", check.state, check.name, check.message, check.last_transition_time)
            for check in status.admission_checks or ()
        ]
        record.conditions = pack_conditions((status.conditions or []) + checks)


class _Quota(Shape):
    name: str = ""
    nominal_quota: Scalar = None
    borrowing_limit: Scalar = None
    # Set only in a ClusterQueue's status.
    total: Scalar = None


class _Flavor(Shape):
    name: str = ""
    resources: list[_Quota] | None = None


class _ResourceGroup(Shape):
    flavors: list[_Flavor] | None = None


class _QueueSpec(Shape):
    cluster_queue: str | None = None
    cohort: str | None = None
    cohort_name: str | None = None
    stop_policy: str | None = None
    queueing_strategy: str | None = None
    resource_groups: list[_ResourceGroup] | None = None

    def flavors(self) -> list[_Flavor]:
        return [flavor for group in self.resource_groups or () for flavor in group.flavors or ()]


class Queue(ManagedObject):
    """A LocalQueue, and what a ClusterQueue shares with one."""

    spec: _QueueSpec = field(default_factory=_QueueSpec)

    def fill(self, record: ObjectRecord) -> None:
        spec, flavors = self.spec, self.spec.flavors()
        record.stop_policy = spec.stop_policy or "None"
        record.cluster_queue = spec.cluster_queue
        record.flavor = ",".join(sorted({flavor.name for flavor in flavors})) or None
        record.suspended = spec.stop_policy in ("Hold", "HoldAndDrain")
        details = {f"quota.{f.name}.{q.name}": q.nominal_quota for f in flavors for q in f.resources or ()}
        if cohort := spec.cohort_name or spec.cohort:
            details["cohort"] = cohort
        record.details = pack_pairs(details)


class _QueueStatus(Status):
    flavors_reservation: list[_Flavor] | None = None


class ClusterQueue(Queue):
    status: _QueueStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        super().fill(record)
        spec = self.spec
        record.queueing_strategy = spec.queueing_strategy or "BestEffortFIFO"
        record.cohort = spec.cohort_name or spec.cohort or ""
        record.limits = _by_flavor(spec.flavors(), lambda quota: quota.nominal_quota)
        record.borrowing_limits = _by_flavor(spec.flavors(), lambda quota: quota.borrowing_limit)
        # Use the reservation, not the usage: quota is taken when it is reserved, maybe long before admission.
        if self.status and self.status.flavors_reservation is not None:
            record.usage = _by_flavor(self.status.flavors_reservation, lambda quota: quota.total)


def _by_flavor(flavors: list[_Flavor], amount: Callable[[_Quota], Scalar]) -> str | None:
    return pack_amounts(
        (f"{flavor.name}:{quota.name}", given)
        for flavor in flavors
        for quota in flavor.resources or ()
        if (given := amount(quota)) is not None
    )


class _FlavorSpec(Shape):
    node_labels: Raw = ABSENT
    node_taints: Raw = ABSENT
    tolerations: Raw = ABSENT


class ResourceFlavor(Object):
    spec: _FlavorSpec = field(default_factory=_FlavorSpec)

    def fill(self, record: ObjectRecord) -> None:
        record.selector = pairs_of(bytes(self.spec.node_labels))
        record.taints = taints_of(bytes(self.spec.node_taints))
        record.tolerations = tolerations_of(bytes(self.spec.tolerations))


class WorkloadPriorityClass(Object):
    value: Int32 | None = None

    def fill(self, record: ObjectRecord) -> None:
        record.priority = self.value
