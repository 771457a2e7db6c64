"""A node pool: its nodes, its size as the autoscaler sees it, and its NodePool object."""

from collections.abc import Generator

from whypending.simulate.world.clouds import Taint
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.nodes import Node
from whypending.simulate.world.pool_specs import KARPENTER, MANAGED, PoolSpec
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.times import DAY, Steps, stamp


class Pool(PoolSpec):
    def __init__(self, scene: Scene, name: str, size: str, manager: str, spot: bool, compact: bool) -> None:
        super().__init__(scene, name, size, manager, spot, compact)
        self.nodes: list[Node] = []
        self.slowness = 1.0
        # Karpenter's or CoreWeave's NodePool.
        self.resource: Resource | None = None
        # As cluster-autoscaler sees the group.
        self.target = 0
        self.max_size = 16
        self.state = "NoActivity"
        self.state_since = scene.now
        self.error = ("", "")
        self.unregistered = 0
        self.long_unregistered = 0

    def register(self, *, suspect: bool = False, identity: tuple[str, str] | None = None) -> Node:
        node = Node(self, suspect=suspect, identity=identity)
        self.nodes.append(node)
        return node

    def remove(self, node: Node) -> None:
        self.nodes.remove(node)
        self.target = max(self.target - 1, 0)
        node.delete()


class AutoscaledPools(dict[str, Pool]):
    """The pools that cluster-autoscaler manages at present, by the name of their node group."""


class _ScenePools(dict[Scene, dict[str, Pool]]):
    """Each scene's pools, by name."""


def pools_in(scene: Scene) -> dict[str, Pool]:
    return scene.world.registry(_ScenePools).setdefault(scene, {})


def pool_of(
    scene: Scene, size: str = "large", *, manager: str = MANAGED, spot: bool = False, compact: bool = False
) -> Pool:
    """The scene's pool of this sort, which keeps its name from one run of the story to the next."""
    parts = [scene.cloud.machines[size].short, scene.tag, *(["spot"] if spot else [])]
    # AKS allows no hyphen in a pool's name.
    name = ("" if scene.cloud.name == "aks" else "-").join(parts)
    pools = pools_in(scene)
    if name not in pools:
        pool = pools[name] = Pool(scene, name, size, manager, spot, compact)
        if manager == KARPENTER:
            pool.resource = Resource(scene, "NodePool", name, api_version="karpenter.sh/v1", uid=pool.uid)
            _publish_karpenter_pool(pool)
        elif scene.cloud.name == "coreweave":
            api_version = "compute.coreweave.com/v1alpha1"
            pool.resource = Resource(scene, "NodePool", name, api_version=api_version, uid=pool.uid)
            publish_coreweave_pool(pool)
    return pools[name]


def set_limit(pool: Pool, nodes: int) -> None:
    if pool.max_size != nodes:
        pool.max_size = nodes
        _publish_karpenter_pool(pool)


def _publish_karpenter_pool(pool: Pool) -> None:
    if pool.resource is None or pool.manager != KARPENTER:
        return
    requirement = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [pool.machine.type]}
    template = {"spec": {"requirements": [requirement], "taints": [taint._asdict() for taint in pool.taints]}}
    pool.resource.set_condition("Ready", True, "Ready")
    limits = {"cpu": str(pool.machine.cores * pool.max_size)}
    pool.resource.put(spec={"template": template, "limits": limits})


def publish_coreweave_pool(pool: Pool, capacity: str = "Sufficient", quota: str = "Under") -> None:
    resource = pool.resource
    if resource is None or pool.cloud.name != "coreweave":
        return
    missing = max(pool.target - len(pool.nodes), 0)
    refused = capacity != "Sufficient" or quota != "Under"
    resource.set_condition("Validated", True, "Valid")
    resource.set_condition("Capacity", capacity == "Sufficient", capacity)
    resource.set_condition("Quota", quota == "Under", quota)
    resource.set_condition("AtTarget", not missing, "UnderTarget" if missing else "TargetMet")
    resource.put(
        spec={
            "instanceType": pool.machine.type,
            "computeClass": "spot" if pool.spot else "default",
            "autoscaling": pool.group in pool.scene.world.registry(AutoscaledPools),
            "minNodes": 0,
            "maxNodes": pool.max_size,
            "targetNodes": pool.target,
        },
        status={
            "currentNodes": len(pool.nodes),
            "queuedNodes": missing if refused else 0,
            "inProgress": 0 if refused else missing,
        },
    )


def standing_nodes(pool: Pool, count: int) -> list[Node]:
    """Nodes that were already there when the fleet began."""
    world, nodes = pool.scene.world, []
    now = world.now
    for _ in range(count):
        world.now = world.start - pool.scene.between(3, 20) * DAY
        node = pool.register()
        world.now += pool.scene.between(20, 40)
        node.turn_ready()
        node.advertise_gpus()
        world.now = now
        node.publish()
        nodes.append(node)
    pool.target += count
    publish_coreweave_pool(pool)
    return nodes


def add_nodes(pool: Pool, count: int = 1) -> Generator[float, None, list[Node]]:
    """Someone resizes a pool by hand: healthy nodes arrive with no scale-up."""
    nodes = [pool.register() for _ in range(count)]
    pool.target += count
    for node in nodes:
        node.publish()
    yield pool.scene.between(20, 45)
    for node in nodes:
        node.turn_ready()
        node.advertise_gpus()
        node.publish()
    publish_coreweave_pool(pool)
    yield pool.scene.between(30, 120)
    return nodes


def retire(pool: Pool) -> Steps:
    """Scale down a pool whose nodes are empty."""
    for node in pool.nodes:
        if pool.manager == KARPENTER:
            node.event("karpenter", "DisruptionTerminating", "Disrupting Node: Empty")
            node.metadata["deletionTimestamp"] = stamp(pool.scene.now)
            node.taint(Taint("karpenter.sh/disrupted"))
        else:
            node.taint(Taint("ToBeDeletedByClusterAutoscaler", str(int(pool.scene.now))))
            node.event("cluster-autoscaler", "ScaleDown", "marked the node as toBeDeleted/unschedulable")
    yield pool.scene.between(20, 35)
    for node in list(pool.nodes):
        pool.remove(node)
    pool.target = 0
    publish_coreweave_pool(pool)
