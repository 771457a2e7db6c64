"""Tells one store from another, so that neither replaces what the other has published."""

import duckdb

KEY = "store.id"

# A format 1 store has no id until a writer opens it. Until then, its id is derived from its earliest data.
_ID = f"""
    SELECT coalesce(
        (SELECT min(value)::JSON ->> '$' FROM work.settings WHERE key = '{KEY}'),
        (SELECT left(md5(min(concat_ws(' ', epoch_us(started_at), cluster))), 12) FROM work.coverage),
        (SELECT left(md5(min(cluster)), 12) FROM work.clusters),
        left(md5(uuid()::VARCHAR), 12))
"""


def of(connection: duckdb.DuckDBPyConnection) -> str:
    """The store's id. An empty store gets a new one each time, until its writer saves one under `KEY`."""
    [(own,)] = connection.execute(_ID).fetchall()
    return str(own)
