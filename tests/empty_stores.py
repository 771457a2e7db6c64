"""Makes each test's new store by copying an empty one, which is far quicker than binding its views.

A copy lacks the columns' comments. A test of those, or of making and migrating a store, is marked
`real_schema`. Then the product makes that test's stores, and those of its file's shared fixtures. It always
makes those of other processes and of session fixtures.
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


@pytest.fixture(scope="session")
def _copy_or_upgrade(_empty_store):
    def copy_or_upgrade(connection, version):
        if version:
            return _upgrade(connection, version)
        [(own,)] = connection.execute("SELECT current_database()").fetchall()
        copy = (
            f"ATTACH '{_empty_store}' AS empty (READ_ONLY); COPY FROM DATABASE empty TO {own}; DETACH empty"
        )
        return connection.execute(copy)

    return copy_or_upgrade


@pytest.fixture(scope="module", autouse=True)
def _copies_for_a_file(request, _copy_or_upgrade):
    tests = (item for item in request.session.items if item.parent is request.node)
    with pytest.MonkeyPatch.context() as patch:
        if not any(test.get_closest_marker("real_schema") for test in tests):
            patch.setattr(schema, "upgrade", _copy_or_upgrade)
        yield


@pytest.fixture(autouse=True)
def _copies_for_a_test(request, monkeypatch, _copy_or_upgrade):
    if not request.node.get_closest_marker("real_schema"):
        monkeypatch.setattr(schema, "upgrade", _copy_or_upgrade)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    """A session's fixture must be the same whichever file asks for it first."""
    if fixturedef.scope != "session":
        return (yield)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "upgrade", _upgrade)
        return (yield)
