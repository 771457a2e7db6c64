"""Tells what one JSON value is, and hands it to the code that knows it."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC
from typing import Any

import msgspec
from msgspec import Raw, field

from whypending.ingest import kinds
from whypending.ingest.codec import decode_record
from whypending.ingest.decoding import decode_object
from whypending.ingest.decoding.dispatch import UNREADABLE, describe_fault
from whypending.ingest.decoding.shapes import Time
from whypending.ingest.readers import limits
from whypending.ingest.readers.exports import aks, gke, otel
from whypending.ingest.readers.reading import Reading
from whypending.model.records import AUTOSCALER_STATUS, Record, Rejected

# The members that hold a list's items, a bundle's or Azure's records, and log entries.
LIST_KEYS = frozenset({"items", "records", "entries", "resourceLogs"})

_RECORD_TAG = re.compile(r"[a-z_]+\.v\d+")
_MOST_WRAPPINGS = 5
_BUNDLE_VERSION = 1
_NONE = Raw()


class _Head(msgspec.Struct, rename="camel", gc=False):
    """The members that tell one format from another."""

    kind: Any = None
    api_version: Any = None
    type: Any = None
    cluster_name: Any = None
    metadata: Raw = _NONE
    spec: Raw = _NONE
    status: Raw = _NONE
    data: Raw = _NONE
    involved_object: Raw = _NONE
    regarding: Raw = _NONE
    # A watch record, and what log shippers wrap an event in.
    object: Raw = _NONE
    event: Raw = _NONE
    source_document: Raw = field(default=_NONE, name="_source")
    body: Raw = _NONE
    # Exports.
    json_payload: Raw = _NONE
    text_payload: Raw = _NONE
    scope_logs: Raw = _NONE
    tables: Raw = _NONE
    aks_reason: Raw = field(default=_NONE, name="Reason")
    aks_message: Raw = field(default=_NONE, name="Message")
    # A line of a log.
    message: Raw = _NONE
    msg: Raw = _NONE
    # Lists.
    items: Raw = _NONE
    records: Raw = _NONE
    entries: Raw = _NONE
    resource_logs: Raw = _NONE


_HEAD = msgspec.json.Decoder(_Head)
_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_ELEMENTS = msgspec.json.Decoder(list[Raw] | None)


def _members(raw: bytes | Raw) -> dict[str, Raw]:
    try:
        return _MEMBERS.decode(raw)
    except UNREADABLE:
        return {}


def _value(members: Mapping[str, Raw], key: str, expected: Any = str) -> Any:
    try:
        return msgspec.json.decode(members.get(key, _NONE), type=expected)
    except UNREADABLE:
        return None


class Documents:
    def __init__(self, reading: Reading, on_message: Callable[[str], None] | None = None) -> None:
        """`on_message` takes an object that is a line of some program's log."""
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

    def read(
        self, raw: bytes, where: str, within: "Items | None" = None, named: object = None
    ) -> list[Record]:
        try:
            head = _HEAD.decode(raw)
        except msgspec.ValidationError:
            if raw.lstrip()[:1] == b"[":
                return self._list({"items": Raw(raw)}, where)
            self.reading.skip("JSON value that is no object")
            return []
        except UNREADABLE as error:
            if within:
                within.cut_short()
            problem = limits.NESTED_TOO_DEEPLY if isinstance(error, RecursionError) else describe_fault(error)
            return [self.reading.reject(where, problem)]
        return self._route(raw, head, where, within, named)

    def _route(
        self, raw: bytes, head: _Head, where: str, within: "Items | None", named: object
    ) -> list[Record]:
        if isinstance(head.type, str) and _RECORD_TAG.fullmatch(head.type):
            self.reading.structured = True
            return [decode_record(raw, self.reading.source, where)]
        if head.items or head.records or head.entries or head.resource_logs:
            return self._list(_members(raw), where)
        named = head.cluster_name or named
        if kind := head.kind if isinstance(head.kind, str) and head.kind else _guess_kind(head, within):
            return self._object(raw, head, kind, where, within, named)
        if self._wrappings >= _MOST_WRAPPINGS:
            return [self.reading.reject(where, f"wrapped more than the limit of {_MOST_WRAPPINGS} times")]
        self._wrappings += 1
        try:
            return self._unwrap(raw, head, where, named)
        except UNREADABLE as error:
            return [self.reading.reject(where, f"cannot read this log entry: {describe_fault(error)}")]
        finally:
            self._wrappings -= 1

    def _unwrap(self, raw: bytes, head: _Head, where: str, named: object) -> list[Record]:
        if head.object and isinstance(head.type, str):
            return self._change(head, where, named)
        if head.json_payload or head.text_payload:
            entry = gke.parse_entry(raw)
            if entry.is_event():
                return self._stream([(entry.event(), entry.cluster())], where)
            return self._visibility.read(entry)
        if head.scope_logs:
            return self._stream(otel.objects(raw), where)
        if head.aks_reason and head.aks_message:
            return [aks.read_row(msgspec.json.decode(raw), self.reading, where)]
        if head.tables:
            return [aks.read_row(row, self.reading, where) for row in aks.table_rows(raw)]
        for inner in (head.event, head.source_document, head.body, head.data):
            if bytes(inner)[:1] == b"{":
                return self.read(bytes(inner), where, None, named)
        if self._on_message and (head.message or head.msg):
            self._on_message(msgspec.json.format(raw, indent=0).decode(errors="replace") + "\n")
        else:
            self.reading.skip("JSON object of no known kind")
        return []

    def _stream(self, objects: list[tuple[Any, object]], where: str) -> list[Record]:
        items = Items(self, {})
        records = [
            record
            for each, named in objects
            for record in self.read(msgspec.json.encode(each), where, items, named)
        ]
        items.finish()
        return records

    def _change(self, head: _Head, where: str, named: object) -> list[Record]:
        if head.type in ("BOOKMARK", "ERROR"):
            self.reading.skip(f"watch {head.type}")
            if head.type == "ERROR":
                self.reading.warn(f"the watch reported an error at {where}, so later changes may be missing.")
            return []
        items = Items(self, {}, deleted=head.type == "DELETED")
        records = self.read(bytes(head.object), where, items, named)
        items.finish()
        return records

    def _list(self, members: dict[str, Raw], where: str) -> list[Record]:
        key = min(LIST_KEYS & members.keys(), default="items")
        if self._wrappings >= _MOST_WRAPPINGS:
            return [self.reading.reject(where, f"lists nest more than the limit of {_MOST_WRAPPINGS} times")]
        try:
            elements = _ELEMENTS.decode(members.get(key, _NONE)) or []
        except UNREADABLE:
            return [self.reading.reject(where, f"`{key}` is not a list")]
        items = Items(self, members, key)
        self._wrappings += 1
        records = [record for element in elements for record in items.read(bytes(element), where)]
        self._wrappings -= 1
        items.finish()
        items.describe(members)
        return records

    def _object(
        self, raw: bytes, head: _Head, kind: str, where: str, within: "Items | None", named: object
    ) -> list[Record]:
        reading = self.reading
        version = head.api_version if isinstance(head.api_version, str) else None
        known = kinds.find_kind(kind, version or (within.api_version if within and not head.kind else None))
        if known is None or known.object_name not in (None, known.object_name and _name(head)):
            reading.skip(kind)
            return []
        cluster = reading.cluster(named)
        if not raw.isascii():
            raw = raw.decode(errors="replace").encode()
        records = decode_object(raw, known.name, cluster, deleted=bool(within and within.deleted))
        if not records:
            reading.skip(kind)
        elif isinstance(fault := records[0], Rejected):
            fault.source, fault.position = reading.source, f"{where}, {fault.position}"
            if known.name == "Node":
                reading.saw_gap(cluster, known.name)
        else:
            reading.structured = True
            if within:
                within.seen.add((cluster, known.name))
            else:
                reading.saw_lone(cluster, known.name)
        return records


def _name(head: _Head) -> str | None:
    name: str | None = _value(_members(head.metadata), "name")
    return name


def _guess_kind(head: _Head, within: "Items | None") -> str | None:
    """The kind of an object that does not say, as the API server's lists and some exporters leave it."""
    if head.involved_object or head.regarding:
        return "Event"
    if not head.metadata:
        return None
    if within and within.kind:
        return within.kind
    if "containers" in _members(head.spec):
        return "Pod"
    if _members(head.status).keys() & {"nodeInfo", "allocatable"}:
        return "Node"
    if _name(head) == kinds.AUTOSCALER_CONFIG_MAP:
        return "ConfigMap"
    return None


class Items:
    """The elements of one list or stream, and what they show to have been listed."""

    def __init__(
        self, documents: Documents, members: Mapping[str, Raw], key: str = "items", deleted: bool = False
    ) -> None:
        self.seen: set[tuple[str, str]] = set()
        self.deleted = deleted
        self.kind, self.api_version = _item_kind(members)
        self._documents = documents
        self._key = key
        self._count = 0
        self._whole = True

    def read(self, raw: bytes, where: str) -> list[Record]:
        self._count += 1
        return self._documents.read(raw, f"{where}, item {self._count}", self)

    def cut_short(self) -> None:
        self._whole = False
        self.finish()

    def finish(self) -> None:
        reading = self._documents.reading
        for cluster, kind in self.seen:
            (reading.saw_list if self._whole else reading.saw_gap)(cluster, kind)

    def describe(self, members: Mapping[str, Raw]) -> None:
        """Takes in the list's other members, some of which come after its items."""
        reading = self._documents.reading
        if "bundle" in members:
            _describe_bundle(members, reading)
        if _value(_members(members.get("metadata", _NONE)), "continue"):
            reading.warn("this is one page of a longer list.")
            self.cut_short()
        if self._count or not self._whole or self._key != "items":
            return
        kind, version = _item_kind(members)
        known = kinds.find_kind(kind, version) if kind else None
        if known or _value(members, "kind") == "List":
            reading.structured = True
            cluster = reading.cluster()
            if known and known.name != AUTOSCALER_STATUS:
                reading.saw_list(cluster, known.name)


def _item_kind(members: Mapping[str, Raw]) -> tuple[str | None, str | None]:
    if not members:
        return None, None
    kind, version = (_value(members, "kind") or "").removesuffix("List"), _value(members, "apiVersion")
    if kind:
        return kind, version
    plural = (_value(_members(members.get("metadata", _NONE)), "selfLink") or "").rpartition("/")[2]
    return next((each.kind for each in kinds.KINDS if each.plural == plural), None), None


def _describe_bundle(members: Mapping[str, Raw], reading: Reading) -> None:
    reading.structured = True
    if _value(members, "bundle", int) != _BUNDLE_VERSION:
        reading.warn("this bundle is from a newer version; upgrade whypending if its answer looks wrong.")
    if now := _value(members, "now", Time):
        with suppress(OverflowError):
            reading.stated_now = max(now.astimezone(UTC), reading.stated_now or now)
