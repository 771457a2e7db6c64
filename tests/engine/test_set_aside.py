"""Records that cannot be used are kept, leave a gap, and are taken in once they can be."""

import json

import msgspec
import polars as pl
import pytest

from testbed.tables import contents, differences, rows
from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import Timeline, minute
from whypending.ingest import codec
from whypending.ingest.codec import decode_records, encode_records
from whypending.report import build_report
from whypending.sql.client import reader_on
from whypending.writer import isolation, observation, recomputing, rejections
from whypending.writer.analyzer import Analyzer

POD_COVERAGE = "SELECT started_at, ended_at FROM coverage WHERE kind = 'Pod' AND cluster = 'test' ORDER BY 1"
GAP = [(minute(0), minute(10)), (minute(20), minute(30))]


@pytest.fixture
def settings(tmp_path):
    return msgspec.structs.replace(SETTINGS, db=str(tmp_path / "store.duckdb"))


def three_stretches(cluster="test"):
    """Pods arrive in each of three heartbeats. The one called `cursed` is in the second."""
    timeline = Timeline(cluster, watched=True)
    for at, names in ((0, ["early"]), (10, ["before", "cursed", "after"]), (20, ["late"])):
        for name in names:
            timeline.pod(name if cluster == "test" else f"other-{name}", at + 1)
        timeline.until(at + 10, since=at)
    return timeline.records


def pods(analyzer):
    return {pod for (pod,) in rows(analyzer, "SELECT pod FROM pod_waits WHERE cluster = 'test'")}


def fail_on(monkeypatch, module, name, frame_of, column, value="cursed"):
    real = getattr(module, name)

    def failing(first, *rest):
        if frame_of(first)[column].str.starts_with(value).any():
            raise pl.exceptions.ComputeError("a fault that only this record shows")
        return real(first, *rest)

    monkeypatch.setattr(module, name, failing)


@pytest.fixture(scope="module")
def clean():
    with loaded(three_stretches() + three_stretches("healthy")) as analyzer:
        return contents(analyzer)


FAULTS = {
    "observing": (observation, "observe", lambda facts: facts["pod_facts"], "name"),
    "concluding": (recomputing, "conclude", lambda inputs: inputs.pods, "pod"),
}


@pytest.mark.parametrize("path", ["live", "bulk", "rebuild"])
@pytest.mark.parametrize("stage", FAULTS)
def test_a_record_on_which_a_stage_fails_is_set_aside_until_a_rebuild(clean, monkeypatch, stage, path):
    records = three_stretches() + three_stretches("healthy")
    with Analyzer.open(SETTINGS) as analyzer:
        if path == "rebuild":
            analyzer.load([records])
            analyzer.start_rebuild()
        with monkeypatch.context() as faulty:
            fail_on(faulty, *FAULTS[stage])
            if path == "live":
                analyzer.apply(records)
            analyzer.load([records] if path == "bulk" else [])
        assert pods(analyzer) == {"early", "before", "after", "late"}
        assert rows(analyzer, "SELECT count(*) FROM pod_waits WHERE cluster = 'healthy'") == [(5,)]
        assert not any(start <= minute(11) < end for start, end in rows(analyzer, POD_COVERAGE))
        [(record,)] = rows(analyzer, "SELECT record FROM rejected_records")
        assert decode_records(record.encode(), "", "") == [
            each for each in records[:9] if "cursed" in str(each)
        ]
        assert analyzer.rejected_records == 1

        analyzer.start_rebuild()
        analyzer.catch_up()
        assert rows(analyzer, "FROM rejected_records") == []
        assert differences(contents(analyzer), clean) == {}


def test_a_flood_of_bad_records_is_set_aside_in_blocks_and_spares_other_clusters():
    names = [f"bad-{number}" for number in range(5000)]
    frame = pl.DataFrame({"cluster": ["odd"] * 5000 + ["healthy"], "name": [*names, "good"]})
    taken, attempts = [], []

    def attempt(part):
        attempts.append(part)
        if "odd" in part["pods"]["cluster"]:
            raise ValueError("bad")
        taken.extend(part["pods"]["name"])

    culprits = [name for found in isolation.sift({"pods": frame}, attempt) for name in found.rows["name"]]
    assert (culprits, taken) == (names, ["good"])
    assert len(attempts) < 100


def test_a_fault_that_no_record_causes_sets_nothing_aside(settings, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    monkeypatch.setattr(observation, "observe", out_of_memory)
    with Analyzer.open(settings) as analyzer:
        with pytest.raises(MemoryError):
            analyzer.apply(three_stretches())
        assert rows(analyzer, "FROM rejected_records") == []


def as_sent(change):
    lines = [
        change(line) if b"cursed" in line else line for line in encode_records(three_stretches()).splitlines()
    ]
    return decode_records(b"\n".join(lines), "test", "offset 0")


def newer(line):
    return line.replace(b"pod.v1", b"pod.v2")


def out_of_range(line):
    return json.dumps({**json.loads(line), "seen_at": None, "gpus": 2**40}).encode()


@pytest.mark.parametrize("change", [newer, out_of_range])
@pytest.mark.parametrize("restart_after", [0, 5])
def test_a_rejected_record_is_a_gap_of_its_heartbeat_and_the_report_says_so(settings, change, restart_after):
    records = as_sent(change)
    for batch in (records[:restart_after], records[restart_after:]):
        with Analyzer.open(settings) as analyzer:
            analyzer.apply(batch)
    with Analyzer.open(settings) as analyzer:
        assert rows(analyzer, POD_COVERAGE) == GAP
        assert rows(analyzer, "SELECT count(*) FROM coverage WHERE kind = 'Node'") == [(1,)]
        report = build_report(reader_on(analyzer.connection), settings, week="2026-W47")
    assert any("1 record could not be read" in caveat for caveat in report.caveats)


def test_a_later_release_takes_in_what_was_too_new_and_closes_the_gap(settings, monkeypatch):
    loaded(as_sent(newer), settings).connection.close()
    monkeypatch.setattr(rejections, "_release", lambda: "a later one")
    monkeypatch.setattr(
        rejections,
        "decode_record",
        lambda line, *where: codec.decode_record(line.replace(b".v2", b".v1"), *where),
    )
    with Analyzer.open(settings) as later, loaded(three_stretches()) as clean:
        later.catch_up()
        assert rows(later, "FROM rejected_records") == []
        assert differences(contents(later), contents(clean)) == {}


def test_a_record_that_is_still_too_new_stays_once_and_holds_no_secret(settings):
    def with_a_secret(line):
        return newer(line).replace(b'"phase"', b'"notes":["password=made-up-secret"],"phase"')

    with loaded(as_sent(with_a_secret), settings) as analyzer:
        analyzer.start_rebuild()
        analyzer.catch_up()
        [(record,)] = rows(analyzer, "SELECT record FROM rejected_records")
        assert json.loads(record)["notes"] == ["password=[redacted]"]
        assert rows(analyzer, POD_COVERAGE) == GAP
