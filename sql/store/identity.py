"""Tells one store from another, so that neither replaces what the other has published."""

import duckdb

KEY = "store.id"

# A store of format 1 has no id until a writer has opened it, and until then is known by how it began.
_ID = f"""
    SELECT coalesce(
        (SELECT min(value)::JSON ->> '$' FROM work.settings WHERE key = '{KEY}'),
        (SELECT left(md5(min(concat_ws(' ', epoch_us(started_at), cluster))), 12) FROM work.coverage),
        (SELECT left(md5(min(cluster)), 12) FROM work.clusters),
        left(md5(uuid()::VARCHAR), 12))
"""


def of(connection: duckdb.DuckDBPyConnection) -> str:
    """An empty store gets another each time, until its writer keeps one under `KEY`."""
    [(own,)] = connection.execute(_ID).fetchall()
    return str(own)
