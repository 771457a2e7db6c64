"""Files into the store, or into Kafka."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import msgspec

from whypending.admin import late_logs, unnamed
from whypending.admin.log_lines import LogFilter
from whypending.ingest.readers import Tally
from whypending.model.errors import InputError, StoreHeldError
from whypending.model.records import EventRecord, Record
from whypending.model.settings import Settings
from whypending.sql.client import reader_on
from whypending.writer import stores

log = logging.getLogger(__name__)

Chunks = Iterator[list[Record]]
Progress = Callable[[str], None]

# Input up to this size is read whole before anything is written, so that a refusal leaves no trace.
_LOOK_AHEAD_RECORDS = 50_000
_LOOK_AHEAD_BYTES = 24 << 20


def vetted(chunks: Chunks, tally: Tally, settings: Settings) -> Chunks:
    """The records worth storing. Raises `InputError` if the input is only text that is not recognised."""
    kept = LogFilter(tally, settings).filtered(meaningful(chunks, tally, settings))
    return look_ahead(kept, _LOOK_AHEAD_RECORDS)[0]


def look_ahead(chunks: Chunks, most_records: int) -> tuple[Chunks, bool]:
    """Reads the first chunks in advance. Returns all the chunks, and whether the input has already ended."""
    ahead: deque[list[Record]] = deque()
    records = size = 0
    for chunk in chunks:
        ahead.append(chunk)
        records, size = records + len(chunk), size + len(msgspec.json.encode(chunk))
        if records > most_records or size > _LOOK_AHEAD_BYTES:
            return chain((ahead.popleft() for _ in range(len(ahead))), chunks), False
    return iter(ahead), True


def meaningful(chunks: Chunks, tally: Tally, settings: Settings) -> Chunks:
    """Passes the chunks through, and then raises `InputError` if they held only unrecognised text."""
    is_meaningful = False
    for chunk in chunks:
        is_meaningful = is_meaningful or (tally.bare_only and _recognised(chunk, settings))
        yield chunk
    if tally.bare_only and not is_meaningful:
        raise InputError(tally.nothing_usable())


def _recognised(records: Iterable[Record], settings: Settings) -> bool:
    from whypending.admin.labelling import any_recognised
    from whypending.model.catalogue import catalogue_of

    messages = [(record.reason, record.message) for record in records if isinstance(record, EventRecord)]
    return any_recognised(messages, catalogue_of(settings))


def reported(chunks: Iterable[list[Record]], tally: Tally, progress: Progress | None) -> Chunks:
    """Passes the chunks through, and reports progress."""
    for chunk in chunks:
        if progress:
            share = f" ({min(tally.bytes_read / tally.bytes_total, 1):.0%})" if tally.bytes_total else ""
            progress(f"Read {tally.read.total():,} records from {tally.bytes_read / 1e6:,.1f} MB{share}")
        yield chunk


def into_store(
    read: Callable[[Settings], Chunks],
    tally: Tally,
    settings: Settings,
    progress: Progress | None,
    *,
    is_named: bool,
) -> None:
    """`read` is given the settings with the rules that the store remembers."""

    def prepared(by: Settings, stored: unnamed.Nodes) -> Chunks:
        checked = read(by) if is_named else unnamed.of_one_cluster(read(by), stored)
        return reported(vetted(checked, tally, by), tally, progress)

    # Input that is refused should leave no empty store behind.
    first = None if Path(settings.db).exists() else prepared(settings, unnamed.Nodes())
    try:
        analyzer = stores.open_analyzer(settings)
    except StoreHeldError:
        raise StoreHeldError(
            f"{settings.db} is held by another process, and `import` needs it to itself.\n"
            "Stop that process, name another --db, or send the files to a running `analyze` with --kafka."
        ) from None
    with analyzer:
        reader = reader_on(analyzer.connection)
        chunks = first or prepared(analyzer.settings, unnamed.stored_nodes(reader))
        analyzer.load(late_logs.dated(chunks, tally, late_logs.failed_scale_ups(reader)), progress)
        if (unused := analyzer.rejected_records - tally.rejected) > 0:
            log.warning("%d records were read and could not be used; rejected_records says why.", unused)
        for typo in analyzer.typos():
            log.warning("%s", typo)
        if frozen := analyzer.frozen_records:
            log.warning(
                "%d records are behind this store's retention horizon, and were not applied. "
                "Import them into another --db.",
                frozen,
            )


def into_kafka(chunks: Iterable[list[Record]], settings: Settings) -> None:
    """Returns once the broker has acknowledged every record."""
    from whypending.ingest.kafka import KafkaSink

    with KafkaSink(settings.kafka) as sink:
        for chunk in chunks:
            sink.send(chunk)


def log_doubts(tally: Tally) -> None:
    for warning in tally.warnings:
        log.warning("%s", warning)
    if tally.rejected:
        log.warning("%d records could not be read. The first: %s", tally.rejected, tally.first_rejection)
