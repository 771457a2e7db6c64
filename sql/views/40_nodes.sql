-- The region to use where a zone's name does not contain it. A managed cluster is always in one region.
CREATE OR REPLACE VIEW work.clusters_with_region AS
FROM main.clusters LEFT JOIN (
    SELECT cluster, CASE WHEN min(region) = max(region) THEN min(region) END AS cluster_region
    FROM (SELECT cluster, nullif(regexp_extract(labels, 'topology\.kubernetes\.io/region=([^,]+)', 1), '') AS region
          FROM hot.pool_templates WHERE source = 'node')
    GROUP BY cluster
) USING (cluster);

-- A group that scales from zero often has no node on record when it fails, so details are filled in from its
-- other scale-ups. That is not done for a Karpenter pool, which mixes machine types.
CREATE OR REPLACE VIEW work.described_scale_ups AS
WITH machines AS (
    SELECT cluster, provider, cluster_region, own_group, min(node_pool) AS node_pool,
           min(spot) AS spot, min(placement) AS placement,
           CASE WHEN min(zone) = max(zone) THEN min(zone) END AS zone,
           CASE WHEN min(instance_type) = max(instance_type) THEN min(instance_type) END AS instance_type,
           CASE WHEN min(gpu_model) = max(gpu_model) THEN min(gpu_model) END AS gpu_model,
           CASE WHEN min(gpus_per_node) = max(gpus_per_node) THEN min(gpus_per_node) END AS gpus_per_node
    FROM (
        SELECT cluster, node_group AS own_group, node_pool, spot, placement, zone, instance_type,
               gpu_model, gpus_per_node
        FROM work.scale_ups WHERE claim IS NULL AND node_group IS NOT NULL
        -- This extra row gives every scale-up a match, so the join to incidents below is the only outer join.
        UNION ALL BY NAME SELECT cluster, NULL AS own_group FROM work.clusters
    ) JOIN work.clusters_with_region USING (cluster) GROUP BY ALL
)
SELECT s.cluster, m.provider, scale_up_id, autoscaler, s.node_group, claim,
       coalesce(s.node_pool, m.node_pool) AS node_pool, coalesce(s.zone, m.zone) AS zone,
       coalesce(s.instance_type, m.instance_type) AS instance_type, coalesce(s.spot, m.spot) AS spot,
       coalesce(s.placement, m.placement) AS placement,
       triggered_at, ended_at,
       CASE WHEN outcome = 'succeeded' THEN work.seconds_between(triggered_at, ended_at) END AS seconds_to_usable,
       requested_nodes, joined_nodes, ready_nodes, outcome, s.failure_class,
       CASE WHEN inferred THEN 'inferred' ELSE 'observed' END AS confidence, error_code, message, provider_ids,
       cause_detail, work.gpu_family(coalesce(s.gpu_model, m.gpu_model)) AS gpu_family,
       requested_nodes * coalesce(s.gpus_per_node, m.gpus_per_node) AS gpus,
       coalesce(work.region_of(coalesce(s.zone, m.zone)), cluster_region) AS region
FROM work.scale_ups s
JOIN machines m ON m.cluster = s.cluster AND own_group IS NOT DISTINCT FROM CASE WHEN claim IS NULL THEN s.node_group END;

-- DuckDB drops this join from a plain query that does not use it, but not from under a WITH or a semi-join.
CREATE OR REPLACE VIEW scale_ups AS
SELECT s.*, incident_id FROM work.described_scale_ups s
LEFT JOIN work.incident_members i
  ON i.provider = s.provider AND i.subject = scale_up_id AND i.failure_class = s.failure_class;

CREATE OR REPLACE VIEW scale_up_pods AS
SELECT cluster, provider, scale_up_id, pod_uid,
       CASE WHEN inferred THEN 'inferred' ELSE 'observed' END AS confidence
FROM work.scale_up_pods JOIN clusters USING (cluster);

-- The time bound is always true. It lets DuckDB skip older nodes when a query filters by scale-up.
CREATE OR REPLACE VIEW scale_up_nodes AS
SELECT cluster, c.provider, scale_up_id, triggered_at, node, node_uid, instance_type, registered_at, ready_at,
       gpus_ready_at
FROM (SELECT cluster, scale_up_id, triggered_at, unnest(node_uids) AS node_uid FROM work.scale_ups)
JOIN work.nodes USING (cluster, node_uid) JOIN clusters c USING (cluster)
WHERE registered_at >= triggered_at - INTERVAL 1 DAY;

-- No cloud announces every upgrade, so one is also inferred from a new kubelet version or image in the pool.
CREATE OR REPLACE VIEW work.nodes_with_upgrades AS
WITH known AS NOT MATERIALIZED (
    SELECT * EXCLUDE (provider), coalesce(node_pool, '') AS pool,
           coalesce(CASE WHEN node_pool IS NOT NULL THEN kubelet_version || ' ' || node_image END, '') AS release
    FROM work.nodes
), releases AS (
    SELECT cluster, pool, release, CASE WHEN release <> '' THEN lead(min(registered_at)) OVER (
               PARTITION BY cluster, pool, release <> '' ORDER BY min(registered_at), release) END AS superseded_at
    FROM known GROUP BY cluster, pool, release
)
SELECT * REPLACE (coalesce(drain_reason, CASE
    WHEN end_reason IN ('node_drained', 'unknown')
     AND superseded_at BETWEEN removed_at - INTERVAL 1 DAY AND removed_at + INTERVAL 20 MINUTE THEN 'upgrade' END
) AS drain_reason)
FROM known JOIN releases USING (cluster, pool, release);

CREATE OR REPLACE VIEW nodes AS
WITH origins AS (
    SELECT cluster, provider, node_uid, min_by(scale_up_id, (triggered_at, scale_up_id)) AS scale_up_id
    FROM (SELECT cluster, scale_up_id, triggered_at, unnest(node_uids) AS node_uid FROM work.scale_ups)
    JOIN clusters USING (cluster)
    GROUP BY ALL
)
SELECT cluster, provider, node, node_uid, provider_id, node_pool, zone, instance_type, gpu_model, gpus, spot,
       placement, node_image, kubelet_version, driver_version, scale_up_id,
       registered_at, ready_at, gpus_ready_at, removed_at, end_reason,
       work.gpu_family(gpu_model) AS gpu_family, coalesce(work.region_of(zone), cluster_region) AS region,
       drain_reason
FROM work.nodes_with_upgrades JOIN work.clusters_with_region USING (cluster)
LEFT JOIN origins USING (cluster, provider, node_uid);

-- The five-minute intervals in which a look at Nodes began or ended. Any other sample's was watched throughout.
-- A file stands for its whole interval, so that regular dumps give GPU-hours too.
CREATE OR REPLACE VIEW work.edge_samples AS
WITH looks AS (
    SELECT cluster, watched, epoch_us(started_at) AS low, epoch_us(ended_at) AS high FROM work.coverage
    WHERE kind = 'Node'
), edges AS (
    SELECT DISTINCT cluster, unnest([low, high]) // 300000000 * 300000000 AS start FROM looks
)
SELECT cluster, make_timestamptz(start) AS sampled_at,
       sum(if(watched, least(high, start + 300000000) - greatest(low, start), 300000000)) / 1e6 AS seconds
FROM edges JOIN looks USING (cluster) WHERE low < start + 300000000 AND start <= high GROUP BY ALL;

-- `full` tells people to buy more, so it is never used if the pool's own unavailable GPUs would meet the
-- demand.
CREATE OR REPLACE VIEW gpu_capacity AS
SELECT cluster, provider, sampled_at, node_pool, gpu_model, instance_type, installed, allocatable, requested,
       unavailable, broken, largest_free_on_node, pending,
       CASE WHEN broken > 0 THEN 'broken'
            WHEN pending > 0 AND largest_free_on_node < smallest_pending
                 AND allocatable - requested >= smallest_pending THEN 'fragmented'
            WHEN largest_free_on_node >= coalesce(smallest_pending, 1) THEN 'free'
            WHEN allocatable = 0 OR unavailable >= greatest(pending, 1) THEN 'unavailable'
            ELSE 'full' END AS state,
       work.gpu_family(gpu_model) AS gpu_family, coalesce(spot_installed, 0) AS spot_installed,
       coalesce(spot_idle, 0) AS spot_idle, coalesce(spot_unavailable, 0) AS spot_unavailable,
       least(seconds, work.seconds_between(sampled_at, clock), 300) AS watched_seconds
FROM work.gpu_capacity JOIN clusters USING (cluster) LEFT JOIN work.edge_samples USING (cluster, sampled_at);

-- The status is stored day by day, so a day's first row is dropped if it repeats the row before.
CREATE OR REPLACE VIEW autoscaler_status AS
SELECT cluster, provider, node_group, observed_at, health, scale_up_status, target, min_size, max_size, ready,
       long_unregistered, error_code, error_message
FROM work.group_states JOIN clusters USING (cluster)
QUALIFY (health, scale_up_status, target, min_size, max_size, ready, long_unregistered, error_code)
    IS DISTINCT FROM lag((health, scale_up_status, target, min_size, max_size, ready, long_unregistered, error_code))
    OVER (PARTITION BY cluster, node_group ORDER BY observed_at);

-- One row for each stretch in which a pool stayed the same. An autoscaler's groups each count as a pool here.
CREATE OR REPLACE VIEW node_pools AS
WITH managed AS (
    SELECT *, split_part(group_keys, ',', 1) AS key FROM work.pool_templates WHERE source <> 'node'
), aliases AS (
    -- cluster-autoscaler knows CoreWeave's pools by their uids.
    SELECT cluster, alias, arg_min(key, (source, key)) AS key
    FROM (SELECT cluster, source, key, unnest(string_split(group_keys, ',')) AS alias FROM managed) GROUP BY ALL
), members AS (
    SELECT cluster, subject, node_uid, node_pool, instance_type, gpu_model, gpus, registered_at, removed_at,
           coalesce(arg_min(key, place), lower(node_pool)) AS key
    FROM (SELECT *, unnest(string_split(group_keys, ',')) AS alias,
                 generate_subscripts(string_split(group_keys, ','), 1) AS place FROM work.nodes)
    LEFT JOIN aliases USING (cluster, alias)
    GROUP BY cluster, subject, node_uid, node_pool, instance_type, gpu_model, gpus, registered_at, removed_at
), news AS (
    SELECT cluster, a.key, valid_from AS "at", min_size, max_size, size, ready, limits, state, labels, taints,
           CASE WHEN autoscaler <> 'karpenter' THEN node_group END AS node_group,
           CASE WHEN source = 'declaration' OR pool <> regexp_extract(node_group, '[^/]*$') THEN pool END AS node_pool,
           CASE WHEN source = 'declaration' THEN autoscaler END AS declared_by, autoscaler,
           nullif(regexp_extract(labels, 'node\.kubernetes\.io/instance-type=([^,]+)', 1), '') AS instance_type
    FROM (SELECT * REPLACE (CASE WHEN source = 'declaration' THEN labels END AS labels) FROM managed) m
    JOIN aliases a USING (cluster) WHERE alias = m.key
    UNION ALL BY NAME
    SELECT DISTINCT cluster, key, valid_to AS "at", 'deleted' AS state FROM managed
    WHERE source = 'declaration' AND valid_to IS NOT NULL
    UNION ALL BY NAME
    SELECT cluster, key, registered_at AS "at", 1 AS change, node_pool, instance_type, gpu_model, gpus FROM members
    UNION ALL BY NAME
    SELECT cluster, key, removed_at AS "at", -1 AS change FROM members WHERE removed_at IS NOT NULL
    UNION ALL BY NAME
    SELECT t.cluster, coalesce(key, lower(pool)) AS key, valid_from AS "at", pool AS node_pool,
           labels AS node_labels, taints AS node_taints
    FROM work.pool_templates t LEFT JOIN members m
      ON m.subject = t.subject AND valid_from >= registered_at AND valid_from < coalesce(removed_at, 'infinity')
    WHERE source = 'node'
), moments AS (
    SELECT cluster, key, "at", sum(change) AS change, max(COLUMNS(* EXCLUDE (cluster, key, "at", change)))
    FROM news WHERE key IS NOT NULL GROUP BY cluster, key, "at"
), states AS (
    SELECT cluster, key, "at", coalesce(sum(change) OVER so_far, 0)::BIGINT AS nodes,
           last_value(COLUMNS(* EXCLUDE (cluster, key, "at", change)) IGNORE NULLS) OVER so_far,
           arg_max(node_pool, "at") OVER (PARTITION BY cluster, key) AS last_name
    FROM moments WINDOW so_far AS (PARTITION BY cluster, key ORDER BY "at")
), changes AS (
    SELECT cluster, key, "at", last_name, size, min_size, max_size, limits, state, node_group, instance_type,
           gpu_model, gpus, coalesce(declared_by, autoscaler) AS autoscaler,
           CASE WHEN last_name IS NULL THEN greatest(nodes, ready) ELSE nodes END AS nodes,
           coalesce(labels, node_labels) AS labels, coalesce(taints, node_taints) AS taints
    FROM states
), stretches AS (
    SELECT *, (nodes, size, min_size, max_size, limits, state, autoscaler, instance_type, labels, taints) AS content
    FROM changes QUALIFY content IS DISTINCT FROM lag(content) OVER (PARTITION BY cluster, key ORDER BY "at")
)
SELECT cluster, provider, coalesce(last_name, regexp_extract(node_group, '[^/]*$')) AS node_pool, node_group,
       "at" AS valid_from, lead("at") OVER (PARTITION BY cluster, key ORDER BY "at") AS valid_to,
       autoscaler, state, nodes, size AS target, min_size, max_size, nullif(limits, '') AS limits,
       instance_type, gpu_model, gpus AS gpus_per_node, labels, taints, work.gpu_family(gpu_model) AS gpu_family
FROM stretches JOIN clusters USING (cluster);
