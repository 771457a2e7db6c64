"""An operator's slip destroys nothing, and is named."""

import os
import resource
import shutil
import stat
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pytest

from tests.cli.support import NEVER_JOINED, NOW, call, service
from tests.engine.timelines import Timeline
from whypending import api
from whypending.ingest.codec import encode_records
from whypending.model.records import Heartbeat

DAY = 24 * 60
RULES = """
[classes.no_sleds]
category = "capacity"
owner = "platform"
description = "The rack is full"
patterns = [{ message = 'no free sleds' }]
"""
OWN_SETTINGS = """
[analysis]
team_label = "team"
rules = "rules.toml"
[retention]
facts_days = 600
history_days = 1000
[report.targets.strict]
percent = 99
within_seconds = "5m"
"""


def one(statement):
    return api.sql(statement).rows[0][0]


@pytest.fixture(scope="module")
def long_history(tmp_path_factory):
    """Pods of 500 and 100 days before the cluster's clock, and one that waits, under settings of its own."""
    folder, timeline = tmp_path_factory.mktemp("history"), Timeline("prod", watched=True)
    node = timeline.node(at=-600 * DAY)
    for days in (500, 100):
        pod = timeline.pod(f"done-{days}", -days * DAY, verdict=None, labels="team=speech")
        timeline.event(pod, -days * DAY, "Pulling", "Pulling image")
        timeline.change(timeline.bind(pod, node, -days * DAY), -days * DAY + 5, deleted=True)
    timeline.pod("stuck", labels="team=speech", verdict="the rack has no free sleds")
    (folder / "records.jsonl").write_bytes(encode_records(timeline.until(30, since=-600 * DAY).records))
    (folder / "own.toml").write_text(OWN_SETTINGS)
    (folder / "rules.toml").write_text(RULES)
    settings = api.load_settings(folder / "own.toml", {"db": str(folder / "whypending.duckdb")})
    api.import_files([folder / "records.jsonl"], settings=settings)
    return folder / "whypending.duckdb"


@pytest.fixture
def history(cli, long_history, tmp_path):
    """The default store of the test's folder, which has no settings file."""
    return Path(shutil.copy(long_history, tmp_path))


def kept():
    return one("SELECT count(*) FROM pod_waits"), one("SELECT count(*) FROM events")


def test_every_command_without_the_settings_file_uses_the_stores_own(cli, history):
    assert cli("prune").out.startswith("Pruned 0 ")
    assert cli("rebuild").status == 0
    assert kept() == (3, 2)
    assert api.sql("SELECT DISTINCT team FROM pod_waits").rows == [("speech",)]
    [finding] = cli("explain", "--json").json()
    assert (finding["root_cause"], finding["summary"]) == (
        "no_sleds",
        "The rack is full. The message: the rack has no free sleds.",
    )
    assert "(99% scheduled within" in cli("report", "--week", "2026-W47").out


def test_the_endpoint_gives_the_verdict_of_its_writers_targets(cli, history, tmp_path, monkeypatch):
    monkeypatch.setenv("WHYPENDING_SQL_PASSWORD", "made-up")
    (tmp_path / "served.toml").write_text("[report.targets.lax]\npercent = 50")
    with service("serve", "--config", "served.toml", "--listen", "127.0.0.1:0", cwd=tmp_path) as running:
        running.wait_for_log("Serving")
        address = running.log.partition(" at ")[2].partition(",")[0]
        assert "(50% scheduled within" in cli("report", "--week", "2026-W47", "--endpoint", address).out
        assert cli("clusters", "rename", "prod", "eu").status == 0
        assert one("SELECT DISTINCT cluster FROM pod_waits") == "eu"
        (tmp_path / "short.toml").write_text("[retention]\nfacts_days = 50")
        assert cli("prune", "--force", "--config", "short.toml").out.startswith("Pruned 2 ")
        assert cli("clusters", "remove", "eu").out.endswith("with 3 pods.\n")


def test_a_setting_that_is_given_outranks_the_stores_even_at_its_default(cli, store, tmp_path):
    cause = "SELECT root_cause FROM pod_waits"
    for flags, wanted in (
        (["--join-deadline", "2h"], "waiting_for_node"),
        ([], "waiting_for_node"),
        (["--join-deadline", "15m"], "node_never_joined"),
    ):
        assert cli("rebuild", *flags).status == 0
        assert one(cause) == wanted


def test_an_empty_text_forgets_a_setting_and_an_empty_rules_file_does_not(cli, history, tmp_path):
    (tmp_path / "rules.toml").touch()
    (tmp_path / "whypending.toml").write_text('[analysis]\nteam_label = ""\nrules = "rules.toml"')
    assert cli("rebuild").status == 0
    assert api.sql("SELECT team, root_cause FROM pod_waits WHERE pod = 'stuck'").rows == [("ml", "no_sleds")]


def test_a_shorter_retention_takes_effect_only_by_force_and_says_what_goes(cli, history, tmp_path):
    (tmp_path / "whypending.toml").write_text("[retention]\nhistory_days = 200")
    losses = "the records of 1 ended subjects, with 1 events; and 1 pods' waits"
    assert losses in cli("prune").refusal()
    assert losses in cli("prune", "--dry-run").out
    assert "prune --force" in cli("doctor").out
    assert cli("rebuild").status == 0
    assert kept() == (3, 2)

    assert losses in cli("prune", "--force").out
    assert kept() == (2, 1)
    (tmp_path / "whypending.toml").unlink()
    assert "shorter" not in cli("doctor").out


def test_a_time_in_the_future_is_refused_and_moves_no_clock(cli, history, tmp_path):
    clock = one("SELECT clock FROM clusters")
    assert (
        "in the future" in cli("import", NEVER_JOINED, "--cluster", "prod", "--now", "2062-11-17").refusal()
    )
    ahead = datetime.now(UTC) + timedelta(days=365)
    beat = Heartbeat(cluster="prod", kind="Pod", started_at=clock, ended_at=ahead)
    assert cli("import", "-", stdin=encode_records([beat])).status == 0
    assert one("SELECT clock FROM clusters") == clock
    assert "in the future" in one("SELECT error FROM rejected_records")


@pytest.mark.parametrize("was_pruned", [False, True])
def test_a_clock_that_is_already_wrong_prunes_nothing_and_is_mended_by_a_rebuild(cli, history, was_pruned):
    waits = "SELECT pod, wait_seconds FROM pod_waits ORDER BY 1"
    clock, before = one("SELECT clock FROM clusters"), api.sql(waits).rows
    with duckdb.connect(history) as connection:
        connection.execute("""
            UPDATE work.clusters SET clock = '2062-11-17', archived_before = '2062-11-16';
            INSERT INTO work.coverage VALUES ('prod', 'Pod', NULL, false, '2062-11-17', '2062-11-17')
        """)
        if was_pruned:
            connection.execute(
                "UPDATE work.clusters SET horizon = '2062-10-01'; DELETE FROM history.pod_facts"
            )
            connection.execute("DELETE FROM history.event_facts; DELETE FROM history.pod_lives")
    assert cli("prune").out.startswith("Pruned 0 ")
    assert cli("doctor").status == 1
    assert cli("explain").out.startswith("The clock of prod is in the future")

    assert cli("rebuild").status == 0
    assert (one("SELECT clock FROM clusters"), api.sql(waits).rows) == (clock, before)
    later = Timeline("prod", watched=True)
    later.pod("later", 40)
    assert cli("import", "-", stdin=encode_records(later.until(50, since=30).records)).status == 0
    assert one("SELECT wait_seconds FROM pod_waits WHERE pod = 'later'") == 600


def test_old_data_is_dated_first_and_is_never_called_healthy(cli, history, tmp_path):
    old = "The data is old: it ends at 2026-11-17T09:30:00Z in prod."
    assert cli("explain").out.startswith(old)
    healthy = cli("explain", "ml/done-100").out
    assert healthy.startswith(old)
    assert "Nothing" not in healthy
    as_json = cli("explain", "--json")
    assert old in as_json.err
    assert as_json.json()[0]["data_age_seconds"] > 86_400
    assert "> This is not the latest week: the data ends on 2026-11-17" in cli("report").out

    assert "failed   store: No pods have been watched in prod since 2026-11-17" in cli("doctor").out
    (tmp_path / "whypending.toml").write_text("[clusters.prod]\nretired = true")
    assert cli("doctor").status == 0


def test_settings_that_match_nothing_are_named(cli, history, tmp_path):
    (tmp_path / "whypending.toml").write_text(
        '[analysis]\nteam_label = "teem"\n[clusters.prdo]\nprovider = "gke"'
    )
    done, checks = cli("rebuild"), cli("doctor")
    for said in (done.err, checks.out):
        assert "'teem', and no pod, job or namespace on record has that label. Did you mean 'team'?" in said
        assert (
            "[clusters.prdo] matches no cluster on record, so it has no effect. Did you mean 'prod'?" in said
        )


def test_a_bare_deadline_under_a_minute_is_refused(cli):
    explain = ("explain", "-f", NEVER_JOINED, "--now", NOW, "--join-deadline")
    assert "Write 15m for minutes, or 15s" in cli(*explain, "15").refusal(2)
    assert [cli(*explain, deadline).status for deadline in ("15s", "90")] == [0, 0]


@pytest.mark.parametrize(
    "command",
    [
        ["report", "--week", "2026-W47", "-o"],
        ["simulate", "--duration", "1m", "-o"],
        ["simulate", "--duration", "1m", "--truth"],
        ["backup", "--force"],
    ],
    ids=" ".join,
)
def test_no_output_replaces_a_store(cli, store, long_history, tmp_path, command):
    other = Path(shutil.copy(long_history, tmp_path / "other.md"))
    with duckdb.connect(other) as connection:
        connection.execute("UPDATE work.clusters SET cluster = 'elsewhere'")
    (tmp_path / "link").symlink_to(other)
    before = other.read_bytes()
    for name in ("other.md", "link", "other.md.wal"):
        assert "was left alone" in cli(*command, name).refusal()
    assert other.read_bytes() == before


def test_a_backup_replaces_an_older_one_and_not_a_newer_store(cli, store):
    assert [cli("backup", "nightly.duckdb", "--force").status for _ in range(2)] == [0, 0]
    assert cli("import", NEVER_JOINED, "--cluster", "prod", "--now", "2026-11-18").status == 0
    assert "was left alone" in cli("backup", store, "--force", "--db", "nightly.duckdb").refusal()
    assert cli("backup", "nightly.duckdb", "--force").status == 0


@pytest.mark.parametrize("command", [["report", "--week", "2026-W47"], ["simulate", "--duration", "1m"]])
def test_a_write_that_fails_leaves_the_old_file(store, tmp_path, command):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "last.md").write_text("precious")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = call(*command, "-o", "out/last.md", cwd=tmp_path, preexec_fn=small_disk)
    assert (done.returncode, "out/last.md" in done.stderr) == (1, True), done.stderr
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {"last.md": "precious"}


def test_stores_and_their_copies_are_private_and_a_report_is_not(cli, tmp_path):
    usual = os.umask(0o022)
    try:
        for command in (
            ["import", NEVER_JOINED, "--now", NOW],
            ["backup", "copy.duckdb"],
            ["export", "parquet"],
            ["merge", "parquet", "--db", "fleet.duckdb"],
            ["report", "-o", "week.md"],
        ):
            assert cli(*command).status == 0
        with service("serve", "--listen", "127.0.0.1:0", "--config", os.devnull, cwd=tmp_path) as running:
            running.wait_for_log("Serving")
            assert cli("rebuild").status == 0
            modes = {
                path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*") if path.is_file()
            }
    finally:
        os.umask(usual)
    assert "whypending.duckdb.wal" in modes
    assert {name for name, mode in modes.items() if mode != 0o600} == {"week.md", "serve.log"}
