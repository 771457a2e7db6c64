/* The 95th percentile of GPU pods' time to schedule, for each month (UTC), cloud and chip. */
SELECT strftime(started_at AT TIME ZONE 'UTC', '%Y-%m') AS month, provider, gpu_family, count(*) AS waits,
       quantile_disc(wait_seconds, 0.95) AS p95_seconds, bool_or(lower_bound) AS lower_bound
FROM time_to_schedule
WHERE gpus > 0
GROUP BY ALL ORDER BY ALL;
