"""backup, export, prune and rebuild, on a free file and through the writer that holds one."""

import os
import shutil
import signal

import duckdb
import pytest

from testbed.processes import free_port
from tests.cli.support import NEVER_JOINED, POD, call, service
from whypending import api

PASSWORD = "made-up-password"


@pytest.fixture(scope="module")
def writer(imported_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's served")
    db, address = shutil.copy(imported_store, folder / "served.duckdb"), f"127.0.0.1:{free_port()}"
    environment = os.environ | {"WHYPENDING_SQL_PASSWORD": PASSWORD}
    with service("serve", "--db", db, "--listen", address, cwd=folder, env=environment) as running:
        running.wait_for_log("Serving")
        running.db, running.address = db, address
        yield running
        assert running.stop(signal.SIGINT) == 0
        assert PASSWORD not in running.log
    assert {path.name for path in folder.iterdir()} - {"served.duckdb.backed-up"} == {
        "serve.log",
        "served.duckdb",
    }


@pytest.fixture(params=["free", "held"])
def db(request):
    return (
        request.getfixturevalue("store") if request.param == "free" else request.getfixturevalue("writer").db
    )


def tables(db):
    with api.open_store(api.Settings(db=str(db))) as reader:
        names = [name for (name,) in reader.query("SHOW TABLES").rows]
        return {name: reader.query(f"FROM {name} ORDER BY ALL").rows for name in names}


def test_a_backup_restores_to_the_same_tables(cli, db, tmp_path):
    assert cli("backup", "nightly/copy.duckdb", "--db", db).status == 0
    assert [path.name for path in (tmp_path / "nightly").iterdir()] == ["copy.duckdb"]
    restored = shutil.move(tmp_path / "nightly/copy.duckdb", tmp_path / "restored.duckdb")
    assert tables(restored) == tables(db)


def test_an_export_holds_every_public_relation(cli, db, tmp_path):
    assert cli("export", "parquet", "--db", db).status == 0
    exported = {
        file.stem: duckdb.execute("SELECT count(*) FROM read_parquet($1)", [str(file)]).fetchone()[0]
        for file in (tmp_path / "parquet").glob("*.parquet")
    }
    assert exported == {name: len(rows) for name, rows in tables(db).items()}
    assert exported["pod_waits"] == 1


def test_rebuild_and_prune_leave_an_open_wait_as_it_was(cli, db):
    waits, settings = "FROM pod_waits", api.Settings(db=str(db))
    before = api.sql(waits, settings=settings).rows
    assert cli("rebuild", "--db", db).status == 0
    assert cli("prune", "--db", db).out.startswith("Pruned 0 ")
    assert api.sql(waits, settings=settings).rows == before != []


def test_rebuild_applies_a_new_deadline(cli, store):
    assert cli("rebuild", "--join-deadline", "2h").status == 0
    assert api.sql("SELECT root_cause FROM pod_waits").rows == [("waiting_for_node",)]


def test_rebuild_refuses_a_deadline_that_the_writer_would_ignore(cli, writer):
    assert "Restart" in cli("rebuild", "--join-deadline", "2h", "--db", writer.db).refusal()


def test_a_copy_overwrites_only_on_request_and_never_the_store(cli, store, tmp_path):
    (tmp_path / "old").write_text("precious")
    (tmp_path / "link").symlink_to(store)
    assert "--force" in cli("backup", "old").refusal()
    assert "the store itself" in cli("backup", "link", "--force").refusal()
    assert "Cannot write" in cli("export", "old/inside").refusal()
    assert (tmp_path / "old").read_text() == "precious"
    assert cli("backup", "old", "--force").status == 0
    assert api.sql("FROM pod_waits", settings=api.Settings(db="old")).rows


def test_import_refuses_a_held_store_and_says_what_to_do(cli, writer):
    assert "--kafka" in cli("import", NEVER_JOINED, "--db", writer.db).refusal()


def test_a_second_writer_is_refused_and_the_first_goes_on(cli, writer, tmp_path):
    second = call("serve", "--db", writer.db, cwd=tmp_path)
    assert second.returncode == 1
    [line] = second.stderr.splitlines()
    assert "held by another process" in line
    assert cli("explain", POD, "--json", "--db", writer.db).json()


def test_an_endpoint_needs_its_password(cli, writer, monkeypatch):
    query = (
        "sql",
        "SELECT count(*) AS pods FROM pod_waits",
        "--format",
        "json",
        "--endpoint",
        writer.address,
    )
    monkeypatch.setenv("WHYPENDING_SQL_PASSWORD", "wrong")
    assert "WHYPENDING_SQL_PASSWORD" in cli(*query).refusal()
    monkeypatch.setenv("WHYPENDING_SQL_PASSWORD", PASSWORD)
    assert cli(*query).json() == [{"pods": 1}]
