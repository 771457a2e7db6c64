"""Stores the bursts in `history.failures`, so that queries only have to group recent failures.

A burst is a run of failures with the same class and cause. `sql/views/20_incidents.sql` has the rules. A
failure that is in no stored burst is called loose.

Stored bursts depend only on `history.failures` and the classes, so live batches need not update them. But a
transaction that removes a failure from history, or changes a class, must also call `forget_changed`. Call
each function in a transaction.
"""

import duckdb

# How many failures one call stores, which bounds its memory.
STEP = 50_000

_CAUSE = "cluster, failure_class, cause_subject"
_CLASS_KEYS = """(
    SELECT failure_class, concat_ws(' ', owner, category, incident, is_incident_of_group, is_routine_on_nodes)
               AS class_key
    FROM work.failure_classes
)"""
# A failure that is still open gets longer as time passes, so it is not stored.
_STORABLE = """
    burst_started_at IS NULL AND ended_at IS NOT NULL AND waiting_since IS NULL
    AND work.is_groupable(f.failure_class, excluded_reason, f.cause_subject, first_seen)
"""
_SAME_CAUSE = (
    "r.cluster = f.cluster AND r.failure_class = f.failure_class AND r.cause_subject = f.cause_subject"
)
_STORE = f"""
    CREATE OR REPLACE TEMP TABLE regrouping AS FROM work.regrouped('storing');
    DELETE FROM work.bursts f USING regrouping r WHERE {_SAME_CAUSE} AND r.began = f.started_at;
    INSERT INTO work.bursts BY NAME
    FROM work.bursts_of('storing', 'regrouping') LEFT JOIN {_CLASS_KEYS} USING (failure_class)
    ORDER BY started_at;
    UPDATE history.failures f SET burst_started_at = r.started_at, burst_incident_id = r.incident_id
    FROM regrouping r WHERE {_SAME_CAUSE} AND r.began = burst_started_at
     AND (r.started_at <> r.began OR r.incident_id IS DISTINCT FROM burst_incident_id);
    UPDATE history.failures f SET burst_started_at = r.started_at, burst_incident_id = r.incident_id
    FROM regrouping r WHERE f.rowid IN (SELECT row FROM storing) AND {_SAME_CAUSE} AND r.began = first_seen;
    DROP TABLE regrouping;
    DROP TABLE storing
"""
_HAS_LOST_MEMBERS = """
    SELECT (SELECT count(burst_started_at) FROM history.failures)
        <> (SELECT coalesce(sum(failures), 0) FROM work.bursts)
"""
# Removing a failure can shorten a chain of replaced pods, and so change whether another burst is an incident.
_FORGET_CHANGED = f"""
    DELETE FROM work.bursts WHERE rowid IN (
        SELECT b.rowid FROM work.bursts b
        LEFT JOIN (
            SELECT {_CAUSE}, burst_started_at AS started_at, count(*) AS members FROM history.failures
            WHERE burst_started_at IS NOT NULL GROUP BY ALL
        ) USING ({_CAUSE}, started_at)
        LEFT JOIN {_CLASS_KEYS} k USING (failure_class)
        QUALIFY members IS DISTINCT FROM failures OR b.class_key IS DISTINCT FROM k.class_key
             OR (rests_on_chain AND bool_or(members IS DISTINCT FROM failures)
                                    OVER (PARTITION BY cluster, failure_class))
    )
"""
_LOOSEN = f"""
    UPDATE {{schema}}.failures f SET burst_started_at = NULL, burst_incident_id = NULL
    WHERE burst_started_at IS NOT NULL
      AND NOT EXISTS (FROM work.bursts r WHERE {_SAME_CAUSE} AND r.started_at = burst_started_at)
"""


def store_some(connection: duckdb.DuckDBPyConnection) -> bool:
    """Store the oldest loose failures of history. Returns whether more may be left."""
    if not connection.execute(f"SELECT 1 FROM history.failures f WHERE {_STORABLE} LIMIT 1").fetchall():
        return False
    [(count,)] = connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE storing AS
        WITH chosen AS (
            SELECT rowid AS row, * FROM history.failures f WHERE {_STORABLE} ORDER BY first_seen LIMIT {STEP}
        ) FROM work.judged('chosen')
    """).fetchall()
    connection.execute(_STORE)
    return bool(count == STEP)


def has_lost_members(connection: duckdb.DuckDBPyConnection) -> bool:
    """A quick check of whether a failure in a stored burst has been removed from history."""
    return connection.execute(_HAS_LOST_MEMBERS).fetchall() == [(True,)]


def forget_changed(connection: duckdb.DuckDBPyConnection) -> None:
    """Drop the bursts that have lost a member or whose class has changed. Their failures become loose."""
    connection.execute(_FORGET_CHANGED)
    _loosen(connection)


def forget_cluster(connection: duckdb.DuckDBPyConnection, name: str) -> None:
    connection.execute("DELETE FROM work.bursts WHERE cluster = $1", [name])
    _loosen(connection)


def _loosen(connection: duckdb.DuckDBPyConnection) -> None:
    # A failure that a late record brought back to the hot tables still names its burst.
    for schema in ("history", "hot"):
        connection.execute(_LOOSEN.format(schema=schema))
