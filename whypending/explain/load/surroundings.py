"""The state of the cluster (nodes, pods, queues and so on) at the time of each case.

Nothing is loaded until a case asks for it, and then it is loaded for all of them at once.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from whypending.analytics.config import GPUS_WITHDRAWN
from whypending.explain.load import history, rows
from whypending.explain.load.cases import Case
from whypending.explain.load.nodes import Nodes
from whypending.explain.load.rows import R, columns, fetch, node_subject
from whypending.model import packed
from whypending.model.catalogue import UNKNOWN, Catalogue
from whypending.sql.client import Reader

# Each ended problem needs the cluster loaded at its own time. Beyond this many times, we skip that.
MOMENTS = 100
# The recorded coverage of a watch runs behind the clock by a heartbeat or two.
_LAG = timedelta(minutes=5)
_UNTIL = """
SELECT cluster, kind, bool_or(watched), max(ended_at), max(ended_at) FILTER (watched AND namespace IS NULL),
       bool_or(namespace IS NULL)
FROM work.coverage GROUP BY ALL
"""

_AT_MOMENTS = """
WITH m AS (
    SELECT unnest($1::VARCHAR[]) AS cluster, unnest($2::VARCHAR[])::TIMESTAMPTZ AS moment,
           unnest(range(len($1::VARCHAR[]))) AS key, $3::VARCHAR[] AS namespaces, $4::VARCHAR AS wanted
)"""
_HOLDS = "coalesce(s.valid_from <= moment, true) AND coalesce(moment < s.valid_to, true)"
_IS_NEAR = "list_contains(namespaces, coalesce(namespace, ''))"
_STATEMENTS: dict[type[rows.Row], str] = {
    rows.NodeState: f"""
        SELECT key, s.node, s.health, s.labels, s.taints, s.cpu, s.memory, s.gpus, s.resources,
               l.node_pool, l.gpu_model, greatest(l.gpus, s.gpus) AS size, l.expects_gpus,
               s.added_taints, s.lifecycle_taints, s.cordon_reason, s.lost_gpus
        FROM m JOIN {{0}}.node_states s USING (cluster)
        JOIN {{0}}.nodes l ON l.subject = s.subject AND l.node_uid = s.node_uid
        WHERE {_HOLDS} AND s.node IS NOT NULL""",
    # As in the engine, a pod uses its node's resources from `bound_by` until `ended_at`.
    rows.Tenant: """
        FROM (
            WITH placed AS MATERIALIZED (
                SELECT key, subject, node, namespace, coalesce(workload, pod) AS workload, gpus, cpu, memory,
                       host_ports, resource_claims <> '' AS has_claims
                FROM m JOIN {0}.pod_lives USING (cluster)
                WHERE has_record AND node IS NOT NULL
                  AND bound_by <= moment AND coalesce(moment < ended_at, true)
            ), claimed AS (
                SELECT subject, gpus AS claimed FROM {0}.pod_waits
                WHERE subject IN (SELECT subject FROM placed WHERE has_claims)
            )
            SELECT key, node, namespace, workload, coalesce(sum(coalesce(claimed, gpus)), 0)::BIGINT AS gpus,
                   coalesce(sum(cpu), 0) AS cpu, coalesce(sum(memory), 0) AS memory,
                   max(host_ports) AS host_ports
            FROM placed LEFT JOIN claimed USING (subject) GROUP BY ALL
        )""",
    rows.Waiting: """
        SELECT key, namespace, workload, selector, affinity, tolerations, gpu_resource, gpus, priority,
               count(*) AS pods
        FROM m JOIN {0}.pod_lives USING (cluster)
        WHERE gpus > 0 AND queued_at <= moment AND moment < coalesce(bound_by, ended_at, 'infinity')
        GROUP BY ALL""",
    rows.Release: """
        SELECT key, max(ended_at) AS "at", node FROM m JOIN {0}.pod_lives USING (cluster)
        WHERE gpus > 0 AND node IS NOT NULL AND bound_by < ended_at AND ended_at <= moment GROUP BY ALL""",
    rows.FailingDaemon: """
        SELECT key, namespace, workload, node FROM m JOIN {0}.findings USING (cluster)
        WHERE kind = 'Pod' AND workload_kind = 'DaemonSet' AND node IS NOT NULL AND ended_at IS NULL
          AND root_cause IN (SELECT failure_class FROM work.failure_classes WHERE is_fault)""",
    rows.Neighbour: f"""
        SELECT key, namespace, pod, labels, CASE WHEN bound_by <= moment THEN node END AS node
        FROM m JOIN {{0}}.pod_lives USING (cluster)
        WHERE has_record AND pod IS NOT NULL AND first_at <= moment AND coalesce(moment < ended_at, true)
          AND {_IS_NEAR}""",
    rows.ObjectState: f"""
        SELECT key, {columns(rows.ObjectState, "s")} FROM m JOIN {{0}}.object_states s USING (cluster)
        WHERE {_HOLDS} AND kind = $4::VARCHAR AND (kind = 'DaemonSet' OR {_IS_NEAR})""",
    # Prefer a pool's declaration to its latest node.
    rows.Pool: f"""
        SELECT key, pool, taints, labels, requirements
        FROM m JOIN {{0}}.pool_templates s USING (cluster)
        WHERE {_HOLDS} AND source <> 'trigger'
        QUALIFY row_number() OVER (PARTITION BY key, pool ORDER BY source, valid_from DESC, subject) = 1""",
    rows.Head: f"""
        SELECT key, q.cluster_queue,
               concat(s.owner_kind || ' ', s.namespace || '/', coalesce(s.owner_name, s.name)) AS name,
               regexp_extract(s.conditions, '(?m)^QuotaReserved\tFalse\t.*\t(.*)$', 1) AS message
        FROM m JOIN {{0}}.object_states s USING (cluster) JOIN {{0}}.object_states q
          ON (q.cluster, q.kind, q.namespace, q.name) = (s.cluster, 'LocalQueue', s.namespace, s.queue)
        WHERE {_HOLDS} AND {_HOLDS.replace("s.", "q.")} AND s.kind = 'Workload' AND NOT s.suspended
          AND message <> '' AND NOT regexp_matches(s.conditions, 'PendingEvaluation|(?m)^Requeued\tFalse')
        QUALIFY row_number() OVER (PARTITION BY key, q.cluster_queue ORDER BY s.valid_from DESC, s.uid) = 1
    """,
    rows.GroupState: f"""
        SELECT key, {columns(rows.GroupState, "g")} FROM m JOIN work.group_states g USING (cluster)
        WHERE node_group IS NOT NULL AND observed_at <= moment + INTERVAL 1 MINUTE
        QUALIFY row_number() OVER (PARTITION BY key, node_group ORDER BY observed_at DESC) = 1""",
}


def at_moments(
    reader: Reader,
    row: type[R],
    moments: Sequence[tuple[str, datetime]],
    namespaces: Iterable[str] = (),
    kind: str = "",
    *,
    is_present: bool = True,
) -> dict[int | None, list[R]]:
    """The rows that were current at each `(cluster, time)` in `moments`, keyed by its index in that list."""
    clusters, times = [name for name, _ in moments], [at.isoformat() for _, at in moments]
    # History holds only deleted objects, so the hot tables are enough for the present.
    sql = _STATEMENTS[row].format("hot" if is_present else "work")
    return fetch(reader, row, _AT_MOMENTS + sql, clusters, times, sorted({"", *namespaces}), kind)


class Coverage:
    """Until when each kind was watched or listed in each cluster."""

    def __init__(self, reader: Reader) -> None:
        found = reader.query(_UNTIL).rows
        self.watched_clusters = {cluster for cluster, _, is_watched, *_ in found if is_watched}
        self._until = {(cluster, kind): until for cluster, kind, _, *until, _ in found}
        self._everywhere = {(cluster, kind) for cluster, kind, *_, is_whole in found if is_whole}

    def was_seen(self, cluster: str, kind: str, *, everywhere: bool) -> bool:
        return (cluster, kind) in (self._everywhere if everywhere else self._until)

    def has(self, case: Case, kind: str, *, wholly: bool = False) -> bool:
        """Whether the kind was covered at the case's time. `wholly` requires a watch of every namespace."""
        until = self._until.get((case.cluster, kind), (None, None))[wholly]
        return until is not None and (case.moment is None or until + _LAG >= case.moment)


class Surroundings:
    """Loads the cluster's state for a list of cases that have the same failure class."""

    def __init__(
        self, reader: Reader, catalogue: Catalogue, coverage: Coverage, cases: Sequence[Case]
    ) -> None:
        self._reader, self.coverage, self._cases = reader, coverage, cases
        self.entry = catalogue.classes.get(cases[0].cause) or catalogue.classes[UNKNOWN]
        self.cause_details = catalogue.cause_details
        wanted = {(not case.is_open, case.moment, case.cluster) for case in cases if case.moment}
        newest = sorted(wanted, key=lambda each: (each[0], -each[1].timestamp(), each[2]))
        kept = [each for place, each in enumerate(newest) if place < MOMENTS or not each[0]]
        self._moments: list[tuple[str, datetime]] = list(dict.fromkeys((name, at) for _, at, name in kept))
        self._numbers: dict[object, int] = {moment: number for number, moment in enumerate(self._moments)}
        self._loaded: dict[object, dict[str, list[Any]]] = {}
        self._at_moments, self._nodes = cache(self._load_at_moments), cache(self._load_nodes)

    def number(self, case: Case) -> int | None:
        """The index of the case's moment, or None if it is beyond the limit of `MOMENTS`."""
        return self._numbers.get((case.cluster, case.moment))

    def at(self, case: Case, row: type[R], kind: str = "") -> list[R]:
        return self._at_moments(row, kind).get(self.number(case), [])

    def nodes(self, case: Case) -> Nodes:
        return self._nodes(self.number(case))

    def neighbours(self, case: Case) -> list[rows.Neighbour]:
        return [pod for pod in self.at(case, rows.Neighbour) if pod.namespace == case.namespace]

    def objects(self, case: Case, kind: str) -> list[rows.ObjectState]:
        """The objects of a kind in the subject's namespace or in none.

        DaemonSets come from every namespace.
        """
        found = self.at(case, rows.ObjectState, kind)
        return [each for each in found if kind == "DaemonSet" or each.namespace in (None, case.namespace)]

    def named(self, case: Case, kind: str, name: str | None) -> rows.ObjectState | None:
        return next((each for each in self.objects(case, kind) if each.name == name), None) if name else None

    def life(self, case: Case, node: str | None) -> rows.NodeLife | None:
        """The node with this name at the case's time.

        It must be the subject's own, or one from its scale-ups.
        """
        lives = self._look_up(history.node_lives, self._own_nodes, node_subject(case.cluster, node))
        begun = [n for n in lives if n.registered_at and case.moment and n.registered_at <= case.moment]
        return begun[-1] if begun else next(iter(lives), None)

    def trouble(self, case: Case, node: str) -> rows.NodeTrouble | None:
        """The node's last unhealthy state at the case's time, or else its first one afterwards."""
        states = self._look_up(history.node_troubles, self._suspect_nodes, node_subject(case.cluster, node))
        begun = [s for s in states if not s.first_at or not case.moment or s.first_at <= case.moment]
        return begun[-1] if begun else next(iter(states), None)

    def tries(self, case: Case) -> list[rows.Try]:
        """The failed pods of its workload, the latest last."""

        def key(each: Case) -> str:
            return "/".join(filter(None, (each.cluster, each.namespace, each.workload)))

        return self._look_up(history.tries, lambda: map(key, self._cases), key(case)) if case.workload else []

    def node_report(self, case: Case) -> str | None:
        """The node's own message about the same fault. The pod's message often shows only a symptom."""
        said = self._look_up(history.sightings, self._own_nodes, node_subject(case.cluster, case.node))
        reports = [s for s in said if s.message and case.cause in packed.items(s.classes)]
        if not (reports and (moment := case.moment)):
            return None
        # Prefer a real report to our own note that the node's GPU count dropped.
        return min(reports, key=lambda it: (it.reason == GPUS_WITHDRAWN, abs(it.at - moment))).message

    def statements(self, case: Case) -> list[rows.Sighting]:
        """The cloud's errors and boot logs for the scale-up behind the cause."""

        def key(each: Case) -> str:
            return each.scale_up.scale_up_id if each.scale_up and each.scale_up.statements else ""

        return self._look_up(history.statements, lambda: map(key, self._cases), key(case))

    def name(self, look_up: history.LookUp[rows.Name], case: Case, key: Callable[[Case], Any]) -> str | None:
        found = self._look_up(look_up, lambda: map(key, self._cases), key(case))
        return found[0].name if found else None

    def _look_up(self, look_up: history.LookUp[R], keys: Callable[[], Iterable[str]], key: str) -> list[R]:
        if look_up not in self._loaded:
            self._loaded[look_up] = look_up(self._reader, set(filter(None, keys())))
        return self._loaded[look_up][key]

    def _load_at_moments(self, row: type[rows.Row], kind: str) -> dict[int | None, list[Any]]:
        namespaces = {case.namespace or "" for case in self._cases}
        is_present = all(case.is_open for case in self._cases)
        return at_moments(self._reader, row, self._moments, namespaces, kind, is_present=is_present)

    def _load_nodes(self, number: int | None) -> Nodes:
        states = self._at_moments(rows.NodeState, "").get(number, [])
        return Nodes(states, lambda: self._at_moments(rows.Tenant, "").get(number, []))

    def _own_nodes(self) -> Iterable[str]:
        for case in self._cases:
            names = (case.node, *(node for each in case.scale_ups for node in each.nodes or ()))
            yield from (node_subject(case.cluster, node) for node in names if node)

    def _suspect_nodes(self) -> Iterable[str]:
        yield from self._own_nodes()
        for number, (cluster, _) in enumerate(self._moments):
            yield from (node_subject(cluster, n.node) for n in self._nodes(number).nodes if n.health != "ok")
