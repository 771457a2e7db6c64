"""What the pod requests, what is free, and who holds the rest."""

import re
from collections import defaultdict
from itertools import takewhile
from typing import Any

from whypending.analytics.cluster.fit import NodeSet, Shape, union
from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import verdicts
from whypending.explain.load.cases import Case
from whypending.explain.load.nodes import Amounts, Nodes, total
from whypending.explain.load.rows import Needs, Release, Waiting
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed

_SHORT_OF = r"(?i)insufficient ([\w./-]*\w)"


def requests(needs: Needs) -> str:
    parts = [
        f"{needs.gpus} {needs.gpu_resource}" if needs.gpus else None,
        f"{needs.cpu:g} CPU" if needs.cpu else None,
        f"{wording.memory(needs.memory)} of memory" if needs.memory else None,
    ]
    return wording.listed(filter(None, parts))


def amount(resource: str, size: float) -> str:
    if resource == "memory":
        return f"{wording.memory(size)} of memory"
    if resource == "gpus":
        return wording.count(int(size), "GPU")
    if resource == "cpu":
        return f"{round(size, 3):g} CPU"
    return f"{wording.memory(size) if _is_bytes(resource) and size else int(size)} {resource}"


def available(resource: str, size: float) -> str:
    """What a node has, rounded down, so that a request of the printed amount fits."""
    if _is_bytes(resource):
        step = 2**30 / 10 if size >= 2**30 else 2**20
        size = int(round(size / step, 9)) * step
    return amount(resource, size)


def _is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def other_requests(needs: Needs) -> dict[str, int]:
    """What the pod asks for beside CPU, memory and its accelerator."""
    asked = packed.amounts(needs.resources).items()
    usual = ("cpu", "memory", needs.gpu_resource)
    return {name: size for name, size in asked if name not in usual}


def sizes_of(resource: str, nodes: Nodes) -> Amounts:
    if resource in ("gpus", "cpu", "memory"):
        return nodes.amounts(resource)
    found: dict[float, NodeSet] = defaultdict(int)
    for offers, alike in nodes.by("resources").items():
        if (size := packed.pairs(offers).get(resource, "0")).isdecimal():
            found[int(size)] |= alike
    return dict(sorted(found.items(), reverse=True))


def holders(nodes: Nodes, chosen: NodeSet) -> str | None:
    held = nodes.holders(chosen)
    names = (f"{namespace}/{workload} ({gpus})" for (namespace, workload), gpus in held.most_common(5))
    return f"GPUs are held by {wording.listed(names, total=len(held))}." if held else None


def _models(nodes: Nodes, chosen: NodeSet) -> str:
    models = sorted(nodes.distinct("gpu_model", chosen))
    return f" ({wording.listed(models, 3)})" if models else ""


def _detail(case: Case, *facts: str | None, **rest: Any) -> Detail:
    """A `Detail` with these facts, followed by the autoscaler's reason for not adding a node."""
    refusal = verdicts.autoscaler_says(case) if case.latest("refusal") not in ("", case.message) else None
    return Detail(facts=[*facts, refusal], **rest)


def gpus_taken(case: Case, around: Surroundings) -> Detail:
    needs, nodes = case.needs, around.nodes(case)
    if not needs.gpu_resource:
        return _detail(case, verdicts.scheduler_says(case))
    healthy = nodes.usable(needs, "ok")
    wanted = needs.gpus or packed.pairs(needs.resources).get(needs.gpu_resource, "some")
    asks = f"It asks for {wanted} {needs.gpu_resource}"
    if not healthy and nodes.can_test(needs):
        return _nowhere(case, nodes, asks)
    if not healthy or not needs.gpus:
        return _detail(case, f"{asks}.", verdicts.scheduler_says(case))
    sizes, free = nodes.amounts("gpus"), nodes.amounts("gpus", free=True)
    largest, size = next(nodes.ranked(sizes, healthy))
    if needs.gpus > size:
        return _detail(
            case,
            f"{asks}, and the largest, {largest}, has {size:g}.",
            lead="{name} asks for more GPUs than any node that it could use has.",
            fix=f"Ask for at most {size:g} {needs.gpu_resource} in {case.template} and spread the work "
            "over more pods, or ask the platform team for larger nodes. Stopping other work will not help.",
        )
    names = (name for name, _ in nodes.ranked(free, healthy))
    where = wording.named("node", names, 3, healthy.bit_count()) + _models(nodes, healthy)
    in_all = f"of {total(sizes, healthy):.0f}"
    room = f"{asks}, and {total(free, healthy):.0f} {in_all} are free on {where}."
    if found := _with_room(case, around, healthy, room):
        return found
    if next(nodes.ranked(free, healthy))[1] >= needs.gpus:
        room = f"{asks}, {in_all} on {where}; not every pod that holds them is on record."
    fullest = [each & healthy for each in free.values() if each & healthy][-1]
    return _detail(
        case,
        room,
        holders(nodes, healthy),
        _out_of_reach(needs, nodes),
        checks=["kubectl get pods -A -o wide --field-selector spec.nodeName={fullest}"],
        values=[("fullest", nodes.nodes[fullest.bit_length() - 1].node)],
        fix=_freeing(case, around, healthy),
    )


def _out_of_reach(needs: Needs, nodes: Nodes) -> str | None:
    away = nodes.usable(needs, "unavailable") | nodes.usable(needs, "locked") | nodes.taken_away(needs)
    gpus = wording.count(int(total(nodes.amounts("gpus"), away)), "more GPU is", "more GPUs are")
    return f"{gpus} out of service or held back, on {nodes.named(away)}." if away else None


def preempting(case: Case) -> Detail:
    return Detail(
        lead="{name} has preempted other pods, and starts when they have exited.",
        facts=[f"It is nominated to node {case.needs.nominated_node}.", verdicts.scheduler_says(case)],
        checks=["kubectl get pods -A -o wide --field-selector spec.nodeName={nominated}"],
        values=[("nominated", case.needs.nominated_node)],
        fix="Wait for the preempted pods' grace period to end. If one stays Terminating for longer, ask the "
        "platform team what holds it.",
    )


def _with_room(case: Case, around: Surroundings, usable: NodeSet, room: str) -> Detail | None:
    """The detail for when a node has room now, although it had none when the scheduler last tried."""
    nodes, since, wanted = around.nodes(case), case.evidence_at, case.needs.gpus or 1
    free = nodes.amounts("gpus", free=True)
    if not (roomy := usable & union(alike for gpus, alike in free.items() if gpus >= wanted)):
        return None
    later = takewhile(lambda each: since and each.at >= since, reversed(around.at(case, Release)))
    if last := next((each for each in later if nodes.having("node", each.node) & roomy), None):
        why = f"GPUs were freed on {last.node} at {wording.moment(last.at)}, after the verdict."
    elif around.coverage.has(case, "Pod", wholly=True):
        why = "By the pods on record, which are all watched, it would fit."
    else:
        return None
    return Detail(
        lead="When the scheduler last looked, no node that {name} could use had enough free GPUs.",
        facts=[room, why, holders(nodes, usable)],
        fix="Let the scheduler try again. If it still waits, look for a pod nominated to those nodes.",
    )


def _freeing(case: Case, around: Surroundings, chosen: NodeSet) -> str | None:
    """The fix for GPUs that are all in use, preferring what the user can do in their own namespace."""
    nodes = around.nodes(case)
    held, pools = nodes.holders(chosen), nodes.distinct("node_pool", chosen)
    where = f" in {wording.named('pool', pools, 2)}" if pools else ""
    more = f"ask the platform team for more GPU nodes{where}"
    if set(held) == {(case.namespace, case.workload)}:
        return (
            "Its own workload holds all of them. Unless those pods can finish without this one, run fewer "
            f"pods at once, or {more}."
        )
    if backlog := _backlog(case, around, chosen):
        return (
            f"Waiting will not help: {backlog}, and will take each GPU as it comes free. Give it a higher "
            f"priority class in {case.template}, have that work paused or queued, or {more}."
        )
    if own := [name for namespace, name in held if namespace == case.namespace and name != case.workload]:
        return f"If {wording.listed(own, 3, 'or')} is idle, stop it. Otherwise wait, or {more}."
    return f"Wait for the work that holds them to finish, or {more}." if held else None


def _backlog(case: Case, around: Surroundings, chosen: NodeSet) -> str | None:
    """Describe any smaller pending pods that would starve this one, by taking each GPU as soon as it is
    free."""
    nodes, needs = around.nodes(case), case.needs
    if (needs.gpus or 0) < 2:
        return None
    rivals = [
        each
        for each in around.at(case, Waiting)
        if each.gpus < (needs.gpus or 0)
        and (each.priority or 0) >= (needs.priority or 0)
        and (each.namespace, each.workload) != (case.namespace, case.workload or "")
        and chosen
        & nodes.suiting(Shape(each.selector, each.affinity, each.tolerations, each.gpus, each.gpu_resource))
    ]
    if sum(each.gpus * each.pods for each in rivals) < (needs.gpus or 0):
        return None
    largest_first = sorted(rivals, key=lambda each: -each.pods)
    names = wording.listed((f"{it.namespace}/{it.workload}" for it in largest_first if it.workload), 3)
    pods = wording.count(sum(each.pods for each in rivals), "smaller pod")
    return f"{pods}{f' of {names}' if names else ''} wait for the same nodes"


def _nowhere(case: Case, nodes: Nodes, asks: str) -> Detail:
    """No usable node has the resource at all: a wrong name, a wrong selector or no GPU pool."""
    resource = case.needs.gpu_resource or ""
    sorts = nodes.by("resources").items()
    if having := union(alike for each, alike in sorts if packed.pairs(each).get(resource, "0") != "0"):
        elsewhere = f"It is on {nodes.named(having)}, which the pod cannot use now."
    else:
        offers = nodes.distinct("resources", nodes.all ^ nodes.amounts("gpus").get(0, 0))
        others = sorted({name for each in offers for name in packed.pairs(each) if "/" in name} - {resource})
        elsewhere = f"GPU nodes advertise {wording.listed(others)}." if others else ""
    return _detail(
        case,
        f"{asks}, which none of those nodes advertises.",
        elsewhere,
        fix=f"Check the resource's name and the selector in {case.template}. If they are right, ask the "
        f"platform team for nodes that advertise {resource}, with their device plugin running.",
    )


def claim_unmet(case: Case, around: Surroundings) -> Detail:
    needs, nodes = case.needs, around.nodes(case)
    healthy = nodes.usable(needs, "ok") if needs.gpus else 0
    if not healthy:
        return _detail(case, verdicts.scheduler_says(case))
    sizes, free = nodes.amounts("gpus"), nodes.amounts("gpus", free=True)
    room = (
        f"It claims {wording.count(needs.gpus or 0, 'GPU')}, and {total(free, healthy):.0f} of "
        f"{total(sizes, healthy):.0f} are free on {nodes.named(healthy)}{_models(nodes, healthy)}."
    )
    # The GPUs are merely in use if some node is large enough and none has enough free. Otherwise suspect the
    # claim.
    are_held = (
        next(nodes.ranked(free, healthy))[1] < (needs.gpus or 0) <= next(nodes.ranked(sizes, healthy))[1]
    )
    return _detail(
        case,
        room,
        holders(nodes, healthy),
        None if are_held else verdicts.scheduler_says(case),
        fix=_freeing(case, around, healthy) if are_held else None,
    )


def gpus_scattered(case: Case, around: Surroundings) -> Detail:
    needs, nodes = case.needs, around.nodes(case)
    if not (healthy := nodes.usable(needs, "ok")):
        return Detail(facts=[verdicts.scheduler_says(case)])
    free = nodes.amounts("gpus", free=True)
    roomy = healthy & ~free.get(0, 0)
    shares = (f"{gpus:g} on {node}" for node, gpus in nodes.ranked(free, roomy))
    nearest, _ = next(nodes.ranked(free, healthy & nodes.offering(needs.gpu_resource, needs.gpus)), (None, 0))
    movable = [f"{namespace}/{name}" for namespace, name in nodes.holders(nodes.having("node", nearest))]
    fix = (
        f"Node {nearest} is nearest to having room: ask the platform team to move "
        f"{wording.listed(movable, 3)} off it, or split the work into pods of at most "
        f"{wording.count(int(next(nodes.ranked(free, healthy))[1]), 'GPU')} in {case.template}. "
        "Scheduling by bin packing (MostAllocated) makes this rarer."
    )
    room = (
        f"It asks for {needs.gpus} {needs.gpu_resource} on one node; {total(free, healthy):.0f} are free"
        f"{_models(nodes, healthy)}: {wording.listed(shares, total=roomy.bit_count())}."
    )
    if _backlog(case, around, healthy):
        fix = _freeing(case, around, healthy) or fix
    usual = Detail(facts=[room, holders(nodes, healthy)], fix=fix if movable else None)
    return _with_room(case, around, healthy, room) or usual


def cpu_or_memory(case: Case, around: Surroundings) -> Detail:
    resource = case.cause.removeprefix("insufficient_")
    wanted, nodes = getattr(case.needs, resource), around.nodes(case)

    if not wanted:
        return _detail(case, verdicts.scheduler_says(case))
    asks, healthy = f"It requests {amount(resource, wanted)}", nodes.usable(case.needs, "ok")
    largest, size = next(nodes.ranked(nodes.amounts(resource), healthy), ("", 0))
    if 0 < size < wanted:
        return _detail(
            case,
            f"{asks}, and the largest, {largest}, has {available(resource, size)} in all.",
            fix=f"Request less than {available(resource, size)} in {case.template}, leaving room for "
            "DaemonSets, or ask the platform team for larger nodes. Stopping other work will not help.",
        )
    roomiest, room = next(nodes.ranked(nodes.amounts(resource, free=True), healthy), ("", 0))
    if size and room < wanted:
        return _detail(case, f"{asks}, and the most left is {available(resource, room)}, on {roomiest}.")
    return _detail(case, f"{asks}.", verdicts.scheduler_says(case))


def other_resource(case: Case, around: Surroundings) -> Detail:
    wanted, nodes = other_requests(case.needs), around.nodes(case)
    healthy = nodes.usable(case.needs, "ok") & ~nodes.having("resources", None)
    facts, ceilings = [verdicts.scheduler_says(case)], []
    for name in dict.fromkeys(re.findall(_SHORT_OF, case.latest("verdict") or case.message)):
        if name in wanted:
            largest, most = next(nodes.ranked(sizes_of(name, nodes), healthy), (None, 0))
            has = available(name, most)
            there = f", and the most that a node has in all is {has.split()[0]}" if largest else ""
            facts.append(f"It requests {amount(name, wanted[name])}{there}.")
            if 0 < most < wanted[name]:
                ceilings.append(has)
    if ceilings:
        return Detail(
            facts=facts,
            fix=f"Request at most {wording.listed(ceilings)} in {case.template}, or ask the platform team "
            "for nodes that offer more. Stopping other work will not help.",
        )
    if "Too many pods" in case.message and len(facts) == 1:
        return Detail(
            lead="The nodes that {name} could use already run as many pods as they may.",
            facts=facts,
            fix="Scale down idle workloads, or ask the platform team for more nodes or a higher maxPods.",
        )
    if "max volume count" in case.message and len(facts) == 1:
        return Detail(
            lead="Nodes that could run {name} already have as many volumes attached as they may.",
            facts=facts,
            checks=["kubectl get volumeattachments"],
            fix="Ask the platform team for more nodes, or for machines that take more volumes.",
        )
    return Detail(facts=facts)


def no_group(case: Case, around: Surroundings) -> Detail:
    asks = [requests(case.needs), *map(str, packed.requirements(case.needs.selector, case.needs.affinity))]
    wanted = "; ".join(filter(None, asks))
    largest = int(max(around.nodes(case).amounts("gpus"), default=0)) if case.needs.gpus else 0
    return Detail(
        facts=[
            f"It asks for {wanted}." if wanted else None,
            f"The largest node has {wording.count(largest, 'GPU')}." if largest else None,
            verdicts.autoscaler_says(case),
        ],
        afterwards=verdicts.of_the_template(case, "resources"),
    )
