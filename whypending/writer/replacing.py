"""Writes new conclusions in place of the old ones."""

from collections.abc import Sequence

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.conclude.results import Results
from whypending.sql.store.writing import Store

_SAMPLED = Columns("cluster", times="replaced_from")
_IS_REPLACED = "{key} IN (SELECT subject FROM replaced WHERE of = '{table}')"
_KEYS = {"scale_ups": "scale_up_id"}


def write(store: Store, results: Results, schemas: Sequence[str]) -> None:
    """Each row ends up on the same side of the archive as its subject."""
    if tables := results.tables():
        replaced = (results.subjects(table).to_frame().with_columns(of=pl.lit(table)) for table in tables)
        store.keep("replaced", pl.concat(replaced))
        store.delete_where(
            {
                f"{schema}.{table}": _IS_REPLACED.format(key=_KEYS.get(table, "subject"), table=table)
                for schema in schemas
                for table in tables
                if not store.is_known_empty(table)
            }
        )
        archived = None
        if "history" in schemas:
            archived = store.frame("SELECT subject FROM history.subjects SEMI JOIN replaced USING (subject)")
        store.add_rows({table: results.rows(table) for table in tables if table != "scale_ups"}, archived)
        store.append("hot.scale_ups", results.rows("scale_ups"))
    if results.samples_from:
        with store.showing("incoming", _SAMPLED.of_rows(results.samples_from.items(), _SAMPLED.names)):
            for schema in schemas:
                store.run(f"""
                    DELETE FROM {schema}.gpu_capacity t USING incoming i, bounds b
                    WHERE t.cluster = i.cluster AND t.cluster = b.cluster
                      AND sampled_at >= replaced_from AND sampled_at < until
                """)
        store.append("hot.gpu_capacity", results.samples)
