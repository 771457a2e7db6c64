"""Selectors, affinities, spread and ports: what the pod asks for beside what there is."""

import difflib
from collections import Counter
from collections.abc import Sequence

from whypending.explain import wording
from whypending.explain.advice.candidates import offers, usable
from whypending.explain.advice.cases import Case, Detail
from whypending.explain.advice.details import verdicts
from whypending.explain.load.rows import Neighbour, NodeState
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.packed import Requirement

_BY_LABEL = "kubectl get nodes -L {labels}"
_MAX_VALUES = 12


def unmatched_labels(case: Case, around: Surroundings) -> Detail:
    wanted = packed.requirements(case.needs.selector, case.needs.affinity)
    if not wanted:
        return Detail(facts=[verdicts.nodes_and_groups(case) or verdicts.scheduler_says(case)])
    nodes = around.nodes(case)
    unmet = [each for each in wanted if nodes and not any(_meets(node, each) for node in nodes)]
    shown = unmet or wanted
    asks = f"It asks for {wording.listed(map(str, shown))}"
    facts: list[str | None] = [f"{asks}."]
    if nodes:
        if not unmet and len(wanted) > 1:
            facts = [f"{asks}, and no node that it may use has them together."]
        facts += [_existing(key, nodes) for key in dict.fromkeys(each.key for each in shown[:3])]
    return Detail(
        facts=[*facts, verdicts.nodes_and_groups(case)],
        checks=[_BY_LABEL],
        values=[("labels", ",".join(dict.fromkeys(e.key for e in shown if e.key != "metadata.name")))],
        fix=_label_fix(case, unmet[0], nodes) if unmet else None,
    )


def _value(node: NodeState, key: str) -> str | None:
    return node.node if key == "metadata.name" else packed.pairs(node.labels).get(key)


def _values(key: str, nodes: Sequence[NodeState]) -> list[str]:
    return sorted({value for node in nodes if (value := _value(node, key)) is not None})


def _meets(node: NodeState, wanted: Requirement) -> bool:
    """Only says which demand to show; whether a node is selected is the engine's to say."""
    value = _value(node, wanted.key)
    outcomes = {
        "In": value in wanted.values,
        "NotIn": value not in wanted.values,
        "DoesNotExist": value is None,
    }
    return outcomes.get(wanted.operator, value is not None)


def _existing(key: str, nodes: Sequence[NodeState]) -> str:
    if values := _values(key, nodes):
        return f"The values of {key} that exist: {wording.listed(values, _MAX_VALUES)}."
    keys = sorted({name for node in nodes for name in packed.pairs(node.labels)})
    for near in difflib.get_close_matches(key, keys, n=1, cutoff=0.8):
        return f"No node has the label {key}; the nearest is {near} ({wording.listed(_values(near, nodes))})."
    return f"No node has the label {key}."


def _label_fix(case: Case, unmet: Requirement, nodes: Sequence[NodeState]) -> str:
    suitable = [node for node in nodes if offers(node, case.needs)]
    values = _values(unmet.key, suitable) if unmet.operator == "In" else []
    choice = f" to a value that exists ({wording.listed(values, _MAX_VALUES, 'or')})" if values else ""
    return (
        f"If {unmet} is a mistake, correct it in {case.template}{choice}. "
        "If it is right, ask the platform team for a node pool with that label."
    )


def _rules(case: Case, *sorts: str) -> list[tuple[str, str, str]]:
    split = ([*line.split("\t"), "", ""] for line in (case.needs.topology_rules or "").splitlines())
    return [(sort, key, selector) for sort, key, selector, *_ in split if sort in sorts]


def _demands(selector: str) -> list[Requirement]:
    """A rule's selector is packed as plain pairs or, with spaces, as expressions."""
    return packed.requirements(None, selector) if " " in selector else packed.requirements(selector, None)


def _matching(selector: str, pods: Sequence[Neighbour]) -> list[Neighbour] | None:
    """The placed pods that a selector of plain pairs picks, or `None` for any other selector."""
    wanted = _demands(selector)
    if any(each.operator != "In" for each in wanted):
        return None
    return [p for p in pods if p.node and all(packed.pairs(p.labels).get(w.key) in w.values for w in wanted)]


def _picked(selector: str) -> str:
    wanted = _demands(selector)
    return f"pods with {wording.listed(map(str, wanted))}" if wanted else "other pods"


def pod_affinity(case: Case, around: Surroundings) -> Detail:
    rules = _rules(case, "affinity", "anti-affinity")
    if not rules:
        return Detail(facts=[verdicts.scheduler_says(case)])
    nodes, facts, fix = usable(around.candidates(case), case.needs), [], None
    for sort, key, selector in rules[:3]:
        relation = "away from" if sort == "anti-affinity" else "beside"
        fact = f"Its required {sort} keeps it {relation} {_picked(selector)} in each {key}"
        matching, domains = _matching(selector, around.neighbours(case)), _values(key, nodes)
        if matching and sort == "anti-affinity" and domains:
            fact += (
                f"; the nodes that it could use make {wording.count(len(domains), 'such domain')}, and "
                f"{wording.count(len(matching), 'such pod is', 'such pods are')} placed already "
                f"({wording.listed((f'{pod.pod} on {pod.node}' for pod in matching), 3)})"
            )
            fix = (
                f"Run no more replicas than there are values of {key} ({len(domains)}), or ask the platform "
                "team for more. If sharing is acceptable, make the anti-affinity preferred in "
                f"{case.template}."
            )
        elif matching == [] and sort == "affinity":
            fact += "; no such pod is on record as placed in its namespace"
        facts.append(f"{fact}.")
    return Detail(facts=facts, checks=[_BY_LABEL], values=[("labels", rules[0][1])], fix=fix)


def spread(case: Case, around: Surroundings) -> Detail:
    rules = _rules(case, "spread")
    if not rules:
        return Detail(facts=[verdicts.scheduler_says(case)])
    nodes = [each.state for each in around.candidates(case) if each.selected]
    facts = []
    for _, key, selector in rules[:3]:
        fact = f"It spreads {_picked(selector)} over {key}"
        domain_of = {node.node: _value(node, key) for node in nodes}
        matching = _matching(selector, around.neighbours(case))
        if nodes and not any(domain_of.values()):
            fact += ", a label that none of the nodes that it selects has"
        elif nodes and matching is not None:
            placed = Counter(domain_of.get(pod.node or "") for pod in matching)
            fact += (
                f", now {wording.listed((f'{placed[name]} in {name}' for name in _values(key, nodes)), 6)}"
            )
        facts.append(f"{fact}.")
    return Detail(facts=facts, checks=[_BY_LABEL], values=[("labels", rules[0][1])])


def host_ports(case: Case, around: Surroundings) -> Detail:
    ports = packed.items(case.needs.host_ports)
    if not ports:
        return Detail(facts=[verdicts.scheduler_says(case)])
    holders = [
        f"{tenant.namespace}/{tenant.workload} on {tenant.node}"
        for tenant in around.tenants(case)
        if set(ports) & set(packed.items(tenant.host_ports))
    ]
    held = f", held by {wording.listed(holders, 3)}" if holders else ""
    return Detail(facts=[f"It asks for {wording.named('host port', ports)}{held}."])
