"""Detects what one JSON value is, and passes it to the matching decoder."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, field

from whypending.ingest.cloud.replies import read_reply
from whypending.ingest.codec import decode_record
from whypending.ingest.decoding import decode_object
from whypending.ingest.decoding.dispatch import UNREADABLE, describe_fault
from whypending.ingest.readers import excerpts, go_names, limits
from whypending.ingest.readers.endpoints import endpoints_as_slice
from whypending.ingest.readers.exports import aks, gke, otel
from whypending.ingest.readers.items import Items, PulledItems, items_under
from whypending.ingest.readers.members import ABSENT, members_of, value_of
from whypending.ingest.readers.presence import Object
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.signs import kind_by_signs
from whypending.model import kinds
from whypending.model.records import Record, Rejected

# The members that hold a list's items, a bundle's or Azure's records, and log entries.
LIST_KEYS = frozenset({"items", "records", "entries", "resourceLogs", "Items"})

_RECORD_TAG = re.compile(r"[a-z_]+\.v\d+")
_MOST_WRAPPINGS = 5


class _Head(msgspec.Struct, rename="camel", gc=False):
    """The members that tell one format from another."""

    kind: Any = None
    api_version: Any = None
    type: Any = None
    cluster_name: Any = None
    metadata: Raw = ABSENT
    spec: Raw = ABSENT
    status: Raw = ABSENT
    data: Raw = ABSENT
    involved_object: Raw = ABSENT
    regarding: Raw = ABSENT
    # A watch record, and what log shippers wrap an event in.
    object: Raw = ABSENT
    event: Raw = ABSENT
    source_document: Raw = field(default=ABSENT, name="_source")
    body: Raw = ABSENT
    # Exports.
    json_payload: Raw = ABSENT
    text_payload: Raw = ABSENT
    scope_logs: Raw = ABSENT
    tables: Raw = ABSENT
    aks_reason: Raw = field(default=ABSENT, name="Reason")
    aks_message: Raw = field(default=ABSENT, name="Message")
    # With Go's field names.
    go_object: Raw = field(default=ABSENT, name="InvolvedObject")
    go_spec: Raw = field(default=ABSENT, name="Spec")
    go_items: Raw = field(default=ABSENT, name="Items")
    # A line of a log.
    message: Raw = ABSENT
    msg: Raw = ABSENT
    error: Raw = ABSENT
    # Lists.
    items: Raw = ABSENT
    records: Raw = ABSENT
    entries: Raw = ABSENT
    resource_logs: Raw = ABSENT


_HEAD = msgspec.json.Decoder(_Head)
_ELEMENTS = msgspec.json.Decoder(list[Raw] | None)


class Documents:
    def __init__(self, reading: Reading, on_message: Callable[[str], None] | None = None) -> None:
        """`on_message` receives each object that is a line of some program's log, or a fragment of an
        object."""
        self.reading = reading
        self._on_message = on_message
        self._visibility = gke.VisibilityLog.of(reading)
        self._wrappings = 0

    def try_read(self, raw: bytes, where: str) -> list[Record] | None:
        """The records in a value, or `None` if it is not one whole JSON object."""
        try:
            head = _HEAD.decode(raw)
        except UNREADABLE:
            return None
        return self._route(raw, head, where, None, None)

    def read(self, raw: bytes, where: str, within: Items | None = None, named: object = None) -> list[Record]:
        try:
            head = _HEAD.decode(raw)
        except msgspec.ValidationError:
            if raw.lstrip()[:1] == b"[":
                return self._list({"items": Raw(raw)}, where)
            if within:
                within.saw_unknown()
            self.reading.skip("JSON value that is no object")
            return []
        except UNREADABLE as error:
            if within:
                within.cut_short()
            problem = limits.NESTED_TOO_DEEPLY if isinstance(error, RecursionError) else describe_fault(error)
            return [self.reading.reject(where, problem, named)]
        return self._route(raw, head, where, within, named)

    def read_item(self, raw: bytes, where: str, items: Items) -> list[Record]:
        return self.read(raw, items.next_position(where), items)

    def _route(
        self, raw: bytes, head: _Head, where: str, within: Items | None, named: object
    ) -> list[Record]:
        if isinstance(head.type, str) and _RECORD_TAG.fullmatch(head.type):
            return self.reading.own_records([decode_record(raw, self.reading.source, where)])
        if head.items or head.records or head.entries or head.resource_logs or head.go_items:
            return self._list(members_of(raw), where)
        named = head.cluster_name or named
        if head.go_object or head.go_spec:
            return self._go_object(raw, where, within, named)
        # Google's replies have kinds too, such as `compute#operation`.
        is_named = isinstance(head.kind, str) and head.kind and "#" not in head.kind
        if kind := head.kind if is_named else _guess_kind(head, within):
            return self._object(raw, head, kind, where, within, named)
        if within:
            within.saw_unknown()
        if self._wrappings >= _MOST_WRAPPINGS:
            return [self.reading.reject(where, f"wrapped more than the limit of {_MOST_WRAPPINGS} times")]
        self._wrappings += 1
        try:
            return self._unwrap(raw, head, where, named, within.seen_at if within else None)
        except UNREADABLE as error:
            return [self._unreadable_entry(where, error, gke.cluster_of(raw) or named)]
        finally:
            self._wrappings -= 1

    def _go_object(self, raw: bytes, where: str, within: Items | None, named: object) -> list[Record]:
        try:
            renamed = go_names.with_api_names(raw)
        except UNREADABLE as error:
            if within:
                within.saw_unknown()
            return [self.reading.reject(where, describe_fault(error), named)]
        return self.read(renamed, where, within, named)

    def _unreadable_entry(self, where: str, error: Exception, named: object) -> Rejected:
        return self.reading.reject(where, f"cannot read this log entry: {describe_fault(error)}", named)

    def _unwrap(
        self, raw: bytes, head: _Head, where: str, named: object, seen_at: datetime | None
    ) -> list[Record]:
        if head.object and isinstance(head.type, str):
            return self._change(head, where, named, seen_at)
        if head.json_payload or head.text_payload:
            entry = gke.parse_entry(raw)
            if self._on_message and entry.text_payload and b"serialconsole.googleapis.com" in raw:
                self._on_message(entry.text_payload.rstrip() + "\n")
                return []
            if entry.is_event():
                return self._exported(entry.event(), where, entry.cluster(), Items(self.reading))
            return self._visibility.read(entry)
        if head.scope_logs:
            return self._collected(raw, where)
        if head.aks_reason and head.aks_message:
            return [aks.read_row(msgspec.json.decode(raw), self.reading, where)]
        if head.tables:
            return aks.read_tables(raw, self.reading, where)
        for inner in (head.event, head.source_document, head.body, head.data):
            if bytes(inner)[:1] == b"{":
                return self.read(bytes(inner), where, None, named)
        if self._read_reply(value := msgspec.json.decode(raw)):
            return []
        if self._on_message and (head.message or head.msg or head.error or excerpts.as_object(value)):
            self._on_message(msgspec.json.format(raw, indent=0).decode(errors="replace") + "\n")
        else:
            self.reading.skip("JSON object of no known kind")
        return []

    def _read_reply(self, value: object) -> bool:
        if (statements := read_reply(value, self.reading.catalogue)) is not None:
            self.reading.add_statements(statements)
        return statements is not None

    def _exported(self, value: object, where: str, named: object, items: Items) -> list[Record]:
        records = self.read(msgspec.json.encode(value), where, items, named)
        items.finish()
        return records

    def _collected(self, raw: bytes, where: str) -> list[Record]:
        records: list[Record] = []
        entries = otel.entries(raw)
        self.reading.clock.note(entry.seen_at for entry in entries)
        for number, entry in enumerate(entries, 1):
            position = f"{where}, log record {number}"
            if isinstance(entry.value, Exception):
                records.append(self._unreadable_entry(position, entry.value, entry.cluster))
                continue
            items = (PulledItems if entry.is_pulled else Items)(self.reading, seen_at=entry.seen_at)
            records += self._exported(entry.value, position, entry.cluster, items)
        return records

    def _change(self, head: _Head, where: str, named: object, seen_at: datetime | None) -> list[Record]:
        if head.type in ("BOOKMARK", "ERROR"):
            self.reading.skip(f"watch {head.type}")
            if head.type == "ERROR":
                self.reading.saw_damage()
                self.reading.warn(f"the watch reported an error at {where}, so later changes may be missing.")
            return []
        items = Items(self.reading, deleted=head.type == "DELETED", seen_at=seen_at)
        records = self.read(bytes(head.object), where, items, named)
        items.finish()
        return records

    def _list(self, members: dict[str, Raw], where: str) -> list[Record]:
        key = min(LIST_KEYS & members.keys(), default="items")
        if self._wrappings >= _MOST_WRAPPINGS:
            return [self.reading.reject(where, f"lists nest more than the limit of {_MOST_WRAPPINGS} times")]
        try:
            elements = _ELEMENTS.decode(members.get(key, ABSENT)) or []
        except UNREADABLE:
            return [self.reading.reject(where, f"`{key}` is not a list")]
        items = items_under(key, self.reading, members)
        self._wrappings += 1
        records = [record for element in elements for record in self.read_item(bytes(element), where, items)]
        self._wrappings -= 1
        items.finish()
        items.describe(members)
        return records

    def _object(
        self, raw: bytes, head: _Head, kind: str, where: str, within: Items | None, named: object
    ) -> list[Record]:
        reading = self.reading
        if kind == "Endpoints" and reading.tally.is_preview and (same := endpoints_as_slice(raw)):
            return self.read(same, where, None, named)
        version = head.api_version if isinstance(head.api_version, str) else None
        known = kinds.find_kind(kind, version or (within.api_version if within and not head.kind else None))
        # A guessed kind may already include its API group, as the two kinds of NodePool do.
        known = known or (kinds.BY_NAME.get(kind) if "." in kind else None)
        if known is None or known.object_name not in (None, known.object_name and _name(head)):
            reading.skip(kind)
            return []
        cluster = reading.cluster(named)
        seen_at, deleted = (within.seen_at, within.deleted) if within else (None, False)
        records = decode_object(raw, known.name, cluster, seen_at, deleted)
        if not records:
            reading.skip(kind)
        elif isinstance(fault := records[0], Rejected):
            fault.source, fault.position = reading.source, f"{where}, {fault.position}"
            reading.saw_gap(cluster, known.name)
            if within:
                within.saw_rejected(cluster, known.name)
        else:
            reading.structured = True
            if within:
                within.add(cluster, known.name, records[0])
            else:
                reading.saw_lone(cluster, known.name)
                if isinstance(records[0], Object):
                    reading.presence.add(records[0])
        return records


def _name(head: _Head) -> str | None:
    name: str | None = value_of(members_of(head.metadata), "name")
    return name


def _guess_kind(head: _Head, within: Items | None) -> str | None:
    """The kind of an object with no `kind` field, which the API server's lists and some exporters omit."""
    if head.involved_object or head.regarding:
        return "Event"
    if not head.metadata:
        return None
    if within and within.kind:
        return within.kind
    # With neither a name nor a uid, this is only a fragment of an object.
    if not (_name(head) or "uid" in members_of(head.metadata)):
        return None
    with suppress(*UNREADABLE):
        parts = {"spec": head.spec, "status": head.status}
        if kind := kind_by_signs({key: msgspec.json.decode(part) for key, part in parts.items() if part}):
            return kind
    if "allocatable" in members_of(head.status):
        return "Node"
    if _name(head) == kinds.AUTOSCALER_CONFIG_MAP:
        return "ConfigMap"
    return None
