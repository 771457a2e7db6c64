/* The instance ids and errors for a ticket to the cloud: failed scale-ups, and machines that broke. */
SELECT cluster, triggered_at AS happened_at, failure_class, zone, instance_type, provider_ids, error_code, message
FROM scale_ups WHERE failure_class IS NOT NULL
UNION ALL
SELECT n.cluster, first_seen, failure_class, zone, instance_type, [provider_id], NULL, message
FROM failures f JOIN nodes n ON n.cluster = f.cluster AND n.node_uid = f.uid
WHERE failure_class IN ('gpu_hardware_fault', 'node_lost', 'node_shutdown')
ORDER BY happened_at DESC;
