CREATE OR REPLACE VIEW pod_waits AS
SELECT w.cluster, c.provider, namespace, pod, pod_uid, wait_id, attempt, team, workload_kind, workload,
       workload_uid, role, queue, scheduler, priority, priority_class, image, cpu, memory, gpus, gpu_slices,
       gpu_resource, requested_gpu_model, node, node_pool, zone, instance_type, gpu_model, spot,
       created_at, queued_at, scheduled_at, ready_at, ended_at, outcome,
       CASE WHEN scheduled_at IS NOT NULL THEN work.seconds_between(queued_at, scheduled_at) END
           AS schedule_seconds,
       CASE WHEN outcome <> 'scheduled' OR scheduled_at IS NOT NULL
            THEN work.seconds_between(queued_at, coalesce(wait_ended_at, clock)) END AS wait_seconds,
       CASE WHEN ready_at IS NOT NULL THEN work.seconds_between(scheduled_at, ready_at) END AS startup_seconds,
       image_pull_seconds, root_cause, incident_id, excluded_reason, pod_hash,
       work.gpu_family(coalesce(implied_gpu_model, gpu_model, requested_gpu_model)) AS gpu_family,
       work.label_map(kept_labels) AS labels
FROM work.pod_waits w JOIN clusters c USING (cluster)
LEFT JOIN work.incident_members i
  ON i.provider = c.provider AND i.subject = w.subject AND i.failure_class = root_cause;

CREATE OR REPLACE VIEW wait_segments AS
SELECT cluster, provider, namespace, team, pod_uid, wait_id, workload_kind, workload, workload_uid, queue,
       gpu_model, phase, started_at, ended_at,
       work.seconds_between(started_at, coalesce(ended_at, clock)) AS seconds,
       gpus, gpus * work.seconds_between(started_at, coalesce(ended_at, clock)) / 3600 AS gpu_hours,
       failure_class, coalesce(named_owner, owner) AS owner, coalesce(is_fault, failure_class IS NOT NULL) AS is_fault,
       work.gpu_family(coalesce(implied_gpu_model, gpu_model)) AS gpu_family, work.label_map(kept_labels) AS labels
FROM work.wait_segments JOIN clusters USING (cluster) LEFT JOIN failure_classes USING (failure_class)
WHERE excluded_reason IS NULL;

-- Of several classes with their costs: one that blocks the wait now, else the one that cost most.
CREATE OR REPLACE MACRO work.main_cause(blocking, class, cost) AS
    coalesce(max_by(blocking, (cost, blocking)), max_by(class, (cost, class)));

-- Each wait is represented by its last pod, which records when the first one began. The lookup of a chain's
-- segments is written for DuckDB's planner. Joining on `wait_started_at` and `outcome` lets a query's filters
-- reach it. The bound on `started_at` is always true, and lets it skip older segments. The key `chained` and
-- the two HAVINGs keep the hash tables to the few chains, and not the many pods or segments.
CREATE OR REPLACE VIEW time_to_schedule AS
WITH chain_costs AS (
    SELECT cluster, provider, wait_id, wait_started_at, outcome, failure_class,
           min(schedule_cause) FILTER (outcome = 'pending') AS blocking,
           sum(epoch_us(s.ended_at) - epoch_us(started_at)) FILTER (phase IN ('provisioning', 'scheduling')) AS cost
    FROM work.wait_segments s JOIN work.pod_waits USING (cluster, wait_id) JOIN clusters USING (cluster)
    WHERE attempt > 1 AND NOT replaced AND chained = (attempt > 1)
      AND started_at >= wait_started_at - INTERVAL 1 HOUR
    GROUP BY ALL HAVING cost IS NOT NULL
), chain_causes AS (
    SELECT * EXCLUDE (failure_class, blocking, cost), work.main_cause(blocking, failure_class, cost) AS chain_cause
    FROM chain_costs GROUP BY cluster, provider, wait_id, wait_started_at, outcome HAVING chain_cause IS NOT NULL
)
SELECT cluster, provider, wait_id, wait_started_at AS started_at, wait_ended_at AS ended_at,
       work.seconds_between(wait_started_at, coalesce(wait_ended_at, clock)) AS wait_seconds,
       outcome, outcome <> 'scheduled' AS lower_bound, attempt AS attempts,
       coalesce(chain_cause, schedule_cause) AS root_cause,
       namespace, pod, pod_uid, team, workload_kind, workload, workload_uid, queue, scheduler, priority,
       priority_class, gpus, gpu_slices, gpu_resource, requested_gpu_model,
       node, node_pool, zone, instance_type, gpu_model, spot,
       -- Given a plain column, DuckDB works a family out once for each model, and not for each row.
       if(implied_gpu_model IS NULL, work.gpu_family(coalesce(gpu_model, requested_gpu_model)),
          work.gpu_family(implied_gpu_model)) AS gpu_family,
       CASE WHEN coalesce(workload_kind, '') NOT IN ('Deployment', 'ReplicaSet', 'StatefulSet') THEN gang END AS gang,
       work.label_map(kept_labels) AS labels
FROM work.pod_waits JOIN clusters USING (cluster)
LEFT JOIN chain_causes USING (cluster, provider, wait_id, wait_started_at, outcome)
WHERE NOT replaced AND excluded_reason IS NULL AND wait_started_at IS NOT NULL
  AND (outcome <> 'scheduled' OR scheduled_at IS NOT NULL);
