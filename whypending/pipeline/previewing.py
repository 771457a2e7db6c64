"""Findings with no store of the user's: the engine's usual path, into memory or a temporary file."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import duckdb

from whypending.ingest.readers import Tally
from whypending.model.records import Record
from whypending.model.settings import Settings
from whypending.pipeline import importing
from whypending.sql.database import open_for_findings

# More than this takes less memory by way of a file.
MOST_IN_MEMORY = 25_000


def analyze_for_findings(records: Sequence[Record], settings: Settings) -> duckdb.DuckDBPyConnection:
    """DuckDB makes the tables on one core while Python loads the engine on another."""
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(open_for_findings)
        from whypending.pipeline.analyzer import analyze_in_memory

        return analyze_in_memory(records, settings, opening.result)


@contextmanager
def previewed(
    chunks: importing.Chunks,
    tally: Tally,
    settings: Settings,
    *,
    namespace: str | None = None,
    is_about_one: bool = False,
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A store that holds this input alone, for as long as the block lasts.

    Unless the question `is_about_one` subject or node, raises `InputError` if too many in its `namespace`,
    or in all, would have to be explained.
    """
    tally.is_preview = True
    chunks, is_small = importing.look_ahead(importing.meaningful(chunks, tally, settings), MOST_IN_MEMORY)
    if is_small:
        importing.log_doubts(tally)
        with closing(
            analyze_for_findings([record for chunk in chunks for record in chunk], settings)
        ) as small:
            yield small
        return
    from whypending.pipeline.scratch_store import scratch_store

    with scratch_store(chunks, settings, namespace, is_about_one) as large:
        importing.log_doubts(tally)
        yield large
