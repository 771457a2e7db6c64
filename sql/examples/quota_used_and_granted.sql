/* Quota used against quota granted, in GPU-hours. */
SELECT cluster, kind, namespace, name, sum(granted_gpu_hours) AS granted, sum(used_gpu_hours) AS used,
       used / nullif(granted, 0) AS share_used
FROM gpu_quota_by_day
GROUP BY cluster, kind, namespace, name ORDER BY share_used DESC;
