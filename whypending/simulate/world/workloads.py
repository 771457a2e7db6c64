"""Controllers' pods, from submission to clean-up."""

import hashlib
from collections.abc import Generator, Iterable, Sequence
from typing import TypeAlias

from whypending.simulate.world.cluster import Scene, as_uid
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pools import Pool, add_nodes
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.scheduler import bind_all
from whypending.simulate.world.templates import TEAM_LABEL, Template
from whypending.simulate.world.times import MINUTE, Json, Steps

PodSteps: TypeAlias = Generator[float, None, list[Pod]]


def job_spec(template: Template, count: int) -> Json:
    return {
        "parallelism": count,
        "completions": count,
        "backoffLimit": 2,
        "template": {"spec": template.spec},
    }


def controller(scene: Scene, template: Template, kind: str, count: int = 1) -> tuple[Resource, Template]:
    """An owner with a name of its own, and the template with the labels that it would add."""
    name = f"{template.app}-{scene.suffix()}"
    labels = {}
    if kind == "ReplicaSet":
        labels = {"app": template.app, "pod-template-hash": scene.suffix(9)}
        uid = as_uid(hashlib.sha256(f"{scene.tag}/{name}".encode()).hexdigest())
        Resource(scene, "Deployment", name, template.namespace, uid=uid).put()
        name = f"{name}-{labels['pod-template-hash']}"
    elif kind == "Job":
        labels = {"batch.kubernetes.io/job-name": name}
    elif kind == "RayCluster":
        labels = {"ray.io/cluster": name, "ray.io/group": "gpu-workers", "ray.io/node-type": "worker"}
    owner = Resource(scene, kind, name, template.namespace, labels={TEAM_LABEL: template.team})
    if kind == "Job":
        owner.put(spec=job_spec(template, count))
    return owner, template.but(labels=template.labels | labels)


def create_pods(
    scene: Scene, template: Template, owner: Resource | None, count: int, replacing: Sequence[Pod] = ()
) -> list[Pod]:
    pods = [Pod(scene, template, owner, replaces=replacing[n] if replacing else None) for n in range(count)]
    for pod in pods:
        pod.put()
    return pods


def submit(scene: Scene, template: Template, count: int = 1, kind: str = "Job") -> PodSteps:
    """Create a workload's pods, and give the scheduler time to look at them."""
    owner, template = controller(scene, template, kind, count)
    pods = create_pods(scene, template, owner, count)
    yield scene.between(0.02, 0.4)
    return pods


def replace(pods: Iterable[Pod]) -> list[Pod]:
    """The owner deletes its pods and makes new ones."""
    fresh = []
    for old in pods:
        if old.deleted_at is None:
            old.delete()
        fresh.append(Pod(old.scene, old.template, old.owner, replaces=old))
        fresh[-1].put()
    return fresh


def start(pods: Sequence[Pod], pull: float = 0) -> Steps:
    """Start bound pods, after an image pull of this many seconds."""
    scene = pods[0].scene
    yield scene.between(1, 3)
    if pull:
        for pod in pods:
            pod.kubelet_event("Pulling", f'Pulling image "{pod.template.image}"', warning=False)
        yield pull
        for pod in pods:
            pod.pulled(pull)
        yield scene.between(0.5, 2)
    for pod in pods:
        pod.start()


def placed(pool: Pool, template: Template, count: int = 1, kind: str = "Job") -> PodSteps:
    """Pods that bind at once, on one new node unless the pool has some."""
    if not pool.nodes:
        yield from add_nodes(pool)
    pods = yield from submit(pool.scene, template, count, kind)
    bind_all(pods, pool.nodes)
    return pods


def running(pool: Pool, template: Template, count: int = 1, kind: str = "Job") -> PodSteps:
    pods = yield from placed(pool, template, count, kind)
    yield from start(pods)
    yield pool.scene.between(2 * MINUTE, 10 * MINUTE)
    return pods


def remove(pods: Iterable[Pod]) -> None:
    """Delete pods together with their owners."""
    owners: dict[str, Resource] = {}
    for pod in pods:
        if pod.deleted_at is None:
            pod.delete()
        if pod.owner and pod.owner.deleted_at is None:
            owners[pod.owner.uid] = pod.owner
    for owner in owners.values():
        owner.delete()


def finish(pods: Sequence[Pod]) -> None:
    """A Job's pods succeed; any other's are scaled away."""
    for pod in pods:
        if pod.owner and pod.owner.kind == "Job":
            pod.exit()
            pod.owner.set_condition("Complete", True, "CompletionsReached")
    remove(pods)


def work(pods: Sequence[Pod], pull: float = 0) -> Steps:
    """Bound pods start, do their work and go."""
    yield from start(pods, pull)
    yield pods[0].scene.skewed(10 * MINUTE, 70 * MINUTE)
    finish(pods)
