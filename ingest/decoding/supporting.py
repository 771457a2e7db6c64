"""The built-in kinds around a waiting pod: its controller, storage, quotas and Services."""

from msgspec import Raw, field

from whypending.ingest.decoding.batch import Template, add_pod_sets
from whypending.ingest.decoding.managers import ManagedMetadata
from whypending.ingest.decoding.objects import ManagedObject, Object, Status
from whypending.ingest.decoding.packing import as_text, pack_pairs, pairs_of
from whypending.ingest.decoding.placement import scopes_of
from whypending.ingest.decoding.shapes import ABSENT, Annotations, Int32, Scalar, Shape
from whypending.model.records import ObjectRecord


class _Revisions(Annotations, frozen=True):
    of_daemon_set: Scalar = field(default=None, name="deprecated.daemonset.template.generation")
    of_deployment: Scalar = field(default=None, name="deployment.kubernetes.io/revision")


class _RevisedMetadata(ManagedMetadata):
    annotations: _Revisions | None = None

    def revision(self) -> str | None:
        revisions = self.annotations or _Revisions()
        return as_text(revisions.of_daemon_set or revisions.of_deployment) or None


class _DaemonSetSpec(Shape):
    template: Template = field(default_factory=Template)


class _DaemonSetStatus(Status):
    desired_number_scheduled: Int32 | None = None
    number_ready: Int32 | None = None


class DaemonSet(ManagedObject):
    metadata: _RevisedMetadata
    spec: _DaemonSetSpec = field(default_factory=_DaemonSetSpec)
    status: _DaemonSetStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        if self.status:
            record.desired, record.ready = self.status.desired_number_scheduled, self.status.number_ready
        if pod := self.spec.template.spec:
            record.selector, record.images = pairs_of(bytes(pod.node_selector)), pod.images()
        record.revision = self.metadata.revision()


class _ReplicasSpec(Shape):
    replicas: Int32 | None = None
    template: Template = field(default_factory=Template)


class _ReplicasStatus(Status):
    ready_replicas: Int32 | None = None
    update_revision: str | None = None


class Replicated(ManagedObject):
    """A Deployment or a StatefulSet."""

    metadata: _RevisedMetadata
    spec: _ReplicasSpec = field(default_factory=_ReplicasSpec)
    status: _ReplicasStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        record.desired = self.spec.replicas
        record.ready = self.status.ready_replicas or 0 if self.status else None
        if pod := self.spec.template.spec:
            record.images = pod.images()
            add_pod_sets(record, [(self.spec.replicas, self.spec.template)])
        record.revision = self.metadata.revision() or (self.status.update_revision if self.status else None)


class _ClaimSpec(Shape):
    storage_class_name: str | None = None


class PersistentVolumeClaim(Object):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)

    def fill(self, record: ObjectRecord) -> None:
        record.storage_class = self.spec.storage_class_name


class StorageClass(Object):
    provisioner: str | None = None
    volume_binding_mode: str | None = None

    def fill(self, record: ObjectRecord) -> None:
        annotations = self.metadata.annotations
        record.details = pack_pairs(
            {
                "default": annotations is not None and as_text(annotations.default_class) == "true",
                "provisioner": self.provisioner,
                "volumeBindingMode": self.volume_binding_mode or "Immediate",
            }
        )


class _QuotaStatus(Status):
    hard: dict[str, Scalar] | None = None
    used: dict[str, Scalar] | None = None


class _QuotaSpec(Shape):
    hard: dict[str, Scalar] | None = None
    scopes: list[str] | None = None
    scope_selector: Raw = ABSENT


class ResourceQuota(ManagedObject):
    spec: _QuotaSpec = field(default_factory=_QuotaSpec)
    status: _QuotaStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        record.requirements = scopes_of(self.spec.scopes or [], bytes(self.spec.scope_selector))
        status = self.status or _QuotaStatus()
        sections = {"hard": status.hard or self.spec.hard or {}, "used": status.used or {}}
        record.details = pack_pairs(
            {
                f"{side}.{name}": amount
                for side, amounts in sections.items()
                for name, amount in amounts.items()
            }
        )


class _ServiceSpec(Shape):
    type: str | None = None
    selector: Raw = ABSENT


class Service(Object):
    spec: _ServiceSpec = field(default_factory=_ServiceSpec)

    def fill(self, record: ObjectRecord) -> None:
        record.selector = pairs_of(bytes(self.spec.selector))
        record.details = pack_pairs({"type": self.spec.type or "ClusterIP"})


class _Readiness(Shape):
    ready: bool | None = None


class _Endpoint(Shape):
    conditions: _Readiness | None = None


class EndpointSlice(Object):
    endpoints: list[_Endpoint] | None = None

    def fill(self, record: ObjectRecord) -> None:
        endpoints = self.endpoints or []
        record.desired = len(endpoints)
        # The API says to take an unknown state as ready.
        record.ready = sum(not each.conditions or each.conditions.ready is not False for each in endpoints)
