"""Reads the stretches of a paste that have a syntax of their own. Each returns the index after it."""

import re
import textwrap
from collections.abc import Iterator

from whypending.ingest.decoding.autoscaler import decode_status
from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.readers import limits
from whypending.ingest.readers.jsons import LOG_END, JsonReader
from whypending.ingest.readers.reading import Now, Reading
from whypending.ingest.readers.sources import Stream
from whypending.ingest.readers.spooling import Queue
from whypending.ingest.readers.text import blocks
from whypending.ingest.readers.text.cleaning import straighten
from whypending.ingest.readers.text.drafts import Draft, Drafts
from whypending.ingest.readers.text.fragments import salvage
from whypending.ingest.readers.text.messages import has_known_opening, parse_message
from whypending.ingest.readers.text.rows import parse_row
from whypending.ingest.readers.text.sections import is_elision
from whypending.ingest.readers.text.subjects import Subject
from whypending.ingest.readers.text.tabs import with_tabs_resolved
from whypending.ingest.readers.yamls import YamlReader
from whypending.model.records import Record, Rejected

_HAS_METADATA = re.compile(r"\s*+(?:- )?(?:metadata|involvedObject|regarding|items|jsonPayload):")
_CURLY_VALUE = re.compile(": [\u2018\u201c]")


class Page:
    """A paste, and what has been found in it."""

    def __init__(self, raw: list[str], reading: Reading, accept_bare: bool) -> None:
        # With curly quotes as they came, and straightened.
        self.raw = raw
        self.lines = [straighten(line) for line in raw]
        self.reading = reading
        # Whether a line of no known form may be a message.
        self.accept_bare = accept_bare
        self.records: Queue[Record] = Queue(reading.spool, Record)
        self.finished = Drafts(reading)
        # The latest drafts, which later lines may still add to or name.
        self.drafts: list[Draft] = []
        # Whether any finished draft is an event or a known message.
        self.has_events = False

    def finish_drafts(self) -> None:
        for draft in self.drafts:
            self.has_events = self.has_events or bool(draft.reason) or has_known_opening(draft.message)
            self.finished.add(draft)
        self.drafts = []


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
    text = textwrap.dedent("\n".join(page.lines[start:end]))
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
        page.records.extend(records)
    page.reading.structured = True
    return end


def read_json(page: Page, start: int) -> int:
    end = blocks.json_end(page.raw, start)
    if end == start:
        return start

    def on_text(line: str) -> None:
        if page.accept_bare and line.startswith("{") and (draft := parse_message(line)):
            page.drafts.append(draft)
        elif line.strip():
            page.reading.skip("line of text")

    lines = page.raw if '"' in "".join(page.raw[start : start + 2]) else page.lines
    content = (f"{line}\n".encode() for line in lines[start:end])
    stream = Stream(page.reading.source, lambda _: next(content, b""))
    _add_objects(page, JsonReader(stream, page.reading, on_text, start + 1).read(), start, end)
    return end


def read_yaml(page: Page, start: int) -> int:
    end = blocks.yaml_end(page.lines, start, parse_row)
    lines = page.raw[start:end]
    if any(map(_HAS_METADATA.match, lines)):
        lines = with_tabs_resolved(lines)
        lines = list(map(straighten, lines)) if any(map(_CURLY_VALUE.search, lines)) else lines
        reader = YamlReader(page.reading, is_abridged=any(map(is_elision, lines)))
        _add_objects(page, reader.read(_dedented(lines), start + 1), start, end)
    elif lines and not _salvage(page, start, end):
        page.reading.skip("line of text", sum(bool(line.strip(" -")) for line in lines))
    return end


def _dedented(lines: list[str]) -> Iterator[str]:
    kept = [line if line.strip() and not is_elision(line) else "" for line in lines]
    margin = min((len(line) - len(line.lstrip(" ")) for line in kept if line), default=0)
    return (line[margin:] for line in kept)


def _add_objects(page: Page, pieces: Iterator[list[Record]], start: int, end: int) -> None:
    drafts_before, is_read = len(page.drafts), False
    for records in pieces:
        is_read = is_read or not all(isinstance(record, Rejected) for record in records)
        page.records.extend(records)
    if len(page.drafts) == drafts_before and not is_read:
        _salvage(page, start, end)


def _salvage(page: Page, start: int, end: int) -> bool:
    drafts_before = len(page.drafts)
    for first in range(start, end, limits.MAX_BLOCK_LINES) if page.accept_bare else ():
        page.drafts += salvage(page.lines[first : min(first + limits.MAX_BLOCK_LINES, end)])
    return len(page.drafts) > drafts_before
