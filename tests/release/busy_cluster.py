"""A cluster in which healthy pods come and go, while others are stuck for known causes."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from testbed.control_plane import timestamp
from tests.servers import kubelet
from tests.servers.devices import claim_template, offered

_PODS = "/api/v1/namespaces/ml/pods"
_MAPS = "/api/v1/namespaces/kube-system/configmaps"
_STATUS = """time: {} +0000 UTC
autoscalerStatus: Running
clusterWide: {{health: {{status: Healthy}}, scaleUp: {{status: NoActivity}}}}
nodeGroups: [{{name: gpu, health: {{status: Healthy, cloudProviderTarget: 1}}}}]
"""
# A pod's tolerations may only be added to, and these two are every pod's default.
_TOLERATIONS = [
    {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
] + [{"key": "reserved", "operator": "Exists"}]
_PULL_ERROR = ("ErrImagePull", 'Failed to pull image "example.com/train:1": manifest unknown')


class BusyCluster:
    def __init__(self, plane):
        self._plane, self._numbers = plane, itertools.count()
        self._pods, self._causes, self._fixes, self._fixed = set(), {}, [], set()

    @contextmanager
    def running(self):
        plane, stop = self._plane, threading.Event()
        plane.create_namespace("ml")
        for pool, taints in (("open", []), ("reserved", [{"key": "reserved", "effect": "NoSchedule"}])):
            plane.create_node(pool, gpus=8, labels={"pool": pool}, taints=taints)
        plane.create_node("dra")
        plane.request("POST", _MAPS, {"metadata": {"name": "cluster-autoscaler-status"}})
        plane.kubectl("create", "deployment", "web", "-n", "ml", "--image=example.com/web:1", "--replicas=2")
        plane.kubectl("create", "job", "train", "-n", "ml", "--image=example.com/train:1")
        with offered(plane, "dra", 8), claim_template(plane, "ml", 6) as six, ThreadPoolExecutor() as pool:
            plane.create_pod("ml", "holder", gpus=8, nodeName="open")
            plane.create_pod("ml", "dra-holder", resourceClaims=six)
            self._claims, churning = six, pool.submit(self._churn, stop)
            try:
                yield self
            finally:
                stop.set()
                churning.result()

    def _churn(self, stop):
        """Plays the kubelet, the autoscaler's status, and users whose pods live for two minutes."""
        for number in itertools.takewhile(lambda _: not stop.wait(2), itertools.count()):
            self._pods.add(self._plane.create_pod("ml", f"healthy-{number}")["metadata"]["uid"])
            if number >= 60:
                self._plane.delete(f"{_PODS}/healthy-{number - 60}")
            for pod in self._plane.request("GET", f"{_PODS}?fieldSelector=status.phase=Pending")["items"]:
                if (
                    pod["spec"].get("nodeName")
                    and pod["metadata"]["name"] not in self._causes.keys() - self._fixed
                ):
                    kubelet.run(self._plane, "ml", pod["metadata"]["name"])
            status = _STATUS.format(timestamp().replace("T", " ").removesuffix("Z"))
            self._plane.request("PATCH", f"{_MAPS}/cluster-autoscaler-status", {"data": {"status": status}})

    def strand(self):
        """Adds a stuck pod for each cause. `fix_one` later frees those of the last three."""
        self._stuck("insufficient_gpu", gpus=1, nodeSelector={"pool": "open"})
        self._stuck("device_claim_unallocatable", resourceClaims=self._claims)
        name = self._stuck("untolerated_taint", nodeSelector={"pool": "reserved"})
        self._fixes.append((name, f"{_PODS}/{name}", {"spec": {"tolerations": _TOLERATIONS}}))
        label = {f"rack-{name}": "yes"}
        name = self._stuck("node_affinity_mismatch", nodeSelector=label)
        self._fixes.append((name, "/api/v1/nodes/open", {"metadata": {"labels": label}}))
        name = self._stuck("image_pull_failed", nodeName="open")
        kubelet.hold(self._plane, "ml", name, *_PULL_ERROR)
        self._fixes.append((name, f"{_PODS}/{name}", {}))

    def _stuck(self, cause, **spec):
        self._causes[name := f"stuck-{next(self._numbers)}"] = cause
        self._plane.create_pod("ml", name, **spec)
        return name

    def fix_one(self):
        if self._fixes:
            name, path, patch = self._fixes.pop(0)
            self._plane.request("PATCH", path, patch)
            self._fixed.add(name)

    def truth(self):
        """The uids of all pods and of all events so far, and each stuck pod's name, cause and openness."""
        pods, events = (
            {each["metadata"]["uid"] for each in self._plane.request("GET", f"/api/v1/{plural}")["items"]}
            for plural in ("pods", "events")
        )
        causes = {(name, cause, name not in self._fixed) for name, cause in self._causes.items()}
        return pods | self._pods, events, causes
