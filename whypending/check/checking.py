"""Puts a forecast together for each workload in each cluster."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from whypending.check import mending, offers, placing, queues, quotas
from whypending.check.admitting import Admitter
from whypending.check.forecasts import BEST_FIRST, Blocker, Forecast, Notes
from whypending.check.manifests import Manifest, PodSet, Workload
from whypending.check.room import Room
from whypending.explain import wording
from whypending.model.catalogue import Catalogue
from whypending.model.records import AUTOSCALER_STATUS
from whypending.present import usual_waits
from whypending.present.clusters import Cluster, Fleet
from whypending.present.usual_waits import Request

_NEVER_CHECKED = ("the image", "Secrets and ConfigMaps", "webhooks and LimitRanges")
_DUMP = "kubectl get nodes,pods,resourcequotas,pvc -A -o json"
_NO_NODES = Blocker(
    "unknown",
    "unknown",
    "No Nodes are on record, so nothing says where it could run.",
    f"Ask with rights to list Nodes, or check it against the output of: {_DUMP}",
)


class _Draft(NamedTuple):
    forecast: Forecast
    # The request whose usual wait to look up. None if waiting cannot help.
    request: Request | None
    # Counts stale data and a missing namespace. Among equal verdicts, the cluster with fewer comes first.
    drawbacks: int
    # How much it would have to change. A misspelt label is less than a label of another cloud.
    distance: Sequence[float]


def check(
    fleet: Fleet, catalogue: Catalogue, manifest: Manifest, unnamed_cluster: str | None
) -> list[Forecast]:
    """Workloads in the manifest's order, and for each the best cluster first."""
    by_workload = [
        [_draft(cluster, catalogue, manifest, workload) for cluster in fleet.clusters.values()]
        for workload in manifest.workloads
    ]
    asking = [(it.forecast, it.request) for drafts in by_workload for it in drafts if it.request]
    waits = usual_waits.look_up(fleet, catalogue, [request for _, request in asking])
    for (forecast, _), usual in zip(asking, waits, strict=True):
        forecast.usual_wait = usual
    found = [each.forecast for drafts in by_workload for each in sorted(drafts, key=_rank)]
    for forecast in found:
        forecast.cluster = None if forecast.cluster == unnamed_cluster else forecast.cluster
    return found


def _rank(draft: _Draft) -> tuple[object, ...]:
    it = draft.forecast
    usual = it.usual_wait and it.usual_wait.p90_seconds
    wait = inf if usual is None else usual
    return BEST_FIRST.index(it.verdict), draft.drawbacks, draft.distance, len(it.blockers), wait, it.cluster


def _draft(cluster: Cluster, catalogue: Catalogue, manifest: Manifest, workload: Workload) -> _Draft:
    notes = Notes(not_checked=list(_NEVER_CHECKED))
    admitter = Admitter(cluster, manifest, workload, notes)
    pod_sets = admitter.pod_sets()
    quotas.judge(cluster, workload, pod_sets, notes)
    # A cluster whose pools are all scaled to zero has no Nodes, which differs from Nodes not being recorded.
    has_nodes = bool(cluster.nodes.all or (cluster.has("Node") and cluster.pools))
    room, own = min(
        (
            _placed(cluster, catalogue, workload, *each, has_nodes)
            for each in queues.admissions(cluster, workload, pod_sets)
        ),
        key=lambda each: (BEST_FIRST.index(each[1].verdict), len(each[1].blockers)),
    )
    notes.extend(own)
    verdict = notes.verdict if has_nodes else "unknown"
    reasons = sorted(
        dict.fromkeys(notes.blockers), key=lambda it: (it.verdict != verdict, it.verdict == "scales")
    )
    cause = reasons[0].failure_class if reasons and reasons[0] is not _NO_NODES else None
    if (
        notes.met_first
        and reasons[0] in own.blockers
        and catalogue.classes[reasons[0].failure_class].category != "queueing"
    ):
        cause = notes.met_first
    lacks_namespace = admitter.lacks_namespace()
    _add_limits(cluster, manifest, admitter, room, notes)
    if lacks_namespace:
        notes.limits.insert(0, f"There is no namespace {workload.namespace} here. Create it first.")
    forecast = Forecast(
        cluster=cluster.name,
        kind=workload.kind,
        namespace=workload.namespace,
        name=workload.name,
        verdict=verdict,
        root_cause=cause,
        summary=" ".join(each.summary for each in reasons) or _has_room(cluster, room),
        fix=_fix(cluster, workload, reasons),
        blockers=[each for each in reasons if each.verdict != "scales" and each is not _NO_NODES],
        pods=workload.pods,
        gpus=sum(each.count * each.pod.gpus for each in pod_sets),
        pools=offers.of_pools(room) if has_nodes else [],
        checked=list(dict.fromkeys(notes.checked)),
        not_checked=list(dict.fromkeys(notes.not_checked)),
        limits=list(dict.fromkeys(notes.limits)),
        data_age_seconds=cluster.age_seconds,
    )
    can_wait = verdict != "unknown" and all(
        it.verdict != "never" and catalogue.traits(it.failure_class).ends_by_waiting for it in reasons
    )
    # A pod that the API server refuses is never created, so there are no past waits to look up.
    is_on_record = not catalogue.traits(cause).refuses_creation
    models = cluster.nodes.distinct("gpu_model", room.meant_for(0)) or cluster.models_at_zero(
        pod_sets[0].shape
    )
    request = Request(cluster.name, workload.queue, forecast.gpus, models, cause)
    nearest = mending.nearest(room, room.pod_sets[0]) if verdict == "never" else []
    distance = nearest[0].distance if nearest else [inf]
    drawbacks = cluster.is_stale + lacks_namespace
    return _Draft(forecast, request if can_wait and is_on_record else None, drawbacks, distance)


def _placed(
    cluster: Cluster,
    catalogue: Catalogue,
    workload: Workload,
    pod_sets: Sequence[PodSet],
    notes: Notes,
    has_nodes: bool,
) -> tuple[Room, Notes]:
    room = Room(cluster, workload, pod_sets)
    notes.extend(placing.judge(room, catalogue) if has_nodes else Notes([_NO_NODES]))
    return room, notes


def _has_room(cluster: Cluster, room: Room) -> str:
    used = [machine for placed in room.now[0].placed for machine in placed]
    pools = [each.pool for each in used if each.pool]
    where = (
        f"in {wording.named('pool', pools, 3)}"
        if pools
        else f"on {wording.named('node', (it.name or '' for it in used), 3)}"
    )
    if not cluster.has("Pod"):
        return f"It would fit {where}, if nothing else runs there: no Pods are on record."
    when = f"was room at {wording.moment(cluster.as_of)}" if cluster.is_stale else "is room now"
    return f"There {when}, {where}."


def _fix(cluster: Cluster, workload: Workload, reasons: Sequence[Blocker]) -> str:
    """Joins the fixes: all their prose on the first line, and their YAML below it."""
    parts = [each.fix.partition("\n") for each in reasons]
    prose = [it[0] for it in parts] or ["Submit it."]
    if workload.kind.endswith(("Job", "JobSet")) and cluster.named(
        workload.kind, workload.namespace, workload.name
    ):
        prose.append(f"This {workload.kind} exists, and its pod template cannot be edited: delete it first.")
    return "\n".join([" ".join(dict.fromkeys(prose)), *dict.fromkeys(it[2] for it in parts if it[2])])


def _add_limits(cluster: Cluster, manifest: Manifest, admitter: Admitter, room: Room, notes: Notes) -> None:
    limits, classes = notes.limits, {each.failure_class for each in notes.blockers if each.verdict == "never"}
    if cluster.is_stale:
        limits.insert(0, f"The data is old: it ends at {wording.moment(cluster.as_of)}.")
    if cluster.nodes.all and not cluster.has("Pod"):
        limits.append("No Pods are on record, so every node is taken to be empty.")
    elif cluster.nodes.all and not cluster.has("Pod", everywhere=True):
        limits.append("Only some namespaces' pods are on record, so the nodes may have less room.")
    is_about_nodes = bool(room.now[0].stuck is not None and cluster.nodes.all)
    if is_about_nodes and not (cluster.has(AUTOSCALER_STATUS) or any(it.groups for it in cluster.pools)):
        limits.append("No autoscaler is on record. If there is one, a pool may grow for it, even from zero.")
    elif is_about_nodes and classes and cluster.provider == "gke":
        limits.append("If node auto-provisioning is on, GKE may create a pool for it.")
    resource = room.pod_sets[0].pod.gpu_resource
    is_lacking = any(f"taint {resource}" in it.summary for it in notes.blockers if it.verdict == "never")
    if is_lacking and admitter.may_add_tolerations():
        limits.append(
            f"GKE, AKS and EKS add the toleration for {resource} themselves. Adding it does no harm."
        )
    if manifest.workloads[1:]:
        limits.append("Each workload of the manifest is checked as if the others were not there.")
