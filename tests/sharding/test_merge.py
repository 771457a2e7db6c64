"""`merge`, and what each command makes of its store."""

import os
import shutil
import threading
from datetime import datetime, timedelta

import duckdb
import psycopg
import pytest

from testbed.fake_api import write_kubeconfig
from testbed.processes import free_port
from tests.cli.support import NEVER_JOINED, NOW, POD, service
from whypending import api
from whypending.dashboards.queries import panel_queries
from whypending.sql.store import schema

FLEET = api.Settings(db="fleet.duckdb")
COMMENTS = (
    "SELECT table_name, column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL ORDER BY ALL"
)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for name in ("east", "west"):
        settings = api.Settings(db=str(folder / f"{name}.duckdb"))
        api.import_files([NEVER_JOINED], cluster=name, now=datetime.fromisoformat(NOW), settings=settings)
        api.export(folder / name, settings=settings)
    return folder


@pytest.fixture
def merge(cli, originals, tmp_path):
    """The test's folder holds the stores and the exports of the shards `east` and `west`."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    return lambda *folders, db=FLEET.db: cli("merge", *folders, "--db", db)


def clusters():
    return [name for (name,) in api.sql("SELECT cluster FROM pod_waits ORDER BY 1", settings=FLEET).rows]


@pytest.mark.real_schema
def test_a_merged_store_reads_like_its_shards(cli, merge):
    assert merge("east", "west").out == "Merged 2 clusters into fleet.duckdb.\n"
    assert clusters() == ["east", "west"]
    for query in (COMMENTS, "FROM failure_classes ORDER BY ALL"):
        shard = api.sql(query, settings=api.Settings(db="west.duckdb")).rows
        assert api.sql(query, settings=FLEET).rows == shard != []
    for command in (["explain", "--json"], ["bundle"]):
        asked = [*command, POD, "--cluster", "west", "--db"]
        assert cli(*asked, FLEET.db).json() == cli(*asked, "west.duckdb").json() != []
    report = cli("report", "--week", "2026-W47", "--db", FLEET.db).out
    assert "east" in report
    assert "west" in report
    end = datetime.fromisoformat(NOW)
    with api.open_store(FLEET) as reader:
        panels = [reader.query(panel.sql).rows for panel in panel_queries(end - timedelta(days=1), end)]
    assert {"east", "west"} <= {str(cell) for rows in panels for row in rows for cell in row}


def test_merging_again_replaces_and_a_merged_store_can_be_merged(cli, merge, tmp_path):
    assert merge("east", "west").status == merge("east", db="region.duckdb").status == 0
    assert cli("export", "region", "--db", "region.duckdb").status == 0
    assert merge("region", "--force").status == 0
    assert clusters() == ["east"]
    assert not list(tmp_path.glob(".whypending-*"))


def test_a_folder_may_have_any_name(merge, tmp_path):
    (tmp_path / "east").rename(tmp_path / "cluster=it's [a]*")
    assert merge("cluster=it's [a]*", "west").status == 0
    assert clusters() == ["east", "west"]


def test_writers_refuse_a_merged_store(cli, merge, tmp_path):
    merge("east")
    before = (tmp_path / FLEET.db).read_bytes()
    for command in (["import", NEVER_JOINED], ["rebuild"], ["prune"]):
        assert "made by `merge`" in cli(*command, "--db", FLEET.db).refusal()
    nobody = f"127.0.0.1:{free_port()}"
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", nobody=f"http://{nobody}")
    settings = api.load_settings(
        overrides={"db": FLEET.db, "kafka.brokers": nobody, "watch.kubeconfig": str(kubeconfig)}
    )
    for start in (api.run, api.analyze):
        with pytest.raises(api.WhypendingError, match="made by `merge`"):
            start(threading.Event(), settings=settings)
    assert (tmp_path / FLEET.db).read_bytes() == before


def test_a_refused_merge_leaves_the_last_one(merge, tmp_path):
    merge("east")
    assert "cluster west is in both" in merge("west", "east", "west").refusal()
    assert "not an export" in merge("west", "typo").refusal()
    (tmp_path / "west/internal/hot.pod_waits.parquet").write_bytes(b"PAR1 cut short")
    assert "Cannot load west" in merge("west", "east").refusal()
    (tmp_path / "east/internal/history.nodes.parquet").unlink()
    assert "Cannot load east" in merge("east").refusal()
    assert clusters() == ["east"]


def test_neither_command_replaces_what_it_did_not_make(cli, merge, tmp_path):
    before = (tmp_path / "west.duckdb").read_bytes()
    assert "left alone" in merge("east", db="west.duckdb").refusal()
    assert (tmp_path / "west.duckdb").read_bytes() == before
    (tmp_path / "mine/internal").mkdir(parents=True)
    assert "left alone" in cli("export", "mine", "--force", "--db", "west.duckdb").refusal()
    assert cli("export", "east", "--force", "--db", "west.duckdb").status == merge("east").status == 0
    assert clusters() == ["west"]


@pytest.mark.real_schema
def test_a_later_version_reads_old_exports_and_old_merged_stores(cli, merge, monkeypatch):
    merge("east")
    first, tables = schema.migrations(), schema._new_tables()
    with monkeypatch.context() as later:
        added = "CREATE TABLE hot.added (cluster VARCHAR);"
        later.setattr(schema, "migrations", lambda: [*first, added])
        later.setattr(schema, "_new_tables", lambda: tables + added + added.replace("hot", "history"))
        assert clusters() == ["east"]
        assert "made by `merge`" in cli("rebuild", "--db", FLEET.db).err
        done = merge("east", "west")
        assert (done.status, done.err) == (0, "")
        assert clusters() == ["east", "west"]
        assert api.sql("FROM work.added", settings=FLEET).rows == []
        assert cli("export", "newer", "--db", "west.duckdb").status == 0
        assert merge("east", "newer").status == 0
        assert clusters() == ["east", "west"]
    assert "Upgrade whypending" in merge("newer", db="other.duckdb").refusal()


def test_the_public_files_can_be_read_without_whypending(originals):
    files = str(originals / "*" / "pod_waits.parquet")
    assert duckdb.execute("SELECT count(DISTINCT cluster) FROM read_parquet($1)", [files]).fetchall() == [
        (2,)
    ]


def test_serve_goes_on_answering_through_a_merge(cli, merge, tmp_path):
    port = free_port()

    def served():
        try:
            with psycopg.connect(f"postgresql://whypending:made-up@127.0.0.1:{port}/fleet") as connection:
                return connection.execute("SELECT cluster FROM pod_waits ORDER BY 1").fetchall()
        except psycopg.OperationalError:
            return None

    merge("east")
    environment = os.environ | {"WHYPENDING_SQL_PASSWORD": "made-up"}
    arguments = ("--db", FLEET.db, "--listen", f"127.0.0.1:{port}")
    with service("serve", *arguments, cwd=tmp_path, env=environment) as running:
        running.wait_for(lambda: served() == [("east",)], "the first merge")
        assert "made by `merge`" in cli("rebuild", "--db", FLEET.db).refusal()
        with psycopg.connect(
            f"postgresql://whypending:made-up@127.0.0.1:{port}/fleet", autocommit=True
        ) as idle:
            idle.execute("FROM clusters")
            assert merge("east", "west").status == 0
            assert "west" in merge("east").refusal()
            assert idle.execute("SELECT cluster FROM pod_waits ORDER BY 1").fetchall() == [
                ("east",),
                ("west",),
            ]
        assert cli("backup", "copy.duckdb", "--db", FLEET.db).status == 0
        assert running.stop() == 0


def test_a_shard_that_is_left_out_is_dropped_only_by_force(cli, merge):
    assert merge("east", "west").status == 0
    assert "west" in merge("east").refusal()
    assert clusters() == ["east", "west"]
    assert merge("east", "--force").status == 0
    assert clusters() == ["east"]
