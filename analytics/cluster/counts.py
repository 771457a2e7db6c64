"""How many nodes of each sort a pod could use at one moment."""

from collections.abc import Mapping
from functools import cache
from math import inf
from typing import NamedTuple

from whypending.analytics.cluster.fit import NodeIndex, NodeSet, Shape, once_tolerated, union
from whypending.analytics.cluster.pool_fit import PoolFit
from whypending.model import packed
from whypending.model.packed import Requirement

_CONTROL_PLANE_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class NodeState(NamedTuple):
    """A node during a period in which its labels, taints and health do not change."""

    node: str | None
    labels: str | None
    taints: str | None
    resources: str | None
    health: str
    expects_gpus: bool | None
    size: int | None
    node_pool: str | None
    gpu_model: str | None
    added_taints: str | None = None
    cordon_reason: str | None = None
    lost_gpus: int | None = 0
    cpu: float | None = None
    memory: int | None = None


class NodeCounts(NamedTuple):
    on_record: int = 0
    selected: int = 0
    # Nodes that are in service and whose taints the pod tolerates, but which its selector rules out.
    unselected: int = 0
    # Nodes that the pod selects and that have its kind of GPU, but with a taint that it does not tolerate.
    tainted: int = 0
    # Of those, the ones that the pod could use until someone added a taint to the running node.
    taken_away: int = 0
    # Selected and with the pod's kind of GPU, but with fewer than it asks for.
    too_small: int = 0
    # Selected, tolerated and with the pod's kind of GPU. The next four divide these by their health.
    eligible: int = 0
    ok: int = 0
    starting: int = 0
    no_gpus: int = 0
    never_ready: int = 0
    # Eligible and in service: those with enough GPUs free, and all their free GPUs.
    roomy: int = 0
    free_gpus: int = 0
    # Eligible nodes that the cloud has cordoned, and those that would fit the pod if they had not lost a GPU.
    cordoned_by_cloud: int = 0
    degraded: int = 0
    # The largest total of each resource on any eligible node. 0 if any such node's size is unknown.
    most_cpu: float = 0
    most_memory: float = 0
    most_other: tuple[tuple[str, int], ...] = ()
    # The nodes that the scheduler would report as having insufficient GPUs.
    short: int = 0
    # Cordoned control-plane nodes, if the pod selects other nodes too. They do not count as eligible.
    bystanders: int = 0
    # The pool of an eligible node that is broken.
    broken_pool: str | None = None
    # The pools with no nodes that the pod may select. Filled in only if no node is eligible.
    empty_pools: tuple[PoolFit, ...] = ()
    # The autoscaler may have more pools, of which nothing is on record. Filled in at the same time.
    may_lack_pools: bool = False


class NodeCounter:
    """Counts one cluster's nodes.

    `by_free` maps a number of free GPUs to the nodes that have that many free now.
    """

    def __init__(self, index: NodeIndex[NodeState]) -> None:
        self._index = index
        self._health = index.grouped(lambda node: node.health)
        roles = (index.meeting(Requirement(key, "Exists", ())) for key in _CONTROL_PLANE_ROLES)
        self._closed_control_plane = union(roles) & self._health.get("unavailable", 0)
        self._cordoned_by_cloud = index.where(lambda node: node.cordon_reason)
        self._by_loss = index.grouped(lambda node: node.lost_gpus and (node.lost_gpus, node.size or 0))
        self._by_added_taints = index.grouped(lambda node: (node.taints, node.added_taints))
        self._by_cpu, self._by_memory = (_largest_first(index, name) for name in ("cpu", "memory"))
        self._by_resources = index.grouped(lambda node: node.resources)
        self._most_other = cache(self._find_most_other)
        self.by_pool = index.grouped(lambda node: node.node_pool)

    def count(self, shape: Shape, by_free: Mapping[int, NodeSet]) -> NodeCounts:
        present = union(by_free.values())
        selected, tolerated, offering = (nodes & present for nodes in self._index.test(shape))
        ok, starting, no_gpus, never_ready = (
            self._health.get(health, 0) for health in ("ok", "starting", "no_gpus", "never_ready")
        )
        bystanders = selected & self._closed_control_plane if selected & ~self._closed_control_plane else 0
        allowed = selected & tolerated & ~bystanders
        eligible = allowed & offering
        in_service = eligible & ok
        has_room = union(nodes for free, nodes in by_free.items() if free >= shape.gpus)
        tainted, degraded = (
            selected & offering & ~tolerated,
            in_service & self._short_by_lost_gpus(shape.gpus, by_free),
        )
        broken = eligible & (no_gpus | never_ready) | degraded
        return NodeCounts(
            on_record=present.bit_count(),
            selected=selected.bit_count(),
            unselected=(tolerated & ~selected & (ok | no_gpus)).bit_count(),
            tainted=tainted.bit_count(),
            taken_away=(
                tainted and tainted & once_tolerated(self._by_added_taints, shape.tolerations)
            ).bit_count(),
            too_small=0
            if eligible
            else (selected & self._index.offering(shape.gpu_resource) & ~offering).bit_count(),
            eligible=eligible.bit_count(),
            ok=in_service.bit_count(),
            starting=(eligible & starting).bit_count(),
            no_gpus=(eligible & no_gpus).bit_count(),
            never_ready=(eligible & never_ready).bit_count(),
            roomy=(in_service & has_room).bit_count(),
            free_gpus=sum(free * (nodes & in_service).bit_count() for free, nodes in by_free.items() if free),
            short=(allowed & ~(offering & has_room) & (ok | starting | no_gpus)).bit_count(),
            cordoned_by_cloud=(eligible & self._cordoned_by_cloud).bit_count(),
            degraded=degraded.bit_count(),
            most_cpu=_most(self._by_cpu, eligible),
            most_memory=_most(self._by_memory, eligible),
            most_other=self._most_other(eligible),
            bystanders=bystanders.bit_count(),
            broken_pool=self._first_pool(broken) if broken else None,
        )

    def _find_most_other(self, nodes: NodeSet) -> tuple[tuple[str, int], ...]:
        most: dict[str, int] = {}
        for resources, alike in self._by_resources.items():
            for name, amount in packed.amounts(resources).items() if alike & nodes else ():
                most[name] = max(amount, most.get(name, 0))
        return tuple(sorted(most.items()))

    def _short_by_lost_gpus(self, wanted: int, by_free: Mapping[int, NodeSet]) -> NodeSet:
        return union(
            nodes & with_room
            for loss, nodes in self._by_loss.items()
            if loss and loss[1] - loss[0] < wanted
            for free, with_room in by_free.items()
            if free + loss[0] >= wanted
        )

    def _first_pool(self, nodes: NodeSet) -> str | None:
        return min((pool for pool, members in self.by_pool.items() if pool and members & nodes), default=None)


def _largest_first(index: NodeIndex[NodeState], resource: str) -> list[tuple[float, NodeSet]]:
    """Nodes grouped by their amount of a resource.

    An unknown amount sorts first, since it may be the largest.
    """
    return sorted(index.grouped(lambda node: getattr(node, resource) or inf).items(), reverse=True)


def _most(largest_first: list[tuple[float, NodeSet]], nodes: NodeSet) -> float:
    most = next((amount for amount, alike in largest_first if alike & nodes), 0) if nodes else 0
    return 0 if most == inf else most
