-- The writer's bookkeeping, as a new store has it. The migrations must give an older store the same.
CREATE SCHEMA work;

-- Stored values depend on this, so it is spelled with md5, which no version of DuckDB can change.
CREATE MACRO name_hash(name) AS ('0x' || left(md5(name), 15))::BIGINT;

-- `due_at` is the next wake-up. Conclusions from `stale_from` on have yet to be recomputed. Subjects gone
-- before `archived_before` are in `history`; before `horizon`, their facts are pruned. `sent_as` is the name
-- under which the cluster's watcher sends, if the cluster is stored under another. `lacks_facts` is
-- true for a cluster that was merged from Delta tables.
CREATE TABLE work.clusters (
    cluster VARCHAR, clock TIMESTAMPTZ, cluster_uid VARCHAR, configured_provider VARCHAR,
    configured_at TIMESTAMPTZ, detected_provider VARCHAR, due_at TIMESTAMPTZ, stale_from TIMESTAMPTZ,
    archived_before TIMESTAMPTZ, horizon TIMESTAMPTZ, frozen_records BIGINT, sent_as VARCHAR,
    next_sample_at TIMESTAMPTZ, lacks_facts BOOLEAN
);

CREATE TABLE work.coverage (
    cluster VARCHAR, kind VARCHAR, namespace VARCHAR, watched BOOLEAN, started_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ
);

-- Periods that are left out of `coverage` for as long as a record from them is rejected.
CREATE TABLE work.withheld_coverage (
    cluster VARCHAR, kind VARCHAR, namespace VARCHAR, watched BOOLEAN, started_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ, withheld_at TIMESTAMPTZ
);

CREATE TABLE work.listings (
    cluster VARCHAR, kind VARCHAR, namespace VARCHAR, listed_at TIMESTAMPTZ, after VARCHAR, through VARCHAR
);

CREATE TABLE work.listed (cluster VARCHAR, listed_at TIMESTAMPTZ, uid VARCHAR);

-- Subjects whose new facts have not been processed yet, because they may have older facts in `history`.
CREATE TABLE work.queued_subjects (subject VARCHAR, cluster VARCHAR);

-- `resumed` is null until the partition loses messages. Then it lists the watches that have sent a heartbeat
-- since.
CREATE TABLE work.positions (
    topic VARCHAR, topic_id VARCHAR, partition INTEGER, next_offset BIGINT, resumed VARCHAR[]
);

-- `lost_at` is the cluster's time at which the record should have arrived, and `lost_kind` the kind whose
-- coverage is incomplete without it. `record` is the whole record, and `tried_by` the release that could not
-- use it.
CREATE TABLE work.rejected_records (
    cluster VARCHAR, source VARCHAR, position VARCHAR, error VARCHAR, excerpt VARCHAR,
    rejected_at TIMESTAMPTZ, lost_at TIMESTAMPTZ, lost_kind VARCHAR, record VARCHAR, tried_by VARCHAR
);

-- The settings that writers were given, by dotted key, with each value as JSON.
CREATE TABLE work.settings (key VARCHAR, value VARCHAR);

-- The classes, with the traits that views need. `sql/store/classes.py` fills it.
CREATE TABLE work.failure_classes (
    failure_class VARCHAR, category VARCHAR, owner VARCHAR, description VARCHAR, advice VARCHAR,
    is_fault BOOLEAN, refuses_creation BOOLEAN, precedence BIGINT, interruption VARCHAR, incident VARCHAR,
    is_incident_of_group BOOLEAN, is_routine_on_nodes BOOLEAN, is_mended_in_spec BOOLEAN,
    is_ordinary BOOLEAN
);

-- The bursts of `history.failures` alone. One that has an id is an incident.
CREATE TABLE work.bursts (
    cluster VARCHAR, failure_class VARCHAR, cause_subject VARCHAR, started_at TIMESTAMPTZ,
    incident_id VARCHAR, owner VARCHAR, ended_at TIMESTAMPTZ, last_seen TIMESTAMPTZ, quiet_from TIMESTAMPTZ,
    failures BIGINT, pods BIGINT, waits BIGINT, teams BIGINT, gpu_hours_waiting DOUBLE, message VARCHAR,
    rests_on_chain BOOLEAN, class_key VARCHAR, cause_detail VARCHAR
);
