-- A group that scales from zero often has no node on record when it fails, so what its other
-- scale-ups showed fills in. A Karpenter pool mixes machines, so nothing carries over there.
CREATE OR REPLACE VIEW scale_ups AS
SELECT cluster, provider, scale_up_id, autoscaler, node_group, claim,
       coalesce(node_pool, min(node_pool) OVER same_machines) AS node_pool,
       coalesce(zone, CASE WHEN min(zone) OVER same_machines = max(zone) OVER same_machines
                           THEN min(zone) OVER same_machines END) AS zone,
       coalesce(instance_type,
                CASE WHEN min(instance_type) OVER same_machines = max(instance_type) OVER same_machines
                     THEN min(instance_type) OVER same_machines END) AS instance_type,
       coalesce(spot, min(spot) OVER same_machines) AS spot,
       coalesce(placement, min(placement) OVER same_machines) AS placement,
       triggered_at, ended_at,
       CASE WHEN outcome = 'succeeded' THEN work.seconds_between(triggered_at, ended_at) END AS seconds_to_usable,
       requested_nodes, joined_nodes, ready_nodes, outcome, failure_class,
       CASE WHEN inferred THEN 'inferred' ELSE 'observed' END AS confidence, error_code, message, provider_ids
FROM work.scale_ups JOIN clusters USING (cluster)
WINDOW same_machines AS (PARTITION BY cluster, coalesce(claim, node_group, scale_up_id));

CREATE OR REPLACE VIEW scale_up_pods AS
SELECT cluster, provider, scale_up_id, pod_uid,
       CASE WHEN inferred THEN 'inferred' ELSE 'observed' END AS confidence
FROM work.scale_up_pods JOIN clusters USING (cluster);

CREATE OR REPLACE VIEW nodes AS
WITH origins AS (
    SELECT cluster, node_uid, min_by(scale_up_id, (triggered_at, scale_up_id)) AS scale_up_id
    FROM (SELECT cluster, scale_up_id, triggered_at, unnest(node_uids) AS node_uid FROM work.scale_ups)
    GROUP BY ALL
)
SELECT cluster, c.provider, node, node_uid, provider_id, node_pool, zone, instance_type, gpu_model, gpus, spot,
       placement, node_image, kubelet_version, driver_version, scale_up_id,
       registered_at, ready_at, gpus_ready_at, removed_at, end_reason
FROM work.nodes JOIN clusters c USING (cluster) LEFT JOIN origins USING (cluster, node_uid);

-- `full` means buy more, so a pool whose own GPUs would meet the demand is never called that.
CREATE OR REPLACE VIEW gpu_capacity AS
SELECT cluster, provider, sampled_at, node_pool, gpu_model, instance_type, installed, allocatable, requested,
       unavailable, broken, largest_free_on_node, pending,
       CASE WHEN broken > 0 THEN 'broken'
            WHEN pending > 0 AND largest_free_on_node < smallest_pending
                 AND allocatable - requested >= smallest_pending THEN 'fragmented'
            WHEN largest_free_on_node >= coalesce(smallest_pending, 1) THEN 'free'
            WHEN allocatable = 0 OR unavailable >= greatest(pending, 1) THEN 'unavailable'
            ELSE 'full' END AS state
FROM work.gpu_capacity JOIN clusters USING (cluster);

-- The status is kept a day at a time, so each day's first row may only repeat the last.
CREATE OR REPLACE VIEW autoscaler_status AS
SELECT cluster, provider, node_group, observed_at, health, scale_up_status, target, min_size, max_size, ready,
       long_unregistered, error_code, error_message
FROM work.group_states JOIN clusters USING (cluster)
QUALIFY (health, scale_up_status, target, min_size, max_size, ready, long_unregistered, error_code)
    IS DISTINCT FROM lag((health, scale_up_status, target, min_size, max_size, ready, long_unregistered, error_code))
    OVER (PARTITION BY cluster, node_group ORDER BY observed_at);
