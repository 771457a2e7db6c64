"""The nodes that autoscalers could add for a workload, and what would stop them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

from whypending.analytics.cluster import machines
from whypending.analytics.cluster.fit import Shape
from whypending.analytics.cluster.pool_fit import PoolFit, Size, fit_of
from whypending.analytics.cluster.templates import Template
from whypending.analytics.config import BACKOFF, EXPENDABLE_BELOW
from whypending.analytics.diagnose.options import CLASS_OF_STATE
from whypending.check.manifests import MAX_PODS, PodSet
from whypending.check.packing import Machine
from whypending.explain import wording
from whypending.model import packed
from whypending.model.providers import INSTANCE_TYPE_LABELS, KARPENTER_POOL_LABELS, PROVIDERS
from whypending.model.records import AUTOSCALER_STATUS
from whypending.present.clusters import Cluster
from whypending.present.pools import Group, Pool
from whypending.present.rows import AutoscalerState, FailedScaleUp, OpenFault


class Hindrance(NamedTuple):
    failure_class: str
    summary: str


class Growth:
    """How one node group of a pool could grow for a workload."""

    def __init__(self, cluster: Cluster, pool: Pool, group: Group, pod_sets: Sequence[PodSet]) -> None:
        self.pool, self._cluster, self._group, self._pod_sets = pool.name, cluster, group, pod_sets
        self._templates, self.group_name = pool.templates, group.template.pool
        self.fits = [fit_in(cluster, pool, each) for each in pod_sets]
        # A declared pool with no maximum is Karpenter's, whose machines are chosen to suit the pods.
        self.picks_machines = group.template.source == "declaration" and group.max_size is None
        sample = next((each for each in pool.templates if each.source == "node"), None)
        self._sample = None if self.picks_machines else sample
        size = cluster.nodes.having("node_pool", pool.name).bit_count() if group.size is None else group.size
        self.headroom = None if group.max_size is None else max(group.max_size - size, 0)

    @property
    def takes(self) -> frozenset[int]:
        """The indexes of the pod sets that this group is known to suit. Its machine size may be unknown."""
        is_suited = (it.fits or (it.fits is None and it.selected and it.tolerated) for it in self.fits)
        return frozenset(number for number, suits in enumerate(is_suited) if suits)

    @property
    def is_exact(self) -> bool:
        """Whether it is known how many pods a new node holds. If not, each is counted as holding one."""
        return self._sample is not None or self.picks_machines or self.headroom == 0 or bool(self._gpus())

    def pods(self, requests: Mapping[str, float]) -> int | None:
        """How many such pods its new nodes would take. None if there is no known bound."""
        pods = sum(
            each.room(requests, MAX_PODS) for each in self.new_nodes(most=1 if self._sample else MAX_PODS)
        )
        if self._sample:
            return None if self.headroom is None else pods * self.headroom
        return None if pods >= MAX_PODS else pods

    def new_nodes(self, *, from_empty: bool = False, most: int | None = None) -> list[Machine]:
        most = most or sum(each.count for each in self._pod_sets)
        nodes = most if self.headroom is None else min(self.headroom, most)
        if self._sample:
            return [
                Machine(f"new {id(self)} {number}", self.pool, None, offers(self._sample), self.takes)
                for number in range(nodes)
            ]
        each_takes = max((self._gpus() or 0) // (self._pod_sets[0].pod.gpus or inf), 1)
        budget = self._within_limits(from_empty)
        pods = min(nodes, budget.pop("nodes", inf)) * each_takes
        return [Machine(None, self.pool, None, {**budget, "pods": pods}, self.takes, otherwise=inf)]

    def hindrance(self) -> Hindrance | None:
        """Why the group would not grow now, even though it is below its maximum."""
        template, name = self._group.template, f"Pool {self.pool}"
        is_by_status = template.source != "declaration"
        faults = self._cluster.rows(OpenFault)
        is_stopped = is_by_status and not all(each.is_at_work for each in self._cluster.rows(AutoscalerState))
        if is_stopped or any(each.cause == "autoscaler_unavailable" for each in faults):
            return Hindrance(
                "autoscaler_unavailable", f"{name} could grow, and the autoscaler is not at work."
            )
        if is_by_status and (self._pod_sets[0].pod.priority or 0) < EXPENDABLE_BELOW:
            return Hindrance("expendable_priority", f"{name} does not grow for pods of so low a priority.")
        for fault in faults:
            # A Karpenter limit that stopped a larger pod may still leave room for this one.
            is_general = not (self.picks_machines and fault.cause == CLASS_OF_STATE["at_maximum"])
            names = {fault.node_pool, wording.group_name(fault.subject or "")}
            if is_general and not fault.namespace and names & {self.pool, self.group_name}:
                return Hindrance(fault.cause, f"Pods that wait for pool {self.pool} now have {fault.cause}.")
        for failed in failures_of(self._cluster, {self.pool, self.group_name}):
            if failed.is_latest and (
                self._cluster.clock - failed.last_at < BACKOFF or template.state == "backoff"
            ):
                return Hindrance(
                    failed.failure_class, f"{name} last failed to grow at {wording.moment(failed.last_at)}."
                )
        if template.state in CLASS_OF_STATE and template.state != "at_maximum":
            said = wording.says(" It says", template.message) or ""
            state = "in backoff" if template.state == "backoff" else "not ready"
            return Hindrance(CLASS_OF_STATE[template.state], f"{name} is {state}.{said}")
        return None

    def _gpus(self) -> int | None:
        labels = (it.labels for it in self._templates)
        types = [found for it in labels if (found := packed.value_of(it, INSTANCE_TYPE_LABELS[0]))]
        return machines.most_gpus(types[:1])

    def _within_limits(self, from_empty: bool) -> dict[str, float]:
        template, used = self._group.template, Counter[str]()
        if template.limits and not from_empty:
            for claim in self._cluster.objects("NodeClaim"):
                if packed.value_of(claim.labels, KARPENTER_POOL_LABELS[0]) == self.pool:
                    used.update(packed.numbers(claim.capacity) | {"nodes": 1})
        reported = {} if from_empty else packed.numbers(template.usage)
        limits = packed.numbers(template.limits).items()
        return {name: max(limit - max(used[name], reported.get(name, 0)), 0) for name, limit in limits}


def fit_in(cluster: Cluster, pool: Pool, pod_set: PodSet) -> PoolFit:
    shape, size = pod_set.shape, Size(pod_set.pod.cpu, pod_set.pod.memory)
    fit = fit_of(shape, size, pool.templates)
    if fit.selected is None and not _could_select(cluster, pool, shape):
        return fit._replace(fits=False, selected=False)
    return fit


def _could_select(cluster: Cluster, pool: Pool, shape: Shape) -> bool:
    """Whether the pod's selector could match a pool whose labels are not fully known.

    It cannot if it uses another cloud's labels. If the pool has only nodes that never became usable, their
    labels decide.
    """
    foreign = [it.label_mark for it in PROVIDERS.values() if cluster.provider not in (it.id, "other")]
    if any(re.match(mark, key) for mark in foreign for key in packed.pairs(shape.selector)):
        return False
    own = cluster.nodes.having("node_pool", pool.name)
    is_known = any(each.source in ("node", "declaration") for each in pool.templates)
    return is_known or not own or bool(own & cluster.nodes.selected(shape.selector, shape.affinity))


def offers(node: Template) -> dict[str, float]:
    return room_of(node.cpu, node.memory, node.resources)


def room_of(cpu: float | None, memory: int | None, resources: str | None) -> dict[str, float]:
    """A node's capacity.

    Every node has CPU, memory, pod slots and storage, so one missing from the record counts as unlimited.
    """
    usual = {"cpu": cpu or inf, "memory": memory or inf, "pods": inf, "ephemeral-storage": inf}
    return usual | packed.amounts(resources)


def failures_of(cluster: Cluster, names: set[str | None]) -> list[FailedScaleUp]:
    return [each for each in cluster.rows(FailedScaleUp) if each.pool in names]


def of_pools(cluster: Cluster, pod_sets: Sequence[PodSet]) -> list[Growth]:
    """The groups that at least one pod set may fit. A pod with `nodeName` cannot use a new node."""
    found = (Growth(cluster, pool, group, pod_sets) for pool in cluster.pools for group in pool.groups)
    return [
        each
        for each in found
        if any(fit.fits is not False and not it.pod.node for fit, it in zip(each.fits, pod_sets, strict=True))
    ]


def doubts(cluster: Cluster, growths: Sequence[Growth], pod_set: PodSet, number: int) -> Iterator[str]:
    """Why there may be more room for these pods than was counted."""
    open_to_it = [each for each in growths if each.fits[number].fits is not False and each.headroom != 0]
    if names := [each.pool for each in open_to_it if number not in each.takes]:
        yield f"Not all the labels, taints and sizes of {wording.named('pool', names, 3)} are on record."
    if names := [each.pool for each in open_to_it if number in each.takes and not each.is_exact]:
        yield f"How many pods a new node of {wording.named('pool', names, 3)} takes is not on record."
    if not cluster.has(AUTOSCALER_STATUS):
        empty = [it for it in cluster.pools if not (it.groups or cluster.nodes.having("node_pool", it.name))]
        if names := [
            it.name for it in empty if it.templates[0].source == "node" and fit_in(cluster, it, pod_set).fits
        ]:
            yield f"Whether {wording.named('pool', names, 3)}, now at zero, can grow is not on record."
