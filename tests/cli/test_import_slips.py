"""An import mixes no clusters, hides no loss and stores no credential."""

import json
from pathlib import Path

import duckdb
import pytest

from tests.cli.test_slips import history, long_history, one  # noqa: F401
from tests.engine.timelines import Timeline
from whypending import api
from whypending.ingest.codec import encode_records

MONDAY, FRIDAY = "2026-06-01T00:05:00Z", "2026-06-05T00:05:00Z"


def nodes(name, cloud, created="2026-05-01T00:00:00Z"):
    node = {
        "kind": "Node",
        "metadata": {"name": name, "uid": f"uid-{name}", "creationTimestamp": created},
        "spec": {"providerID": f"{cloud}://project/zone/{name}"},
    }
    Path(f"{name}.json").write_text(json.dumps({"kind": "List", "items": [node]}))
    return f"{name}.json"


@pytest.mark.parametrize(("cloud", "evidence"), [("azure", "azure and gce"), ("gce", "other nodes")])
def test_two_clusters_are_not_merged_for_want_of_a_name(cli, cloud, evidence):
    assert cli("import", nodes("first", "gce"), "--now", MONDAY).status == 0
    second = ["import", nodes("second", cloud), "--now", FRIDAY]
    assert evidence in cli(*second).refusal()
    assert api.sql("SELECT node, removed_at FROM nodes").rows == [("first", None)]
    assert cli(*second, "--cluster", "default").status == 0


def test_two_clouds_in_one_import_leave_no_store(cli):
    assert "--cluster" in cli("import", nodes("first", "gce"), nodes("second", "aws")).refusal()
    assert not Path("whypending.duckdb").exists()


def test_a_cluster_whose_nodes_were_all_replaced_is_the_same_cluster(cli):
    assert cli("import", nodes("first", "gce"), "--now", MONDAY).status == 0
    assert cli("import", nodes("second", "gce", "2026-06-03T00:00:00Z"), "--now", FRIDAY).status == 0
    assert api.sql("SELECT node FROM nodes WHERE removed_at IS NULL").rows == [("second",)]


def test_an_import_goes_by_the_stores_rules_and_names_a_typo(cli, history):  # noqa: F811
    Path("whypending.toml").write_text('[analysis]\nteam_label = "teem"')
    done = cli("import", "-", "--cluster", "lab", "--now", MONDAY, stdin="the rack has no free sleds")
    assert done.status == 0, done.err
    assert "Did you mean 'team'?" in done.err
    assert one("SELECT count(*) FROM events WHERE cluster = 'lab'") == 1


def test_a_name_that_does_not_apply_to_own_records_is_reported(cli):
    records = encode_records(Timeline("prod", watched=True).until(1).records)
    assert "--cluster does not apply" in cli("import", "-", "--cluster", "scratch", stdin=records).err
    assert "--cluster" not in cli("import", "-", "--cluster", "prod", stdin=records).err


@pytest.mark.parametrize("damage", [lambda line: line[:90], lambda line: line[90:]], ids=["end", "start"])
def test_a_damaged_line_among_own_records_is_a_gap(cli, damage):
    timeline = Timeline("prod", watched=True).until(10)
    before = encode_records(timeline.take())
    timeline.pod("lost", 11)
    line = encode_records(timeline.take()).strip()
    after = encode_records(timeline.until(12, since=10).until(20, since=12).take())
    assert "rejected 1" in cli("import", "-", stdin=before + damage(line) + b"\n" + after).out
    watched = "SELECT minute(started_at), minute(ended_at) FROM coverage WHERE kind = 'Pod' ORDER BY 1"
    assert [edge for stretch in api.sql(watched).rows for edge in stretch][1:] == [10, 12, 20]


def leaking(secret):
    timeline = Timeline("prod", watched=True)
    pod = timeline.pod(labels=f"db-password={secret}")
    timeline.event(
        pod, 1, "Unhealthy", f'Liveness probe failed: command "redis-cli -a {secret} ping" timed out'
    )
    return encode_records(timeline.until(5).records)


def tables_that_hold(text):
    with duckdb.connect("whypending.duckdb", read_only=True) as store:
        tables = store.sql("SELECT schema_name || '.' || table_name FROM duckdb_tables()").fetchall()
        return {
            table
            for (table,) in tables
            if text in str(store.sql(f"FROM {table} t SELECT t::VARCHAR").fetchall())
        }


def test_own_records_are_redacted_as_they_are_imported(cli):
    assert cli("import", "-", stdin=leaking("hunter2hunter2")).status == 0
    assert tables_that_hold("hunter2") == set()
    assert tables_that_hold("redis-cli -a [redacted] ping") >= {"hot.event_facts"}


@pytest.mark.parametrize("has_facts", [True, False])
def test_a_rebuild_redacts_what_an_earlier_release_stored(cli, monkeypatch, has_facts):
    with monkeypatch.context() as earlier:
        earlier.setattr("whypending.ingest.readers.reading.redact_records", list)
        assert cli("import", "-", stdin=leaking("hunter2hunter2")).status == 0
    if not has_facts:
        with duckdb.connect("whypending.duckdb") as store:
            store.execute("DELETE FROM hot.event_facts; DELETE FROM hot.pod_facts")
    assert tables_that_hold("hunter2") >= {"hot.events", "hot.pod_lives"}
    assert "now redacted" in cli("rebuild").err
    assert tables_that_hold("hunter2") == set()
    assert "now redacted" not in cli("rebuild").err
    assert cli("backup", "clean.duckdb").status == 0
    assert b"hunter2" not in Path("clean.duckdb").read_bytes()
