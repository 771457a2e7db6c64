/* GPU-hours paid for and unusable, by pool. */
SELECT cluster, node_pool, gpu_model, sum(installed_gpu_hours) AS paid_for, sum(broken_gpu_hours) AS broken,
       sum(offline_gpu_hours) AS offline
FROM gpu_capacity_by_hour
GROUP BY ALL HAVING broken + offline > 0 ORDER BY broken DESC, offline DESC;
