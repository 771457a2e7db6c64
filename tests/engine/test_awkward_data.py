"""Data that is late, doubled, silent or wrongly dated."""

import msgspec
import pytest

from testbed.tables import contents, differences, rows
from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import Timeline, condition, minute
from whypending.model.records import Heartbeat
from whypending.writer.analyzer import Analyzer
from whypending.writer.batches import Batch


@pytest.fixture
def analyzer():
    with Analyzer.open(SETTINGS) as opened:
        yield opened


def waiting_on_a_scale_up(cluster="test"):
    timeline = Timeline(cluster, watched=True)
    timeline.node()
    pod = timeline.pod()
    timeline.trigger(pod)
    return timeline, pod


def causes(analyzer):
    return dict(rows(analyzer, "SELECT cluster, root_cause FROM findings WHERE kind = 'Pod'"))


def test_two_watchers_on_one_cluster_count_everything_once():
    timeline, pod = waiting_on_a_scale_up()
    timeline.bind(pod, timeline.gpu_node(at=3), 4)
    first = timeline.until(10).records
    lag = minute(0.02) - minute(0)
    second = [
        record
        if isinstance(record, Heartbeat)
        else msgspec.structs.replace(record, seen_at=record.seen_at + lag)
        for record in first
    ]
    with loaded(first) as one, loaded(second) as two:
        two.apply(first)
        assert differences(contents(two), contents(one)) == {}


def test_a_dead_watch_of_nodes_is_no_witness_until_it_is_back(analyzer):
    timeline, _ = waiting_on_a_scale_up()
    analyzer.apply(timeline.until(5).until(30, kinds=["Pod"]).take())
    assert causes(analyzer) == {"test": "unknown"}
    analyzer.apply(timeline.until(31, since=30).take())
    assert causes(analyzer) == {"test": "node_never_joined"}


def test_a_cluster_that_is_silent_or_hours_behind_keeps_its_own_clock(analyzer):
    (behind, _), (ahead, _) = waiting_on_a_scale_up("behind"), waiting_on_a_scale_up("ahead")
    analyzer.apply(behind.until(5).take() + ahead.until(600).take())
    analyzer.catch_up()
    assert causes(analyzer) == {"behind": "waiting_for_node", "ahead": "node_never_joined"}
    assert dict(rows(analyzer, "SELECT cluster, wait_seconds FROM pod_waits")) == {
        "behind": 300,
        "ahead": 36_000,
    }


def test_a_heartbeat_alone_passes_a_deadline(analyzer):
    timeline, _ = waiting_on_a_scale_up()
    analyzer.apply(timeline.until(15.4).take())
    assert causes(analyzer) == {"test": "waiting_for_node"}
    analyzer.apply(timeline.until(15.6, since=15.4).take())
    assert causes(analyzer) == {"test": "node_never_joined"}


def test_a_timestamp_years_ahead_moves_no_clock_and_makes_no_long_wait(analyzer):
    timeline, pod = waiting_on_a_scale_up()
    event = timeline.event(pod, 1, "FailedScheduling", pod.scheduled_message)
    event.last_seen = minute(3_000_000)
    other = timeline.bind(timeline.pod("other", gpus=0, verdict=None), timeline.records[0], 2)
    other.scheduled_changed_at = minute(3_000_000)
    analyzer.apply(timeline.until(5).take())
    waits = rows(
        analyzer,
        "SELECT pod, wait_seconds, root_cause FROM pod_waits WHERE pod = 'pod' OR wait_seconds > 120",
    )
    assert waits == [("pod", 300, "waiting_for_node")]


def test_a_skewed_clock_never_makes_a_negative_wait(analyzer):
    timeline = Timeline(watched=True)
    timeline.bind(
        timeline.pod(at=5, verdict=None), timeline.gpu_node(), 5.1, ready_changed_at=minute(2)
    ).scheduled_changed_at = minute(4)
    analyzer.apply(timeline.until(10).take())
    assert rows(analyzer, "SELECT wait_seconds, startup_seconds FROM pod_waits") == [(0, 0)]
    assert rows(analyzer, "FROM wait_segments WHERE ended_at < started_at") == []


def test_names_used_again_with_new_uids_are_new_objects_even_after_the_old_were_archived(analyzer):
    timeline = Timeline(watched=True)
    for start, zone in ((0, "a"), (600, "b")):
        node = timeline.gpu_node(at=start, uid=f"node-{zone}", labels=f"topology.kubernetes.io/zone={zone}")
        pod = timeline.bind(timeline.pod(at=start + 1, uid=f"pod-{zone}", verdict=None), node, start + 1)
        timeline.change(pod, start + 9, deleted=True)
        timeline.change(node, start + 10, deleted=True)
        analyzer.apply(timeline.until(start + 590).take())
        analyzer.catch_up()
    assert rows(analyzer, "SELECT pod_uid, zone FROM pod_waits ORDER BY 1") == [
        ("pod-a", "a"),
        ("pod-b", "b"),
    ]
    assert rows(analyzer, "SELECT node_uid, removed_at FROM nodes ORDER BY 1") == [
        ("node-a", minute(10)),
        ("node-b", minute(610)),
    ]


def test_what_a_completed_list_lacks_has_ended(analyzer):
    timeline = Timeline(watched=True)
    node, kept, _ = timeline.node(), timeline.pod("kept"), timeline.pod("gone")
    timeline.node("removed")
    analyzer.apply(timeline.until(5).take())
    timeline.listing("Pod", 20, kept)
    timeline.listing("Node", 20, node)
    timeline.pod("newer", 21)
    analyzer.apply(timeline.until(25, since=20).take())
    assert rows(analyzer, "SELECT pod, outcome, wait_seconds FROM pod_waits ORDER BY 1") == [
        ("gone", "abandoned", 300),
        ("kept", "pending", 1500),
        ("newer", "pending", 240),
    ]
    assert dict(rows(analyzer, "SELECT node, removed_at FROM nodes")) == {
        "system": None,
        "removed": minute(20),
    }


def test_an_incident_id_that_a_late_record_supersedes_still_resolves(analyzer):
    timeline = Timeline(watched=True)
    timeline.pod("later", 10, verdict="0/1 nodes are available: 1 Insufficient cpu.")
    analyzer.apply(timeline.until(30).take())
    [(old,)] = rows(analyzer, "SELECT incident_id FROM incidents")
    timeline.pod("earlier", 0, verdict="0/1 nodes are available: 1 Insufficient cpu.")
    analyzer.apply(timeline.take())
    [(new, pods)] = rows(analyzer, "SELECT incident_id, pods FROM incidents")
    assert (new != old, pods) == (True, 2)
    assert rows(analyzer, "SELECT work.incident_named($1)", old) == [(new,)]


def test_a_file_dates_the_lifting_of_a_gate_by_the_schedulers_first_word(analyzer):
    timeline = Timeline()
    gated = timeline.pod(gates="example.com/approval", scheduled_reason="SchedulingGated")
    lifted = timeline.change(gated, 30, gates="")
    timeline.event(lifted, 30, "FailedScheduling", "0/1 nodes are available: 1 Insufficient cpu.")
    timeline.bind(lifted, timeline.gpu_node(), 32)
    analyzer.apply(timeline.until(40).take())
    assert rows(analyzer, "SELECT failure_class, seconds FROM wait_segments ORDER BY started_at") == [
        ("scheduling_gated", 1800),
        ("insufficient_cpu", 120),
    ]


def test_two_clusters_under_one_name_are_reported(analyzer):
    beats = [
        Heartbeat(cluster="prod", started_at=minute(0), ended_at=minute(1), cluster_uid=uid) for uid in "ab"
    ]
    analyzer.apply(beats)
    [(error,)] = rows(analyzer, "SELECT error FROM rejected_records")
    assert "Two different clusters" in error


def test_an_elastic_jobs_replaced_slice_has_not_failed():
    timeline = Timeline()
    for name, reason in (("replaced", "WorkloadSliceReplaced"), ("failed", "Failed")):
        timeline.object("Workload", name, namespace="ml", conditions=condition("Finished", "True", reason, 2))
    with loaded(timeline.until(3).records) as analyzer:
        ends = dict(rows(analyzer, "SELECT workload, end_reason FROM work.admissions"))
    assert ends == {"replaced": "succeeded", "failed": "failed"}


def test_each_attempt_of_a_job_has_the_size_that_it_was_admitted_with():
    timeline = Timeline(watched=True)
    asked = timeline.object("Workload", "train", namespace="ml", pods=8, gpus=64, conditions="")
    for at, status, granted in ((1, "True", 3), (5, "False", 0), (7, "True", 6), (9, "False", 0)):
        grant = {"flavor": "a100", "pods": granted, "gpus": 8 * granted} if granted else {}
        timeline.change(asked, at, conditions=condition("QuotaReserved", status, "Reason", at), **grant)
    with loaded(timeline.until(10).records) as analyzer:
        sizes = rows(analyzer, "SELECT pods, gpus FROM workload_waits ORDER BY attempt")
    assert sizes == [(3, 24), (6, 48), (8, 64)]


def test_a_writer_that_ends_during_a_backlog_leaves_its_conclusions_to_the_next(tmp_path):
    timeline, _ = waiting_on_a_scale_up()
    settings = msgspec.structs.replace(SETTINGS, db=str(tmp_path / "store.duckdb"))
    with Analyzer.open(settings) as first:
        first.store_batch(Batch.of(timeline.until(20).records))
        assert causes(first) == {}
    with Analyzer.open(settings) as second:
        while second.upkeep():
            pass
        assert causes(second) == {"test": "node_never_joined"}
