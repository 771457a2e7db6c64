"""`export --format delta`, `merge URL` and `backup --shard`, as commands."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import polars as pl
import pytest

from testbed.monitoring import get
from testbed.processes import free_port
from tests.check.support import GPU, deployment, pod, read
from tests.check.support import fleet as small_cluster
from tests.cli.support import NEVER_JOINED, NOW, POD, service
from tests.recorded.test_recordings import as_watched
from whypending import answering, api
from whypending.fleet import lake, tables
from whypending.model.errors import StorageError
from whypending.writer.analyzer import Analyzer

pytestmark = pytest.mark.usefixtures("few_relations")

FLEET = api.Settings(db="fleet.duckdb")
AGES = re.compile(r"age_seconds=[0-9.e+]+")
RECORDINGS = ("ca-never-ready", "ca-never-registers", "karpenter-limits-partial", "kueue-quota-wait")


def add(db, cluster, later=timedelta(0)):
    now = datetime.fromisoformat(NOW) + later
    api.import_files([NEVER_JOINED], cluster=cluster, now=now, settings=api.Settings(db=str(db)))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for name in ("east", "west"):
        add(folder / f"{name}.duckdb", name)
    return folder


@pytest.fixture
def publish(cli, originals, tmp_path):
    """The test's folder holds the stores of the shards `east` and `west`."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    return lambda shard, *more, to="lake": cli(
        "export", to, "--format=delta", "--db", f"{shard}.duckdb", *more
    )


def published():
    return sorted(pl.read_delta("lake/pod_waits")["cluster"])


def merged():
    return [name for (name,) in api.sql("SELECT cluster FROM pod_waits ORDER BY 1", settings=FLEET).rows]


def test_shards_share_the_tables_and_write_only_what_changed(cli, publish, tmp_path):
    with ThreadPoolExecutor() as pool:
        stores = [api.Settings(db=f"{name}.duckdb") for name in ("east", "west")]
        assert all(pool.map(lambda own: api.publish("lake", settings=own), stores))
    assert published() == ["east", "west"]
    assert pl.read_delta("lake/failure_classes")["failure_class"].is_unique().all()
    files = set(tmp_path.glob("lake/**/*"))
    assert publish("east").out == "Nothing has changed.\n"
    assert set(tmp_path.glob("lake/**/*")) == files

    assert cli("merge", "lake", "--db", FLEET.db).out == "Merged 2 clusters into fleet.duckdb.\n"
    assert "on its cluster's shard" in cli("bundle", POD, "--cluster", "east", "--db", FLEET.db).refusal()
    assert "made by `merge`" in publish("fleet").refusal()
    api.rename_cluster("east", "north", settings=stores[0])
    assert publish("east").status == cli("merge", "lake", "--db", FLEET.db).status == 0
    assert published() == merged() == ["north", "west"]


def test_a_store_replaces_no_other_stores_cluster_and_no_later_data_unless_forced(cli, publish):
    assert cli("backup", "old.duckdb", "--db", "east.duckdb").status == 0
    add("east.duckdb", "east", timedelta(minutes=5))
    add("west.duckdb", "east")
    assert publish("east").status == 0
    assert "as a backup would" in publish("old").refusal()
    assert "Another store" in publish("west").refusal()
    assert published() == ["east"]
    assert publish("west", "--force").status == cli("merge", "lake", "--db", FLEET.db).status == 0
    assert published() == merged() == ["east", "west"]
    assert pl.read_delta("lake/publications")["shard"].n_unique() == 1


def test_shards_take_over_from_the_store_that_they_were_split_from(cli, publish):
    add("east.duckdb", "south")
    assert publish("east").status == 0
    for number in (1, 2):
        assert cli("backup", f"{number}.duckdb", "--shard", f"{number}/2", "--db", "east.duckdb").status == 0
        assert api.sql(
            "SELECT count(*) FROM clusters", settings=api.Settings(db=f"{number}.duckdb")
        ).rows == [(1,)]
        assert publish(number).status == cli("merge", "lake", "--db", FLEET.db).status == 0
        assert published() == merged() == ["east", "south"]
        assert ("by shard 2/2" in str(api.status(settings=FLEET).limits)) == (number == 1)
    assert "Another store" in publish("east").refusal()
    for shard, db, words in (("3/2", "east", "N/M"), ("1/13", "east", "too few"), ("1/2", "1", "already")):
        assert words in cli("backup", "no.duckdb", "--shard", shard, "--db", f"{db}.duckdb").refusal()


def test_a_publication_that_is_cut_short_is_made_up_for(cli, publish, monkeypatch):
    replace = tables.Table.replace

    def all_but_the_waits(table, *arguments, **options):
        if table.name == "pod_waits":
            raise StorageError("The disk is full.")
        replace(table, *arguments, **options)

    assert publish("east").status == 0
    add("east.duckdb", "south")
    with monkeypatch.context() as broken:
        broken.setattr(tables.Table, "replace", all_but_the_waits)
        assert "disk is full" in publish("east").refusal()
    assert cli("merge", "lake", "--db", FLEET.db).status == 0
    assert (published(), merged()) == (["east"], ["east", "south"])
    assert publish("east").status == 0
    assert published() == ["east", "south"]


def test_a_served_fleet_follows_the_url_and_keeps_a_closed_sites_export(cli, publish, tmp_path):
    port = free_port()
    variables = {"WHYPENDING_DELTA_URL": "lake", "WHYPENDING_DELTA_INTERVAL_SECONDS": "1"}
    ports = ("--listen", "127.0.0.1:0", "--metrics-listen", f"127.0.0.1:{port}")
    with service("serve", "--db", FLEET.db, *ports, cwd=tmp_path, env=os.environ | variables) as server:
        server.wait_for(lambda: "No shard has published" in get(port, "/readyz")[1], "the reason")
        assert publish("east").status == cli("export", "site", "--db", "west.duckdb").status == 0
        assert cli("merge", "lake", "site", "--db", FLEET.db).status == 0
        add("east.duckdb", "south")
        assert publish("east").status == 0
        server.wait_for(lambda: merged() == ["east", "south", "west"], "the new cluster")
        assert cli("backup", "copy.duckdb", "--db", FLEET.db).status == 0
        metrics = dict(
            line.rsplit(" ", 1) for line in get(port, "/metrics")[1].splitlines() if line[0] != "#"
        )
        for name in (
            "delta_up",
            "disk_free_bytes",
            "last_backup_timestamp_seconds",
            'lag_seconds{cluster="west"}',
        ):
            assert float(metrics[f"whypending_{name}"]) > 0

        shutil.rmtree("lake")
        server.wait_for(lambda: get(port, "/readyz")[0] == 503, "the loss to be noticed")
        assert merged() == ["east", "south", "west"]
        assert server.stop() == 0


def test_a_running_writer_publishes_on_request(cli, publish, tmp_path):
    with service("serve", "--db", "east.duckdb", "--listen", "127.0.0.1:0", cwd=tmp_path) as writer:
        writer.wait_for_log("Serving")
        assert f"{tmp_path}/lake/pod_waits\n" in publish("east").out
        assert published() == ["east"]
        assert "left alone" in cli("merge", "lake", "--db", "east.duckdb").refusal()
        assert writer.stop() == 0


def test_without_facts_the_fleet_answers_as_its_shard_does(cli):
    shard = api.Settings(db="shard.duckdb")
    line = small_cluster("prod", watched=True)
    line.object("ResourceQuota", "gpus", namespace="ml", details=f"hard.requests.{GPU}=1")
    with Analyzer.open(shard) as analyzer:
        recorded = [record for name in RECORDINGS for batch in as_watched(name) for record in batch]
        analyzer.load([recorded, line.until(10, kinds=("Pod", "Node", "ResourceQuota")).records])
    api.publish("lake", settings=shard)
    api.merge(["lake"], settings=FLEET)

    def answers(settings):
        with answering.of_store(settings) as source:
            found = [source.explain(api.Query()), source.status(api.Query())]
            found += [source.check(read(each), None) for each in (pod(2, "a100"), deployment(3, 0, None))]
        return AGES.sub("", str(found))

    of_the_fleet = answers(FLEET)
    assert of_the_fleet == answers(shard)
    assert "namespace_quota" in of_the_fleet


@pytest.mark.parametrize(
    ("arguments", "words", "status"),
    [
        (["ftp://host/x", "--format=delta"], "s3://BUCKET/PATH", 1),
        (["s3://key:made-up@bucket/x", "--format=delta"], "not in the URL", 1),
        (["az://container/x?sig=made-up", "--format=delta"], "not in the URL", 1),
        (["west.duckdb", "--format=delta"], "west.duckdb/internal", 1),
        (["s3://bucket/x"], "--format delta", 2),
    ],
)
def test_a_place_that_cannot_work_is_refused(cli, publish, arguments, words, status):
    done = cli("export", *arguments, "--db", "east.duckdb")
    assert (done.status, words in done.err, "made-up" in done.err) == (status, True, False), done.err


def test_the_missing_extra_is_named(publish, monkeypatch):
    monkeypatch.setattr(lake, "find_spec", lambda _: None)
    assert "whypending[delta]" in publish("east").refusal()
