"""The chart installed on the real API server, and its pods run with what it gave them."""

import json
import os
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from testbed.monitoring import metric
from testbed.processes import wait_until
from tests.delivery.support import consume, produce, settings_for
from tests.deploy.charts import EVERY_VALUE, KAFKA, RELEASE, SHARDED
from tests.deploy.releases import installed, local_pod, pods_in, put
from tests.servers.kubelet import crash, serving_logs
from tests.watching.harness import settings_for as watching
from whypending import api
from whypending.ingest.watching import snapshot_cluster
from whypending.model.kinds import KINDS
from whypending.model.records import EventRecord, Heartbeat, PodRecord

pytestmark = pytest.mark.servers

BUILT_IN = ("", "apps", "batch", "storage.k8s.io", "discovery.k8s.io", "resource.k8s.io")
# Kubernetes 1.34 has no PodGroups, and serves no definition in a group of its own.
SERVED = [kind for kind in KINDS if kind.group != "scheduling.k8s.io"]
QUICK = {"heartbeat_seconds": 1, "slow_heartbeat_seconds": 1}


@pytest.fixture(scope="module")
def every_kind(shared_control_plane):
    plane = shared_control_plane
    with ExitStack() as stack:
        for kind in SERVED:
            if kind.group not in BUILT_IN:
                path = plane.create_crd(kind.group, kind.kind, kind.plural, namespaced=kind.namespaced)
                stack.callback(wait_until, lambda path=path: not plane.exists(path))
                stack.callback(plane.delete, path)
        yield


def may(plane, namespace, /, **attributes):
    spec = {"user": f"system:serviceaccount:{namespace}:{RELEASE}", "resourceAttributes": attributes}
    review = plane.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return review["status"]["allowed"]


@pytest.mark.parametrize(
    ("mode", "more"),
    [
        pytest.param("all-in-one", EVERY_VALUE | {"rbac": {"namespaceOnly": True}}, id="namespace only"),
        pytest.param("watcher", EVERY_VALUE | {"replicas": 2}, id="watcher"),
        pytest.param("analyzer", EVERY_VALUE | SHARDED, id="shards"),
    ],
)
def test_the_api_server_admits_every_pod_under_the_restricted_standard(control_plane, namespace, mode, more):
    with installed(control_plane, namespace, **{"mode": mode, "cluster": "prod", "settings": KAFKA} | more):
        expected = {mode, "shard"} if "shards" in more else {mode}
        if mode != "watcher":
            control_plane.kubectl("create", "job", "now", f"--from=cronjob/{RELEASE}-report", "-n", namespace)
            expected.add("report")

        def components():
            pods = pods_in(control_plane, namespace)
            return {pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods}

        wait_until(lambda: components() == expected, what="the controllers to make the pods")
    control_plane.delete(f"/apis/batch/v1/namespaces/{namespace}/jobs?propagationPolicy=Background")


@pytest.mark.parametrize("namespace_only", [False, True], ids=["cluster-wide", "namespace only"])
def test_a_watcher_with_only_the_charts_account_does_its_whole_job(
    control_plane, broker, every_kind, namespace, namespace_only, tmp_path
):
    plane, kafka, team = control_plane, settings_for(broker), control_plane.create_namespace()
    watch = QUICK | {"services": True, "log_tails": True, "namespaces": [team] if namespace_only else []}
    # Each mode also logs in to the broker in a different way, with the chart's Secrets.
    if namespace_only:
        put(plane, namespace, "secrets", "login", {"username": broker.username, "password": broker.password})
        login = {"brokers": broker.sasl_address, "sasl_mechanism": "SCRAM-SHA-512"}
        values = {"existingSecrets": {"kafka": "login"}, "rbac": {"namespaceOnly": True}}
    else:
        pair = {"tls.crt": broker.certificate.read_text(), "tls.key": broker.key.read_text()}
        put(plane, namespace, "secrets", "login", pair)
        put(plane, namespace, "configmaps", "authorities", {"ca.crt": pair["tls.crt"]})
        login = {"brokers": broker.tls_address}
        values = {"existingSecrets": {"kafkaTls": "login"}, "caBundle": {"configMap": "authorities"}}
    settings = {"watch": watch, "kafka": login | {"topic": kafka.topic, "partitions": 1}}
    kinds = {kind.name for kind in SERVED if not namespace_only or (kind.namespaced and not kind.object_name)}
    plane.create_node("small")

    def has_delivered_everything():
        records, _ = consume(kafka)
        covered = {
            r.kind for r in records if isinstance(r, Heartbeat) and r.kind and r.ended_at > r.started_at
        }
        pods = {r.name for r in records if isinstance(r, PodRecord)}
        events = {(r.name, r.reason) for r in records if isinstance(r, EventRecord)}
        assert covered <= kinds
        wanted = {("stranded", "FailedScheduling"), ("crashing", "ContainerLog")}
        return covered == kinds and {"stranded", "crashing"} <= pods and wanted <= events

    with (
        installed(plane, namespace, mode="watcher", cluster="prod", settings=settings, **values),
        serving_logs(plane, "small", "CUDA out of memory\n"),
    ):
        pod = local_pod(plane, namespace, tmp_path)
        with pod.run() as watcher:
            watcher.wait_for(pod.passes_its_probes, "the probes")
            plane.create_pod(team, "stranded", gpus=1)
            plane.create_pod(team, "crashing", nodeName="small")
            crash(plane, team, "crashing")
            watcher.wait_for(has_delivered_everything, "every kind")
            assert watcher.stop() == 0
        if not namespace_only:
            assert {entry["level"] for entry in watcher.json_log()} == {"info"}, watcher.log
        assert may(plane, namespace, verb="list", resource="pods", namespace="default") != namespace_only
        for verb, resource in (("list", "secrets"), ("list", "configmaps"), ("delete", "pods")):
            for where in (team, "kube-system"):
                assert not may(plane, namespace, verb=verb, resource=resource, namespace=where)


def test_the_analyzer_serves_the_report_job_and_is_backed_up(control_plane, broker, namespace, tmp_path):
    plane, kafka = control_plane, settings_for(broker)
    pair = {"tls.crt": plane.certificate.read_text(), "tls.key": plane.key.read_text()}
    put(plane, namespace, "secrets", "certificate", pair)
    week = datetime.now(UTC).strftime("%G-W%V")
    values = {
        "settings": {"kafka": {"brokers": kafka.brokers, "topic": kafka.topic}},
        "existingSecrets": {"sqlTls": "certificate"},
        "backup": {"enabled": True, "keep": 2},
        "report": {"existingClaim": "reports", "format": "json", "extraArgs": [f"--week={week}"]},
    }
    produce(kafka, snapshot_cluster(watching(plane.kubeconfig, cluster="prod")))
    with installed(plane, namespace, mode="analyzer", **values):
        pod = local_pod(plane, namespace, tmp_path)
        store = api.Settings(db=pod.environment["WHYPENDING_DB"])
        (port,) = plane.request("GET", f"/api/v1/namespaces/{namespace}/services/{RELEASE}")["spec"]["ports"]
        address = f"//127.0.0.1:{pod.ports[port['targetPort']]}"
        moves = {f"//{host}:{port['port']}": address for host in (RELEASE, "localhost")}
        sidecar = local_pod(plane, namespace, tmp_path, moves=moves, container="backup")
        backups = sidecar.paths["/backups"] / RELEASE
        backups.mkdir()
        for name in ("by-hand", "scheduled-20260101T000000Z", "scheduled-20260102T000000Z"):
            (backups / f"{name}.duckdb").touch()
            os.utime(backups / f"{name}.duckdb", (0, time.time() - 25 * 3600))
        job = local_pod(plane, namespace, tmp_path, "batch/v1/cronjobs", f"{RELEASE}-report", moves)
        with pod.run() as writer:
            writer.wait_for(pod.passes_its_probes, "the probes")
            writer.wait_for(lambda: api.sql("FROM coverage", settings=store).rows, "a batch")
            with job.run() as reporter, sidecar.run() as copier:
                assert reporter.child.wait(60) == 0, reporter.log
                copier.wait_for(lambda: not any(backups.glob("*20260101*")), "the oldest copy to go")
                assert copier.stop() == 0
            writer.wait_for(
                lambda: metric(pod.ports["metrics"], "last_backup_timestamp_seconds"), "the metric"
            )
            assert writer.stop() == 0
    (report,) = job.paths["/reports"].glob("20??-??-??.json")
    assert json.loads(report.read_text())["week"] == week
    assert not list(pod.paths["/data"].glob("*.wal"))
    by_hand, older, newest = sorted(backups.glob("*.duckdb"))
    assert (by_hand.stem, older.stem) == ("by-hand", "scheduled-20260102T000000Z")
    assert api.sql("SELECT DISTINCT cluster FROM coverage", settings=api.Settings(db=str(newest))).rows == [
        ("prod",)
    ]
