-- The settings that writers were given, by dotted key, with each value as JSON.
CREATE TABLE work.settings (key VARCHAR, value VARCHAR);

-- The name under which the cluster's watcher sends, if the cluster is stored under another.
ALTER TABLE work.clusters ADD COLUMN sent_as VARCHAR;
ALTER TABLE work.clusters RENAME COLUMN settled_before TO archived_before;

-- Null until the partition loses messages. Then it lists the watches that have sent a heartbeat since.
ALTER TABLE work.positions ADD COLUMN resumed VARCHAR[];

-- `lost_at` is the cluster's time at which the record should have arrived, and `lost_kind` the kind whose
-- coverage is incomplete without it. `record` is the whole record, and `tried_by` the release that could not
-- use it.
ALTER TABLE work.rejected_records ADD COLUMN lost_at TIMESTAMPTZ;
ALTER TABLE work.rejected_records ADD COLUMN lost_kind VARCHAR;
ALTER TABLE work.rejected_records ADD COLUMN record VARCHAR;
ALTER TABLE work.rejected_records ADD COLUMN tried_by VARCHAR;

-- Periods that are left out of `coverage` for as long as a record from them is rejected.
CREATE TABLE work.withheld_coverage (
    cluster VARCHAR, kind VARCHAR, namespace VARCHAR, watched BOOLEAN, started_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ, withheld_at TIMESTAMPTZ
);

-- Objects that dropped out of sight with no record of their deletion. `missing_at` is the first
-- list that lacked the object, or null if nothing has looked for it since `last_seen_at`.
CREATE TABLE hot.unseen (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, namespace VARCHAR, uid VARCHAR,
    last_seen_at TIMESTAMPTZ, missing_at TIMESTAMPTZ
);
