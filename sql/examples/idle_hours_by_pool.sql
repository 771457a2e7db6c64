/* What became of each pool's GPU-hours, the idlest first. */
SELECT cluster, node_pool, gpu_family, sum(installed_gpu_hours) AS installed, sum(requested_gpu_hours) AS held,
       sum(idle_gpu_hours) AS idle, sum(unusable_gpu_hours) AS unusable
FROM gpu_capacity_by_hour
GROUP BY ALL ORDER BY idle DESC;
