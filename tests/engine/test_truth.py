"""Every simulated story, on every provider that it suits, against what the simulator knows happened."""

from collections import Counter, defaultdict

import pytest

from testbed.tables import rows
from tests.engine.stores import fleet_of, loaded, simulated
from tests.engine.timelines import ONLY_IN_TIMELINES
from tests.recorded.truths import CAUSES
from whypending.model.catalogue import load_catalogue
from whypending.simulate import STORIES, story_fleet

# These fill a fleet's whole length with healthy pods, or need a cluster to themselves.
APART = ("steady_serving", "static_pods", "empty_cluster")


@pytest.fixture(scope="module")
def fleet():
    records, truth = simulated(fleet_of([name for name in STORIES if name not in APART]))
    with loaded(records) as analyzer:
        yield analyzer, truth


def test_each_wait_has_its_true_cause_outcome_and_length(fleet):
    analyzer, truth = fleet
    found = rows(
        analyzer,
        "SELECT pod_uid, w.schedule_cause, p.outcome, p.wait_seconds "
        "FROM pod_waits p JOIN work.pod_waits w USING (pod_uid)",
    )
    got = {uid: (cause, outcome, pytest.approx(seconds, abs=1.5)) for uid, cause, outcome, seconds in found}
    wrong = {
        (pod.story, pod.provider): got[uid]
        for uid, pod in truth.pods.items()
        if (pod.root_cause, pod.outcome, pod.wait_seconds) != got[uid]
    }
    assert wrong == {}


def test_each_fault_after_binding_is_the_pods_root_cause_and_healthy_pods_have_none(fleet):
    analyzer, truth = fleet
    got = dict(rows(analyzer, "SELECT uid, root_cause FROM findings"))
    wrong = {
        (pod.story, pod.provider): got.get(uid)
        for uid, pod in truth.pods.items()
        if (pod.failure or not pod.root_cause) and got.get(uid) != pod.failure
    }
    assert wrong == {}


def test_each_scale_up_is_followed_to_its_true_end(fleet):
    analyzer, truth = fleet
    got = Counter(
        rows(analyzer, "SELECT cluster, coalesce(claim, node_group), outcome, failure_class FROM scale_ups")
    )
    wanted = Counter(
        (row.cluster, row.claim or row.node_group, row.outcome, row.failure_class) for row in truth.scale_ups
    )
    assert (got - wanted, wanted - got) == ({}, {})


def test_nodes_and_other_objects_have_their_true_failures(fleet):
    analyzer, truth = fleet
    got = defaultdict(set)
    for uid, failure in rows(analyzer, "SELECT uid, failure_class FROM failures"):
        got[uid].add(failure)
    assert any(node.failure for node in truth.nodes)
    assert truth.failures
    assert any(job.root_cause for job in truth.jobs)
    assert [node.story for node in truth.nodes if got[node.uid] != {node.failure} - {None}] == []
    assert [row.story for row in truth.failures if row.failure_class not in got[row.uid]] == []
    assert [job.story for job in truth.jobs if job.root_cause and job.root_cause not in got[job.uid]] == []


def test_every_class_is_produced_here_or_by_a_recording(fleet):
    produced = "SELECT root_cause FROM findings UNION SELECT failure_class FROM failures"
    with loaded(simulated(story_fleet("empty_cluster"))[0]) as empty:
        found = {name for analyzer in (fleet[0], empty) for (name,) in rows(analyzer, produced)}
    assert set(load_catalogue().classes) - found - CAUSES - ONLY_IN_TIMELINES == set()
