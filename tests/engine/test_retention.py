"""Pruning takes facts, and much later their conclusions. It changes no figure in between."""

from datetime import timedelta

import msgspec
import pytest

from testbed.tables import PUBLIC, contents, differences, rows
from tests.engine.stores import SETTINGS, loaded, simulated
from tests.engine.timelines import Timeline
from whypending.model.settings import RetentionSettings
from whypending.simulate import UNREPAIRED, Episode, Fleet, clusters
from whypending.writer.analyzer import Analyzer

FIGURES = [table for table in PUBLIC if table != "events"]
DAY = 24 * 60


def keeping(facts_days, history_days, db=":memory:"):
    retention = RetentionSettings(facts_days=facts_days, history_days=history_days)
    return msgspec.structs.replace(SETTINGS, db=db, retention=retention)


@pytest.fixture(scope="module")
def pruned():
    stuck = Episode("ray_on_tainted_spot", "aks-ray", lasts=UNREPAIRED)
    fleet = Fleet(
        seed=5,
        clusters=clusters(2),
        duration=timedelta(days=3),
        pods_per_hour=1,
        fault_rate=8,
        episodes=(stuck,),
    )
    records = simulated(fleet)[0]
    with loaded(records, keeping(1, 400)) as analyzer:
        before = contents(analyzer, FIGURES)
        assert analyzer.prune() > 100
        yield analyzer, records, before


def test_pruning_changes_no_figure_and_keeps_the_facts_of_an_open_wait(pruned):
    analyzer, _, before = pruned
    assert differences(contents(analyzer, FIGURES), before) == {}
    facts_by_outcome = """
        SELECT outcome, bool_and(pod_uid IN (SELECT uid FROM work.pod_facts))
        FROM pod_waits JOIN clusters USING (cluster)
        WHERE created_at < horizon - INTERVAL 1 DAY AND outcome <> 'abandoned' GROUP BY ALL
    """
    assert dict(rows(analyzer, facts_by_outcome)) == {"pending": True, "scheduled": False}


def test_a_rebuild_keeps_history_whose_facts_are_gone(pruned):
    analyzer, _, before = pruned
    analyzer.start_rebuild()
    analyzer.catch_up()
    assert differences(contents(analyzer, FIGURES), before) == {}


def test_records_replayed_after_pruning_are_counted_and_not_applied(pruned):
    analyzer, records, before = pruned
    analyzer.apply(records)
    analyzer.catch_up()
    assert differences(contents(analyzer, FIGURES), before) == {}
    assert analyzer.frozen_records > 500
    assert rows(analyzer, "SELECT sum(frozen_records) FROM clusters") == [(analyzer.frozen_records,)]


def test_a_pruned_pod_that_is_seen_again_is_not_counted_twice_and_a_name_can_come_back():
    timeline = Timeline(watched=True)
    node = timeline.gpu_node(at=0)
    done = timeline.change(timeline.running("done", node, 1), 5, phase="Succeeded")
    timeline.change(node, 10, deleted=True)
    with loaded(timeline.until(3 * DAY).take(), keeping(1, 400)) as analyzer:
        assert analyzer.prune() == 2
        timeline.change(done, 3 * DAY, deleted=True)
        timeline.gpu_node(at=3 * DAY, uid="second-life")
        analyzer.apply(timeline.until(3 * DAY + 1).take())
        analyzer.catch_up()
        assert rows(analyzer, "SELECT count(*) FROM pod_waits") == [(1,)]
        assert rows(analyzer, "SELECT node_uid FROM nodes ORDER BY registered_at") == [
            ("uid-gpu",),
            ("second-life",),
        ]


def test_the_file_levels_off(tmp_path):
    path, sizes, waits = tmp_path / "store.duckdb", [], []
    timeline = Timeline(watched=True)
    node = timeline.node()
    with Analyzer.open(keeping(1, 2, str(path))) as analyzer:
        for cycle in range(8):
            start = cycle * 2 * DAY
            for number in range(4000):
                pod = timeline.running(f"{cycle}-{number * 7919 % 4001:x}", node, start + number / 4, gpus=0)
                timeline.change(pod, start + number / 4 + 1, deleted=True)
            analyzer.load([timeline.until(start + DAY).take()])
            analyzer.prune()
            analyzer.connection.execute("CHECKPOINT")
            sizes.append(path.stat().st_size)
            waits += rows(analyzer, "SELECT count(*) FROM pod_waits")
    assert set(waits) == {(4000,)}
    assert max(sizes[5:]) <= max(sizes[:5]) * 1.15
