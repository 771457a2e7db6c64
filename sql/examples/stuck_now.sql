/* What is stuck now, a line for each workload and cause, oldest first. */
SELECT cluster, namespace, coalesce(workload, name) AS workload, root_cause, owner,
       count(*) FILTER (kind = 'Pod') AS pods, sum(gpus) AS gpus, min(since) AS since
FROM findings
WHERE state = 'open' AND kind NOT IN ('Node', 'NodeGroup')
GROUP BY ALL ORDER BY since;
