"""Pods."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from operator import attrgetter

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from whypending.ingest.decoding.containers import ContainerStatus, add_allocations, add_container_states
from whypending.ingest.decoding.packing import (
    CACHE_SIZE,
    as_text,
    pack_annotations,
    pack_pairs,
    pairs_of,
    tolerations_of,
)
from whypending.ingest.decoding.placement import placement_of
from whypending.ingest.decoding.resources import UNKNOWN_AMOUNTS, Amounts, effective_requests
from whypending.ingest.decoding.shapes import (
    ABSENT,
    NO_OWNER,
    TRUTH,
    Annotations,
    Condition,
    Int32,
    Metadata,
    Shape,
    in_utc,
    time_fields,
)
from whypending.ingest.redaction import redact_message
from whypending.model.records import PodRecord


class _Port(Shape):
    host_port: Int32 | None = None
    protocol: str | None = None


class _Container(Shape, omit_defaults=True):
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


class _ClaimSource(Shape):
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class _DeviceClaim(_ClaimSource):
    # Up to Kubernetes 1.30, the names are nested here.
    source: _ClaimSource | None = None


class _SchedulingGroup(Shape):
    pod_group_name: str | None = None


class _WorkloadRef(Shape):
    name: str | None = None
    pod_group: str | None = None
    pod_group_replica_key: str | None = None


class PodSpec(Shape, omit_defaults=True):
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
    resource_claims: list[_DeviceClaim] | None = None
    scheduling_group: _SchedulingGroup | None = None
    workload_ref: _WorkloadRef | None = None

    def claim_sources(self) -> list[_ClaimSource]:
        return [claim.source or claim for claim in self.resource_claims or ()]

    def claim_templates(self) -> list[str]:
        return list(filter(None, (each.resource_claim_template_name for each in self.claim_sources())))

    def images(self) -> str:
        containers = [*(self.containers or ()), *(self.init_containers or ())]
        return ",".join(sorted({redact_message(each.image) for each in containers if each.image}))

    def pod_group(self) -> str:
        if ref := self.workload_ref:
            return "/".join(filter(None, (ref.name, ref.pod_group, ref.pod_group_replica_key)))
        return (self.scheduling_group and self.scheduling_group.pod_group_name) or ""

    def requests(self) -> tuple[Amounts, str | None]:
        """The effective requests, and the image of the first container with a GPU, or else of the first
        container."""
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
    resource_claim_statuses: list[_ClaimSource] | None = None
    extended_resource_claim_status: _ClaimSource | None = None


_NO_STATUS = _Status()
_NO_SPEC = PodRecord(cluster="", uid="", annotations="")
_TIMES = attrgetter(*time_fields(PodRecord))
_ENCODER = msgspec.json.Encoder()
_SPEC = msgspec.json.Decoder(PodSpec)


class Pod(Shape, tag_field="kind", tag="Pod"):
    metadata: Metadata
    api_version: str | None = None
    spec: PodSpec | None = None
    status: _Status | None = None

    def record(self, cluster: str, seen_at: datetime | None, deleted: bool) -> PodRecord:
        """Build the record. This modifies `self.spec`, so call it only once.

        CPython is slow to make a call with more than 15 keywords, so the rarer fields are assigned
        afterwards.
        """
        meta, spec, status = self.metadata, self.spec, self.status or _NO_STATUS
        template, node, volumes = _NO_SPEC, None, None
        if spec:
            # Remove the fields that differ between replicas, so that the rest of the spec can be a cache key.
            node, volumes = spec.node_name, spec.volumes
            spec.node_name = spec.volumes = None
            template = _template(_ENCODER.encode(spec))
        owner = meta.owner() if meta.owner_references else NO_OWNER
        record = replace(
            template,
            cluster=cluster,
            uid=meta.uid or meta.key("Pod"),
            name=meta.name,
            namespace=meta.namespace,
            resource_version=meta.resource_version,
            created_at=meta.creation_timestamp,
            seen_at=seen_at,
            deleted=deleted,
            labels=pairs_of(bytes(meta.labels)),
            owner_kind=owner.kind,
            owner_name=owner.name,
            owner_uid=owner.uid,
            node=node or None,
            phase=status.phase,
        )
        if meta.deletion_timestamp:
            record.deleting_at = meta.deleting_at()
        if meta.annotations:
            record.annotations = pack_annotations(meta.annotations)
            _add_fractions(record, meta.annotations)
        if volumes:
            record.volume_claims = _claims(volumes, meta.name)
        _add_status(record, status)
        for time in _TIMES(record):
            if time and time.tzinfo is not UTC:
                return in_utc(record)
        return record


@lru_cache(maxsize=CACHE_SIZE)
def _template(raw_spec: bytes) -> PodRecord:
    spec = _SPEC.decode(raw_spec)
    affinity, topology_rules = placement_of(bytes(spec.affinity), bytes(spec.topology_spread_constraints))
    amounts, image = spec.requests()
    sidecars = [each for each in spec.init_containers or () if each.restart_policy == "Always"]
    return replace(
        _NO_SPEC,
        scheduler=spec.scheduler_name,
        priority=spec.priority,
        priority_class=spec.priority_class_name,
        image=image and redact_message(image),
        selector=pairs_of(bytes(spec.node_selector)),
        affinity=affinity,
        tolerations=tolerations_of(bytes(spec.tolerations)),
        gates=",".join(sorted(gate.name for gate in spec.scheduling_gates or ())),
        volume_claims="",
        host_ports=_host_ports([*(spec.containers or ()), *sidecars]),
        topology_rules=topology_rules,
        resource_claims=_claim_names(spec.claim_sources()),
        claim_templates=pack_pairs(Counter(spec.claim_templates())),
        pod_group=spec.pod_group(),
        **amounts._asdict(),
    )


def _add_fractions(record: PodRecord, annotations: Annotations) -> None:
    """KAI Scheduler shares GPUs by annotation. Count those as slices: its own pod reserves the whole GPU."""
    if (annotations.kai_fraction or annotations.kai_gpu_memory) and not record.gpu_resource:
        devices = as_text(annotations.kai_devices)
        record.gpu_slices = int(devices) if re.fullmatch("[0-9]{1,4}", devices) else 1
        record.gpu_resource = "nvidia.com/gpu"


def _claims(volumes: list[_Volume], pod: str | None) -> str:
    names = {
        volume.persistent_volume_claim.claim_name
        if volume.persistent_volume_claim
        else f"{pod}-{volume.name}"
        for volume in volumes
        if volume.persistent_volume_claim or volume.ephemeral
    }
    return ",".join(sorted(names))


def _claim_names(sources: Iterable[_ClaimSource | None], known: str | None = None) -> str:
    names = {source.resource_claim_name for source in sources if source}.union((known or "").split(","))
    return ",".join(sorted(filter(None, names)))


def _host_ports(containers: list[_Container]) -> str:
    ports = [port for container in containers for port in container.ports or () if port.host_port]
    return ",".join(sorted({f"{port.host_port}/{port.protocol or 'TCP'}" for port in ports}))


def _add_status(record: PodRecord, status: _Status) -> None:
    if status.reason or status.message or status.nominated_node_name:
        record.reason = status.reason
        record.message = status.message and redact_message(status.message)
        record.nominated_node = status.nominated_node_name or None
    for condition in status.conditions or ():
        if condition.type == "PodScheduled":
            record.scheduled = TRUTH.get(condition.status)
            if condition.reason or condition.message:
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
        elif condition.type in ("PodResizePending", "PodResizeInProgress"):
            add_allocations(record, status.container_statuses or [])
    if status.resource_claim_statuses or status.extended_resource_claim_status:
        made = [*(status.resource_claim_statuses or ()), status.extended_resource_claim_status]
        record.resource_claims = _claim_names(made, record.resource_claims)
    if status.container_statuses or status.init_container_statuses:
        add_container_states(record, status.container_statuses or [], status.init_container_statuses or [])
