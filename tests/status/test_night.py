"""One bad night on a real control plane, recorded by `run`, with `status` read at each step.

The kubelets are stand-ins. Run it with `-s` to see the screens.
"""

import json
import os
import shlex
import time
from datetime import timedelta

import pytest

from testbed.control_plane import ControlPlane, timestamp
from testbed.processes import wait_until
from testbed.programs import MissingProgramError
from tests.check.support import GPU, MODEL, POOL, TOLERATION, template
from tests.cli.support import call, service
from tests.servers import kubelet
from whypending import api
from whypending.present import clusters
from whypending.status.text import screen

pytestmark = pytest.mark.servers

QUICK = {
    "WHYPENDING_WATCH_HEARTBEAT_SECONDS": "1",
    "WHYPENDING_WATCH_SLOW_HEARTBEAT_SECONDS": "1",
    "WHYPENDING_WATCH_LOG_TAILS": "false",
    "WHYPENDING_SQL_LISTEN": "127.0.0.1:0",
}
POOLS = {"h100": (4, 8), "a100": (2, 8), "t4": (3, 4), "l4": (2, 4)}
PLUGIN, DRIVER = "nvidia-gpu-device-plugin-a100", "nvidia.com/cuda.driver-version.full"


class Night:
    def __init__(self, plane, folder):
        self.plane, self.folder = plane, folder
        self.settings = api.Settings(db=str(folder / "whypending.duckdb"))

    def recorder(self):
        arguments = ("run", "--kubeconfig", self.plane.kubeconfig, "--cluster", "prod")
        return service(*arguments, cwd=self.folder, env=os.environ | QUICK)

    def create(self, kind, namespace, name, spec):
        version = "batch/v1" if kind == "Job" else "v1" if kind == "ResourceQuota" else "apps/v1"
        made = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
        self.plane.kubectl("apply", "-n", namespace, "-f", "-", stdin=json.dumps(made))

    def deploy(self, namespace, name, replicas, gpus, pool, kind="Deployment"):
        own = template(gpus, pool, labels={"app": name}, terminationGracePeriodSeconds=0)
        size = {"replicas": replicas} if replicas else {}
        own["spec"]["tolerations"] = [TOLERATION]
        self.create(
            kind, namespace, name, {"selector": {"matchLabels": {"app": name}}, "template": own, **size}
        )

    def bound(self, namespace, count):
        def pods():
            found = self.plane.request("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]
            placed = [it["metadata"]["name"] for it in found if it["spec"].get("nodeName")]
            return len(placed) >= count and placed

        return wait_until(pods, 60, what=f"{count} pods in {namespace}")

    def start(self, namespace, count):
        for pod in self.bound(namespace, count):
            kubelet.run(self.plane, namespace, pod)

    def fail(self, namespace, pod):
        ended = {"exitCode": 1, "reason": "Error", "message": "RuntimeError: CUDA unknown error"}
        state = {"terminated": ended | {"startedAt": timestamp(), "finishedAt": timestamp()}}
        container = {"name": "main", "image": "x", "imageID": "", "restartCount": 0, "ready": False}
        status = {"phase": "Failed", "containerStatuses": [container | {"state": state}]}
        self.plane.request("PATCH", f"/api/v1/namespaces/{namespace}/pods/{pod}/status", {"status": status})

    def until(self, step, test, **query):
        """The status, once it passes the test. It must fit the screen."""
        found = None
        for _ in range(80):
            time.sleep(0.5)
            try:
                found = api.status(api.Query(**query), settings=self.settings)
            except api.WhypendingError:
                continue
            if test(found):
                drawn = screen(found)
                print(f"\n=== {step}\n{drawn}")
                assert len(drawn.splitlines()) < 40 and max(map(len, drawn.splitlines())) <= 100
                return found
        raise AssertionError(f"{step}:\n{found and screen(found)}")


@pytest.fixture
def night(tmp_path):
    try:
        own = ControlPlane(tmp_path)
    except MissingProgramError as error:
        pytest.skip(str(error))
    with own as plane:
        taint = {"key": GPU, "value": "present", "effect": "NoSchedule"}
        for pool, (count, gpus) in POOLS.items():
            for number in range(1, count + 1):
                labels = {POOL: pool, MODEL: f"nvidia-{pool}", DRIVER: "570.86.15"}
                plane.create_node(f"{pool}-{number}", gpus=gpus, labels=labels, taints=[taint])
        for namespace in ("llm", "vision", "speech", "sweeps", "alice"):
            plane.create_namespace(namespace)
        yield Night(plane, tmp_path)


def in_pool(status, pool):
    return next((each for each in status.broken if each.pool == pool), None)


def test_the_three_emergencies_lead_each_with_its_change(night, monkeypatch):
    plane = night.plane
    night.deploy("kube-system", PLUGIN, None, 0, "a100", kind="DaemonSet")
    night.deploy("llm", "pretrain", 4, 8, "h100")
    night.create("ResourceQuota", "speech", "gpus", {"hard": {f"requests.{GPU}": "8"}})
    night.deploy("speech", "asr", 4, 1, "l4")
    for namespace, count in (("kube-system", 2), ("llm", 4), ("speech", 4)):
        night.start(namespace, count)
    with night.recorder() as recorder:
        night.until("evening", lambda it: it.is_clear and sum(pool.used for pool in it.pools) == 36)

        plane.kubectl("taint", "nodes", "h100-1", "h100-2", "repair=true:NoExecute")
        night.until(
            "a taint", lambda it: it.broken and it.broken[0].gpus == 16 and it.broken[0].work[0].ready == 2
        )

        plane.kubectl("set", "image", "-n", "kube-system", f"daemonset/{PLUGIN}", "main=example.com/train:2")
        for node in ("a100-1", "a100-2"):
            plane.request("PATCH", f"/api/v1/nodes/{node}/status", {"status": {"allocatable": {GPU: "0"}}})
        lost = in_pool(
            night.until(
                "a bad rollout", lambda it: in_pool(it, "a100") and in_pool(it, "a100").gpus_out == 16
            ),
            "a100",
        )
        assert lost.work == []
        night.deploy("vision", "detr", 2, 4, "a100")

        plane.kubectl("label", "node", "t4-2", "--overwrite", f"{DRIVER}=580.65.06")
        for name in ("label-a", "label-b", "label-c"):
            own = template(1, None, restartPolicy="Never", nodeSelector={"kubernetes.io/hostname": "t4-2"})
            night.create("Job", "alice", name, {"template": own, "backoffLimit": 0})
        for pod in night.bound("alice", 3):
            night.fail("alice", pod)
        night.until("a bad node", lambda it: in_pool(it, "t4") and len(in_pool(it, "t4").work) == 3)

        night.create("ResourceQuota", "speech", "gpus", {"hard": {f"requests.{GPU}": "4"}})
        wait_until(lambda: "4/4" in plane.kubectl("get", "resourcequota", "-n", "speech"), what="the quota")
        plane.kubectl("scale", "-n", "speech", "deployment/asr", "--replicas=6")
        night.until("a quota", lambda it: it.waiting and it.waiting[0].suspect_change)

        night.deploy("sweeps", "lr-sweep", 64, 1, "l4")
        worst = night.until(
            "a flood", lambda it: it.waiting and it.waiting[0].pods == 60 and in_pool(it, "a100").work
        )
        own = night.until("one workload", lambda it: it.workloads, target="llm/pretrain").workloads[0]
        assert recorder.stop() == 0

    assert [(it.pool, it.gpus_out, it.owner) for it in worst.broken] == [
        ("h100", 16, "platform"),
        ("a100", 16, "platform"),
        ("t4", 4, "platform"),
    ]
    assert [(it.suspect_change.field, it.suspect_change.changed_by) for it in worst.broken] == [
        ("taint", "kubectl-taint"),
        ("image", "kubectl-set"),
        ("label", "kubectl-label"),
    ]
    assert "CUDA unknown error" in worst.broken[2].message
    assert [(it.work[0].name, it.root_cause) for it in worst.waiting] == [
        ("lr-sweep", "insufficient_gpu"),
        ("asr", "namespace_quota_exceeded"),
    ]
    assert (own.move, own.ready, own.desired) == ("platform", 2, 4)

    monkeypatch.setattr(clusters, "_SILENT", timedelta(seconds=1))
    stale = night.until("a stopped recorder", lambda it: it.clusters[0].is_stale)
    assert screen(stale).startswith("STALE")
    monkeypatch.undo()

    # Each command that was offered is run as it stands, while nothing records.
    for problem in (*worst.broken, worst.waiting[1]):
        plane.kubectl(*shlex.split(problem.suspect_change.undo)[1:])
    for node in ("a100-1", "a100-2"):
        plane.request("PATCH", f"/api/v1/nodes/{node}/status", {"status": {"allocatable": {GPU: "8"}}})
    for namespace, count in (("llm", 4), ("vision", 2)):
        night.start(namespace, count)
    with night.recorder() as recorder:
        # The kinds are listed again one by one, so a recovery can show before the change behind it.
        morning = night.until(
            "morning",
            lambda it: (
                [bool(each.relief) for each in it.recovered] == [True, True]
                and it.clusters[0].gaps
                and len(it.broken) == 1
            ),
        )
        assert recorder.stop() == 0
    assert {(it.pool, it.relief.field) for it in morning.recovered} == {("h100", "taint"), ("a100", "image")}
    changes = "SELECT field, count(*), count(gap_started_at) FROM changes GROUP BY ALL ORDER BY ALL"
    assert api.sql(changes, settings=night.settings).rows == [
        ("image", 2, 1),
        ("label", 2, 1),
        ("quota", 2, 1),
        ("taint", 4, 2),
    ]
    told = call("report", "--since", "1h", cwd=night.folder).stdout
    print(told)
    assert "taint repair=true:NoExecute removed, by kubectl-taint, during the gap" in told
    assert "Nothing was recorded" in told
