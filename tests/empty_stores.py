"""Makes each test's new store by copying an empty one, which is far quicker than binding its views.

A copy lacks the columns' comments. A test of those, or of making and migrating a store, is marked
`real_schema`. Other processes, and fixtures of a wider scope, always take the real way.
"""

from contextlib import closing

import pytest

from whypending.sql.store import schema
from whypending.sql.store.database import open_in_memory


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    file = tmp_path_factory.mktemp("empty") / "empty.duckdb"
    with closing(open_in_memory()) as store:
        store.execute(f"ATTACH '{file}' AS empty; COPY FROM DATABASE memory TO empty")
    return file


@pytest.fixture(autouse=True)
def _copied_stores(request, monkeypatch, _empty_store):
    upgrade = schema.upgrade

    def copy_or_upgrade(connection, version):
        if version:
            return upgrade(connection, version)
        [(own,)] = connection.execute("SELECT current_database()").fetchall()
        copy = (
            f"ATTACH '{_empty_store}' AS empty (READ_ONLY); COPY FROM DATABASE empty TO {own}; DETACH empty"
        )
        return connection.execute(copy)

    if not request.node.get_closest_marker("real_schema"):
        monkeypatch.setattr(schema, "upgrade", copy_or_upgrade)
