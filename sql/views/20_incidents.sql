-- Failures with the same class and cause form one burst, which ends after 30 minutes without a failure. A
-- burst that did harm is an incident. The bursts of history are stored (`sql/store/bursts.py`). A failure in
-- no stored burst is called loose. Loose failures are grouped at each read, together with the stored bursts
-- that they may extend. A release that changes how failures are grouped must empty `work.bursts` in its
-- migration.

-- Failures of DaemonSet, static, placeholder and provider pods are not counted. A pod that is excluded only
-- because its wait was not observed is still someone's workload, so its failures count.
CREATE OR REPLACE MACRO work.failure_counts(excluded_reason) AS
    excluded_reason IS NULL OR excluded_reason IN ('no_pod_record', 'before_coverage');

-- Adds each failure's owner, cost and harm. `chosen` names a relation with rows of `work.failures`.
CREATE OR REPLACE MACRO work.judged(chosen) AS TABLE
SELECT f.*, coalesce(f.named_owner, k.owner) AS owner,
       coalesce(f.ended_at, greatest(c.clock, f.last_seen)) AS until,
       f.wait_seconds + coalesce(work.seconds_between(f.waiting_since, c.clock), 0) AS seconds_lost,
       coalesce(f.gpu_seconds + f.gpus * (seconds_lost - f.wait_seconds), f.gpus * seconds_lost) AS gpu_seconds_lost,
       CASE WHEN incident = 'never' THEN 'none'
            -- A refused scale-up matters only through the pods that it kept waiting.
            WHEN kind = 'NodeGroup' THEN if(is_incident_of_group, 'done', 'none')
            -- Likewise an unbound claim, or a job that failed because its pods' node did, matters only
            -- through its pods.
            WHEN kind = 'PersistentVolumeClaim' THEN 'none'
            WHEN kind IN ('Job', 'JobSet', 'MPIJob') AND inferred AND category IN ('node', 'disruption')
                THEN 'none'
            WHEN incident = 'at_once' AND is_routine_on_nodes THEN if(kind = 'Pod' AND gpus > 0, 'done', 'none')
            WHEN incident = 'at_once' OR (incident = 'if_open_or_long' AND ended_at IS NULL) THEN 'done'
            WHEN epoch_us(until) >= epoch_us(first_seen) + 300000000 THEN 'done'
            ELSE 'brief' END AS harm
FROM query_table(chosen) f JOIN work.clusters c USING (cluster)
LEFT JOIN work.failure_classes k USING (failure_class);

-- The device plugin's own DaemonSet pods are grouped as evidence for its incident, but not counted as
-- affected.
CREATE OR REPLACE MACRO work.is_groupable(failure_class, excluded_reason, cause_subject, first_seen) AS
    (work.failure_counts(excluded_reason) OR failure_class = 'gpu_device_plugin_missing')
    AND cause_subject IS NOT NULL AND first_seen IS NOT NULL;

CREATE OR REPLACE VIEW work.loose_failures AS
FROM work.judged('work.failures')
WHERE burst_started_at IS NULL AND work.is_groupable(failure_class, excluded_reason, cause_subject, first_seen);

-- Assigns each loose failure, and each stored burst near one, to the burst that it is now part of. Both are
-- identified by their cause and `began`. `loose` names a relation with rows of `work.loose_failures`.
CREATE OR REPLACE MACRO work.regrouped(loose) AS TABLE
WITH given AS MATERIALIZED (
    SELECT cluster, failure_class, cause_subject, first_seen AS began, harm, wait_id, wait_seconds, until
    FROM query_table(loose)
), siblings AS (
    FROM history.failures SEMI JOIN given USING (cluster, failure_class, wait_id) WHERE burst_started_at IS NOT NULL
), chains AS (
    SELECT * EXCLUDE (until) FROM given WHERE wait_id IS NOT NULL
    UNION ALL
    SELECT cluster, failure_class, cause_subject, burst_started_at, harm, wait_id, wait_seconds
    FROM work.judged('siblings')
), changes AS MATERIALIZED (
    SELECT cluster, failure_class, cause_subject, began, epoch_us(greatest(until, began)) AS quiet_from,
           harm = 'done' AS harmful
    FROM given
    UNION ALL
    -- If a stuck pod is replaced every few minutes, judge the length of the whole chain and not of each pod.
    SELECT cluster, failure_class, cause_subject, began, epoch_us(began), true FROM chains
    WINDOW chain AS (PARTITION BY cluster, failure_class, wait_id)
    QUALIFY harm = 'brief' AND count(*) OVER chain > 1 AND sum(wait_seconds) OVER chain >= 300
), days AS (
    -- Grouping by day avoids comparing each of many failures with each stored burst of the same cause.
    SELECT cluster, failure_class, cause_subject,
           epoch_us(min(began)) - 1800000000 AS low, max(quiet_from) + 1800000000 AS high
    FROM changes GROUP BY cluster, failure_class, cause_subject, epoch_us(began) // 86400000000
), pieces AS (
    FROM changes
    UNION ALL
    SELECT b.cluster, b.failure_class, b.cause_subject, started_at, epoch_us(quiet_from), incident_id IS NOT NULL
    FROM work.bursts b JOIN days USING (cluster, failure_class, cause_subject)
    WHERE epoch_us(quiet_from) >= low AND epoch_us(started_at) <= high
), marked AS (
    SELECT *, CASE WHEN coalesce(epoch_us(began) > max(quiet_from) OVER earlier + 1800000000, true)
                   THEN began END AS opens_at
    FROM pieces
    WINDOW earlier AS (PARTITION BY cluster, failure_class, cause_subject ORDER BY began
                       ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), grouped AS (
    SELECT *, max(opens_at) OVER (PARTITION BY cluster, failure_class, cause_subject ORDER BY began) AS started_at
    FROM marked
)
-- The id is a hash of the cause, plus the start time. If a late record moves the start, the old id can still
-- be resolved by its hash: see `work.incident_named`.
SELECT cluster, failure_class, cause_subject, started_at, unnest(list_distinct(list(began))) AS began,
       CASE WHEN bool_or(harmful)
            THEN left(md5(concat_ws(chr(10), cluster, failure_class, cause_subject)), 8)
                 || '-' || lower(hex(epoch_us(started_at) // 1000000)) END AS incident_id
FROM grouped GROUP BY cluster, failure_class, cause_subject, started_at;

-- DuckDB skips a LEFT JOIN to an aggregate in a query that does not use it, if that is the view's last join.
-- More failures never make an incident harmless, so a stored id can be replaced but never becomes null.
CREATE OR REPLACE VIEW work.grouped_failures AS
SELECT f.* EXCLUDE (began), coalesce(incident_id, burst_incident_id) AS incident_id
FROM (
    SELECT failures.*, provider, category, is_fault, coalesce(named_owner, owner) AS owner,
           CASE WHEN work.is_groupable(failure_class, excluded_reason, cause_subject, first_seen)
                THEN coalesce(burst_started_at, first_seen) END AS began
    FROM work.failures JOIN main.clusters USING (cluster) LEFT JOIN work.failure_classes USING (failure_class)
) f LEFT JOIN (
    SELECT cluster, failure_class, cause_subject, began, min(incident_id) AS incident_id
    FROM work.regrouped('work.loose_failures') GROUP BY ALL
) USING (cluster, failure_class, cause_subject, began);

-- Including `provider` in the join to this view makes DuckDB plan it last, so that it can be skipped.
CREATE OR REPLACE VIEW work.incident_members AS
SELECT provider, subject, failure_class, max_by(incident_id, (first_seen, incident_id)) AS incident_id
FROM work.grouped_failures WHERE incident_id IS NOT NULL GROUP BY ALL;

-- Rows like those of `work.bursts`. `regrouped` names the result of `work.regrouped(loose)`.
CREATE OR REPLACE MACRO work.bursts_of(loose, regrouped) AS TABLE
WITH stored AS (
    FROM history.failures WHERE burst_started_at IN (SELECT began FROM query_table(regrouped))
), members AS (
    FROM (
        SELECT *, first_seen AS began FROM query_table(loose)
        UNION ALL BY NAME
        SELECT *, burst_started_at AS began FROM work.judged('stored')
    ) JOIN query_table(regrouped) USING (cluster, failure_class, cause_subject, began)
), weighed AS (
    SELECT *, work.failure_counts(excluded_reason) AS counts,
           sum(round(seconds_lost * 1e6)::BIGINT)
               OVER (PARTITION BY cluster, failure_class, cause_subject, started_at, owner) AS owners_waiting
    FROM members
)
SELECT cluster, failure_class, cause_subject, started_at, incident_id,
       min_by(owner, (-coalesce(owners_waiting, 0), owner)) AS owner,
       CASE WHEN bool_and(ended_at IS NOT NULL) THEN max(ended_at) END AS ended_at,
       max(until) AS last_seen, max(greatest(until, first_seen)) AS quiet_from, count(*) AS failures,
       count(DISTINCT subject) FILTER (kind = 'Pod' AND counts) AS pods,
       count(DISTINCT wait_id) FILTER (counts) AS waits,
       count(DISTINCT team) FILTER (counts) AS teams,
       coalesce(sum(gpu_seconds_lost) FILTER (excluded_reason IS NULL), 0) / 3600 AS gpu_hours_waiting,
       max_by(message, (first_seen, message)) AS message,
       max_by(cause_detail, (first_seen, cause_detail)) AS cause_detail,
       incident_id IS NOT NULL AND NOT bool_or(harm = 'done') AS rests_on_chain
FROM weighed GROUP BY cluster, failure_class, cause_subject, started_at, incident_id;

CREATE OR REPLACE VIEW incidents AS
WITH regrouped AS MATERIALIZED (FROM work.regrouped('work.loose_failures') WHERE incident_id IS NOT NULL)
SELECT cluster, provider, incident_id, failure_class AS root_cause, owner, cause_subject AS subject, started_at,
       CASE WHEN epoch_us(ended_at) + 1800000000 <= epoch_us(clock) THEN ended_at END AS ended_at,
       last_seen, pods, waits, teams, gpu_hours_waiting, message, cause_detail
FROM (
    FROM work.bursts_of('work.loose_failures', 'regrouped')
    UNION ALL BY NAME
    FROM work.bursts WHERE incident_id IS NOT NULL
     AND {c: cluster, f: failure_class, s: cause_subject, t: started_at}
         NOT IN (SELECT {c: cluster, f: failure_class, s: cause_subject, t: began} FROM regrouped)
) JOIN clusters USING (cluster);

-- The present id of an incident, given any id that it ever had.
CREATE OR REPLACE MACRO work.incident_named(id) AS (
    SELECT min(incident_id) FROM main.incidents
    WHERE split_part(incident_id, '-', 1) = split_part(id, '-', 1)
      AND to_timestamp(try_cast('0x' || split_part(id, '-', 2) AS BIGINT))
          BETWEEN started_at - INTERVAL 30 MINUTE AND last_seen + INTERVAL 1 SECOND
);
