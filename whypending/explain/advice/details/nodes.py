"""Nodes that exist and cannot take the pod."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from whypending.analytics.cluster.fit import union
from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import coreweave, scaling, verdicts
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import FailingDaemon, NodeTrouble, ObjectState
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.providers import (
    DEVICE_PLUGIN_COMPANION,
    LIFECYCLE_TAINT,
    PLUGIN_OR_DRIVER,
    SLURM_LOCK,
)

# The fix for taints that the platform team should not remove, by a pattern for the taint's key.
_OWN_TAINTS = {
    SLURM_LOCK: "Slurm has jobs on those nodes, and gives them back when they end. Submit through Slurm, "
    "or ask the platform team for nodes that it does not share.",
    "remediator.kubernetes.azure|sagemaker.amazonaws|eks.amazonaws.com/nodegroup|coreweave.cloud|gke.io": (
        "The cloud is repairing, upgrading or replacing those nodes, and lifts its taint by itself. If that "
        "takes long, ask the platform team for other nodes, and to take it up with the provider."
    ),
}
# A single cordoned node appears in every pod's verdict. Without the Nodes, one of these may be the real
# cause.
_OTHER_READINGS = {
    "node_affinity_mismatch": "correct the pod's selector",
    "untolerated_taint": "add the toleration for their own taint",
}


def machine(case: Case, around: Surroundings, node: str) -> str:
    """A node's name, with what is known of the machine."""
    life = around.life(case, node)
    if life is None:
        return node
    traits = [
        "spot" if life.spot else None,
        life.instance_type,
        life.gpu_model,
        f"pool {life.node_pool}" if life.node_pool else None,
        life.zone,
    ]
    return f"{node} ({', '.join(filter(None, traits))})" if any(traits) else node


def _suspects(case: Case, around: Surroundings, health: str) -> list[str]:
    """The nodes with this health that are most relevant to the subject."""
    if case.kind == "Node" and case.name:
        return [case.name]
    nodes = around.nodes(case)
    brought = (case.scale_up and case.scale_up.nodes) or ()
    found = [
        n for n in brought if not (case.is_open and nodes.having("node", n) & nodes.having("health", "ok"))
    ]
    found = list(dict.fromkeys([*found, *nodes.names(nodes.usable(case.needs, health))]))
    found = found or ([case.node] if case.node and case.is_open else [])
    return found or list(nodes.names(nodes.having("health", health)))


def _complaint(trouble: NodeTrouble | None) -> str:
    if trouble is None:
        return "out of service"
    if trouble.ready is False:
        words = wording.shortened(trouble.ready_message or trouble.ready_reason or "", 240).rstrip(".")
        return f"NotReady ({words})" if words else "NotReady"
    if trouble.unschedulable:
        return "cordoned"
    keys = (taint.key for taint in packed.taints(trouble.taints))
    return f"tainted {wording.listed(key for key in keys if re.fullmatch(LIFECYCLE_TAINT, key))}"


def _complaints(case: Case, around: Surroundings, nodes: Sequence[str]) -> list[str]:
    alike = defaultdict(list)
    for node in nodes:
        alike[_complaint(around.trouble(case, node))].append(node)
    verbs = ("is", "are") if case.is_open else ("was", "were")
    return [
        f"{wording.named('Node', names, 4)} {verbs[len(names) > 1]} {complaint}."
        for complaint, names in list(alike.items())[:3]
    ]


def _origin(case: Case) -> str | None:
    return f"It came from a scale-up of {scaling.group_of(case)}." if case.scale_up else None


def unavailable(case: Case, around: Surroundings) -> Detail:
    nodes = _suspects(case, around, "unavailable") or _suspects(case, around, "locked")
    facts: list[str | None] = [*_complaints(case, around, nodes)] or [verdicts.scheduler_says(case)]
    detail = Detail(facts=facts, checks=["kubectl describe node {node}"], nodes=nodes)
    index = around.nodes(case)
    if case.named_owner == "provider" and (
        reasons := index.distinct("cordon_reason", index.with_names(nodes))
    ):
        return coreweave.cordoned(detail, reasons, around.trouble(case, nodes[0]))
    told = " ".join(filter(None, (*facts, *(() if nodes else case.messages))))
    fix = next((fix for key, fix in _OWN_TAINTS.items() if re.search(key, told)), None)
    others = [edit for name, edit in _OTHER_READINGS.items() if name in case.contributing]
    if others and not nodes and not around.coverage.has(case, "Node"):
        either = "Those may not be the nodes that the pod is meant for, so ask which are."
        detail = replace(detail, afterwards=f"{either} If others are, {wording.listed(others, 3, 'or')}.")
    return replace(detail, fix=fix)


def hardware_fault(case: Case, around: Surroundings) -> Detail:
    index = around.nodes(case)
    near = index.having("node", case.name) if case.kind == "Node" else index.usable(case.needs, "ok")
    short = [node for node in index.members(near) if node.lost_gpus]
    waits_for_it = short and case.kind == "Pod" and not case.node
    if not (waits_for_it or case.rule in ("node_has_lost_a_gpu", "deadline_passed")):
        return faulty(case, around)
    counts = (f"{it.node} has {it.gpus} of {(it.gpus or 0) + (it.lost_gpus or 0)}" for it in short)
    return Detail(
        lead="{name} would fit a node that has lost a GPU."
        if case.kind == "Pod"
        else "A node has lost a GPU.",
        facts=[f"Allocatable GPUs: {wording.listed(counts, 3)}." if short else f"{case.message}."],
        nodes=[node.node for node in short],
        fix="Ask the platform team to read the device plugin's log on that node, and to have the GPU reset "
        "or the node replaced. No pod needs a change.",
    )


def devices_refused(case: Case, around: Surroundings) -> Detail:
    detail = faulty(case, around)
    if not wording.search("(?i)(topology ?affinity|topology locality)", case.messages):
        return detail
    return replace(
        detail,
        lead="The kubelet refused {name}, as no NUMA node has its devices and CPUs free together.",
        fix=f"Ask for no more than one NUMA node has in {case.template}, or ask the platform team for a "
        "looser topologyManagerPolicy. A replacement pod would be refused too.",
    )


def never_ready(case: Case, around: Surroundings) -> Detail:
    nodes = _suspects(case, around, "never_ready")
    known = [node for node in nodes if around.trouble(case, node)]
    said = wording.says(f"On {wording.named('node', nodes)}" if nodes else "The message", case.message)
    return Detail(
        lead="The new node for {name} registered, and did not become Ready in time."
        if case.kind == "Pod"
        else None,
        facts=[_origin(case), *_complaints(case, around, known), None if known else said],
        checks=["kubectl get nodes"] if not nodes else [],
        nodes=nodes,
    )


def _is_a_plugin(name: str) -> bool:
    return bool(re.search(PLUGIN_OR_DRIVER, name)) and not re.search(DEVICE_PLUGIN_COMPANION, name)


def _readiness(it: ObjectState) -> str:
    return f"DaemonSet {it.namespace}/{it.name} has {it.ready or 0} of {it.desired or 0} pods ready."


def awaited(case: Case, around: Surroundings) -> Detail:
    """A wait for a new node, with a warning if the device plugin or the driver fails on it.

    They can crash while a driver installs, so the class stays until the node's deadline.
    """
    detail, index = scaling.under_way(case, around), around.nodes(case)
    if not (case.is_open and case.needs.gpu_resource):
        return detail
    own = index.having("health", "starting") & (
        index.selected_by(case.needs) | index.with_names(detail.nodes)
    )
    daemons = around.at(case, FailingDaemon) if own else []
    if not (
        failing := [it for it in daemons if _is_a_plugin(it.workload) and index.having("node", it.node) & own]
    ):
        return detail
    nodes, names = sorted({it.node for it in failing}), {(it.namespace, it.workload) for it in failing}
    counts = [_readiness(it) for it in around.objects(case, "DaemonSet") if (it.namespace, it.name) in names]
    first, where = failing[0], wording.named("node", nodes, 3)
    return replace(
        detail,
        lead="{name} waits for a new node's GPUs, and the device plugin or driver is failing there.",
        facts=[f"It fails on {where}.", *counts[:3]],
        checks=["kubectl describe daemonset -n {plugin_namespace} {plugin}", *detail.checks],
        values=[*detail.values, ("plugin", first.workload), ("plugin_namespace", first.namespace)],
        fix="Ask the platform team to read the log of the pod of DaemonSet "
        f"{first.namespace}/{first.workload} on {where}. A plugin can crash while the driver installs; "
        "otherwise waiting will not help.",
        nodes=nodes,
    )


def _plugins(case: Case, around: Surroundings, nodes: Sequence[str]) -> list[ObjectState]:
    """The DaemonSets of the device plugin and the driver, least ready first.

    Those that select the nodes are preferred, since GKE ships several that run on no node.
    """
    index = around.nodes(case)
    suspects = union(index.having("node", node) for node in nodes)
    found = [each for each in around.objects(case, "DaemonSet") if _is_a_plugin(each.name or "")]
    meant = [d for d in found if d.desired and index.selected(d.selector, None) & suspects]
    return sorted(meant or found, key=lambda each: (each.ready or 0) - (each.desired or 0))


def without_gpus(case: Case, around: Surroundings) -> Detail:
    nodes = _suspects(case, around, "no_gpus")
    plugins = _plugins(case, around, nodes)
    resource = case.needs.gpu_resource or "nvidia.com/gpu"
    facts = [wording.says("The message", case.message)]
    if nodes:
        verb = ("advertises" if len(nodes) == 1 else "advertise") if case.is_open else "advertised"
        facts = [f"{wording.named('Node', nodes)} {verb} no {resource}."]
    facts += map(_readiness, plugins[:3])
    if around.objects(case, "DaemonSet") and not plugins:
        facts.append("No DaemonSet on record is named like a device plugin.")
    lead = "{name} needs GPUs that are hidden by an absent or failing device plugin or driver."
    worst = plugins[0] if plugins else None
    return Detail(
        lead=lead if case.kind == "Pod" and not case.node else None,
        facts=facts,
        checks=["kubectl describe daemonset -n {plugin_namespace} {plugin}"],
        values=[("plugin", worst.name), ("plugin_namespace", worst.namespace)] if worst else [],
        fix=_plugin_fix(worst, nodes) if worst and nodes else None,
        nodes=nodes,
    )


def _plugin_fix(plugin: ObjectState, nodes: Sequence[str]) -> str:
    daemon_set, where = f"DaemonSet {plugin.namespace}/{plugin.name}", wording.listed(nodes, 2)
    if (plugin.ready or 0) < (plugin.desired or 0):
        return (
            f"Ask the platform team to read the log of the pod of {daemon_set} on {where}, and to roll back "
            "a recent change to it, the driver or the node image. The waiting pod needs no change."
        )
    return (
        f"Ask the platform team whether {daemon_set} has a pod on {where}. If not, it must select the node "
        "and tolerate every taint there; if so, its log will say why it finds no GPUs."
    )


def faulty(case: Case, around: Surroundings) -> Detail:
    where = f"The node is {machine(case, around, case.node)}." if case.node else None
    return Detail(facts=[where, wording.says("The report", around.node_report(case) or case.message)])
