"""What a finding says of a pod's demands agrees with the engine's test of pods against nodes."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.explain.support import analyse, findings_in
from whypending.model.records import Heartbeat, NodeRecord, PodRecord

START = datetime(2026, 6, 1, tzinfo=UTC)
NO_MATCH = "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector."
GPU = {"gpu_resource": "nvidia.com/gpu", "resources": "nvidia.com/gpu=8", "gpus": 8}


def at(minute):
    return START + timedelta(minutes=minute)


def node(cluster, name):
    labels = f"kubernetes.io/hostname=host-{name},memory=40,zone=a"
    return NodeRecord(
        cluster=cluster, uid=name, name=name, created_at=at(0), seen_at=at(0), ready=True, labels=labels,
        ready_changed_at=at(0), taints="", cpu=8.0, memory=2**36, gpus=8, resources="nvidia.com/gpu=8",
    )  # fmt: skip


def pod(cluster, name, minute, **fields):
    plain = {"selector": "", "affinity": "", "tolerations": "", "phase": "Pending", "seen_at": at(minute)}
    return PodRecord(
        cluster=cluster, uid=name, name=name, namespace="ml", created_at=at(minute),
        scheduled_changed_at=at(minute), **plain | GPU | fields,
    )  # fmt: skip


def waiting(cluster, message, **fields):
    state = {"scheduled": False, "scheduled_reason": "Unschedulable", "scheduled_message": message}
    return pod(cluster, "trainer", 60, **state, **fields)


def cluster_of(name, *pods):
    beats = [Heartbeat(cluster=name, kind=k, started_at=at(0), ended_at=at(70)) for k in ("Pod", "Node")]
    return [node(name, "n1"), node(name, "n2"), *pods, *beats]


@pytest.fixture(scope="module")
def reader():
    demands = {
        "gt": "memory Gt 40,zone In a",
        "lt": "memory Lt 40,zone In a",
        "met": "memory Gt 39,zone In b",
        "name": "metadata.name In n1,zone In b",
        "hostname": "metadata.name In host-n1,zone In a",
    }
    unmet = [cluster_of(name, waiting(name, NO_MATCH, affinity=text)) for name, text in demands.items()]
    full = "0/2 nodes are available: 1 Insufficient nvidia.com/gpu, 1 node(s) didn't match node selector."
    holder = pod("pinned", "holder", 1, node="n1", phase="Running", scheduled=True)
    return analyse(
        [*unmet, cluster_of("pinned", holder, waiting("pinned", full, affinity="metadata.name In n1"))]
    )


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ("gt", "It asks for memory Gt (40). The values of memory that exist: 40."),
        ("lt", "It asks for memory Lt (40). The values of memory that exist: 40."),
        ("met", "It asks for zone=b. The values of zone that exist: a."),
        ("name", "It asks for zone=b. The values of zone that exist: a."),
    ],
)
def test_only_the_demand_that_no_node_meets_is_blamed(reader, cluster, said):
    [finding] = findings_in(reader, cluster=cluster)
    assert finding.summary.endswith(said)


def test_a_nodes_name_is_not_its_hostname_label(reader):
    [finding] = findings_in(reader, cluster="hostname")
    assert "metadata.name=host-n1. The values of metadata.name that exist: n1 and n2." in finding.summary


def test_a_pod_that_names_a_full_node_waits_for_its_gpus(reader):
    [finding] = findings_in(reader, cluster="pinned")
    assert finding.root_cause == "insufficient_gpu"
    assert "0 of 8 are free on node n1" in finding.summary
