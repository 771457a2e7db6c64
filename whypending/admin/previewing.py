"""Analyses input without the user's store: the usual engine, writing to memory or to a temporary file."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import duckdb

from whypending.admin import importing
from whypending.ingest.readers import Tally
from whypending.model.errors import InputError
from whypending.model.records import Record
from whypending.model.settings import Settings
from whypending.sql.store.database import open_for_findings

log = logging.getLogger(__name__)

# Above this many records, a temporary file takes less memory than an in-memory store.
MOST_IN_MEMORY = 25_000
_SET_ASIDE = "SELECT count(*), min(error) FROM work.rejected_records WHERE record IS NOT NULL"

Connect = Callable[[], duckdb.DuckDBPyConnection]


def analyze_for_findings(
    records: Sequence[Record], settings: Settings, connect: Connect = open_for_findings
) -> duckdb.DuckDBPyConnection:
    from whypending.writer.analyzer import analyze_in_memory

    return analyze_in_memory(records, settings, connect)


@contextmanager
def previewed(
    chunks: importing.Chunks,
    tally: Tally,
    settings: Settings,
    *,
    namespace: str | None = None,
    is_about_one: bool = False,
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A temporary store with only this input, for the length of the block.

    Raises `InputError` if there would be too many findings to explain in `namespace`, or in all namespaces.
    That check is skipped if `is_about_one` says that only one subject or node is asked about.
    """
    tally.is_preview = True
    # DuckDB makes the tables on one core while Python reads the input and loads the engine on another.
    pool = ThreadPoolExecutor(1)
    opening = pool.submit(open_for_findings)
    pool.shutdown(wait=False)
    chunks, is_small = importing.look_ahead(importing.meaningful(chunks, tally, settings), MOST_IN_MEMORY)
    if is_small:
        importing.log_doubts(tally)
        records = [record for chunk in chunks for record in chunk]
        with closing(analyze_for_findings(records, settings, opening.result)) as small:
            _name_unused(small, tally)
            yield small
        return
    from whypending.admin.scratch_store import scratch_store

    opening.result().close()
    with scratch_store(chunks, settings, namespace, is_about_one) as large:
        importing.log_doubts(tally)
        _name_unused(large, tally)
        yield large


def _name_unused(store: duckdb.DuckDBPyConnection, tally: Tally) -> None:
    """Warns of records that were read and then rejected. Silence about them would look like an all-clear."""
    [(rejected, error)] = store.execute(_SET_ASIDE).fetchall()
    if rejected and rejected >= tally.read.total():
        raise InputError(f"No record of the input can be used: {error}.")
    if rejected:
        log.warning("%d records were read and could not be used. Of one: %s.", rejected, error)
