CREATE OR REPLACE VIEW pod_waits AS
SELECT w.cluster, provider, namespace, pod, pod_uid, wait_id, attempt, team, workload_kind, workload,
       workload_uid, role, queue, scheduler, priority, priority_class, image, cpu, memory, gpus, gpu_slices,
       gpu_resource, requested_gpu_model, node, node_pool, zone, instance_type, gpu_model, spot,
       created_at, queued_at, scheduled_at, ready_at, ended_at, outcome,
       CASE WHEN scheduled_at IS NOT NULL THEN work.seconds_between(queued_at, scheduled_at) END
           AS schedule_seconds,
       CASE WHEN outcome <> 'scheduled' OR scheduled_at IS NOT NULL
            THEN work.seconds_between(queued_at, coalesce(wait_ended_at, clock)) END AS wait_seconds,
       CASE WHEN ready_at IS NOT NULL THEN work.seconds_between(scheduled_at, ready_at) END AS startup_seconds,
       image_pull_seconds, root_cause, incident_id, excluded_reason
FROM work.pod_waits w JOIN clusters USING (cluster)
LEFT JOIN work.incident_members i ON i.subject = w.subject AND i.failure_class = root_cause;

CREATE OR REPLACE VIEW wait_segments AS
SELECT cluster, provider, namespace, team, pod_uid, wait_id, workload_kind, workload, workload_uid, queue,
       gpu_model, phase, started_at, ended_at,
       work.seconds_between(started_at, coalesce(ended_at, clock)) AS seconds,
       gpus, gpus * work.seconds_between(started_at, coalesce(ended_at, clock)) / 3600 AS gpu_hours,
       failure_class, owner
FROM work.wait_segments JOIN clusters USING (cluster) LEFT JOIN failure_classes USING (failure_class)
WHERE excluded_reason IS NULL;

-- A wait is told by its last pod, which knows when the first one began.
CREATE OR REPLACE VIEW time_to_schedule AS
WITH chain_causes AS (
    SELECT cluster, wait_id, max_by(failure_class, (seconds, failure_class)) AS costliest
    FROM (
        SELECT cluster, wait_id, failure_class, sum(epoch_us(ended_at) - epoch_us(started_at)) AS seconds
        FROM work.wait_segments
        WHERE chained AND phase IN ('provisioning', 'scheduling') AND failure_class IS NOT NULL
          AND ended_at IS NOT NULL
        GROUP BY ALL
    )
    GROUP BY ALL
)
SELECT cluster, provider, wait_id, wait_started_at AS started_at, wait_ended_at AS ended_at,
       work.seconds_between(wait_started_at, coalesce(wait_ended_at, clock)) AS wait_seconds,
       outcome, outcome <> 'scheduled' AS lower_bound, attempt AS attempts,
       CASE WHEN outcome = 'pending' THEN coalesce(schedule_cause, costliest)
            ELSE coalesce(costliest, schedule_cause) END AS root_cause,
       namespace, pod, pod_uid, team, workload_kind, workload, workload_uid, queue, scheduler, priority,
       priority_class, gpus, gpu_slices, gpu_resource, requested_gpu_model,
       node, node_pool, zone, instance_type, gpu_model, spot
FROM work.pod_waits JOIN clusters USING (cluster) LEFT JOIN chain_causes USING (cluster, wait_id)
WHERE NOT replaced AND excluded_reason IS NULL AND wait_started_at IS NOT NULL
  AND (outcome <> 'scheduled' OR scheduled_at IS NOT NULL);

-- `gang` ties pods and segments to the job that was admitted, which under a CronJob is not their top owner.
CREATE OR REPLACE VIEW workload_waits AS
WITH numbered AS MATERIALIZED (
    SELECT *, concat_ws('/', namespace, workload_kind, workload) AS gang,
           coalesce(ended_at, 'infinity') AS until, row_number() OVER () AS id
    FROM work.admissions a
    WHERE from_queue OR NOT EXISTS (
        FROM work.admissions q WHERE q.from_queue AND q.cluster = a.cluster AND q.workload_uid = a.workload_uid)
), members AS (
    -- The gang is placed when as many pods are as it needs at once; later pods are replacements.
    SELECT id, min(team) AS team, bool_or(outcome <> 'scheduled') AS unplaced,
           list_sort(list(scheduled_at) FILTER (scheduled_at IS NOT NULL))[coalesce(min(pods), count(*))]
               AS scheduled_at,
           list_sort(list(ready_at) FILTER (ready_at IS NOT NULL))[coalesce(min(pods), count(*))] AS ready_at
    FROM numbered a JOIN work.pod_waits p
      ON p.cluster = a.cluster AND p.gang = a.gang AND p.created_at >= submitted_at AND p.created_at < until
    GROUP BY id
), costs AS (
    SELECT id, failure_class, min(team) AS team, bool_or(s.ended_at IS NULL) AS open,
           sum(work.seconds_between(s.started_at, coalesce(s.ended_at, clock))
               * CASE WHEN pod_uid IS NULL THEN coalesce(pods, 1) ELSE 1 END) AS pod_seconds
    FROM numbered a JOIN clusters USING (cluster) JOIN work.wait_segments s
      ON s.cluster = a.cluster AND s.gang = a.gang AND s.started_at >= submitted_at AND s.started_at < until
    GROUP BY ALL
), causes AS (
    SELECT id, min(team) AS team,
           max_by(failure_class, (open, pod_seconds, failure_class)) FILTER (failure_class IS NOT NULL)
               AS root_cause
    FROM costs GROUP BY id
), refusals AS (
    -- Pods that the API server refuses are never created, so they leave no segment.
    SELECT id, max_by(failure_class, (first_seen, failure_class)) AS root_cause
    FROM numbered a JOIN work.failures f
      ON f.cluster = a.cluster AND f.first_seen >= submitted_at AND f.first_seen < until
     AND a.gang = CASE WHEN f.workload_kind = 'CronJob' THEN concat_ws('/', f.namespace, f.kind, f.name)
                       ELSE concat_ws('/', f.namespace, f.workload_kind, f.workload) END
    WHERE failure_class IN ('namespace_quota_exceeded', 'admission_denied', 'webhook_unavailable')
    GROUP BY id
), local_queues AS (
    -- A Workload names its ClusterQueue only once it has quota.
    SELECT cluster, namespace, name AS queue, max_by(cluster_queue, (valid_from, cluster_queue)) AS feeds
    FROM work.object_states WHERE kind = 'LocalQueue' GROUP BY ALL
)
SELECT cluster, provider, namespace, coalesce(members.team, causes.team, namespace) AS team,
       workload_kind, workload, workload_uid, attempt,
       CASE WHEN evicted_at IS NOT NULL THEN 'evicted'
            WHEN end_reason IN ('succeeded', 'failed') THEN end_reason
            WHEN ready_at IS NOT NULL THEN 'ready'
            WHEN scheduled_at IS NOT NULL THEN 'scheduled'
            WHEN ended_at IS NOT NULL THEN 'abandoned'
            WHEN admitted_at IS NOT NULL THEN 'admitted'
            ELSE 'queued' END AS outcome,
       queue, coalesce(cluster_queue, feeds) AS cluster_queue, flavor,
       submitted_at, quota_reserved_at, admitted_at, scheduled_at, ready_at, evicted_at, eviction_reason, ended_at,
       work.seconds_between(submitted_at, coalesce(quota_reserved_at, admitted_at, ended_at, clock))
           AS queue_seconds,
       -- A job whose pods are not on record, or that succeeded, was not waiting for them all along.
       CASE WHEN scheduled_at IS NOT NULL OR admitted_at IS NULL OR refusals.id IS NOT NULL
                 OR (unplaced AND end_reason IS DISTINCT FROM 'succeeded')
            THEN work.seconds_between(coalesce(quota_reserved_at, admitted_at),
                                      coalesce(scheduled_at, ended_at, clock)) END AS provisioning_seconds,
       CASE WHEN ready_at IS NOT NULL THEN work.seconds_between(scheduled_at, ready_at) END AS startup_seconds,
       pods, gpus, requested_gpu_model,
       coalesce(CASE WHEN scheduled_at IS NULL THEN refusals.root_cause END, causes.root_cause, refusals.root_cause,
                CASE WHEN eviction_reason = 'PodsReadyTimeout' THEN 'pods_ready_timeout' END) AS root_cause,
       CASE WHEN from_queue THEN uid END AS kueue_workload_uid
FROM numbered JOIN clusters USING (cluster)
LEFT JOIN members USING (id) LEFT JOIN causes USING (id) LEFT JOIN refusals USING (id)
LEFT JOIN local_queues USING (cluster, namespace, queue);
