/* Waits by cost centre, or by any other label that the setting analysis.keep_labels names. */
SELECT labels['cost-center'] AS cost_center, count(*) AS waits, quantile_disc(wait_seconds, 0.95) AS p95_seconds,
       bool_or(lower_bound) AS lower_bound
FROM time_to_schedule
GROUP BY ALL ORDER BY p95_seconds DESC;
