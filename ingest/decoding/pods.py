"""Pods."""

from datetime import datetime

from msgspec import Raw

from whypending.ingest.decoding.containers import ContainerStatus, add_container_states
from whypending.ingest.decoding.packing import pack_annotations, pairs_of, tolerations_of
from whypending.ingest.decoding.placement import placement_of
from whypending.ingest.decoding.resources import UNKNOWN_AMOUNTS, Amounts, effective_requests
from whypending.ingest.decoding.shapes import ABSENT, TRUTH, Condition, Int32, Metadata, Shape
from whypending.ingest.redaction import redact_message
from whypending.model.records import PodRecord


class _Port(Shape):
    host_port: Int32 | None = None
    protocol: str | None = None


class _Container(Shape):
    image: str | None = None
    resources: Raw = ABSENT
    restart_policy: str | None = None
    ports: list[_Port] | None = None


class _Named(Shape):
    name: str = ""


class _Claim(Shape):
    claim_name: str = ""


class _Volume(Shape):
    name: str = ""
    persistent_volume_claim: _Claim | None = None
    ephemeral: Shape | None = None


class PodSpec(Shape):
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    overhead: Raw = ABSENT
    resources: Raw = ABSENT
    node_name: str | None = None
    node_selector: Raw = ABSENT
    affinity: Raw = ABSENT
    tolerations: Raw = ABSENT
    topology_spread_constraints: Raw = ABSENT
    scheduler_name: str | None = None
    priority: Int32 | None = None
    priority_class_name: str | None = None
    scheduling_gates: list[_Named] | None = None
    volumes: list[_Volume] | None = None

    def requests(self) -> tuple[Amounts, str | None]:
        """The effective requests, and the image of the container that they are mostly for."""
        if not self.containers:
            return UNKNOWN_AMOUNTS, None
        init = self.init_containers
        amounts, main = effective_requests(
            tuple([bytes(container.resources) for container in self.containers]),
            tuple([(bytes(each.resources), each.restart_policy == "Always") for each in init])
            if init
            else (),
            bytes(self.overhead),
            bytes(self.resources),
        )
        return amounts, self.containers[main].image


class _Status(Shape):
    phase: str | None = None
    reason: str | None = None
    message: str | None = None
    nominated_node_name: str | None = None
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class Pod(Shape, tag_field="kind", tag="Pod"):
    metadata: Metadata
    api_version: str | None = None
    spec: PodSpec | None = None
    status: _Status | None = None

    def record(self, cluster: str, seen_at: datetime | None, deleted: bool) -> PodRecord:
        meta = self.metadata
        # Assigning is several times cheaper than passing this many keywords.
        record = PodRecord(cluster=cluster, uid=meta.uid or meta.key("Pod"))
        record.name = meta.name
        record.namespace = meta.namespace
        record.resource_version = meta.resource_version
        record.created_at = meta.creation_timestamp
        record.seen_at = seen_at
        record.deleted = deleted
        if meta.deletion_timestamp:
            record.deleting_at = meta.deleting_at()
        record.labels = pairs_of(bytes(meta.labels))
        record.annotations = pack_annotations(meta.annotations) if meta.annotations else ""
        if meta.owner_references:
            owner = meta.owner()
            record.owner_kind, record.owner_name, record.owner_uid = owner.kind, owner.name, owner.uid
        if self.spec:
            _add_spec(record, self.spec)
        if self.status:
            _add_status(record, self.status)
        return record


def _add_spec(record: PodRecord, spec: PodSpec) -> None:
    record.scheduler = spec.scheduler_name
    record.priority = spec.priority
    record.priority_class = spec.priority_class_name
    record.node = spec.node_name or None
    record.selector = pairs_of(bytes(spec.node_selector))
    record.tolerations = tolerations_of(bytes(spec.tolerations))
    if spec.affinity is ABSENT and spec.topology_spread_constraints is ABSENT:
        record.affinity = record.topology_rules = ""
    else:
        record.affinity, record.topology_rules = placement_of(
            bytes(spec.affinity), bytes(spec.topology_spread_constraints)
        )
    amounts, image = spec.requests()
    record.cpu, record.memory, record.gpus, record.gpu_slices, record.gpu_resource, record.resources = amounts
    record.image = image and redact_message(image)
    record.gates = (
        ",".join(sorted(gate.name for gate in spec.scheduling_gates)) if spec.scheduling_gates else ""
    )
    record.volume_claims = _claims(spec.volumes, record.name) if spec.volumes else ""
    record.host_ports = ""
    for container in spec.containers or ():
        if container.ports:
            record.host_ports = _host_ports(spec.containers or [])
            break


def _claims(volumes: list[_Volume], pod: str | None) -> str:
    names = {
        volume.persistent_volume_claim.claim_name
        if volume.persistent_volume_claim
        else f"{pod}-{volume.name}"
        for volume in volumes
        if volume.persistent_volume_claim or volume.ephemeral
    }
    return ",".join(sorted(names))


def _host_ports(containers: list[_Container]) -> str:
    ports = [port for container in containers for port in container.ports or () if port.host_port]
    return ",".join(sorted({f"{port.host_port}/{port.protocol or 'TCP'}" for port in ports}))


def _add_status(record: PodRecord, status: _Status) -> None:
    record.phase = status.phase
    record.reason = status.reason
    if status.message:
        record.message = redact_message(status.message)
    record.nominated_node = status.nominated_node_name or None
    for condition in status.conditions or ():
        if condition.type == "PodScheduled":
            record.scheduled = TRUTH.get(condition.status)
            record.scheduled_reason = condition.reason
            record.scheduled_message = condition.message and redact_message(condition.message)
            record.scheduled_changed_at = condition.last_transition_time
        elif condition.type == "Ready":
            record.ready = TRUTH.get(condition.status)
            record.ready_changed_at = condition.last_transition_time
        elif condition.type == "DisruptionTarget" and TRUTH.get(condition.status):
            record.disruption_reason = condition.reason
            record.disruption_message = condition.message and redact_message(condition.message)
            record.disrupted_at = condition.last_transition_time
    if status.container_statuses or status.init_container_statuses:
        add_container_states(record, status.container_statuses or [], status.init_container_statuses or [])
