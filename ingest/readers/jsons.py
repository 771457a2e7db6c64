"""JSON in bounded memory: lines, concatenated values, and lists of any length."""

import io
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

import msgspec

from whypending.ingest.codec import decode_records
from whypending.ingest.decoding.dispatch import UNREADABLE
from whypending.ingest.decoding.events import Event
from whypending.ingest.decoding.nodes import Node
from whypending.ingest.decoding.pods import Pod
from whypending.ingest.readers import limits
from whypending.ingest.readers.documents import LIST_KEYS, Documents
from whypending.ingest.readers.items import Items, items_under
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.scanning import DamageError, Scanner
from whypending.ingest.readers.sources import Stream
from whypending.model.records import EventRecord, Record, Rejected

OPENING = re.compile(rb'\{\s*+(?:["}]|\Z)|\[\s*+(?:\{\s*+"|\]|\Z)')
_OWN_RECORD = re.compile(rb'\{"type":"[a-z]+\.v\d+"')
START_MISSING = "the start of this JSON is missing"
LOG_START = "==== START logs for "
LOG_END = "==== END logs for "
# A longer line is read member by member.
_LONGEST_LINE = limits.MIB // 4
_CORE_VERSIONS = frozenset({None, "v1", "events.k8s.io/v1"})
_CHANGES = frozenset({"ADDED", "MODIFIED", "DELETED"})
# Room for a cluster's name and the type of change, ahead of the object.
_CHANGE_HEAD = 200

# Takes a line that is not Kubernetes JSON.
TextSink = Callable[[str], None]


class _Change(msgspec.Struct, rename="camel", gc=False):
    type: str
    object: Pod | Node | Event
    cluster_name: str | None = None


_CHANGE = msgspec.json.Decoder(_Change)


def _is_json(value: bytes) -> bool:
    try:
        msgspec.json.decode(value, type=msgspec.Raw)
    except UNREADABLE:
        return False
    return True


class JsonReader:
    """Reads one stream. Lines between the values, such as prompts and logs, go to `on_text`."""

    def __init__(self, stream: Stream, reading: Reading, on_text: TextSink, first_line: int = 1) -> None:
        self._scanner = Scanner(stream, first_line)
        self._reading = reading
        self._documents = Documents(reading, on_text)
        self._on_text = on_text
        # The last buffer that turned out to hold more than our own records, so the fast path is not tried on
        # it again.
        self._mixed_buffer = b""

    def read(self) -> Iterator[list[Record]]:
        scanner = self._scanner
        while scanner.peek():
            if not OPENING.match(scanner.buffer, scanner.position):
                yield self._text()
                continue
            if records := self._own_records() or self._changes():
                yield records
                continue
            where = f"line {scanner.line_number()}"
            try:
                yield from self._value(where)
            except DamageError as damage:
                yield [self._reading.reject(where, str(damage))]
                self._skip_damage()

    def _own_records(self) -> list[Record]:
        scanner = self._scanner
        if scanner.buffer is self._mixed_buffer or not _OWN_RECORD.match(scanner.buffer, scanner.position):
            return []
        end = scanner.buffer.rfind(b"\n") + 1
        records = decode_records(scanner.buffer[scanner.position : end], "", "")
        if not records or Rejected in map(type, records):
            self._mixed_buffer = scanner.buffer
            return []
        scanner.position = end
        return self._reading.own_records(records)

    def _changes(self) -> list[Record]:
        """A fast path for a run of watch records of pods, nodes and events, which decodes each line only
        once."""
        scanner, reading = self._scanner, self._reading
        if scanner.buffer.find(b'"object"', scanner.position, scanner.position + _CHANGE_HEAD) < 0:
            return []
        if scanner.buffer.find(b"\n", scanner.position, scanner.position + _LONGEST_LINE) < 0:
            return []
        lines = io.BytesIO(scanner.buffer)
        lines.seek(scanner.position)
        records: list[Record] = []
        clusters: dict[tuple[type, str | None], str] = {}
        decode, size = _CHANGE.decode, 0
        with suppress(*UNREADABLE):
            for line in lines:
                change = decode(line)
                shape = change.object
                if change.type not in _CHANGES or shape.api_version not in _CORE_VERSIONS:
                    break
                if not (cluster := clusters.get(watch := (type(shape), change.cluster_name))):
                    cluster = clusters[watch] = reading.cluster(change.cluster_name)
                    reading.saw_stream(cluster, type(shape).__name__)
                records.append(record := shape.record(cluster, None, change.type == "DELETED"))
                if not isinstance(record, EventRecord):
                    reading.presence.add(record)
                size += len(line)
        scanner.position += size
        reading.structured |= bool(records)
        return records

    def _value(self, where: str) -> Iterator[list[Record]]:
        scanner = self._scanner
        if scanner.take(b"["):
            yield from self._elements(Items(self._reading))
            return
        start = scanner.position
        line_end = scanner.buffer.find(b"\n", start, start + _LONGEST_LINE)
        line = scanner.buffer[start:line_end] if line_end > 0 else b""
        if line.rstrip().endswith(b"}") and (records := self._documents.try_read(line, where)) is not None:
            scanner.position = line_end
            yield records
        elif len(line.strip()) > 1 and scanner.buffer.startswith(b"\n{", line_end):
            # This is one line of JSON Lines. Read it alone, so that damage in it does not swallow the next
            # lines.
            inner = Stream(self._reading.source, io.BytesIO(line).read)
            yield from JsonReader(inner, self._reading, self._on_text, scanner.line_number()).read()
            scanner.position = line_end
        else:
            yield from self._object(where)

    def _object(self, where: str) -> Iterator[list[Record]]:
        """An object member by member, so that a list within it is never held whole."""
        scanner = self._scanner
        members: dict[str, msgspec.Raw] = {}
        items: Items | None = None
        size = 0
        scanner.take(b"{")
        try:
            while not scanner.take(b"}"):
                key = self._key()
                if key in LIST_KEYS and scanner.take(b"["):
                    items = items_under(key, self._reading, members)
                    yield from self._elements(items)
                    continue
                members[key] = msgspec.Raw(scanner.take_value())
                size += len(key) + len(members[key]) + 4
                if size > limits.MAX_RECORD_BYTES:
                    raise DamageError(limits.RECORD_TOO_LARGE)
        except DamageError:
            # The `continue` token comes after the items, so the list may be only one page. Treat it as
            # incomplete.
            if items:
                items.cut_short()
            raise
        if items is None:
            yield self._documents.read(msgspec.json.encode(members), where)
        else:
            items.describe(members)

    def _key(self) -> str:
        scanner = self._scanner
        key = scanner.take_value() if scanner.peek() == b'"' else None
        if key is None or not scanner.take(b":"):
            raise DamageError("the JSON is malformed or cut short")
        return key[1:-1].decode(errors="replace")

    def _elements(self, items: Items) -> Generator[list[Record], None, None]:
        scanner = self._scanner
        # The indentation and brace that begin each element, if each starts a line. Used to resume after
        # damage.
        opening = None
        while not scanner.take(b"]"):
            where = f"line {scanner.line_number()}"
            opening = opening or scanner.opening_of_line()
            try:
                yield self._element(items, where, opening)
            except DamageError as damage:
                items.cut_short()
                if not (opening and scanner.skip_to_line(opening)):
                    raise
                yield [self._reading.reject(items.next_position(where), str(damage))]
        items.finish()

    def _element(self, items: Items, where: str, opening: bytes | None) -> list[Record]:
        scanner = self._scanner
        value = scanner.take_value()
        if opening and b"\n" + opening in value and not _is_json(value):
            # The value has lost a closing bracket, and has swallowed the elements after it.
            scanner.position -= len(value)
            raise DamageError("the JSON is malformed")
        return self._documents.read_item(value, where, items)

    def _skip_damage(self) -> None:
        """Goes on to the next line that is not an indented part of the damaged value."""
        scanner = self._scanner
        if not scanner.buffer.startswith(b"\n{", max(scanner.position - 1, 0)) or not scanner.position:
            scanner.take_line()
        while scanner.position < len(scanner.buffer) or scanner.fill():
            if scanner.buffer[scanner.position] not in b' \t\r\n"}]':
                return
            scanner.take_line()

    def _text(self) -> list[Record]:
        """The lines up to the next value. A container's log may hold JSON of its own."""
        scanner = self._scanner
        in_log = False
        # `peek` has skipped the line's indentation, so recover it.
        start = scanner.buffer.rfind(b"\n", max(scanner.position - 200, 0), scanner.position) + 1
        indent = scanner.buffer[start : scanner.position] if start else b""
        while True:
            number = scanner.line_number()
            line, indent = (indent + scanner.take_line()).decode(errors="replace"), b""
            in_log = line.startswith(LOG_START) or (in_log and LOG_END not in line)
            if not in_log and self._is_end_of_json(line):
                return [self._reading.reject(f"line {number}", START_MISSING)]
            self._on_text(line)
            if scanner.position >= len(scanner.buffer) and not scanner.fill():
                return []
            if not in_log and OPENING.match(scanner.buffer, scanner.position):
                return []

    def _is_end_of_json(self, line: str) -> bool:
        """Whether the line that was just taken is a value that has lost its start."""
        scanner = self._scanner
        is_among_own = self._reading.has_own_records or _OWN_RECORD.match(scanner.buffer, scanner.position)
        return line.rstrip().endswith("}") if is_among_own else line.rstrip().endswith("}}") and '":' in line
