"""The fix in a finding is accepted by a real API server, and works."""

import pytest
import yaml

from testbed.processes import wait_until
from tests.explain.support import pasted, tolerations_in
from whypending.explain.advice.details.disruption import IGNORE_DISRUPTION

pytestmark = pytest.mark.servers


def taint(key, value=None, effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def test_the_tolerations_in_a_finding_make_the_pod_bind(control_plane):
    namespace = control_plane.create_namespace()
    spot = [
        taint("nvidia.com/gpu", "true"),
        taint("kubernetes.azure.com/scalesetpriority", "spot"),
        taint("example.com/dedicated", effect="NoExecute"),
    ]
    control_plane.create_node("gpu-spot", gpus=4, taints=spot)
    control_plane.create_node("head", gpus=4, taints=[taint("node-role.kubernetes.io/control-plane")])
    control_plane.create_node("builder", taints=[taint("team", "ci")])
    control_plane.create_pod(namespace, "worker", gpus=1)
    path = f"/api/v1/namespaces/{namespace}/pods/worker"
    wait_until(lambda: "Unschedulable" in str(control_plane.request("GET", path)["status"]), 30, what=path)

    state = control_plane.kubectl("get", "pods,nodes,events", "-A", "-o", "json")
    (finding,) = [each for each in pasted(state) if each.name == "worker"]
    tolerations = tolerations_in(finding)
    assert {each["key"] for each in tolerations} == {each["key"] for each in spot}

    own = control_plane.request("GET", path)["spec"].get("tolerations", [])
    control_plane.request("PATCH", path, {"spec": {"tolerations": own + tolerations}})
    wait_until(lambda: control_plane.request("GET", path)["spec"].get("nodeName"), 30, what=path)
    assert control_plane.request("GET", path)["spec"]["nodeName"] == "gpu-spot"


def test_the_policy_for_surviving_a_drain_is_accepted(control_plane):
    policy = yaml.safe_load(IGNORE_DISRUPTION)
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "a:1"}]}}
    job = {"metadata": {"name": "train"}, "spec": {"template": template, **policy}}
    stored = control_plane.request("POST", "/apis/batch/v1/namespaces/default/jobs?dryRun=All", job)
    assert stored["spec"]["podFailurePolicy"] == policy["podFailurePolicy"]
