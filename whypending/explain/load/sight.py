"""Finds what the records cover, and which pods, nodes and controllers in them are not clearly healthy."""

from datetime import datetime

from whypending.analytics.config import SILENCE
from whypending.explain.findings import Query
from whypending.explain.load import selecting
from whypending.explain.load.history import STALL
from whypending.explain.load.rows import Row, fetch
from whypending.model.kinds import KINDS
from whypending.model.records import NOT_READ, NOTHING_FOUND
from whypending.sql.client import Reader


class Look(Row, frozen=True):
    """What the records cover in one cluster. `pods` counts only those that the query is about."""

    cluster: str
    clock: datetime | None
    has_pod_list: bool
    has_events: bool
    nodes: int
    pods: int
    # Controllers that have all their pods ready, and jobs that have finished.
    settled: int


class Unsettled(Row, frozen=True):
    """A pod or node that is not Ready, or a controller that lacks pods.

    `state` is a phrase such as "has failed".
    """

    # Null if it is not known.
    seconds: float | None
    cluster: str
    kind: str
    namespace: str | None
    name: str | None
    state: str
    # The kubelet's waiting reason, if it is not a usual one.
    stall: str | None
    # It was read from text that kubectl prints for people, which leaves out times that JSON has.
    is_from_text: bool


_JOBS = tuple(kind.name for kind in KINDS if kind.is_job)
_SCOPE = f"""
WITH c AS (
    SELECT cluster, clock FROM main.clusters WHERE cluster = coalesce($1::VARCHAR, cluster)
), pods AS MATERIALIZED (
    SELECT subject, cluster, namespace, pod, workload, owner_name, has_record, phase, created_at, first_at,
           ready_at, ended_at, last_heard_at, clock, has_record AND affinity IS NULL AS is_from_text
    FROM hot.pod_lives JOIN c USING (cluster)
    WHERE coalesce(namespace = $2::VARCHAR, true) AND coalesce(node = $4::VARCHAR, $4::VARCHAR IS NULL)
      AND ($3::VARCHAR IS NULL OR $3::VARCHAR IN (pod, workload, owner_name, namespace))
      AND (coalesce($5::VARCHAR, $6::VARCHAR) IS NULL OR subject IN (
          SELECT subject FROM hot.pod_waits
          WHERE ($5::VARCHAR IS NULL OR team = $5::VARCHAR)
            AND ($6::VARCHAR IS NULL OR node_pool = $6::VARCHAR)))
), controllers AS MATERIALIZED (
    SELECT cluster, kind, namespace, name, suspended, desired, ready, clock, created_at,
           coalesce(ready >= desired, regexp_matches(conditions, '(?m)^(Completed?|Succeeded|Failed)\tTrue'),
                    false) AS is_settled
    FROM hot.object_states JOIN c USING (cluster)
    WHERE valid_to IS NULL AND kind IN {(*_JOBS, "Deployment", "StatefulSet", "DaemonSet")}
      AND coalesce(namespace = $2::VARCHAR, true) AND coalesce($4::VARCHAR, $5::VARCHAR, $6::VARCHAR) IS NULL
      AND ($3::VARCHAR IS NULL OR $3::VARCHAR IN (name, owner_name, namespace))
)
"""
_LOOKS = f"""{_SCOPE}
SELECT 0 AS key, cluster, clock,
       cluster IN (SELECT cluster FROM work.coverage WHERE kind = 'Pod') AS has_pod_list,
       cluster IN (SELECT cluster FROM work.coverage WHERE kind = 'Event')
           OR cluster IN (SELECT cluster FROM hot.events) AS has_events,
       (SELECT count(*) FROM hot.nodes n WHERE n.cluster = c.cluster AND removed_at IS NULL) AS nodes,
       (SELECT count(*) FROM pods p WHERE p.cluster = c.cluster AND has_record
           AND (ended_at IS NULL OR phase IN ('Succeeded', 'Failed'))) AS pods,
       (SELECT count(*) FROM controllers k WHERE k.cluster = c.cluster AND is_settled) AS settled
FROM c
"""
_UNSETTLED = f"""{_SCOPE}, readiness AS (
    SELECT subject, ready, ready_changed_at, {STALL} AS stall FROM hot.pod_facts
    SEMI JOIN (FROM pods WHERE ended_at IS NULL) USING (subject)
    QUALIFY row_number() OVER (
        PARTITION BY subject ORDER BY ready_changed_at DESC NULLS LAST, seen_at DESC NULLS LAST, ready DESC
    ) = 1
), last_tries AS (
    FROM pods QUALIFY first_at = max(first_at) OVER (PARTITION BY cluster, namespace, coalesce(workload, pod))
), unready AS (
    SELECT pods.*, stall, CASE WHEN ready_at IS NULL THEN created_at ELSE ready_changed_at END AS since,
           CASE WHEN ready IS NULL AND phase = 'Running' THEN 'does not say whether it is Ready'
                WHEN phase = 'Running' THEN 'runs and is not Ready' ELSE 'has not started' END AS state
    FROM pods JOIN readiness USING (subject) WHERE ready IS NOT true
    UNION ALL BY NAME
    SELECT *, 'is known only from its events' AS state FROM pods
    WHERE NOT has_record AND ended_at IS NULL AND last_heard_at > clock - INTERVAL {SILENCE.seconds} SECOND
      AND cluster NOT IN (SELECT cluster FROM work.coverage WHERE kind = 'Pod' AND watched)
    UNION ALL BY NAME
    SELECT *, 'has failed' AS state, ended_at AS since FROM last_tries
    WHERE phase = 'Failed' AND subject NOT IN (SELECT subject FROM hot.findings)
      AND (cluster, namespace, owner_name) NOT IN (SELECT (cluster, namespace, name) FROM controllers)
      AND cluster NOT IN (SELECT cluster FROM work.coverage WHERE kind = 'Job' AND watched)
), owners AS (
    SELECT cluster, namespace, unnest([workload, owner_name]) AS name,
           subject IN (SELECT subject FROM unready) AS lags
    FROM pods WHERE ended_at IS NULL
)
SELECT 0 AS key, epoch(clock - since) AS seconds, cluster, 'Pod' AS kind, namespace, pod AS name, state,
       stall, is_from_text IS true AS is_from_text
FROM unready
UNION ALL
SELECT 0, epoch(clock - created_at), cluster, kind, namespace, name,
       CASE WHEN suspended THEN 'is suspended'
            WHEN desired IS NOT NULL THEN concat('has ', coalesce(ready, 0), ' of ', desired, ' pods ready')
            ELSE 'has no running pod on record' END, NULL, false
FROM controllers k
WHERE NOT is_settled AND NOT EXISTS (
    FROM owners o WHERE (o.cluster, o.name) = (k.cluster, k.name)
    AND coalesce(o.namespace = k.namespace, true) AND (lags OR k.desired IS NULL))
UNION ALL
SELECT 0, epoch(clock - min(created_at)), cluster, 'Node', NULL, name, 'is not Ready', NULL, false
FROM hot.node_facts JOIN c USING (cluster)
WHERE coalesce($2::VARCHAR, $3::VARCHAR, $5::VARCHAR) IS NULL AND name = coalesce($4::VARCHAR, name)
  AND ($6::VARCHAR IS NULL OR uid IN (SELECT node_uid FROM hot.nodes WHERE node_pool = $6::VARCHAR))
  AND uid IN (SELECT node_uid FROM hot.node_states WHERE valid_to IS NULL AND health = 'unavailable')
GROUP BY cluster, clock, name HAVING NOT bool_or(ready) AND NOT bool_or(unschedulable)
UNION ALL
SELECT 0, NULL, cluster, 'Node', NULL, node,
       concat('is suspect: ', failed_pods, ' pods of ', workloads, ' workloads have failed on it'),
       NULL, false
FROM suspect_nodes JOIN c USING (cluster)
WHERE in_service AND coalesce($2::VARCHAR, $3::VARCHAR, $5::VARCHAR) IS NULL
  AND node = coalesce($4::VARCHAR, node) AND ($6::VARCHAR IS NULL OR node_pool = $6::VARCHAR)
"""
_STATEMENTS = f"""
SELECT DISTINCT message FROM hot.signals WHERE role = 'cloud' AND reason IN ('{NOTHING_FOUND}', '{NOT_READ}')
   AND cluster = coalesce($1::VARCHAR, cluster) ORDER BY message LIMIT 3
"""


def looks(reader: Reader, query: Query) -> list[Look]:
    return fetch(reader, Look, _LOOKS, *_scope(query))[0]


def unsettled(reader: Reader, query: Query) -> list[Unsettled]:
    """The objects that are not clearly healthy: those of unknown age first, and then the oldest."""
    found = fetch(reader, Unsettled, _UNSETTLED, *_scope(query))[0]
    return sorted(found, key=lambda each: (each.seconds is not None, -(each.seconds or 0)))


def statements(reader: Reader, query: Query) -> list[str]:
    """The notes that a cloud's log showed no failure, or could not be read."""
    return [message for (message,) in reader.query(_STATEMENTS, [query.cluster]).rows]


def _scope(query: Query) -> list[str | None]:
    return [query.cluster, *selecting.target_of(query), query.node, query.team, query.pool]
