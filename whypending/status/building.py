"""Puts the status together."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import structs

from whypending.analytics.config import NEVER
from whypending.explain import Query, assurance, explain, wording
from whypending.explain.advice import templates, undoing
from whypending.explain.advice.checks import Access
from whypending.explain.advice.suspicions import JUST_BEFORE, Suspects
from whypending.explain.load import changes, history, notices, selecting
from whypending.model.catalogue import Catalogue
from whypending.present.clusters import Cluster, Fleet
from whypending.status import outages, pools, rows, sorting, workloads
from whypending.status.figures import Freshness, Gap, Problem, Status, Work
from whypending.status.sorting import Group, Sorter

RECENT = timedelta(hours=2)


def status(
    fleet: Fleet,
    catalogue: Catalogue,
    query: Query,
    access: Mapping[str, Access],
    unnamed_cluster: str | None,
) -> Status:
    reader = fleet.reader
    since = selecting.moment_of(reader, query.since or RECENT) or NEVER
    query = structs.replace(query, since=None, include_ended=False)
    gaps = rows.gaps(reader, fleet.clusters, since)
    found = Status(clusters=[_freshness(each, gaps[name]) for name, each in fleet.clusters.items()])
    namespace, name = selecting.target_of(query)
    findings = explain(reader, catalogue, query, access=access) if name else []
    names = {(each.cluster, each.namespace, each.workload or each.name) for each in findings}
    # If the name matched only a namespace, show everything in that namespace.
    if findings and all(
        each.namespace == name and name not in (each.name, each.workload) for each in findings
    ):
        namespace, name = name, None

    def is_wanted(cluster: str, work: Work) -> bool:
        is_named = not name or work.name == name or (cluster, work.namespace, work.name) in names
        return is_named and namespace in (None, work.namespace) and query.team in (None, work.team)

    _Problems(fleet, catalogue, access, since, query.pool).add_to(found, is_wanted, only_with_work=bool(name))
    sizes = _add_sizes(fleet, found, [name, *(each for *_, each in names)])
    _keep_what_has_recovered(fleet, found, sizes)
    if name:
        found.workloads = workloads.held_up(fleet, catalogue, findings, sizes, found.broken)
    _add_limits(fleet, found, query, access)
    if name and not found.workloads:
        _add_outcomes(fleet, catalogue, found, query, access, sizes)
    lists = (
        found.clusters,
        found.workloads,
        found.broken,
        found.waiting,
        found.owners,
        found.recovered,
        found.pools,
    )
    for each in (*(it for own in lists for it in own), *filter(None, (it.finding for it in found.workloads))):
        each.cluster = None if each.cluster == unnamed_cluster else each.cluster
    return found


class _Problems:
    def __init__(
        self,
        fleet: Fleet,
        catalogue: Catalogue,
        access: Mapping[str, Access],
        since: datetime,
        pool: str | None,
    ) -> None:
        self._fleet, self._access, self._pool = fleet, access, pool
        reader, names = fleet.reader, fleet.clusters
        hidden_once_ended = catalogue.where(lambda traits: traits.ends_by_waiting or not traits.is_fault)
        finding_groups, stretches = (
            rows.finding_groups(reader, names, since, hidden_once_ended),
            rows.stretches(reader, names, since),
        )
        suspects = history.suspect_nodes(reader, names)
        self._sorters = {name: Sorter(each, catalogue) for name, each in names.items()}
        self._groups = {
            name: self._sorters[name].groups(
                outages.find(each, stretches[name], suspects[name], finding_groups[name], since),
                finding_groups[name],
            )
            for name, each in names.items()
        }
        every = [(name, group) for name, own in self._groups.items() for group in own]
        starts = [
            group.since for name, group in every if group.since and name in fleet.coverage.watched_clusters
        ]
        self._suspects = Suspects(
            changes.load(reader, names, min(starts) - JUST_BEFORE, NEVER) if starts else []
        )
        examples = {
            it.example for _, group in every if group.section != "waiting" for it in _representatives(group)
        }
        self._incidents = history.incidents(reader, examples)

    def add_to(self, status: Status, is_wanted: Callable[[str, Work], bool], *, only_with_work: bool) -> None:
        for name, cluster in self._fleet.clusters.items():
            for group in self._groups[name]:
                is_dated = group.section == "recovered" and cluster.is_stale
                if is_dated or not self._is_in_the_pool(name, group):
                    continue
                problem = self._problem(cluster, group)
                had_work, problem.work = (
                    bool(problem.work),
                    [it for it in problem.work if is_wanted(name, it)],
                )
                # Show an outage even if none of the selected work waits for it, since lost capacity affects
                # every team.
                if problem.work or ((group.outage or not had_work) and not only_with_work):
                    getattr(status, group.section).append(problem)
            own = pools.of_cluster(cluster, filter(None, (group.outage for group in self._groups[name])))
            status.pools += [each for each in own if self._pool in (None, each.pool) and not only_with_work]
        for problems in (status.broken, status.waiting, status.owners):
            problems.sort(
                key=lambda it: (-it.gpus_out - it.gpus, -it.pods, -len(it.nodes), it.cluster, it.title)
            )
        status.recovered.sort(key=lambda it: (it.stable_seconds, it.cluster, it.title))
        status.pools.sort(key=lambda it: (-it.out, -it.wanted, -it.gpus, it.cluster, it.pool or ""))

    def _is_in_the_pool(self, cluster: str, group: Group) -> bool:
        if self._pool is None or (group.outage and group.outage.pool == self._pool):
            return True
        return not group.outage and any(
            self._pool in self._sorters[cluster].pools_of(it) for it in group.members
        )

    def _problem(self, cluster: Cluster, group: Group) -> Problem:
        outage, sorter, ended_at = group.outage, self._sorters[cluster.name], group.ended_at
        access, harm, leading = (
            self._access.get(cluster.name, Access()),
            sorter.harm(group),
            _representatives(group),
        )
        change = harm and self._suspects.before(harm)
        relief = harm and ended_at and self._suspects.relief(harm, ended_at)
        own_pools = {outage.pool} if outage else {pool for it in leading for pool in sorter.pools_of(it)}
        # A container's fault says nothing about the rest of its pool.
        if not outage and group.entry.category in ("runtime", "startup", "unknown"):
            own_pools = set()
        work = [
            Work(namespace=namespace, name=name, pods=pods, gpus=gpus, team=team)
            for (namespace, name), (pods, gpus, team) in sorting.held_up(group).items()
        ]
        incidents = (it.name for each in leading for it in self._incidents[f"{each.example}/{each.cause}"])
        suspect = outage.suspect if outage else None
        message = suspect.message if suspect else next((each.message for each in leading), None)
        values = {
            "node": suspect.node if suspect else None,
            "context": access.context,
            "kubeconfig": access.kubeconfig,
        }
        return Problem(
            cluster=cluster.name,
            root_cause=leading[0].cause if leading and (suspect or not outage) else group.entry.id,
            owner=group.owner,
            title=outage.title if outage else leading[0].cause,
            since=group.since,
            pool=(own_pools.pop() or None) if len(own_pools) == 1 else None,
            subject=None if outage else sorting.subject_of(group),
            nodes=outage.names if outage else [],
            gpus_out=outage.gpus if outage else 0,
            work=sorted(work, key=lambda it: (-it.gpus, -it.pods, it.namespace or "", it.name or "")),
            trend=None if ended_at else group.trend(cluster.clock),
            incident_id=next(incidents, None),
            message=wording.gist(message, 400) if message else None,
            action=templates.command("kubectl cordon {node}", values)
            if suspect and suspect.in_service
            else None,
            suspect_change=undoing.described(change, access) if change else None,
            ended_at=ended_at,
            stable_seconds=max((cluster.clock - ended_at).total_seconds(), 0) if ended_at else None,
            relief=undoing.described(relief, access) if relief else None,
        )


def _representatives(group: Group) -> list[rows.FindingGroup]:
    """Up to three members to describe the group by, preferring open ones, then those of its class, then
    the most GPUs."""
    ranked = sorted(
        group.members, key=lambda it: (it.ended_at is not None, it.cause != group.entry.id, -it.gpus)
    )
    return ranked[:3]


def _freshness(cluster: Cluster, gaps: Sequence[rows.Gap]) -> Freshness:
    own = [Gap(each.started_at, each.ended_at) for each in gaps]
    has_nodes = cluster.has("Node") or bool(cluster.nodes.all)
    return Freshness(
        cluster.name, cluster.provider, cluster.as_of, cluster.age_seconds, cluster.is_stale, has_nodes, own
    )


def _add_sizes(fleet: Fleet, found: Status, more: Sequence[str | None]) -> dict[workloads.Key, rows.Size]:
    problems = (*found.broken, *found.waiting, *found.owners, *found.recovered)
    names = {*more, *(work.name for each in problems for work in each.work)}
    sizes = rows.sizes(fleet.reader, fleet.clusters, list(filter(None, names)))
    for each in problems:
        for work in each.work:
            if size := sizes.get((each.cluster or "", work.namespace, work.name)):
                work.ready, work.desired = size.ready, size.desired
    return sizes


def _keep_what_has_recovered(fleet: Fleet, found: Status, sizes: Mapping[workloads.Key, rows.Size]) -> None:
    """Leaves out work that is still down, and a problem that hit no other work and no node."""
    names = {work.name for each in found.recovered for work in each.work if work.name}
    outcomes = rows.outcomes(fleet.reader, fleet.clusters, names, with_history=False)
    for each in [it for it in found.recovered if it.work]:
        hit = {(each.cluster or "", work.namespace, work.name): work for work in each.work}
        each.work = [
            it for key, it in hit.items() if not workloads.is_down(outcomes.get(key), sizes.get(key))
        ]
        if not (each.work or each.nodes):
            found.recovered.remove(each)


def _add_outcomes(
    fleet: Fleet,
    catalogue: Catalogue,
    found: Status,
    query: Query,
    access: Mapping[str, Access],
    sizes: Mapping[workloads.Key, rows.Size],
) -> None:
    """Adds the named workloads, of which none has an open finding. That does not make them healthy."""
    namespace, name = selecting.target_of(query)
    every = rows.outcomes(fleet.reader, fleet.clusters, [name or ""], with_history=True)
    own = {key: it for key, it in every.items() if namespace in (None, it.namespace)}
    faults = []
    if any(it.end in ("failed", "gone") for it in own.values()):
        ended = explain(fleet.reader, catalogue, structs.replace(query, include_ended=True), access=access)
        faults = [each for each in ended if each.urgency != "waiting"]
    found.workloads = [
        workloads.with_nothing_open(key[0], it, sizes.get(key), faults, is_clear=found.is_clear)
        for key, it in own.items()
    ]
    if any(it.end == "gone" or workloads.is_down(it, sizes.get(key)) for key, it in own.items()):
        found.is_clear, found.looked_at = False, None


def _add_limits(fleet: Fleet, found: Status, query: Query, access: Mapping[str, Access]) -> None:
    """Adds the reasons why the status may be incomplete.

    It is called clear only if there are none and nothing is open.
    """
    if blind := [each.cluster or "" for each in found.clusters if not each.has_nodes]:
        where = f" in {wording.listed(blind, 3)}" if found.clusters[1:] else ""
        found.limits.append(f"No Nodes are on record{where}, so lost capacity does not show.")
    if fleet.is_a_store:
        found.limits += notices.of_lost_sight(fleet.reader, query, list(fleet.clusters))
    if not (found.workloads or found.broken or found.waiting or found.owners):
        sure = assurance.assess(fleet.reader, query, access)
        found.looked_at = sure.text if sure.is_clear else None
        found.limits += [] if sure.is_clear else sure.text.splitlines()
        found.is_clear = not found.limits and not any(each.is_stale for each in found.clusters)
