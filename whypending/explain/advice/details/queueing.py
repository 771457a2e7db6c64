"""Queues, gates and webhooks: what can hold a pod before it reaches the scheduler."""

import re
from dataclasses import replace

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import gangs
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import Head, ObjectState
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.catalogue import commands

# The message has a reason for each flavor. Name only a flavor that lacks unused quota: more would help there.
_FLAVOR = r"unused quota (?:in cohort )?for \S+ in flavor ([\w.-]*\w)"
_QUEUE_CHECKS = [
    "kubectl describe workloads.kueue.x-k8s.io -n {namespace} {queued}",
    "kubectl describe clusterqueues.kueue.x-k8s.io {cluster_queue}",
]


def _workload(case: Case, around: Surroundings) -> ObjectState | None:
    """Kueue's Workload for the job or the pod's group, or else the job itself."""
    owned = (w for w in around.objects(case, "Workload") if case.uid and case.uid in (w.owner_uid, w.uid))
    of_group = around.named(case, "Workload", case.needs.pod_group)
    return next(owned, None) or of_group or around.named(case, case.workload_kind or "", case.workload)


def _queues(case: Case, around: Surroundings) -> tuple[ObjectState | None, str | None, str | None]:
    workload = _workload(case, around)
    local = (workload and workload.queue) or wording.search(r"LocalQueue \"?([\w.-]*\w)", case.messages)
    pointer = around.named(case, "LocalQueue", local)
    shared = (workload and workload.cluster_queue) or (pointer and pointer.cluster_queue)
    named = wording.search(r"ClusterQueue \"?([\w.-]*\w)\"? (?:is|does)", case.messages)
    return workload, local, shared or named


def queued(case: Case, around: Surroundings) -> Detail:
    workload, local, shared = _queues(case, around)
    if not (workload and workload.kind == "Workload") and (of_gang := gangs.queued(case, around)):
        return of_gang
    size = gangs.size_of(workload)
    place = [f"LocalQueue {local}" if local else None, f"ClusterQueue {shared}" if shared else None]
    asks = f"It asks for {size}" if size else "It is"
    through = f" in {', which feeds '.join(filter(None, place))}" if any(place) else ""
    flavor = (workload and workload.flavor) or wording.search(_FLAVOR, case.messages)
    conditions = packed.conditions(workload.conditions if workload else None)
    awaited = [each.reason for each in conditions if each.type == "AdmissionCheck" and each.status != "Ready"]
    reserved = None
    if workload and workload.cluster_queue and awaited:
        reserved = f"Its quota is reserved, and it waits for {wording.named('admission check', awaited)}."
        fix = "More quota will not help. Wait, or ask the platform team why the check has not passed."
    else:
        fix = (
            "Wait for admitted work to finish, or make the job smaller. If "
            f"{f'ClusterQueue {shared}' if shared else 'the queue'} is always full, ask its owner for "
            f"more quota{f' in flavor {flavor}' if flavor else ''} or for borrowing."
        )
    is_over = case.cause == "queue_quota_wait" and not case.is_open
    return Detail(
        lead="{kind} {name} waited in its queue for quota or for an admission check." if is_over else None,
        facts=[
            f"{asks}{through}." if size or through else None,
            reserved or _quota(around.named(case, "ClusterQueue", shared)),
            wording.says("The queue says", case.message),
        ],
        checks=_QUEUE_CHECKS,
        values=[
            ("queued", workload.name if workload and workload.kind == "Workload" else None),
            ("cluster_queue", shared),
        ],
        fix=fix if case.cause == "queue_quota_wait" else None,
    )


def _quota(queue: ObjectState | None) -> str | None:
    if queue is None:
        return None
    quotas = [
        f"{amount} {match[2]} in flavor {match[1]}"
        for key, amount in packed.pairs(queue.details).items()
        if (match := re.fullmatch(r"quota\.([^.]+)\.(.+/.+)", key))
    ]
    return f"That queue's nominal quota is {wording.listed(quotas, 4)}." if quotas else None


def misconfigured(case: Case, around: Surroundings) -> Detail:
    if case.kind in ("LocalQueue", "ClusterQueue"):
        return _inactive(case)
    detail, (_, local, shared) = queued(case, around), _queues(case, around)
    if name := wording.search(r"WorkloadPriorityClass \"?([\w.-]*\w)\"? not found", [case.message]):
        known = wording.listed(each.name or "" for each in around.objects(case, "WorkloadPriorityClass"))
        return Detail(
            lead="{kind} {name} names a priority class that does not exist, so Kueue does not queue it.",
            facts=[f"That is WorkloadPriorityClass {name}.", f"These exist: {known}." if known else None],
            checks=["kubectl get workloadpriorityclasses.kueue.x-k8s.io"],
            fix="Correct the job's label kueue.x-k8s.io/priority-class, or ask the platform team to create "
            f"WorkloadPriorityClass {name}. Waiting will not help.",
        )
    if case.named_owner == "platform":
        queue = f"ClusterQueue {shared}" if shared else "the queue"
        fix = f"Ask the owner of {queue} to repair what it names. The job needs no change."
        return replace(detail, lead="The queue of {kind} {name} is inactive, and admits nothing.", fix=fix)
    if "untolerated taint" in case.message:
        fix = f"Add a toleration for the flavor's taint to {case.template}, or submit to another queue."
        return replace(detail, fix=fix)
    existing = [queue.name for queue in around.objects(case, "LocalQueue") if queue.name]
    if not existing or local is None or local in existing:
        return detail
    return replace(
        detail,
        facts=[*detail.facts, f"The namespace has {wording.named('LocalQueue', existing, 10)}."],
        fix=f"Set the job's label kueue.x-k8s.io/queue-name to {wording.listed(existing, 10, 'or')}, or ask "
        f"the platform team to create LocalQueue {local}. Waiting will not help.",
    )


def _inactive(queue: Case) -> Detail:
    return Detail(
        lead="{kind} {name} is inactive, and admits nothing.",
        facts=[wording.says("It says", queue.message)],
        checks=["kubectl describe clusterqueues.kueue.x-k8s.io"],
        fix="Ask the queue's owner to create or repair what the ClusterQueue's Active condition names.",
    )


def blocked(case: Case, around: Surroundings) -> Detail:
    detail, (_, _, shared) = queued(case, around), _queues(case, around)
    if "is stopped" in case.message:
        fix = "Ask the queue's owner to set its stopPolicy to None, or submit to another queue."
        return replace(detail, lead="The queue of {kind} {name} is stopped.", fix=fix)
    if case.rule != "behind_the_head":
        return detail
    head = next((each for each in around.at(case, Head) if each.cluster_queue == shared), None)
    return replace(
        detail,
        lead="{kind} {name} stands behind another job, and its queue tries only the first.",
        facts=[*detail.facts, wording.says(f"The first is {head.name}", head.message) if head else None],
        fix=f"Wait for {head.name if head else 'the first job'} to start. If it never can, have it removed. "
        "The queue's owner can let smaller jobs pass with queueingStrategy: BestEffortFIFO.",
    )


def deactivated(case: Case, around: Surroundings) -> Detail:
    detail = queued(case, around)
    return replace(detail, facts=[detail.facts[0], detail.facts[-1]])


def given_up(detail: Detail) -> Detail:
    """Add to the detail of any fault that it caused Kueue to deactivate the job."""
    return replace(
        detail,
        facts=[*detail.facts, "Kueue has deactivated the job for this, and will not try it again."],
        checks=[*detail.checks, commands.WORKLOADS],
        afterwards="Then set spec.active to true on its Workload, or submit it again.",
    )


def gated(case: Case, around: Surroundings) -> Detail:
    gates = [gate for gate in packed.items(case.needs.gates) if not gate.startswith("(")]
    if not gates:
        said = wording.says("The queue says", case.message) if case.kind != "Pod" else None
        return Detail(facts=[said or "The input does not name the gate."])
    return Detail(
        facts=[f"It has {wording.named('gate', gates)}."],
        fix=f"Find what the controller that owns {wording.listed(gates)} is waiting for.",
    )


def suspended(case: Case, around: Surroundings) -> Detail:
    if "admitted" in case.message or any(re.match("Admitted by", each) for each in case.messages):
        return Detail(
            lead="{kind} {name} was admitted by its queue, and is still suspended.",
            facts=["It is not waiting for quota."],
            checks=[commands.WORKLOADS],
            fix="Ask the platform team to read Kueue's log, and whether a webhook or a deployment tool sets "
            "spec.suspend back to true.",
        )
    return Detail(facts=["No queue is known to hold it."])


def webhook(case: Case, around: Surroundings) -> Detail:
    name = wording.search(r'calling webhook "([^"]+)"', case.messages)
    fix = f"Ask the owner of webhook {name} to restore its pods, Service or certificate."
    return Detail(facts=[wording.says("The error", case.message)], fix=fix if name else None)
