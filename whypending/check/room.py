"""Whether a cluster has room for all of a workload's pods: now, once pools have grown, or ever."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from whypending.analytics.cluster.fit import NodeSet, places, union, untolerated
from whypending.check import growth
from whypending.check.growth import Growth
from whypending.check.manifests import PodSet, Workload
from whypending.check.packing import Machine, Neighbour, Packing, pack
from whypending.explain.load.rows import NodeState
from whypending.model import packed
from whypending.present.clusters import Cluster
from whypending.present.rows import Labelled, Resident


class Room:
    """The room for one workload.

    If it already exists it is taken to be replaced, so its current pods take no room.
    """

    def __init__(self, cluster: Cluster, workload: Workload, pod_sets: Sequence[PodSet]) -> None:
        self.cluster, self.workload, self.pod_sets, self.nodes = cluster, workload, pod_sets, cluster.nodes
        self.own = (workload.namespace, workload.name)
        self.priority = pod_sets[0].pod.priority or 0
        self.selected = [self._selected(each) for each in pod_sets]
        self.growths = growth.of_pools(cluster, pod_sets)

    def in_service(self, pod_set: PodSet) -> NodeSet:
        """The nodes that the scheduler would go on to test for room, if the pod selects them."""
        nodes, tolerations = self.nodes, pod_set.pod.tolerations
        healthy = nodes.having("health", "ok") | nodes.having("health", "no_gpus")
        by_taints = nodes.by("lifecycle_taints").items()
        waived = union(
            alike for taints, alike in by_taints if taints and not untolerated(taints, tolerations)
        )
        return (healthy | waived) & nodes.tolerated(tolerations)

    def meant_for(self, number: int) -> NodeSet:
        """The nodes that a pod set could use if they were all healthy and had no temporary taints."""
        return self.selected[number] & self.nodes.once_tolerated(self.pod_sets[number].pod.tolerations)

    @cached_property
    def now(self) -> tuple[Packing, list[Machine]]:
        """The packing onto the nodes as they are now, and the machines with the room that it leaves."""
        machines = self.machines(self.in_service)
        return self._pack(machines), machines

    def with_new_nodes(self, growths: Sequence[Growth]) -> Packing:
        """The packing once these groups have grown.

        Starting nodes count too, except in pools that `growths` leaves out.
        """
        left_out = {each.pool for each in self.growths} - {each.pool for each in growths}

        def is_coming(node: NodeState) -> bool:
            return node.health == "starting" and node.node_pool not in left_out

        coming = self.nodes.with_names([each.node for each in self.nodes.nodes if is_coming(each)])

        def soon(pod_set: PodSet) -> NodeSet:
            return self.in_service(pod_set) | coming & self.nodes.tolerated(pod_set.pod.tolerations)

        machines = self.machines(soon, is_whole=is_coming)
        return self._pack([*machines, *(machine for each in growths for machine in each.new_nodes())])

    def by_preempting(self) -> Packing:
        return self._pack(self.machines(self.in_service, lambda it: it.priority >= self.priority))

    @cached_property
    def at_best(self) -> Packing:
        """The packing with every node healthy and empty, and every pool at its maximum."""
        meant = {id(each): self.meant_for(number) for number, each in enumerate(self.pod_sets)}
        machines = self.machines(lambda it: meant[id(it)], lambda it: it.is_daemon, lambda _: True)
        redrawn = {each.pool for each in self.growths if each.picks_machines and each.takes}
        new = [machine for each in self.growths for machine in each.new_nodes(from_empty=True)]
        # Assume that other pods have gone, except those that its pod affinity needs.
        wanted = [
            selector
            for each in self.pod_sets
            for sort, _, selector in packed.topology_rules(each.pod.topology_rules)
            if sort == "affinity"
        ]
        friends = [it._replace(rules=None) for it in self._neighbours(machines) if it.is_picked_by(wanted)]
        kept = [each for each in machines if each.pool not in redrawn or friends]
        return pack(self.pod_sets, [*kept, *new], friends)

    def machines(
        self,
        usable: Callable[[PodSet], NodeSet],
        stays: Callable[[Resident], bool] = lambda _: True,
        is_whole: Callable[[NodeState], bool] = lambda _: False,
    ) -> list[Machine]:
        """The nodes as machines to pack.

        `stays` picks the pods that keep their room. A node that `is_whole` counts with all its GPUs, even
        those that it does not advertise.
        """
        takes, selected_by = defaultdict(set), defaultdict(set)
        for number, each in enumerate(self.pod_sets):
            for place in places(self.selected[number]):
                selected_by[place].add(number)
            for place in places(self.selected[number] & usable(each)):
                takes[place].add(number)
        found = []
        for place in range(len(self.nodes.nodes)) if self._has_rules else sorted(selected_by):
            node = self.nodes.nodes[place]
            found.append(machine := self.machine(node, stays, is_whole=is_whole(node)))
            machine.takes, machine.selected_by = frozenset(takes[place]), frozenset(selected_by[place])
        return found

    def machine(
        self, node: NodeState, stays: Callable[[Resident], bool] = lambda _: True, *, is_whole: bool = False
    ) -> Machine:
        free, largest = growth.room_of(node.cpu, node.memory, node.resources), self.pod_sets[0].pod
        is_awaited = node.expects_gpus and not node.gpus
        if is_whole and largest.gpus and (is_awaited or free.get(largest.gpu_resource or "")):
            free[largest.gpu_resource or ""] = node.size or largest.gpus
        machine = Machine(
            node.node, node.node_pool, packed.pairs(node.labels) if self._has_rules else {}, free
        )
        for resident in filter(stays, self._residents.get(node.node, ())):
            _settle(resident, machine)
        return machine

    def _pack(self, machines: Sequence[Machine]) -> Packing:
        return pack(self.pod_sets, machines, self._neighbours(machines))

    def _selected(self, pod_set: PodSet) -> NodeSet:
        pod = pod_set.pod
        named = self.nodes.with_names([pod.node]) if pod.node else self.nodes.all
        return self.nodes.selected(pod.selector, pod.affinity) & named

    @cached_property
    def _residents(self) -> dict[str, list[Resident]]:
        found = defaultdict(list)
        for each in self.cluster.residents:
            has_the_room = not each.is_nominated or each.priority >= self.priority
            if has_the_room and (each.namespace, each.workload) != self.own:
                found[each.node].append(each)
        return found

    @cached_property
    def _labelled(self) -> list[Labelled]:
        others = self.cluster.rows(Labelled, self.workload.namespace)
        return [each for each in others if each.workload != self.workload.name]

    @cached_property
    def _has_rules(self) -> bool:
        own = (each.pod.topology_rules for each in self.pod_sets)
        return any(own) or any("anti-affinity" in (each.topology_rules or "") for each in self._labelled)

    def _neighbours(self, machines: Sequence[Machine]) -> list[Neighbour]:
        by_name = {each.name: each for each in machines} if self._has_rules else {}
        placed = (each for each in self._labelled if each.node in by_name)
        return [Neighbour(by_name[each.node], each.labels, each.topology_rules) for each in placed]


def _settle(resident: Resident, machine: Machine) -> None:
    used = {name: amount * resident.pods for name, amount in packed.amounts(resident.resources).items()}
    if resident.gpu_resource:
        # GPUs from a DRA claim are not listed in `resources`.
        used.setdefault(resident.gpu_resource, resident.gpus)
    for name, amount in {
        **used,
        "cpu": resident.cpu,
        "memory": resident.memory,
        "pods": resident.pods,
    }.items():
        machine.free[name] = machine.free.get(name, 0) - amount
    machine.ports.update(packed.items(resident.host_ports))
