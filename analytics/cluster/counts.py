"""How many nodes of each sort a pod could use at one moment."""

from collections.abc import Mapping
from typing import NamedTuple

from whypending.analytics.cluster.fit import NodeIndex, NodeSet, Shape, union
from whypending.analytics.cluster.pool_fit import PoolFit
from whypending.model.packed import Requirement

_CONTROL_PLANE_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class NodeState(NamedTuple):
    """A node for as long as its labels, taints and health stay the same."""

    node: str | None
    labels: str | None
    taints: str | None
    resources: str | None
    health: str
    expects_gpus: bool | None
    size: int | None
    node_pool: str | None
    gpu_model: str | None


class NodeCounts(NamedTuple):
    on_record: int = 0
    selected: int = 0
    # In service and tolerated, but ruled out by the selector.
    unselected: int = 0
    # Selected, with the pod's kind of GPU, and not tolerated.
    tainted: int = 0
    # Selected, tolerated and with the pod's kind of GPU. The next four divide these by their health.
    eligible: int = 0
    ok: int = 0
    starting: int = 0
    no_gpus: int = 0
    never_ready: int = 0
    # Eligible and in service: those with enough GPUs free, and all their free GPUs.
    roomy: int = 0
    free_gpus: int = 0
    # Those that the scheduler would count as short of GPUs.
    short: int = 0
    # Cordoned nodes of the control plane, where the pod selects other nodes too. They are not eligible.
    bystanders: int = 0
    # The pool of an eligible node that is broken.
    broken_pool: str | None = None
    # Those that the pod may select. Looked at only if no node is eligible.
    empty_pools: tuple[PoolFit, ...] = ()


class NodeCounter:
    """Counts for one cluster. `by_free` gives the states that hold at the moment, by their free GPUs."""

    def __init__(self, index: NodeIndex[NodeState]) -> None:
        self._index = index
        self._health = index.grouped(lambda node: node.health)
        roles = (index.meeting(Requirement(key, "Exists", ())) for key in _CONTROL_PLANE_ROLES)
        self._closed_control_plane = union(roles) & self._health.get("unavailable", 0)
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
        broken = eligible & (no_gpus | never_ready)
        return NodeCounts(
            on_record=present.bit_count(),
            selected=selected.bit_count(),
            unselected=(tolerated & ~selected & (ok | no_gpus)).bit_count(),
            tainted=(selected & offering & ~tolerated).bit_count(),
            eligible=eligible.bit_count(),
            ok=in_service.bit_count(),
            starting=(eligible & starting).bit_count(),
            no_gpus=(eligible & no_gpus).bit_count(),
            never_ready=(eligible & never_ready).bit_count(),
            roomy=(in_service & has_room).bit_count(),
            free_gpus=sum(free * (nodes & in_service).bit_count() for free, nodes in by_free.items() if free),
            short=(allowed & ~(offering & has_room) & (ok | starting | no_gpus)).bit_count(),
            bystanders=bystanders.bit_count(),
            broken_pool=self._first_pool(broken) if broken else None,
        )

    def _first_pool(self, nodes: NodeSet) -> str | None:
        return min((pool for pool, members in self.by_pool.items() if pool and members & nodes), default=None)
