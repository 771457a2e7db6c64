"""No node matches the pod's selector, tolerations or affinity."""

from whypending.simulate.stories.registry import story
from whypending.simulate.world.autoscaling import decline, set_state
from whypending.simulate.world.clouds import GPU, Taint
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pool_specs import KARPENTER
from whypending.simulate.world.pools import Pool, add_nodes, pool_of
from whypending.simulate.world.scheduler import bind_all, keep_waiting, turn_away
from whypending.simulate.world.templates import Template, template_for
from whypending.simulate.world.times import HOUR, MINUTE, Steps
from whypending.simulate.world.workloads import controller, create_pods, remove, start, submit

RAY_CAPACITY = Taint("node.anyscale.com/capacity-type", "SPOT")


def stuck(pool: Pool, pods: list[Pod], cause: str, *, declined: bool = False) -> Steps:
    """The pods wait until their owner notices and deletes them."""
    until = pool.scene.repair_time(8 * MINUTE, 90 * MINUTE)
    turn_away(pods, cause)
    if declined:
        yield pool.scene.between(30, 40)
        decline(pool, pods)
    yield from keep_waiting(pods, until)
    remove(pods)


@story("lab", weight=2)
def missing_toleration(scene: Scene) -> Steps:
    """The selected pool has room, and a `dedicated` taint that the pod does not tolerate."""
    pool = pool_of(scene, "small")
    pool.taints = [Taint("dedicated", "lab"), scene.cloud.gpu_taint]
    yield from add_nodes(pool)
    template = template_for(pool)
    pods = yield from submit(scene, template.but(tolerates=template.tolerates[1:]))
    yield from stuck(pool, pods, "untolerated_taint")


@story("ray", on=("aks",), weight=2)
def ray_on_tainted_spot(scene: Scene) -> Steps:
    """Ray workers lack all three tolerations of a GPU spot pool; the scheduler names one."""
    pool = pool_of(scene, "small", spot=True)
    if RAY_CAPACITY not in pool.taints:
        pool.taints.insert(1, RAY_CAPACITY)
    yield from add_nodes(pool, 2)
    pods = yield from submit(scene, template_for(pool).but(tolerates=()), scene.pod_count(2, 2), "RayCluster")
    yield from stuck(pool, pods, "untolerated_taint")


def mistyped(pool: Pool) -> Template:
    """A pod that selects a GPU class or a pool that the cluster does not have."""
    selector = {pool.cloud.pool_label: "gpupool"}
    if pool.cloud.name == "coreweave":
        selector = {"gpu.nvidia.com/class": "A100_PCIE_40GB"}
    return template_for(pool).but(selector=selector)


@story("dev", weight=2)
def selector_matches_nothing(scene: Scene) -> Steps:
    """The selector names a pool, or on CoreWeave a GPU class, that no node has."""
    pool = pool_of(scene, "small")
    pods = yield from submit(scene, mistyped(pool))
    yield from stuck(pool, pods, "node_affinity_mismatch", declined=True)


def _second_replica_refused(pool: Pool, template: Template, cause: str) -> Steps:
    scene = pool.scene
    yield from add_nodes(pool)
    owner, template = controller(scene, template, "ReplicaSet")
    first, second = create_pods(scene, template, owner, 2)
    bind_all([first], pool.nodes)
    scene.world.spawn(start([first]))
    yield from stuck(pool, [second], cause)
    remove([first])


@story("ha", weight=0.4)
def anti_affinity(scene: Scene) -> Steps:
    """Two replicas repel each other, and the pool has one node."""
    pool = pool_of(scene)
    template = template_for(pool, 1).but(one_per_node=True)
    yield from _second_replica_refused(pool, template, "pod_affinity_conflict")


@story("edge", weight=0.3)
def host_port_taken(scene: Scene) -> Steps:
    """Two replicas want the same host port on the pool's only node."""
    pool = pool_of(scene, "cpu")
    yield from _second_replica_refused(pool, template_for(pool).but(host_port=8443), "host_port_conflict")


@story("rack", weight=0.3)
def spread_label_missing(scene: Scene) -> Steps:
    """A spread constraint names a label that the pool's nodes lack."""
    pool = pool_of(scene, "cpu")
    yield from add_nodes(pool)
    template = template_for(pool)
    constraint = {
        "maxSkew": 1,
        "topologyKey": "example.com/rack",
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": template.app}},
    }
    template = template.but(extra_spec={"topologySpreadConstraints": [constraint]})
    pods = yield from submit(scene, template, kind="ReplicaSet")
    pods[0].refusal = "node(s) didn't match pod topology spread constraints (missing required label)"
    yield from stuck(pool, pods, "topology_spread")


@story("wide", on=("gke", "aks", "eks"), weight=0.6)
def larger_than_any_node(scene: Scene) -> Steps:
    """The pod asks for two GPUs from a pool of one-GPU machines, and the autoscaler says so."""
    if scene.cloud.name != "eks":
        pool = pool_of(scene, "small")
        set_state(pool, "NoActivity")
        pods = yield from submit(scene, template_for(pool, 2).but(memory_gi=32))
        yield from stuck(pool, pods, "no_matching_node_group", declined=True)
        return
    pool = pool_of(scene, "small", manager=KARPENTER)
    pods = yield from submit(scene, template_for(pool, 2))
    turn_away(pods, "no_matching_node_group")
    yield scene.between(1, 4)
    message = (
        f'Failed to schedule pod, incompatible with nodepool "{pool.name}", daemonset overhead='
        f'{{"cpu":"150m","pods":"3"}}, no instance type satisfied resources {{"cpu":"8150m","{GPU}":"2"}} '
        f"and requirements karpenter.sh/nodepool In [{pool.name}] (no instance type has enough resources)"
    )
    pods[0].event(KARPENTER, "FailedScheduling", message, warning=True)
    yield from keep_waiting(pods, scene.repair_time(8 * MINUTE, HOUR))
    remove(pods)
