"""The readers' entry point: reads every input, counts its records, and ends with listings and heartbeats."""

import io
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from itertools import chain, filterfalse, islice
from typing import Any, get_args

from whypending.ingest.readers import limits
from whypending.ingest.readers.detection import read_stream
from whypending.ingest.readers.presence import Object
from whypending.ingest.readers.reading import Now, Reading
from whypending.ingest.readers.sources import Stream, open_streams
from whypending.ingest.readers.spooling import Queue
from whypending.ingest.readers.tally import STATEMENT, Tally
from whypending.model.catalogue import Catalogue
from whypending.model.errors import InputError
from whypending.model.kinds import KINDS
from whypending.model.records import (
    KIND_OF,
    UNKNOWN_CLUSTER,
    Heartbeat,
    ObjectRecord,
    Record,
    Rejected,
    group_by_type,
)
from whypending.model.times import FIRST_YEAR, LAST_YEAR

CHUNK_RECORDS = 10_000
# A chunk also ends after this many bytes of input, so large records make shorter chunks.
_CHUNK_BYTES = 32 * limits.MIB
_CHUNK_WAITING = 2000
# A listing is as large as a few hundred other records.
_CHUNK_LISTINGS = 50
# A controller's own counts and conditions can show trouble.
_OPTIONAL_KINDS = {kind.name for kind in KINDS if kind.optional and kind.group != "apps"}


def read_inputs(
    paths: Sequence[str],
    *,
    cluster: str | None,
    provider: str | None = None,
    now: datetime | None = None,
    tally: Tally,
    catalogue: Catalogue | None = None,
) -> Iterator[list[Record]]:
    """Chunks of records from files, folders, archives and `-`, which is standard input.

    `now` is when they were taken: by default the newest time in them, or else the present.
    Unless `tally.is_preview`, a time more than an hour in the future is not used for it.
    Raises `InputError` if a path is missing, a limit is passed, or nothing usable was found.
    """
    return _read(open_streams(paths, tally), partial(Reading, cluster, tally, catalogue), provider, now)


def read_text(
    text: str,
    *,
    cluster: str | None = None,
    provider: str | None = None,
    now: datetime | None = None,
    tally: Tally | None = None,
    catalogue: Catalogue | None = None,
) -> Iterator[list[Record]]:
    """As `read_inputs`, for a paste or the content of a file."""
    content = text.removeprefix("\ufeff").encode(errors="replace")
    tally = Tally() if tally is None else tally
    tally.bytes_read = tally.bytes_total = len(content)
    streams = [Stream("text", io.BytesIO(content).read)]
    return _read(streams, partial(Reading, cluster, tally, catalogue), provider, now)


def _read(
    streams: Iterable[Stream], begin: Callable[[], Reading], provider: str | None, given: datetime | None
) -> Iterator[list[Record]]:
    # Created here and not earlier, because the caller may set `tally.is_preview` until it asks for the first
    # chunk.
    reading = begin()
    with closing(reading.presence), closing(reading.spool):
        now = yield from _facts(streams, reading, given)
        for name in reading.presence.distrust_filtered_nodes():
            reading.saw_gap(name, "Node")
        listings = reading.presence.listings(now.at, is_now_known=not now.is_present)
        while parts := list[Record](islice(listings, _CHUNK_LISTINGS)):
            yield parts
    # A machine's boot log says nothing about the rest of the cluster, so importing one alone must not advance
    # the cluster's clock.
    is_a_look = reading.tally.is_preview or reading.tally.read.keys() != {STATEMENT}
    if is_a_look and (heartbeats := _heartbeats(reading, now, provider)):
        yield heartbeats


def _facts(
    streams: Iterable[Stream], reading: Reading, given: datetime | None
) -> Generator[list[Record], None, Now]:
    """Yields the records in the input. Returns the time at which the input was taken."""
    tally = reading.tally
    if given is not None and given.tzinfo is None:
        raise InputError("The time given as `now` has no zone. Add one, as in 2026-11-17T09:00:00Z.")
    if given is not None and not FIRST_YEAR <= given.year <= LAST_YEAR:
        raise InputError(f"The time given as `now` is in the year {given.year}. Check it.")
    undated: Queue[Record] = Queue(reading.spool, Record)
    for chunk in _chunks((records for stream in streams for records in _read_one(stream, reading)), reading):
        by_type = group_by_type(chunk)
        if given is None:
            reading.clock.note_records(by_type)
        if any(map(_is_timeless, chain.from_iterable(by_type.get(kind, ()) for kind in get_args(Object)))):
            undated.extend(list(filter(_is_timeless, chunk)))
            chunk = list(filterfalse(_is_timeless, chunk))
            by_type = group_by_type(chunk)
        _count(by_type, tally)
        yield chunk
    now = _settle_now(reading, given)
    tally.now, tally.is_undated, tally.bare_only = now.at, now.is_present, not reading.structured
    waiting = chain(undated, chain.from_iterable(build(now) for build in reading.deferred))
    while chunk := list(islice(waiting, _CHUNK_WAITING)):
        _count(group_by_type(chunk), tally)
        yield _dated(chunk, now)
    if reading.statements:
        tally.read[STATEMENT] += len(reading.statements)
        yield [statement.record(reading.cluster(), now.at) for statement in reading.statements]
    if not tally.read and not (reading.structured and not tally.rejected):
        raise InputError(tally.nothing_usable())
    if tally.is_preview and tally.read and tally.read.keys() <= _OPTIONAL_KINDS:
        raise InputError(
            f"The input holds only {', '.join(sorted(tally.read))}, from which no cause can be told.\n"
            "Add the pods and their events: kubectl get pods,events -o json"
        )
    return now


def _heartbeats(reading: Reading, now: Now, provider: str | None) -> list[Record]:
    pulls = [(name, kind, at) for name, kind, at in reading.presence.whole_pulls() if at <= now.at]
    return [
        Heartbeat(cluster=name, kind=kind, started_at=at, ended_at=at, watched=False, provider=provider)
        for name, kind, at in [*pulls, *((name, kind, now.at) for name, kind in reading.coverage())]
    ]


def _is_timeless(record: Record) -> bool:
    """Printed text and hand-made files often do not say when an object was created."""
    if not isinstance(record, Object) or record.seen_at:
        return False
    return not (record.created_at and FIRST_YEAR <= record.created_at.year <= LAST_YEAR)


def _dated(chunk: list[Record], now: Now) -> list[Record]:
    """Gives objects that have no timestamp the time at which the input was taken."""
    for record in chunk:
        if isinstance(record, Object) and _is_timeless(record):
            record.seen_at = now.at
    return chunk


def _read_one(stream: Stream, reading: Reading) -> Iterator[list[Record]]:
    waiting, skipped, found = reading.waiting(), reading.tally.skipped.total(), False
    unplaced: list[Record] = []
    bytes_before = reading.bytes_parsed
    for records in read_stream(stream, reading):
        reading.bytes_parsed = bytes_before + stream.bytes_read
        found = found or bool(records)
        if Rejected in map(type, records):
            unplaced += filter(_is_unplaced, records)
            records = list(filterfalse(_is_unplaced, records))
        yield records
        if len(unplaced) >= CHUNK_RECORDS:
            yield _placed(unplaced, reading)
            unplaced = []
    yield _placed(unplaced, reading)
    reading.end()
    was_skipped = reading.tally.skipped.total() > skipped
    if was_skipped and not (found or stream.is_member or reading.waiting() > waiting):
        reading.warn("nothing in it could be used.")


def _is_unplaced(record: Record) -> bool:
    return isinstance(record, Rejected) and record.cluster == UNKNOWN_CLUSTER


def _placed(rejections: list[Record], reading: Reading) -> list[Record]:
    for rejection in rejections:
        rejection.cluster = reading.cluster_of_file()
    return rejections


def _settle_now(reading: Reading, given: datetime | None) -> Now:
    if stated := given or reading.stated_now:
        return Now(stated.astimezone(UTC), is_present=False)
    if refusal := reading.clock.refusal():
        reading.tally.warn(refusal)
    if newest := reading.clock.newest():
        if doubt := reading.clock.doubt():
            reading.tally.warn(doubt)
        return Now(newest, is_present=False)
    # A cloud's log may be much newer than the dump beside it, so its times are used only if there are no
    # others.
    if said := list(filter(reading.clock.believes, (statement.at for statement in reading.statements))):
        return Now(max(said), is_present=False)
    return Now(datetime.now(UTC).replace(microsecond=0), is_present=True)


def _chunks(pieces: Iterable[list[Record]], reading: Reading) -> Iterator[list[Record]]:
    chunk: list[Record] = []
    began = reading.bytes_parsed
    for piece in pieces:
        chunk += piece
        if len(chunk) >= CHUNK_RECORDS or (chunk and reading.bytes_parsed - began > _CHUNK_BYTES):
            yield chunk
            chunk, began = [], reading.bytes_parsed
    if chunk:
        yield chunk


def _count(by_type: Mapping[type[Record], list[Any]], tally: Tally) -> None:
    for record_type, records in by_type.items():
        if record_type is ObjectRecord:
            tally.read.update(record.kind for record in records)
        elif record_type is Rejected:
            tally.rejected += len(records)
            first = records[0]
            tally.first_rejection = (
                tally.first_rejection or f"{first.source}, {first.position}: {first.error}"
            )
        else:
            tally.read[KIND_OF.get(record_type, record_type.__name__)] += len(records)
