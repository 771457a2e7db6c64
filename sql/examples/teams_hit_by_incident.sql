/* The teams that each incident hit. For one, add: AND incident_id = '...' */
SELECT incident_id, failure_class, team, count(DISTINCT uid) FILTER (kind = 'Pod') AS pods, min(first_seen) AS since
FROM failures
WHERE incident_id IS NOT NULL AND team IS NOT NULL AND excluded_reason IS DISTINCT FROM 'daemonset'
GROUP BY ALL ORDER BY since DESC;
