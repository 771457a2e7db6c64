"""A running pod loses its node or its place."""

from whypending.simulate.stories.healthy import elastic_pool
from whypending.simulate.stories.registry import story
from whypending.simulate.truth import PreemptionTruth
from whypending.simulate.world.autoscaling import provision
from whypending.simulate.world.clouds import Taint
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.nodes import CORDONED, NOT_READY, Node
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pool_specs import KARPENTER
from whypending.simulate.world.pools import add_nodes, pool_of, retire
from whypending.simulate.world.scheduler import bind_all, turn_away
from whypending.simulate.world.templates import template_for
from whypending.simulate.world.times import HOUR, MINUTE, Steps, moment
from whypending.simulate.world.workloads import remove, replace, running, start, submit, work

_SHUTDOWN = "Pod was terminated in response to imminent node shutdown."


def _evict(
    pod: Pod, failure: str, reason: str = "EvictionByEvictionAPI", message: str = "Eviction API: evicting"
) -> Steps:
    pod.disrupt(failure, reason, message)
    pod.ask_to_stop()
    pod.put()
    yield pod.scene.between(3, 25)
    pod.delete()


def _shut_down(pod: Pod, node: Node, failure: str) -> Steps:
    node.set_condition("Ready", False, "KubeletNotReady", "node is shutting down")
    node.taint(NOT_READY)
    pod.disrupt(failure, "TerminationByKubelet", _SHUTDOWN)
    pod.update("status", reason="Terminated", message=_SHUTDOWN)
    pod.exit(143)
    yield pod.scene.between(30, 60)


@story("bulk", on=("gke", "aks", "eks"), weight=4)
def spot_reclaim(scene: Scene) -> Steps:
    """The cloud takes a spot machine back, and the Job's new pod waits for another."""
    pool = elastic_pool(scene, "small", spot=True)
    (pod,) = pods = yield from submit(scene, template_for(pool))
    yield from provision(pool, pods)
    yield from start(pods, scene.skewed(15, 60))
    yield scene.between(10 * MINUTE, HOUR)
    (node,) = pool.nodes
    node.row.failure = "spot_preemption"
    if pool.manager == KARPENTER:
        node.event(KARPENTER, "SpotInterrupted", "Spot interruption warning was triggered", warning=True)
        node.taint(Taint("karpenter.sh/disrupted"))
        yield from _evict(pod, "spot_preemption")
    else:
        if scene.cloud.name == "aks":
            message = "VM preemption is scheduled: EventType: Preempt"
            node.event(
                "custom-scheduledevents-consolidated-plugin-monitor",
                "PreemptScheduled",
                message,
                warning=True,
            )
        yield from _shut_down(pod, node, "spot_preemption")
    pool.remove(node)
    pods = replace(pods)
    yield from provision(pool, pods)
    yield from work(pods)


@story("long", weight=2)
def upgrade_drain(scene: Scene) -> Steps:
    """An upgrade adds a node, cordons the old one and evicts its pod."""
    pool = pool_of(scene)
    (pod,) = pods = yield from running(pool, template_for(pool))
    (old,) = pool.nodes
    yield from add_nodes(pool)
    old.taint(CORDONED)
    old.event("kubelet", "NodeNotSchedulable", f"Node {old.name} status is now: NodeNotSchedulable")
    yield scene.between(2, 10)
    yield from _evict(pod, "node_drained")
    pods = replace(pods)
    bind_all(pods, pool.nodes)
    pool.remove(old)
    yield from work(pods)


@story("solo", weight=0.4)
def node_shuts_down(scene: Scene) -> Steps:
    """An on-demand node shuts down under its pod."""
    pool = pool_of(scene, "small")
    (pod,) = yield from running(pool, template_for(pool))
    (node,) = pool.nodes
    node.row.failure = "node_shutdown"
    yield from _shut_down(pod, node, "node_shutdown")
    remove([pod])
    pool.remove(node)


@story("prod", weight=0.8)
def node_goes_silent(scene: Scene) -> Steps:
    """A Ready node stops reporting, and its pod is deleted five minutes later."""
    pool = pool_of(scene)
    (pod,) = yield from running(pool, template_for(pool))
    (node,) = pool.nodes
    node.go_silent()
    node.row.failure = pod.failure = "node_lost"
    pod.set_condition("Ready", False)
    pod.put()
    pod.event("node-controller", "NodeNotReady", "Node is not ready", warning=True)
    yield 5 * MINUTE
    yield from _evict(
        pod, "node_lost", "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint"
    )
    remove([pod])
    yield scene.repair_time(10 * MINUTE, 2 * HOUR) - scene.now
    pool.remove(node)


@story("ib", weight=1.2)
def gpu_falls_off_the_bus(scene: Scene) -> Steps:
    """A GPU fails with Xid 79. The job dies with an NCCL error, which is only the symptom."""
    pool = pool_of(scene)
    (pod,) = yield from running(pool, template_for(pool))
    (node,) = pool.nodes
    kind, status, reason = {
        "gke": ("XidCriticalError", True, "XidCriticalError"),
        "aks": ("XIDErrors", True, "XIDErrorsFound"),
        "eks": ("AcceleratedHardwareReady", False, "NvidiaXID79Error"),
        "coreweave": ("GPUFallenOffBus", True, "GPUFallenOffBus"),
    }[scene.cloud.name]
    node.set_condition(kind, status, reason, "NVRM: Xid (PCI:0000:1b:00): 79, GPU has fallen off the bus.")
    node.gpus -= 1
    node.row.failure = "gpu_hardware_fault"
    node.publish()
    if scene.cloud.name == "gke":
        node.event("nvidia-gpu-device-plugin", "XIDError", "Caught XID error, XID=79", warning=True)
    yield scene.between(5, 30)
    pod.failure = "gpu_hardware_fault"
    pod.exit(
        1, message="torch.distributed.DistBackendError: NCCL error: unhandled cuda error, NCCL version 2.27.3"
    )
    yield scene.repair_time(30 * MINUTE, 6 * HOUR) - scene.now
    remove([pod])
    yield from retire(pool)


@story("prio", weight=2)
def preemption(scene: Scene) -> Steps:
    """A production pod takes the place of another team's batch pod."""
    pool = pool_of(scene)
    low = template_for(pool, team=scene.random.choice(("robotics", "vision", "llm"))).but(priority=100)
    (victim,) = yield from running(pool, low)
    (node,) = pool.nodes
    high = template_for(pool, team=scene.random.choice(("ads", "ads", "speech"))).but(priority=1000)
    (pod,) = yield from submit(scene, high, kind="ReplicaSet")
    pod.update("status", nominatedNodeName=node.name)
    turn_away([pod], "insufficient_gpu")
    victim.report(
        high.scheduler, "Preempted", f"Preempted by pod {pod.uid} on node {node.name}", "Preempting"
    )
    if scene.world.truth:
        scene.world.truth.preemptions.append(
            PreemptionTruth(
                **scene.origin,
                victim_uid=victim.uid,
                victim_team=low.team,
                preemptor_uid=pod.uid,
                preemptor_team=high.team,
                at=moment(scene.now),
            )
        )
    message = f"{high.scheduler}: preempting to accommodate a higher priority pod"
    yield from _evict(victim, "pod_preempted", "PreemptionByScheduler", message)
    remove([victim])
    bind_all([pod], pool.nodes)
    yield from work([pod])


@story("disk", weight=0.6)
def disk_pressure(scene: Scene) -> Steps:
    """The kubelet evicts a pod that filled the node's disk."""
    pool = pool_of(scene, "small")
    (pod,) = yield from running(pool, template_for(pool))
    message = "The node was low on resource: ephemeral-storage. Threshold quantity: 10Gi, available: 8Gi. "
    pod.disrupt("node_pressure_eviction", "TerminationByKubelet", message)
    pod.update("status", reason="Evicted", message=message)
    pod.kubelet_event("Evicted", message)
    pod.exit(137)
    yield scene.repair_time(5 * MINUTE, 30 * MINUTE) - scene.now
    remove([pod])
