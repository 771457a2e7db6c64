"""Kueue: whether the workload's queue exists and works, and which flavor's quota could hold it."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from msgspec import structs

from whypending.analytics.cluster.fit import meets, untolerated
from whypending.check.forecasts import Notes
from whypending.check.manifests import PodSet, Workload
from whypending.explain import wording
from whypending.explain.advice.details import capacity, taints
from whypending.model import packed
from whypending.present.clusters import Cluster
from whypending.present.queues import admitted_to, condition, queued_in
from whypending.present.rows import Object

_WRONG = "queue_misconfigured"

Admission = tuple[Sequence[PodSet], Notes]


def admissions(cluster: Cluster, workload: Workload, pod_sets: Sequence[PodSet]) -> list[Admission]:
    """For each flavor that the queue could assign: the pod sets as Kueue would modify them, and what was
    found."""
    notes = Notes()
    queue = _cluster_queue(cluster, workload, notes) if workload.queue else None
    if queue is None or queue.limits is None:
        return [(pod_sets, notes)]
    notes.not_checked.append("the queue's admission checks, preemption and topology")
    _look_ahead(cluster, queue, notes)
    found: list[Admission] = []
    leading = pod_sets[0].pod.gpu_resource or "cpu"
    flavors = [key.rpartition(":")[0] for key in packed.pairs(queue.limits) if key.endswith(f":{leading}")]
    for name in flavors or [""]:
        own = Notes()
        own.extend(notes)
        _weigh_quota(cluster, queue, name, pod_sets, own)
        flavor = cluster.named("ResourceFlavor", None, name)
        # Pod sets with no accelerator may get a different flavor, which is not modelled.
        given = [_given(flavor, it, own) if flavor and it.requests.get(leading) else it for it in pod_sets]
        found.append((given, own))
    return found


def _cluster_queue(cluster: Cluster, workload: Workload, notes: Notes) -> Object | None:
    local = cluster.named("LocalQueue", workload.namespace, workload.queue)
    if local is None:
        if cluster.has("LocalQueue"):
            own = (
                it.name or "" for it in cluster.objects("LocalQueue") if it.namespace == workload.namespace
            )
            summary = f"There is no LocalQueue {workload.queue} in {workload.namespace}."
            others = wording.listed(own, last="or")
            notes.block("never", _WRONG, summary, f"Submit it to {others}." if others else "Ask for a queue.")
        else:
            notes.not_checked.append(f"LocalQueue {workload.queue}, as no queue is on record")
        return None
    shared = cluster.named("ClusterQueue", None, local.cluster_queue)
    if shared is None and cluster.has("ClusterQueue"):
        summary = f"LocalQueue {local.name} feeds ClusterQueue {local.cluster_queue}, which does not exist."
        notes.block("never", _WRONG, summary, "Ask the queue's owner to repair it, or use another.")
    elif shared is None or shared.limits is None:
        notes.not_checked.append(f"the quota of ClusterQueue {local.cluster_queue}")
    both = [each for each in (shared, local) if each]
    if stopped := next((each for each in both if each.suspended), None):
        summary = f"{stopped.kind} {stopped.name} is stopped."
        notes.block("waits", "queue_blocked", summary, "Ask the queue's owner when it will be resumed.")
    elif shared and (said := condition(shared, "Active")) and said.status == "False":
        summary = f"ClusterQueue {shared.name} is inactive.{wording.says(' It says', said.message) or ''}"
        notes.block("waits", _WRONG, summary, "Ask the queue's owner to repair what it names.")
    return shared


def _look_ahead(cluster: Cluster, queue: Object, notes: Notes) -> None:
    if not (ahead := queued_in(cluster, queue.name)):
        return
    gpus = wording.count(sum(each.gpus or 0 for each in ahead), "GPU")
    summary = (
        f"{wording.count(len(ahead), 'job waits', 'jobs wait')} in ClusterQueue {queue.name}, for {gpus}."
    )
    if queue.queueing_strategy == "StrictFIFO":
        fix = "Wait, or give it a higher priority than theirs."
        notes.block("waits", "queue_blocked", f"{summary} It admits in strict order.", fix)
    else:
        notes.limits.append(summary)


def _weigh_quota(
    cluster: Cluster, queue: Object, flavor: str, pod_sets: Sequence[PodSet], notes: Notes
) -> None:
    name, keys = f"ClusterQueue {queue.name}", packed.pairs(queue.limits)
    for resource in dict.fromkeys(it for each in pod_sets for it in each.requests):
        asked = sum(each.requests.get(resource, 0) * each.count for each in pod_sets)
        covering = [key for key in keys if key.endswith(f":{resource}")]
        is_leading = resource == pod_sets[0].pod.gpu_resource
        if not covering:
            # Kueue can be configured to ignore other resources, so only the GPU, CPU and memory are sure to
            # block.
            if is_leading or resource in ("cpu", "memory"):
                fix = "Submit it to a queue that has, or ask this one's owner for some."
                notes.block("never", _WRONG, f"{name} has no quota for {resource}.", fix)
            continue
        if f"{flavor}:{resource}" in covering and (is_leading or len(pod_sets) == 1):
            covering = [f"{flavor}:{resource}"]
        most, left = map(sum, zip(*(_quota(cluster, queue, key) for key in covering), strict=True))
        where = f"{name} in flavor {covering[0].rpartition(':')[0]}" if len(covering) == 1 else name
        told = f"It asks for {capacity.amount(resource, asked)}, and {where}"
        if asked > most:
            fix = "Make it smaller, or ask the queue's owner for more quota."
            notes.block("never", _WRONG, f"{told} can give at most {capacity.amount(resource, most)}.", fix)
        elif asked > left:
            summary = f"{told} has {capacity.amount(resource, max(left, 0))} left."
            notes.block("waits", "queue_quota_wait", summary, "Wait for admitted work to finish.")
        elif is_leading:
            notes.checked.append(f"{where} ({asked:g} asked and {left:g} free)")


def _quota(cluster: Cluster, queue: Object, key: str) -> tuple[float, float]:
    """The most of a flavor's resource that the queue could have, including borrowing, and how much of that
    is free."""
    kin = [it for it in cluster.objects("ClusterQueue") if queue.cohort and it.cohort == queue.cohort] or [
        queue
    ]
    # The watcher does not record a ClusterQueue when only its usage changes, so add up its admitted Workloads
    # instead.
    users = {it.name: admitted_to(cluster, it.name) if cluster.has("Workload") else [it] for it in kin}
    used = {name: sum(packed.numbers(it.usage).get(key, 0) for it in own) for name, own in users.items()}
    own = packed.numbers(queue.limits).get(key, 0) + packed.numbers(queue.borrowing_limits).get(key, inf)
    shared = sum(packed.numbers(each.limits).get(key, 0) for each in kin)
    return min(own, shared), min(own - used[queue.name], shared - sum(used.values()))


def _given(flavor: Object, pod_set: PodSet, notes: Notes) -> PodSet:
    """Kueue adds the flavor's labels and tolerations to the pods that it admits."""
    pod, labels = pod_set.pod, packed.pairs(flavor.selector)

    def allows(demands: Sequence[packed.Requirement]) -> bool:
        return all(meets(labels[each.key], each) for each in demands if each.key in labels)

    terms = packed.affinity_terms(pod.affinity) or [[]]
    if not (allows(packed.selector_demands(pod.selector)) and any(map(allows, terms))):
        summary = f"Flavor {flavor.name} is for nodes with {flavor.selector}, which it does not select."
        notes.block("never", _WRONG, summary, "Correct the selector, or use a queue with such a flavor.")
        return pod_set
    tolerations = ",".join(filter(None, (pod.tolerations, flavor.tolerations)))
    if lacking := untolerated(flavor.taints, tolerations):
        summary = f"It does not tolerate {wording.listed(map(str, lacking))}, of flavor {flavor.name}."
        notes.block("never", _WRONG, summary, f"Add:\n{taints.tolerations_yaml(lacking)}")
    selector = ",".join(filter(None, (pod.selector, flavor.selector)))
    return replace(pod_set, pod=structs.replace(pod, selector=selector, tolerations=tolerations))
