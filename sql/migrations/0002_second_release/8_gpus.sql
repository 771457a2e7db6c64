-- Which GPUs work waited for, what refused work cost, and what prices and targets go by.
ALTER TABLE work.failure_classes ADD COLUMN is_ordinary BOOLEAN;
ALTER TABLE hot.evidence ADD COLUMN gpus BIGINT;
ALTER TABLE hot.evidence ADD COLUMN gpu_model VARCHAR;
ALTER TABLE history.evidence ADD COLUMN gpus BIGINT;
ALTER TABLE history.evidence ADD COLUMN gpu_model VARCHAR;
ALTER TABLE hot.pod_waits ADD COLUMN implied_gpu_model VARCHAR;
ALTER TABLE hot.pod_waits ADD COLUMN kept_labels VARCHAR;
ALTER TABLE history.pod_waits ADD COLUMN implied_gpu_model VARCHAR;
ALTER TABLE history.pod_waits ADD COLUMN kept_labels VARCHAR;
ALTER TABLE hot.wait_segments ADD COLUMN implied_gpu_model VARCHAR;
ALTER TABLE hot.wait_segments ADD COLUMN kept_labels VARCHAR;
ALTER TABLE history.wait_segments ADD COLUMN implied_gpu_model VARCHAR;
ALTER TABLE history.wait_segments ADD COLUMN kept_labels VARCHAR;
ALTER TABLE hot.failures ADD COLUMN gpu_seconds DOUBLE;
ALTER TABLE history.failures ADD COLUMN gpu_seconds DOUBLE;
ALTER TABLE hot.admissions ADD COLUMN priority_class VARCHAR;
ALTER TABLE history.admissions ADD COLUMN priority_class VARCHAR;
ALTER TABLE hot.nodes ADD COLUMN drain_reason VARCHAR;
ALTER TABLE history.nodes ADD COLUMN drain_reason VARCHAR;
ALTER TABLE hot.scale_ups ADD COLUMN gpu_model VARCHAR;
ALTER TABLE hot.scale_ups ADD COLUMN gpus_per_node BIGINT;
ALTER TABLE history.scale_ups ADD COLUMN gpu_model VARCHAR;
ALTER TABLE history.scale_ups ADD COLUMN gpus_per_node BIGINT;
ALTER TABLE hot.gpu_capacity ADD COLUMN spot_installed BIGINT;
ALTER TABLE hot.gpu_capacity ADD COLUMN spot_idle BIGINT;
ALTER TABLE hot.gpu_capacity ADD COLUMN spot_unavailable BIGINT;
ALTER TABLE history.gpu_capacity ADD COLUMN spot_installed BIGINT;
ALTER TABLE history.gpu_capacity ADD COLUMN spot_idle BIGINT;
ALTER TABLE history.gpu_capacity ADD COLUMN spot_unavailable BIGINT;

-- Fill in older rows from the nodes, where all the nodes of a machine type or a pool have the same value.
CREATE TEMP TABLE machines AS
SELECT cluster, instance_type, min(gpu_model) AS model, min(gpus) AS gpus
FROM (FROM hot.nodes UNION ALL FROM history.nodes) GROUP BY ALL
HAVING count(gpu_model) = count(*) AND min(gpu_model) = max(gpu_model) AND min(gpus) = max(gpus);
CREATE TEMP TABLE spot_pools AS
SELECT cluster, node_pool FROM (FROM hot.nodes UNION ALL FROM history.nodes) GROUP BY ALL HAVING bool_and(spot);
UPDATE hot.scale_ups s SET gpu_model = model, gpus_per_node = gpus FROM machines m
WHERE (s.cluster, s.instance_type) = (m.cluster, m.instance_type);
UPDATE hot.gpu_capacity c
SET spot_installed = installed, spot_idle = allocatable - requested, spot_unavailable = unavailable
FROM spot_pools p WHERE (c.cluster, c.node_pool) = (p.cluster, p.node_pool);
UPDATE history.scale_ups s SET gpu_model = model, gpus_per_node = gpus FROM machines m
WHERE (s.cluster, s.instance_type) = (m.cluster, m.instance_type);
UPDATE history.gpu_capacity c
SET spot_installed = installed, spot_idle = allocatable - requested, spot_unavailable = unavailable
FROM spot_pools p WHERE (c.cluster, c.node_pool) = (p.cluster, p.node_pool);
DROP TABLE machines;
DROP TABLE spot_pools;
