"""Jobs of every kind, and the ProvisioningRequests that ask for their nodes."""

from collections import Counter

from msgspec import field

from whypending.ingest.decoding.objects import Object
from whypending.ingest.decoding.packing import (
    label_of,
    pack_pairs,
    pairs_of,
)
from whypending.ingest.decoding.pods import PodSpec
from whypending.ingest.decoding.resources import MOST_DEVICES
from whypending.ingest.decoding.shapes import Int32, Shape
from whypending.model.records import ObjectRecord

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


class Template(Shape):
    spec: PodSpec | None = None


def add_pod_sets(record: ObjectRecord, pod_sets: list[tuple[int | None, Template | None]]) -> None:
    """Totals over (count, template) pairs. A count that is not given is one."""
    counted = [
        (1 if count is None else max(count, 0), template and template.spec) for count, template in pod_sets
    ]
    if counted:
        record.pods = min(sum(count for count, _ in counted), MOST_DEVICES)
    sized = [(count * spec.requests()[0].gpus, count, spec) for count, spec in counted if spec]
    if sized:
        largest = max(sized, key=lambda pod_set: pod_set[:2])[2]
        record.gpus = min(sum(gpus for gpus, _, _ in sized), MOST_DEVICES)
        record.selector = pairs_of(bytes(largest.node_selector))
        record.priority, record.priority_class = largest.priority, largest.priority_class_name
        templates: Counter[str] = Counter()
        for _, count, spec in sized:
            for name in spec.claim_templates():
                templates[name] += count
        record.claim_templates = pack_pairs(templates)


class _JobSpec(Shape):
    suspend: bool | None = None
    parallelism: Int32 | None = None
    completions: Int32 | None = None
    backoff_limit: Int32 | None = None
    template: Template | None = None

    def pods(self) -> int:
        parallelism = 1 if self.parallelism is None else self.parallelism
        return parallelism if self.completions is None else min(parallelism, self.completions)


class Job(Object):
    spec: _JobSpec = field(default_factory=_JobSpec)

    def fill(self, record: ObjectRecord) -> None:
        record.queue = label_of(bytes(self.metadata.labels), QUEUE_LABEL)
        record.suspended = bool(self.spec.suspend)
        add_pod_sets(record, [(self.spec.pods(), self.spec.template)])
        if self.spec.backoff_limit is not None:
            record.details = pack_pairs({"backoffLimit": self.spec.backoff_limit})


class _JobTemplate(Shape):
    spec: _JobSpec = field(default_factory=_JobSpec)


class _ReplicatedJob(Shape):
    replicas: Int32 = 1
    template: _JobTemplate = field(default_factory=_JobTemplate)


class _JobSetSpec(Shape):
    suspend: bool | None = None
    replicated_jobs: list[_ReplicatedJob] | None = None


class JobSet(Object):
    spec: _JobSetSpec = field(default_factory=_JobSetSpec)

    def fill(self, record: ObjectRecord) -> None:
        record.queue = label_of(bytes(self.metadata.labels), QUEUE_LABEL)
        record.suspended = bool(self.spec.suspend)
        jobs = [(job.replicas, job.template.spec) for job in self.spec.replicated_jobs or ()]
        add_pod_sets(record, [(replicas * spec.pods(), spec.template) for replicas, spec in jobs])


class PodSet(Shape):
    name: str | None = None
    count: Int32 | None = None
    replicas: Int32 | None = None
    template: Template | None = None


class _RunPolicy(Shape):
    suspend: bool | None = None


class _MPIJobSpec(Shape):
    run_policy: _RunPolicy | None = None
    mpi_replica_specs: dict[str, PodSet] | None = None


class MPIJob(Object):
    spec: _MPIJobSpec = field(default_factory=_MPIJobSpec)

    def fill(self, record: ObjectRecord) -> None:
        record.queue = label_of(bytes(self.metadata.labels), QUEUE_LABEL)
        record.suspended = bool(self.spec.run_policy and self.spec.run_policy.suspend)
        roles = (self.spec.mpi_replica_specs or {}).values()
        add_pod_sets(record, [(role.replicas, role.template) for role in roles])


class _RequestSpec(Shape):
    provisioning_class_name: str | None = None
    pod_sets: list[PodSet] | None = None


class ProvisioningRequest(Object):
    spec: _RequestSpec = field(default_factory=_RequestSpec)

    def fill(self, record: ObjectRecord) -> None:
        add_pod_sets(record, [(pod_set.count, None) for pod_set in self.spec.pod_sets or ()])
        record.details = pack_pairs({"class": self.spec.provisioning_class_name})
