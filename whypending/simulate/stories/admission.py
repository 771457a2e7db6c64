"""Failures that leave no pending pod: it is never created, or a Service cannot find it."""

from whypending.simulate.stories.registry import story
from whypending.simulate.world.clouds import GPU
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.pools import pool_of
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.templates import Template, template_for
from whypending.simulate.world.times import HOUR, MINUTE, Steps, moment
from whypending.simulate.world.workloads import controller, remove, running


def _never_created(scene: Scene, template: Template, cause: str, error: str) -> Steps:
    job, _ = controller(scene, template, "Job")
    until, pause = scene.repair_time(5 * MINUTE, HOUR), MINUTE
    truth = job.note_failure(cause)
    truth.gpus = template.gpus
    while scene.now < until:
        message = "Error creating: " + error.replace("<pod>", f"{job.name}-")
        job.event("job-controller", "FailedCreate", message, warning=True)
        yield pause
        pause = min(4 * pause, 16 * MINUTE)
    job.delete()
    truth.ended_at = moment(scene.now)


@story("trial", weight=0.8)
def namespace_quota(scene: Scene) -> Steps:
    """A ResourceQuota refuses the Job's pod."""
    # Use a separate namespace, or the quota would limit other stories' pods too.
    template = template_for(pool_of(scene)).but(namespace=f"sandbox-{scene.tag}")
    quota, key = Resource(scene, "ResourceQuota", "gpus", template.namespace), f"requests.{GPU}"
    quota.put(spec={"hard": {key: "4"}}, status={"hard": {key: "4"}, "used": {key: "0"}})
    error = (
        f'pods "<pod>" is forbidden: exceeded quota: gpus, requested: {key}=8, '
        f"used: {key}=0, limited: {key}=4"
    )
    yield from _never_created(scene, template, "namespace_quota_exceeded", error)
    quota.delete()


@story("ext", weight=0.4)
def policy_denies(scene: Scene) -> Steps:
    """An admission webhook denies the Job's pod."""
    error = 'admission webhook "images.policy.example.com" denied the request: the image is not signed'
    yield from _never_created(scene, template_for(pool_of(scene)), "admission_denied", error)


@story("mesh", weight=0.3)
def webhook_down(scene: Scene) -> Steps:
    """An admission webhook cannot be reached."""
    error = (
        'Internal error occurred: failed calling webhook "inject.mesh.example.com": failed to call webhook: '
        'Post "https://injector.mesh.svc:443/inject?timeout=10s": context deadline exceeded'
    )
    yield from _never_created(scene, template_for(pool_of(scene)), "webhook_unavailable", error)


@story("api", on=("coreweave",), weight=0.7)
def service_selects_nothing(scene: Scene) -> Steps:
    """A Service's selector misses the pods that run beside it."""
    pool = pool_of(scene, "small")
    template = template_for(pool)
    pods = yield from running(pool, template, kind="ReplicaSet")
    service = Resource(scene, "Service", f"{template.app}-{scene.tag}", template.namespace)
    service.put(
        spec={"type": "ClusterIP", "selector": {"app": f"{template.app}-server"}, "ports": [{"port": 80}]}
    )
    labels = {"kubernetes.io/service-name": service.name}
    name = f"{service.name}-{scene.suffix()}"
    endpoints = Resource(scene, "EndpointSlice", name, template.namespace, labels=labels, owner=service)
    endpoints.put(addressType="IPv4", endpoints=None)
    service.note_failure("service_no_endpoints")
    yield scene.repair_time(20 * MINUTE, 2 * HOUR) - scene.now
    service.delete()
    endpoints.delete()
    remove(pods)
