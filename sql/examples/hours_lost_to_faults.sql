/* GPU-hours lost to faults in each week, as the report counts them. Time in a queue is no fault. */
SELECT week, sum(gpu_hours) AS gpu_hours
FROM failures_by_week
WHERE is_fault
GROUP BY ALL ORDER BY week DESC;
