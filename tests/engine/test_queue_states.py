"""The states of a Kueue Workload that no recording has: those of later versions, and changes of state."""

import pytest

from tests.engine.following import Clusters
from tests.engine.timelines import condition

pytestmark = pytest.mark.xdist_group("queue-states")

CLUSTERS = Clusters(end=10, kinds=("Pod", "Node", "Event", "Workload"))
NO_QUOTA = "couldn't assign flavors to pod set main: insufficient unused quota for nvidia.com/gpu in flavor a"
DEACTIVATED = "The workload is deactivated"


@pytest.fixture(scope="module")
def store():
    yield from CLUSTERS.followed()


def refused(reason="Pending", at=0, message=NO_QUOTA):
    return condition("QuotaReserved", "False", reason, at, message)


def workload(timeline, conditions, **fields):
    timeline.object("LocalQueue", "team", -60, namespace="ml", cluster_queue="shared")
    job = {"namespace": "ml", "owner_kind": "Job", "owner_name": "train", "owner_uid": "uid-job"}
    return timeline.object(
        "Workload", "job-train", queue="team", pods=1, gpus=8, conditions=conditions, **job, **fields
    )


def cause(store, cluster):
    finding = store.finding(cluster, "train")
    return finding.root_cause, finding.state


@CLUSTERS.each({"for good": None, "for a while": 7})
def deactivated(timeline, reactivated_at):
    waiting = workload(timeline, refused())
    evicted = "\n".join([refused(), condition("Evicted", "True", "Deactivated", 3, DEACTIVATED)])
    paused = timeline.change(waiting, 3, suspended=True, conditions=evicted)
    if reactivated_at:
        timeline.change(paused, reactivated_at, suspended=False)


def test_queue_time_stops_once_a_job_will_not_be_tried_again(store):
    cluster = deactivated["for good"]
    assert store.rows(cluster, "queue_seconds", "workload_waits") == [(180,)]
    assert store.rows(cluster, "round(sum(gpu_hours) * 60)", "wait_segments") == [(8 * 3,)]
    (finding,) = [each for each in store.findings(cluster) if each.state == "open"]
    assert finding.root_cause == "workload_deactivated"
    assert "active" in finding.fix


def test_a_job_that_is_activated_again_waits_anew(store):
    cluster = deactivated["for a while"]
    assert store.rows(cluster, "attempt, queue_seconds", "workload_waits") == [(1, 180), (2, 180)]
    assert [each.root_cause for each in store.findings(cluster) if each.state == "open"] == [
        "queue_quota_wait"
    ]


@CLUSTERS.add
def on_hold(timeline):
    timeline.change(workload(timeline, refused()), 4, conditions=refused("OnHold", 4, "Scaled to zero"))


def test_a_workload_on_hold_waits_for_nothing(store):
    assert store.rows(on_hold, "queue_seconds", "workload_waits") == [(240,)]
    assert cause(store, on_hold) == ("queue_quota_wait", "ended")


# The reasons of Kueue 0.18 and later, where earlier versions say `Pending` or `Inadmissible`.
REASONS = {
    ("WaitingForQuota", NO_QUOTA): "queue_quota_wait",
    ("WaitingForPreemptedWorkloads", "Pending the preemption of 1 workload(s)"): "queue_quota_wait",
    ("ExceedsMaxQuota", "insufficient quota for nvidia.com/gpu in flavor a"): "queue_misconfigured",
    ("NoMatchingFlavor", "flavor a doesn't match node affinity"): "queue_misconfigured",
    ("Misconfigured", "LocalQueue teem doesn't exist"): "queue_misconfigured",
    ("Suspended", "ClusterQueue shared is stopped"): "queue_blocked",
    (
        "WaitingForPodsReady",
        "waiting for all admitted workloads to be in PodsReady condition",
    ): "queue_blocked",
}


@CLUSTERS.each({said: said for said in REASONS})
def refused_with(timeline, said):
    workload(timeline, refused(said[0], 0, said[1]))


@pytest.mark.parametrize("said", REASONS, ids=lambda said: said[0])
def test_the_reasons_of_later_versions(store, said):
    assert cause(store, refused_with[said]) == (REASONS[said], "open")


@CLUSTERS.each({"stopped": {"suspended": True}, "broken": {}})
def inactive_queue(timeline, fields):
    why = ("Stopped", 0, "is stopped") if fields else ("FlavorNotFound", 0, "references missing flavor h100")
    timeline.object("ClusterQueue", "shared", -60, conditions=condition("Active", "False", *why), **fields)
    workload(timeline, refused("Inadmissible", 0, "ClusterQueue shared is inactive"))


@pytest.mark.parametrize(
    ("queue", "expected", "words"),
    [("stopped", "queue_blocked", "shared is stopped"), ("broken", "queue_misconfigured", "flavor h100")],
)
def test_an_inactive_queue_gives_its_own_reason(store, queue, expected, words):
    assert cause(store, inactive_queue[queue]) == (expected, "open")
    assert words in store.finding(inactive_queue[queue], "train").summary
