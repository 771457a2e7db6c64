"""Work that is held or refused before a scheduler sees it."""

import base64

from testbed.processes import wait_until
from tests.explain.real_advice.scenes import GPU, LIMITED, situation
from tests.servers.webhook import Webhook


def _quota(scene, hard):
    """It applies to a priority class of the scene's own, and so to no other scene."""
    body = {"metadata": {"name": scene.name}, "value": 0}
    scene.plane.request("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", body)
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": [scene.name]}
    scene.create("resourcequotas", {"hard": hard, "scopeSelector": {"matchExpressions": [scope]}})
    scene.spec["priorityClassName"] = scene.name


def _wait_for_refusal(scene, words):
    """The API server takes a moment to learn of a new rule."""
    wait_until(lambda: words in (scene.refusal() or ""), 60, what=f"{scene.name} to be refused")


def _used_up(scene, resource):
    node = scene.node(offers={resource: "8"})
    scene.create("resourcequotas", {"hard": {f"requests.{resource}": "4"}})
    # A pod that came before the quota was in force would not be counted for minutes.
    scene.wants("Pod", {resource: 5})
    _wait_for_refusal(scene, "exceeded quota")
    scene.wants("Deployment", {resource: 2})
    idle = scene.tenant("idle", node, {resource: 3})
    _wait_for_refusal(scene, "exceeded quota")
    return idle


@situation("namespace_quota_exceeded", LIMITED)
def quota_is_raised(scene):
    _used_up(scene, GPU)
    yield
    name = scene.told(r"ask the owner of ResourceQuota (\S+) to raise it")
    path = f"/api/v1/namespaces/{LIMITED}/resourcequotas/{name}"
    scene.plane.request("PATCH", path, {"spec": {"hard": {f"requests.{GPU}": "5"}}})
    scene.skip_the_backoff()


@situation("namespace_quota_exceeded", LIMITED)
def quota_is_freed(scene):
    idle = _used_up(scene, "example.com/licence")
    yield
    scene.told("delete idle or Pending ones")
    scene.stop(idle)
    scene.skip_the_backoff()


@situation("namespace_quota_exceeded", LIMITED)
def more_than_the_quota(scene):
    scene.node()
    scene.wants("Job", {"memory": "64Gi"})
    _quota(scene, {"requests.memory": "16Gi"})
    _wait_for_refusal(scene, "exceeded quota")
    yield
    amount, resource = scene.told(r"Ask for at most (\S+) requests\.(\S+) in the pod template of Job")
    scene.ask_for(resource, amount)
    scene.apply()


@situation("namespace_quota_exceeded", LIMITED)
def quota_needs_a_limit(scene):
    scene.node()
    scene.wants("Deployment")
    _quota(scene, {"limits.memory": "16Gi"})
    _wait_for_refusal(scene, "must specify")
    yield
    field, resource = scene.told(r"Set (\w+)\.(\w+) on every container in the pod template of Deployment")
    scene.container["resources"][field][resource] = "1Gi"
    scene.apply()


@situation("namespace_quota_exceeded", LIMITED)
def over_the_limit_range(scene):
    scene.node()
    scene.create("limitranges", {"limits": [{"type": "Container", "max": {"cpu": "2"}}]})
    scene.wants("Job", {"cpu": 8})
    _wait_for_refusal(scene, "maximum cpu")
    yield
    amount, resource = scene.told(r"request and limit to at most (\S+) (\S+) for each container")
    scene.ask_for(resource, amount)
    scene.apply()


@situation("admission_denied")
def no_such_account(scene):
    scene.node()
    scene.wants("Deployment", serviceAccountName="trainer")
    yield
    scene.told("create what it names as missing")
    name = scene.told(r'serviceaccount "(\S+)" not found', "summary")
    scene.plane.kubectl("create", "serviceaccount", "-n", scene.namespace, name)
    scene.skip_the_backoff()


@situation("webhook_unavailable")
def webhook_is_down(scene):
    scene.node()
    scene.wants("Deployment")
    with Webhook(scene.plane) as server:
        authority = base64.b64encode(scene.plane.certificate.read_bytes()).decode()
        hook = {
            "name": "policy.example.com",
            "clientConfig": {"url": server.url, "caBundle": authority},
            "rules": [
                {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
            ],
            "objectSelector": {"matchLabels": {"app": scene.name}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
        scene.plane.request("POST", path, {"metadata": {"name": scene.name}, "webhooks": [hook]})
        _wait_for_refusal(scene, "failed calling webhook")
        yield
        scene.told("Ask the owner of webhook policy.example.com to restore its pods")
        server.start()
        scene.skip_the_backoff()
        # The server must stay up until the pod is made.
        yield


@situation("job_suspended")
def left_suspended(scene):
    scene.node()
    scene.wants("Job", suspend=True)
    yield
    scene.patch(**{scene.told(r"set its spec\.(\w+) to false"): False})


@situation("scheduling_gated")
def behind_a_gate(scene):
    scene.node()
    scene.wants("Pod", schedulingGates=[{"name": "example.com/approval"}])
    yield
    # The test is that controller, and has nothing more to wait for.
    gate = scene.told(r"the controller that owns (\S+) is waiting for")
    scene.patch(schedulingGates=[each for each in scene.spec["schedulingGates"] if each["name"] != gate])


@situation("scheduler_absent")
def no_such_scheduler(scene):
    scene.node()
    scene.wants("Pod", schedulerName="defualt-scheduler")
    yield
    scene.spec[scene.told(r"If there is no such scheduler, correct (\w+) in the pod's spec")] = (
        "default-scheduler"
    )
    scene.apply()
