-- Who held GPUs, how much of their quota that was, and whether GPUs stood idle while others waited.

CREATE OR REPLACE VIEW gpu_holds AS
SELECT cluster, provider, namespace, team, pod, pod_uid, workload_kind, workload, queue, node_pool, spot,
       work.gpu_family(coalesce(implied_gpu_model, gpu_model, requested_gpu_model)) AS gpu_family, gpus,
       greatest(scheduled_at, watched_since) AS started_at, ended_at,
       gpus * work.seconds_between(started_at, coalesce(ended_at, clock)) / 3600 AS gpu_hours,
       work.label_map(kept_labels) AS labels
FROM work.pod_waits JOIN work.watched_clusters USING (cluster)
WHERE gpus > 0 AND scheduled_at IS NOT NULL
  AND coalesce(excluded_reason NOT IN ('placeholder', 'provider_system'), true);

-- A stretch is cut wherever a day ends. `low` and `high` are in microseconds.
CREATE OR REPLACE MACRO work.by_day(stretches) AS TABLE
SELECT *, make_timestamptz(day_start) AS day,
       (least(high, day_start + 86400000000) - greatest(low, day_start)) / 3.6e9 AS hours
FROM (
    SELECT *, unnest(range(low // 86400000000 * 86400000000, high, 86400000000)) AS day_start
    FROM query_table(stretches) WHERE low < high
);

-- Days before `since` may be incomplete.
CREATE OR REPLACE MACRO work.gpu_hours_held_since(since) AS TABLE
WITH holds AS (
    SELECT *, epoch_us(started_at) AS low, epoch_us(coalesce(ended_at, clock)) AS high
    FROM main.gpu_holds JOIN main.clusters USING (cluster, provider)
    WHERE since IS NULL OR ended_at >= since OR ended_at IS NULL
)
SELECT cluster, provider, day, team, namespace, queue, gpu_family, labels, sum(gpus * hours) AS gpu_hours
FROM work.by_day('holds') GROUP BY ALL;

CREATE OR REPLACE VIEW gpu_hours_held_by_day AS FROM work.gpu_hours_held_since(NULL);

-- Stretches in which a quota `granted` GPUs, and those in which a team `used` some of it. A watcher sends no
-- version for a change in a ClusterQueue's usage, so use is added up from jobs, and likewise from pods.
-- Which pods a ResourceQuota with scopes covers is not worked out, so it is left out.
CREATE OR REPLACE MACRO work.quota_stretches(since) AS TABLE
WITH grants AS MATERIALIZED (
    SELECT cluster, provider, kind, namespace, name, epoch_us(greatest(valid_from, watched_since)) AS low,
           epoch_us(coalesce(valid_to, clock)) AS high,
           CASE kind
               WHEN 'ClusterQueue' THEN
                   list_sum(regexp_extract_all(details, '\bquota\.[^,=]*/[gt]pu=(\d{1,9})(?:,|$)', 1)::BIGINT[])
               ELSE list_max(regexp_extract_all(details, '\bhard\.[^,=]*/[gt]pu=(\d{1,9})(?:,|$)', 1)::BIGINT[])
           END::BIGINT AS granted
    FROM work.object_states JOIN work.watched_clusters USING (cluster)
    WHERE kind IN ('ClusterQueue', 'ResourceQuota') AND coalesce(requirements, '') = '' AND granted IS NOT NULL
      AND (valid_to > since OR valid_to IS NULL)
), lives AS (
    SELECT cluster, provider, kind, namespace, name, min(low) AS low, max(high) AS high FROM grants GROUP BY ALL
), pods AS (
    FROM work.pod_waits WHERE gpus > 0 AND (ended_at > since OR ended_at IS NULL)
), uses AS (
    SELECT cluster, 'ResourceQuota' AS kind, namespace AS place, team, gpus, created_at AS began, ended_at FROM pods
    UNION ALL
    SELECT cluster, 'ClusterQueue', cluster_queue, coalesce(team, namespace), gpus, quota_reserved_at, ended_at
    FROM work.admissions
    LEFT JOIN (SELECT cluster, gang, min(team) AS team FROM pods WHERE queue IS NOT NULL GROUP BY ALL) USING (cluster, gang)
    WHERE from_queue AND gpus > 0 AND (ended_at > since OR ended_at IS NULL)
)
SELECT *, 0 AS used, NULL AS team FROM grants
UNION ALL BY NAME
SELECT l.* REPLACE (greatest(low, epoch_us(began)) AS low, least(high, epoch_us(ended_at)) AS high),
       0 AS granted, gpus AS used, team
FROM lives l JOIN uses u ON (l.cluster, l.kind, if(l.kind = 'ClusterQueue', name, namespace)) = (u.cluster, u.kind, place)
WHERE began IS NOT NULL;

CREATE OR REPLACE VIEW gpu_quota_by_day AS
WITH stretches AS (FROM work.quota_stretches(TIMESTAMPTZ '-infinity'))
SELECT cluster, provider, day, kind, namespace, name, sum(granted * hours) AS granted_gpu_hours,
       sum(used * hours) AS used_gpu_hours,
       coalesce(list_sort(list(DISTINCT team) FILTER (team IS NOT NULL)), []) AS teams
FROM work.by_day('stretches') GROUP BY ALL;

-- At each sample of `gpu_capacity`, a family's idle GPUs are matched with the work that waits for that
-- family: first in the same cluster, and then what is left in other clusters. No idle GPU counts twice.
CREATE OR REPLACE MACRO work.demand_between(since, until) AS TABLE
WITH stretches AS (
    SELECT cluster, provider, team, gpu_family, failure_class, sum(gpus) AS gpus,
           (epoch_us(greatest(started_at, since)) + 299999999) // 300000000 AS first_sample,
           (epoch_us(least(coalesce(ended_at, clock), until)) + 299999999) // 300000000 AS end_sample
    FROM main.wait_segments JOIN main.clusters USING (cluster, provider)
    WHERE phase <> 'startup' AND gpus > 0 AND started_at < until AND (ended_at > since OR ended_at IS NULL)
      AND first_sample < end_sample
    GROUP BY ALL
), demand AS MATERIALIZED (
    SELECT cluster, provider, make_timestamptz(sample * 300000000) AS sampled_at, team, gpu_family, failure_class,
           sum(gpus)::BIGINT AS waiting
    FROM (SELECT *, unnest(range(first_sample, end_sample)) AS sample FROM stretches) GROUP BY ALL
), places AS (
    SELECT cluster, sampled_at, gpu_family, sum(waiting) AS wanted, sum(idle) AS unused FROM (
        SELECT cluster, sampled_at, gpu_family, waiting, 0 AS idle FROM demand
        UNION ALL
        SELECT cluster, sampled_at, gpu_family, 0, allocatable - requested FROM main.gpu_capacity
        WHERE allocatable > requested AND sampled_at >= since AND sampled_at < until
          AND sampled_at IN (SELECT sampled_at FROM demand)
    ) WHERE gpu_family IS NOT NULL GROUP BY ALL
), shares AS (
    SELECT cluster, sampled_at, gpu_family, least(unused / wanted, 1) AS here,
           least(sum(greatest(unused - wanted, 0)) OVER fleet / greatest(sum(greatest(wanted - unused, 0)) OVER fleet, 1), 1)
               * (1 - here) AS elsewhere,
           arg_min(cluster, (wanted - unused, cluster)) OVER fleet AS idlest
    FROM places WINDOW fleet AS (PARTITION BY sampled_at, gpu_family) QUALIFY wanted > 0
)
SELECT demand.*, coalesce(waiting * here, 0) AS idle_here, coalesce(waiting * elsewhere, 0) AS idle_elsewhere,
       CASE WHEN elsewhere > 0 THEN idlest END AS idle_cluster
FROM demand LEFT JOIN shares USING (cluster, sampled_at, gpu_family);

CREATE OR REPLACE VIEW gpu_demand AS FROM work.demand_between(TIMESTAMPTZ '-infinity', TIMESTAMPTZ 'infinity');
