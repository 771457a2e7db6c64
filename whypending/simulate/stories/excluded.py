"""Pods that the statistics exclude. They request no resources, so they take no other pod's room."""

from whypending.simulate.stories.registry import story
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.demand import arrivals
from whypending.simulate.world.nodes import Nodes
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.scheduler import bind_all
from whypending.simulate.world.templates import Template
from whypending.simulate.world.times import MINUTE, Steps
from whypending.simulate.world.workloads import start

_PROVIDER_NAMESPACES = {"gke": "gke-managed-system", "coreweave": "cw-hpc-verification"}


def system_template(app: str, namespace: str, excluded_reason: str) -> Template:
    return Template(
        app=app,
        team="",
        namespace=namespace,
        image=f"registry.example.com/{app}:2.1",
        cores=0,
        memory_gi=0,
        gpus=0,
        selector={},
        tolerates=(),
        excluded_reason=excluded_reason,
    )


def _recur(scene: Scene, template: Template, owner: Resource | None) -> Steps:
    """One such pod at a time, on the system pool."""
    nodes = [
        node for node in scene.world.registry(Nodes).values() if node.pool.scene.origin["story"] == "cluster"
    ]
    for at in arrivals(scene, max(scene.world.fleet.pods_per_hour / 10, 0.2), 0.1):
        yield at - scene.now
        node = scene.random.choice(nodes)
        if owner:
            pod = Pod(scene, template, owner)
            pod.put()
            yield scene.between(0.01, 0.2)
            bind_all([pod], [node])
        else:
            pod = Pod(scene, template, node, name=f"{template.app}-{node.name}")
            pod.metadata["annotations"] = {"kubernetes.io/config.mirror": scene.hex(32)}
            pod.occupy(node)
            pod.put()
        yield from start([pod])
        yield scene.between(0.5 * MINUTE, 2 * MINUTE)
        pod.delete()


@story("ds", sort="excluded")
def daemonset_pods(scene: Scene) -> Steps:
    """A DaemonSet's pods are replaced."""
    template = system_template("node-exporter", "monitoring", "daemonset")
    yield from _recur(scene, template, Resource(scene, "DaemonSet", template.app, template.namespace))


@story("static", sort="excluded")
def static_pods(scene: Scene) -> Steps:
    """Static pods appear already bound."""
    yield from _recur(scene, system_template("node-proxy", "edge", "prebound"), None)


@story("pause", sort="excluded")
def placeholder_pods(scene: Scene) -> Steps:
    """Pause pods of negative priority come and go."""
    template = system_template("headroom", "capacity", "placeholder")
    template = template.but(image="registry.example.com/pause:3.10", priority=-10)
    yield from _recur(scene, template, Resource(scene, "ReplicaSet", "headroom-6d5f8", template.namespace))


@story("own", sort="excluded", on=tuple(_PROVIDER_NAMESPACES))
def provider_pods(scene: Scene) -> Steps:
    """The provider runs pods of its own."""
    template = system_template("verifier", _PROVIDER_NAMESPACES[scene.cloud.name], "provider_system")
    yield from _recur(scene, template, Resource(scene, "ReplicaSet", "verifier-7c4b9", template.namespace))
