"""Trouble of other categories, which is there for its checks. The test speaks for kubelet and autoscaler."""

from datetime import UTC, datetime

import yaml

from testbed.processes import wait_until
from tests.explain.real_advice.scenes import RACK, TEAM
from tests.servers import kubelet

NODE = "bystanders"
_HELD = {
    "image_pull_failed": ("ImagePullBackOff", 'Back-off pulling image "example.com/train:1"'),
    "container_config_error": ("CreateContainerConfigError", 'secret "token" not found'),
}
_NO_SCALE_UP = "pod didn't trigger scale-up: "
_REFUSED = {
    "autoscaler_max_size": ("NotTriggerScaleUp", _NO_SCALE_UP + "1 max node group size reached"),
    "scale_up_backoff": ("NotTriggerScaleUp", _NO_SCALE_UP + "1 in backoff after failed scale-up"),
    "no_matching_node_group": (
        "FailedScheduling",
        'Failed to schedule pod, incompatible with nodepool "gpu", no instance type satisfied resources',
    ),
}
CAUSES = {*_HELD, *_REFUSED, "crash_loop", "pvc_unbound"}


def arrange(plane):
    plane.create_node(NODE, labels={RACK: NODE})
    for cause, (reason, message) in _HELD.items():
        plane.create_pod(TEAM, _name(cause), nodeName=NODE)
        kubelet.hold(plane, TEAM, _name(cause), reason, message)
    plane.create_pod(TEAM, "crash-loop", nodeName=NODE)
    kubelet.crash(plane, TEAM, "crash-loop")

    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "absent",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    claims = f"/api/v1/namespaces/{TEAM}/persistentvolumeclaims"
    plane.request("POST", claims, {"metadata": {"name": "data"}, "spec": claim})
    _unplaced(
        plane, "pvc-unbound", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    )

    large = {"name": "main", "image": "example.com/train:1", "resources": {"requests": {"cpu": "48"}}}
    for cause, (reason, message) in _REFUSED.items():
        pod = _unplaced(plane, _name(cause), containers=[large], nodeSelector={RACK: NODE})
        speaker = "karpenter" if "nodepool" in message else "cluster-autoscaler"
        plane.create_event(pod, reason, message, component=speaker)


def publish_status(plane):
    """The autoscaler's ConfigMap, which some clouds do not show."""
    health = {"status": "Healthy", "cloudProviderTarget": 4, "minSize": 0, "maxSize": 4}
    status = {
        "time": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} +0000 UTC",
        "autoscalerStatus": "Running",
        "nodeGroups": [{"name": "workers", "health": health}],
    }
    body = {
        "metadata": {"name": "cluster-autoscaler-status"},
        "data": {"status": yaml.safe_dump(status, sort_keys=False)},
    }
    plane.request("POST", "/api/v1/namespaces/kube-system/configmaps", body)


def _name(cause):
    return cause.replace("_", "-")


def _unplaced(plane, name, **spec):
    pod, path = plane.create_pod(TEAM, name, **spec), f"/api/v1/namespaces/{TEAM}/pods/{name}"
    wait_until(lambda: plane.request("GET", path)["status"].get("conditions"), 60, what=path)
    return pod
