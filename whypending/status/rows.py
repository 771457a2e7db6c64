"""What only `status` reads: findings in bulk, nodes' recent states, workloads' sizes and gaps."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Literal

from msgspec import structs

from whypending.explain.load import selecting
from whypending.explain.load.rows import R, Row, fetch
from whypending.model.kinds import KINDS
from whypending.sql.client import Reader

# A trend compares the present with this long ago.
LATELY = timedelta(minutes=5)


class FindingGroup(Row, frozen=True):
    """The findings of one workload, or of one node, that have the same cause, node and pool."""

    kind: str | None
    namespace: str | None
    name: str | None
    team: str | None
    is_daemon: bool
    cause: str
    cause_subject: str | None
    named_owner: str | None
    rule: str | None
    node: str | None
    node_pool: str | None
    selector: str | None
    affinity: str | None
    tolerations: str | None
    gpu_resource: str | None
    subjects: int
    gpus: int
    since: datetime | None
    # Null while they are open.
    ended_at: datetime | None
    began_lately: int
    ended_lately: int
    # They ended by recovering, rather than because the pod was deleted while Pending or was no longer
    # watched.
    has_recovered: bool
    example: str
    message: str | None

    @property
    def is_work(self) -> bool:
        """Whether this is a pod or workload, rather than a node, a pool, a queue or the autoscaler's
        status ConfigMap."""
        return self.kind in ("Pod", None) or (self.namespace is not None and self.kind != "ConfigMap")


class Stretch(Row, frozen=True):
    """One state in the history of a node that has been out of service recently."""

    valid_from: datetime | None
    valid_to: datetime | None
    node: str
    health: str
    lifecycle_taints: str | None
    added_taints: str | None
    lost_gpus: int | None


class Size(Row, frozen=True):
    namespace: str | None
    name: str | None
    kind: str | None
    ready: int
    desired: int


class Outcome(Row, frozen=True):
    """How far a workload or a pod has got. `end` is null while it goes on."""

    namespace: str | None
    name: str
    kind: str | None
    end: Literal["failed", "finished", "gone"] | None
    succeeded: int


class Gap(Row, frozen=True):
    started_at: datetime
    ended_at: datetime


_LATELY = f"clock - INTERVAL {LATELY.seconds} SECOND"
# `$2` is how far back to look, and `$3` the classes whose ended findings are of no interest.
_FINDING_GROUPS = f"""
WITH f AS MATERIALIZED (
    FROM hot.findings WHERE ended_at IS NULL AND cluster IN $1::VARCHAR[]
    UNION ALL
    FROM work.findings
    WHERE ended_at >= $2::TIMESTAMPTZ AND cluster IN $1::VARCHAR[] AND NOT list_contains($3::VARCHAR[],
    root_cause)
), lost AS (SELECT DISTINCT subject FROM hot.unseen WHERE missing_at IS NULL)
SELECT f.cluster AS key, f.kind, f.namespace, coalesce(f.workload, f.name) AS name, team, root_cause AS cause,
       cause_subject, named_owner, f.node, node_pool, selector, affinity, tolerations, gpu_resource,
       bool_or(f.workload_kind = 'DaemonSet') IS true AS is_daemon,
       first(rule ORDER BY since DESC, f.subject) AS rule, count(*) AS subjects,
       coalesce(sum(f.gpus), 0)::BIGINT AS gpus, min(since) AS since,
       max(f.ended_at) AS ended_at, count(*) FILTER (since >= {_LATELY}) AS began_lately,
       count(*) FILTER (f.ended_at >= {_LATELY} AND since < {_LATELY}) AS ended_lately,
       bool_or(lost.subject IS NULL AND f.kind <> 'NodeGroup'
         AND (f.kind <> 'Pod' OR f.node IS NOT NULL)) IS true
           AS has_recovered,
       first(f.subject ORDER BY since DESC, f.subject) AS example, first(message
       ORDER BY since DESC, f.subject) AS message
FROM f JOIN work.clusters USING (cluster) LEFT JOIN hot.pod_lives p USING (subject)
LEFT JOIN lost USING (subject)
GROUP BY f.cluster, f.kind, f.namespace, coalesce(f.workload, f.name), team, root_cause, cause_subject,
named_owner,
         f.node, node_pool, selector, affinity, tolerations, gpu_resource, f.ended_at IS NULL
"""
_STRETCHES = """
SELECT cluster AS key, valid_from, valid_to, node, health, lifecycle_taints, added_taints, lost_gpus
FROM hot.node_states JOIN work.clusters USING (cluster)
WHERE coalesce(valid_from <= clock, true) AND node IS NOT NULL AND (subject, node_uid) IN (
    SELECT (subject, node_uid) FROM hot.node_states
    SEMI JOIN (FROM hot.nodes WHERE removed_at IS NULL) USING (subject, node_uid)
    WHERE cluster IN $1::VARCHAR[] AND coalesce(valid_to >= $2::TIMESTAMPTZ, true)
      AND (health NOT IN ('ok', 'starting', 'locked') OR added_taints <> '' OR lost_gpus > 0))
"""
_CONTROLLERS = (*(kind.name for kind in KINDS if kind.is_job), "Deployment", "StatefulSet", "DaemonSet")
_SIZES = f"""
WITH pods AS (
    SELECT cluster, namespace, coalesce(workload, pod) AS name, min(coalesce(workload_kind, 'Pod')) AS kind,
           count(*) AS living,
           count(*) FILTER (ready_at IS NOT NULL AND subject NOT IN (
               SELECT subject FROM hot.findings WHERE ended_at IS NULL)) AS well
    FROM hot.pod_waits WHERE ended_at IS NULL AND name IN $2::VARCHAR[] GROUP BY ALL
), controllers AS (
    SELECT cluster, namespace, name, min(kind) AS kind, max(coalesce(desired, pods)) AS desired,
           max(ready) AS ready
    FROM hot.object_states WHERE valid_to IS NULL AND kind IN {_CONTROLLERS} AND name IN $2::VARCHAR[]
    GROUP BY ALL
)
SELECT cluster AS key, namespace, name, coalesce(c.kind, p.kind) AS kind, coalesce(ready, well, 0) AS ready,
       coalesce(desired, living, 0) AS desired
FROM pods p FULL JOIN controllers c USING (cluster, namespace, name) WHERE cluster IN $1::VARCHAR[]
"""
# A controller's own verdict counts first. Without one, the last pod tells, once none is left.
_OUTCOMES = f"""
WITH pods AS (
    SELECT cluster, namespace, name, min(if(name = pod, 'Pod', workload_kind)) AS kind,
           count(*) FILTER (phase = 'Succeeded') AS succeeded, bool_and(ended_at IS NOT NULL) AS are_over,
           arg_max(phase, (first_at, phase = 'Failed')) AS last_phase
    FROM (SELECT *, if(workload IN $2::VARCHAR[], workload, pod) AS name FROM {{}}.pod_lives)
    WHERE name IN $2::VARCHAR[] GROUP BY ALL
), controllers AS (
    SELECT cluster, namespace, name, min(kind) AS kind, bool_or(ready >= desired) AS is_whole,
           bool_or(regexp_matches(conditions, '(?m)^Failed\tTrue')) AS has_failed,
           bool_or(regexp_matches(conditions, '(?m)^(Completed?|Succeeded)\tTrue')) AS has_finished
    FROM hot.object_states WHERE valid_to IS NULL AND kind IN {_CONTROLLERS} AND name IN $2::VARCHAR[]
    GROUP BY ALL
)
SELECT cluster AS key, namespace, name, coalesce(c.kind, p.kind) AS kind, coalesce(succeeded, 0) AS succeeded,
       CASE WHEN has_failed THEN 'failed' WHEN has_finished THEN 'finished'
            WHEN is_whole OR are_over IS NOT true THEN NULL
            WHEN last_phase = 'Failed' THEN 'failed'
            WHEN c.kind IS NULL THEN if(last_phase = 'Succeeded', 'finished', 'gone') END AS "end"
FROM pods p FULL JOIN controllers c USING (cluster, namespace, name) WHERE cluster IN $1::VARCHAR[]
"""
_GAPS = """
SELECT DISTINCT cluster AS key, gap_started_at AS started_at, gap_ended_at AS ended_at FROM work.gaps
WHERE cluster IN $1::VARCHAR[] AND kind = 'Pod' AND gap_ended_at >= $2::TIMESTAMPTZ
"""


def finding_groups(
    reader: Reader, clusters: Collection[str], since: datetime, hidden_once_ended: list[str]
) -> dict[str, list[FindingGroup]]:
    """The findings in groups, by cluster.

    A failed scale-up has ended, but counts as open while its node group still shows the failure.
    """
    found = fetch(
        reader, FindingGroup, _FINDING_GROUPS, sorted(clusters), since.isoformat(), hidden_once_ended
    )
    attempts = [each.example for own in found.values() for each in own if each.kind == "NodeGroup"]
    failing = selecting.still_failing(reader, attempts)
    for own in found.values():
        own[:] = [structs.replace(each, ended_at=None) if each.example in failing else each for each in own]
    return found


def stretches(reader: Reader, clusters: Collection[str], since: datetime) -> dict[str, list[Stretch]]:
    return _since(reader, Stretch, _STRETCHES, clusters, since)


def gaps(reader: Reader, clusters: Collection[str], since: datetime) -> dict[str, list[Gap]]:
    return _since(reader, Gap, _GAPS, clusters, since)


def sizes(
    reader: Reader, clusters: Collection[str], names: Collection[str]
) -> dict[tuple[str, str | None, str | None], Size]:
    """By cluster, namespace and name."""
    found = fetch(reader, Size, _SIZES, sorted(clusters), sorted(names)) if names else {}
    return {(cluster, each.namespace, each.name): each for cluster, own in found.items() for each in own}


def outcomes(
    reader: Reader, clusters: Collection[str], names: Collection[str], *, with_history: bool
) -> dict[tuple[str, str | None, str | None], Outcome]:
    """By cluster, namespace and name."""
    sql = _OUTCOMES.format("work" if with_history else "hot")
    found = fetch(reader, Outcome, sql, sorted(clusters), sorted(names)) if names else {}
    return {(cluster, each.namespace, each.name): each for cluster, own in found.items() for each in own}


def _since(
    reader: Reader, row: type[R], sql: str, clusters: Collection[str], since: datetime
) -> dict[str, list[R]]:
    return fetch(reader, row, sql, sorted(clusters), since.isoformat())
