"""Compares a pod's selectors, affinities, spread constraints and ports with what the cluster has."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

from whypending.analytics.cluster.fit import NodeSet, meets
from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import verdicts
from whypending.explain.load.cases import Case
from whypending.explain.load.nodes import Nodes, label
from whypending.explain.load.rows import Neighbour, Pool
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.packed import Requirement
from whypending.model.providers import POOL_LABELS

_BY_LABEL = "kubectl get nodes -L {labels}"
_MAX_VALUES = 12
_OLD_RULE = (
    "Its placed pods keep the old rule, which can stall that rollout: if an interruption is acceptable, "
    "scale it to zero first."
)


def unmatched_labels(case: Case, around: Surroundings) -> Detail:
    wanted = packed.requirements(case.needs.selector, case.needs.affinity)
    if not wanted:
        said = verdicts.nodes_and_groups(case) or verdicts.scheduler_says(case)
        return Detail(facts=[said], afterwards=verdicts.of_the_template(case, "label"))
    nodes, pools = around.nodes(case), around.at(case, Pool)
    unmet = [each for each in wanted if nodes.all and not nodes.meeting(each)]
    shown = unmet or wanted
    asks = f"It asks for {wording.listed(map(str, shown))}"
    facts: list[str | None] = [f"{asks}."]
    if nodes.all:
        if not unmet and len(wanted) > 1:
            facts = [f"{asks}, and no node that it may use has them together."]
        for key in dict.fromkeys(each.key for each in shown[:3]):
            more = wording.listed(_of_new_nodes(key, pools, nodes), _MAX_VALUES, "or")
            facts += [_existing(key, nodes), more and f"A new node of some pool could have {more}."]
    fix = _label_fix(case, unmet[0], nodes, pools) if unmet else None
    if unmet and (flavor := _flavor_that_added(unmet[0], case, around)):
        facts.append(f"Kueue adds {unmet[0]} to the pods that it admits to ResourceFlavor {flavor}.")
        fix = f"Ask the queue's owner to correct the nodeLabels of {flavor}, or to add such nodes."
    return Detail(
        facts=[*facts, verdicts.nodes_and_groups(case)],
        checks=[_BY_LABEL],
        values=[("labels", ",".join(dict.fromkeys(e.key for e in shown if e.key != packed.NODE_NAME)))],
        fix=fix,
    )


def _flavor_that_added(demand: Requirement, case: Case, around: Surroundings) -> str | None:
    """The ResourceFlavor from which Kueue added this requirement, if the job's own selector does not have
    it."""
    for workload in around.objects(case, "Workload") if case.workload else ():
        if workload.owner_name == case.workload and demand not in packed.selector_demands(workload.selector):
            flavors = (around.named(case, "ResourceFlavor", name) for name in packed.items(workload.flavor))
            return next(
                (f.name for f in flavors if f and demand in packed.selector_demands(f.selector)), None
            )
    return None


def _existing(key: str, nodes: Nodes) -> str:
    if values := nodes.label_values(key, nodes.all):
        return f"The values of {key} that exist: {wording.listed(values, _MAX_VALUES, total=len(values))}."
    for near in difflib.get_close_matches(key, nodes.label_keys, n=1, cutoff=0.8):
        values = nodes.label_values(near, nodes.all)
        return f"No node has the label {key}; the nearest is {near} ({wording.listed(values)})."
    return f"No node has the label {key}."


def _of_new_nodes(key: str, pools: Sequence[Pool], nodes: Nodes) -> list[str]:
    """The values of a label that pools would give and no node has now."""
    present, values = nodes.label_values(key, nodes.all), set[str]()
    for pool in pools:
        allowed = (it for it in packed.requirements(pool.labels, pool.requirements) if it.key == key)
        values.update(value for it in allowed if it.operator == "In" for value in it.values)
        if pool.labels is None and key in POOL_LABELS and present:
            values.add(pool.pool)
    return sorted(values.difference(present))


def nearest_value(demand: Requirement, nodes: Nodes, among: NodeSet) -> str | None:
    return slip_for(demand, nodes.label_values(demand.key, among))


def slip_for(demand: Requirement, values: Sequence[str]) -> str | None:
    """The existing value for which the required value looks like a typo, if any."""
    if demand.operator != "In":
        return None
    asked = demand.values[0]
    # Model numbers must match: `a100` is not a typo for `h100`, however alike they are.
    models = set(re.findall(r"[a-z]*\d+", asked.lower()))
    alike = [each for each in values if models <= set(re.findall(r"[a-z]*\d+", each.lower()))]
    return next(iter(difflib.get_close_matches(asked, alike, n=1)), None)


def nearest_key(demand: Requirement, nodes: Nodes, among: NodeSet) -> Requirement | None:
    """The requirement with its key corrected, if the key looks like a typo for an existing label."""
    if demand.operator != "In" or demand.key == packed.NODE_NAME or demand.key in nodes.label_keys:
        return None
    keys = difflib.get_close_matches(demand.key, nodes.label_keys, cutoff=0.8)
    mended = (Requirement(key, "In", demand.values) for key in keys)
    return next((each for each in mended if nodes.meeting(each) & among), None)


def _label_fix(case: Case, unmet: Requirement, nodes: Nodes, pools: Sequence[Pool]) -> str:
    suitable = nodes.offering(case.needs.gpu_resource)
    known = [*nodes.label_values(unmet.key, suitable), *_of_new_nodes(unmet.key, pools, nodes)]
    values = [each for each in known if each not in unmet.values] if unmet.operator == "In" else []
    choice = f" to a value that exists ({wording.listed(values, _MAX_VALUES, 'or')})" if values else ""
    if nearest := nearest_value(unmet, nodes, suitable):
        choice += f", most likely {nearest}" * (len(values) > 1)
    elif not values and (mended := nearest_key(unmet, nodes, suitable)):
        choice = f", most likely to {mended}"
    return (
        f"If {unmet} is a mistake, correct it in {case.template}{choice}. "
        "If it is right, ask the platform team for a node pool with that label."
    )


def _rules(case: Case, *sorts: str) -> list[tuple[str, str, str]]:
    return [rule for rule in packed.topology_rules(case.needs.topology_rules) if rule[0] in sorts]


def _matching(selector: str, pods: Sequence[Neighbour]) -> list[Neighbour]:
    """The placed pods that a selector picks."""
    wanted = packed.label_selector(selector)
    return [p for p in pods if p.node and all(meets(packed.value_of(p.labels, w.key), w) for w in wanted)]


def _picked(selector: str) -> str:
    wanted = packed.label_selector(selector)
    return f"pods with {wording.listed(map(str, wanted))}" if wanted else "other pods"


def pod_affinity(case: Case, around: Surroundings) -> Detail:
    rules = _rules(case, "affinity", "anti-affinity")
    if not rules:
        return Detail(facts=[verdicts.scheduler_says(case)])
    nodes, facts, fix = around.nodes(case), [], None
    for sort, key, selector in rules[:3]:
        relation = "away from" if sort == "anti-affinity" else "beside"
        fact = f"Its required {sort} keeps it {relation} {_picked(selector)} in each {key}"
        matching = _matching(selector, around.neighbours(case))
        domains = nodes.label_values(key, nodes.usable(case.needs))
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
            is_own = any(pod.pod.startswith(f"{case.workload}-") for pod in matching)
            if is_own and case.workload_kind in ("Deployment", "StatefulSet"):
                fix += f" {_OLD_RULE}"
        elif not matching and sort == "affinity":
            fact += "; no such pod is on record as placed in its namespace"
            if not fix and packed.label_selector(selector):
                fix = (
                    f"Start the {_picked(selector)} if none is running. If those labels are a mistake, "
                    f"correct the affinity in {case.template}."
                )
        facts.append(f"{fact}.")
    return Detail(facts=facts, checks=[_BY_LABEL], values=[("labels", rules[0][1])], fix=fix)


def spread(case: Case, around: Surroundings) -> Detail:
    rules = _rules(case, "spread")
    if not rules:
        return Detail(facts=[verdicts.scheduler_says(case)])
    nodes, facts, fix = around.nodes(case), [], None
    selected = nodes.selected_by(case.needs)
    for _, key, selector in rules[:3]:
        fact = f"It spreads {_picked(selector)} over {key}"
        domains, matching = nodes.label_values(key, selected), _matching(selector, around.neighbours(case))
        if selected and not any(domains):
            fact += ", a label that none of the nodes that it selects has"
            fix = (
                f"If {key} is a mistake, correct topologyKey in {case.template}. If it is right, ask the "
                f"platform team to label the nodes with {key}."
            )
        elif selected:
            hosts = (selected & nodes.having("node", pod.node) for pod in matching)
            placed = Counter(label(node, key) for host in hosts for node in nodes.members(host))
            fact += f", now {wording.listed((f'{placed[name]} in {name}' for name in domains), 6)}"
            least = min(placed[name] for name in domains)
            fewest = [f"{key}={name}" for name in domains if placed[name] == least]
            # With several constraints, the scheduler does not say which one failed, so suggest no fix.
            if len(rules) == 1 and len(fewest) < len(domains):
                fix = (
                    f"Ask the platform team for room on a node with {wording.listed(fewest, 3, 'or')}. "
                    f"If more skew is acceptable, raise maxSkew in {case.template}."
                )
        facts.append(f"{fact}.")
    return Detail(facts=facts, checks=[_BY_LABEL], values=[("labels", rules[0][1])], fix=fix)


def host_ports(case: Case, around: Surroundings) -> Detail:
    ports = packed.items(case.needs.host_ports)
    if not ports:
        return Detail(facts=[verdicts.scheduler_says(case)])
    holders = [
        f"{tenant.namespace}/{tenant.workload} on {tenant.node}"
        for tenant in around.nodes(case).tenants()
        if set(ports) & set(packed.items(tenant.host_ports))
    ]
    held = f", held by {wording.listed(holders, 3)}" if holders else ""
    return Detail(facts=[f"It asks for {wording.named('host port', ports)}{held}."])
