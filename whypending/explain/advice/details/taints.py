"""Finds all the tolerations that a pod lacks, so that one edit is enough."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from whypending.analytics.cluster import fit
from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import verdicts
from whypending.explain.load.cases import Case
from whypending.explain.load.nodes import Nodes
from whypending.explain.load.rows import Needs, Pool
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.catalogue import commands
from whypending.model.packed import Taint
from whypending.model.providers import ACCELERATOR_TAINT, LIFECYCLE_TAINT, RESERVED_TAINT

_KEY = r"[A-Za-z0-9][\w./-]*"
# The scheduler writes `{key: value}`, or once `{key value Effect}`; Karpenter, `key=value:Effect`.
_NAMED = re.compile(
    rf"taints? \{{({_KEY}):? ?([\w.-]*)(?: (NoSchedule|NoExecute))?"
    rf"|(?:not tolerate|taint=)[ \"(]*(?:taint[ =(]*)*({_KEY})(?:=([\w.-]*))?:(NoSchedule|NoExecute)"
)
_ACCELERATOR = re.compile(ACCELERATOR_TAINT)
_ONE_EACH = "A message shows one taint for each node, so more tolerations may be missing."


def is_reserved(taint: Taint) -> bool:
    return bool(re.fullmatch(f"{RESERVED_TAINT}|{LIFECYCLE_TAINT}", taint.key))


def tolerations_yaml(taints: Sequence[Taint]) -> str:
    """Tolerations for these taints.

    One with a value uses `Equal`, since the API server rejects `Exists` with a value.
    """
    lines = ["tolerations:"]
    for taint in taints:
        lines.append(f"- key: {json.dumps(taint.key)}")
        lines.append(f"  operator: {'Equal' if taint.value else 'Exists'}")
        if taint.value:
            lines.append(f"  value: {json.dumps(taint.value)}")
        if taint.effect in ("NoSchedule", "NoExecute"):
            lines.append(f"  effect: {taint.effect}")
    return "\n".join(lines)


def untolerated(case: Case, around: Surroundings) -> Detail:
    nodes = around.nodes(case)
    if case.named_owner == "platform":
        return _added_to_running_nodes(case, nodes)
    taints, tainted = best_tainted(nodes, case.needs, nodes.selected_by(case.needs))
    where, pools = nodes.named(tainted), nodes.distinct("node_pool", tainted)
    if pools:
        where += f" in {wording.named('pool', pools, 3)}"
    if not taints and case.node_pool:
        declared = next((each.taints for each in around.at(case, Pool) if each.pool == case.node_pool), None)
        taints, where = _lacking(declared, case.needs), f"pool {case.node_pool}, which is at zero"
    if not taints:
        return _from_messages(case, has_nodes=nodes.can_test(case.needs))
    return Detail(
        lead="{name} does not tolerate the taints of the nodes that could run it.",
        facts=[
            f"It lacks {wording.count(len(taints), 'toleration')} for {where}: {_listed(taints)}.",
            verdicts.nodes_and_groups(case),
        ],
        fix=_fix(case, taints),
        yaml=tolerations_yaml(taints),
    )


def _added_to_running_nodes(case: Case, nodes: Nodes) -> Detail:
    taken = nodes.taken_away(case.needs)
    added = [taint for each in nodes.distinct("added_taints", taken) for taint in packed.taints(each)]
    told = f"{wording.capitalised(nodes.named(taken))} had been in service without {_listed(added)}."
    return Detail(
        lead="The nodes that {name} could use were tainted while they were in service.",
        facts=[told if added else verdicts.scheduler_says(case)],
        checks=[commands.NODE],
        without_checks=".spec.tolerations",
        nodes=list(nodes.names(taken)),
        fix="Ask the platform team why the taint is there, and to remove it when that is done. Do not "
        "tolerate it unless they say so.",
    )


def _lacking(of_node: str | None, needs: Needs) -> tuple[Taint, ...]:
    """The taints that the pod would have to tolerate, or none if one of them is reserved."""
    taints = sorted(fit.untolerated(of_node, needs.tolerations), key=str)
    return () if any(map(is_reserved, taints)) else tuple(taints)


def best_tainted(nodes: Nodes, needs: Needs, among: fit.NodeSet) -> tuple[tuple[Taint, ...], fit.NodeSet]:
    """The nodes that would suit the pod best if it tolerated them, with the taints that it would have to
    tolerate."""
    suitable = among & nodes.offering(needs.gpu_resource)
    by_taints: dict[tuple[Taint, ...], fit.NodeSet] = defaultdict(int)
    for of_node, alike in nodes.by("taints").items():
        if alike & suitable and (taints := _lacking(of_node, needs)):
            by_taints[taints] |= alike & suitable

    def rank(taints: tuple[Taint, ...]) -> tuple[object, ...]:
        fitting = by_taints[taints] & nodes.offering(needs.gpu_resource, needs.gpus)
        wastes_gpus = not needs.gpu_resource and not by_taints[taints] & nodes.amounts("gpus").get(0, 0)
        healthy = (fitting & nodes.having("health", "ok")).bit_count()
        return not fitting, not healthy, wastes_gpus, len(taints), -healthy, taints

    best = min(by_taints, key=rank, default=())
    return best, by_taints[best]


def _named_in(message: str) -> list[Taint]:
    found = (match[:3] if match[0] else match[3:] for match in _NAMED.findall(message))
    return list(dict.fromkeys(Taint(*parts) for parts in found))


def _from_messages(case: Case, *, has_nodes: bool) -> Detail:
    """Guess the tolerations from the messages.

    They show only one taint for each node, irrelevant nodes included.
    """
    by_autoscaler = _named_in(case.latest("refusal"))
    named = list(dict.fromkeys([*by_autoscaler, *_named_in(case.latest("verdict") or case.message)]))
    likely = [taint for taint in (by_autoscaler if has_nodes else named) if not is_reserved(taint)]
    for_gpus = [taint for taint in likely if _ACCELERATOR.search(str(taint))]
    if case.needs.has_record and not case.needs.gpu_resource and not case.needs.selector:
        likely = [taint for taint in likely if taint not in for_gpus]
    elif for_gpus:
        likely = for_gpus
    facts = [
        f"The messages name {wording.named('taint', map(str, named))}."
        if named
        else verdicts.scheduler_says(case),
        verdicts.nodes_and_groups(case),
    ]
    if len({taint.key for taint in likely}) == 1 or (likely and likely == for_gpus):
        return Detail(facts=facts, fix=_fix(case, likely), yaml=tolerations_yaml(likely), limits=[_ONE_EACH])
    if not named and (resource := case.needs.gpu_resource) and not has_nodes:
        # The clouds, and Kubernetes' own admission plugin, use the GPU's resource name as the key of its
        # taint.
        usual = [Taint(resource, "", "NoSchedule")]
        if resource not in (case.needs.tolerations or ""):
            facts.append(
                f"It asks for {resource}, and does not tolerate the taint that such nodes usually have."
            )
            return Detail(facts=facts, fix=_fix(case, usual), yaml=tolerations_yaml(usual))
    fix = None
    if likely:
        fix = (
            f"These taints are on different nodes: {_listed(likely)}. Find the pool that the pod is meant "
            f"for, and add a toleration for each of that pool's taints to {case.template}."
        )
    elif named:
        fix = (
            f"Do not tolerate {_listed(named, 'or')}: those nodes are not meant for this pod. "
            "Ask the platform team for nodes that it may use."
        )
    return Detail(facts=facts, fix=fix)


def with_other_group(case: Case, detail: Detail) -> Detail:
    """Adds the toleration for a GPU group that the autoscaler turned down for its taint alone."""
    named = [
        t for t in _named_in(case.latest("refusal")) if _ACCELERATOR.search(str(t)) and not is_reserved(t)
    ]
    if not named or (case.needs.has_record and not case.needs.gpu_resource):
        return detail
    return replace(
        detail,
        facts=[*detail.facts, f"The autoscaler names {wording.named('taint', map(str, named))}."],
        fix=_fix(case, named),
        yaml=tolerations_yaml(named),
        limits=[_ONE_EACH],
    )


def _listed(taints: Sequence[Taint], last: str = "and") -> str:
    return wording.listed(map(str, taints), 20, last)


def _fix(case: Case, taints: Sequence[Taint]) -> str:
    backoff = ""
    if "scale_up_backoff" in (case.cause, *case.contributing):
        backoff = "Ask the platform team why a node group is in backoff: the pod may need that one. "
    these = "the toleration below" if len(taints) == 1 else "the tolerations below"
    return f"{backoff}If the pod is meant for the tainted nodes, add {these} to {case.template}."
