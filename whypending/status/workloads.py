"""The status of one workload: who has to act, who holds the GPUs it needs, the work ahead of it and the
usual wait."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from whypending.analytics.cluster.fit import union
from whypending.explain import Finding, wording
from whypending.explain.explaining import NO_NEED
from whypending.model.catalogue import Catalogue
from whypending.present import queues, usual_waits
from whypending.present.clusters import Cluster, Fleet
from whypending.present.rows import Object, Pending
from whypending.present.usual_waits import Request
from whypending.status.figures import Problem, Work, WorkloadStatus
from whypending.status.rows import Outcome, Size

_URGENCIES = ("owner", "broken", "waiting")
_MOVES = {
    "workload": "Your move: it will not run as it is.",
    "platform": "Not your fault: it is the platform team's move.",
    "provider": "Not your fault: the cloud has failed it. Tell the platform team.",
    "none": "The record does not show why, or whose move it is.",
}
_ENDS = {"failed": "It has failed.", "finished": "It has finished.", "gone": "Its pods are gone."}

Key = tuple[str, str | None, str | None]


def held_up(
    fleet: Fleet,
    catalogue: Catalogue,
    findings: Sequence[Finding],
    sizes: Mapping[Key, Size],
    broken: Sequence[Problem],
) -> list[WorkloadStatus]:
    """One for each cluster, namespace and name that has open findings."""
    own, behind = defaultdict[Key, list[Finding]](list), defaultdict[Key, list[Problem]](list)
    for each in findings:
        if each.cluster in fleet.clusters:
            own[each.cluster, each.namespace, each.workload or each.name].append(each)
    for problem in broken:
        for work in problem.work:
            behind[problem.cluster or "", work.namespace, work.name].append(problem)
    found = [_one(fleet.clusters[key[0]], alike, sizes.get(key), behind[key]) for key, alike in own.items()]
    asking = [(status, request) for status, request in found if request]
    waits = usual_waits.look_up(fleet, catalogue, [request for _, request in asking])
    for (status, _), usual in zip(asking, waits, strict=True):
        status.usual_wait = usual
    return [status for status, _ in found]


def is_down(outcome: Outcome | None, size: Size | None) -> bool:
    """Whether it has failed, or lacks ready pods without having finished."""
    if outcome and outcome.end:
        return outcome.end == "failed"
    done = outcome.succeeded if outcome else 0
    return size is not None and size.ready + done < size.desired


def with_nothing_open(
    cluster: str, outcome: Outcome, size: Size | None, faults: Iterable[Finding], *, is_clear: bool
) -> WorkloadStatus:
    """The status of a workload that has no open finding. `faults` have ended, and the latest comes first."""
    own = (it for it in faults if it.cluster == cluster and it.namespace == outcome.namespace)
    is_cut_short = outcome.end in ("failed", "gone")
    last = next((it for it in own if not it.fix.startswith(NO_NEED)), None) if is_cut_short else None
    move = "none"
    if outcome.end == "failed":
        move, whose = _move(last, ()) if last else (move, _MOVES[move])
        headline = f"{_ENDS['failed']} {whose}"
    elif outcome.end:
        headline = _ENDS[outcome.end]
    elif is_down(outcome, size):
        headline = "It lacks ready pods, and the record does not show why."
    else:
        headline = "Nothing holds it up." if is_clear else "Cannot tell whether anything holds it up."
    return WorkloadStatus(
        cluster=cluster,
        kind=outcome.kind,
        namespace=outcome.namespace,
        name=outcome.name,
        move=move,
        headline=headline,
        ready=size.ready if size and not outcome.end else None,
        desired=size.desired if size and not outcome.end else None,
        finding=last,
        fix=last.fix if last else None,
    )


def _one(
    cluster: Cluster, findings: Sequence[Finding], size: Size | None, broken: Sequence[Problem]
) -> tuple[WorkloadStatus, Request | None]:
    """The workload's status, and the request whose usual wait to look up if it only has to wait."""
    worst = min(findings, key=lambda it: (_URGENCIES.index(it.urgency), -(it.gpus or 0)))
    move, headline = _move(worst, broken)
    status = WorkloadStatus(
        cluster=cluster.name,
        kind=worst.workload_kind or worst.kind,
        namespace=worst.namespace,
        name=worst.workload or worst.name,
        move=move,
        headline=headline,
        ready=size.ready if size else None,
        desired=size.desired if size else None,
        causes=dict(Counter(each.root_cause for each in findings).most_common()),
        finding=worst,
        fix=_fix(worst, broken),
    )
    if worst.urgency == "owner":
        return status, None
    request = _in_its_queue(cluster, status, worst) or _at_its_nodes(cluster, status, worst)
    return status, request if worst.urgency == "waiting" and not broken else None


def _move(worst: Finding, broken: Sequence[Problem]) -> tuple[str, str]:
    if worst.suspect_node:
        return "platform", f"Probably not your fault: other workloads fail on node {worst.suspect_node} too."
    if worst.urgency == "waiting" and broken:
        return broken[
            0
        ].owner, f"Not your fault: it waits for capacity that is out of service ({broken[0].title})."
    if worst.root_cause == "waiting_for_node":
        return "none", "Not your fault: it waits for a new node to come into service."
    if worst.urgency == "waiting":
        return "none", "Not your fault: it is waiting its turn."
    move = "workload" if worst.urgency == "owner" else worst.owner
    return move, _MOVES[move]


def _fix(worst: Finding, broken: Sequence[Problem]) -> str:
    """The finding's fix, unless the workload waits for broken nodes, which that fix does not know about."""
    if worst.urgency == "waiting" and broken:
        return f"Ask the platform team to bring back {wording.named('node', broken[0].nodes, 3)}."
    return worst.fix


def _at_its_nodes(cluster: Cluster, status: WorkloadStatus, worst: Finding) -> Request | None:
    own, nodes = (status.namespace, status.name), cluster.nodes
    if not (waiting := [each for each in cluster.rows(Pending) if (each.namespace, each.workload) == own]):
        return None
    largest = max(waiting, key=lambda each: each.gpus)
    usable = union(nodes.suiting(each.shape) for each in waiting if each.gpus == largest.gpus)
    holding = (it for it in cluster.gpu_holders if largest.gpus and nodes.having("node", it.node) & usable)
    status.holders = _added_up((it.namespace, it.workload, it.pods, it.gpus) for it in holding)
    ahead = cluster.ahead(usable, largest.priority, [own], largest.since)
    status.ahead = _added_up((it.namespace, it.workload, it.pods, it.pods * it.gpus) for it in ahead)
    models = nodes.distinct("gpu_model", usable) or cluster.models_at_zero(largest.shape)
    waited = (cluster.clock - largest.since).total_seconds() + (worst.queue_seconds or 0)
    gpus = sum(each.gpus * each.pods for each in waiting)
    return Request(cluster.name, largest.queue, gpus, models, worst.root_cause, waited)


def _in_its_queue(cluster: Cluster, status: WorkloadStatus, worst: Finding) -> Request | None:
    own = (
        it
        for it in cluster.objects("Workload")
        if (it.namespace, it.owner_name) == (status.namespace, status.name)
    )
    job = next((each for each in own if not each.cluster_queue), None)
    if not (job and (local := cluster.named("LocalQueue", job.namespace, job.queue))):
        return None

    def turn(it: Object) -> tuple[int, object]:
        return -(it.priority or 0), it.created_at or cluster.clock

    def work(jobs: Iterable[Object]) -> list[Work]:
        return _added_up((it.namespace, it.owner_name or it.name, it.pods or 0, it.gpus or 0) for it in jobs)

    status.holders = work(queues.admitted_to(cluster, local.cluster_queue))
    status.ahead = work(it for it in queues.queued_in(cluster, local.cluster_queue) if turn(it) < turn(job))
    return Request(cluster.name, job.queue, job.gpus or 0, [], worst.root_cause, worst.wait_seconds or 0)


def _added_up(parts: Iterable[tuple[str | None, str | None, int, int]]) -> list[Work]:
    found: dict[object, Work] = {}
    for namespace, name, pods, gpus in parts:
        work = found.setdefault((namespace, name), Work(namespace=namespace, name=name, pods=0, gpus=0))
        work.pods += pods
        work.gpus += gpus
    return sorted(found.values(), key=lambda it: (-it.gpus, -it.pods, it.namespace or "", it.name or ""))
