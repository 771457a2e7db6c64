"""kube-scheduler: its filters in their default order, run against the nodes that exist."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from whypending.simulate.world.clouds import GPU, Cloud, Taint
from whypending.simulate.world.nodes import CORDONED, Node, Nodes
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.templates import Template
from whypending.simulate.world.times import MINUTE, Steps

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"
_PORT_TAKEN = "node(s) didn't have free ports for the requested pod ports"
_REPELLED = "node(s) didn't match pod anti-affinity rules"


def misfit(
    template: Template, cloud: Cloud, taints: Iterable[Taint], labels: Mapping[str, str]
) -> str | None:
    """Why the pod could never use a node like this one."""
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and taint not in template.tolerates:
            named = f" {{{taint.key}: {taint.value}}}" if cloud.names_taints else "(s)"
            return f"node(s) had untolerated taint{named}"
    if not template.selector.items() <= labels.items():
        return "node(s) didn't match Pod's node affinity/selector"
    return None


def objections(pod: Pod, node: Node) -> list[str]:
    """The reasons of the first filter that rejects the node; none if the pod fits."""
    wanted = pod.template
    if CORDONED in node.taints:
        return ["node(s) were unschedulable"]
    if reason := misfit(wanted, node.pool.cloud, node.taints, node.labels):
        return [reason]
    if wanted.host_port and any(other.host_port == wanted.host_port for other in node.pods.values()):
        return [_PORT_TAKEN]
    short = []
    if len(node.pods) >= node.slots:
        short.append("Too many pods")
    if wanted.cores * 1000 > node.millicores - node.used_millicores:
        short.append("Insufficient cpu")
    if wanted.memory_gi > node.memory_gi - node.used_memory_gi:
        short.append("Insufficient memory")
    if wanted.gpus and wanted.gpus > node.gpus - node.used_gpus:
        short.append(f"Insufficient {GPU}")
    if short:
        return short
    if wanted.one_per_node and any(other.app == wanted.app for other in node.pods.values()):
        return [_REPELLED]
    return [pod.refusal] if pod.refusal else []


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))


def _verdict(pod: Pod) -> str:
    nodes = pod.world.registry(Nodes).values()
    if not nodes:
        return "no nodes available to schedule pods"
    reasons: Counter[str] = Counter()
    resolvable = 0
    for node in () if pod.precondition else nodes:
        found = objections(pod, node)
        if not found:
            raise AssertionError(f"{pod.scene.episode}: {pod.name} is called stuck but fits {node.name}")
        reasons.update(found)
        resolvable += found[0].startswith(("Insufficient", "Too many", _PORT_TAKEN, _REPELLED))
    lead = f"0/{len(nodes)} nodes are available"
    if "nominatedNodeName" in pod.fields["status"]:
        return f"{lead}: {tally(reasons)}."
    preemption = tally({_NO_VICTIMS: resolvable, _NOT_HELPFUL: len(nodes) - resolvable})
    claims = "" if pod.world.cloud.names_taints else "no new claims to deallocate, "
    return f"{lead}: {pod.precondition or tally(reasons)}. {claims}preemption: {lead}: {preemption}."


def turn_away(pods: Iterable[Pod], cause: str | None = None, *, saying: str | None = None) -> None:
    """One failed scheduling attempt for each pod.

    `saying` replaces the message, to imitate another scheduler.
    """
    for pod in pods:
        key = (pod.template, pod.refusal, pod.precondition)
        message = saying or pod.world.verdicts.get(key)
        if message is None:
            message = pod.world.verdicts[key] = _verdict(pod)
        if cause:
            pod.hold(cause)
        if pod.conditions.get("PodScheduled", {}).get("message") != message:
            pod.set_condition("PodScheduled", False, "Unschedulable", message)
            pod.put()
        pod.report(pod.template.scheduler, "FailedScheduling", message, "Scheduling", warning=True)


def keep_waiting(pods: Sequence[Pod], until: float, *, saying: str | None = None) -> Steps:
    """The scheduler retries every five minutes, but its recorder writes a series only each half hour."""
    world, pause = pods[0].world, 5 * MINUTE
    while world.now + pause < until:
        yield pause
        turn_away(pods, saying=saying)
        pause = 30 * MINUTE
    yield until - world.now


def bind(pod: Pod, nodes: Iterable[Node]) -> bool:
    """Bind the pod to the first of these nodes that fits, if any does."""
    node = next((node for node in nodes if not objections(pod, node)), None)
    if node is None or pod.precondition:
        return False
    pod.occupy(node)
    pod.put()
    message = f"Successfully assigned {pod.namespace}/{pod.name} to {node.name}"
    pod.report(pod.template.scheduler, "Scheduled", message, "Binding")
    return True


def bind_all(pods: Iterable[Pod], nodes: Sequence[Node]) -> None:
    for pod in pods:
        if not bind(pod, nodes):
            raise AssertionError(f"{pod.scene.episode}: no node fits {pod.name}")
