"""GPUs that come through DRA count like any other."""

import pytest

from tests.engine.following import Clusters
from tests.engine.timelines import condition, minute

pytestmark = pytest.mark.xdist_group("devices")

CLUSTERS = Clusters(end=18, kinds=("Pod", "Node", "Event", "Workload", "ResourceSlice"))
NO_DEVICES = "0/1 nodes are available: 1 cannot allocate all claims."
CAPACITY = "installed, allocatable, requested, broken"


@pytest.fixture(scope="module")
def store():
    yield from CLUSTERS.followed()


def gpus(count):
    return {"gpus": count, "capacity": f"nvidia.com/gpu={count}"}


def dra_node(timeline, at=-600):
    return timeline.node("dra", at, "node.kubernetes.io/instance-type=p5.48xlarge,tier=gpu")


def offer(timeline, count, at=-599, name="slice", generation=1):
    fields = {"node": "dra", "driver": "gpu.nvidia.com", "pool_generation": generation}
    return timeline.object("ResourceSlice", name, at, **fields, **gpus(count))


def claiming(timeline, name, count, at=0, claim_seen_at=None, verdict=None):
    claim = timeline.object("ResourceClaim", f"{name}-gpus", at, namespace="ml", **gpus(count))
    claim.seen_at = minute(claim_seen_at or at)
    return timeline.pod(name, at, verdict, gpus=0, resource_claims=f"{name}-gpus")


def capacity(store, cluster):
    return store.rows(cluster, CAPACITY, "gpu_capacity", f"sampled_at = '{minute(15)}'")


@CLUSTERS.each({"with its pod": None, "after its pod": 3})
def all_claimed(timeline, seen_at):
    node = dra_node(timeline)
    offer(timeline, 8)
    timeline.bind(claiming(timeline, "holder", 6, claim_seen_at=seen_at), node, 0)
    claiming(timeline, "waiter", 4, 1, seen_at, NO_DEVICES)


@pytest.mark.parametrize("arrival", all_claimed)
def test_a_claims_gpus_count_for_its_pod_and_its_pool(store, arrival):
    cluster = all_claimed[arrival]
    assert store.rows(cluster, "pod, gpus", "pod_waits") == [("holder", 6), ("waiter", 4)]
    assert capacity(store, cluster) == [(8, 8, 6, 0)]
    assert store.rows(cluster, "round(sum(gpu_hours) * 60)", "wait_segments", "pod_uid = 'uid-waiter'") == [
        (4 * 17,)
    ]
    (finding,) = store.findings(cluster)
    assert finding.root_cause == "device_claim_unallocatable"
    assert "2 of 8 are free" in finding.summary
    assert "held by ml/holder (6)" in finding.summary


@CLUSTERS.add
def claim_larger_than_the_node(timeline):
    dra_node(timeline)
    offer(timeline, 8)
    claiming(timeline, "waiter", 16, verdict=NO_DEVICES)


def test_nobody_is_told_to_free_gpus_for_a_claim_that_no_node_could_serve(store):
    finding = store.finding(claim_larger_than_the_node, "waiter")
    assert "claims 16 GPUs, and 8 of 8 are free" in finding.summary
    assert "stop it" not in finding.fix


@CLUSTERS.add
def labelled_for_dra(timeline):
    timeline.node("dra", labels="cloud.google.com/gke-nvidia-gpu-dra-driver=true")
    offer(timeline, 4)


def test_a_node_that_is_known_to_advertise_nothing_has_the_gpus_of_its_slices(store):
    assert capacity(store, labelled_for_dra) == [(4, 4, 0, 0)]


@CLUSTERS.add
def republished(timeline):
    dra_node(timeline)
    offer(timeline, 8)
    offer(timeline, 4, 5, "first-half", generation=2)
    offer(timeline, 3, 5, "second-half", generation=2)


def test_only_a_drivers_newest_slices_count(store):
    assert capacity(store, republished) == [(8, 7, 0, 1)]


@CLUSTERS.each({"never": None, "withdrawn": 4})
def no_slices(timeline, withdrawn_at):
    dra_node(timeline)
    timeline.object("DaemonSet", "nvidia-dra-driver-gpu-kubelet-plugin", -600, namespace="nvidia")
    if withdrawn_at:
        timeline.change(offer(timeline, 8), withdrawn_at, deleted=True)


@pytest.mark.parametrize("slices", no_slices)
def test_a_node_whose_driver_publishes_nothing_is_broken(store, slices):
    assert capacity(store, no_slices[slices]) == [(8, 0, 0, 8)]
    assert store.finding(no_slices[slices], "dra").root_cause == "gpu_device_plugin_missing"


@CLUSTERS.add
def slices_are_not_watched(timeline):
    timeline.is_watching = lambda kind, at: kind != "ResourceSlice"
    dra_node(timeline)
    timeline.object("DaemonSet", "nvidia-dra-driver-gpu-kubelet-plugin", -600, namespace="nvidia")


def test_a_node_is_not_called_broken_if_nobody_looked_for_its_slices(store):
    assert store.findings(slices_are_not_watched) == []
    assert store.rows(slices_are_not_watched, "max(broken)", "gpu_capacity") == [(0,)]


@CLUSTERS.add
def queued_with_a_template(timeline):
    timeline.object("ResourceClaimTemplate", "four", -60, namespace="ml", **gpus(4))
    waits = condition("QuotaReserved", "False", "Pending", 0, "insufficient unused quota for gpu in flavor a")
    job = {"namespace": "ml", "owner_kind": "Job", "owner_name": "train", "owner_uid": "uid-job"}
    timeline.object(
        "Workload", "job-train", pods=2, gpus=0, claim_templates="four=2", conditions=waits, **job
    )


def test_a_queued_job_has_the_gpus_of_its_claim_templates(store):
    assert store.rows(queued_with_a_template, "pods, gpus", "workload_waits") == [(2, 8)]
    assert store.rows(queued_with_a_template, "round(sum(gpu_hours) * 60)", "wait_segments") == [(8 * 18,)]
