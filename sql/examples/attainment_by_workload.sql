/* The share of each workload's waits that were scheduled within ten minutes, the worst first. */
SELECT cluster, namespace, workload_kind, workload, workload_uid,
       count(*) FILTER (outcome = 'scheduled' AND wait_seconds <= 600) AS met,
       count(*) FILTER (wait_seconds > 600) AS missed, met / nullif(met + missed, 0) AS attainment
FROM time_to_schedule
GROUP BY cluster, namespace, workload_kind, workload, workload_uid ORDER BY attainment, missed DESC;
