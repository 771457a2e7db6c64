"""The autoscaler's own state is a cause, and a wait that is normal for its pool is no fault."""

import pytest

from testbed.tables import rows
from tests.engine.following import Clusters
from tests.engine.stores import loaded
from tests.engine.timelines import AKS_GROUP, Timeline, condition, minute
from whypending.model.records import AUTOSCALER_STATUS, PROVISIONING_REQUEST, GroupRecord

pytestmark = pytest.mark.xdist_group("autoscaler-states")

CLUSTERS = Clusters(end=8, kinds=("Pod", "Node", "Event", AUTOSCALER_STATUS))
POOL = "kubernetes.azure.com/agentpool=gpu"


@pytest.fixture(scope="module")
def store():
    yield from CLUSTERS.followed()


def status(timeline, at, name=None, **fields):
    record = GroupRecord(
        cluster=timeline.cluster,
        uid=f"~{name}",
        name=name,
        observed_at=minute(at),
        health="Healthy",
        **fields,
    )
    timeline.change(record, at)


def pod_for_an_empty_pool(timeline, minutes_alive):
    timeline.node()
    status(timeline, -30, AKS_GROUP, ready=0, target=0, max_size=4)
    for at in minutes_alive:
        status(timeline, at, node_groups=1, repeat_seconds=60)
    timeline.pod(selector=POOL)


@CLUSTERS.each({"alive": range(-1, 9), "dead": range(-1, 2), "restarted": [-1, 0, 1, 7, 8]})
def status_written(timeline, minutes):
    pod_for_an_empty_pool(timeline, minutes)


@pytest.mark.parametrize(
    ("autoscaler", "causes"),
    [
        ("alive", ["waiting_for_node"]),
        ("dead", ["autoscaler_unavailable"]),
        ("restarted", ["autoscaler_unavailable", "waiting_for_node"]),
    ],
)
def test_a_status_that_goes_stale_is_noticed_with_no_record_to_prompt_it(store, autoscaler, causes):
    segments = store.rows(status_written[autoscaler], "started_at, failure_class", "wait_segments")
    assert [cause for _, cause in segments] == causes


def test_a_dead_autoscaler_is_inferred_and_its_last_sign_of_life_is_given(store):
    finding = store.finding(status_written["dead"], "pod")
    assert (finding.root_cause, finding.confidence) == ("autoscaler_unavailable", "inferred")
    assert "has not written its status since 2026-11-17 09:01:00" in finding.summary


@CLUSTERS.add
def status_not_watched(timeline):
    timeline.is_watching = lambda kind, at: kind != AUTOSCALER_STATUS or at <= 1
    pod_for_an_empty_pool(timeline, range(-1, 2))


def test_a_gap_in_our_own_watch_blames_no_autoscaler(store):
    assert store.finding(status_not_watched, "pod").root_cause == "waiting_for_node"


REQUESTS = {
    "pending": (("Accepted", "True", "SuccessfullyQueued", 0, "Queued"), "waiting_for_node"),
    "quota": (
        ("Failed", "True", "QuotaExceeded", 2, "Quota 'NVIDIA_H100_GPUS' exceeded. Limit: 8.0"),
        "cloud_quota_exceeded",
    ),
    "timed out": (("Failed", "True", "WaitTimeExceeded", 2, "Could not provision in time"), "cloud_stockout"),
}


@CLUSTERS.each({state: said for state, (said, _) in REQUESTS.items()})
def consuming_a_request(timeline, said):
    timeline.node()
    request = timeline.object(PROVISIONING_REQUEST, "big-run", namespace="ml")
    timeline.change(request, said[3], conditions=condition(*said))
    timeline.pod(annotations="autoscaling.x-k8s.io/consume-provisioning-request=big-run")


@pytest.mark.parametrize("state", REQUESTS)
def test_a_pod_has_the_fate_of_its_provisioning_request(store, state):
    assert store.finding(consuming_a_request[state], "pod").root_cause == REQUESTS[state][1]


@pytest.mark.parametrize(
    ("selector", "patient_at", "overdue_at", "then"),
    [
        ("tier=gpu", 14, 16, "node_never_joined"),
        ("cloud.google.com/gke-flex-start=true", 29, 31, "node_never_joined"),
        # A scale-up is not followed for so long, so no missing node is claimed.
        ("cloud.google.com/gke-tpu-accelerator=tpu-v5p-slice", 599, 601, "unknown"),
    ],
)
def test_gkes_slow_pools_have_deadlines_of_their_own(selector, patient_at, overdue_at, then):
    records = []
    for name, end in (("patient", patient_at), ("overdue", overdue_at)):
        timeline = Timeline(name, watched=True)
        timeline.node()
        timeline.trigger(timeline.pod(selector=selector))
        records += timeline.until(end).records
    with loaded(records) as analyzer:
        assert rows(analyzer, "SELECT cluster, root_cause FROM pod_waits ORDER BY 1") == [
            ("overdue", then),
            ("patient", "waiting_for_node"),
        ]
