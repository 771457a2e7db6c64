"""Redacts what is already stored. The release that stored it may have known fewer forms of credential."""

import logging
from collections.abc import Callable

from whypending.analytics.columns import Columns
from whypending.ingest.redaction import REDACTED_FIELDS, redact_json, redact_message
from whypending.sql.store.writing import Store

log = logging.getLogger(__name__)

# Derived tables use their facts' names for columns. They are redacted too, since they outlive the facts.
_COLUMNS = {**REDACTED_FIELDS, "cause_subject": redact_message, "record": redact_json}
_TABLES_WITH = """
    SELECT schema_name || '.' || table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
    WHERE database_name = current_database() AND column_name = $1
"""
_PAIRS = Columns("old new")
_TEXTS_AT_ONCE = 10_000


def redact_stored(store: Store) -> None:
    changed = sum(_redact_column(store, column, redact) for column, redact in _COLUMNS.items())
    if changed:
        log.warning(
            "%d stored texts held credentials, and are now redacted. Earlier copies of the store still hold "
            "them, and so may its unused blocks: `whypending backup` writes a file without those.",
            changed,
        )


def _redact_column(store: Store, column: str, redact: Callable[[str], str | None]) -> int:
    """In every table that has it. Returns how many different texts changed."""
    tables = [table for (table,) in store.run(_TABLES_WITH, [column])]
    if not tables:
        return 0
    everywhere = " UNION ALL ".join(f'SELECT "{column}" AS old FROM {table}' for table in tables)
    store.run(f"""
        CREATE OR REPLACE TEMP TABLE texts AS
        SELECT old, (row_number() OVER () - 1) // {_TEXTS_AT_ONCE} AS page
        FROM (SELECT DISTINCT old FROM ({everywhere}) WHERE old <> '');
        CREATE OR REPLACE TEMP TABLE redactions (old VARCHAR, new VARCHAR)
    """)
    changed = page = 0
    while texts := store.run("SELECT old FROM texts WHERE page = $1", [page]):
        pairs = [(old, new) for (old,) in texts if (new := redact(old)) != old]
        with store.showing("incoming", _PAIRS.of_rows(pairs, _PAIRS.names)):
            store.run("INSERT INTO redactions FROM incoming")
        changed, page = changed + len(pairs), page + 1
    for table in tables if changed else ():
        store.run(f'UPDATE {table} t SET "{column}" = new FROM redactions r WHERE t."{column}" = r.old')
    store.run("DROP TABLE texts; DROP TABLE redactions")
    return changed
