"""The cloud creates a machine, but it never becomes a usable node."""

from collections.abc import Callable, Sequence

from whypending.simulate.stories.excluded import system_template
from whypending.simulate.stories.placement import RAY_CAPACITY
from whypending.simulate.stories.registry import story
from whypending.simulate.world.autoscaling import PROVISION_TIME, ScaleUp, decline, notice, request
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.nodes import Node
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pool_specs import KARPENTER, SELF_MANAGED
from whypending.simulate.world.pools import Pool, pool_of, retire
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.scheduler import bind_all, keep_waiting, turn_away
from whypending.simulate.world.templates import template_for
from whypending.simulate.world.times import MINUTE, Steps
from whypending.simulate.world.workloads import remove, replace, submit, work

NEVER_JOINED = "node_never_joined"
# How long a Ready node may take to advertise its GPUs.
GPU_GRACE = 10 * MINUTE


def _until_repaired(pool: Pool, pods: list[Pod], attempt: Callable[[ScaleUp], Steps]) -> Steps:
    """Failed attempts follow each other, and after the repair one succeeds."""
    scene = pool.scene
    yield from notice(pool, pods)
    until = scene.repair_time(18 * MINUTE, 100 * MINUTE)
    while True:
        yield from attempt(request(pool, pods))
        turn_away(pods)
        if scene.now >= until:
            break
    yield from request(pool, pods).succeed()
    yield from work(pods, scene.skewed(20, 90))


def _miss_deadline(scale_up: ScaleUp) -> Steps:
    yield from scale_up.launch()
    yield scale_up.triggered_at + PROVISION_TIME - scale_up.scene.now
    scale_up.fail(NEVER_JOINED)
    yield scale_up.scene.between(2, 9)


def times_out(scale_up: ScaleUp) -> Steps:
    """cluster-autoscaler's own cycle: timeout, backoff, removal of the machines."""
    yield from _miss_deadline(scale_up)
    scale_up.time_out()
    yield scale_up.scene.between(10, 20)
    decline(scale_up.pool, scale_up.waiting)
    scale_up.remove_unregistered()
    yield 5 * MINUTE


@story("work", on=("eks",), weight=2)
def never_joined_silently(scene: Scene) -> Steps:
    """A self-managed group's machine fails to boot.

    The only sign is a repeated TriggeredScaleUp half an hour later.
    """

    def attempt(scale_up: ScaleUp) -> Steps:
        yield from _miss_deadline(scale_up)
        yield 15 * MINUTE
        scale_up.withdraw()

    pool = pool_of(scene, "small", manager=SELF_MANAGED)
    template = template_for(pool).but(app="workspace")
    pods = yield from submit(scene, template, scene.pod_count(1, 2), "StatefulSet")
    yield from _until_repaired(pool, pods, attempt)


@story("nb", on=("gke", "aks", "eks"), weight=1.5)
def never_joined_timed_out(scene: Scene) -> Steps:
    """No Node registers, and cluster-autoscaler reports `ScaleUpTimedOut`."""
    pool = pool_of(scene, "small")
    pods = yield from submit(scene, template_for(pool), scene.pod_count(1, 2))
    yield from _until_repaired(pool, pods, times_out)


@story("vllm", on=("eks",))
def claim_never_registered(scene: Scene) -> Steps:
    """A Karpenter claim launches, never registers, and is deleted with no event."""

    def attempt(scale_up: ScaleUp) -> Steps:
        yield from _miss_deadline(scale_up)
        scale_up.withdraw()
        yield scene.between(5, 12)

    pool = pool_of(scene, "small", manager=KARPENTER)
    pods = yield from submit(scene, template_for(pool), scene.pod_count(1, 2), "ReplicaSet")
    yield from _until_repaired(pool, pods, attempt)


@story("rl", on=("aks", "gke"))
def gang_recreated(scene: Scene) -> Steps:
    """Ray replaces its stuck workers every five minutes, behind a group whose nodes never join."""
    pool = pool_of(scene)
    pods = yield from submit(scene, template_for(pool, 2), scene.pod_count(4, 4), "RayCluster")
    yield from notice(pool, pods)
    until = scene.repair_time(18 * MINUTE, 45 * MINUTE)
    while scene.now < until:
        scale_up = request(pool, pods)
        scene.world.spawn(times_out(scale_up))
        for _ in range(4):
            yield 5 * MINUTE + scene.between(8, 12)
            retrying, pods = pods[0].retrying, replace(pods)
            yield scene.between(0.05, 0.3)
            turn_away(pods)
            if scale_up.rows[0].outcome == "in_progress":
                scale_up.add_pods(pods)
            for pod in pods:
                pod.retrying = retrying
                if not pod.holds:
                    pod.hold(NEVER_JOINED)
        yield scene.between(30, 40)
    yield from request(pool, pods).succeed()
    yield from work(pods)


def _give_up(scale_up: ScaleUp, cause: str, deadline: float, pods: Sequence[Pod]) -> Steps:
    """Marks the scale-up as failed at the deadline or at the autoscaler's timeout, whichever comes first."""
    scene = scale_up.scene
    times_out_at = scale_up.triggered_at + PROVISION_TIME + scene.between(2, 9)
    yield min(deadline, times_out_at) - scene.now
    scale_up.fail(cause)
    yield times_out_at - scene.now
    scale_up.time_out()
    yield from keep_waiting(pods, scene.repair_time(8 * MINUTE, 90 * MINUTE))
    remove(pods)


@story("next", weight=1.5)
def never_ready(scene: Scene) -> Steps:
    """The Node registers and its network never comes up."""
    pool = pool_of(scene, "small" if scene.random.random() < 0.6 else "large")
    pods = yield from submit(scene, template_for(pool), scene.pod_count(1, 2))
    yield from notice(pool, pods)
    scale_up = request(pool, pods)
    yield from scale_up.register(suspect=True)
    yield from _give_up(scale_up, "node_never_ready", scale_up.nodes[0].created_at + PROVISION_TIME, pods)
    yield from retire(pool)


def _publish_plugin(plugin: Resource, desired: int) -> None:
    status = {"desiredNumberScheduled": desired, "currentNumberScheduled": desired, "numberReady": 0}
    plugin.put(status=status)


def _failing_plugin(pod: Pod, node: Node) -> Steps:
    pod.put()
    bind_all([pod], [node])
    message = "Failed to initialize NVML: could not load NVML library: libnvidia-ml.so.1: no such file"
    for _ in range(2):
        pod.start(ready=False)
        yield 2
        pod.failure = "gpu_device_plugin_missing"
        yield pod.crash(1, message=message)


@story("srv", weight=2)
def ready_without_gpus(scene: Scene) -> Steps:
    """Nodes turn Ready, and the device plugin's DaemonSet crashes on them. On AKS the pods are Ray's."""
    on_aks = scene.cloud.name == "aks"
    pool = pool_of(scene, spot=on_aks)
    if on_aks and RAY_CAPACITY not in pool.taints:
        pool.taints.append(RAY_CAPACITY)
    template = template_for(pool)
    pods = yield from submit(scene, template, scene.pod_count(1, 2), "RayCluster" if on_aks else "Job")
    yield from notice(pool, pods)
    scale_up = request(pool, pods)
    yield from scale_up.register(suspect=True)
    yield from scale_up.turn_ready()
    namespace, name, labels = scene.cloud.plugin
    # Give the pool its own DaemonSet, so that its status counts only this story's nodes.
    plugin = Resource(scene, "DaemonSet", f"{name}-{scene.tag}", namespace, labels=labels)
    agent = system_template("k8s-device-plugin", namespace, "daemonset")
    agent = agent.but(labels=labels, selector=pool.selector, tolerates=template.tolerates)
    plugin.fields["spec"] = {"selector": {"matchLabels": labels}, "template": {"spec": agent.spec}}
    _publish_plugin(plugin, len(pool.nodes))
    agents = [Pod(scene, agent, plugin) for _ in pool.nodes]
    for pod, node in zip(agents, pool.nodes, strict=True):
        scene.world.spawn(_failing_plugin(pod, node))
    yield from _give_up(scale_up, "gpu_device_plugin_missing", scene.now + GPU_GRACE, pods)
    yield from retire(pool)
    remove(agents)
