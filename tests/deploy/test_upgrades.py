"""Upgrades on the real control plane: from the first chart, to Kafka, and to shards."""

import json
import re
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from testbed.processes import wait_until
from tests.delivery.support import produce, settings_for
from tests.deploy.charts import CHART, FIRST_CHART, KAFKA, RELEASE, SHARDED, HelmError, render
from tests.deploy.releases import installed, local_pod, pods_in, upgrade
from tests.watching.harness import settings_for as watching
from whypending import api
from whypending.ingest.watching import snapshot_cluster
from whypending.model.records import NodeRecord

pytestmark = pytest.mark.servers

SHARDS = [f"{RELEASE}-shard-{number}-of-2" for number in (1, 2)]
NODES = "SELECT cluster, node FROM nodes ORDER BY ALL"


def commands_of(pods):
    return sorted(pod["spec"]["containers"][0]["args"][0] for pod in pods)


def wait_for_pods(plane, namespace, *, served, others=()):
    """Until the Service selects one pod, which runs `served`, and only `others` run beside it."""
    selector = plane.request("GET", f"/api/v1/namespaces/{namespace}/services/{RELEASE}")["spec"]["selector"]

    def are_there():
        pods = pods_in(plane, namespace)
        selected = [pod for pod in pods if selector.items() <= pod["metadata"]["labels"].items()]
        return commands_of(selected) == [served] and commands_of(pods) == sorted([served, *others])

    wait_until(are_there, what=f"the Service to select {served}")


def kept(plane, namespace):
    """What an upgrade must leave as it is."""
    base = f"/api/v1/namespaces/{namespace}"
    claim = plane.request("GET", f"{base}/persistentvolumeclaims/{RELEASE}")["metadata"]
    return (
        claim["uid"],
        claim.get("deletionTimestamp"),
        plane.request("GET", f"{base}/secrets/{RELEASE}-sql")["data"],
        plane.request("GET", f"{base}/services/{RELEASE}")["spec"]["clusterIP"],
    )


def nodes_in(pod):
    return api.sql(NODES, settings=api.Settings(db=pod.environment["WHYPENDING_DB"])).rows


def test_the_first_charts_watcher_is_upgraded_and_leaves_kube_system(control_plane, namespace):
    role = f"/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles/{namespace}:{RELEASE}"
    with installed(control_plane, namespace, FIRST_CHART, mode="watcher", cluster="prod", settings=KAFKA):
        assert control_plane.exists(role)
        upgrade(control_plane, namespace)
        assert not control_plane.exists(role)
        wait_until(
            lambda: any(
                "whypending/role" in pod["metadata"]["labels"] for pod in pods_in(control_plane, namespace)
            )
        )


def test_the_first_charts_shard_is_upgraded_and_can_take_a_new_option(control_plane, namespace, tmp_path):
    settings = {"kafka": KAFKA["kafka"] | {"shard": "2/3"}}
    with installed(control_plane, namespace, FIRST_CHART, mode="analyzer", settings=settings):
        before = kept(control_plane, namespace)
        upgrade(control_plane, namespace, backup={"enabled": True})
        wait_for_pods(control_plane, namespace, served="analyze")
        assert kept(control_plane, namespace) == before
        pod = local_pod(control_plane, namespace, tmp_path)
        assert api.load_settings(environment=pod.environment).kafka.shard == "2/3"
    for name in (RELEASE, f"{RELEASE}-backups"):
        claim = control_plane.request("GET", f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}")
        assert "deletionTimestamp" not in claim["metadata"]


def test_without_lookups_a_move_needs_installed_as_and_never_takes_sql_away(control_plane, namespace):
    def apply(chart=CHART, **values):
        objects = render(chart, rbac={"create": False}, existingSecrets={"sql": "mine"}, **values)
        for each in objects:
            each["metadata"]["namespace"] = namespace
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        control_plane.kubectl("apply", "--validate=false", "-f", "-", stdin=listed)

    apply(FIRST_CHART)
    apply()
    with pytest.raises(RuntimeError, match="field is immutable"):
        apply(mode="analyzer", settings=KAFKA)
    wait_for_pods(control_plane, namespace, served="run")
    apply(mode="analyzer", settings=KAFKA, installedAs="all-in-one")
    wait_for_pods(control_plane, namespace, served="analyze")


def test_shards_do_not_start_empty_beside_an_analyzers_history(control_plane, namespace, tmp_path):
    """As under Argo CD, the chart sees no analyzer: here its claim is all that is left of it."""
    plane = control_plane

    def split():
        upgrade(plane, namespace, shardStores="split")
        (job,) = plane.request("GET", f"/apis/batch/v1/namespaces/{namespace}/jobs")["items"]
        return local_pod(plane, namespace, tmp_path, "batch/v1/jobs", job["metadata"]["name"]).finish()

    with installed(plane, namespace, **SHARDED):
        wait_for_pods(plane, namespace, served="serve", others=["analyze"] * 2)
        with pytest.raises(HelmError, match="has 2 shards"):
            upgrade(plane, namespace, shards=3)
        guard = local_pod(plane, namespace, tmp_path, container="require-no-history")
        assert guard.finish().returncode == 0
        (guard.paths["/data"] / "whypending.duckdb").touch()
        refusal = guard.finish()
        assert (refusal.returncode, "shardStores=split" in refusal.stderr) == (1, True)

        store = tmp_path / "claims" / SHARDS[0] / "whypending.duckdb"
        store.parent.mkdir()
        store.write_text("started empty")
        refusal = split()
        assert (refusal.returncode, f"Delete the claim {SHARDS[0]}" in refusal.stderr) == (1, True)
        assert store.read_text() == "started empty"


def succeed(plane, namespace, job):
    """What the kubelet would report."""
    (pod,) = wait_until(
        lambda: [it for it in pods_in(plane, namespace) if it["metadata"]["name"].startswith(job)]
    )
    path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}"
    plane.request("PATCH", f"{path}/status", {"status": {"phase": "Succeeded"}})
    wait_until(
        lambda: plane.request("GET", f"/apis/batch/v1/namespaces/{namespace}/jobs/{job}")["status"].get(
            "succeeded"
        )
    )


def test_history_survives_the_moves_to_kafka_and_to_shards(control_plane, broker, namespace, tmp_path):
    plane, kafka = control_plane, settings_for(broker, partitions=2)
    settings = {"kafka": {"brokers": kafka.brokers, "topic": kafka.topic, "partitions": 2}}
    shared = {
        "extraVolumes": [{"name": "delta", "persistentVolumeClaim": {"claimName": "delta"}}],
        "extraVolumeMounts": [{"name": "delta", "mountPath": "/delta"}],
        # The variable's folder is moved for the local processes, and outranks the setting.
        "extraEnv": [{"name": "WHYPENDING_DELTA_URL", "value": "/delta"}],
        "settings": {"delta": {"url": "/delta", "interval_seconds": 4}},
    }

    def run_until(rows):
        pod = local_pod(plane, namespace, tmp_path)
        with pod.run() as running:
            running.wait_for(pod.passes_its_probes, "the probes")
            running.wait_for(lambda: nodes_in(pod) == rows, rows)
            assert running.stop() == 0, running.log

    elsewhere = plane.create_namespace()
    with (
        installed(plane, namespace, FIRST_CHART, cluster="prod"),
        installed(plane, elsewhere, mode="watcher", cluster="prod", settings=settings),
        ExitStack() as processes,
    ):
        before = kept(plane, namespace)
        upgrade(plane, namespace)
        wait_for_pods(plane, namespace, served="run")
        plane.create_node("before-kafka", ready=False)
        run_until([("prod", "before-kafka")])
        plane.delete("/api/v1/nodes/before-kafka")
        with pytest.raises(HelmError, match="shards=1 first"):
            upgrade(plane, namespace, **SHARDED | {"shardStores": "split"})

        watcher = local_pod(plane, elsewhere, tmp_path)
        processes.enter_context(watcher.run()).wait_for(watcher.passes_its_probes, "the watcher")
        upgrade(plane, namespace, mode="analyzer", settings=settings)
        wait_for_pods(plane, namespace, served="analyze")
        plane.create_node("later", ready=False)
        # A second cluster, in the other partition.
        records = snapshot_cluster(watching(plane.kubeconfig, cluster="research"))
        produce(kafka, [replace(it, cluster_uid=None) for it in records if isinstance(it, NodeRecord)])
        history = [("prod", "before-kafka"), ("prod", "later"), ("research", "later")]
        run_until(history)

        for stores in ("new", "existing"):
            with pytest.raises(HelmError, match="analyzer's history"):
                upgrade(plane, namespace, shards=2, shardStores=stores, **shared)
        job = re.search(r"job/(\S+)", upgrade(plane, namespace, shards=2, shardStores="split", **shared))[1]
        wait_until(
            lambda: [it["spec"]["containers"][0]["name"] for it in pods_in(plane, namespace)] == ["split"]
        )
        with pytest.raises(HelmError, match="has not succeeded"):
            upgrade(plane, namespace, shardStores="existing")
        guard = local_pod(plane, namespace, tmp_path, name=SHARDS[0], container="require-store")
        assert guard.finish().returncode == 1
        split = local_pod(plane, namespace, tmp_path, "batch/v1/jobs", job)
        done = split.finish()
        assert done.returncode == 0, done.stderr
        assert guard.finish().returncode == 0
        succeed(plane, namespace, job)
        plane.create_node("meanwhile", ready=False)

        upgrade(plane, namespace, shardStores="existing")
        wait_for_pods(plane, namespace, served="serve", others=["analyze"] * 2)
        shards = [local_pod(plane, namespace, tmp_path, name=name) for name in SHARDS]
        running = [processes.enter_context(shard.run()) for shard in shards]
        run_until(sorted([*history, ("prod", "meanwhile")]))
        assert [each.stop() for each in running] == [0, 0]
        newer = [nodes_in(shard) for shard in shards]
        assert sorted(map(len, newer)) == [1, 3]
        assert split.finish().returncode == 0
        assert [nodes_in(shard) for shard in shards] == newer
        assert kept(plane, namespace) == before
        assert len(plane.request("GET", f"/apis/batch/v1/namespaces/{namespace}/cronjobs")["items"]) == 1
