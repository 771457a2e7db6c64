"""What the pod requests, what is free, and who holds the rest."""

import re
from collections import Counter
from collections.abc import Sequence

from whypending.explain import wording
from whypending.explain.advice.candidates import usable
from whypending.explain.advice.cases import Case, Detail
from whypending.explain.advice.details import verdicts
from whypending.explain.load.rows import Needs, NodeState, Tenant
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


def _healthy(case: Case, around: Surroundings) -> list[NodeState]:
    return [node for node in usable(around.candidates(case), case.needs) if node.health == "ok"]


def _tenants(case: Case, around: Surroundings, nodes: Sequence[NodeState]) -> list[Tenant]:
    names = {node.node for node in nodes}
    return [tenant for tenant in around.tenants(case) if tenant.node in names]


def _free(nodes: Sequence[NodeState], tenants: Sequence[Tenant], resource: str) -> dict[str, float]:
    free = {node.node: getattr(node, resource) or 0 for node in nodes}
    for tenant in tenants:
        free[tenant.node] = max(free[tenant.node] - getattr(tenant, resource), 0)
    return dict(sorted(free.items(), key=lambda each: (-each[1], each[0])))


def _holders(tenants: Sequence[Tenant]) -> str | None:
    held: Counter[str] = Counter()
    for tenant in tenants:
        held[f"{tenant.namespace}/{tenant.workload}"] += tenant.gpus
    names = [f"{name} ({gpus})" for name, gpus in held.most_common() if gpus]
    return f"GPUs are held by {wording.listed(names)}." if names else None


def _models(nodes: Sequence[NodeState]) -> str:
    models = sorted({node.gpu_model for node in nodes if node.gpu_model})
    return f" ({wording.listed(models, 3)})" if models else ""


def _no_more_nodes(case: Case) -> str | None:
    return verdicts.autoscaler_says(case) if case.latest("refusal") not in ("", case.message) else None


def gpus_taken(case: Case, around: Surroundings) -> Detail:
    needs, nodes = case.needs, _healthy(case, around)
    if not needs.gpu_resource:
        return Detail(facts=[verdicts.scheduler_says(case), _no_more_nodes(case)])
    wanted = needs.gpus or packed.pairs(needs.resources).get(needs.gpu_resource, "some")
    asks = f"It asks for {wanted} {needs.gpu_resource}"
    if not nodes and around.candidates(case):
        return _nowhere(case, around, asks)
    if not nodes or not needs.gpus:
        return Detail(facts=[f"{asks}.", verdicts.scheduler_says(case), _no_more_nodes(case)])
    largest = max(nodes, key=lambda node: node.gpus or 0)
    if needs.gpus > (largest.gpus or 0):
        return Detail(
            lead="{name} asks for more GPUs than any node that it could use has.",
            facts=[f"{asks}, and the largest, {largest.node}, has {largest.gpus}.", _no_more_nodes(case)],
            fix=f"Ask for at most {largest.gpus} {needs.gpu_resource} in {case.template} and spread the work "
            "over more pods, or ask the platform team for larger nodes. Stopping other work will not help.",
        )
    tenants = _tenants(case, around, nodes)
    free, total = _free(nodes, tenants, "gpus"), sum(node.gpus or 0 for node in nodes)
    where = wording.named("node", free, 3) + _models(nodes)
    if max(free.values()) >= needs.gpus:
        room = f"{asks}, of {total} on {where}; not every pod that holds them is on record."
    else:
        room = f"{asks}, and {sum(free.values()):g} of {total} are free on {where}."
    return Detail(
        facts=[room, _holders(tenants), _no_more_nodes(case)],
        checks=["kubectl get pods -A -o wide --field-selector spec.nodeName={fullest}"],
        values=[("fullest", list(free)[-1])],
        fix=_freeing(case, tenants, nodes) if any(tenant.gpus for tenant in tenants) else None,
    )


def _freeing(case: Case, tenants: Sequence[Tenant], nodes: Sequence[NodeState]) -> str:
    """What can be done inside the namespace comes first."""
    own = [
        t.workload or ""
        for t in tenants
        if t.gpus and t.namespace == case.namespace and t.workload != case.workload
    ]
    pools = [node.node_pool for node in nodes if node.node_pool]
    where = f" in {wording.named('pool', pools, 2)}" if pools else ""
    more = f"ask the platform team for more GPU nodes{where}"
    if own:
        return f"If {wording.listed(own, 3, 'or')} is idle, stop it. Otherwise wait, or {more}."
    return f"Wait for the work that holds them to finish, or {more}."


def _nowhere(case: Case, around: Surroundings, asks: str) -> Detail:
    """No usable node has the resource at all: a wrong name, a wrong selector or no GPU pool."""
    resource = case.needs.gpu_resource
    having = [n.node for n in around.nodes(case) if packed.pairs(n.resources).get(resource or "", "0") != "0"]
    others = sorted(
        {name for n in around.nodes(case) if n.gpus for name in packed.pairs(n.resources) if "/" in name}
        - {resource}
    )
    if having:
        elsewhere = f"It is on {wording.named('node', having, 3)}, which the pod cannot use now."
    else:
        elsewhere = f"GPU nodes advertise {wording.listed(others)}." if others else ""
    return Detail(
        facts=[f"{asks}, which none of those nodes advertises.", elsewhere, _no_more_nodes(case)],
        fix=f"Check the resource's name and the selector in {case.template}. If they are right, ask the "
        f"platform team for nodes that advertise {resource}, with their device plugin running.",
    )


def gpus_scattered(case: Case, around: Surroundings) -> Detail:
    nodes = _healthy(case, around)
    if not nodes:
        return Detail(facts=[verdicts.scheduler_says(case)])
    tenants = _tenants(case, around, nodes)
    free = _free(nodes, tenants, "gpus")
    shares = wording.listed(f"{gpus:g} on {node}" for node, gpus in free.items() if gpus)
    large = {node.node for node in nodes if (node.gpus or 0) >= (case.needs.gpus or 0)}
    nearest = next((name for name in free if name in large), None)
    movable = [f"{t.namespace}/{t.workload}" for t in tenants if t.node == nearest and t.gpus]
    fix = (
        f"Node {nearest} is nearest to having room: ask the platform team to move "
        f"{wording.listed(movable, 3)} off it, "
        f"or split the work into pods of at most {wording.count(int(max(free.values())), 'GPU')}. "
        "Scheduling by bin packing (MostAllocated) makes this rarer."
    )
    asks = f"It asks for {case.needs.gpus} {case.needs.gpu_resource} on one node"
    return Detail(
        facts=[f"{asks}; {sum(free.values()):g} are free{_models(nodes)}: {shares}.", _holders(tenants)],
        fix=fix if movable else None,
    )


def cpu_or_memory(case: Case, around: Surroundings) -> Detail:
    resource = case.cause.removeprefix("insufficient_")
    wanted, nodes = getattr(case.needs, resource), _healthy(case, around)

    def amount(size: float) -> str:
        return f"{round(size, 3):g} CPU" if resource == "cpu" else f"{wording.memory(size)} of memory"

    if not wanted:
        return Detail(facts=[verdicts.scheduler_says(case), _no_more_nodes(case)])
    asks = f"It requests {amount(wanted)}"
    sizes = _free(nodes, [], resource)
    largest, size = next(iter(sizes.items()), ("", 0))
    if 0 < size < wanted:
        return Detail(
            facts=[f"{asks}, and the largest, {largest}, has {amount(size)} in all.", _no_more_nodes(case)],
            fix=f"Request less than {amount(size)} in {case.template}, leaving room for DaemonSets, or "
            "ask the platform team for larger nodes. Stopping other work will not help.",
        )
    roomiest, room = next(iter(_free(nodes, _tenants(case, around, nodes), resource).items()), ("", 0))
    if size and room < wanted:
        return Detail(
            facts=[f"{asks}, and the most left is {amount(room)}, on {roomiest}.", _no_more_nodes(case)]
        )
    return Detail(facts=[f"{asks}.", verdicts.scheduler_says(case), _no_more_nodes(case)])


def other_resource(case: Case, around: Surroundings) -> Detail:
    wanted, nodes = packed.pairs(case.needs.resources), _healthy(case, around)
    facts = [verdicts.scheduler_says(case)]
    for name in dict.fromkeys(re.findall(_SHORT_OF, case.latest("verdict") or case.message)):
        if name in wanted and name != case.needs.gpu_resource:
            offered = [packed.pairs(node.resources).get(name, "0") for node in nodes]
            most = max((int(size) for size in offered if size.isdecimal()), default=None)
            there = f", and the most that a node has in all is {most}" if most is not None else ""
            facts.append(f"It requests {wanted[name]} {name}{there}.")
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
    largest = max((node.gpus or 0 for node in around.nodes(case)), default=0) if case.needs.gpus else 0
    return Detail(
        facts=[
            f"It asks for {wanted}." if wanted else None,
            f"The largest node has {wording.count(largest, 'GPU')}." if largest else None,
            verdicts.autoscaler_says(case),
        ]
    )
