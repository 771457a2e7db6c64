/* The GPU-hours that each team held. For a stretch of time, filter on day. */
SELECT team, gpu_family, sum(gpu_hours) AS gpu_hours
FROM gpu_hours_held_by_day
GROUP BY ALL ORDER BY gpu_hours DESC;
