"""Keeps what could not be used in `rejected_records`, and hands it out again to be tried once more."""

import logging
from collections.abc import Iterable
from functools import cache

import polars as pl

from whypending.analytics.facts import FACT_TABLES
from whypending.analytics.frames import TIME, if_plausible
from whypending.ingest.codec import decode_record
from whypending.ingest.redaction import redact
from whypending.model.records import KIND_OF, Record, Rejected
from whypending.sql.store.writing import Store
from whypending.writer import coverage
from whypending.writer.batches import RECORDS, as_json
from whypending.writer.clusters import Clusters

log = logging.getLogger(__name__)

_RETRIED_AT_ONCE = 10_000
_AWAITS_RETRY = "record IS NOT NULL AND tried_by IS NULL"
_ADD = f"""
    INSERT INTO work.rejected_records BY NAME
    SELECT *, now() AS rejected_at, $1::VARCHAR AS tried_by FROM incoming a
    WHERE NOT EXISTS (
        FROM work.rejected_records r WHERE NOT ({_AWAITS_RETRY})
         AND (r.cluster, r.source, r.position, r.error, r.record)
             IS NOT DISTINCT FROM (a.cluster, a.source, a.position, a.error, a.record))
"""


@cache
def _release() -> str:
    from importlib.metadata import version

    return version("whypending")


def add(store: Store, clusters: Clusters, rejected: pl.DataFrame) -> None:
    """Store rejections, and take the moments at which their records were due out of `coverage`."""
    if rejected.is_empty():
        return
    rejected = (
        rejected.drop("cluster_uid", strict=False)
        .unique(["cluster", "source", "position", "error", "record"])
        .with_columns(lost_at=pl.coalesce(if_plausible(pl.col("lost_at")), clusters.of_each_row("clock")))
    )
    with store.showing("incoming", rejected):
        store.run(_ADD, [_release()])
    coverage.reopen(store, rejected)
    clusters.rejected_records += rejected.height


def date_the_first(store: Store, heartbeats: pl.DataFrame) -> None:
    """Records that were rejected before their cluster's first heartbeat get that heartbeat's start time."""
    with store.showing("incoming", heartbeats.group_by("cluster").agg(pl.col("started_at").min())):
        store.run("""
            UPDATE work.rejected_records r SET lost_at = started_at FROM incoming a
            WHERE r.cluster = a.cluster AND lost_at IS NULL
        """)


def of_rows(name: str, rows: pl.DataFrame, error: str) -> pl.DataFrame:
    """Rejections that hold these rows of a batch's frame, or of a fact table, whole."""
    is_fact = name in FACT_TABLES
    kind = pl.lit(KIND_OF[RECORDS[name]]) if RECORDS[name] in KIND_OF else pl.col("kind")
    return rows.select(
        "cluster",
        source=pl.lit(RECORDS[name].__struct_config__.tag),
        position=pl.concat_str("namespace", "name" if is_fact else "kind", separator="/", ignore_nulls=True),
        error=pl.lit(error),
        lost_kind=pl.lit(None, pl.String) if name == "heartbeats" else kind,
        lost_at="seen_at" if is_fact else pl.lit(None, TIME),
        record=as_json(name, rows),
    )


def set_aside(store: Store, clusters: Clusters, name: str, rows: pl.DataFrame, error: BaseException) -> None:
    """Keep one cluster's records on which the analysis fails. The caller leaves them out of the facts."""
    cause = redact(f"{type(error).__name__}: {error}".partition("\n")[0])[:300]
    log.error(
        "%s: %d records were set aside in rejected_records, because the analysis fails on them (%s). "
        "This is a fault in whypending. Please report it.",
        rows["cluster"][0],
        rows.height,
        cause,
    )
    add(store, clusters, of_rows(name, rows, f"the analysis fails on it: {cause}"))


def queue_retries(store: Store, *, also_our_own: bool) -> None:
    """Mark for a retry the records that another release rejected, and optionally those that this one did."""
    store.run(
        "UPDATE work.rejected_records SET tried_by = NULL "
        "WHERE record IS NOT NULL AND (tried_by <> $1 OR $2)",
        [_release(), also_our_own],
    )


def next_retries(store: Store) -> list[Record]:
    """Some records that await a retry. They stay stored until `forget_retried`, so a crash loses none."""
    store.run(f"""
        CREATE OR REPLACE TEMP TABLE retried AS SELECT record, source, position, lost_at
        FROM work.rejected_records WHERE {_AWAITS_RETRY} LIMIT {_RETRIED_AT_ONCE}
    """)
    records = []
    for text, source, position, lost_at in store.frame("FROM retried").iter_rows():
        records.append(record := decode_record(text.encode(), source, position))
        if isinstance(record, Rejected):
            record.lost_at, record.record = lost_at, text
    return records


def forget_retried(store: Store) -> bool:
    """Drop the rows that `next_retries` gave. Returns whether they were the last."""
    store.run(f"""
        DELETE FROM work.rejected_records WHERE {_AWAITS_RETRY}
        AND (record, position) IN (SELECT record, position FROM retried)
    """)
    return not store.run(f"FROM work.rejected_records WHERE {_AWAITS_RETRY} LIMIT 1")


def keep_only(store: Store, names: Iterable[str]) -> None:
    """Delete the rejected records of all but these clusters, and those that name no cluster."""
    of_these = "coalesce(list_contains($1::VARCHAR[], cluster), false)"
    store.run(f"DELETE FROM work.rejected_records WHERE NOT {of_these}", [sorted(names)])
