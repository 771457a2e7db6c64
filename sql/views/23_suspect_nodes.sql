-- A workload that fails on every node is no evidence against one. Nor is a pod that was evicted or preempted.
CREATE OR REPLACE VIEW suspect_nodes AS
WITH faults AS (
    SELECT subject, bool_or(category = 'disruption') AS is_disrupted, max(first_seen) AS first_seen,
           max(coalesce(ended_at, 'infinity')) AS until, bool_and(is_mended_in_spec) AS looks_its_own
    FROM hot.failures JOIN work.failure_classes USING (failure_class)
    WHERE kind = 'Pod' AND NOT waited AND is_fault AND category <> 'unknown'
    GROUP BY ALL
), pods AS MATERIALIZED (
    SELECT subject, cluster, node, namespace, coalesce(workload, image, pod) AS workload, gpus, bound_by,
           coalesce(looks_its_own, false) AS looks_its_own,
           coalesce(first_seen, CASE WHEN phase = 'Failed' THEN ended_at END) AS failed_at,
           failed_at IS NULL AND (phase = 'Succeeded' OR ready_at + INTERVAL 5 MINUTE <= coalesce(ended_at, clock))
               AS worked
    FROM hot.pod_lives JOIN work.clusters USING (cluster) LEFT JOIN faults USING (subject)
    WHERE node IS NOT NULL AND is_disrupted IS NOT true AND owner_kind IS DISTINCT FROM 'DaemonSet'
      AND coalesce(until, ended_at, clock) >= clock - INTERVAL 2 HOUR
      AND cluster IN (SELECT cluster FROM hot.failures UNION ALL SELECT cluster FROM hot.pod_lives WHERE phase = 'Failed')
), workloads AS (
    SELECT cluster, node, namespace, workload, count(*) AS pods, count(failed_at) AS failed,
           min(failed_at) AS first_at, max(failed_at) AS last_at, bool_and(looks_its_own) AS is_its_own,
           bool_or(gpus > 0) AS has_gpus,
           sum(count(failed_at)) OVER own - failed AS failed_elsewhere,
           sum(count(*)) OVER own - count(*) - failed_elsewhere AS ran_elsewhere
    FROM pods GROUP BY cluster, node, namespace, workload WINDOW own AS (PARTITION BY cluster, namespace, workload)
), accused AS (
    SELECT cluster, node, sum(failed)::BIGINT AS failed_pods, count(*) AS workloads, min(first_at) AS first_seen,
           max(last_at) AS last_seen, bool_and(has_gpus) AS are_gpu_pods,
           list_sort(list(concat(namespace, '/', workload))) AS failed_workloads
    FROM workloads WHERE failed > 0 AND if(failed_elsewhere > 0 OR is_its_own, ran_elsewhere > 3 * failed_elsewhere, true)
    GROUP BY ALL HAVING workloads >= 3 OR count(*) FILTER (ran_elsewhere > 0) >= 2
), totals AS (
    SELECT cluster, count(*) AS all_pods, count(failed_at) AS all_failed FROM pods GROUP BY ALL
), weighed AS (
    -- A healthy pod does not clear the node if it started before the failures, or if it has no GPU and only
    -- GPU pods fail.
    SELECT cluster, node, failed_pods, workloads, failed_workloads, first_seen, last_seen,
           count(*) FILTER (failed_at IS NOT NULL OR (bound_by >= first_seen AND (gpus > 0 OR NOT are_gpu_pods))) AS pods,
           (all_failed - count(failed_at)) / greatest(all_pods - count(*), 1) AS peer_failure_share,
           bool_or(worked AND bound_by > last_seen AND (gpus > 0 OR NOT are_gpu_pods)) AS is_cleared,
           arg_max(subject, (failed_at, subject)) FILTER (failed_at IS NOT NULL) AS latest
    FROM accused JOIN pods USING (cluster, node) JOIN totals USING (cluster)
    GROUP BY cluster, node, failed_pods, workloads, failed_workloads, first_seen, last_seen, all_pods, all_failed
)
SELECT w.cluster, c.provider, w.node, node_pool, gpu_model, n.gpus, health = 'ok' AS in_service, pods, failed_pods,
       workloads, failed_workloads, peer_failure_share, first_seen, last_seen,
       (SELECT arg_min(message, (vague, message)) FROM hot.signals g
        WHERE g.subject = latest AND role = 'fault' AND message <> '') AS message,
       work.gpu_family(gpu_model) AS gpu_family
FROM weighed w JOIN clusters c USING (cluster)
JOIN hot.nodes n ON (n.cluster, n.node) = (w.cluster, w.node) AND removed_at IS NULL
JOIN hot.node_states s ON (s.subject, s.node_uid) = (n.subject, n.node_uid)
 AND coalesce(valid_from <= clock, true) AND coalesce(clock < valid_to, true)
WHERE health IN ('ok', 'unavailable') AND is_cleared IS NOT true AND coalesce(registered_at <= first_seen, true)
  AND failed_pods >= pods / 2 AND failed_pods / pods >= 3 * peer_failure_share
  AND w.cluster IN (SELECT cluster FROM hot.nodes WHERE removed_at IS NULL GROUP BY ALL HAVING count(*) > 1);
