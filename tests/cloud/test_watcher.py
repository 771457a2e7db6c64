"""The capture within a watcher, and `doctor`."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from testbed.fake_api import FakeApi, pod, write_kubeconfig
from testbed.processes import wait_until
from tests.cloud import samples
from tests.cloud.scenes import only
from tests.cloud.stubs import Aws, Azure
from tests.watching.harness import Watching, settings_for
from whypending import api
from whypending.ingest.cloud.capture.agenda import Agenda
from whypending.ingest.watching.targets import cloud_access
from whypending.model.records import BOOT_LOG, EventRecord, PodRecord
from whypending.model.settings import remembered

WITHOUT_A_CLOUD = """
import sys
from tests.watching.harness import Watching
import whypending.service.forwarding

with Watching(sys.argv[1]) as watching:
    watching.await_heartbeats("Node", 2)
# The Kubernetes client itself loads `google.auth`, wherever that is installed.
unwanted = ("boto", "google.cloud", "google.api_core", "azure", "whypending.ingest.cloud.capture")
print([name for name in sys.modules if name.startswith(unwanted)])
"""


@pytest.fixture
def cluster(stub, tmp_path):
    """It has one Node, and has waited ten minutes for another."""
    began = datetime.now(UTC) - timedelta(minutes=10)
    stub.add_machine(1, began, samples.KEY_LINE)
    with FakeApi() as server:
        server.kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", test=server.url)
        server.put(
            "nodes", {"metadata": {"name": "old", "uid": "n"}, "spec": {"providerID": stub.provider_id(9)}}
        )
        trigger = {
            "metadata": {"name": "e", "namespace": "ml", "uid": "e"},
            "involvedObject": {"kind": "Pod", "namespace": "ml", "name": "trainer"},
            "reason": "TriggeredScaleUp",
            "message": f"pod triggered scale-up: [{{{stub.group} 0->1 (max: 8)}}]",
            "lastTimestamp": f"{began:%FT%TZ}",
        }
        server.put("events", trigger)
        yield server


@only(Aws)
def test_a_cloud_that_hangs_holds_up_no_watch_and_its_answer_is_sent_later(stub, cluster):
    stub.is_answering.clear()
    with Watching(cluster.kubeconfig, cloud="aws", cloud_endpoint=stub.url) as watching:
        wait_until(stub.asked, 60, "a call")
        cluster.put("pods", pod("later"))
        watching.first(PodRecord, name="later")
        watching.await_heartbeats("Node")
        stub.is_answering.set()
        line = watching.first(EventRecord, reason=BOOT_LOG)
    assert (line.cluster, line.cluster_uid, line.name) == ("test", "cluster-1", stub.name(1))
    assert watching.stats.cloud_calls == {"test": {"ok": 3}}


@only(Aws)
def test_a_fault_of_the_capture_loses_no_record(stub, cluster, monkeypatch, caplog):
    monkeypatch.setattr(Agenda, "notice", lambda *_: 1 / 0)
    with Watching(cluster.kubeconfig, cloud="aws", cloud_endpoint=stub.url) as watching:
        watching.first(EventRecord, reason="TriggeredScaleUp")
    assert "ZeroDivisionError" in caplog.text


@only(Aws)
def test_without_the_setting_nothing_of_the_capture_is_loaded(stub, cluster, request):
    command = [sys.executable, "-c", WITHOUT_A_CLOUD, cluster.kubeconfig]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True, timeout=60)
    assert (done.stdout, stub.requests) == ("[]\n", []), done.stderr


def test_the_setting_is_for_one_cluster_and_no_store_keeps_it():
    table = {"cloud": "aws", "cloud_region": "eu-west-1", "cloud_endpoint": "https://ec2.example.com"}
    settings = api.load_settings(overrides={"clusters": {"prod": table}})
    assert cloud_access(settings, "prod") == tuple(table.values())
    assert cloud_access(settings, "other") is None
    assert remembered.given(settings) == {}
    with pytest.raises(api.WhypendingError, match="cloud_endpoint"):
        api.load_settings(overrides={"watch.cloud_endpoint": "http://ec2.example.com"})


def examined(stub, cluster):
    checks = api.doctor(settings=settings_for(cluster.kubeconfig, cloud=stub.cloud, cloud_endpoint=stub.url))
    return [(check.status, check.detail) for check in checks if check.subject == "cloud of test"]


def test_doctor_checks_each_permission_that_the_manual_lists(stub, cluster, request):
    manual = (request.config.rootpath / "docs/clouds.md").read_text()
    granted = examined(stub, cluster)
    assert {status for status, _ in granted} == {"ok"}
    permissions = [detail.removeprefix("Has ").removesuffix(".") for _, detail in granted]
    assert len(set(permissions)) >= 3
    assert all(permission in manual for permission in permissions)

    stub.troubles = dict.fromkeys(("history", "machines", "log"), "denied")
    denied = examined(stub, cluster)
    assert [detail.partition(". ")[0] for _, detail in denied] == [f"Lacks {each}" for each in permissions]
    assert [status for status, _ in denied] == ["failed"] * 3 + ["warning"] * (stub.cloud == "azure")


@only(Aws)
def test_doctor_names_missing_credentials_and_a_missing_extra(stub, cluster, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    [(status, detail)] = examined(stub, cluster)
    assert (status, "no credentials" in detail) == ("failed", True)
    monkeypatch.setitem(sys.modules, "whypending.ingest.cloud.capture.aws", None)
    [(status, detail)] = examined(stub, cluster)
    assert (status, "pip install 'whypending[aws]'" in detail) == ("failed", True)


@only(Azure)
def test_doctor_says_when_no_node_shows_where_the_cluster_is(stub, cluster):
    cluster.objects["nodes"].clear()
    [(status, detail)] = examined(stub, cluster)
    assert (status, "list Nodes" in detail) == ("failed", True)
