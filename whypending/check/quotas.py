"""The namespace's ResourceQuotas, as the API server would apply them to all of a workload's pods."""

from collections import Counter
from collections.abc import Sequence

from whypending.analytics.cluster.fit import meets
from whypending.check.forecasts import Notes
from whypending.check.manifests import PodSet, Workload
from whypending.explain import wording
from whypending.model import packed
from whypending.model.packed import Requirement
from whypending.present.clusters import Cluster
from whypending.present.rows import Object, Pending

_CLASS = "namespace_quota_exceeded"
_SYNONYMS = {"count/pods": "pods"} | {it: f"requests.{it}" for it in ("cpu", "memory", "ephemeral-storage")}


def judge(cluster: Cluster, workload: Workload, pod_sets: Sequence[PodSet], notes: Notes) -> None:
    if not cluster.has("ResourceQuota"):
        notes.not_checked.append("the namespace's quota")
    for quota in cluster.objects("ResourceQuota"):
        if quota.namespace == workload.namespace:
            scopes = packed.requirements(None, quota.requirements)
            counted = [each for each in pod_sets if all(_is_in(scope, each) for scope in scopes)]
            _apply(quota, counted, cluster, workload, notes)


def _is_in(scope: Requirement, pod_set: PodSet) -> bool:
    if scope.key == "PriorityClass":
        return meets(pod_set.pod.priority_class or None, scope)
    is_best_effort = not (pod_set.pod.cpu or pod_set.pod.memory)
    own = {"BestEffort": is_best_effort, "Terminating": pod_set.has_deadline}
    return own.get(scope.key.removeprefix("Not")) is (not scope.key.startswith("Not"))


def _charge(pod_set: PodSet) -> dict[str, float]:
    requests = {f"requests.{name}": amount for name, amount in pod_set.requests.items()}
    if pod_set.claims_gpus:
        del requests[f"requests.{pod_set.pod.gpu_resource}"]
    return {
        "pods": 1,
        **requests,
        **{f"limits.{name}": it for name, it in pod_set.limits.items() if "/" not in name},
    }


def _apply(
    quota: Object, pod_sets: Sequence[PodSet], cluster: Cluster, workload: Workload, notes: Notes
) -> None:
    figures, name = packed.numbers(quota.details), f"ResourceQuota {quota.name}"
    own = _held_already(cluster, workload)
    for key in (each.removeprefix("hard.") for each in figures if each.startswith("hard.")):
        resource = _SYNONYMS.get(key, key)
        hard, used = figures[f"hard.{key}"], max(figures.get(f"used.{key}", 0) - own[resource], 0)
        if any(_leaves_unset(each, resource) for each in pod_sets):
            fix = f"Set {resource} on every container, unless a LimitRange gives it a default."
            notes.block("unknown", _CLASS, f"{name} refuses a pod that does not set {resource}.", fix)
        each_pod = [_charge(each).get(resource, 0) for each in pod_sets]
        if not (asked := sum(amount * it.count for amount, it in zip(each_pod, pod_sets, strict=True))):
            continue
        told = f"It asks for {_amount(resource, asked)} {resource}, and {name}"
        if max(each_pod) > hard or (asked > hard and not workload.runs_in_turns):
            fix = f"Ask for at most {_amount(resource, hard)} in all, or ask the quota's owner to raise it."
            notes.block("never", _CLASS, f"{told} allows {_amount(resource, hard)} in all.", fix)
        elif round(used + asked - hard, 6) > 0:
            left = f"has {_amount(resource, max(hard - used, 0))} of {_amount(resource, hard)} left."
            fix = "Wait for other pods in the namespace to end, or ask the quota's owner to raise it."
            notes.block("waits", _CLASS, f"{told} {left}{_pending(cluster, workload, resource)}", fix)
        elif "/" in resource:
            free = f"{_amount(resource, asked)} asked and {_amount(resource, hard - used)} free"
            notes.checked.append(f"{name} ({resource.removeprefix('requests.')}: {free})")


def _held_already(cluster: Cluster, workload: Workload) -> Counter[str]:
    """The quota held by the existing pods of a workload with the same name, which this one would replace."""
    held = Counter[str]()
    for it in cluster.residents:
        if (it.namespace, it.workload) == (workload.namespace, workload.name) and not it.is_nominated:
            amounts = {"cpu": it.cpu, "memory": it.memory, it.gpu_resource: it.gpus}
            held.update({"pods": it.pods, **{f"requests.{name}": size for name, size in amounts.items()}})
    return held


def _leaves_unset(pod_set: PodSet, resource: str) -> bool:
    """Whether a container omits a CPU or memory value that the quota requires.

    A missing request defaults to the limit.
    """
    side, _, name = resource.partition(".")
    given = ([it.get("limits") or {}, it.get(side) or {}] for it in pod_set.containers)
    return name in ("cpu", "memory") and not all(name in limits or name in own for limits, own in given)


def _pending(cluster: Cluster, workload: Workload, resource: str) -> str:
    own = (it for it in cluster.rows(Pending) if it.namespace == workload.namespace)
    gpus = sum(it.gpus * it.pods for it in own if f"requests.{it.gpu_resource}" == resource)
    return (
        f" Pods that are still Pending count against it, with {wording.count(gpus, 'GPU')}." if gpus else ""
    )


def _amount(resource: str, size: float) -> str:
    return wording.memory(size) if resource.endswith(("memory", "storage")) else f"{round(size, 3):,.10g}"
