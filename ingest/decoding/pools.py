"""Karpenter's NodeClaims and NodePools, and CoreWeave's NodePools."""

from msgspec import Raw, field

from whypending.ingest.decoding.objects import Object, Status
from whypending.ingest.decoding.packing import label_of, pack_pairs, pairs_of, taints_of
from whypending.ingest.decoding.placement import requirements_of
from whypending.ingest.decoding.resources import requests_of, summarise
from whypending.ingest.decoding.shapes import ABSENT, Int32, Metadata, Scalar, Shape
from whypending.model.records import ObjectRecord


class _ClaimSpec(Shape):
    requirements: Raw = ABSENT
    resources: Raw = ABSENT
    taints: Raw = ABSENT


class _ClaimStatus(Status):
    node_name: str | None = None
    provider_id: str | None = field(default=None, name="providerID")


class NodeClaim(Object):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _ClaimStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        if self.status:
            record.node = self.status.node_name or None
            record.provider_id = self.status.provider_id or None
        record.instance_type = label_of(bytes(self.metadata.labels), "node.kubernetes.io/instance-type")
        record.gpus = summarise(requests_of(bytes(self.spec.resources))).gpus
        record.taints = taints_of(bytes(self.spec.taints))
        record.requirements = requirements_of(bytes(self.spec.requirements))


class _ClaimTemplate(Shape):
    metadata: Metadata | None = None
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)


class _KarpenterSpec(Shape):
    limits: dict[str, Scalar] | None = None
    template: _ClaimTemplate = field(default_factory=_ClaimTemplate)


class KarpenterPool(Object):
    spec: _KarpenterSpec = field(default_factory=_KarpenterSpec)

    def fill(self, record: ObjectRecord) -> None:
        template = self.spec.template
        record.taints = taints_of(bytes(template.spec.taints))
        record.requirements = requirements_of(bytes(template.spec.requirements))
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


class CoreWeavePool(Object):
    spec: _CoreWeaveSpec = field(default_factory=_CoreWeaveSpec)
    status: _CoreWeaveStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        spec, status = self.spec, self.status or _CoreWeaveStatus()
        record.instance_type = spec.instance_type
        record.desired = spec.target_nodes
        record.ready = (status.current_nodes or 0) if self.status else None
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
