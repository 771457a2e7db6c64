/* How many pods and teams each incident hit, costliest first. For one, add: WHERE incident_id = '...' */
SELECT incident_id, cluster, root_cause, subject, started_at, ended_at, pods, waits, teams, gpu_hours_waiting
FROM incidents
ORDER BY gpu_hours_waiting DESC;
