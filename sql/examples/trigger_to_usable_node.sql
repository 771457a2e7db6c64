/* From a scale-up's trigger until its nodes are Ready, with their GPUs. Only successes have such a time. */
SELECT provider, instance_type, count(*) FILTER (outcome = 'succeeded') AS succeeded,
       count(*) FILTER (outcome IN ('failed', 'partial')) AS failed,
       quantile_disc(seconds_to_usable, 0.5) AS p50_seconds, quantile_disc(seconds_to_usable, 0.95) AS p95_seconds
FROM scale_ups
GROUP BY ALL ORDER BY p95_seconds DESC;
