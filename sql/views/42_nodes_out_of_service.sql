-- The nodes that `status` shows as broken. A test checks that the two agree.
CREATE OR REPLACE VIEW nodes_out_of_service AS
WITH states AS (
    SELECT n.cluster, n.node, subject, node_pool, gpu_model, greatest(n.gpus, s.gpus) AS size, lost_gpus, health,
           valid_from, valid_to, clock, added_taints,
           regexp_extract_all(concat_ws(',', lifecycle_taints, added_taints), '(?:^|,)([^=:,]+)', 1) AS keys,
           CASE WHEN regexp_matches(lifecycle_taints, 'ToBeDeletedByClusterAutoscaler|karpenter\.sh/disrupt') THEN NULL
                WHEN health IN ('no_gpus', 'never_ready') THEN health
                WHEN health = 'unavailable' THEN
                    CASE WHEN regexp_matches(lifecycle_taints, 'kubernetes\.io/(not-ready|notReady|unreachable|out-of-service)')
                             THEN 'not_ready'
                         WHEN list_bool_or([NOT suffix(key, '/unschedulable') FOR key IN keys]) THEN 'tainted'
                         ELSE 'cordoned' END
                WHEN added_taints <> '' THEN 'tainted'
                WHEN lost_gpus > 0 THEN 'fewer_gpus' END AS fault
    FROM hot.nodes n JOIN hot.node_states s USING (subject, node_uid) JOIN work.clusters c ON c.cluster = n.cluster
    WHERE removed_at IS NULL AND n.node IS NOT NULL AND coalesce(valid_from <= clock, true)
), present AS (
    SELECT *, max(valid_to) FILTER (fault IS NULL) OVER own AS since,
           bool_and(health = 'starting') FILTER (fault IS NULL) OVER own AS has_only_started
    FROM states WINDOW own AS (PARTITION BY subject) QUALIFY coalesce(clock < valid_to, true)
), kept_for_their_pods AS (
    SELECT n.subject FROM present n JOIN hot.pod_lives p USING (cluster, node)
    WHERE fault = 'tainted' AND health = 'ok' AND p.gpus > 0 AND p.ended_at IS NULL
      AND list_has_all(regexp_extract_all(tolerations, '(?:^|,)([^=:,]+)', 1),
                       regexp_extract_all(added_taints, '(?:^|,)([^=:,]+)', 1))
), reasons AS (
    SELECT subject, 1 AS rank, 'fails_pods' AS reason, NULL AS failure_class, first_seen AS since
    FROM suspect_nodes JOIN present USING (cluster, node)
    UNION ALL
    SELECT subject, 2, if(fault = 'not_ready' AND has_only_started, 'never_ready', fault) AS reason,
           CASE reason WHEN 'no_gpus' THEN 'gpu_device_plugin_missing' WHEN 'never_ready' THEN 'node_never_ready'
                WHEN 'not_ready' THEN 'node_lost' WHEN 'fewer_gpus' THEN 'gpu_hardware_fault'
                ELSE if(health = 'unavailable', 'node_unavailable', 'untolerated_taint') END, since
    FROM present ANTI JOIN kept_for_their_pods USING (subject)
    WHERE CASE fault
        -- The node may offer its GPUs through DRA. Only the engine checks that, so rely on its finding.
        WHEN 'no_gpus' THEN subject IN (SELECT subject FROM hot.findings WHERE kind = 'Node')
        -- A new node may flicker between Ready and not.
        WHEN 'not_ready' THEN (has_only_started AND clock < since + INTERVAL 15 MINUTE) IS NOT true
        -- Control-plane nodes and the clouds' system nodes are always unschedulable, which is not a fault.
        ELSE fault IS NOT NULL AND (health <> 'unavailable' OR since IS NOT NULL OR size > 0) END
    UNION ALL
    SELECT subject, 3, 'has_a_fault', root_cause, since FROM hot.findings WHERE kind = 'Node' AND ended_at IS NULL
)
SELECT cluster, provider, node, node_pool, gpu_model, work.gpu_family(gpu_model) AS gpu_family,
       coalesce(if(reason = 'fewer_gpus', lost_gpus, size), 0) AS gpus, reason, failure_class, r.since
FROM reasons r JOIN present USING (subject) JOIN clusters USING (cluster)
QUALIFY row_number() OVER (PARTITION BY subject ORDER BY rank, r.since, failure_class) = 1;
