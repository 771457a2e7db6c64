"""Finds what else would keep a pod off the nodes that it is meant for.

The scheduler reports only the first.
"""

from dataclasses import replace

from whypending.analytics.cluster.fit import NodeSet, union
from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import capacity, placement, taints
from whypending.explain.load.cases import Case
from whypending.explain.load.nodes import Nodes
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.packed import Requirement


def with_the_others(detail: Detail, case: Case, around: Surroundings) -> Detail:
    nodes, needs = around.nodes(case), case.needs
    if not (nodes.can_test(needs) and (meant := _meant(case, nodes))[0]):
        return detail
    (chosen, typos), yaml = meant, detail.yaml
    # The fix for `node_affinity_mismatch` already covers the first typo.
    untold = typos[1:] if case.cause == "node_affinity_mismatch" else typos
    edits = [f"change {demand} to {value}" for demand, value in untold]
    if not chosen & nodes.tolerated(needs.tolerations):
        lacking, chosen = taints.best_tainted(nodes, needs, chosen)
        if lacking and not yaml:
            edits.append(f"add a toleration for {wording.listed(map(str, lacking))}, as below")
            yaml = taints.tolerations_yaml(lacking)
    else:
        chosen &= nodes.tolerated(needs.tolerations)
    too_large, chosen = _too_large(case, nodes, chosen)
    edits += too_large
    if not edits:
        return detail
    others = f"To run on {nodes.named(chosen)}, in {case.template} also {'; and '.join(edits)}."
    return replace(detail, afterwards=others, yaml=yaml)


def _too_large(case: Case, nodes: Nodes, chosen: NodeSet) -> tuple[list[str], NodeSet]:
    """The requests to lower, and the nodes that are then large enough in every respect at once."""
    needs, others = case.needs, capacity.other_requests(case.needs)
    asked = {"gpus": needs.gpus, "cpu": needs.cpu, "memory": needs.memory, **others}
    by_class = {"insufficient_gpu": ["gpus"], "insufficient_other": list(others)}
    told, edits = by_class.get(case.cause, [case.cause.removeprefix("insufficient_")]), []
    for resource in sorted(asked, key=lambda each: each not in told):
        sizes = capacity.sizes_of(resource, nodes)
        _, most = next(nodes.ranked(sizes, chosen), (None, 0))
        if not (most and (wanted := asked[resource])):
            continue
        chosen &= union(alike for size, alike in sizes.items() if size >= min(wanted, most))
        if most < wanted and resource not in told:
            edits.append(
                f"lower its request of {capacity.amount(resource, wanted)}, as a whole node has "
                f"{capacity.available(resource, most)}"
            )
    return edits, chosen


def _meant(case: Case, nodes: Nodes) -> tuple[NodeSet, list[tuple[Requirement, str]]]:
    """The nodes that the pod selects or, if there are none, those that it would select without typos, and
    the typos."""
    offering = nodes.offering(case.needs.gpu_resource)
    if selected := nodes.selected_by(case.needs) & offering:
        return selected, []
    chosen, typos = offering, []
    for demand in packed.requirements(case.needs.selector, case.needs.affinity):
        if not nodes.meeting(demand) and (value := placement.nearest_value(demand, nodes, chosen)):
            typos.append((demand, value))
            demand = Requirement(demand.key, "In", (value,))
        elif mended := placement.nearest_key(demand, nodes, chosen):
            typos.append((demand, str(mended)))
            demand = mended
        chosen &= nodes.meeting(demand)
    return chosen if typos else 0, typos
