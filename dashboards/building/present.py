"""SQL for what is wrong now, sorted as `status` sorts it."""

from whypending.dashboards.building.fragments import CLUSTERS, NODE_GROUP, PODS, first_and_more
from whypending.model.times import FUTURE_TOLERANCE

STALE_SECONDS, _STALE_FILE_SECONDS = 120, 600

# Data that is dated in the future has no age, and may be any amount out of date.
AGES = f"""(
    SELECT *, epoch(now()) - epoch(as_of) AS behind,
           CASE WHEN behind >= -{FUTURE_TOLERANCE.total_seconds():.0f} THEN greatest(behind, 0) END AS age,
           age IS NULL OR age > if(watched, {STALE_SECONDS}, {_STALE_FILE_SECONDS}) AS is_stale,
           cluster IN (SELECT cluster FROM coverage WHERE kind = 'Node') AS has_nodes
    FROM freshness WHERE NOT retired AND {CLUSTERS}
)"""
IS_CURRENT = "cluster NOT IN (SELECT cluster FROM freshness WHERE retired)"
NODES_OUT = f"(FROM nodes_out_of_service WHERE {CLUSTERS} AND {IS_CURRENT})"

_SUSPECT = "suspect node"
# cluster-autoscaler attaches its own events to a ConfigMap, which is not a workload.
_IS_WORK = "(kind = 'Pod' OR (namespace IS NOT NULL AND kind <> 'ConfigMap'))"
# A failure on a suspect node is not the workload owner's to fix. Nor is that of a job whose pods fail there.
_ON_A_SUSPECT_NODE = """EXISTS (
    FROM suspect_nodes s, failure_classes c
    WHERE s.cluster = f.cluster AND latest >= first_seen
      AND c.failure_class = root_cause AND is_fault AND category <> 'disruption'
      AND (s.node = f.node
           OR (f.node IS NULL AND category = 'runtime' AND namespace || '/' || workload IN failed_workloads))
)"""
_STATE = """CASE
    WHEN is_the_nodes THEN 'broken'
    WHEN owner = 'workload' THEN 'owner'
    WHEN root_cause NOT IN (SELECT failure_class FROM failure_classes WHERE is_ordinary) THEN 'broken'
    WHEN rule = 'gangs_are_deadlocked' THEN 'broken'
    WHEN rule = 'led_to_deactivation' THEN 'owner'
    ELSE 'waiting' END"""
_FINDINGS = f"""
    WITH f AS MATERIALIZED (
        SELECT cluster, root_cause, rule, owner, namespace, node, min(since) AS since, max(since) AS latest,
               CASE WHEN {_IS_WORK} THEN coalesce(workload, name) END AS workload,
               bool_or(workload_kind = 'DaemonSet') IS true AS is_daemon,
               max(if({_IS_WORK}, coalesce(node_pool, {NODE_GROUP}), name)) AS place,
               coalesce(sum(gpus) FILTER (kind = 'Pod'), 0) AS of_pods,
               coalesce(sum(gpus) FILTER (kind <> 'Pod'), 0) AS of_jobs
        FROM findings WHERE ended_at IS NULL AND kind <> 'Node' AND kind <> 'NodeGroup'
          AND if({_IS_WORK}, {PODS}, {CLUSTERS})
        GROUP BY ALL
    )
    SELECT *, {_STATE} AS state, if(is_the_nodes, '{_SUSPECT}', root_cause) AS cause
    FROM (SELECT *, {_ON_A_SUSPECT_NODE} AS is_the_nodes FROM f)
"""
# A job's finding and its pods' findings count the same GPUs, so they must not be added together.
_WORKLOADS = f"""
    SELECT cluster, state, cause, namespace, workload, is_daemon, min(since) AS since, max(place) AS place,
           greatest(sum(of_pods), sum(of_jobs)) AS gpus
    FROM ({_FINDINGS}) GROUP BY ALL
"""
# A failed scale-up ends at once, but still counts as a current problem for 30 minutes, because the autoscaler
# may wait that long before it retries.
_LATELY = f"(ended_at > now() - INTERVAL 30 MINUTE OR ended_at IS NULL) AND {CLUSTERS}"
_FAILING_GROUPS = f"""
    WITH latest AS MATERIALIZED (
        SELECT cluster, max_by(scale_up_id, triggered_at) AS scale_up_id FROM scale_ups
        WHERE {_LATELY} GROUP BY cluster, node_group
    )
    SELECT cluster, 'broken' AS state, place, since, cause FROM (
        SELECT cluster, scale_up_id, {NODE_GROUP} AS place, root_cause AS cause, min(since) AS since
        FROM findings WHERE kind = 'NodeGroup' AND {_LATELY} GROUP BY ALL
    ) JOIN latest USING (cluster, scale_up_id)
"""
_PLACE = first_and_more("min(place)", "count(DISTINCT place)")
_POOL = first_and_more("min(pool)", "count(DISTINCT pool)")
# One row for each cause in each cluster.
PROBLEMS = f"""(
    SELECT cluster, state, cause, min(since) AS since, sum(gpus) AS gpus, sum(gpus_out) AS gpus_out,
           coalesce(count(node) || if(count(node) = 1, ' node of ', ' nodes of ') || {_POOL},
                    {_PLACE}) AS place,
           count(workload) FILTER (NOT is_daemon) AS workloads,
           max_by(workload, (NOT is_daemon, gpus, workload, namespace)) AS workload,
           max_by(namespace, (NOT is_daemon, gpus, workload, namespace))
               FILTER (workload IS NOT NULL) AS namespace
    FROM (
        {_WORKLOADS}
        UNION ALL BY NAME
        FROM ({_FAILING_GROUPS})
        UNION ALL BY NAME
        SELECT cluster, 'broken' AS state, coalesce(failure_class, '{_SUSPECT}') AS cause, since, node,
               coalesce(node_pool, 'no pool') AS pool, gpus AS gpus_out
        FROM {NODES_OUT}
    ) WHERE {IS_CURRENT} GROUP BY cluster, state, cause
)"""


def if_known(value: str, *, needs_nodes: bool = False) -> str:
    """SQL for a current count. It shows zero only if every chosen cluster has fresh data, and else null."""
    in_sight = "NOT is_stale" + " AND has_nodes" * needs_nodes
    return f"coalesce(nullif({value}, 0), (SELECT if(bool_and({in_sight}), 0, NULL) FROM {AGES}))"
