"""Karpenter's NodeClaims and NodePools, and CoreWeave's NodePools."""

from msgspec import Raw, field

from whypending.ingest.decoding.objects import ManagedObject, Object, Status
from whypending.ingest.decoding.packing import label_of, pack_pairs, pairs_of, taints_of
from whypending.ingest.decoding.placement import requirements_of
from whypending.ingest.decoding.resources import pack_amounts, packed_amounts_of, quantities_of, summarise
from whypending.ingest.decoding.shapes import ABSENT, Int32, Metadata, Scalar, Shape
from whypending.model.records import ObjectRecord


class _NodeClass(Shape):
    kind: str | None = None
    name: str | None = None


class _Resources(Shape):
    requests: Raw = ABSENT


class _ClaimSpec(Shape):
    requirements: Raw = ABSENT
    resources: _Resources | None = None
    taints: Raw = ABSENT
    startup_taints: Raw = ABSENT
    node_class_ref: _NodeClass | None = None

    def fill(self, record: ObjectRecord) -> None:
        """Add the fields that a NodeClaim and its NodePool's template have in common."""
        record.requirements = requirements_of(bytes(self.requirements))
        record.taints = taints_of(bytes(self.taints))
        record.startup_taints = taints_of(bytes(self.startup_taints))
        if (node_class := self.node_class_ref) and node_class.name:
            record.node_class = f"{node_class.kind or ''}/{node_class.name}"


class _ClaimStatus(Status):
    node_name: str | None = None
    provider_id: str | None = field(default=None, name="providerID")
    capacity: Raw = ABSENT
    allocatable: Raw = ABSENT


class NodeClaim(Object):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _ClaimStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        if self.status:
            record.node = self.status.node_name or None
            record.provider_id = self.status.provider_id or None
            record.capacity = packed_amounts_of(bytes(self.status.capacity))
            record.allocatable = packed_amounts_of(bytes(self.status.allocatable))
        record.instance_type = label_of(bytes(self.metadata.labels), "node.kubernetes.io/instance-type")
        requests = bytes((self.spec.resources or _Resources()).requests)
        record.gpus = summarise(quantities_of(requests)).gpus
        record.requests = packed_amounts_of(requests)
        self.spec.fill(record)


class _ClaimTemplate(Shape):
    metadata: Metadata | None = None
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)


class _KarpenterSpec(Shape):
    limits: dict[str, Scalar] | None = None
    weight: Int32 | None = None
    # Set on a static pool, which does not grow for pending pods.
    replicas: Int32 | None = None
    template: _ClaimTemplate = field(default_factory=_ClaimTemplate)


class _KarpenterStatus(Status):
    resources: Raw = ABSENT


class KarpenterPool(ManagedObject):
    spec: _KarpenterSpec = field(default_factory=_KarpenterSpec)
    status: _KarpenterStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        template = self.spec.template
        template.spec.fill(record)
        record.weight, record.autoscaling = self.spec.weight or 0, self.spec.replicas is None
        record.limits = pack_amounts((self.spec.limits or {}).items())
        record.usage = packed_amounts_of(bytes(self.status.resources)) if self.status else None
        record.selector = pairs_of(bytes(template.metadata.labels)) if template.metadata else ""
        record.details = pack_pairs(
            {f"limit.{name}": limit for name, limit in (self.spec.limits or {}).items()}
        )


class _CoreWeaveSpec(Shape):
    instance_type: str | None = None
    compute_class: str | None = None
    autoscaling: bool | None = None
    target_nodes: Int32 | None = None
    min_nodes: Int32 | None = None
    max_nodes: Int32 | None = None
    node_labels: Raw = ABSENT
    node_taints: Raw = ABSENT


class _CoreWeaveStatus(Status):
    current_nodes: Int32 | None = None
    queued_nodes: Int32 | None = None
    in_progress: Int32 | None = None


class CoreWeavePool(ManagedObject):
    spec: _CoreWeaveSpec = field(default_factory=_CoreWeaveSpec)
    status: _CoreWeaveStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        spec, status = self.spec, self.status or _CoreWeaveStatus()
        record.instance_type = spec.instance_type
        record.desired = spec.target_nodes
        record.autoscaling = bool(spec.autoscaling)
        record.min_nodes, record.max_nodes = spec.min_nodes, spec.max_nodes
        if self.status:
            record.ready = status.current_nodes or 0
            record.queued_nodes, record.booting_nodes = status.queued_nodes or 0, status.in_progress or 0
        record.taints = taints_of(bytes(spec.node_taints))
        record.selector = pairs_of(bytes(spec.node_labels))
        details: dict[str, Scalar] = {
            "autoscaling": spec.autoscaling,
            "computeClass": spec.compute_class,
            "minNodes": spec.min_nodes,
            "maxNodes": spec.max_nodes,
            "queuedNodes": status.queued_nodes,
            "inProgress": status.in_progress,
        }
        record.details = pack_pairs({key: value for key, value in details.items() if value is not None})
