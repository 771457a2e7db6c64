-- What people and controllers changed, and who they were.
ALTER TABLE hot.node_facts ADD COLUMN managers VARCHAR;
ALTER TABLE history.node_facts ADD COLUMN managers VARCHAR;
ALTER TABLE work.failure_classes ADD COLUMN is_mended_in_spec BOOLEAN;

CREATE TABLE hot.edits (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, namespace VARCHAR, name VARCHAR, node_pool VARCHAR,
    field VARCHAR, before VARCHAR, after VARCHAR, changed_by VARCHAR, changed_at TIMESTAMPTZ,
    previous_at TIMESTAMPTZ, restricts BOOLEAN
);

ALTER TABLE hot.object_facts ADD COLUMN managers VARCHAR;
ALTER TABLE hot.object_facts ADD COLUMN images VARCHAR;
ALTER TABLE hot.object_facts ADD COLUMN revision VARCHAR;
ALTER TABLE history.object_facts ADD COLUMN managers VARCHAR;
ALTER TABLE history.object_facts ADD COLUMN images VARCHAR;
ALTER TABLE history.object_facts ADD COLUMN revision VARCHAR;
