/* Queue time, provisioning and start-up of each ClusterQueue's admission attempts. */
SELECT cluster, cluster_queue, count(*) AS attempts, count(*) FILTER (outcome = 'queued') AS queued_now,
       quantile_disc(queue_seconds, 0.95) AS p95_queue_seconds,
       quantile_disc(provisioning_seconds, 0.95) AS p95_provisioning_seconds,
       quantile_disc(startup_seconds, 0.95) AS p95_startup_seconds
FROM workload_waits
WHERE queue IS NOT NULL
GROUP BY ALL ORDER BY p95_queue_seconds DESC;
