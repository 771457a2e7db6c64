"""Writes new conclusions in place of the old ones, for the subjects and windows that were correlated."""

from collections.abc import Sequence

import polars as pl

from whypending.analytics.correlating import CONCLUSION_TABLES
from whypending.analytics.correlating.capacity import INTERVAL
from whypending.analytics.frames import Tables
from whypending.sql.store.writing import Store


def replace_all(store: Store, tables: Tables, schemas: Sequence[str]) -> None:
    """Put conclusions in place of the old ones. Each row ends up on the same side as its subject."""
    in_window = "WHERE t.cluster = b.cluster AND t.triggered_at >= b.since AND t.triggered_at < b.until"
    store.run("CREATE OR REPLACE TEMP TABLE redrawn AS SELECT subject FROM scene WHERE in_scope")
    for schema in schemas:
        store.run(f"INSERT INTO redrawn SELECT scale_up_id FROM {schema}.scale_ups t, bounds b {in_window}")
        store.run(f"DELETE FROM {schema}.scale_ups t USING bounds b {in_window}")
        store.run(f"""
            DELETE FROM {schema}.gpu_capacity t USING bounds b
            WHERE t.cluster = b.cluster AND t.sampled_at > b.changed_at - INTERVAL {INTERVAL.seconds} SECOND
              AND t.sampled_at < b.until
        """)
    _replace_by_subject(store, tables, schemas)
    store.add_rows({table: rows for table, rows in tables.items() if table not in CONCLUSION_TABLES})


def replace_of_pods(store: Store, tables: Tables, schemas: Sequence[str]) -> None:
    """For a further part of a crowd. Scale-ups and capacity stand as the first part left them."""
    store.run("CREATE OR REPLACE TEMP TABLE redrawn AS SELECT subject FROM scene WHERE in_scope")
    pods = store.frame("FROM redrawn")
    own = {
        table: rows.join(pods, on="subject", how="semi")
        for table, rows in tables.items()
        if table in CONCLUSION_TABLES
    }
    _replace_by_subject(store, own, schemas)
    # A failed scale-up is a finding of its own only where no pod's finding tells of it.
    store.keep("told", own["claims"].select(subject=pl.col("scale_up_id").drop_nulls().unique()))
    for schema in schemas:
        store.delete(["findings"], "told", schema)


def _replace_by_subject(store: Store, tables: Tables, schemas: Sequence[str]) -> None:
    for schema in schemas:
        store.delete(store.holding(CONCLUSION_TABLES, "redrawn", schema), "redrawn", schema)
    settled = None
    if "history" in schemas:
        settled = store.frame("SELECT subject FROM redrawn SEMI JOIN history.subjects USING (subject)")
    store.add_rows({table: rows for table, rows in tables.items() if table in CONCLUSION_TABLES}, settled)
