"""The cluster around some cases, each at its own moment.

Nothing is loaded until a case asks for it, and then it is loaded for all of them at once.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import cached_property

import msgspec

from whypending.explain import wording
from whypending.explain.advice.cases import Case
from whypending.explain.load import history
from whypending.explain.load.nodes import Nodes
from whypending.explain.load.rows import (
    GroupState,
    Neighbour,
    NodeLife,
    NodeState,
    NodeTrouble,
    ObjectState,
    R,
    Row,
    Sighting,
    Tenant,
    columns,
    fetch_for,
    node_subject,
)
from whypending.model import packed
from whypending.model.providers import LIFECYCLE_TAINT
from whypending.sql.client import Reader

# Each ended problem has a past of its own. Beyond this many, only its own record is used.
MOMENTS = 100

_AT_MOMENTS = """
WITH m AS (
    SELECT unnest($1::VARCHAR[]) AS cluster, unnest($2::VARCHAR[])::TIMESTAMPTZ AS moment,
           unnest(range(len($1::VARCHAR[]))) AS n
), found AS ({})
SELECT * EXCLUDE (n), list(n) AS moments FROM found GROUP BY ALL ORDER BY ALL
"""
_HOLDS = "coalesce(s.valid_from <= moment, true) AND coalesce(moment < s.valid_to, true)"
_NODES = f"""
SELECT n, s.node, s.health, s.labels, s.taints, s.cpu, s.memory, s.gpus, s.resources,
       l.node_pool, l.gpu_model, greatest(l.gpus, s.gpus) AS size, l.expects_gpus
FROM m JOIN work.node_states s USING (cluster)
JOIN work.nodes l ON l.subject = s.subject AND l.node_uid = s.node_uid
WHERE {_HOLDS} AND s.node IS NOT NULL
"""
_TENANTS = """
SELECT n, node, namespace, coalesce(workload, pod) AS workload, coalesce(sum(gpus), 0)::BIGINT AS gpus,
       coalesce(sum(cpu), 0) AS cpu, coalesce(sum(memory), 0) AS memory, max(host_ports) AS host_ports
FROM m JOIN work.pod_lives USING (cluster)
WHERE has_record AND node IS NOT NULL AND bound_by <= moment AND coalesce(moment < ended_at, true)
GROUP BY ALL
"""
_NEIGHBOURS = """
SELECT n, namespace, pod, labels, CASE WHEN bound_by <= moment THEN node END AS node
FROM m JOIN work.pod_lives USING (cluster)
WHERE has_record AND pod IS NOT NULL AND first_at <= moment AND coalesce(moment < ended_at, true)
  AND list_contains($3::VARCHAR[], coalesce(namespace, ''))
"""
_OBJECTS = f"""
SELECT n, {columns(ObjectState, "s")} FROM m JOIN work.object_states s USING (cluster)
WHERE {_HOLDS} AND kind = $4::VARCHAR
  AND (kind = 'DaemonSet' OR list_contains($3::VARCHAR[], coalesce(namespace, '')))
"""
_GROUPS = f"""
SELECT n, {columns(GroupState, "g")} FROM m JOIN work.group_states g USING (cluster)
WHERE node_group IS NOT NULL AND observed_at <= moment + INTERVAL 1 MINUTE
QUALIFY row_number() OVER (PARTITION BY n, node_group ORDER BY observed_at DESC) = 1
"""
_TROUBLES = """
SELECT subject, ready, ready_reason, ready_message, unschedulable, taints,
       min(coalesce(seen_at, ready_changed_at)) AS first_at
FROM work.node_facts
WHERE subject IN (SELECT unnest($1::VARCHAR[]))
  AND (NOT ready OR unschedulable OR regexp_matches(taints, ($2::VARCHAR[])[1]))
GROUP BY ALL ORDER BY max(coalesce(seen_at, ready_changed_at)) NULLS FIRST, ready, ready_message, taints
"""
_PREEMPTORS = """
SELECT DISTINCT pod_uid AS uid, 'pod ' || concat_ws('/', namespace, pod) AS name, priority
FROM work.pod_lives WHERE pod_uid IN (SELECT unnest($1::VARCHAR[]))
UNION
SELECT uid, coalesce(owner_kind, kind) || ' ' || concat_ws('/', namespace, coalesce(owner_name, name)), NULL
FROM work.object_states WHERE kind = 'Workload' AND uid IN (SELECT unnest($1::VARCHAR[]))
"""
_PLACEMENTS = """
SELECT cluster, node_group, min(placement) AS placement FROM work.scale_ups
WHERE node_group IN (SELECT unnest($1::VARCHAR[])) AND claim IS NULL AND placement IS NOT NULL GROUP BY ALL
"""
PREEMPTOR = r"Preempted by (?:pod )?(\S*[-/]\S+) on node|accommodate a workload \(UID: ([\w-]+)"


class _Preemptor(Row, frozen=True):
    uid: str
    name: str
    priority: int | None


class _Placement(Row, frozen=True):
    cluster: str
    node_group: str
    placement: str


class Surroundings:
    def __init__(self, reader: Reader, cases: Collection[Case]) -> None:
        self._reader = reader
        self._cases = cases
        wanted = {(not case.is_open, case.moment, case.cluster) for case in cases if case.moment}
        newest = sorted(wanted, key=lambda each: (each[0], -each[1].timestamp(), each[2]))
        kept = [each for place, each in enumerate(newest) if place < MOMENTS or not each[0]]
        self._moments: list[tuple[str, datetime]] = list(dict.fromkeys((name, at) for _, at, name in kept))
        self._numbers: dict[object, int] = {moment: number for number, moment in enumerate(self._moments)}
        self._namespaces = sorted({"", *(case.namespace or "" for case in cases)})
        self._objects: dict[str, dict[int, list[ObjectState]]] = {}
        self._indexes: dict[int, Nodes] = {}

    def reaches(self, case: Case) -> bool:
        return self._number(case) >= 0

    def nodes(self, case: Case) -> Nodes:
        number = self._number(case)
        if number not in self._indexes:
            self._indexes[number] = Nodes(self._nodes.get(number, []), lambda: self._tenants.get(number, []))
        return self._indexes[number]

    def neighbours(self, case: Case) -> list[Neighbour]:
        return [
            pod for pod in self._neighbours.get(self._number(case), []) if pod.namespace == case.namespace
        ]

    def groups(self, case: Case) -> list[GroupState]:
        return self._groups.get(self._number(case), [])

    def objects(self, case: Case, kind: str) -> list[ObjectState]:
        """Those in the subject's namespace or in none. DaemonSets come from every namespace."""
        if kind not in self._objects:
            self._objects[kind] = self._at_moments(ObjectState, _OBJECTS, self._namespaces, kind)
        found = self._objects[kind].get(self._number(case), [])
        return [each for each in found if kind == "DaemonSet" or each.namespace in (None, case.namespace)]

    def named(self, case: Case, kind: str, name: str | None) -> ObjectState | None:
        return next((each for each in self.objects(case, kind) if each.name == name), None) if name else None

    def life(self, case: Case, node: str | None) -> NodeLife | None:
        """The subject's own node, or one that its scale-ups brought."""
        lives = self._lives.get(node_subject(case.cluster, node), []) if node else []
        begun = [n for n in lives if n.registered_at and case.moment and n.registered_at <= case.moment]
        return begun[-1] if begun else next(iter(lives), None)

    def trouble(self, case: Case, node: str) -> NodeTrouble | None:
        """What was last wrong with a node at the case's moment, or else what first was afterwards."""
        states = self._troubles.get(node_subject(case.cluster, node), [])
        begun = [s for s in states if not s.first_at or not case.moment or s.first_at <= case.moment]
        return begun[-1] if begun else next(iter(states), None)

    def node_report(self, case: Case) -> str | None:
        """What the pod's node said of the same fault. The pod often sees only a symptom."""
        said = self._node_sightings.get(node_subject(case.cluster, case.node), []) if case.node else []
        reports = [s for s in said if s.message and case.cause in packed.items(s.classes)]
        moment = case.moment
        return min(reports, key=lambda s: abs(s.at - moment)).message if reports and moment else None

    def preemptor(self, uid: str) -> str | None:
        """Schedulers and queues name a preemptor by its uid alone."""
        found = self._preemptors.get(uid)
        if found is None:
            return None
        return found.name if found.priority is None else f"{found.name} (priority {found.priority})"

    def placement(self, case: Case) -> str | None:
        """The compact placement that any scale-up of the same group showed, a later one too."""
        return self._placements.get((case.cluster, case.scale_up.node_group if case.scale_up else None))

    def _number(self, case: Case) -> int:
        return self._numbers.get((case.cluster, case.moment), -1)

    def _at_moments(self, row: type[R], sql: str, *rest: object) -> dict[int, list[R]]:
        if not self._moments:
            return {}
        clusters, times = [name for name, _ in self._moments], [at.isoformat() for _, at in self._moments]
        found: dict[int, list[R]] = defaultdict(list)
        for values in self._reader.query(_AT_MOMENTS.format(sql), [clusters, times, *rest]).dicts():
            state = msgspec.convert(values, row)
            for number in values["moments"]:
                found[number].append(state)
        return found

    @cached_property
    def _nodes(self) -> dict[int, list[NodeState]]:
        return self._at_moments(NodeState, _NODES)

    @cached_property
    def _tenants(self) -> dict[int, list[Tenant]]:
        return self._at_moments(Tenant, _TENANTS)

    @cached_property
    def _neighbours(self) -> dict[int, list[Neighbour]]:
        return self._at_moments(Neighbour, _NEIGHBOURS, self._namespaces)

    @cached_property
    def _groups(self) -> dict[int, list[GroupState]]:
        return self._at_moments(GroupState, _GROUPS)

    @cached_property
    def _own_nodes(self) -> set[str]:
        return {
            node_subject(case.cluster, node)
            for case in self._cases
            for node in (case.node, *(n for each in case.scale_ups for n in each.nodes or ()))
            if node
        }

    @cached_property
    def _lives(self) -> dict[str, list[NodeLife]]:
        return history.node_lives(self._reader, self._own_nodes)

    @cached_property
    def _troubles(self) -> dict[str, list[NodeTrouble]]:
        unfit = {
            node_subject(self._moments[number][0], state.node)
            for number, states in self._nodes.items()
            for state in states
            if state.health != "ok"
        }
        found = fetch_for(self._reader, NodeTrouble, _TROUBLES, unfit | self._own_nodes, [LIFECYCLE_TAINT])
        troubles = defaultdict(list)
        for each in found:
            troubles[each.subject].append(each)
        return troubles

    @cached_property
    def _node_sightings(self) -> dict[str, list[Sighting]]:
        return history.sightings(self._reader, self._own_nodes)

    @cached_property
    def _preemptors(self) -> dict[str, _Preemptor]:
        uids = {uid for case in self._cases if (uid := wording.search(PREEMPTOR, case.messages))}
        return {each.uid: each for each in fetch_for(self._reader, _Preemptor, _PREEMPTORS, uids)}

    @cached_property
    def _placements(self) -> dict[tuple[str, str | None], str]:
        groups = {each.node_group for case in self._cases for each in case.scale_ups if each.node_group}
        found = fetch_for(self._reader, _Placement, _PLACEMENTS, groups)
        return {(each.cluster, each.node_group): each.placement for each in found}
