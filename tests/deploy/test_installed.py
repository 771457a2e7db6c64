"""The chart installed on the real API server, and its pods run with what it gave them."""

import json
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import pytest

from tests.delivery.support import consume, produce, settings_for
from tests.deploy.charts import CHART, EVERY_VALUE, KAFKA, RELEASE, helm, pod_spec
from tests.deploy.local_pods import LocalPod
from tests.servers.kubelet import crash, serving_logs
from tests.servers.processes import wait_until
from tests.watching.harness import settings_for as watching
from whypending import api
from whypending.ingest.watching import snapshot_cluster
from whypending.model.kinds import KINDS
from whypending.model.records import EventRecord, Heartbeat, PodRecord

pytestmark = pytest.mark.servers

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
BUILT_IN = ("", "apps", "batch", "storage.k8s.io", "discovery.k8s.io", "resource.k8s.io")
# Kubernetes 1.34 has no PodGroups, and serves no definition in a group of its own.
SERVED = [kind for kind in KINDS if kind.group != "scheduling.k8s.io"]
QUICK = {"heartbeat_seconds": 1, "slow_heartbeat_seconds": 1}


@pytest.fixture
def namespace(control_plane):
    return control_plane.create_namespace(labels=RESTRICTED)


@contextmanager
def installed(plane, namespace, **values):
    where = ("--namespace", namespace)
    helm("install", RELEASE, CHART, *where, values=values, kubeconfig=plane.kubeconfig)
    try:
        yield
    finally:
        helm("uninstall", RELEASE, *where, kubeconfig=plane.kubeconfig)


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


def local_pod(plane, namespace, folder, path="apps/v1/deployments", name=RELEASE, moves=None):
    group, _, plural = path.rpartition("/")
    workload = plane.request("GET", f"/apis/{group}/namespaces/{namespace}/{plural}/{name}")
    return LocalPod(plane, namespace, pod_spec(workload), folder / name, moves)


def put(plane, namespace, plural, name, data):
    body = {"metadata": {"name": name}, "stringData" if plural == "secrets" else "data": data}
    plane.request("POST", f"/api/v1/namespaces/{namespace}/{plural}", body)


def may(plane, namespace, /, **attributes):
    spec = {"user": f"system:serviceaccount:{namespace}:{RELEASE}", "resourceAttributes": attributes}
    review = plane.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return review["status"]["allowed"]


@pytest.mark.parametrize(
    ("mode", "more"),
    [
        pytest.param("all-in-one", {}, id="defaults"),
        pytest.param("all-in-one", EVERY_VALUE | {"rbac": {"namespaceOnly": True}}, id="namespace only"),
        pytest.param("watcher", EVERY_VALUE | {"replicas": 2}, id="watcher"),
        pytest.param("analyzer", EVERY_VALUE, id="analyzer"),
    ],
)
def test_the_api_server_admits_every_pod_under_the_restricted_standard(control_plane, namespace, mode, more):
    with installed(control_plane, namespace, **{"mode": mode, "cluster": "prod", "settings": KAFKA} | more):
        expected = {mode}
        if mode != "watcher":
            control_plane.kubectl("create", "job", "now", f"--from=cronjob/{RELEASE}-report", "-n", namespace)
            expected.add("report")

        def components():
            pods = control_plane.request("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]
            return {pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods}

        wait_until(lambda: components() == expected, what="the controllers to make the pods")
    control_plane.delete(f"/apis/batch/v1/namespaces/{namespace}/jobs?propagationPolicy=Background")


def test_the_password_outlives_an_upgrade_and_the_store_an_uninstall(control_plane, namespace):
    base = f"/api/v1/namespaces/{namespace}"
    with installed(control_plane, namespace):
        password = control_plane.request("GET", f"{base}/secrets/{RELEASE}-sql")["data"]
        helm(
            "upgrade", RELEASE, CHART, "-n", namespace, "--set=cluster=b", kubeconfig=control_plane.kubeconfig
        )
        assert control_plane.request("GET", f"{base}/secrets/{RELEASE}-sql")["data"] == password
    claim = control_plane.request("GET", f"{base}/persistentvolumeclaims/{RELEASE}")
    assert "deletionTimestamp" not in claim["metadata"]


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


def test_the_all_in_one_stores_what_its_account_can_watch(control_plane, namespace, tmp_path):
    control_plane.create_node("gpu-1", gpus=8, ready=False)
    with installed(control_plane, namespace):
        pod = local_pod(control_plane, namespace, tmp_path)
        store = api.Settings(db=pod.environment["WHYPENDING_DB"])
        with pod.run() as writer:
            writer.wait_for(pod.passes_its_probes, "the probes")
            nodes = "SELECT cluster, node FROM nodes"
            writer.wait_for(lambda: api.sql(nodes, settings=store).rows == [("local", "gpu-1")], "the node")
            assert writer.stop() == 0


def test_the_analyzer_serves_the_report_job(control_plane, broker, namespace, tmp_path):
    plane, kafka = control_plane, settings_for(broker)
    pair = {"tls.crt": plane.certificate.read_text(), "tls.key": plane.key.read_text()}
    put(plane, namespace, "secrets", "certificate", pair)
    week = datetime.now(UTC).strftime("%G-W%V")
    values = {
        "settings": {"kafka": {"brokers": kafka.brokers, "topic": kafka.topic}},
        "existingSecrets": {"sqlTls": "certificate"},
        "report": {"existingClaim": "reports", "format": "json", "extraArgs": [f"--week={week}"]},
    }
    produce(kafka, snapshot_cluster(watching(plane.kubeconfig, cluster="prod")))
    with installed(plane, namespace, mode="analyzer", **values):
        pod = local_pod(plane, namespace, tmp_path)
        store = api.Settings(db=pod.environment["WHYPENDING_DB"])
        (port,) = plane.request("GET", f"/api/v1/namespaces/{namespace}/services/{RELEASE}")["spec"]["ports"]
        moves = {f"//{RELEASE}:{port['port']}": f"//127.0.0.1:{pod.ports[port['targetPort']]}"}
        job = local_pod(plane, namespace, tmp_path, "batch/v1/cronjobs", f"{RELEASE}-report", moves)
        with pod.run() as writer:
            writer.wait_for(pod.passes_its_probes, "the probes")
            writer.wait_for(lambda: api.sql("FROM coverage", settings=store).rows, "a batch")
            with job.run() as reporter:
                assert reporter.child.wait(60) == 0, reporter.log
            assert writer.stop() == 0
    (report,) = job.paths["/reports"].glob("20??-??-??.json")
    assert json.loads(report.read_text())["week"] == week
    assert [path.name for path in pod.paths["/data"].iterdir()] == ["whypending.duckdb"]
