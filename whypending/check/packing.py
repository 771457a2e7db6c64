"""Places a workload's pods as the scheduler's filters would allow, and says what stops the rest."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import floor, inf
from typing import NamedTuple

from whypending.analytics.cluster.fit import meets
from whypending.check.manifests import PodSet
from whypending.model import packed

_HOSTNAME = "kubernetes.io/hostname"
# Allows for rounding errors: floats do not hold millicores exactly.
_ROUNDING = 1e-6


@dataclass(eq=False)
class Machine:
    """A node, or one that a pool could add."""

    # None if it stands for all the new nodes of a pool whose machine size is not known.
    name: str | None
    pool: str | None
    # None for a new node, which could be in any zone.
    labels: Mapping[str, str] | None
    free: dict[str, float]
    # The indexes of the pod sets that select and tolerate it.
    takes: frozenset[int] = frozenset()
    # The indexes of the pod sets that select it. It counts in their topology spread even if they cannot use
    # it.
    selected_by: frozenset[int] = frozenset()
    # The free amount of any resource that is not in `free`.
    otherwise: float = 0
    ports: set[str] = field(default_factory=set)

    def lacks(self, requests: Mapping[str, float]) -> list[str]:
        return [
            it for it, amount in requests.items() if self.free.get(it, self.otherwise) + _ROUNDING < amount
        ]

    def room(self, requests: Mapping[str, float], most: int) -> int:
        shares = ((self.free.get(it, self.otherwise) + _ROUNDING) / amount for it, amount in requests.items())
        return max(floor(min(most, *shares)), 0)

    def domain(self, key: str) -> str | None:
        if self.labels is None:
            return self.name if key == _HOSTNAME else None
        return self.labels.get(key)


class Neighbour(NamedTuple):
    """A pod in the workload's namespace."""

    machine: Machine
    labels: str | None
    rules: str | None

    def is_picked_by(self, selectors: Iterable[str]) -> bool:
        return any(_picks(each, self.labels) for each in selectors)


class Packing(NamedTuple):
    # For each pod set, how many of its pods each machine took.
    placed: list[Counter[Machine]]
    # The index of the first pod set that did not fit entirely. `obstacles` counts the machines that each
    # resource or class ruled out for it.
    stuck: int | None
    obstacles: Counter[str]

    @property
    def pods(self) -> int:
        return sum(each.total() for each in self.placed)


def pack(pod_sets: Sequence[PodSet], machines: Sequence[Machine], neighbours: Iterable[Neighbour]) -> Packing:
    """Places the pods, filling earlier machines first. It reduces each machine's `free` in place."""
    placed, stuck, obstacles, around = [], None, Counter[str](), list(neighbours)
    for number, pod_set in enumerate(pod_sets):
        filler = _Filler(pod_set, number, machines, around)
        placed.append(filler.fill())
        around += [
            Neighbour(it, pod_set.pod.labels, pod_set.pod.topology_rules) for it in placed[-1].elements()
        ]
        if stuck is None and placed[-1].total() < pod_set.count:
            stuck, obstacles = number, filler.obstacles()
    return Packing(placed, stuck, obstacles)


def _picks(selector: str, labels: str | None) -> bool:
    return all(meets(packed.value_of(labels, it.key), it) for it in packed.label_selector(selector))


class _Rule:
    """A required pod affinity, anti-affinity or topology spread, with the count of matching pods in each
    domain."""

    def __init__(self, sort: str, key: str, hosts: Iterable[Machine], picks_own: bool) -> None:
        self.sort, self.key, self.picks_own = sort, key, picks_own
        self.counts = Counter(domain for each in hosts if (domain := each.domain(key)) is not None)
        # The most pods that a spread allows in one domain.
        self.most = inf

    def allows(self, machine: Machine) -> bool:
        if (domain := machine.domain(self.key)) is None:
            return self.sort == "anti-affinity" or machine.labels is None
        if self.sort == "affinity":
            # As in the scheduler, the first of a group of pods with affinity for each other may go anywhere.
            return domain in self.counts or (self.picks_own and not self.counts)
        if self.sort == "spread":
            return self.counts[domain] + self.picks_own <= self.most
        return domain not in self.counts


class _Filler:
    def __init__(
        self, pod_set: PodSet, number: int, machines: Sequence[Machine], around: Sequence[Neighbour]
    ) -> None:
        self._set, self._requests, pod = pod_set, pod_set.requests, pod_set.pod
        self._ports = set(packed.items(pod.host_ports))
        self._machines = [each for each in machines if number in each.takes]
        self._counted = {each for each in machines if number in each.selected_by}
        self._rules = [
            _Rule(
                sort,
                key,
                (
                    it.machine
                    for it in around
                    if _picks(selector, it.labels) and (sort != "spread" or it.machine in self._counted)
                ),
                _picks(selector, pod.labels),
            )
            for sort, key, selector in packed.topology_rules(pod.topology_rules)
        ]
        shunning: dict[str, list[Machine]] = {}
        for each in around:
            for sort, key, selector in packed.topology_rules(each.rules):
                if sort == "anti-affinity" and selector and _picks(selector, pod.labels):
                    shunning.setdefault(key, []).append(each.machine)
        self._rules += [_Rule("anti-affinity", key, hosts, False) for key, hosts in shunning.items()]

    def fill(self) -> Counter[Machine]:
        placed, left = Counter[Machine](), self._set.count
        # With host ports or rules that match its own pods, each placement affects the next, so place one at a
        # time.
        at_once = 1 if self._ports or any(rule.picks_own for rule in self._rules) else left
        roomy = self._machines
        while left and (roomy := [each for each in roomy if each.room(self._requests, 1)]):
            before = left
            self._even_out()
            for machine in roomy:
                while left and not self._stops(machine):
                    pods = machine.room(self._requests, min(left, at_once))
                    self._take(machine, pods)
                    placed[machine] += pods
                    left -= pods
            if left == before:
                break
        return placed

    def obstacles(self) -> Counter[str]:
        self._even_out()
        return Counter(each for machine in self._machines for each in self._stops(machine))

    def _even_out(self) -> None:
        for rule in self._rules:
            if rule.sort == "spread":
                domains = {each.domain(rule.key) for each in self._counted} - {None}
                least = min((rule.counts[each or ""] for each in domains), default=0)
                rule.most = least + self._set.max_skews.get(rule.key, 1)

    def _stops(self, machine: Machine) -> list[str]:
        """Why the machine cannot take a pod: the first filter that fails, in the scheduler's order."""
        if self._ports & machine.ports:
            return ["host_port_conflict"]
        if short := machine.lacks(self._requests):
            return short
        broken = {rule.sort for rule in self._rules if not rule.allows(machine)}
        return ["topology_spread"] if "spread" in broken else ["pod_affinity_conflict"] if broken else []

    def _take(self, machine: Machine, pods: int) -> None:
        for name, amount in self._requests.items():
            machine.free[name] = machine.free.get(name, machine.otherwise) - amount * pods
        if machine.name:
            machine.ports |= self._ports
        for rule in self._rules:
            if rule.picks_own and (domain := machine.domain(rule.key)) is not None:
                rule.counts[domain] += pods
