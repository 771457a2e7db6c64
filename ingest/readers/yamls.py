"""YAML in bounded memory: each document, and each item of a list, is parsed alone."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from whypending.ingest.decoding.yamls import YamlLoader
from whypending.ingest.readers import limits
from whypending.ingest.readers.documents import Documents
from whypending.ingest.readers.items import Items, ListItems
from whypending.ingest.readers.reading import Reading
from whypending.model.errors import InputError
from whypending.model.records import NodeRecord, PodRecord, Record, Rejected

_BOUNDARY = re.compile(r"(?:---|\.\.\.)(?:\s|$)")
_TOP_KEY = re.compile(r"([A-Za-z]+):(?:\s|$)")
_ITEM = re.compile(r"( *)-(?:\s|$)")
_CUT_SHORT = "the YAML is cut short here; what came before was read"
_LIST_CUT_SHORT = "the list is cut short here, so later items are missing"
_INCOMPLETE = "a condition of this object has no type: the YAML is cut short, or has lost its indentation"


class YamlReader:
    def __init__(self, reading: Reading, *, is_abridged: bool = False) -> None:
        """`is_abridged` says that someone has cut lines out."""
        self._is_abridged = is_abridged
        self._reading = reading
        self._documents = Documents(reading)
        self._loader = YamlLoader()
        self._reset()

    def _reset(self) -> None:
        # The document's lines, less the items of its list.
        self._lines: list[str] = []
        self._keys: set[str] = set()
        self._items: Items | None = None
        self._item: list[str] = []
        self._item_indent: str | None = None
        self._in_items = self._is_last_item_cut = False
        self._start = self._item_start = self._last_line = self._size = 0

    def read(self, lines: Iterable[str], first_line: int = 1) -> Iterator[list[Record]]:
        for number, line in enumerate(lines, first_line):
            line = line.rstrip("\r\n")
            key = _TOP_KEY.match(line)
            # Outputs that were appended to one file have no `---` between them.
            if _BOUNDARY.match(line) or (key and key[1] in self._keys):
                yield self._end_document()
                if not key:
                    continue
            if key:
                yield self._end_item()
                self._keys.add(key[1])
                self._in_items = False
            yield self._add(line, number)
        yield self._end_document()

    def _add(self, line: str, number: int) -> list[Record]:
        records: list[Record] = []
        item = _ITEM.match(line)
        self._last_line = number if line else self._last_line
        if line.rstrip() == "items:" or (item and not self._lines and self._items is None):
            self._items = Items(self._reading) if item else ListItems(self._reading, self._members())
            self._in_items, self._item_start = True, number
            if not item:
                return records
        if self._in_items and item and self._item_indent in (None, item[1]):
            records = self._end_item()
            self._item_indent, self._item_start, self._size = item[1], number, 0
        if self._in_items:
            self._item.append(line)
        elif self._lines or (line.strip() and not line.startswith(("#", "%"))):
            self._start = self._start or number
            self._lines.append(line)
        self._size += len(line) + 1
        if self._size > limits.MAX_RECORD_BYTES:
            raise InputError(f"{self._reading.source}, line {number}: {limits.RECORD_TOO_LARGE}.")
        return records

    def _load(self, lines: list[str], start: int) -> tuple[Any, list[Record]]:
        try:
            document = self._loader.load("\n".join(lines) + "\n")
        except InputError as error:
            raise InputError(f"{self._reading.source}, line {start}: {error}") from None
        if document.broken_at is None:
            is_damaged = not self._is_abridged and _has_broken_condition(document.value)
            return document.value, [self._reading.reject(f"line {start}", _INCOMPLETE)] if is_damaged else []
        # If only the last value is cut short, keep the rest of the object.
        if document.broken_at >= len("\n".join(lines).rstrip().split("\n")) - 1 and _has_status(
            document.value
        ):
            return document.value, [self._reading.reject(f"line {start + document.broken_at}", _CUT_SHORT)]
        return None, [
            self._reading.reject(f"line {start + document.broken_at}", "the YAML is malformed here")
        ]

    def _members(self) -> dict[str, msgspec.Raw]:
        value = self._load(self._lines, self._start)[0] if self._lines else None
        members = value.items() if isinstance(value, dict) else ()
        return {key: msgspec.Raw(msgspec.json.encode(member)) for key, member in members}

    def _end_item(self) -> list[Record]:
        lines, self._item = self._item, []
        if self._items is None or not lines:
            return []
        values, records = self._load(lines, self._item_start)
        if values is not None and not isinstance(values, list):
            records.append(self._reading.reject(f"line {self._item_start}", "`items` is not a list"))
        if records:
            self._items.cut_short()
        for value in values if isinstance(values, list) else ():
            records += self._documents.read_item(
                msgspec.json.encode(value), f"line {self._item_start}", self._items
            )
        self._is_last_item_cut = any(map(_lacks_status, records))
        self._forget_cut_fields(records)
        return records

    def _end_document(self) -> list[Record]:
        records = self._end_item()
        if self._items is not None:
            members = self._members()
            # kubectl prints `kind` after the items, so a list without one has lost its end.
            # The API server prints it first, and then only a last item with no status shows the cut.
            is_cut = isinstance(self._items, ListItems) and (
                "kind" not in members or (self._in_items and self._is_last_item_cut)
            )
            if is_cut and Rejected not in map(type, records):
                records.append(self._reading.reject(f"line {self._last_line}", _LIST_CUT_SHORT))
            if is_cut or self._is_abridged:
                self._items.cut_short()
            self._items.finish()
            self._items.describe(members)
        elif self._lines:
            value, records = self._load(self._lines, self._start)
            if value is not None:
                records += self._documents.read(msgspec.json.encode(value), f"line {self._start}")
                if len(records) == 1 and _lacks_status(records[0]) and not self._is_abridged:
                    self._reading.warn(f"the object at line {self._start} has no status. Is it cut short?")
                self._forget_cut_fields(records)
        self._reset()
        return records

    def _forget_cut_fields(self, records: list[Record]) -> None:
        """Mark empty fields as unknown in an object that looks cut short.

        YAML cut between lines still parses.
        """
        for record in records:
            if isinstance(record, PodRecord) and (
                self._is_abridged or (record.created_at and not record.phase)
            ):
                record.selector, record.affinity = record.selector or None, record.affinity or None
                record.tolerations = record.tolerations or None
            elif isinstance(record, NodeRecord) and (self._is_abridged or record.cpu is None):
                record.taints = record.taints or None


def _lacks_status(record: Record) -> bool:
    """Whether this pod or node came from the API server, as its creation time shows, and yet has no
    status."""
    if isinstance(record, PodRecord):
        return bool(record.created_at) and not record.phase and record.scheduled is None
    return isinstance(record, NodeRecord) and bool(record.created_at) and record.cpu is None


def _object_in(value: Any) -> dict[str, Any]:
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def _has_status(value: Any) -> bool:
    return "status" in _object_in(value)


def _has_broken_condition(value: Any) -> bool:
    conditions = _object_in(_object_in(value).get("status")).get("conditions")
    return isinstance(conditions, list) and any("type" not in _object_in(each) for each in conditions)
