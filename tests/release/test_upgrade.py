"""A simulated store of release 1.0.0 that kept facts for 40 days, was pruned, and has a four-day wait."""

import gzip
import json
import stat
from datetime import timedelta

import duckdb
import msgspec
import pytest

from testbed.tables import rows
from tests.cli.conftest import cli  # noqa: F401
from tests.release import samples
from tests.release.formats import FOLDER, dump
from whypending import api
from whypending.model.records import EventRecord, ObjectRecord
from whypending.writer.analyzer import Analyzer, analyze_in_memory

RELEASED = json.loads(gzip.decompress((FOLDER / "v1-pruned" / "tables.json.gz").read_bytes()))
COLUMNS = {name: table["columns"] for name, table in RELEASED.items()}
SETTINGS = api.Settings()
# A back-off is no wait for quota, and a group is at its maximum before the autoscaler says so.
CORRECTED = {
    "ranker-8cgf6": ("queue_quota_wait", "pods_ready_timeout"),
    "detector-fdpnd": ("queue_quota_wait", "pods_ready_timeout"),
    "tts-rgxht": ("insufficient_gpu", "autoscaler_max_size"),
}
EVENTS = "SELECT count(*) FROM events"


@pytest.fixture
def old(cli, tmp_path):  # noqa: F811
    path = tmp_path / SETTINGS.db
    path.write_bytes(gzip.decompress((FOLDER / "v1-pruned" / "store.duckdb.gz").read_bytes()))
    return path


def version(path):
    with duckdb.connect(path, read_only=True) as connection:
        return connection.execute("SELECT version FROM work.format").fetchone()[0]


def start_a_writer(settings=SETTINGS):
    with Analyzer.open(settings) as analyzer:
        while analyzer.upkeep():
            pass


def test_reading_changes_no_file_and_says_how_to_upgrade(cli, old, tmp_path, monkeypatch):  # noqa: F811
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    before = old.read_bytes()
    assert dump(SETTINGS, {"pod_waits": COLUMNS["pod_waits"]})["pod_waits"] == RELEASED["pod_waits"]
    for command in (["explain"], ["report"], ["prune", "--dry-run"]):
        done = cli(*command)
        assert done.status == 0
        assert "`whypending rebuild`" in done.err
    assert old.read_bytes() == before
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["scratch", old.name]


def test_old_rows_have_their_family_and_their_spot_hours(old):
    found = api.sql(
        """SELECT 'node', gpu_family FROM nodes WHERE gpus > 0
           UNION SELECT 'scale-up', gpu_family FROM scale_ups WHERE gpus > 0
           UNION SELECT 'spot', gpu_family FROM gpu_capacity WHERE spot_installed > 0""",
        settings=SETTINGS,
    )
    every = {(relation, family) for relation in ("node", "scale-up") for family in ("A100", "L4", "T4")}
    assert set(found.rows) == {*every, ("spot", "T4")}


def test_a_backup_keeps_the_old_format_for_a_rollback(cli, old):  # noqa: F811
    assert cli("backup", "before.duckdb").status == 0
    assert version("before.duckdb") == version(old) == 1


def test_the_first_start_loses_nothing_and_keeps_the_old_file(old, caplog):
    old.chmod(0o644)
    events = api.sql(EVENTS, settings=SETTINGS).rows
    start_a_writer()
    assert (version(old), version(f"{old}.v1")) == (2, 1)
    assert {stat.S_IMODE(path.stat().st_mode) for path in old.parent.iterdir()} == {0o600}
    assert dump(SETTINGS, COLUMNS) == RELEASED

    # It holds more than the default retention would keep, so no later start prunes it either.
    start_a_writer()
    with Analyzer.open(SETTINGS) as analyzer:
        assert analyzer.prune() == 0
    assert "prune --force" in caplog.text
    assert api.sql(EVENTS, settings=SETTINGS).rows == events


def test_the_retention_that_it_was_pruned_by_is_accepted_without_force(cli, old, tmp_path):  # noqa: F811
    assert "--force" in cli("prune").err
    (tmp_path / "old.toml").write_text("[retention]\nfacts_days = 40\nhistory_days = 1000")
    assert cli("prune", "--config", "old.toml").out.startswith("Pruned 0 ")
    assert cli("prune").out.startswith("Pruned 0 ")


def test_a_rebuild_without_settings_keeps_its_teams_and_its_history(old):
    api.rebuild(settings=SETTINGS)
    rebuilt = dump(SETTINGS, COLUMNS)
    assert without_the_corrected(rebuilt) == without_the_corrected(RELEASED)
    assert len(rebuilt["pod_waits"]["rows"]) == len(RELEASED["pod_waits"]["rows"])
    causes = "SELECT DISTINCT workload, failure_class FROM wait_segments WHERE failure_class IS NOT NULL"
    found = set(api.sql(causes, settings=SETTINGS).rows)
    for workload, (released, corrected) in CORRECTED.items():
        assert (workload, corrected) in found
        assert (workload, released) not in found


def without_the_corrected(tables):
    def is_corrected(table, row):
        # The incident in which `tts-rgxht` waited is its pool's.
        names = ["l4-cap"] if table == "incidents" else list(CORRECTED)
        return any(cell in names for cell in row)

    return {
        table: [row for row in content["rows"] if not is_corrected(table, row)]
        for table, content in tables.items()
    }


def test_the_long_wait_keeps_its_past_when_it_is_diagnosed_again(old):
    with Analyzer.open(SETTINGS) as analyzer:
        [(cluster, namespace, name, uid, cause, clock)] = rows(
            analyzer,
            "SELECT cluster, namespace, pod, pod_uid, root_cause, clock FROM pod_waits "
            "JOIN work.clusters USING (cluster) WHERE outcome = 'pending' ORDER BY created_at, pod LIMIT 1",
        )
        segments = f"SELECT started_at, failure_class FROM wait_segments WHERE pod_uid = '{uid}' ORDER BY 1"
        finding = f"SELECT root_cause, rule IS NOT NULL FROM findings WHERE name = '{name}'"
        before = rows(analyzer, segments)
        assert clock - before[0][0] > timedelta(days=3)
        assert rows(analyzer, finding) == [(cause, False)]

        about = {"cluster": cluster, "kind": "Pod", "namespace": namespace, "name": name, "object_uid": uid}
        times = dict.fromkeys(("seen_at", "first_seen", "last_seen"), clock)
        analyzer.apply([EventRecord(uid="new", reason="Noted", message="nothing", **about, **times)])
        assert rows(analyzer, finding) == [(cause, True)]
        assert rows(analyzer, segments) == before


def test_a_rebuild_does_not_silently_drop_its_own_classes(cli, old, tmp_path):  # noqa: F811
    with duckdb.connect(old) as connection:
        connection.execute(
            "INSERT INTO work.failure_classes VALUES ('no_licence', 'runtime', 'platform', '', '')"
        )
    done = cli("rebuild", "--log-level", "error")
    assert "no_licence" in done.refusal()
    (tmp_path / "whypending.toml").write_text('[analysis]\nrules = ""')
    assert cli("rebuild").status == 0


def test_a_pool_as_an_old_watcher_sends_it_does_not_lend_its_stockout_to_a_pod_that_karpenter_refused():
    records = [
        msgspec.structs.replace(each, requirements=None) if isinstance(each, ObjectRecord) else each
        for each in samples.recorded("kueue-pods-ready-backoff")
    ]
    with analyze_in_memory(records, SETTINGS) as store:
        causes = store.sql("SELECT DISTINCT root_cause FROM findings WHERE name LIKE 'no-room%'").fetchall()
    assert causes == [("insufficient_gpu",)]
