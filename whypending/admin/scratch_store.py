"""Input that is too large for memory, loaded in bulk into a private store that is then deleted."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl
from msgspec import structs

from whypending.analytics.facts import adopt_named_events, known_pods
from whypending.ingest.readers.spooling import Queue, Spool
from whypending.model.errors import InputError
from whypending.model.records import EventRecord, Record
from whypending.model.settings import Settings
from whypending.writer.analyzer import Analyzer
from whypending.writer.batches import Batch

# A limit is needed because all the findings of an answer are in memory at once.
MOST_EXPLAINED = 60_000
_DB_MEMORY_MB = 256

_IN_TROUBLE = """
    SELECT count(DISTINCT subject) FROM (
        SELECT subject, namespace FROM work.signals UNION ALL SELECT subject, namespace FROM work.findings
    ) WHERE coalesce(namespace = $1::VARCHAR, true)
"""


@contextmanager
def scratch_store(
    chunks: Iterable[list[Record]], settings: Settings, namespace: str | None, is_about_one: bool
) -> Iterator[duckdb.DuckDBPyConnection]:
    with TemporaryDirectory(prefix="whypending-") as folder, closing(Spool()) as spool:
        own = structs.replace(settings, db=str(Path(folder, "preview.duckdb")), db_memory_mb=_DB_MEMORY_MB)
        with Analyzer.open(own) as analyzer:
            for batch in _with_named_events_last(chunks, spool):
                analyzer.store_batch(batch)
                if not is_about_one:
                    _refuse_too_many(analyzer.connection, namespace)
            analyzer.catch_up()
            if not is_about_one:
                _refuse_too_many(analyzer.connection, namespace)
            yield analyzer.connection


def _with_named_events_last(chunks: Iterable[list[Record]], spool: Spool) -> Iterator[Batch]:
    """Holds back events that have a pod's name but no uid, to match them by name once all pods have been
    read.
    """
    named: Queue[Record] = Queue(spool, EventRecord)

    def others() -> Iterator[list[Record]]:
        for chunk in chunks:
            named.extend(filter(_lacks_uid, chunk))
            yield [record for record in chunk if not _lacks_uid(record)]

    def pods_of(batch: Batch) -> pl.DataFrame:
        return known_pods(batch.facts["pod_facts"], batch.facts["event_facts"])

    pods = [pods_of(Batch.of([]))]
    for batch in Batch.gathered(others()):
        pods.append(pods_of(batch))
        yield batch
    known = pl.concat(pods)
    for batch in Batch.gathered(named.blocks()):
        events = batch.facts["event_facts"]
        adopted = adopt_named_events(events, known.join(events, on=["cluster", "name"], how="semi"))
        yield Batch(batch.frames | {"event_facts": adopted})


def _lacks_uid(record: Record) -> bool:
    return isinstance(record, EventRecord) and (record.object_uid or "~").startswith("~")


def _refuse_too_many(connection: duckdb.DuckDBPyConnection, namespace: str | None) -> None:
    [(subjects,)] = connection.execute(_IN_TROUBLE, [namespace]).fetchall()
    if subjects > MOST_EXPLAINED:
        raise InputError(
            f"More is in trouble here than the limit of {MOST_EXPLAINED:,} subjects for one answer.\n"
            "Name one, as NAMESPACE/NAME, or `import` the input and use `sql` or `report`."
        )
