"""Events, from both APIs (core/v1 and events.k8s.io/v1), with old-style counts or new-style series."""

import hashlib
from datetime import UTC, datetime

from whypending.ingest.decoding.shapes import Int32, Shape, Time, in_utc
from whypending.ingest.redaction import redact_message, redact_tail
from whypending.model.kinds import find_kind
from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL, EventRecord

CONTAINER_LOG = "ContainerLog"
# The uid prefix for a line of text that may be any program's output, and not a Kubernetes event at all.
LINE_KEY = "~line/"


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
        reason, message = redact_message(self.reason or ""), self.message or self.note or ""
        source = self.source or self.deprecated_source
        is_pod = about.kind == "Pod"
        # CPython is slow to make a call with more than 15 keywords, so the rarer fields are assigned
        # afterwards.
        record = EventRecord(
            cluster=cluster,
            uid=meta.uid or "",
            name=about.name or None,
            namespace=about.namespace or (meta.namespace if is_pod else None),
            resource_version=meta.resource_version,
            created_at=meta.creation_timestamp,
            kind="Pod" if is_pod else subject_kind(about.kind, about.api_version, reason),
            # The kubelet gives a node's name as its uid.
            object_uid=about.uid if about.uid and about.uid != about.name else None,
            warning=self.type == "Warning",
            reason=reason,
            message=redact_tail(message) if reason == CONTAINER_LOG else redact_message(message),
            component=(source and source.component)
            or self.reporting_component
            or self.reporting_controller
            or None,
            first_seen=first,
            last_seen=last if last and last > first else first,
            count=series.count or self.count or self.deprecated_count or 1,
        )
        if not first.tzinfo is record.last_seen.tzinfo is (record.created_at or first).tzinfo is UTC:
            in_utc(record)
        if seen_at:
            record.seen_at = seen_at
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


def event_key(*parts: object, prefix: str = "~event/") -> str:
    """A stand-in for an event's uid, the same whenever the same event is read."""
    text = "\0".join(map(str, parts))
    return prefix + hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def content_key(event: EventRecord) -> str:
    """A uid for an event with no name, from the fields that stay the same when the event is updated."""
    return event_key(event.kind, event.namespace, event.name, event.reason, event.message, event.first_seen)
