"""Our own test of a pod against nodes, since the scheduler reports only the first filter that fails.

The engine and `explain` both ask here. A set of nodes is an integer with one bit for each, so a pod is
tested against thousands of nodes at once, and no pod is ever paired with each node.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from operator import and_, or_
from typing import Generic, NamedTuple, Protocol, TypeVar

from whypending.model import packed
from whypending.model.packed import NODE_NAME, Requirement, Taint

_BOUND = re.compile(r"(?:^|,)([^,=:<>]+)([<>])([^,:]*):(\w*)")

NodeSet = int
K = TypeVar("K", bound=Hashable)


class Node(Protocol):
    """A node at one time, or the template of a pool."""

    @property
    def node(self) -> str | None: ...
    @property
    def labels(self) -> str | None: ...
    @property
    def taints(self) -> str | None: ...
    @property
    def resources(self) -> str | None: ...
    @property
    def health(self) -> str: ...
    @property
    def expects_gpus(self) -> bool | None: ...
    # The GPUs that the machine has, advertised or not. 0 or null if that is not known.
    @property
    def size(self) -> int | None: ...


N = TypeVar("N", bound=Node)


class Shape(NamedTuple):
    """A pod's placement constraints. Pods of the same shape can use the same nodes."""

    selector: str | None = ""
    affinity: str | None = ""
    tolerations: str | None = ""
    gpus: int = 0
    gpu_resource: str | None = None


def untolerated(taints: str | None, tolerations: str | None) -> list[Taint]:
    """The taints that keep a pod off. An empty key or effect in a toleration matches every one."""
    allowed = set(packed.items(tolerations))
    return [
        taint
        for taint in packed.taints(taints)
        if taint.effect != "PreferNoSchedule"
        and allowed.isdisjoint(
            f"{what}:{when}"
            for what in (f"{taint.key}={taint.value}", taint.key, "")
            for when in (taint.effect, "")
        )
        and not any(_is_within(taint, *bound) for bound in _BOUND.findall(tolerations or ""))
    ]


def _is_within(taint: Taint, key: str, sign: str, bound: str, effect: str) -> bool:
    demand = Requirement(key, "Gt" if sign == ">" else "Lt", (bound,))
    return key == taint.key and effect in (taint.effect, "") and meets(taint.value, demand)


def meets(value: str | None, demand: Requirement) -> bool:
    """Whether a label with this value, or the lack of the label, meets the demand."""
    match demand.operator:
        case "In" | "NotIn":
            return (value in demand.values) == (demand.operator == "In")
        case "Exists" | "DoesNotExist":
            return (value is not None) == (demand.operator == "Exists")
    try:
        excess = int(value or "") - int(demand.values[0])
    except ValueError:
        return False
    return {"Gt": excess > 0, "Lt": excess < 0}.get(demand.operator, False)


def places(chosen: NodeSet) -> Iterator[int]:
    """The index of each node in the set, in ascending order."""
    while chosen:
        lowest = chosen & -chosen
        yield lowest.bit_length() - 1
        chosen ^= lowest


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


def once_tolerated(
    by_added_taints: Mapping[tuple[str | None, str | None], NodeSet], tolerations: str | None
) -> NodeSet:
    """The nodes that the pod would tolerate without the taints that were added after they were in service.

    `by_added_taints` groups the nodes by all their taints and by the added ones.
    """
    return union(
        nodes
        for (taints, added), nodes in by_added_taints.items()
        if set(untolerated(taints, tolerations)) <= set(packed.taints(added))
    )


class NodeIndex(Generic[N]):
    """Answers which of these nodes a pod selects, tolerates, and finds its GPUs on."""

    def __init__(self, nodes: Sequence[N]) -> None:
        self.nodes = nodes
        self.all: NodeSet = (1 << len(nodes)) - 1
        # Lists of node indexes, not bit sets: a label such as the hostname would need a bit set for every
        # node.
        self._by_label: dict[str, dict[str, list[int]]] = {}
        self.test = lru_cache(maxsize=256)(self._test)

    def members(self, chosen: NodeSet) -> list[N]:
        return [self.nodes[place] for place in places(chosen)]

    def where(self, test: Callable[[N], object]) -> NodeSet:
        return self.set_of(place for place, node in enumerate(self.nodes) if test(node))

    def grouped(self, key: Callable[[N], K]) -> dict[K, NodeSet]:
        """The set of nodes for each value of `key`.

        It builds a bit set per value, so use it only for few values.
        """
        groups = defaultdict(list)
        for place, node in enumerate(self.nodes):
            groups[key(node)].append(place)
        return {value: self.set_of(members) for value, members in groups.items()}

    def set_of(self, members: Iterable[int]) -> NodeSet:
        bits = bytearray(len(self.nodes) // 8 + 1)
        for place in members:
            bits[place >> 3] |= 1 << (place & 7)
        return int.from_bytes(bits, "little")

    def selected(self, selector: str | None, affinity: str | None) -> NodeSet:
        """The nodes that match a selector and an affinity.

        An affinity that is not on record rules no node out.
        """
        terms = packed.affinity_terms(affinity)
        by_affinity = union(map(self._meeting_all, filter(None, terms))) if terms else self.all
        return self._meeting_all(packed.selector_demands(selector)) & by_affinity

    def meeting(self, demand: Requirement) -> NodeSet:
        by_value = self._values_of(demand.key)
        is_listed = demand.operator in ("In", "NotIn")
        # For In and NotIn, check only the listed values instead of every value in the cluster.
        values = demand.values if is_listed else by_value
        unlabelled_meets = meets(None, demand)
        differing = (value for value in values if meets(value, demand) != unlabelled_meets)
        found = self.set_of(place for value in differing for place in by_value.get(value, ()))
        return self.all ^ found if unlabelled_meets else found

    def with_names(self, names: Iterable[str]) -> NodeSet:
        return self.meeting(Requirement(NODE_NAME, "In", tuple(names)))

    def tolerated(self, tolerations: str | None) -> NodeSet:
        return union(
            nodes for taints, nodes in self._by_taints.items() if not untolerated(taints, tolerations)
        )

    def offering(self, gpu_resource: str | None, gpus: int | None = 0) -> NodeSet:
        """The nodes that have, or should have, this many of the accelerator. They may not be free."""
        if gpu_resource is None:
            return self.all
        return union(
            nodes
            for (resources, is_awaited, size), nodes in self._by_gpus.items()
            if (is_awaited or packed.pairs(resources).get(gpu_resource, "0") != "0")
            and (not size or size >= (gpus or 0))
        )

    def suiting(self, shape: Shape) -> NodeSet:
        """The nodes that the pod selects, whose taints it tolerates, and that offer its GPUs."""
        return reduce(and_, self.test(shape))

    def _test(self, shape: Shape) -> tuple[NodeSet, NodeSet, NodeSet]:
        """The nodes that the pod selects, that it tolerates, and that offer its GPUs."""
        selected = self.selected(shape.selector, shape.affinity)
        return selected, self.tolerated(shape.tolerations), self.offering(shape.gpu_resource, shape.gpus)

    def _meeting_all(self, demands: Iterable[Requirement]) -> NodeSet:
        return reduce(and_, map(self.meeting, demands), self.all)

    def _values_of(self, key: str) -> dict[str, list[int]]:
        if key not in self._by_label:
            by_value = self._by_label[key] = {}
            for place, node in enumerate(self.nodes):
                value = node.node if key == NODE_NAME else packed.value_of(node.labels, key)
                if value is not None:
                    by_value.setdefault(value, []).append(place)
        return self._by_label[key]

    @cached_property
    def _by_taints(self) -> dict[str | None, NodeSet]:
        return self.grouped(lambda node: node.taints)

    @cached_property
    def _by_gpus(self) -> dict[tuple[str | None, bool, int | None], NodeSet]:
        return self.grouped(lambda n: (n.resources, bool(n.expects_gpus) and n.health != "ok", n.size))
