"""A live batch diagnoses the subjects that its records can affect, and no others."""

import pytest

from testbed.tables import contents, differences, rows
from tests.engine.stores import SETTINGS, loaded, simulated
from tests.engine.timelines import NO_GPU, Timeline, condition, minute
from whypending.analytics.conclude import diagnosing
from whypending.simulate import Fleet
from whypending.writer import scope
from whypending.writer.analyzer import Analyzer

JOB = {"owner_kind": "Job", "owner_name": "train", "owner_uid": "uid-train"}


class Live:
    """A cluster in which `old` has long waited for two GPUs. Batches end a few seconds apart."""

    def __init__(self, analyzer, diagnosed):
        self.analyzer, self.diagnosed, self.clock = analyzer, diagnosed, 10
        self.timeline = timeline = Timeline(watched=True)
        self.nodes = [timeline.gpu_node(name, gpus=2) for name in "ab"]
        self.holders = [timeline.running(f"on-{node.name}", node, -300, gpus=2) for node in self.nodes]
        timeline.pod("old", -200, verdict=NO_GPU, gpus=2)
        analyzer.apply(timeline.until(self.clock).take())

    def batch(self, minutes=0.2):
        """Returns how many subjects were diagnosed."""
        self.diagnosed.clear()
        since, self.clock = self.clock, self.clock + minutes
        self.analyzer.apply(self.timeline.until(self.clock, since=since).take())
        return len(self.diagnosed)

    def cause_of(self, name):
        return rows(self.analyzer, "SELECT root_cause FROM findings WHERE name = $1", name)

    def differences_from_an_import(self):
        with loaded(self.timeline.records) as imported:
            return differences(contents(self.analyzer), contents(imported))


@pytest.fixture
def live(monkeypatch):
    diagnosed, diagnose = [], diagnosing.diagnose
    monkeypatch.setattr(diagnosing, "diagnose", lambda *given: diagnosed.append(given) or diagnose(*given))
    with Analyzer.open(SETTINGS) as analyzer:
        yield Live(analyzer, diagnosed)


def test_healthy_pods_and_unrelated_nodes_diagnose_nobody(live):
    live.timeline.running("web", live.nodes[0], 10, gpus=0)
    assert live.batch() == 0
    live.timeline.node("system", at=10.2)
    assert live.batch() == 0
    assert live.differences_from_an_import() == {}


def test_replicas_are_diagnosed_once(live):
    for number in range(20):
        live.timeline.pod(f"replica-{number}", 10, verdict=NO_GPU)
    assert live.batch() == 1
    assert live.cause_of("replica-19") == [("insufficient_gpu",)]


def test_late_news_of_other_pods_gpus_reads_a_verdict_again(live):
    live.timeline.pod("new", 10, verdict=NO_GPU, gpus=2)
    live.batch()
    for holder, node in zip(live.holders, live.nodes, strict=True):
        live.timeline.change(holder, 9, deleted=True)
        live.timeline.running(f"small-on-{node.name}", node, 9)
    assert live.batch() == 1
    assert (live.cause_of("new"), live.cause_of("old")) == ([("gpu_fragmented",)], [("insufficient_gpu",)])
    assert live.differences_from_an_import() == {}


def test_an_owner_that_comes_late_renames_its_pods_and_its_failure_takes_their_cause(live):
    pod = live.timeline.bind(live.timeline.pod("worker", 10, verdict=None, gpus=0, **JOB), live.nodes[0], 10)
    live.batch()
    failed = condition("Failed", "True", "BackoffLimitExceeded", 10.3)
    cron = {"owner_kind": "CronJob", "owner_name": "nightly", "owner_uid": "uid-nightly"}
    live.timeline.object("Job", "train", 10, namespace="ml", conditions=failed, **cron)
    live.batch()
    assert rows(live.analyzer, "SELECT workload FROM pod_waits WHERE pod = 'worker'") == [("nightly",)]
    assert live.cause_of("train") == [("job_failed",)]
    killed = {"exit_reason": "OOMKilled", "exit_code": 137, "exited_at": minute(10.2), "ready": False}
    live.timeline.change(pod, 10.4, **killed)
    live.batch()
    assert live.cause_of("train") == [("oom_killed",)]
    assert live.differences_from_an_import() == {}


def test_a_healthy_pod_can_continue_the_wait_of_an_abandoned_one(live):
    live.timeline.change(live.timeline.pod("first", 5, verdict=NO_GPU, **JOB), 10.1, deleted=True)
    live.batch()
    live.timeline.bind(live.timeline.pod("second", 10.3, verdict=None, gpus=0, **JOB), live.nodes[0], 10.3)
    live.batch()
    assert rows(live.analyzer, "SELECT pod, attempts FROM time_to_schedule WHERE workload = 'train'") == [
        ("second", 2)
    ]


def test_a_pod_that_joins_a_failed_scale_up_takes_over_its_finding(live):
    live.timeline.stockout(10.1, "aks-gpu-12345678-vmss")
    live.batch()
    stockouts = "SELECT kind FROM findings WHERE root_cause = 'cloud_stockout'"
    assert rows(live.analyzer, stockouts) == [("NodeGroup",)]
    live.timeline.pod(at=10.3, selector="agentpool=gpu")
    assert live.batch() == 1
    assert rows(live.analyzer, stockouts) == [("Pod",)]
    assert live.differences_from_an_import() == {}


def test_a_subject_is_woken_when_its_time_has_come(live):
    live.timeline.pod("ignored", 10, verdict=None, gpus=0)
    assert [live.batch(0.4) for _ in range(4)] == [1, 0, 1, 0]
    assert live.cause_of("ignored") == [("scheduler_absent",)]


def test_a_crowd_is_concluded_in_parts_with_the_same_tables(monkeypatch):
    records, _ = simulated(Fleet(seed=5, duration=minute(120) - minute(0), pods_per_hour=3, fault_rate=120))
    with loaded(records) as whole:
        monkeypatch.setattr(scope, "PART", rows(whole, "SELECT count(*) // 8 FROM work.subjects")[0][0])
        with loaded(records) as in_parts:
            assert differences(contents(in_parts), contents(whole)) == {}
