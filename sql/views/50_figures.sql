-- Periods are cut in microseconds since 1970, so that no session's time zone can move them.
CREATE OR REPLACE MACRO work.hour_of(moment) AS make_timestamptz(epoch_us(moment) // 3600000000 * 3600000000);
CREATE OR REPLACE MACRO work.day_of(moment) AS make_timestamptz(epoch_us(moment) // 86400000000 * 86400000000);
-- The first Monday of 1970 was four days in.
CREATE OR REPLACE MACRO work.week_of(moment) AS
    make_timestamptz((epoch_us(moment) - 345600000000) // 604800000000 * 604800000000 + 345600000000);

-- Percentiles cannot be added up, so each grouping is worked out from the waits themselves.
CREATE OR REPLACE MACRO work.wait_figures(seconds, outcome) AS {
    waits: count(*),
    pending: count(*) FILTER (outcome = 'pending'),
    abandoned: count(*) FILTER (outcome = 'abandoned'),
    p50_seconds: quantile_disc(seconds, 0.5),
    p95_seconds: quantile_disc(seconds, 0.95),
    p99_seconds: quantile_disc(seconds, 0.99),
    lower_bound: bool_or(outcome <> 'scheduled')
};

CREATE OR REPLACE VIEW time_to_schedule_by_day AS
SELECT cluster, provider, work.day_of(started_at) AS day, unnest(work.wait_figures(wait_seconds, outcome))
FROM time_to_schedule GROUP BY cluster, provider, day;

CREATE OR REPLACE VIEW time_to_schedule_by_week AS
SELECT cluster, provider, work.week_of(started_at) AS week, unnest(work.wait_figures(wait_seconds, outcome))
FROM time_to_schedule GROUP BY cluster, provider, week;

CREATE OR REPLACE VIEW provider_time_to_schedule_by_day AS
SELECT provider, work.day_of(started_at) AS day, unnest(work.wait_figures(wait_seconds, outcome))
FROM time_to_schedule GROUP BY provider, day;

CREATE OR REPLACE VIEW provider_time_to_schedule_by_week AS
SELECT provider, work.week_of(started_at) AS week, unnest(work.wait_figures(wait_seconds, outcome))
FROM time_to_schedule GROUP BY provider, week;

-- Segments are split at each full hour, so that every hour gets the waiting that happened in it. Hours before
-- `since` may be incomplete.
CREATE OR REPLACE MACRO work.hourly_segments_since(since) AS TABLE
WITH spans AS (
    SELECT *, epoch_us(started_at) AS low, epoch_us(coalesce(ended_at, clock)) AS high
    FROM work.wait_segments JOIN main.clusters USING (cluster)
    WHERE excluded_reason IS NULL AND (since IS NULL OR ended_at >= since OR ended_at IS NULL)
), pieces AS (
    SELECT *, unnest(range(low // 3600000000 * 3600000000, high, 3600000000)) AS hour_start
    FROM spans WHERE low < high
)
SELECT cluster, provider, make_timestamptz(hour_start) AS hour, team, namespace, queue, gpu_model, phase,
       failure_class, named_owner, gpus, implied_gpu_model,
       (least(high, hour_start + 3600000000) - greatest(low, hour_start)) / 1e6 AS seconds
FROM pieces;

CREATE OR REPLACE VIEW work.hourly_segments AS FROM work.hourly_segments_since(NULL);

CREATE OR REPLACE MACRO work.gpu_hours_since(since) AS TABLE
SELECT cluster, provider, hour, team, namespace, queue, gpu_model, phase, failure_class,
       coalesce(named_owner, owner) AS owner, sum(gpus * seconds) / 3600 AS gpu_hours,
       coalesce(is_fault, failure_class IS NOT NULL) AS is_fault,
       work.gpu_family(coalesce(implied_gpu_model, gpu_model)) AS gpu_family
FROM work.hourly_segments_since(since) LEFT JOIN failure_classes USING (failure_class)
WHERE gpus > 0
GROUP BY ALL;

CREATE OR REPLACE VIEW gpu_hours_by_hour AS FROM work.gpu_hours_since(NULL);

-- A failure is counted at the time when it began, and its cost in the hours when the waiting happened.
CREATE OR REPLACE VIEW work.failure_entries AS
SELECT cluster, provider, first_seen AS moment, failure_class, named_owner, true AS episode,
       CASE WHEN kind = 'Pod' THEN subject END AS pod, 0::DOUBLE AS seconds, 0::DOUBLE AS gpu_seconds
FROM work.failures JOIN main.clusters USING (cluster)
WHERE work.failure_counts(excluded_reason)
UNION ALL
SELECT cluster, provider, hour, failure_class, named_owner, false, NULL, seconds, coalesce(gpus, 0) * seconds
FROM work.hourly_segments WHERE failure_class <> 'waiting_for_node';

CREATE OR REPLACE VIEW failures_by_day AS
SELECT cluster, provider, work.day_of(moment) AS day, failure_class, category,
       coalesce(named_owner, owner) AS owner, count(*) FILTER (episode) AS failures, count(DISTINCT pod) AS pods,
       sum(seconds) AS seconds_lost, sum(gpu_seconds) / 3600 AS gpu_hours, is_fault
FROM work.failure_entries LEFT JOIN failure_classes USING (failure_class) GROUP BY ALL;

CREATE OR REPLACE VIEW failures_by_week AS
SELECT cluster, provider, work.week_of(moment) AS week, failure_class, category,
       coalesce(named_owner, owner) AS owner, count(*) FILTER (episode) AS failures, count(DISTINCT pod) AS pods,
       sum(seconds) AS seconds_lost, sum(gpu_seconds) / 3600 AS gpu_hours, is_fault
FROM work.failure_entries LEFT JOIN failure_classes USING (failure_class) GROUP BY ALL;

CREATE OR REPLACE VIEW gpu_capacity_by_hour AS
SELECT cluster, provider, work.hour_of(sampled_at) AS hour, node_pool, gpu_model,
       sum(installed * seconds) / 3600 AS installed_gpu_hours,
       sum(requested * seconds) / 3600 AS requested_gpu_hours,
       sum((allocatable - requested) * seconds) / 3600 AS idle_gpu_hours,
       sum(unavailable * seconds) / 3600 AS unusable_gpu_hours,
       sum(broken * seconds) / 3600 AS broken_gpu_hours,
       sum((unavailable - broken) * seconds) / 3600 AS offline_gpu_hours, gpu_family
FROM (SELECT *, watched_seconds AS seconds FROM gpu_capacity WHERE installed > 0)
GROUP BY ALL;
