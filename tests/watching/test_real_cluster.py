"""What a watcher sends from a healthy control plane."""

import logging
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from tests.servers.devices import DRA_DRIVER, claim_template, offered
from tests.watching.harness import Watching, settings_for
from whypending.ingest.sink import QueueSink
from whypending.ingest.watching import check_cluster, snapshot_cluster, watch_clusters
from whypending.model.errors import ClusterError
from whypending.model.kinds import KINDS
from whypending.model.records import (
    AUTOSCALER_STATUS,
    KARPENTER_POOL,
    EventRecord,
    GroupRecord,
    Heartbeat,
    Listing,
    NodeRecord,
    ObjectRecord,
    PodRecord,
)
from whypending.telemetry.vitals import Vitals

pytestmark = pytest.mark.servers

STATUS = """time: 2026-03-01 10:00:{second:02}.000000000 +0000 UTC
autoscalerStatus: Running
nodeGroups:
- name: gpu
  health: {{status: Healthy, cloudProviderTarget: {target}}}
  scaleUp: {{status: NoActivity}}
- name: cpu
  health: {{status: Healthy, cloudProviderTarget: 1}}
  scaleUp: {{status: NoActivity}}
"""


@pytest.fixture
def namespace(control_plane):
    return control_plane.create_namespace()


@pytest.fixture
def restricted(control_plane, namespace, tmp_path):
    """A kubeconfig for the namespace's account, which starts with no permissions."""
    token = control_plane.create_token(namespace)
    return control_plane.write_kubeconfig(tmp_path / "restricted", token=token, namespace=namespace)


def test_objects_are_listed_in_pages_and_then_watched(control_plane, namespace):
    before = [control_plane.create_pod(namespace, f"old-{n}", gpus=1)["metadata"]["uid"] for n in range(5)]
    with Watching(control_plane.kubeconfig, page_size=2, provider="eks") as watching:
        listing = watching.first(Listing, kind="Pod")
        control_plane.create_node("gpu-1", gpus=8)
        assert watching.first(NodeRecord, name="gpu-1").gpus == 8
        watching.first(PodRecord, name="old-0", node="gpu-1")
        watching.first(EventRecord, name="old-0", reason="Scheduled")
        control_plane.delete(f"/api/v1/namespaces/{namespace}/pods/old-1")
        watching.first(PodRecord, name="old-1", deleted=True)
        watching.await_coverage("Pod", "Node", "Event", "Job")
    assert listing.uids.split(",") == sorted(before)
    heartbeat = watching.first(Heartbeat, kind="Pod")
    system = control_plane.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]
    assert (heartbeat.started_at, heartbeat.cluster_uid) == (listing.listed_at, system)
    assert (heartbeat.provider, heartbeat.watched) == ("eks", True)
    assert watching.gaps("Pod") == watching.gaps("Node") == watching.gaps("Event") == []
    assert all(pod.seen_at and pod.resource_version for pod in watching.all(PodRecord))
    assert not watching.all(Listing, kind="Event")
    assert not watching.all(Heartbeat, kind="Service")
    assert watching.stats.ready()
    assert not watching.stats.stalled()


def test_event_updates_count_but_expiry_and_idle_changes_do_not(control_plane, namespace):
    with Watching(control_plane.kubeconfig) as watching:
        watching.await_state("Event", "watching")
        watching.await_state("Pod", "watching")
        pod = control_plane.create_pod(namespace, "p", schedulerName="nobody")
        event = control_plane.create_event(pod, "TriggeredScaleUp", "pod triggered scale-up")
        path = f"/api/v1/namespaces/{namespace}/events/{event['metadata']['name']}"
        control_plane.request("PATCH", path, {"count": 2})
        control_plane.delete(path)
        noise = {"metadata": {"annotations": {"example.com/noise": "1"}}}
        control_plane.request("PATCH", f"/api/v1/namespaces/{namespace}/pods/p", noise)
        watching.await_coverage("Event", "Pod")
    assert [event.count for event in watching.all(EventRecord, reason="TriggeredScaleUp")] == [1, 2]
    assert len(watching.all(PodRecord, name="p")) == 1


def test_autoscaler_status_gives_only_the_groups_that_changed(control_plane):
    maps = "/api/v1/namespaces/kube-system/configmaps"
    name = "cluster-autoscaler-status"
    with Watching(control_plane.kubeconfig) as watching:
        watching.first(Heartbeat, kind=AUTOSCALER_STATUS)
        control_plane.request("POST", maps, {"metadata": {"name": name}})
        for second, target in enumerate((0, 0, 3)):
            status = STATUS.format(second=second, target=target)
            control_plane.request("PATCH", f"{maps}/{name}", {"data": {"status": status}})
        watching.first(GroupRecord, name="gpu", target=3)
        control_plane.delete(f"{maps}/{name}")
        watching.first(GroupRecord, name=None, deleted=True)
    assert [group.target for group in watching.all(GroupRecord, name="gpu", deleted=False)] == [0, 3]
    assert len(watching.all(GroupRecord, name="cpu", deleted=False)) == 1
    assert watching.first(Heartbeat, kind=AUTOSCALER_STATUS).namespace is None


def test_crd_installed_later_is_found_at_its_own_version(control_plane):
    with Watching(control_plane.kubeconfig) as watching:
        watching.await_state("Pod", "watching")
        crd = control_plane.create_crd(
            "karpenter.sh", "NodePool", "nodepools", version="v1beta1", namespaced=False
        )
        try:
            pool = {"apiVersion": "karpenter.sh/v1beta1", "kind": "NodePool", "metadata": {"name": "gpu"}}
            control_plane.request("POST", "/apis/karpenter.sh/v1beta1/nodepools", pool)
            watching.first(ObjectRecord, kind=KARPENTER_POOL, name="gpu")
        finally:
            control_plane.delete(crd)
        watching.await_state(KARPENTER_POOL, "missing")


def test_namespace_only_mode_claims_only_its_namespace(control_plane, namespace, restricted):
    control_plane.grant(namespace, ["pods", "events"], cluster_wide=False)
    control_plane.create_pod(namespace, "mine")
    control_plane.create_pod("default", "theirs")
    with Watching(restricted, namespaces=(namespace,)) as watching:
        watching.await_coverage("Pod", "Event")
        watching.await_state("Node", "forbidden")
    assert {pod.name for pod in watching.all(PodRecord)} == {"mine"}
    assert {(beat.kind, beat.namespace) for beat in watching.all(Heartbeat)} == {
        ("Pod", namespace),
        ("Event", namespace),
    }
    assert watching.first(Listing, kind="Pod").namespace == namespace


def test_no_pods_and_no_events_is_an_error_naming_verb_and_resource(control_plane, namespace, restricted):
    control_plane.grant(namespace, ["pods"], verbs=["list"])
    with pytest.raises(ClusterError, match="may not list events cluster-wide and may not watch pods"):
        watch_clusters(settings_for(restricted), QueueSink(), threading.Event())


def test_wrong_token_and_wrong_authority_are_told_apart(control_plane, tmp_path):
    kubeconfig = control_plane.write_kubeconfig(tmp_path / "kubeconfig", token="wrong")
    with pytest.raises(ClusterError, match="does not accept the credentials"):
        snapshot_cluster(settings_for(kubeconfig))
    kubeconfig.write_text(kubeconfig.read_text().replace("certificate-authority", "unused"))
    with pytest.raises(ClusterError, match=r"TLS failed, self.signed certificate"):
        snapshot_cluster(settings_for(kubeconfig))


def test_snapshot_has_services_and_ends_with_instant_heartbeats(control_plane, namespace):
    control_plane.create_pod(namespace, "p")
    records = snapshot_cluster(settings_for(control_plane.kubeconfig))
    beats = [record for record in records if isinstance(record, Heartbeat)]
    assert records[-len(beats) :] == beats
    assert {"Pod", "Node", "Event", "Service", "EndpointSlice"} <= {beat.kind for beat in beats}
    assert {(beat.started_at, beat.ended_at, beat.watched) for beat in beats} == {
        (beats[0].ended_at, beats[0].ended_at, False)
    }
    assert {it.seen_at for it in records[: -len(beats)] if not isinstance(it, Listing)} == {None}
    assert any(isinstance(record, PodRecord) and record.name == "p" for record in records)


def test_snapshot_falls_back_to_the_contexts_namespace(control_plane, namespace, restricted):
    with pytest.raises(ClusterError, match=f"may not list pods in {namespace}"):
        snapshot_cluster(settings_for(restricted))
    control_plane.grant(namespace, ["pods"], cluster_wide=False, verbs=["list"])
    control_plane.create_pod(namespace, "p")
    pod, listing, beat = snapshot_cluster(settings_for(restricted))
    assert (listing.kind, listing.namespace, listing.uids) == ("Pod", namespace, pod.uid)
    assert (pod.name, beat.kind, beat.namespace) == ("p", "Pod", namespace)


def test_check_says_what_is_readable_forbidden_and_missing(control_plane, namespace, restricted):
    control_plane.grant(namespace, ["pods"])
    control_plane.grant(namespace, ["nodes"], verbs=["list"])
    (check,) = check_cluster(settings_for(restricted))
    kinds = {kind.kind: kind for kind in check.kinds}
    assert check.problem is None
    assert abs(check.clock_skew_seconds) < 5
    assert (kinds["Pod"].state, kinds["MPIJob"].state) == ("ok", "missing")
    assert "may not watch nodes" in kinds["Node"].problem
    assert "may not list jobs.batch" in kinds["Job"].problem


def test_reading_a_cluster_needs_no_urllib3_connection_and_no_engine(control_plane):
    # grafana-client's dependencies swap urllib3 for a fork; a watcher must not depend on which it is.
    program = f"""
import sys, urllib3
urllib3.PoolManager.urlopen = urllib3.HTTPConnectionPool.urlopen = None
from whypending.ingest.watching import snapshot_cluster
from whypending.model.settings import Settings, WatchSettings
assert snapshot_cluster(Settings(watch=WatchSettings(kubeconfig={str(control_plane.kubeconfig)!r})))
assert not {{"polars", "duckdb", "kafka"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_devices_that_the_real_scheduler_allocates_are_recorded(control_plane, namespace):
    driver = DRA_DRIVER
    with Watching(control_plane.kubeconfig) as watching, ExitStack() as stack:
        control_plane.create_node("dra-1")
        stack.enter_context(offered(control_plane, "dra-1", gpus=3))
        claims = stack.enter_context(claim_template(control_plane, namespace, gpus=2))
        control_plane.create_pod(namespace, "holder", resourceClaims=claims)
        holder = watching.first(PodRecord, name="holder", node="dra-1")
        held = watching.first(ObjectRecord, kind="ResourceClaim", reserved_for=holder.uid)
        control_plane.create_pod(namespace, "waiter", resourceClaims=claims)
        waiter = watching.first(PodRecord, name="waiter")
        wanted = watching.first(ObjectRecord, kind="ResourceClaim", owner_uid=waiter.uid)
        watching.first(PodRecord, name="waiter", resource_claims=wanted.name)
        watching.await_coverage("ResourceClaim", "ResourceClaimTemplate", "ResourceSlice")
    offer = watching.first(ObjectRecord, kind="ResourceSlice")
    assert (offer.node, offer.driver, offer.device_types) == ("dra-1", driver, "gpu=3")
    assert (holder.resource_claims, holder.claim_templates) == (held.name, "gpus-2=1")
    assert (held.node, len(held.devices.split(","))) == ("dra-1", 2)
    assert set(held.devices.split(",")) < set(offer.devices.split(","))
    assert (wanted.device_requests, wanted.devices, wanted.reserved_for) == (f"{driver}=2", "", "")
    assert watching.first(ObjectRecord, kind="ResourceClaimTemplate").device_requests == f"{driver}=2"


def test_a_watcher_without_the_right_to_optional_kinds_is_quiet_and_claims_none(
    control_plane, namespace, restricted, caplog
):
    control_plane.grant(namespace, [kind.plural for kind in KINDS if not kind.optional])
    with Watching(restricted) as watching:
        watching.await_state("ResourceClaim", "forbidden")
        watching.await_state("ResourceSlice", "forbidden")
        watching.await_coverage("Pod", "Event")
        assert Vitals(60, started=True, watches=watching.stats).obstacles() == []
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert not {beat.kind for beat in watching.all(Heartbeat)} & {
        kind.name for kind in KINDS if kind.optional
    }
