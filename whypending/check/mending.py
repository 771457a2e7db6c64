"""Lists every change that a pod needs to run in each pool, and picks the pool that it was probably meant
for."""

from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import NamedTuple

from whypending.analytics.cluster.fit import NodeSet, Shape, untolerated
from whypending.analytics.cluster.pool_fit import is_selected
from whypending.check import growth
from whypending.check.forecasts import Blocker
from whypending.check.manifests import PodSet
from whypending.check.room import Room
from whypending.explain import wording
from whypending.explain.advice.details import capacity, placement, taints
from whypending.model import packed
from whypending.model.packed import NODE_NAME, Requirement
from whypending.present.pools import Pool

# About this share of a node's capacity is left after its DaemonSets.
_LEFT_BY_DAEMONS = 0.9
_SLIP, _OTHER_LABEL = 1, 10


class Need(NamedTuple):
    # A few words, for a table.
    brief: str
    blocker: Blocker
    # How strongly it suggests that the pod was meant for another pool. The parts, weightiest first: a label,
    # the GPUs, a reserved taint, any taint.
    distance: tuple[int, int, int, int] = (0, 0, 0, 0)
    # A resource of which the pod must request less, and the most that it could request.
    lowered: tuple[str, float] | None = None


class Candidate(NamedTuple):
    """Similar nodes of one pool, or a pool that has no nodes."""

    pool: str | None
    nodes: NodeSet
    needs: list[Need]
    has_gpus: bool
    # False if the pool is only partly known, so that `needs` may be incomplete.
    is_known: bool = True

    @property
    def distance(self) -> list[int]:
        return [sum(need.distance[place] for need in self.needs) for place in range(4)]

    @property
    def shows_a_slip(self) -> bool:
        """Whether the pod is clearly meant for these nodes, but has a misspelt label or lacks a
        toleration."""
        label, gpus, is_reserved, taints = self.distance
        return label < _OTHER_LABEL and gpus < 2 and not is_reserved and bool(label or taints)


def candidates(room: Room, pod_set: PodSet) -> list[Candidate]:
    """Every place where the pod might run, those that need the smallest changes first."""
    nodes = room.nodes
    sorts = nodes.grouped(lambda it: (it.node_pool, _own_taints(it.taints, it.added_taints), it.size, it.cpu))
    found = [_of_nodes(room, pod_set, pool, own, alike) for (pool, own, *_), alike in sorts.items()]
    empty = (each for each in room.cluster.pools if not nodes.having("node_pool", each.name))
    found += filter(None, (_of_an_empty_pool(room, pod_set, each) for each in empty))
    wants_gpus = bool(pod_set.pod.gpu_resource)
    return sorted(
        found, key=lambda it: (it.distance, it.has_gpus != wants_gpus, len(it.needs), it.pool or "")
    )


def nearest(room: Room, pod_set: PodSet) -> list[Candidate]:
    """The candidate that the pod is most likely meant for, as a list of one.

    Empty if too little is known of any.
    """
    return [each for each in candidates(room, pod_set) if each.is_known or each.needs][:1]


def shortage_class(pod_set: PodSet, resource: str) -> str:
    if resource == pod_set.pod.gpu_resource:
        return "insufficient_gpu"
    return f"insufficient_{resource if resource in ('cpu', 'memory') else 'other'}"


def amount(resource: str, size: float) -> str:
    return "a place for another pod" if resource == "pods" else capacity.amount(resource, size)


def _own_taints(every: str | None, added: str | None) -> str:
    """The taints that the node was created with.

    One added later is probably temporary, so the pod is not told to tolerate it.
    """
    return ",".join(each for each in packed.items(every) if each not in packed.items(added))


def _of_nodes(room: Room, pod_set: PodSet, pool: str | None, own_taints: str, alike: NodeSet) -> Candidate:
    nodes = room.nodes
    where = f"pool {pool}" if pool else f"the pool of {nodes.named(alike)}"

    def unmet(demands: Sequence[Requirement]) -> list[Requirement]:
        left, found = alike, []
        for demand in demands:
            found += [] if left & nodes.meeting(demand) else [demand]
            left = left & nodes.meeting(demand) or left
        return found

    largest = max(nodes.members(alike), key=lambda it: (it.gpus or 0, it.memory or 0))
    offers = growth.room_of(largest.cpu, largest.memory, largest.resources)
    if pod_set.pod.gpus and alike & nodes.offering(resource := pod_set.pod.gpu_resource):
        offers[resource or ""] = largest.size or inf
    needs = [
        *(_of_a_label(it, nodes.label_values(it.key, alike), room, alike) for it in _fewest(pod_set, unmet)),
        *_of_size_and_taints(pod_set, where, offers, own_taints),
    ]
    return Candidate(pool, alike, needs, bool(largest.size))


def _of_an_empty_pool(room: Room, pod_set: PodSet, pool: Pool) -> Candidate | None:
    fit = growth.fit_in(room.cluster, pool, pod_set)
    is_declared = pool.templates[0].source == "declaration"
    if fit.selected is None or not (pool.groups or (is_declared and fit.is_chosen)):
        return None

    def unmet(demands: Sequence[Requirement]) -> list[Requirement]:
        shapes = (Shape(affinity=f"{it.key} {it.operator} {'|'.join(it.values)}") for it in demands)
        return [
            it
            for it, shape in zip(demands, shapes, strict=True)
            if is_selected(shape, pool.templates) is False
        ]

    def values(key: str) -> list[str]:
        return [found for each in pool.templates[:1] if (found := packed.value_of(each.labels, key))]

    where = f"pool {pool.name}"
    sample = next((each for each in pool.templates if each.source == "node"), None)
    is_too_large = False in (fit.has_gpus, fit.has_room)
    offers = growth.offers(sample) if sample and (is_too_large or not is_declared) else None
    needs = [_of_a_label(each, values(each.key), room, 0) for each in _fewest(pod_set, unmet)]
    if not (fit.selected or needs):
        return None
    needs += _of_size_and_taints(pod_set, where, offers, ",".join(fit.untolerated))
    if is_too_large and not offers:
        summary = f"No machine that {where} allows is large enough for {pod_set.title}."
        fix = "Request less, or ask the platform team for larger machines."
        needs.append(
            Need(
                "a smaller pod",
                Blocker("never", "no_matching_node_group", summary, fix),
                (0, 2 * (fit.has_gpus is False), 0, 0),
            )
        )
    if not pool.groups:
        summary, fix = (
            f"Pool {pool.name} has no nodes, and does not autoscale.",
            "Ask the platform team for nodes.",
        )
        needs.append(Need("nodes", Blocker("never", "no_nodes", summary, fix)))
    return Candidate(pool.name, 0, needs, bool(fit.is_gpu_pool), is_known=fit.fits is not None)


def _fewest(
    pod_set: PodSet, unmet: Callable[[Sequence[Requirement]], list[Requirement]]
) -> list[Requirement]:
    """The unmet requirements of the node selector plus the affinity term that has the fewest unmet."""
    pod = pod_set.pod
    always = [
        *packed.selector_demands(pod.selector),
        *[Requirement(NODE_NAME, "In", (pod.node or "",))] * bool(pod.node),
    ]
    return min((unmet([*always, *term]) for term in packed.affinity_terms(pod.affinity) or [[]]), key=len)


def _of_a_label(demand: Requirement, here: list[str], room: Room, alike: NodeSet) -> Need:
    nodes = room.nodes
    anywhere = nodes.label_values(demand.key, nodes.all)
    declared = (packed.value_of(it.templates[0].labels, demand.key) for it in room.cluster.pools if it.groups)
    values = sorted({*anywhere, *filter(None, declared)})
    exists = any(value in demand.values for value in values) and demand.operator == "In"
    slip = None if exists else placement.slip_for(demand, here)
    meant = Requirement(demand.key, "In", (slip,)) if slip else placement.nearest_key(demand, nodes, alike)
    if meant:
        summary, fix = f"No node has {demand}.", f"Did you mean {meant}? Correct the selector or affinity."
        return Need(str(meant), Blocker("never", "node_affinity_mismatch", summary, fix), (_SLIP, 0, 0, 0))
    known = f"The values that exist: {wording.listed(values, 8)}." if values else "None has that key at all."
    summary = f"No node has {demand}{' with the other labels that it asks for' if exists else ''}. {known}"
    fix = f"If {demand} is a mistake, correct it. If it is right, ask the platform team for such nodes."
    return Need(
        "another selector", Blocker("never", "node_affinity_mismatch", summary, fix), (_OTHER_LABEL, 0, 0, 0)
    )


def _of_size_and_taints(
    pod_set: PodSet, where: str, offers: dict[str, float] | None, own_taints: str
) -> Iterator[Need]:
    """Needs of size and taints, in the order in which the engine reports them: GPUs, taints, other
    resources."""
    requests, gpu_resource = pod_set.requests, pod_set.pod.gpu_resource
    short = {it: offers.get(it, 0) for it in requests if offers.get(it, 0) < requests[it]} if offers else {}
    if gpu_resource and gpu_resource in short:
        yield _of_a_size(pod_set, where, gpu_resource, short.pop(gpu_resource))
    if lacking := sorted(untolerated(own_taints, pod_set.pod.tolerations)):
        brief = (
            wording.count(len(lacking), "toleration") if lacking[1:] else f"a toleration for {lacking[0].key}"
        )
        summary = f"{wording.capitalised(where)} has {wording.named('taint', map(str, lacking), 20)}, and "
        summary += f"{pod_set.title} {'do' if pod_set.title.endswith('s') else 'does'} not tolerate that."
        is_reserved = any(map(taints.is_reserved, lacking))
        fix = (
            "Those nodes are not meant for it: ask the platform team for nodes that it may use."
            if is_reserved
            else f"If it is meant for {where}, add:\n{taints.tolerations_yaml(lacking)}"
        )
        blocker = Blocker("never", "untolerated_taint", summary, fix)
        yield Need(brief, blocker, (0, 0, is_reserved, 1))
    yield from (_of_a_size(pod_set, where, resource, most) for resource, most in short.items())


def _of_a_size(pod_set: PodSet, where: str, resource: str, most: float) -> Need:
    asked, has = amount(resource, pod_set.requests[resource]), capacity.available(resource, most)
    is_gpu = resource == pod_set.pod.gpu_resource
    if most:
        summary = f"{asked} is asked for {pod_set.title}, and a whole node of {where} has {has}."
        fix = f"Request {'at most' if is_gpu else 'less than'} {has} for each pod, or ask for larger nodes."
    else:
        summary = f"{asked} is asked for {pod_set.title}, and {where} has no {resource}."
        fix = (
            f"Check the resource's name and the selector, or ask the platform team for nodes with {resource}."
        )
    blocker = Blocker("never", shortage_class(pod_set, resource), summary, fix)
    return Need(
        f"at most {has}" if most else f"no {resource}",
        blocker,
        (0, is_gpu * (1 if most else 3), 0, 0),
        (resource, most if is_gpu else most * _LEFT_BY_DAEMONS),
    )
