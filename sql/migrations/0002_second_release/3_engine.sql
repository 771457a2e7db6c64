-- Why a finding says what it says. `rule` is null until the subject is diagnosed again, and for ever if
-- its facts were pruned. `doubts` has a sentence on each line, and `evidence_at` is when the nodes were
-- looked at for the deciding verdict. `named_owner` is null where the class gives the owner.
ALTER TABLE hot.findings ADD COLUMN rule VARCHAR;
ALTER TABLE hot.findings ADD COLUMN doubts VARCHAR;
ALTER TABLE hot.findings ADD COLUMN evidence_at TIMESTAMPTZ;
ALTER TABLE hot.findings ADD COLUMN preempted_by VARCHAR;
ALTER TABLE hot.findings ADD COLUMN named_owner VARCHAR;
-- `gang` names the job that was admitted. `waited` tells the cause of a wait from the episode of a fault.
ALTER TABLE hot.failures ADD COLUMN gang VARCHAR;
ALTER TABLE hot.failures ADD COLUMN waited BOOLEAN;
ALTER TABLE hot.failures ADD COLUMN named_owner VARCHAR;
ALTER TABLE hot.admissions ADD COLUMN gang VARCHAR;
-- The signals about its group or NodeClaim from the first time through the last belong to a scale-up.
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
