"""The right nodes exist, and have no room."""

from whypending.simulate.stories.placement import stuck
from whypending.simulate.stories.registry import story
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.nodes import CORDONED
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pools import Pool, add_nodes, pool_of
from whypending.simulate.world.scheduler import bind_all, keep_waiting, turn_away
from whypending.simulate.world.templates import Template, template_for
from whypending.simulate.world.times import HOUR, MINUTE, Steps
from whypending.simulate.world.workloads import (
    PodSteps,
    controller,
    create_pods,
    finish,
    remove,
    start,
    submit,
    work,
)


def fill(pool: Pool, template: Template) -> PodSteps:
    """Run one such pod on each of the pool's nodes."""
    holders = yield from submit(pool.scene, template, len(pool.nodes))
    for pod, node in zip(holders, pool.nodes, strict=True):
        bind_all([pod], [node])
    yield from start(holders)
    yield pool.scene.between(2 * MINUTE, 15 * MINUTE)
    return holders


def _wait_for_holders(pool: Pool, holder: Template, waiter: Template, cause: str, count: int = 1) -> Steps:
    scene = pool.scene
    # At the same priority, neither can preempt the other.
    holders = yield from fill(pool, holder.but(priority=waiter.priority))
    pods = yield from submit(scene, waiter, count)
    turn_away(pods, cause)
    yield from keep_waiting(pods, scene.repair_time(2 * MINUTE, 90 * MINUTE))
    finish(holders)
    yield scene.between(0.1, 2)
    bind_all(pods, pool.nodes)
    yield from work(pods)


@story("shared", weight=5)
def gpus_full(scene: Scene) -> Steps:
    """Every GPU of a fixed pool is in use until another team's Job ends."""
    pool, count = pool_of(scene), scene.pod_count(1, 3)
    yield from add_nodes(pool, -(-count // 2))
    yield from _wait_for_holders(pool, template_for(pool), template_for(pool, 4), "insufficient_gpu", count)


@story("mixed", weight=2.5)
def gpus_fragmented(scene: Scene) -> Steps:
    """Three nodes have three free GPUs each, and the pod needs eight on one."""
    pool = pool_of(scene)
    yield from add_nodes(pool, 3)
    yield from _wait_for_holders(pool, template_for(pool, 5), template_for(pool), "gpu_fragmented")


@story("etl")
def cpu_full(scene: Scene) -> Steps:
    """Another Job holds most of the node's CPU."""
    pool = pool_of(scene, "cpu")
    yield from add_nodes(pool)
    template = template_for(pool).but(cores=pool.machine.cores * 3 // 4)
    yield from _wait_for_holders(pool, template, template, "insufficient_cpu")


@story("mem", weight=0.6)
def memory_full(scene: Scene) -> Steps:
    """Another Job holds most of the node's memory."""
    pool = pool_of(scene, "cpu")
    yield from add_nodes(pool)
    template = template_for(pool).but(memory_gi=pool.machine.memory_gi * 3 // 4)
    yield from _wait_for_holders(pool, template, template, "insufficient_memory")


@story("tiny", weight=0.3)
def pod_slots_full(scene: Scene) -> Steps:
    """The node has reached its limit of pods."""
    pool = pool_of(scene, "cpu")
    (node,) = yield from add_nodes(pool)
    node.slots = 1
    node.publish()
    yield from _wait_for_holders(pool, template_for(pool), template_for(pool), "insufficient_other")


@story("dra", on=("gke",), weight=0.3)
def device_claim_refused(scene: Scene) -> Steps:
    """No node can allocate the pod's DRA claim."""
    pool = pool_of(scene, "small")
    yield from add_nodes(pool)
    claims = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "two-gpus"}]}
    pods = yield from submit(scene, template_for(pool, 0).but(extra_spec=claims))
    pods[0].refusal = "cannot allocate all claims"
    yield from stuck(pool, pods, "device_claim_unallocatable")


@story("ops", weight=0.6)
def pool_cordoned(scene: Scene) -> Steps:
    """The pool's only node is cordoned for a while."""
    pool = pool_of(scene, "small")
    (node,) = yield from add_nodes(pool)
    node.taint(CORDONED)
    node.event("kubelet", "NodeNotSchedulable", f"Node {node.name} status is now: NodeNotSchedulable")
    yield scene.between(MINUTE, 5 * MINUTE)
    pods = yield from submit(scene, template_for(pool))
    turn_away(pods, "node_unavailable")
    yield from keep_waiting(pods, scene.repair_time(5 * MINUTE, HOUR))
    node.taints.remove(CORDONED)
    node.publish()
    yield scene.between(0.1, 2)
    bind_all(pods, pool.nodes)
    yield from work(pods)


@story("first", sort="scripted")
def empty_cluster(scene: Scene) -> Steps:
    """The cluster has no nodes at all. Nothing else can play in it."""
    pool = pool_of(scene, "cpu")
    pods = yield from submit(scene, template_for(pool).but(selector={}))
    yield from stuck(pool, pods, "no_nodes")


@story("sweep", sort="scripted")
def pending_storm(scene: Scene) -> Steps:
    """Very many pods wait on a large pool whose GPUs are all in use."""
    pool = pool_of(scene, "small")
    yield from add_nodes(pool, (scene.script and scene.script.nodes) or 10)
    holders = yield from fill(pool, template_for(pool).but(priority=0))
    until = scene.repair_time(20 * MINUTE, 30 * MINUTE)
    pods: list[Pod] = []
    remaining = scene.pod_count(20, 20)
    while remaining:
        count = min(remaining, 100)
        owner, template = controller(scene, template_for(pool).but(priority=0), "Job", count)
        pods += create_pods(scene, template, owner, count)
        turn_away(pods[-count:], "insufficient_gpu")
        remaining -= count
        yield scene.between(0.1, 0.5)
    yield from keep_waiting(pods, until)
    remove(pods)
    finish(holders)
