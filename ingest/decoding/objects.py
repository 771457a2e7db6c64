"""What every kind that becomes an `ObjectRecord` shares: metadata and conditions."""

from datetime import datetime

from whypending.ingest.decoding.managers import ManagedMetadata
from whypending.ingest.decoding.packing import pack_conditions, pairs_of
from whypending.ingest.decoding.shapes import Condition, Metadata, Shape, in_utc
from whypending.model.records import ObjectRecord


class Status(Shape):
    conditions: list[Condition] | None = None
    phase: str | None = None


class Object(Shape):
    """Any object. A kind with more to keep extends it and overrides `fill`."""

    metadata: Metadata
    status: Status | None = None

    def fill(self, record: ObjectRecord) -> None:
        """Adds the fields that are particular to the kind."""

    def record(self, kind: str, cluster: str, seen_at: datetime | None, deleted: bool) -> ObjectRecord:
        meta, owner, status = self.metadata, self.metadata.owner(), self.status or Status()
        record = ObjectRecord(
            cluster=cluster,
            kind=kind,
            uid=meta.key(kind),
            name=meta.name,
            namespace=meta.namespace,
            resource_version=meta.resource_version,
            created_at=meta.creation_timestamp,
            seen_at=seen_at,
            deleted=deleted,
            deleting_at=meta.deleting_at(),
            labels=pairs_of(bytes(meta.labels)),
            owner_kind=owner.kind,
            owner_name=owner.name,
            owner_uid=owner.uid,
            conditions=pack_conditions(status.conditions),
            phase=status.phase,
        )
        self.fill(record)
        return in_utc(record)


class ManagedObject(Object):
    """An object whose changes are followed, with who made them."""

    metadata: ManagedMetadata

    def record(self, kind: str, cluster: str, seen_at: datetime | None, deleted: bool) -> ObjectRecord:
        record = super().record(kind, cluster, seen_at, deleted)
        record.managers = self.metadata.managers()
        return record
