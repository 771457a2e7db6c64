-- `gang` ties pods and segments to the job that was admitted, which under a CronJob is not their top owner.
-- The parts join on `workload` and `submitted_at` as well as `id`, so that a filter on either reaches them all.
CREATE OR REPLACE VIEW workload_waits AS
WITH attempts AS MATERIALIZED (
    SELECT *, coalesce(ended_at, 'infinity') AS until, hash(subject, uid, attempt) AS id
    FROM work.admissions LEFT JOIN (
        SELECT cluster, workload, workload_uid, arg_min(queued_by, queued_by <> 'kueue') AS first_queue
        FROM work.admissions WHERE from_queue GROUP BY ALL
    ) USING (cluster, workload, workload_uid)
    -- A job may pass through Kueue and then a gang scheduler. Only the first queue's admissions are used.
    WHERE queued_by IS NOT DISTINCT FROM first_queue
), members AS (
    -- The gang is placed when as many pods are as it needs at once; later pods are replacements.
    SELECT id, a.workload, submitted_at, min(team) AS team, bool_or(outcome <> 'scheduled') AS unplaced,
           min(p.priority_class) AS pods_priority_class,
           string_agg(DISTINCT coalesce(implied_gpu_model, gpu_model, p.requested_gpu_model), '|') AS pods_models,
           list_sort(list(scheduled_at) FILTER (scheduled_at IS NOT NULL))[coalesce(min(pods), count(*))]
               AS scheduled_at,
           list_sum(list(p.gpus ORDER BY p.created_at, p.gpus)[:coalesce(min(pods), count(*))])::BIGINT AS own_gpus,
           list_sort(list(ready_at) FILTER (ready_at IS NOT NULL))[coalesce(min(pods), count(*))] AS ready_at
    FROM attempts a JOIN work.pod_waits p
      ON p.cluster = a.cluster AND p.gang = a.gang AND p.created_at >= submitted_at AND p.created_at < until
    GROUP BY ALL
), costs AS (
    SELECT id, a.workload, submitted_at, failure_class, min(team) AS team, bool_or(s.ended_at IS NULL) AS open,
           max(s.gpus) FILTER (pod_uid IS NULL) AS queued_gpus, min(implied_gpu_model) AS implied_gpu_model,
           sum(work.seconds_between(s.started_at, coalesce(s.ended_at, clock))
               * CASE WHEN pod_uid IS NULL THEN coalesce(pods, 1) ELSE 1 END) AS pod_seconds
    FROM attempts a JOIN clusters USING (cluster) JOIN work.wait_segments s
      ON s.cluster = a.cluster AND s.gang = a.gang AND s.started_at >= submitted_at AND s.started_at < until
    GROUP BY ALL
), causes AS (
    SELECT id, workload, submitted_at, min(team) AS team, nullif(max(queued_gpus), 0) AS queued_gpus,
           min(implied_gpu_model) AS implied_gpu_model,
           work.main_cause(CASE WHEN open THEN failure_class END, failure_class, pod_seconds) AS root_cause
    FROM costs GROUP BY id, workload, submitted_at
), refusals AS (
    -- Pods that the API server refuses are never created. Release 1.0.0 stored no segment for them.
    SELECT id, a.workload, submitted_at, max_by(failure_class, (first_seen, failure_class)) AS root_cause
    FROM attempts a JOIN work.failures f
      ON f.cluster = a.cluster AND f.gang = a.gang AND f.first_seen >= submitted_at AND f.first_seen < until
    WHERE failure_class IN (SELECT failure_class FROM work.failure_classes WHERE refuses_creation)
    GROUP BY ALL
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
       -- If a job's pods are not on record, or it succeeded, do not assume that it was still waiting for
       -- them.
       CASE WHEN scheduled_at IS NOT NULL OR admitted_at IS NULL OR refusals.id IS NOT NULL
                 OR (unplaced AND end_reason IS DISTINCT FROM 'succeeded')
            THEN work.seconds_between(coalesce(quota_reserved_at, admitted_at),
                                      coalesce(scheduled_at, ended_at, clock)) END AS provisioning_seconds,
       CASE WHEN ready_at IS NOT NULL THEN work.seconds_between(scheduled_at, ready_at) END AS startup_seconds,
       -- A PodGroup need not say what its pods ask for, and a job's template does not show its claims' GPUs.
       pods, CASE WHEN gpus > 0 THEN gpus ELSE coalesce(queued_gpus, own_gpus, gpus) END AS gpus,
       requested_gpu_model,
       coalesce(CASE WHEN scheduled_at IS NULL THEN refusals.root_cause END, causes.root_cause, refusals.root_cause,
                CASE WHEN eviction_reason = 'PodsReadyTimeout' THEN 'pods_ready_timeout' END) AS root_cause,
       CASE WHEN queued_by = 'kueue' THEN uid END AS kueue_workload_uid, queued_by,
       coalesce(priority_class, pods_priority_class) AS priority_class,
       work.gpu_family(coalesce(pods_models, requested_gpu_model, implied_gpu_model)) AS gpu_family
FROM attempts JOIN clusters USING (cluster)
LEFT JOIN members USING (id, workload, submitted_at) LEFT JOIN causes USING (id, workload, submitted_at)
LEFT JOIN refusals USING (id, workload, submitted_at)
LEFT JOIN local_queues USING (cluster, namespace, queue)
-- A PodGroup with no owner gets no row if its pods belong to a job, because the job has one.
WHERE workload_kind <> 'PodGroup' OR members.id IS NOT NULL OR admitted_at IS DISTINCT FROM submitted_at;

-- A job that is evicted before it has started is still waiting. One that succeeded counts as started, even if
-- its pods were never seen Ready.
CREATE OR REPLACE MACRO time_to_start_since(since) AS TABLE
WITH jobs AS (
    SELECT cluster, namespace, workload_kind, workload, workload_uid, min(submitted_at) AS first_at,
           min(coalesce(ready_at, CASE WHEN outcome = 'succeeded' THEN scheduled_at END)) AS started_at,
           CASE WHEN bool_and(ended_at IS NOT NULL) THEN max(ended_at) END AS ended_at,
           arg_max(admitted_at IS NOT NULL AND provisioning_seconds IS NULL, (submitted_at, attempt)) AS is_unseen,
           max_by(COLUMNS(['team', 'queue', 'cluster_queue', 'priority_class', 'pods', 'gpus', 'gpu_family']),
                  (submitted_at, attempt))
    FROM main.workload_waits WHERE submitted_at >= since AND workload_kind <> 'Pod'
    GROUP BY cluster, namespace, workload_kind, workload, workload_uid HAVING min(attempt) = 1
)
SELECT cluster, provider, namespace, team, workload_kind, workload, workload_uid, queue, cluster_queue,
       priority_class, pods, gpus, gpu_family, first_at AS submitted_at, started_at,
       work.seconds_between(first_at, coalesce(started_at, ended_at, clock)) AS wait_seconds,
       CASE WHEN started_at IS NOT NULL THEN 'started' WHEN ended_at IS NULL THEN 'pending' ELSE 'abandoned' END AS outcome,
       started_at IS NULL AS lower_bound
FROM jobs JOIN work.watched_clusters USING (cluster)
WHERE if(started_at IS NULL, NOT is_unseen, coalesce(started_at >= date_trunc('second', watched_since), true));

CREATE OR REPLACE VIEW time_to_start AS FROM time_to_start_since(TIMESTAMPTZ '-infinity');

-- Job, CronJob, MPIJob, RayJob, PyTorchJob and every other kind that ends so, and JobSet.
CREATE OR REPLACE MACRO work.is_batch(kind) AS suffix(kind, 'Job') OR kind = 'JobSet';

-- When one pod of a gang is lost, the others crash. So a job's failures within ten minutes count as one
-- interruption, named after the cause that can explain the rest.
CREATE OR REPLACE VIEW batch_interruptions AS
WITH marked AS (
    SELECT *, CASE WHEN coalesce(first_seen > lag(first_seen) OVER job + INTERVAL 10 MINUTE, true)
                   THEN first_seen END AS opens_at
    FROM work.failures JOIN work.failure_classes USING (failure_class)
    WHERE interruption IS NOT NULL AND work.is_batch(workload_kind) AND work.failure_counts(excluded_reason)
    WINDOW job AS (PARTITION BY cluster, namespace, workload_kind, workload ORDER BY first_seen)
), grouped AS (
    SELECT *, max(opens_at) OVER (PARTITION BY cluster, namespace, workload_kind, workload ORDER BY first_seen)
                  AS interrupted_at
    FROM marked
), drains AS (
    SELECT cluster, node, removed_at, drain_reason FROM work.nodes_with_upgrades
    WHERE drain_reason IS NOT NULL AND node IN (SELECT node FROM marked WHERE failure_class = 'node_drained')
)
SELECT g.cluster, provider, namespace, min(team) AS team, workload_kind, workload, interrupted_at,
       min_by(interruption, (precedence, failure_class)) AS interruption,
       min_by(failure_class, (precedence, failure_class)) AS failure_class,
       count(DISTINCT subject) FILTER (kind = 'Pod') AS pods,
       min_by(message, (precedence, failure_class, first_seen, message)) AS message,
       CASE WHEN min_by(failure_class, (precedence, failure_class)) = 'node_drained' THEN min(drain_reason) END
           AS drain_reason
FROM grouped g JOIN clusters USING (cluster)
LEFT JOIN drains d ON (d.cluster, d.node) = (g.cluster, g.node)
                  AND first_seen BETWEEN removed_at - INTERVAL 2 HOUR AND removed_at + INTERVAL 1 MINUTE
GROUP BY g.cluster, provider, namespace, workload_kind, workload, interrupted_at;

CREATE OR REPLACE VIEW batch_pods_without_requests AS
SELECT cluster, provider, namespace, team, workload_kind, workload, workload_uid, queue, pod, pod_uid, gpus,
       created_at
FROM work.pod_waits JOIN clusters USING (cluster)
WHERE work.is_batch(workload_kind) AND coalesce(cpu, 0) = 0 AND coalesce(memory, 0) = 0
  AND (excluded_reason IS NULL OR excluded_reason = 'before_coverage');
