"""A cluster's nodes at one moment, with the pods that run on them.

Every answer is worked out on sets of nodes, so that it stays fast with many pod shapes and many nodes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

from whypending.analytics.cluster.fit import NodeIndex, NodeSet, once_tolerated, places
from whypending.explain import wording
from whypending.explain.load.rows import Needs, NodeState, Tenant
from whypending.model import packed

# Sets of nodes by an amount that they have, the largest amount first.
Amounts = Mapping[float, NodeSet]


class Nodes(NodeIndex[NodeState]):
    def __init__(self, nodes: Sequence[NodeState], tenants: Callable[[], Sequence[Tenant]]) -> None:
        super().__init__(nodes)
        self.tenants = tenants
        self.by = cache(lambda field: self.grouped(attrgetter(field)))
        self.amounts = cache(self._amounts)
        self.label_values = cache(self._label_values)

    def can_test(self, needs: Needs) -> bool:
        """Whether both the nodes and the pod's own spec are on record."""
        return bool(self.all) and needs.tolerations is not None

    def selected_by(self, needs: Needs) -> NodeSet:
        return self.selected(needs.selector, needs.affinity) if self.can_test(needs) else 0

    def taken_away(self, needs: Needs) -> NodeSet:
        """The nodes that would suit the pod, but for a taint that was added after they were in service."""
        suitable = self.selected_by(needs) & self.offering(needs.gpu_resource)
        return suitable & ~self.having("added_taints", "") & ~self.tolerated(needs.tolerations)

    def once_tolerated(self, tolerations: str | None) -> NodeSet:
        return once_tolerated(self._by_added_taints, tolerations)

    def wanted(
        self, selector: str | None, affinity: str | None, tolerations: str | None, gpu_resource: str | None
    ) -> NodeSet:
        """The nodes that a pending pod is meant for, whether or not they are in service."""
        if tolerations is None:
            return 0
        suitable = self.selected(selector, affinity) & self.offering(gpu_resource)
        return suitable & self.once_tolerated(tolerations) or suitable

    def pools(self, chosen: NodeSet) -> set[str]:
        """The pools of these nodes. Nodes with no pool count as the pool ""."""
        return {pool or "" for pool, members in self.by("node_pool").items() if members & chosen}

    def usable(self, needs: Needs, health: str | None = None) -> NodeSet:
        """The nodes that the pod selects and tolerates and that have its sort of accelerator."""
        allowed = self.selected_by(needs) & self.tolerated(needs.tolerations)
        return (
            allowed
            & self.offering(needs.gpu_resource)
            & (self.having("health", health) if health else self.all)
        )

    def having(self, field: str, value: object) -> NodeSet:
        return self.by(field).get(value, 0)

    def distinct(self, field: str, chosen: NodeSet) -> list[Any]:
        return [value for value, nodes in self.by(field).items() if value and nodes & chosen]

    def names(self, chosen: NodeSet) -> Iterator[str]:
        return (self.nodes[place].node for place in places(chosen))

    def named(self, chosen: NodeSet) -> str:
        return wording.named("node", self.names(chosen), 3, chosen.bit_count())

    def ranked(self, amounts: Amounts, chosen: NodeSet) -> Iterator[tuple[str, float]]:
        return ((name, amount) for amount, nodes in amounts.items() for name in self.names(nodes & chosen))

    def holders(self, chosen: NodeSet) -> Counter[tuple[str | None, str]]:
        """The GPUs that each namespace and workload holds on these nodes."""
        held: Counter[tuple[str | None, str]] = Counter()
        for (namespace, workload, gpus), nodes in self._by_holder.items():
            if common := nodes & chosen:
                held[namespace, workload] += gpus * common.bit_count()
        return held

    @cached_property
    def label_keys(self) -> list[str]:
        return sorted({key for node in self.nodes for key in packed.pairs(node.labels)})

    def _amounts(self, resource: str, *, free: bool = False) -> Amounts:
        used: dict[str, float] = defaultdict(float)
        for tenant in self.tenants() if free else ():
            used[tenant.node] += getattr(tenant, resource)
        found = self.grouped(lambda node: max((getattr(node, resource) or 0) - used[node.node], 0))
        return dict(sorted(found.items(), reverse=True))

    def _label_values(self, key: str, chosen: NodeSet) -> list[str]:
        return sorted({value for node in self.members(chosen) if (value := label(node, key)) is not None})

    @cached_property
    def _by_added_taints(self) -> dict[tuple[str | None, str | None], NodeSet]:
        return self.grouped(lambda node: (node.taints, node.added_taints))

    @cached_property
    def _by_holder(self) -> dict[tuple[str | None, str, int], NodeSet]:
        found: dict[tuple[str | None, str, int], NodeSet] = defaultdict(int)
        for tenant in self.tenants():
            if tenant.gpus:
                found[tenant.namespace, tenant.workload or "", tenant.gpus] |= self.having(
                    "node", tenant.node
                )
        return found


def label(node: NodeState, key: str) -> str | None:
    return node.node if key == packed.NODE_NAME else packed.value_of(node.labels, key)


def total(amounts: Amounts, chosen: NodeSet) -> float:
    return sum(amount * (nodes & chosen).bit_count() for amount, nodes in amounts.items())
