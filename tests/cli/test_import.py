import json

import pytest

from tests.cli.support import NEVER_JOINED, NOW

COUNTS = "SELECT count(*) AS pods, min(provider) AS provider, max(wait_seconds) AS waited FROM pod_waits"


def test_importing_again_changes_nothing_and_ends_with_the_tally(cli, store):
    status, out, _ = cli("import", NEVER_JOINED, "--cluster", "prod", "--now", NOW)
    assert status == 0
    assert out.endswith("1 Pod; skipped 0; rejected 0.\n")
    assert cli("sql", COUNTS, "--format", "json").json() == [{"pods": 1, "provider": "eks", "waited": 3000}]


def test_a_broken_line_is_rejected_and_the_rest_go_on(cli):
    lines = [json.dumps(item) for item in json.loads(NEVER_JOINED.read_text())["items"]]
    lines.insert(1, lines[0][:50])
    status, _, err = cli("import", "-", stdin="\n".join(lines))
    assert status == 0
    assert "could not be read" in err
    both = "SELECT (SELECT count(*) FROM rejected_records) AS bad, (SELECT count(*) FROM pod_waits) AS pods"
    assert cli("sql", "-", "--format", "csv", stdin=both).out == "bad,pods\n1,1\n"


@pytest.mark.parametrize(
    ("name", "expected"), [("missing.json", "missing.json"), ("-", "Expected the output")]
)
def test_unusable_input_leaves_no_store_behind(cli, tmp_path, name, expected):
    assert expected in cli("import", name, stdin="These are the minutes of our meeting.").refusal()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "arguments",
    [["import", NEVER_JOINED], ["sql", "SELECT 1"], ["explain"], ["prune"], ["demo"], ["backup", "b"]],
)
def test_a_damaged_store_is_refused_and_left_as_it_is(cli, tmp_path, arguments):
    (db := tmp_path / "bad.duckdb").write_bytes(b"not a database" * 1000)
    assert "bad.duckdb" in cli(*arguments, "--db", db).refusal()
    assert db.read_bytes() == b"not a database" * 1000


@pytest.mark.parametrize(
    "arguments", [["sql", "SELECT 1"], ["explain"], ["prune"], ["rebuild"], ["export", "e"]]
)
def test_a_missing_store_is_not_created(cli, tmp_path, arguments):
    assert "There is no store" in cli(*arguments).refusal()
    assert list(tmp_path.iterdir()) == []


def test_sql_refuses_to_write(cli, store):
    cli("sql", "DELETE FROM hot.pod_waits").refusal()
    assert cli("sql", COUNTS, "--format", "json").json()[0]["pods"] == 1


@pytest.mark.parametrize("form", ["records", "watch"])
def test_what_simulate_writes_imports_to_its_truth(cli, tmp_path, form):
    fleet = ("--clusters", 2, "--duration", "2h", "--fault-rate", 0)
    assert cli("simulate", *fleet, "--format", form, "-o", "stream", "--truth", "truth.json").status == 0
    assert cli("import", "stream").status == 0
    truth = json.loads((tmp_path / "truth.json").read_text())["pods"]
    found = cli("sql", "SELECT pod_uid, cluster FROM pod_waits", "--format", "json").json()
    assert len(truth) > 3
    assert {row["pod_uid"]: row["cluster"] for row in found} == {
        uid: pod["cluster"] for uid, pod in truth.items()
    }
