"""Finds the engine's conclusions that a query asks for."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from whypending.analytics.config import LONG_AGO, NEARBY
from whypending.explain.findings import Query
from whypending.explain.load.rows import Conclusion, Needs, columns, in_batches, rows_of
from whypending.model.catalogue import UNKNOWN
from whypending.model.errors import InputError, WhypendingError
from whypending.model.records import COREWEAVE_POOL
from whypending.model.text import printable
from whypending.sql.client import Reader

_CONCLUSIONS = f"""
WITH f AS MATERIALIZED (FROM work.findings f WHERE {{}})
SELECT f.* EXCLUDE (gpus, root_cause, contributing, message), f.gpus AS gpus_asked, f.root_cause AS cause,
       regexp_extract_all(coalesce(f.contributing, ''), '[^,]+') AS contributing,
       coalesce(f.message, '') AS message, c.provider, c.clock, p.bound_by, p.ready_at,
       p.ended_at AS gone_at, u.last_seen_at, u.missing_at, a.admitted_at, {columns(Needs, "p")}
FROM f JOIN main.clusters c USING (cluster)
LEFT JOIN {rows_of("pod_lives", "SELECT subject FROM f")} p ON p.subject = f.subject
LEFT JOIN (
    SELECT subject, max(admitted_at) AS admitted_at FROM work.admissions
    WHERE subject IN (SELECT subject FROM f WHERE kind <> 'Pod') GROUP BY ALL
) a ON a.subject = f.subject
LEFT JOIN (
    SELECT subject, max(last_seen_at) AS last_seen_at, arg_max_null(missing_at, last_seen_at) AS missing_at
    FROM work.unseen WHERE kind <> 'Node' GROUP BY ALL
) u ON u.subject = f.subject AND u.last_seen_at = f.ended_at
"""
# A failed scale-up has ended, but a group's latest one stays open here while the autoscaler's status, the
# NodeClaim or the pool still shows the failure.
_STILL_FAILING = f"""
WITH s AS (
    FROM work.scale_ups JOIN main.clusters USING (cluster)
    QUALIFY triggered_at = max(triggered_at) OVER (PARTITION BY cluster, coalesce(node_group, scale_up_id))
), statuses AS (
    SELECT cluster, name, arg_max(long_unregistered > 0 OR scale_up_status = 'Backoff', observed_at) AS fails
    FROM hot.group_facts GROUP BY ALL
), objects AS (
    SELECT cluster, if(kind = 'NodeClaim', name, uid) AS name,
           regexp_matches(conditions, '(?m)^(Launched|Registered|Capacity|Quota|Validated)\t(False|Unknown)')
               OR ready < desired AS fails
    FROM hot.object_states WHERE valid_to IS NULL AND kind IN ('NodeClaim', '{COREWEAVE_POOL}')
)
SELECT scale_up_id FROM s
LEFT JOIN (FROM statuses UNION ALL FROM objects) now
    ON now.cluster = s.cluster AND now.name = coalesce(claim, node_group)
WHERE scale_up_id IN $1::VARCHAR[]
  AND (fails OR (now.name IS NULL AND coalesce(ended_at > clock - INTERVAL {NEARBY.seconds} SECOND, true)))
"""
_IN_INCIDENT = "f.subject IN (SELECT subject FROM work.grouped_failures WHERE incident_id = {0})"
# Choosing the subjects first spares DuckDB from reading every column of every finding.
_NAMED = """f.subject IN (SELECT subject FROM work.findings WHERE name = {0} OR workload = {0}
    UNION ALL SELECT subject FROM work.pod_lives WHERE owner_name = {0}
    UNION ALL SELECT subject FROM work.signals WHERE kind = 'ReplicaSet' AND name = {0})"""
# Include the pods that wait for a scale-up that brought this node, although they are not on it yet.
_ON_NODE = """f.subject IN (SELECT subject FROM work.findings WHERE node = {0}
    UNION ALL SELECT subject FROM work.findings
    SEMI JOIN (FROM work.scale_ups WHERE list_contains(nodes, {0})) USING (scale_up_id))"""
_IN_NAMESPACE = """
FROM (SELECT cluster, coalesce(namespace, $2::VARCHAR) AS namespace FROM work.pod_lives
      UNION ALL SELECT cluster, namespace FROM work.object_states)
WHERE cluster = coalesce($1::VARCHAR, cluster) AND namespace = $2::VARCHAR LIMIT 1
"""


def target_of(query: Query) -> tuple[str | None, str | None]:
    """The namespace and the name."""
    if query.target is None:
        return query.namespace, None
    *namespace, name = parts = query.target.strip().split("/")
    if len(parts) > 2 or not all(parts):
        raise WhypendingError(
            f"'{printable(query.target)}' is not a name. Write NAMESPACE/NAME, or NAME alone."
        )
    if namespace and query.namespace not in (None, namespace[0]):
        raise WhypendingError(f"'{printable(query.target)}' is not in that namespace. Name only one.")
    return namespace[0] if namespace else query.namespace, name


def moment_of(reader: Reader, since: datetime | timedelta | None) -> datetime | None:
    if not isinstance(since, timedelta):
        return since
    [(clock,)] = reader.query("SELECT max(clock) FROM work.clusters").rows
    newest: datetime = clock or datetime.now(UTC)
    return newest - min(since, newest - LONG_AGO)


def select(reader: Reader, query: Query) -> list[Conclusion]:
    """One conclusion for each subject: open ones first and oldest first, then the latest to end."""
    namespace, name = target_of(query)
    found = _select(reader, query, namespace, name)
    if not found and name and not namespace:
        # The name may be a namespace. Show its pods' problems, so that an empty answer does not look healthy.
        return [row for row in _select(reader, query, name, None) if row.namespace == name]
    if not found and query.namespace and not reader.query(_IN_NAMESPACE, [query.cluster, namespace]).rows:
        raise InputError(f"Nothing in the namespace {query.namespace} is on record. Check its name.")
    return found


def _select(reader: Reader, query: Query, namespace: str | None, name: str | None) -> list[Conclusion]:
    since = moment_of(reader, query.since)
    filters = [
        ("f.cluster = {0}", query.cluster),
        # A paste may name a pod and not its namespace.
        ("coalesce(f.namespace, CASE WHEN f.kind = 'Pod' THEN {0} END) = {0}", namespace),
        (_NAMED, name),
        (_ON_NODE, query.node),
        ("f.team = {0}", query.team),
        ("(f.ended_at >= {0}::TIMESTAMPTZ OR f.ended_at IS NULL)", since and since.isoformat()),
        (_IN_INCIDENT, present_id(reader, query.incident)),
    ]
    given = [(test, value) for test, value in filters if value is not None]
    tests = [test.format(f"${number}::VARCHAR") for number, (test, _) in enumerate(given, 1)]
    if not query.include_ended and query.incident is None and since is None:
        tests.append("f.ended_at IS NULL")
    return _where(reader, " AND ".join(tests) or "true", [value for _, value in given])


def of_subjects(reader: Reader, subjects: list[str], since: datetime) -> list[Conclusion]:
    test = "f.subject IN $1::VARCHAR[] AND (f.ended_at >= $2::TIMESTAMPTZ OR f.ended_at IS NULL)"
    return _where(reader, test, [subjects, since.isoformat()])


def _where(reader: Reader, test: str, parameters: list[object]) -> list[Conclusion]:
    rows = reader.query(_CONCLUSIONS.format(test), parameters).dicts()
    failing = still_failing(reader, [row["subject"] for row in rows if row["kind"] == "NodeGroup"])
    rows = [row | {"ended_at": None} if row["subject"] in failing else row for row in rows]
    claimed = _claimed(reader, [row["subject"] for row in rows if row["gpus_asked"] and row["gpus"] == 0])
    found = [
        msgspec.convert({**row, "needs": row | claimed.get(row["subject"], {})}, Conclusion) for row in rows
    ]
    return _merged(sorted(found, key=_order))


def still_failing(reader: Reader, scale_ups: list[str]) -> set[str]:
    return {each for (each,) in reader.query(_STILL_FAILING, [scale_ups]).rows} if scale_ups else set()


def _claimed(reader: Reader, pods: list[str]) -> dict[str, dict[str, Any]]:
    """The GPUs that these pods get through ResourceClaims.

    `pod_waits` counts those, and `pod_lives` does not.
    """
    sql = f"SELECT subject, gpus, gpu_resource FROM {rows_of('pod_waits')}"
    return {row["subject"]: row for batch in in_batches(pods) for row in reader.query(sql, [batch]).dicts()}


def present_id(reader: Reader, incident: str | None) -> str | None:
    if incident is None:
        return None
    ((present,),) = reader.query("SELECT work.incident_named($1::VARCHAR)", [incident.strip()]).rows
    if present is None:
        raise WhypendingError(
            f"No incident has the id '{printable(incident)}'. An id lapses if its problem ends within five "
            "minutes, turns out to have another cause, or is pruned.\n"
            "Find the finding with `whypending explain --all NAMESPACE/NAME`, or list the incidents with: "
            "whypending sql 'SELECT * FROM incidents'"
        )
    return str(present)


def _order(row: Conclusion) -> tuple[object, ...]:
    ended = -row.ended_at.timestamp() if row.ended_at else 0
    names = (row.cluster, row.namespace or "", row.name or "", row.subject)
    # A Deployment's condition keeps the first refusal, and its ReplicaSet's events have the latest.
    is_stale = row.kind == "Deployment" and "/ReplicaSet/" not in row.subject
    return row.ended_at is not None, ended, row.kind != "Pod", is_stale, row.since or LONG_AGO, names


def _merged(ordered: list[Conclusion]) -> list[Conclusion]:
    """Merge a job's two rows, one for its wait in a queue and one for its own faults.

    The first gives the cause.
    """
    merged: dict[object, Conclusion] = {}
    for row in ordered:
        is_job = row.kind != "Pod" and row.name is not None and row.workload is not None
        uid = None if row.kind == "Deployment" else row.uid
        key = (row.cluster, row.kind, row.namespace, row.name, uid) if is_job else row.subject
        if (first := merged.setdefault(key, row)) is not row:
            classes = {row.cause, *first.contributing, *row.contributing} - {UNKNOWN, first.cause}
            merged[key] = msgspec.structs.replace(
                first,
                contributing=tuple(sorted(classes)),
                created_at=first.created_at or row.created_at,
                placed_at=first.placed_at if first.created_at else row.placed_at,
            )
    return list(merged.values())
