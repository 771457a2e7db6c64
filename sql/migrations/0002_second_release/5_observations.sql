-- What the rules for autoscalers, queues and devices read. Each is null until its subject is read again.
ALTER TABLE hot.pod_lives ADD COLUMN provisioning_request VARCHAR;
ALTER TABLE hot.pod_lives ADD COLUMN pod_group VARCHAR;
ALTER TABLE hot.pod_lives ADD COLUMN resource_claims VARCHAR;
ALTER TABLE hot.object_states ADD COLUMN capacity VARCHAR;
ALTER TABLE history.pod_lives ADD COLUMN provisioning_request VARCHAR;
ALTER TABLE history.pod_lives ADD COLUMN pod_group VARCHAR;
ALTER TABLE history.pod_lives ADD COLUMN resource_claims VARCHAR;
ALTER TABLE history.object_states ADD COLUMN capacity VARCHAR;
ALTER TABLE hot.object_states ADD COLUMN requirements VARCHAR;
ALTER TABLE hot.scale_ups ADD COLUMN has_fallback BOOLEAN;
ALTER TABLE history.object_states ADD COLUMN requirements VARCHAR;
ALTER TABLE history.scale_ups ADD COLUMN has_fallback BOOLEAN;
ALTER TABLE hot.object_states ADD COLUMN queueing_strategy VARCHAR;
ALTER TABLE hot.admissions ADD COLUMN queued_by VARCHAR;
ALTER TABLE history.object_states ADD COLUMN queueing_strategy VARCHAR;
ALTER TABLE history.admissions ADD COLUMN queued_by VARCHAR;
UPDATE hot.admissions SET queued_by = 'kueue' WHERE from_queue;
UPDATE history.admissions SET queued_by = 'kueue' WHERE from_queue;
