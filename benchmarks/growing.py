"""Long histories, grown inside DuckDB from a short one, in whichever format the store has."""

import duckdb

_NAMES = ("pod", "name", "node", "workload", "gang", "claim")
_DAYS_AT_ONCE = 20
# Like facts, these tables are pruned after a few weeks. `claims` is 1.0.0's name for `evidence`.
_SHORT_LIVED = ("pod_lives", "signals", "node_states", "object_states", "events", "evidence", "claims")


def grow(connection: duckdb.DuckDBPyConnection, days: int, fleets: int, *, lasting_only: bool) -> None:
    """Repeat the history on each earlier day, oldest first, and in further clusters."""
    tables = connection.execute("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'history'")
    for (name,) in tables.fetchall():
        if not (lasting_only and (name in _SHORT_LIVED or name.endswith("_facts"))):
            _repeat(connection, f"history.{name}", days, fleets)
    connection.execute(f"""
        UPDATE work.coverage SET started_at = started_at - to_days({days - 1})
        WHERE started_at = (SELECT min(started_at) FROM work.coverage)
    """)
    for table in ("work.clusters", "work.coverage"):
        connection.execute(f"""
            INSERT INTO {table} SELECT t.* REPLACE ({_copied("cluster", "VARCHAR")} AS cluster)
            FROM {table} t, range(1, {fleets}) f(fleet)
        """)
    connection.execute("CHECKPOINT")


def _repeat(connection: duckdb.DuckDBPyConnection, table: str, days: int, fleets: int) -> None:
    """Insert the copies oldest first, as a writer would. DuckDB's time filters depend on that order."""
    columns = connection.execute(f"DESCRIBE {table}").fetchall()
    copied = ", ".join(_copied(name, kind) for name, kind, *_ in columns)
    connection.execute(f"CREATE OR REPLACE TEMP TABLE original AS FROM {table}; TRUNCATE {table}")
    for ago in reversed(range(0, days, _DAYS_AT_ONCE)):
        connection.execute(f"""
            INSERT INTO {table} SELECT {copied}
            FROM (
                FROM original, range({ago}, {min(ago + _DAYS_AT_ONCE, days)}) d(ago), range({fleets}) f(fleet)
                WHERE ago + fleet > 0 ORDER BY ago DESC, fleet, original.rowid
            )
        """)
    connection.execute(f"INSERT INTO {table} FROM original")


def _copied(name: str, kind: str) -> str:
    column = f'"{name}"'
    if name.startswith("burst_"):
        return "NULL"  # Upkeep groups the copies into incidents of their own.
    if name == "cluster":
        return "CASE WHEN fleet = 0 THEN cluster ELSE cluster || '-' || fleet END"
    if name == "subject":
        return f"{_copied('cluster', kind)} || '/' || {_fresh('subject[length(cluster) + 2:]')}"
    if name == "node_uids":
        return f"list_transform({column}, lambda one: {_fresh('one')})"
    if kind == "VARCHAR" and (name.endswith("uid") or name in ("wait_id", "scale_up_id")):
        return _fresh(column)
    if kind == "VARCHAR" and name in _NAMES:
        return f"{column} || '-' || ago || '-' || fleet"
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"make_timestamptz(epoch_us({column}) - ago * 86400000000)"
    return column


def _fresh(text: str) -> str:
    """SQL for a new 128-bit id. Within one copy an id always maps to the same new one, so joins hold."""
    halves = f"hex(hash({text}, ago, fleet)) || hex(hash(fleet, ago, {text}))"
    return f"CASE WHEN {text} IS NOT NULL THEN {halves} END"
