"""`check` against a real scheduler: each of 200 varied pods is asked about, and then submitted."""

import json
import random
import re
from collections import Counter

import pytest

from testbed.control_plane import ApiError
from testbed.processes import wait_until
from tests.check.support import GPU, MODEL, POOL, TOLERATION
from whypending import answering
from whypending.check import documents, manifests
from whypending.explain import Query
from whypending.model.settings import Settings
from whypending.model.settings.watching import WatchSettings

pytestmark = pytest.mark.servers

ROUNDS, IN_A_ROUND, SEED = 10, 20, 19
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
FOR_GPUS = {"key": GPU, "value": "present", "effect": "NoSchedule"}
SPOT = {"key": "spot", "value": "true", "effect": "NoSchedule"}
# By pool: its nodes, their GPUs, their taints and what else they offer.
POOLS = {
    "cpu": (3, 0, [], {"cpu": "16", "memory": "64Gi", "pods": "9"}),
    "t4": (3, 4, [FOR_GPUS], {"memory": "110Gi"}),
    "a100": (2, 8, [FOR_GPUS, SPOT], {"cpu": "96", "memory": "600Gi", "rdma/ib": "2"}),
    "l4": (2, 2, [], {"ephemeral-storage": "100Gi"}),
    "h100": (1, 8, [FOR_GPUS], {}),
}
# The scheduler's words for the filter behind each class.
WORDS = {
    "node_affinity_mismatch": "didn't match Pod's node affinity|untolerated taint|were unschedulable",
    "untolerated_taint": "untolerated taint",
    "node_unavailable": "were unschedulable",
    "insufficient_gpu": f"Insufficient {GPU}|untolerated taint|were unschedulable",
    "gpu_fragmented": f"Insufficient {GPU}",
    "insufficient_cpu": "Insufficient cpu",
    "insufficient_memory": "Insufficient memory",
    "insufficient_other": "Insufficient (rdma/ib|ephemeral-storage)|Too many pods",
    "host_port_conflict": "didn't have free ports",
    "pod_affinity_conflict": "affinity rules",
    "topology_spread": "topology spread",
    "pvc_unbound": "persistentvolumeclaim",
}


def varied(draw, name):
    def sometimes(share):
        return draw.random() < share

    pool = draw.choice(["cpu", "cpu", "t4", "t4", "t4", "a100", "a100", "l4", "h100"])
    gpus = draw.choice([1, 1, 1, 2, 2, 4, 8, 16]) * (pool != "cpu" or sometimes(0.08))
    requests = {
        "cpu": draw.choice(["100m", "500m", "1500m", "2", "6", "12", "40"]),
        "memory": draw.choice(["256Mi", "1Gi", "4G", "8Gi", "16Gi", "50Gi", "200Gi"]),
    }
    limits = {GPU: gpus} if gpus else {}
    limits |= {"rdma/ib": 1} if sometimes(0.08) else {}
    container = {
        "name": "main",
        "image": "example.com/a:1",
        "resources": {"requests": requests, "limits": limits},
    }
    tolerations = [draw.choice([TOLERATION, FOR_GPUS, {"key": GPU, "operator": "Exists"}])] * sometimes(0.88)
    spec = {"containers": [container], "tolerations": tolerations + [SPOT] * sometimes(0.75)}
    group, affinity = draw.choice("abc"), {}
    required, peers = "requiredDuringSchedulingIgnoredDuringExecution", {"matchLabels": {"app": group}}
    if sometimes(0.55):
        spec["nodeSelector"] = {POOL: pool + "x" * sometimes(0.08)}
    elif sometimes(0.7):
        terms = [
            [
                {"key": POOL, "operator": "In", "values": [pool]},
                {"key": ZONE, "operator": "NotIn", "values": ["z0"]},
            ],
            [
                {"key": MODEL, "operator": draw.choice(["Exists", "DoesNotExist"])},
                {"key": "rack", "operator": "Gt", "values": ["1"]},
            ],
        ][: draw.choice([1, 2])]
        affinity["nodeAffinity"] = {
            required: {"nodeSelectorTerms": [{"matchExpressions": it} for it in terms]}
        }
    if sometimes(0.2):
        sort = draw.choice(["podAffinity", "podAntiAffinity"])
        affinity[sort] = {required: [{"topologyKey": draw.choice([HOST, ZONE]), "labelSelector": peers}]}
    if sometimes(0.15):
        rule = {"maxSkew": draw.choice([1, 2]), "whenUnsatisfiable": "DoNotSchedule", "labelSelector": peers}
        spec["topologySpreadConstraints"] = [rule | {"topologyKey": draw.choice([HOST, ZONE, ZONE, "row"])}]
    if sometimes(0.2):
        container["ports"] = [{"containerPort": 80, "hostPort": 8080}]
    if sometimes(0.15):
        step = {"name": "first", "image": "example.com/a:1", "resources": {"requests": {"cpu": "8"}}}
        spec["initContainers"] = [step | ({"restartPolicy": "Always"} if sometimes(0.5) else {})]
    if sometimes(0.02):
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]
    metadata = {"name": name, "labels": {"app": group}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec | {"affinity": affinity}}


def submit(plane, path, pod):
    """The scheduler's message, or None if it binds the pod."""
    try:
        plane.request("POST", path, pod)
    except ApiError as error:
        return str(error)

    def judged():
        return plane.request("GET", f"{path}/{pod['metadata']['name']}")["status"].get("conditions")

    return wait_until(judged, 30, what="the scheduler")[0].get("message")


def test_check_agrees_with_the_scheduler_on_200_varied_pods(control_plane):
    plane, draw = control_plane, random.Random(SEED)
    namespace = plane.create_namespace()
    for pool, (count, gpus, taints, offers) in POOLS.items():
        for number in range(count):
            labels = {POOL: pool, ZONE: f"z{number}", "rack": str(number)} | ({MODEL: pool} if gpus else {})
            offered = {"ephemeral-storage": "50Gi", **offers}
            plane.create_node(f"{pool}-{number}", gpus=gpus, labels=labels, taints=taints, offers=offered)
    plane.kubectl("cordon", "h100-0")
    wait_until(
        lambda: "unschedulable:" in str(plane.kubectl("describe", "node", "h100-0")), 30, what="the cordon"
    )
    settings = Settings(watch=WatchSettings(kubeconfig=str(plane.kubeconfig), log_tails=False))
    path = f"/api/v1/namespaces/{namespace}/pods"
    running, seen, wrong = [], Counter(), []
    for turn in range(ROUNDS):
        # Each pod of a round meets the same cluster, since one that is bound is taken away again.
        pods = [varied(draw, f"p{turn}-{number}") for number in range(IN_A_ROUND)]
        manifest = manifests.read(documents.of_text(json.dumps(pods), "pods"), namespace)
        with answering.of_cluster(settings) as source:
            asked = list(zip(pods, source.check(manifest, None), strict=True))
        waiting = {}
        for pod, forecast in sorted(asked, key=lambda each: each[1].verdict != "fits"):
            message = submit(plane, path, pod)
            seen[forecast.root_cause] += 1
            if not (
                re.search(WORDS[forecast.root_cause], message or "") if forecast.root_cause else not message
            ):
                wrong.append((forecast.verdict, forecast.summary, message, pod))
            if message:
                waiting[forecast.name] = forecast
            else:
                plane.delete(f"{path}/{forecast.name}")
        with answering.of_cluster(settings) as source:
            found = {it.name: it for it in source.explain(Query()).findings if it.state == "open"}
        for name, forecast in waiting.items():
            if found[name].root_cause != forecast.root_cause:
                wrong.append(
                    (
                        forecast.root_cause,
                        forecast.summary,
                        found[name].root_cause,
                        found[name].evidence[-1].message,
                    )
                )
            plane.delete(f"{path}/{name}")
        # The cluster fills up with those that fitted, and then changes.
        for pod in (pod for pod, forecast in asked if forecast.verdict == "fits"):
            running.append(pod["metadata"]["name"])
            if submit(plane, path, pod):
                plane.delete(f"{path}/{running.pop()}")
        while len(running) > 22:
            plane.delete(f"{path}/{running.pop(draw.randrange(len(running)))}")
        plane.delete(f"/api/v1/namespaces/{namespace}/events")
    assert not wrong, "\n".join(map(str, wrong))
    # The scheduler breaks ties at random, so how many fit varies from run to run.
    assert 25 <= seen[None] <= 150
    assert len(seen) >= 10, seen
