"""Nodes."""

from datetime import datetime

from msgspec import Raw, field

from whypending.ingest.decoding.managers import ManagedMetadata
from whypending.ingest.decoding.packing import pack_annotations, pack_conditions, pairs_of, taints_of
from whypending.ingest.decoding.resources import amounts_of
from whypending.ingest.decoding.shapes import ABSENT, NO_CONDITION, TRUTH, Condition, Shape, in_utc
from whypending.ingest.redaction import redact_message
from whypending.model.records import NodeRecord


class _Spec(Shape):
    provider_id: str | None = field(default=None, name="providerID")
    taints: Raw = ABSENT
    unschedulable: bool | None = None


class _Info(Shape):
    os_image: str | None = None
    kubelet_version: str | None = None


class _Status(Shape):
    allocatable: Raw = ABSENT
    capacity: Raw = ABSENT
    conditions: list[Condition] | None = None
    node_info: _Info | None = None


class Node(Shape, tag_field="kind", tag="Node"):
    metadata: ManagedMetadata
    api_version: str | None = None
    spec: _Spec | None = None
    status: _Status | None = None

    def record(self, cluster: str, seen_at: datetime | None, deleted: bool) -> NodeRecord:
        meta, spec, status = self.metadata, self.spec or _Spec(), self.status or _Status()
        conditions, info = status.conditions or [], status.node_info or _Info()
        ready = next((condition for condition in conditions if condition.type == "Ready"), NO_CONDITION)
        allocatable = amounts_of(bytes(status.allocatable))
        record = NodeRecord(
            cluster=cluster,
            uid=meta.key("Node"),
            name=meta.name,
            resource_version=meta.resource_version,
            created_at=meta.creation_timestamp,
            seen_at=seen_at,
            deleted=deleted,
            deleting_at=meta.deleting_at(),
            labels=pairs_of(bytes(meta.labels)),
            annotations=pack_annotations(meta.annotations),
            provider_id=spec.provider_id or None,
            taints=taints_of(bytes(spec.taints)),
            unschedulable=bool(spec.unschedulable),
            cpu=allocatable.cpu,
            memory=allocatable.memory,
            gpus=allocatable.gpus,
            gpu_slices=allocatable.gpu_slices,
            gpu_capacity=amounts_of(bytes(status.capacity)).gpus,
            resources=allocatable.resources,
            ready=TRUTH.get(ready.status),
            ready_reason=ready.reason,
            ready_message=ready.message and redact_message(ready.message),
            ready_changed_at=ready.last_transition_time,
            conditions=pack_conditions([condition for condition in conditions if condition is not ready]),
            node_image=info.os_image or None,
            kubelet_version=info.kubelet_version or None,
            managers=meta.managers(),
        )
        return in_utc(record)
