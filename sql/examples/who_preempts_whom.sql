/* Which team's pods and jobs take the place of which team's. A preemptor that is not on record has no team. */
WITH preemptors AS (
    SELECT cluster, unnest([pod_uid, namespace || '/' || pod]) AS preempted_by, team FROM pod_waits
    UNION SELECT cluster, kueue_workload_uid, team FROM workload_waits
)
SELECT cluster, preemptors.team AS preemptor, failures.team AS victim, count(*) AS preemptions, sum(gpus) AS gpus
FROM failures LEFT JOIN preemptors USING (cluster, preempted_by)
WHERE failure_class = 'pod_preempted' AND excluded_reason IS DISTINCT FROM 'placeholder'
GROUP BY ALL ORDER BY preemptions DESC;
