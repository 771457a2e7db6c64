"""Makes each test's new store by copying an empty one, which is far quicker than binding its views.

A copy lacks the columns' comments. A test of those, or of making and migrating a store, is marked
`real_schema`. Other processes, and the fixtures of a whole session, always take the real way.
"""

from contextlib import closing

import pytest

from whypending.sql.store import schema
from whypending.sql.store.database import open_in_memory

_upgrade = schema.upgrade


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    file = tmp_path_factory.mktemp("empty") / "empty.duckdb"
    with closing(open_in_memory()) as store:
        store.execute(f"ATTACH '{file}' AS empty; COPY FROM DATABASE memory TO empty")
    return file


@pytest.fixture(scope="module", autouse=True)
def _copied_stores(request, _empty_store):
    def copy_or_upgrade(connection, version):
        if version:
            return _upgrade(connection, version)
        [(own,)] = connection.execute("SELECT current_database()").fetchall()
        copy = (
            f"ATTACH '{_empty_store}' AS empty (READ_ONLY); COPY FROM DATABASE empty TO {own}; DETACH empty"
        )
        return connection.execute(copy)

    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("real_schema"):
            patch.setattr(schema, "upgrade", copy_or_upgrade)
        yield


@pytest.fixture(autouse=True)
def _real_stores_if_marked(request, monkeypatch):
    if request.node.get_closest_marker("real_schema"):
        monkeypatch.setattr(schema, "upgrade", _upgrade)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    """A session's fixture must be the same whichever file asks for it first."""
    if fixturedef.scope != "session":
        return (yield)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "upgrade", _upgrade)
        return (yield)
