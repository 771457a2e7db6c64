-- Why a finding says what it says. `rule` is null until the subject is diagnosed again, and for ever if
-- its facts were pruned. `doubts` has a sentence on each line, and `evidence_at` is when the nodes were
-- looked at for the deciding verdict. `named_owner` is null where the class gives the owner.
ALTER TABLE hot.findings ADD COLUMN rule VARCHAR;
ALTER TABLE hot.findings ADD COLUMN doubts VARCHAR;
ALTER TABLE hot.findings ADD COLUMN evidence_at TIMESTAMPTZ;
ALTER TABLE hot.findings ADD COLUMN preempted_by VARCHAR;
ALTER TABLE hot.findings ADD COLUMN named_owner VARCHAR;
-- `gang` names the job that was admitted. `waited` is true for the cause of a wait, and false for any other
-- failure.
ALTER TABLE hot.failures ADD COLUMN gang VARCHAR;
ALTER TABLE hot.failures ADD COLUMN waited BOOLEAN;
ALTER TABLE hot.failures ADD COLUMN named_owner VARCHAR;
ALTER TABLE hot.admissions ADD COLUMN gang VARCHAR;
-- Signals about a node group or NodeClaim belong to a scale-up if they fall between these two times,
-- inclusive.
ALTER TABLE hot.scale_ups ADD COLUMN first_report_at TIMESTAMPTZ;
ALTER TABLE hot.scale_ups ADD COLUMN last_report_at TIMESTAMPTZ;

ALTER TABLE history.findings ADD COLUMN rule VARCHAR;
ALTER TABLE history.findings ADD COLUMN doubts VARCHAR;
ALTER TABLE history.findings ADD COLUMN evidence_at TIMESTAMPTZ;
ALTER TABLE history.findings ADD COLUMN preempted_by VARCHAR;
ALTER TABLE history.findings ADD COLUMN named_owner VARCHAR;
ALTER TABLE history.failures ADD COLUMN gang VARCHAR;
ALTER TABLE history.failures ADD COLUMN waited BOOLEAN;
ALTER TABLE history.failures ADD COLUMN named_owner VARCHAR;
ALTER TABLE history.admissions ADD COLUMN gang VARCHAR;
ALTER TABLE history.scale_ups ADD COLUMN first_report_at TIMESTAMPTZ;
ALTER TABLE history.scale_ups ADD COLUMN last_report_at TIMESTAMPTZ;

UPDATE hot.admissions SET gang = concat_ws('/', namespace, workload_kind, workload);
UPDATE hot.scale_ups SET first_report_at = triggered_at - INTERVAL 1 MINUTE,
                           last_report_at = coalesce(ended_at, deadline_at) + INTERVAL 2 MINUTE;
UPDATE hot.failures SET gang = CASE WHEN workload_kind = 'CronJob' THEN concat_ws('/', namespace, kind, name)
                                      ELSE concat_ws('/', namespace, workload_kind, workload) END
WHERE workload IS NOT NULL;

UPDATE history.admissions SET gang = concat_ws('/', namespace, workload_kind, workload);
UPDATE history.scale_ups SET first_report_at = triggered_at - INTERVAL 1 MINUTE,
                           last_report_at = coalesce(ended_at, deadline_at) + INTERVAL 2 MINUTE;
UPDATE history.failures SET gang = CASE WHEN workload_kind = 'CronJob' THEN concat_ws('/', namespace, kind, name)
                                      ELSE concat_ws('/', namespace, workload_kind, workload) END
WHERE workload IS NOT NULL;
UPDATE hot.findings f SET preempted_by = x.preempted_by FROM hot.failures x
WHERE x.preempted_by IS NOT NULL AND (x.subject, x.failure_class, x.first_seen) = (f.subject, root_cause, since);
UPDATE history.findings f SET preempted_by = x.preempted_by FROM history.failures x
WHERE x.preempted_by IS NOT NULL AND (x.subject, x.failure_class, x.first_seen) = (f.subject, root_cause, since);
UPDATE hot.failures f SET gang = w.gang FROM hot.pod_waits w WHERE w.subject = f.subject;
UPDATE hot.failures f SET waited = EXISTS (
    FROM hot.wait_segments s WHERE (s.subject, s.failure_class, s.started_at) = (f.subject, f.failure_class, first_seen)
      AND phase <> 'startup');

ALTER TABLE hot.scale_ups ADD COLUMN rule VARCHAR;
ALTER TABLE history.scale_ups ADD COLUMN rule VARCHAR;

-- Format 1's claims are converted to evidence, because a wait that has been open for days may depend on
-- claims whose nodes have been pruned. `analytics/diagnose/evidence.py` describes the columns.
CREATE TABLE hot.evidence (
    subject VARCHAR, cluster VARCHAR, anchor_at TIMESTAMPTZ, "at" TIMESTAMPTZ, source VARCHAR,
    failure_class VARCHAR, classes VARCHAR, revises VARCHAR, rule VARCHAR, inferred BOOLEAN, doubts VARCHAR,
    message VARCHAR, checked_at TIMESTAMPTZ, confirmed BOOLEAN, nodes_total BIGINT, due BOOLEAN,
    own_event BOOLEAN, failed BOOLEAN, under_way BOOLEAN, delivered_at TIMESTAMPTZ, scale_up_id VARCHAR,
    node_group VARCHAR, node_pool VARCHAR, has_fallback BOOLEAN, is_outage BOOLEAN
);
CREATE TABLE history.evidence AS FROM hot.evidence;
CREATE TEMP MACRO as_evidence(claims, signals) AS TABLE
SELECT subject, cluster, anchor_at, "at", failure_class, inferred, message, nodes_total, scale_up_id, node_group,
       node_pool, settled AS failed, until AS delivered_at,
       CASE link WHEN 'attempt' THEN 'scale_up' WHEN 'provisioning' THEN 'check' WHEN 'fault' THEN 'revision'
                 ELSE link END AS source,
       CASE WHEN link <> 'fault' AND scale_up_id IS NULL THEN classes END AS classes,
       CASE WHEN link = 'fault' THEN classes END AS revises,
       CASE WHEN link = 'verdict' THEN matched END AS confirmed,
       CASE WHEN link = 'attempt' THEN matched END AS own_event,
       CASE WHEN scale_up_id IS NOT NULL THEN classes IS NOT NULL END AS under_way
FROM query_table(claims)
UNION ALL BY NAME
SELECT subject, cluster, "at" AS anchor_at, "at", failure_class, inferred, message, node_group, classes,
       'check' AS source
FROM query_table(signals) WHERE kind = 'Workload' AND role = 'failure';
INSERT INTO hot.evidence BY NAME FROM as_evidence('hot.claims', 'hot.signals');
INSERT INTO history.evidence BY NAME FROM as_evidence('history.claims', 'history.signals');
DROP MACRO as_evidence;
DROP VIEW IF EXISTS work.claims;
DROP TABLE hot.claims;
DROP TABLE history.claims;

-- Format 1 stored only each cluster's next deadline, so every subject with a problem is checked again at that
-- time.
CREATE TABLE hot.wake_ups (
    subject VARCHAR, cluster VARCHAR, due_at TIMESTAMPTZ, nodes_due_at TIMESTAMPTZ, shared BOOLEAN
);
INSERT INTO hot.wake_ups
SELECT subject, cluster, due_at, NULL, false FROM hot.subjects JOIN work.clusters USING (cluster)
WHERE troubled AND due_at IS NOT NULL
UNION ALL
SELECT cluster, cluster, due_at, NULL, true FROM work.clusters WHERE due_at IS NOT NULL;
ALTER TABLE work.clusters ADD COLUMN next_sample_at TIMESTAMPTZ;
ALTER TABLE work.clusters ADD COLUMN lacks_facts BOOLEAN;

CREATE TABLE hot.autoscaler_states (
    subject VARCHAR, cluster VARCHAR, state VARCHAR, message VARCHAR, valid_from TIMESTAMPTZ,
    heard_until TIMESTAMPTZ, overdue_at TIMESTAMPTZ
);

-- What a new node of a pool would be like. A pool's latest row from each source is never archived.
CREATE TABLE hot.pool_templates (
    subject VARCHAR, cluster VARCHAR, pool VARCHAR, source VARCHAR, valid_from TIMESTAMPTZ,
    valid_to TIMESTAMPTZ, group_keys VARCHAR, labels VARCHAR, requirements VARCHAR, taints VARCHAR,
    cpu DOUBLE, memory BIGINT, gpus BIGINT, resources VARCHAR, tolerations VARCHAR, autoscaler VARCHAR,
    node_group VARCHAR, state VARCHAR, message VARCHAR, limits VARCHAR, usage VARCHAR, size BIGINT,
    ready BIGINT, min_size BIGINT, max_size BIGINT
);
-- Of a node whose states were pruned, only its pool's name is left.
INSERT INTO hot.pool_templates BY NAME
SELECT subject, n.cluster, node_pool AS pool, 'node' AS source, usable_at AS valid_from, group_keys,
       regexp_replace(labels, '(^|,)kubernetes\.io/hostname=[^,]*', '') AS labels,
       taints, cpu, memory, s.gpus, resources
FROM (FROM hot.nodes UNION ALL FROM history.nodes) n
LEFT JOIN (SELECT *, valid_from AS usable_at FROM (FROM hot.node_states UNION ALL FROM history.node_states)) s
    USING (subject, node_uid, usable_at)
WHERE node_pool IS NOT NULL AND usable_at IS NOT NULL;
INSERT INTO hot.pool_templates BY NAME
SELECT subject, cluster, name AS pool, 'declaration' AS source, valid_from, valid_to, taints,
       lower(name || ',' || uid) AS group_keys,
       CASE kind WHEN 'NodePool.karpenter.sh' THEN 'karpenter' ELSE 'coreweave' END AS autoscaler,
       concat_ws(',', nullif(selector, ''),
                 CASE kind WHEN 'NodePool.karpenter.sh' THEN 'karpenter.sh/nodepool='
                           ELSE 'compute.coreweave.com/node-pool=' END || name,
                 'node.kubernetes.io/instance-type=' || instance_type) AS labels
FROM (FROM hot.object_states UNION ALL FROM history.object_states)
WHERE kind IN ('NodePool.karpenter.sh', 'NodePool.compute.coreweave.com') AND name IS NOT NULL;
