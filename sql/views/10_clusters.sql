-- Every open wait is measured against `clock`, so a cluster that falls silent stops ageing.
CREATE OR REPLACE VIEW clusters AS
SELECT cluster, coalesce(configured_provider, detected_provider, 'other') AS provider, clock,
       horizon, frozen_records
FROM work.clusters;

CREATE OR REPLACE VIEW coverage AS
SELECT cluster, provider, kind, namespace, watched, started_at, ended_at
FROM work.coverage JOIN clusters USING (cluster);

-- From before `watched_since`, only objects that still existed then are known. It is null for imported files.
CREATE OR REPLACE VIEW work.watched_clusters AS
FROM main.clusters LEFT JOIN (
    SELECT cluster, min(started_at) AS watched_since FROM work.coverage WHERE kind = 'Pod' AND watched GROUP BY ALL
) USING (cluster);

CREATE OR REPLACE VIEW rejected_records AS
SELECT cluster, source, position, error, excerpt, rejected_at, record FROM work.rejected_records;

CREATE OR REPLACE VIEW failure_classes AS
SELECT failure_class, category, owner, description, advice, is_fault, interruption, is_ordinary
FROM work.failure_classes;

CREATE OR REPLACE VIEW events AS
SELECT cluster, provider, kind, namespace, name, uid,
       CASE WHEN warning THEN 'Warning' ELSE 'Normal' END AS type,
       reason, message, component, first_seen, last_seen, count
FROM work.events JOIN clusters USING (cluster);

CREATE OR REPLACE MACRO work.seconds_between(earlier, later) AS
    CASE WHEN earlier IS NOT NULL THEN greatest(epoch_us(later) - epoch_us(earlier), 0) / 1e6 END;
