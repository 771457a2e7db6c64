"""The suite runs and its data is what it claims to be. No time is asserted."""

import re
from collections import Counter
from contextlib import closing

import pytest
from click.testing import CliRunner

from benchmarks import rows, stores, streams, versions
from benchmarks.__main__ import main
from benchmarks.bench import ROOT, Bench
from benchmarks.measures import NAMES, batch, explain
from whypending.sql.store.database import open_database


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("scratch"), tmp_path_factory.mktemp("cache"), 0.001, False) as bench:
        yield bench


def table(output):
    return [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("| ")][2:]


def test_a_run_judges_each_ratio_and_says_when_git_lacks_the_release(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "_RELEASE_COMMIT", "0" * 40)
    arguments = ["--only", "importing", "--only", "explain", "--scale", "0.001", "--cache", str(tmp_path)]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    assert re.match(r"\d+ cores of .* DuckDB ", result.stdout)
    paste, usage, released, bare, tenth, _, stored = table(result.stdout)
    assert "5,000 watch records" in released[1]
    assert released[3:6] == ["1.0.0 is not in this clone", "", ""]
    judged = [paste, usage, bare, tenth]
    assert [row[0] for row in judged] == ["explain", "explain", "importing", "importing"]
    assert all(float(row[4]) > 0 and row[6] in ("met", "missed") for row in judged)
    assert stored[2].endswith(" bytes")


def test_a_measure_that_fails_is_shown_and_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(explain, "measure", lambda _: 1 / 0)
    result = CliRunner().invoke(main, ["--only", "explain", "--cache", str(tmp_path)])
    assert result.exit_code == 1
    assert table(result.stdout)[0][1] == "not measured: division by zero"


@pytest.mark.parametrize(
    ("relation", "verdicts"), [("at most", "yyn"), ("at least", "nyy"), ("under", "ynn")]
)
def test_targets_are_judged_in_the_right_direction(relation, verdicts):
    judged = [rows.compared("", rows.Amount(n), rows.Amount(2), "", relation, 2).met for n in (3, 4, 5)]
    assert judged == [verdict == "y" for verdict in verdicts]


def test_every_measure_is_listed():
    assert {file.stem for file in (ROOT / "benchmarks/measures").glob("[a-z]*.py")} == set(NAMES)


def test_copies_of_a_day_are_new_pods_with_the_same_fates(bench):
    day = streams.day_of(bench, "records")
    length = len(day.lines(seed=0))
    assert list(streams.stream(bench, "records", length)) == list(streams.stream(bench, "records", length))
    assert list(streams.stream(bench, "records", length)) != day.lines(seed=0)
    with stores.analyzer_on(bench.folder() / "days.duckdb") as analyzer:
        analyzer.load(streams.decoded(day.lines(seed=n, days_later=n)) for n in range(2))
        query = "SELECT day(created_at), pod, pod_uid, outcome, root_cause, wait_seconds FROM pod_waits"
        pods = analyzer.connection.execute(query).fetchall()
    first, second = (Counter(pod[3:] for pod in pods if pod[0] == day) for day in (5, 6))
    assert first == second
    assert len({pod[1] for pod in pods}) == len({pod[2] for pod in pods}) == len(pods) > 100


def test_the_beginning_of_a_day_is_its_first_lines(bench):
    day = streams.day_of(bench, "records")
    whole, beginning = day.lines(seed=3), day.beginning(100).lines(seed=3)
    assert 100 <= len(beginning) < 110
    assert beginning == whole[: len(beginning)]


def test_a_live_batch_is_timed_and_its_statements_are_counted(bench):
    (cost,) = batch.costs(bench, [(versions.TODAY, 2)])
    assert cost.batches == 3
    assert cost.cpu.value > 0
    assert cost.statements.value > 1


def test_a_grown_history_still_joins(bench):
    small = stores.small_store(bench)
    large = stores.grown_store(bench, days=3, fleets=2)
    query = """
        SELECT count(*), count(DISTINCT pod_uid), count(DISTINCT subject)
        FROM history.pod_waits JOIN history.subjects USING (subject, cluster) JOIN clusters USING (cluster)
    """
    with closing(open_database(str(large), read_only=True)) as connection:
        assert connection.execute(query).fetchall() == [(6 * stores.count(small, "history.pod_waits"),) * 3]
