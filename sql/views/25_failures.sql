CREATE OR REPLACE VIEW open_incidents AS SELECT * EXCLUDE (ended_at) FROM incidents WHERE ended_at IS NULL;

CREATE OR REPLACE VIEW failures AS
SELECT cluster, provider, kind, namespace, name, uid, node, team, workload_kind, workload, gpus,
       failure_class, category, owner, CASE WHEN inferred THEN 'inferred' ELSE 'observed' END AS confidence,
       first_seen, last_seen, ended_at, message, preempted_by, incident_id, excluded_reason, cause_detail, is_fault
FROM work.grouped_failures;

CREATE OR REPLACE VIEW findings AS
SELECT f.cluster, c.provider, kind, namespace, name, uid, node, team, workload_kind, workload, gpus,
       CASE WHEN ended_at IS NULL THEN 'open' ELSE 'ended' END AS state,
       work.seconds_between(created_at, coalesce(placed_at, clock)) AS wait_seconds,
       root_cause, list_filter(string_split(contributing, ','), lambda class: class <> '') AS contributing,
       CASE WHEN inferred THEN 'inferred' ELSE 'observed' END AS confidence,
       coalesce(named_owner, owner) AS owner, since, ended_at, node_group, scale_up_id, incident_id, message,
       advice, rule, cause_detail, node_pool
FROM work.findings f JOIN clusters c USING (cluster)
LEFT JOIN failure_classes k ON k.failure_class = root_cause
LEFT JOIN work.incident_members i
  ON i.provider = c.provider AND i.subject = f.subject AND i.failure_class = k.failure_class;

CREATE OR REPLACE VIEW unknown_messages AS
SELECT cluster, provider, reason,
       regexp_replace(message, '[0-9a-f]{8,}|\d+', '#', 'g') AS pattern,
       count(DISTINCT subject) AS objects, max("at") AS last_seen, min(message) AS example
FROM work.signals JOIN clusters USING (cluster)
WHERE failure_class = 'unknown' AND NOT due
GROUP BY ALL ORDER BY objects DESC, pattern;
