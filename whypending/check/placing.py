"""Decides whether the pods have room, and gives the class that the engine would give the first pod left
Pending."""

from collections import Counter
from typing import Any

from msgspec import structs

from whypending.analytics.cluster.counts import NodeCounter
from whypending.analytics.cluster.fit import NodeSet
from whypending.analytics.diagnose import verdicts
from whypending.check import growth, mending
from whypending.check.forecasts import Blocker, Notes
from whypending.check.manifests import PodSet
from whypending.check.packing import Packing
from whypending.check.room import Room
from whypending.explain import wording
from whypending.explain.advice.details import capacity
from whypending.model.catalogue import Catalogue

# Lower comes first. As in the engine, the main cause is the last scheduler filter that any node reached.
_STAGES = {
    "pod_affinity_conflict": 0,
    "topology_spread": 1,
    "insufficient_gpu": 2,
    "insufficient_other": 3,
    "insufficient_cpu": 4,
    "insufficient_memory": 4,
    "host_port_conflict": 5,
}
_RULES = {
    "pod_affinity_conflict": "a required pod affinity or anti-affinity rules out the nodes that have room",
    "topology_spread": "its topology spread rules out the nodes that have room",
    "host_port_conflict": "its host port is taken on the nodes that it could use",
}
_RULE_FIXES = {
    "pod_affinity_conflict": "Start the pods that it has to be beside, or correct the affinity.",
    "topology_spread": "Correct topologyKey, or ask the platform team to label the nodes.",
    "host_port_conflict": "Use another host port: a DaemonSet holds this one.",
}


def judge(room: Room, catalogue: Catalogue) -> Notes:
    notes = Notes()
    if room.now[0].stuck is None:
        return notes
    hindered = {each: why for each in room.growths if (why := each.hindrance())}
    willing = [each for each in room.growths if each not in hindered]
    if (grown := room.with_new_nodes(willing)).stuck is None:
        _scales(room, grown, notes)
        return notes
    stuck = room.pod_sets[grown.stuck]
    doubts = list(growth.doubts(room.cluster, room.growths, stuck, grown.stuck))
    likely = [each for each in room.growths if grown.stuck in each.takes or each.fits[grown.stuck].is_likely]
    # Some facts about its likely pools are unknown, but they do not matter, since none of those pools would
    # grow now.
    is_held_back = bool(doubts and likely) and all(each in hindered for each in likely)
    if is_held_back or (hindered and room.with_new_nodes(room.growths).stuck is None):
        notes.limits += doubts
        for why in dict.fromkeys(hindered[each] for each in likely if each in hindered):
            entry = catalogue.classes.get(why.failure_class)
            notes.block("waits", *why, entry.advice if entry else "Ask the platform team.")
    elif room.at_best.stuck is None:
        _waits(room, grown, catalogue, notes)
        notes.limits += doubts
    else:
        _out_of_reach(room, doubts, notes)
        if notes.verdict == "never" and not room.at_best.pods and (now := _now(room, catalogue)):
            # Also report what the scheduler would say, which may be an earlier filter than the permanent
            # problem.
            notes.blockers += [now] * all(each.failure_class != now.failure_class for each in notes.blockers)
            notes.met_first = now.failure_class
    return notes


def _scales(room: Room, grown: Packing, notes: Notes) -> None:
    new = [machine.pool for placed in grown.placed for machine in placed if machine.labels is None]
    pools = wording.named("pool", filter(None, new), 3)
    how = f"{wording.capitalised(pools)} can grow for it" if new else "Nodes that are starting will have room"
    notes.block("scales", "waiting_for_node", f"{how}.", "Submit it, and wait for the new nodes.")
    if new:
        notes.not_checked.append("whether the cloud has the machines and the quota")
    unsure = [it.pool for it in room.growths if it.pool in new and not all(it.fits[n].fits for n in it.takes)]
    if unsure:
        notes.limits.append(f"Which machines {wording.named('pool', unsure, 3)} can have is not on record.")
    if new and any(each.pod.topology_rules for each in room.pod_sets):
        notes.not_checked.append("affinity and spread across the zones of new nodes")


def _waits(room: Room, grown: Packing, catalogue: Catalogue, notes: Notes) -> None:
    if full := [each.pool for each in room.growths if grown.stuck in each.takes]:
        notes.block(
            "waits",
            "autoscaler_max_size",
            f"{wording.capitalised(wording.named('pool', full, 3))} cannot grow far enough.",
            "Wait for other work to finish, or ask the platform team to raise the maximum.",
        )
    notes.blockers += filter(None, [_now(room, catalogue)])


def _now(room: Room, catalogue: Catalogue) -> Blocker | None:
    """What keeps the pods off the existing nodes that suit them. None if no node suits them."""
    packing = room.now[0]
    number = packing.stuck or 0
    pod_set, nodes = room.pod_sets[number], room.nodes
    meant = room.meant_for(number) & nodes.offering(pod_set.pod.gpu_resource, pod_set.pod.gpus)
    name = _engines_class(room, packing, catalogue)
    # The scheduler tests host ports before it finds that a node is too small.
    if not meant and name not in _RULES:
        return None
    is_a_wait = catalogue.traits(name).ends_by_waiting or name in _RULES
    out = meant & ~(room.in_service(pod_set) & nodes.having("health", "ok"))
    facts = [
        _share(room, packing),
        _why(pod_set, packing, name) if is_a_wait else None,
        capacity.holders(nodes, meant) if pod_set.pod.gpus and is_a_wait else None,
        f"It could use {nodes.named(out)}, now out of service." if out else None,
        _ahead(room, meant),
    ]
    if (
        any(it.priority < room.priority for it in room.cluster.residents)
        and room.by_preempting().stuck is None
    ):
        facts.append("It may start sooner, by preempting pods of a lower priority.")
    fix = "Wait for other work to finish." if is_a_wait else "Ask the platform team about those nodes."
    return Blocker("waits", name, " ".join(filter(None, facts)), fix)


def _engines_class(room: Room, packing: Packing, catalogue: Catalogue) -> str:
    pod_set, nodes = room.pod_sets[packing.stuck or 0], room.nodes
    pod, classes = pod_set.pod, _classes(pod_set, packing.obstacles)
    if classes and not catalogue.traits(classes[0]).is_checkable:
        return classes[0]
    free = {each.name: each.free.get(pod.gpu_resource or "", 0) for each in room.now[1]}
    by_free: dict[int, NodeSet] = nodes.grouped(lambda node: max(int(free.get(node.node, 0)), 0))
    index: Any = nodes
    verdict = verdicts.Verdict(
        next(iter(classes), "node_unavailable"),
        tuple(classes),
        gpus=pod.gpus,
        wants_gpus=bool(pod.gpu_resource),
        nodes=NodeCounter(index).count(pod_set.shape, by_free),
        cpu=pod.cpu,
        memory=pod.memory,
        resources=pod.resources,
    )
    name = verdicts.read(verdict, catalogue)[0].failure_class
    return "device_claim_unallocatable" if pod_set.claims_gpus and catalogue.traits(name).lacks_room else name


def _classes(pod_set: PodSet, obstacles: Counter[str]) -> list[str]:
    found = Counter[str]()
    for each, nodes in obstacles.items():
        found[each if each in _RULES else mending.shortage_class(pod_set, each)] += nodes
    return sorted(found, key=lambda name: (_STAGES[name], -found[name], name))


def _share(room: Room, packing: Packing) -> str:
    pods = room.workload.pods
    return (
        f"{packing.pods:,} of its {pods:,} pods have room now." if packing.pods else "No node has room now."
    )


def _why(pod_set: PodSet, packing: Packing, name: str) -> str | None:
    if name in _RULES:
        return f"For {pod_set.title}, {_RULES[name]}."
    short = Counter({it: nodes for it, nodes in packing.obstacles.items() if it in pod_set.requests})
    amounts = (mending.amount(it, pod_set.requests[it]) for it, _ in short.most_common())
    return f"Too few nodes have {wording.listed(amounts, last='or')} free." if short else None


def _ahead(room: Room, meant: NodeSet) -> str | None:
    ahead = room.cluster.ahead(meant, room.priority, [room.own], room.cluster.clock)
    names = wording.listed(
        (f"{it.namespace}/{it.workload}" for it in sorted(ahead, key=lambda it: -it.pods)), 2
    )
    pods = wording.count(sum(each.pods for each in ahead), "pod is", "pods are")
    return f"{pods} ahead of it, of {names}." if ahead else None


def _out_of_reach(room: Room, doubts: list[str], notes: Notes) -> None:
    """Adds the blockers for a workload that no known node or pool could ever hold.

    If a pool that is only partly known might hold it, the verdict is `unknown` instead of `never`.
    """
    homeless = [number for number, placed in enumerate(room.at_best.placed) if not placed]
    nearest = [each for number in homeless for each in mending.nearest(room, room.pod_sets[number])]
    found = Notes([need.blocker for each in nearest for need in each.needs])
    if not found.blockers and (nearest or not homeless or not doubts):
        _too_many(room, found)
    known = {each.pool for each in nearest}
    has_another = any(it.fits[n].is_likely and it.pool not in known for it in room.growths for n in homeless)
    if doubts and (has_another or not any(each.shows_a_slip for each in nearest)):
        fix = "Submit it and run `whypending explain`, or ask the platform team what those pools offer."
        notes.block("unknown", "no_nodes", f"It depends on nodes that do not exist yet. {doubts.pop(0)}", fix)
        # If it is probably meant for a partly known pool, drop the reasons why it does not fit the other
        # pools.
        found.blockers = [structs.replace(it, verdict="unknown") for it in found.blockers if not has_another]
    notes.blockers += found.blockers
    notes.limits += doubts


def _too_many(room: Room, notes: Notes) -> None:
    """Adds the blocker for pods that suit a node one by one, but are too many or exclude each other."""
    best = room.at_best
    pod_set = room.pod_sets[best.stuck or 0]
    most = best.placed[best.stuck or 0].total()
    name = next(iter(_classes(pod_set, best.obstacles)), "insufficient_other")
    if name not in _RULES and any(best.stuck in each.takes for each in room.growths):
        name = "autoscaler_max_size"
    at_most = f"at most {most:,} of {pod_set.title} ({pod_set.count:,}) fit at once" if most else "none fits"
    summary = f"With every node empty and every pool at its maximum, {at_most}."
    summary += f" {_why(pod_set, best, name)}" if name in _RULES else ""
    if room.workload.runs_in_turns and most:
        fix = f"The Job's pods will run in turns. If they must run together, make it at most {most:,} pods."
        notes.block("waits", name, summary, fix)
    elif most:
        notes.block("never", name, summary, f"Run at most {most:,}, or ask the platform team for more nodes.")
    else:
        notes.block(
            "never", name, summary, _RULE_FIXES.get(name, "Request less, to leave room for DaemonSets.")
        )
