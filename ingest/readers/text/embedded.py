"""Reads the parts of a paste that are JSON, YAML, a log dump or the autoscaler's status.

Each function returns the index of the line after its part. Those for JSON and YAML also return any objects
rebuilt from fragments, which the caller must add to the page.
"""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from whypending.ingest.decoding.autoscaler import decode_status
from whypending.ingest.decoding.dispatch import UNREADABLE
from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.readers import excerpts, limits
from whypending.ingest.readers.jsons import LOG_END, JsonReader
from whypending.ingest.readers.presence import Object
from whypending.ingest.readers.reading import Now
from whypending.ingest.readers.signs import Json, as_mapping
from whypending.ingest.readers.sources import Stream
from whypending.ingest.readers.text import blocks, logs
from whypending.ingest.readers.text.cleaning import straighten
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.fragments import parts_of, salvage
from whypending.ingest.readers.text.page import Page
from whypending.ingest.readers.text.partial import read_excerpt
from whypending.ingest.readers.text.rows import parse_row
from whypending.ingest.readers.text.sections import is_elision
from whypending.ingest.readers.text.subjects import Command, Subject
from whypending.ingest.readers.text.tabs import with_tabs_resolved
from whypending.ingest.readers.yamls import YamlReader
from whypending.model.records import Record, Rejected

_HAS_METADATA = re.compile(r"\s*+(?:- )?(?:metadata|involvedObject|regarding|items|jsonPayload):")
_HAS_KIND = re.compile(r"(?:- |  )?kind:")
_CURLY_VALUE = re.compile(": [\u2018\u201c]")


def read_dumped_log(page: Page, start: int) -> int:
    """A container's log in `cluster-info dump`, of which the tail is one event."""
    marker = blocks.LOG_START.match(page.lines[start])
    if marker is None:
        return start
    end = blocks.log_end(page.lines, start)
    lines = [text for line in page.raw[start + 1 : end] if (text := line.partition(LOG_END)[0]).strip()]
    page.reading.skip("line of a log", max(len(lines) - limits.LOG_TAIL_LINES, 0))
    if tail := "\n".join(lines[-limits.LOG_TAIL_LINES :]):
        page.drafts.append(Draft(tail, CONTAINER_LOG, subject=Subject("Pod", *marker.groups())))
    return end


def read_status(page: Page, start: int) -> int:
    end = blocks.status_end(page.lines, start)
    if end == start:
        return start
    _add_status(page, textwrap.dedent("\n".join(page.lines[start:end])), start)
    return end


def _add_status(page: Page, text: str, start: int) -> None:
    cluster = page.reading.cluster()
    fault = Rejected(cluster=cluster, source=page.reading.source, position=f"line {start + 1}", error="")

    def build(now: Now | None) -> list[Record]:
        try:
            return list(decode_status(text, cluster, now.at if now else None))
        except ValueError as error:
            fault.error = str(error)
            return [fault]

    records = build(None)
    if records[0] is fault:
        page.reading.deferred.append(build)
    else:
        page.add(records)
    page.reading.structured = True


def read_json(page: Page, start: int, command: Command) -> tuple[int, list[Object]]:
    """One value, or the run of excerpts that `jq` prints for the items of a list."""
    lines: list[str] = []
    end = start
    while end < min(len(page.raw), start + limits.MAX_BLOCK_LINES):
        first, count = end, len(lines)
        end = _read_value(page, first, lines)
        if end == first or len(lines) == count:
            break
    if not lines:
        return end, []
    objects = _excerpts(page, list(map(_decoded, lines)), command)
    if not objects:
        for line in lines:
            if not _add_entry(page, line) and not _add_messages(page, line):
                page.reading.skip("JSON object of no known kind")
    return end, objects


def _read_value(page: Page, start: int, excerpted: list[str]) -> int:
    end = blocks.json_end(page.raw, start)
    if end == start:
        return start
    count = len(excerpted)

    def on_text(line: str) -> None:
        if page.accept_bare and line.startswith("{") and excerpts.as_object(_decoded(line)):
            excerpted.append(line)
        elif line.strip() and not _add_entry(page, line):
            page.reading.skip("line of text")

    lines = page.raw if '"' in "".join(page.raw[start : start + 2]) else page.lines
    content = (f"{line}\n".encode() for line in lines[start:end])
    stream = Stream(page.reading.source, lambda _: next(content, b""))
    is_read = _add_objects(page, JsonReader(stream, page.reading, on_text, start + 1).read())
    if not is_read and len(excerpted) == count:
        _salvage(page, start, end)
    return end


def _decoded(line: str) -> object:
    with suppress(*UNREADABLE):
        return msgspec.json.decode(line)
    return None


def _add_entry(page: Page, line: str) -> bool:
    draft = logs.parse_entry(line) if page.accept_bare and line.startswith("{") else None
    if draft:
        page.drafts.append(draft)
    return draft is not None


def _add_messages(page: Page, line: str) -> bool:
    drafts = salvage(msgspec.json.format(line).split("\n"))
    page.drafts += drafts
    return bool(drafts)


def read_yaml(page: Page, start: int, command: Command) -> tuple[int, list[Object]]:
    end = blocks.yaml_end(page.lines, start, parse_row)
    lines = with_tabs_resolved(page.raw[start:end])
    lines = list(map(straighten, lines)) if any(map(_CURLY_VALUE.search, lines)) else lines
    if has_metadata := any(map(_HAS_METADATA.match, lines)):
        reader = YamlReader(page.reading, is_abridged=any(map(is_elision, lines)))
        records_before = len(page.records)
        if _add_objects(page, reader.read(_dedented(lines), start + 1)):
            return end, []
        if len(page.records) > records_before:
            _salvage(page, start, end)
            return end, []
    # An object with a `kind` that gave no record is of a kind that we skip, so it is not a fragment.
    is_skipped = has_metadata and any(map(_HAS_KIND.match, _dedented(lines)))
    may_be_excerpt = page.accept_bare and not is_skipped and len(lines) <= limits.MAX_BLOCK_LINES
    parts = parts_of(list(_dedented(lines))) if may_be_excerpt else []
    if status := next(filter(None, map(_status_in, parts)), None):
        _add_status(page, status, start)
    elif objects := _excerpts(page, parts, command):
        return end, objects
    elif lines and not _salvage(page, start, end) and not has_metadata:
        page.reading.skip("line of text", sum(bool(line.strip(" -")) for line in lines))
    return end, []


def _status_in(part: object) -> str | None:
    """The autoscaler's status, in a ConfigMap that is cut short before its name."""
    data = as_mapping(as_mapping(part).get("data", part))
    status = data.get("status")
    return status if isinstance(status, str) and blocks.starts_status(status) else None


def _excerpts(page: Page, parts: list[object], command: Command) -> list[Object]:
    """The objects rebuilt from these fragments.

    Empty if that would lose a message, which is then salvaged instead.
    """
    placed: list[Json] = []
    for part in parts:
        if body := excerpts.as_object(part):
            placed.append(body)
        elif "message" in as_mapping(part):
            return []
    asked = command.subject if command.verb == "get" else Subject(namespace=command.subject.namespace)
    found = [read_excerpt(body, asked, page.reading.cluster()) for body in excerpts.joined(placed)]
    objects = [record for record in found if record]
    # Number the objects that have no name, or they would share a uid and look like versions of one object.
    for number, record in enumerate(objects[1:], 2):
        record.uid += "" if record.name else f"#{number}"
    return objects if len(objects) == len(found) else []


def _dedented(lines: list[str]) -> Iterator[str]:
    kept = [line if line.strip() and not is_elision(line) else "" for line in lines]
    margin = min((len(line) - len(line.lstrip(" ")) for line in kept if line), default=0)
    return (line[margin:] for line in kept)


def _add_objects(page: Page, pieces: Iterator[list[Record]]) -> bool:
    """Returns whether anything was read."""
    drafts_before, is_read = len(page.drafts), False
    for records in pieces:
        is_read = is_read or not all(isinstance(record, Rejected) for record in records)
        page.add(records)
    return is_read or len(page.drafts) > drafts_before


def _salvage(page: Page, start: int, end: int) -> bool:
    drafts_before = len(page.drafts)
    for first in range(start, end, limits.MAX_BLOCK_LINES) if page.accept_bare else ():
        page.drafts += salvage(page.lines[first : min(first + limits.MAX_BLOCK_LINES, end)])
    return len(page.drafts) > drafts_before
