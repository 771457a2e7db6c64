"""Events, in both APIs and from both recorders."""

import hashlib
from datetime import datetime

from whypending.ingest.decoding.shapes import Int32, Shape, Time
from whypending.ingest.kinds import find_kind
from whypending.ingest.redaction import redact_message, redact_tail
from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL, EventRecord

CONTAINER_LOG = "ContainerLog"


class _Metadata(Shape):
    name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    creation_timestamp: Time | None = None


class _Reference(Shape):
    api_version: str | None = None
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    uid: str | None = None


class _Source(Shape):
    component: str | None = None


class _Series(Shape):
    count: Int32 | None = None
    last_observed_time: Time | None = None


_NO_METADATA = _Metadata()
_NO_REFERENCE = _Reference()
_NO_SERIES = _Series()


class Event(Shape, tag_field="kind", tag="Event"):
    metadata: _Metadata | None = None
    api_version: str | None = None
    # Added by exporters.
    cluster_name: str | None = None
    type: str | None = None
    reason: str | None = None
    event_time: Time | None = None
    series: _Series | None = None
    # core/v1
    involved_object: _Reference | None = None
    message: str | None = None
    source: _Source | None = None
    reporting_component: str | None = None
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    count: Int32 | None = None
    # events.k8s.io/v1
    regarding: _Reference | None = None
    note: str | None = None
    deprecated_source: _Source | None = None
    reporting_controller: str | None = None
    deprecated_first_timestamp: Time | None = None
    deprecated_last_timestamp: Time | None = None
    deprecated_count: Int32 | None = None

    def record(self, cluster: str, seen_at: datetime | None, deleted: bool) -> EventRecord:
        """An event's deletion is only its expiry, so `deleted` is not kept."""
        meta, series = self.metadata or _NO_METADATA, self.series or _NO_SERIES
        about = self.involved_object or self.regarding or _NO_REFERENCE
        last = series.last_observed_time or self.last_timestamp or self.deprecated_last_timestamp
        first = self.event_time or self.first_timestamp or self.deprecated_first_timestamp
        if first is None or first.year == 1:
            first = meta.creation_timestamp or last or seen_at
        if first is None:
            raise ValueError("it has no time")
        record = EventRecord(cluster=cluster, uid=meta.uid or "", first_seen=first, last_seen=first)
        if last and last > first:
            record.last_seen = last
        record.name = about.name or None
        record.namespace = about.namespace or (meta.namespace if about.kind == "Pod" else None)
        record.resource_version = meta.resource_version
        record.created_at = meta.creation_timestamp
        record.seen_at = seen_at
        record.reason = reason = redact_message(self.reason or "")
        record.kind = (
            about.kind if about.kind == "Pod" else subject_kind(about.kind, about.api_version, reason)
        )
        # The kubelet gives a node's name as its uid.
        record.object_uid = about.uid if about.uid and about.uid != about.name else None
        record.warning = self.type == "Warning"
        message = self.message or self.note or ""
        record.message = redact_tail(message) if reason == CONTAINER_LOG else redact_message(message)
        source = self.source or self.deprecated_source
        component = source.component if source else None
        record.component = component or self.reporting_component or self.reporting_controller or None
        record.count = series.count or self.count or self.deprecated_count or 1
        if not meta.uid:
            record.uid = event_key(meta.namespace, meta.name) if meta.name else content_key(record)
        return record


def subject_kind(kind: str | None, api_version: str | None, reason: str) -> str | None:
    """The record kind of what an event is about. Kinds that share a name are kept apart."""
    if kind == "NodePool" and not api_version:
        return COREWEAVE_POOL if reason.startswith("CW") else KARPENTER_POOL
    if kind in ("NodePool", "Workload") and api_version:
        known = find_kind(kind, api_version)
        return known.name if known else f"{kind}.{api_version.partition('/')[0]}"
    return kind or None


def event_key(*parts: object) -> str:
    """A stand-in for an event's uid, the same whenever the same event is read."""
    text = "\0".join(map(str, parts))
    return "~event/" + hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def content_key(event: EventRecord) -> str:
    """The key of an event that has no name: what a recorder keeps the same across its updates."""
    return event_key(event.kind, event.namespace, event.name, event.reason, event.message, event.first_seen)
