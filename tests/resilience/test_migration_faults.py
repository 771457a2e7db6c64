"""A later release, played by driver.py with one more migration, upgrades a store and meets a fault."""

import shutil
import signal

import duckdb
import pytest

from tests.cli.support import NEVER_JOINED, NOW, call
from tests.resilience.driver import COPIED, HALF_COPIED
from tests.resilience.support import DB, changed, driven, error_of, run, run_short_of_room, stored
from whypending.sql.store import schema
from whypending.sql.store.database import open_database

pytestmark = pytest.mark.real_schema

VERSION = len(schema.migrations())
COPY = f"{DB}.v{VERSION}"
# Applied twice, it would fail.
MIGRATION = """
    ALTER TABLE work.coverage ADD COLUMN note VARCHAR DEFAULT 'migrated';
    CREATE TABLE work.added AS SELECT pod FROM work.pod_waits;
"""
MIGRATED = {"work.coverage", "work.added", "work.format"}
QUERY = ("sql", "SELECT 1", "--db", DB)
WRITE = ("rebuild", "--db", DB)
VERSION_WRITTEN = "CREATE OR REPLACE TABLE work.format"


@pytest.fixture(scope="module")
def old_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    assert call("import", NEVER_JOINED, "--now", NOW, "--db", DB, cwd=folder).returncode == 0
    return folder / DB, stored(folder / DB)


@pytest.fixture
def folder(old_store, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(old_store[0], tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture
def before(old_store):
    return old_store[1]


def upgrade(folder, monkeypatch):
    released = schema.migrations()
    monkeypatch.setattr(schema, "migrations", lambda: [*released, MIGRATION])
    open_database(str(folder / DB), read_only=False).close()


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "step",
    [
        pytest.param(HALF_COPIED, id="half copied"),
        pytest.param(COPIED, id="copied"),
        pytest.param("CREATE TABLE work.added", id="tables changed"),
        pytest.param("CREATE OR REPLACE VIEW pod_waits", id="views half replaced"),
        pytest.param(VERSION_WRITTEN, id="version written"),
    ],
)
def test_kill_9_inside_a_migration_leaves_the_old_store_and_the_next_start_finishes(
    folder, before, monkeypatch, step
):
    done = run(driven(*WRITE, migration=MIGRATION, after=[step]), folder)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert changed(before, stored(folder / DB)) == set()
    if step in (HALF_COPIED, COPIED):
        assert not (folder / COPY).exists(), "a copy that may not be whole passes for a backup"
    else:
        assert changed(before, stored(folder / COPY)) == set()
    upgrade(folder, monkeypatch)
    assert changed(before, stored(folder / DB)) == MIGRATED
    assert sorted(files(folder)) == [DB, COPY]
    assert changed(before, stored(folder / COPY)) == set()


@pytest.mark.parametrize("step", ["COMMIT", "CHECKPOINT"])
def test_kill_9_after_a_migrations_commit_leaves_the_new_store_and_the_old_copy(
    folder, before, monkeypatch, step
):
    done = run(driven(*WRITE, migration=MIGRATION, after=[VERSION_WRITTEN, step]), folder)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert changed(before, stored(folder / COPY)) == set()
    upgrade(folder, monkeypatch)
    assert changed(before, stored(folder / DB)) == MIGRATED
    assert sorted(files(folder)) == [DB, COPY]
    assert changed(before, stored(folder / COPY)) == set()


def test_kill_9_while_a_store_is_first_made_does_not_bar_the_next_start(tmp_path, before):
    done = run(
        driven("import", NEVER_JOINED, "--db", DB, after=["CREATE OR REPLACE VIEW pod_waits"]), tmp_path
    )
    assert done.returncode == -signal.SIGKILL, done.stderr
    open_database(str(tmp_path / DB), read_only=False).close()
    assert stored(tmp_path / DB).keys() == before.keys()


def test_a_migration_that_fails_keeps_the_store_and_its_copy(folder, before):
    done = run(driven(*WRITE, migration=f"{MIGRATION} FROM work.no_such_table"), folder)
    assert "it is as it was" in error_of(done)
    assert changed(before, stored(folder / DB)) == changed(before, stored(folder / COPY)) == set()


def test_a_migration_with_no_room_for_its_copy_does_not_begin(folder, before):
    done = run_short_of_room(driven(*WRITE, migration=MIGRATION), folder, 64 * 1024)
    assert f"Cannot write beside {DB}" in error_of(done)
    assert changed(before, stored(folder / DB)) == set()
    assert list(files(folder)) == [DB]


def test_a_store_from_a_newer_version_is_refused_and_not_a_byte_changes(folder):
    # The newer version crashed, so its last commit is still in the write-ahead log.
    with duckdb.connect(folder / DB) as connection:
        connection.execute("PRAGMA disable_checkpoint_on_shutdown")
        connection.execute("UPDATE work.format SET version = version + 1")
    untouched = files(folder)
    assert untouched.keys() == {DB, f"{DB}.wal"}
    for command in (("serve", "--listen", "127.0.0.1:0", "--db", DB), QUERY):
        assert "Upgrade whypending; the file was not changed" in error_of(call(*command, cwd=folder))
        assert files(folder) == untouched
