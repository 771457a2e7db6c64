-- Periods are cut in microseconds since 1970, so that no session's time zone can move them.
CREATE OR REPLACE MACRO work.hour_of(moment) AS make_timestamptz(epoch_us(moment) // 3600000000 * 3600000000);
CREATE OR REPLACE MACRO work.day_of(moment) AS make_timestamptz(epoch_us(moment) // 86400000000 * 86400000000);
-- The first Monday of 1970 was four days in.
CREATE OR REPLACE MACRO work.week_of(moment) AS
    make_timestamptz((epoch_us(moment) - 345600000000) // 604800000000 * 604800000000 + 345600000000);

-- Percentiles cannot be added up, so each grouping is worked out from the waits themselves.
CREATE OR REPLACE VIEW time_to_schedule_by_day AS
SELECT cluster, provider, work.day_of(started_at) AS day, count(*) AS waits,
       count(*) FILTER (outcome = 'pending') AS pending, count(*) FILTER (outcome = 'abandoned') AS abandoned,
       quantile_disc(wait_seconds, 0.5) AS p50_seconds, quantile_disc(wait_seconds, 0.95) AS p95_seconds,
       quantile_disc(wait_seconds, 0.99) AS p99_seconds, bool_or(lower_bound) AS lower_bound
FROM time_to_schedule GROUP BY ALL;

CREATE OR REPLACE VIEW time_to_schedule_by_week AS
SELECT cluster, provider, work.week_of(started_at) AS week, count(*) AS waits,
       count(*) FILTER (outcome = 'pending') AS pending, count(*) FILTER (outcome = 'abandoned') AS abandoned,
       quantile_disc(wait_seconds, 0.5) AS p50_seconds, quantile_disc(wait_seconds, 0.95) AS p95_seconds,
       quantile_disc(wait_seconds, 0.99) AS p99_seconds, bool_or(lower_bound) AS lower_bound
FROM time_to_schedule GROUP BY ALL;

CREATE OR REPLACE VIEW provider_time_to_schedule_by_day AS
SELECT provider, work.day_of(started_at) AS day, count(*) AS waits,
       count(*) FILTER (outcome = 'pending') AS pending, count(*) FILTER (outcome = 'abandoned') AS abandoned,
       quantile_disc(wait_seconds, 0.5) AS p50_seconds, quantile_disc(wait_seconds, 0.95) AS p95_seconds,
       quantile_disc(wait_seconds, 0.99) AS p99_seconds, bool_or(lower_bound) AS lower_bound
FROM time_to_schedule GROUP BY ALL;

CREATE OR REPLACE VIEW provider_time_to_schedule_by_week AS
SELECT provider, work.week_of(started_at) AS week, count(*) AS waits,
       count(*) FILTER (outcome = 'pending') AS pending, count(*) FILTER (outcome = 'abandoned') AS abandoned,
       quantile_disc(wait_seconds, 0.5) AS p50_seconds, quantile_disc(wait_seconds, 0.95) AS p95_seconds,
       quantile_disc(wait_seconds, 0.99) AS p99_seconds, bool_or(lower_bound) AS lower_bound
FROM time_to_schedule GROUP BY ALL;

-- Waiting belongs to the time in which it passed, so a segment is cut wherever an hour ends.
CREATE OR REPLACE VIEW work.hourly_segments AS
WITH spans AS (
    SELECT *, epoch_us(started_at) AS low, epoch_us(coalesce(ended_at, clock)) AS high
    FROM work.wait_segments JOIN main.clusters USING (cluster)
    WHERE excluded_reason IS NULL
), pieces AS (
    SELECT *, unnest(range(low // 3600000000 * 3600000000, high, 3600000000)) AS hour_start
    FROM spans WHERE low < high
)
SELECT cluster, provider, make_timestamptz(hour_start) AS hour, team, namespace, queue, gpu_model, phase,
       failure_class, gpus, (least(high, hour_start + 3600000000) - greatest(low, hour_start)) / 1e6 AS seconds
FROM pieces;

CREATE OR REPLACE VIEW gpu_hours_by_hour AS
SELECT cluster, provider, hour, team, namespace, queue, gpu_model, phase, failure_class, owner,
       sum(gpus * seconds) / 3600 AS gpu_hours
FROM work.hourly_segments LEFT JOIN failure_classes USING (failure_class)
WHERE gpus > 0
GROUP BY ALL;

-- An episode counts when it began, and its cost as it passed.
CREATE OR REPLACE VIEW work.failure_entries AS
SELECT cluster, provider, first_seen AS moment, failure_class, true AS episode,
       CASE WHEN kind = 'Pod' THEN subject END AS pod, 0::DOUBLE AS seconds, 0::DOUBLE AS gpu_seconds
FROM work.failures JOIN main.clusters USING (cluster)
WHERE work.failure_counts(excluded_reason)
UNION ALL
SELECT cluster, provider, hour, failure_class, false, NULL, seconds, coalesce(gpus, 0) * seconds
FROM work.hourly_segments WHERE failure_class <> 'waiting_for_node';

CREATE OR REPLACE VIEW failures_by_day AS
SELECT cluster, provider, work.day_of(moment) AS day, failure_class, category, owner,
       count(*) FILTER (episode) AS failures, count(DISTINCT pod) AS pods,
       sum(seconds) AS seconds_lost, sum(gpu_seconds) / 3600 AS gpu_hours
FROM work.failure_entries LEFT JOIN failure_classes USING (failure_class) GROUP BY ALL;

CREATE OR REPLACE VIEW failures_by_week AS
SELECT cluster, provider, work.week_of(moment) AS week, failure_class, category, owner,
       count(*) FILTER (episode) AS failures, count(DISTINCT pod) AS pods,
       sum(seconds) AS seconds_lost, sum(gpu_seconds) / 3600 AS gpu_hours
FROM work.failure_entries LEFT JOIN failure_classes USING (failure_class) GROUP BY ALL;

-- A sample stands for its five minutes, or for as much of them as has passed.
CREATE OR REPLACE VIEW gpu_capacity_by_hour AS
SELECT cluster, provider, work.hour_of(sampled_at) AS hour, node_pool, gpu_model,
       sum(installed * seconds) / 3600 AS installed_gpu_hours,
       sum(requested * seconds) / 3600 AS requested_gpu_hours,
       sum((allocatable - requested) * seconds) / 3600 AS idle_gpu_hours,
       sum(unavailable * seconds) / 3600 AS unusable_gpu_hours,
       sum(broken * seconds) / 3600 AS broken_gpu_hours,
       sum((unavailable - broken) * seconds) / 3600 AS offline_gpu_hours
FROM (
    SELECT *, least(work.seconds_between(sampled_at, clock), 300) AS seconds
    FROM work.gpu_capacity JOIN clusters USING (cluster) WHERE installed > 0
)
GROUP BY ALL;

-- Job, CronJob, MPIJob, RayJob, PyTorchJob and every other kind that ends so, and JobSet.
CREATE OR REPLACE MACRO work.is_batch(kind) AS suffix(kind, 'Job') OR kind = 'JobSet';

-- When one pod of a gang is lost the others crash, so what a job suffers within ten minutes is
-- one interruption, named after the cause that can explain the rest.
CREATE OR REPLACE VIEW batch_interruptions AS
WITH kinds (failure_class, interruption, precedence) AS (
    VALUES ('spot_preemption', 'spot_reclaim', 1), ('gpu_hardware_fault', 'node_failure', 2),
           ('node_drained', 'upgrade', 3), ('node_shutdown', 'node_failure', 4), ('node_lost', 'node_failure', 5),
           ('pod_preempted', 'preemption', 6), ('node_pressure_eviction', 'own_failure', 7),
           ('cuda_oom', 'own_failure', 8), ('shm_exhausted', 'own_failure', 9), ('oom_killed', 'own_failure', 10),
           ('nccl_error', 'nccl_error', 11), ('probe_failed', 'own_failure', 12),
           ('crash_loop', 'own_failure', 13), ('job_failed', 'own_failure', 14)
), marked AS (
    SELECT *, CASE WHEN coalesce(first_seen > lag(first_seen) OVER job + INTERVAL 10 MINUTE, true)
                   THEN first_seen END AS opens_at
    FROM work.failures JOIN kinds USING (failure_class)
    WHERE work.is_batch(workload_kind) AND work.failure_counts(excluded_reason)
    WINDOW job AS (PARTITION BY cluster, namespace, workload_kind, workload ORDER BY first_seen)
), grouped AS (
    SELECT *, max(opens_at) OVER (PARTITION BY cluster, namespace, workload_kind, workload ORDER BY first_seen)
                  AS interrupted_at
    FROM marked
)
SELECT cluster, provider, namespace, min(team) AS team, workload_kind, workload, interrupted_at,
       min_by(interruption, precedence) AS interruption, min_by(failure_class, precedence) AS failure_class,
       count(DISTINCT subject) FILTER (kind = 'Pod') AS pods,
       min_by(message, (precedence, first_seen, message)) AS message
FROM grouped JOIN clusters USING (cluster)
GROUP BY cluster, provider, namespace, workload_kind, workload, interrupted_at;

CREATE OR REPLACE VIEW batch_pods_without_requests AS
SELECT cluster, provider, namespace, team, workload_kind, workload, workload_uid, queue, pod, pod_uid, gpus,
       created_at
FROM work.pod_waits JOIN clusters USING (cluster)
WHERE work.is_batch(workload_kind) AND coalesce(cpu, 0) = 0 AND coalesce(memory, 0) = 0
  AND (excluded_reason IS NULL OR excluded_reason = 'before_coverage');
