/* The 95th percentile of time to schedule, by provider. */
SELECT provider, count(*) AS waits, quantile_disc(wait_seconds, 0.95) AS p95_seconds,
       bool_or(lower_bound) AS lower_bound
FROM time_to_schedule
GROUP BY ALL ORDER BY p95_seconds DESC;
