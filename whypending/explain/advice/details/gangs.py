"""Pods that start all at once: their group, their scheduler's own objects, and deadlocks."""

from typing import NamedTuple

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import capacity, verdicts
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import ObjectState
from whypending.explain.load.surroundings import Surroundings
from whypending.model.catalogue import commands
from whypending.model.kinds import BY_NAME
from whypending.model.records import COSCHEDULING_GROUP, KAI_GROUP, KUBERNETES_GROUP, VOLCANO_GROUP


class _Scheduler(NamedTuple):
    kind: str
    # A word in `spec.schedulerName` that identifies this scheduler.
    word: str
    # The kubectl resource name of its queues, if it has any.
    queues: str | None = None


SCHEDULERS = (
    _Scheduler(VOLCANO_GROUP, "volcano", "queues.scheduling.volcano.sh"),
    _Scheduler(KAI_GROUP, "kai", "queues.scheduling.run.ai"),
    _Scheduler(COSCHEDULING_GROUP, "scheduler-plugins"),
    _Scheduler(KUBERNETES_GROUP, "default-scheduler"),
)


def incomplete(case: Case, around: Surroundings) -> Detail:
    if case.rule == "gangs_are_deadlocked":
        return Detail(
            lead="{name} is in a deadlock, which waiting will not end.",
            facts=[f"{case.message}."],
            checks=[commands.NODE_GPUS, "kubectl get pods -n {namespace} -o wide"],
            fix="Suspend or delete one of these jobs, so that the other can start, and submit it again "
            "later. To prevent this, submit them through Kueue with waitForPodsReady, or a gang scheduler.",
        )
    scheduler, group = _group(case, around)
    asks, name = capacity.requests(case.needs), group.name if group else case.needs.pod_group
    is_kueues = "kueue" in (case.needs.gates or "") or "topology" in case.message
    minimum = f", which needs {wording.count(group.pods, 'pod')} at once" if group and group.pods else ""
    return Detail(
        facts=[
            f"Its group is {name}{minimum}." if name else None,
            f"It is placed by {case.needs.scheduler}." if case.needs.scheduler else None,
            f"This member asks for {asks}." if asks else None,
            wording.says("The queue says", case.message) if is_kueues else verdicts.scheduler_says(case),
        ],
        checks=[commands.WORKLOADS] if is_kueues else _checks(scheduler, name),
        values=[("pod_group", name), ("queue", group.queue if group else None)],
    )


def queued(case: Case, around: Surroundings) -> Detail | None:
    """For a job or a pod that a gang scheduler's own queue holds."""
    scheduler, group = _group(case, around)
    if scheduler is None or scheduler.queues is None:
        return None
    name, queue = (group.name, group.queue) if group else (case.needs.pod_group, None)
    asks = f" asks for {size}" if (size := size_of(group)) else " is"
    return Detail(
        facts=[
            queue and f"Its PodGroup {name}{asks} in queue {queue}.",
            wording.says("The queue says", case.message),
        ],
        checks=_checks(scheduler, name),
        values=[("pod_group", name), ("queue", queue)],
        without_checks="kueue.x-k8s.io",
    )


def size_of(job: ObjectState | None) -> str:
    counts = ((job.pods, "pod"), (job.gpus, "GPU")) if job else ()
    return wording.listed(wording.count(number, noun) for number, noun in counts if number)


def _group(case: Case, around: Surroundings) -> tuple[_Scheduler | None, ObjectState | None]:
    for scheduler in SCHEDULERS:
        for group in around.objects(case, scheduler.kind):
            if group.name == case.needs.pod_group or (case.uid and case.uid in (group.uid, group.owner_uid)):
                return scheduler, group
    named = (each for each in SCHEDULERS if each.word in (case.needs.scheduler or ""))
    return next(named, None), None


def _checks(scheduler: _Scheduler | None, name: str | None) -> list[str]:
    # Name the API group, since several installed schedulers may each define `podgroups`.
    groups = f"podgroups.{BY_NAME[scheduler.kind].group}" if scheduler else "podgroups"
    of_group = f"kubectl describe {groups} -n {{namespace}} {{pod_group}}"
    of_queue = [f"kubectl describe {scheduler.queues} {{queue}}"] if scheduler and scheduler.queues else []
    return [of_group if name else f"kubectl get {groups} -n {{namespace}}", *of_queue]
