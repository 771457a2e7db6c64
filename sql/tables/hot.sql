-- The tables that grow, as a new store has them. The migrations must give an older store the same. A subject
-- is the pod, node, job or other object that a row is about. `hot` holds subjects that still exist or ended
-- in the last hours. Each table has a copy in `history` for the rest, and a view in `work` that unites the
-- two. None has a key or an index.
CREATE SCHEMA hot;

-- Facts: the records, as they came. Null means unknown.

CREATE TABLE hot.event_facts (
    subject VARCHAR, cluster VARCHAR, uid VARCHAR, name VARCHAR, namespace VARCHAR, resource_version VARCHAR,
    created_at TIMESTAMPTZ, seen_at TIMESTAMPTZ, deleted BOOLEAN, deleting_at TIMESTAMPTZ, kind VARCHAR,
    object_uid VARCHAR, warning BOOLEAN, reason VARCHAR, message VARCHAR, component VARCHAR,
    first_seen TIMESTAMPTZ, last_seen TIMESTAMPTZ, count BIGINT, node_group VARCHAR
);

CREATE TABLE hot.pod_facts (
    subject VARCHAR, cluster VARCHAR, uid VARCHAR, name VARCHAR, namespace VARCHAR, resource_version VARCHAR,
    created_at TIMESTAMPTZ, seen_at TIMESTAMPTZ, deleted BOOLEAN, deleting_at TIMESTAMPTZ, labels VARCHAR,
    annotations VARCHAR, owner_kind VARCHAR, owner_name VARCHAR, owner_uid VARCHAR, scheduler VARCHAR,
    priority BIGINT, priority_class VARCHAR, image VARCHAR, node VARCHAR, nominated_node VARCHAR,
    selector VARCHAR, affinity VARCHAR, tolerations VARCHAR, gates VARCHAR, volume_claims VARCHAR,
    host_ports VARCHAR, topology_rules VARCHAR, cpu DOUBLE, memory BIGINT, gpus BIGINT, gpu_slices BIGINT,
    gpu_resource VARCHAR, resources VARCHAR, phase VARCHAR, reason VARCHAR, message VARCHAR,
    scheduled BOOLEAN, scheduled_reason VARCHAR, scheduled_message VARCHAR, scheduled_changed_at TIMESTAMPTZ,
    ready BOOLEAN, ready_changed_at TIMESTAMPTZ, disruption_reason VARCHAR, disruption_message VARCHAR,
    disrupted_at TIMESTAMPTZ, started_at TIMESTAMPTZ, finished_at TIMESTAMPTZ, container VARCHAR,
    restarts BIGINT, waiting_reason VARCHAR, waiting_message VARCHAR, exit_reason VARCHAR, exit_code BIGINT,
    exit_message VARCHAR, exited_at TIMESTAMPTZ, resource_claims VARCHAR, claim_templates VARCHAR,
    pod_group VARCHAR, init_container VARCHAR, init_started_at TIMESTAMPTZ, unready_container VARCHAR
);

CREATE TABLE hot.node_facts (
    subject VARCHAR, cluster VARCHAR, uid VARCHAR, name VARCHAR, namespace VARCHAR, resource_version VARCHAR,
    created_at TIMESTAMPTZ, seen_at TIMESTAMPTZ, deleted BOOLEAN, deleting_at TIMESTAMPTZ, labels VARCHAR,
    annotations VARCHAR, provider_id VARCHAR, taints VARCHAR, unschedulable BOOLEAN, cpu DOUBLE,
    memory BIGINT, gpus BIGINT, gpu_slices BIGINT, gpu_capacity BIGINT, resources VARCHAR, ready BOOLEAN,
    ready_reason VARCHAR, ready_message VARCHAR, ready_changed_at TIMESTAMPTZ, conditions VARCHAR,
    node_image VARCHAR, kubelet_version VARCHAR, managers VARCHAR
);

CREATE TABLE hot.object_facts (
    subject VARCHAR, cluster VARCHAR, uid VARCHAR, name VARCHAR, namespace VARCHAR, resource_version VARCHAR,
    created_at TIMESTAMPTZ, seen_at TIMESTAMPTZ, deleted BOOLEAN, deleting_at TIMESTAMPTZ, kind VARCHAR,
    labels VARCHAR, owner_kind VARCHAR, owner_name VARCHAR, owner_uid VARCHAR, conditions VARCHAR,
    suspended BOOLEAN, pods BIGINT, gpus BIGINT, priority BIGINT, queue VARCHAR, cluster_queue VARCHAR,
    flavor VARCHAR, selector VARCHAR, desired BIGINT, ready BIGINT, phase VARCHAR, storage_class VARCHAR,
    node VARCHAR, provider_id VARCHAR, instance_type VARCHAR, taints VARCHAR, details VARCHAR,
    requirements VARCHAR, startup_taints VARCHAR, node_class VARCHAR, weight BIGINT, autoscaling BOOLEAN,
    min_nodes BIGINT, max_nodes BIGINT, queued_nodes BIGINT, booting_nodes BIGINT, limits VARCHAR,
    usage VARCHAR, borrowing_limits VARCHAR, requests VARCHAR, capacity VARCHAR, allocatable VARCHAR,
    queueing_strategy VARCHAR, stop_policy VARCHAR, cohort VARCHAR, tolerations VARCHAR,
    priority_class VARCHAR, requeue_count BIGINT, requeue_at TIMESTAMPTZ, evictions VARCHAR, min_pods BIGINT,
    group_conditions VARCHAR, claim_templates VARCHAR, device_requests VARCHAR, device_selectors VARCHAR,
    devices VARCHAR, reserved_for VARCHAR, driver VARCHAR, device_types VARCHAR, device_models VARCHAR,
    pool_generation BIGINT, pool_slices BIGINT, managers VARCHAR, images VARCHAR, revision VARCHAR
);

CREATE TABLE hot.group_facts (
    subject VARCHAR, cluster VARCHAR, uid VARCHAR, name VARCHAR, namespace VARCHAR, resource_version VARCHAR,
    created_at TIMESTAMPTZ, seen_at TIMESTAMPTZ, deleted BOOLEAN, deleting_at TIMESTAMPTZ,
    observed_at TIMESTAMPTZ, health VARCHAR, scale_up_status VARCHAR, scale_up_changed_at TIMESTAMPTZ,
    target BIGINT, min_size BIGINT, max_size BIGINT, registered BIGINT, ready BIGINT, not_started BIGINT,
    unregistered BIGINT, long_unregistered BIGINT, error_code VARCHAR, error_message VARCHAR, unready BIGINT,
    health_changed_at TIMESTAMPTZ, node_groups BIGINT, message VARCHAR, repeat_seconds BIGINT
);

-- Observations: what is derived from one subject's own facts.

-- `active_until` is null while the subject waits for something; `gone_at` while it exists.
CREATE TABLE hot.subjects (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, first_at TIMESTAMPTZ, active_until TIMESTAMPTZ,
    gone_at TIMESTAMPTZ, troubled BOOLEAN
);

-- `queued_at` is the start of the wait for a node: creation, or the lifting of the last gate.
-- `bound_by` stands in for `scheduled_at` where only the kubelet's events show that it was bound.
CREATE TABLE hot.pod_lives (
    subject VARCHAR, cluster VARCHAR, namespace VARCHAR, pod VARCHAR, pod_uid VARCHAR, has_record BOOLEAN,
    watched BOOLEAN, prebound BOOLEAN, labels VARCHAR, owner_kind VARCHAR, owner_name VARCHAR,
    owner_uid VARCHAR, workload_kind VARCHAR, workload VARCHAR, role VARCHAR, scheduler VARCHAR,
    priority BIGINT, priority_class VARCHAR, image VARCHAR, selector VARCHAR, affinity VARCHAR,
    tolerations VARCHAR, gates VARCHAR, volume_claims VARCHAR, host_ports VARCHAR, topology_rules VARCHAR,
    cpu DOUBLE, memory BIGINT, gpus BIGINT, gpu_slices BIGINT, gpu_resource VARCHAR, resources VARCHAR,
    node VARCHAR, first_at TIMESTAMPTZ, created_at TIMESTAMPTZ, queued_at TIMESTAMPTZ,
    scheduled_at TIMESTAMPTZ, bound_by TIMESTAMPTZ, started_at TIMESTAMPTZ, ready_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ, last_heard_at TIMESTAMPTZ, image_pull_seconds DOUBLE, provisioning_request VARCHAR,
    pod_group VARCHAR, resource_claims VARCHAR, claim_templates VARCHAR, phase VARCHAR,
    nominated_node VARCHAR, is_unjudged BOOLEAN
);

-- One sighting of a problem, or of autoscaler activity. `standing` signals come from an object's state and
-- last until `until`. `due` signals take effect once the cluster's clock reaches `at`.
CREATE TABLE hot.signals (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, namespace VARCHAR, name VARCHAR, uid VARCHAR,
    "at" TIMESTAMPTZ, until TIMESTAMPTZ, role VARCHAR, standing BOOLEAN, due BOOLEAN, reason VARCHAR,
    message VARCHAR, failure_class VARCHAR, classes VARCHAR, inferred BOOLEAN, vague BOOLEAN,
    nodes_total BIGINT, tolerations VARCHAR, node_group VARCHAR, claim VARCHAR, size_from BIGINT,
    size_to BIGINT, again_at TIMESTAMPTZ
);

CREATE TABLE hot.nodes (
    subject VARCHAR, cluster VARCHAR, node VARCHAR, node_uid VARCHAR, provider VARCHAR, provider_id VARCHAR,
    node_pool VARCHAR, zone VARCHAR, instance_type VARCHAR, gpu_model VARCHAR, gpus BIGINT, spot BOOLEAN,
    placement VARCHAR, node_image VARCHAR, kubelet_version VARCHAR, driver_version VARCHAR,
    expects_gpus BOOLEAN, group_keys VARCHAR, registered_at TIMESTAMPTZ, ready_at TIMESTAMPTZ,
    gpus_ready_at TIMESTAMPTZ, usable_at TIMESTAMPTZ, stuck_at TIMESTAMPTZ, stuck_class VARCHAR,
    removed_at TIMESTAMPTZ, end_reason VARCHAR, drain_reason VARCHAR
);

-- `analytics/schemas.py` describes the columns.
CREATE TABLE hot.node_states (
    subject VARCHAR, cluster VARCHAR, node VARCHAR, node_uid VARCHAR, valid_from TIMESTAMPTZ,
    valid_to TIMESTAMPTZ, health VARCHAR, labels VARCHAR, taints VARCHAR, cpu DOUBLE, memory BIGINT,
    gpus BIGINT, resources VARCHAR, lifecycle_taints VARCHAR, added_taints VARCHAR, cordon_reason VARCHAR,
    lost_gpus BIGINT
);

CREATE TABLE hot.object_states (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, namespace VARCHAR, name VARCHAR, uid VARCHAR,
    created_at TIMESTAMPTZ, valid_from TIMESTAMPTZ, valid_to TIMESTAMPTZ, labels VARCHAR, owner_kind VARCHAR,
    owner_name VARCHAR, owner_uid VARCHAR, conditions VARCHAR, suspended BOOLEAN, pods BIGINT, gpus BIGINT,
    queue VARCHAR, cluster_queue VARCHAR, flavor VARCHAR, selector VARCHAR, desired BIGINT, ready BIGINT,
    phase VARCHAR, storage_class VARCHAR, node VARCHAR, provider_id VARCHAR, instance_type VARCHAR,
    taints VARCHAR, details VARCHAR, capacity VARCHAR, requirements VARCHAR, queueing_strategy VARCHAR,
    queued_nodes BIGINT, booting_nodes BIGINT
);

-- `from_queue` rows come from a queue's own objects, and the others from the job itself.
CREATE TABLE hot.admissions (
    subject VARCHAR, cluster VARCHAR, namespace VARCHAR, uid VARCHAR, from_queue BOOLEAN,
    workload_kind VARCHAR, workload VARCHAR, workload_uid VARCHAR, attempt BIGINT, queue VARCHAR,
    cluster_queue VARCHAR, flavor VARCHAR, pods BIGINT, gpus BIGINT, requested_gpu_model VARCHAR,
    submitted_at TIMESTAMPTZ, quota_reserved_at TIMESTAMPTZ, admitted_at TIMESTAMPTZ, evicted_at TIMESTAMPTZ,
    eviction_reason VARCHAR, ended_at TIMESTAMPTZ, end_reason VARCHAR, gang VARCHAR, queued_by VARCHAR,
    claim_templates VARCHAR, priority_class VARCHAR
);

CREATE TABLE hot.events (
    subject VARCHAR, cluster VARCHAR, event_uid VARCHAR, kind VARCHAR, namespace VARCHAR, name VARCHAR,
    uid VARCHAR, warning BOOLEAN, reason VARCHAR, message VARCHAR, component VARCHAR, first_seen TIMESTAMPTZ,
    last_seen TIMESTAMPTZ, count BIGINT
);

CREATE TABLE hot.group_states (
    subject VARCHAR, cluster VARCHAR, node_group VARCHAR, observed_at TIMESTAMPTZ, health VARCHAR,
    scale_up_status VARCHAR, target BIGINT, min_size BIGINT, max_size BIGINT, ready BIGINT,
    long_unregistered BIGINT, error_code VARCHAR, error_message VARCHAR
);

-- What a new node of a pool would be like. A pool's latest row from each source is never archived.
CREATE TABLE hot.pool_templates (
    subject VARCHAR, cluster VARCHAR, pool VARCHAR, source VARCHAR, valid_from TIMESTAMPTZ,
    valid_to TIMESTAMPTZ, group_keys VARCHAR, labels VARCHAR, requirements VARCHAR, taints VARCHAR,
    cpu DOUBLE, memory BIGINT, gpus BIGINT, resources VARCHAR, tolerations VARCHAR, autoscaler VARCHAR,
    node_group VARCHAR, state VARCHAR, message VARCHAR, limits VARCHAR, usage VARCHAR, size BIGINT,
    ready BIGINT, min_size BIGINT, max_size BIGINT
);

-- Whether cluster-autoscaler is at work. A cluster's latest row is never archived.
CREATE TABLE hot.autoscaler_states (
    subject VARCHAR, cluster VARCHAR, state VARCHAR, message VARCHAR, valid_from TIMESTAMPTZ,
    heard_until TIMESTAMPTZ, overdue_at TIMESTAMPTZ
);

-- What one version of an object changed. `analytics/schemas.py` describes the columns.
CREATE TABLE hot.edits (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, namespace VARCHAR, name VARCHAR, node_pool VARCHAR,
    field VARCHAR, before VARCHAR, after VARCHAR, changed_by VARCHAR, changed_at TIMESTAMPTZ,
    previous_at TIMESTAMPTZ, restricts BOOLEAN
);

-- Objects that dropped out of sight with no record of their deletion. `missing_at` is the first
-- list that lacked the object, or null if nothing has looked for it since `last_seen_at`.
CREATE TABLE hot.unseen (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, namespace VARCHAR, uid VARCHAR, last_seen_at TIMESTAMPTZ,
    missing_at TIMESTAMPTZ
);

-- Conclusions: what is derived by joining several subjects.

-- `analytics/diagnose/evidence.py` describes the columns.
CREATE TABLE hot.evidence (
    subject VARCHAR, cluster VARCHAR, anchor_at TIMESTAMPTZ, "at" TIMESTAMPTZ, source VARCHAR,
    failure_class VARCHAR, classes VARCHAR, revises VARCHAR, rule VARCHAR, inferred BOOLEAN, doubts VARCHAR,
    message VARCHAR, checked_at TIMESTAMPTZ, confirmed BOOLEAN, nodes_total BIGINT, due BOOLEAN,
    own_event BOOLEAN, failed BOOLEAN, under_way BOOLEAN, delivered_at TIMESTAMPTZ, scale_up_id VARCHAR,
    node_group VARCHAR, node_pool VARCHAR, has_fallback BOOLEAN, is_outage BOOLEAN, named_owner VARCHAR,
    past_at TIMESTAMPTZ, cause_detail VARCHAR, gpus BIGINT, gpu_model VARCHAR
);

CREATE TABLE hot.pod_waits (
    subject VARCHAR, cluster VARCHAR, namespace VARCHAR, pod VARCHAR, pod_uid VARCHAR, wait_id VARCHAR,
    wait_started_at TIMESTAMPTZ, attempt BIGINT, replaced BOOLEAN, team VARCHAR, workload_kind VARCHAR,
    workload VARCHAR, workload_uid VARCHAR, role VARCHAR, gang VARCHAR, queue VARCHAR, scheduler VARCHAR,
    priority BIGINT, priority_class VARCHAR, image VARCHAR, cpu DOUBLE, memory BIGINT, gpus BIGINT,
    gpu_slices BIGINT, gpu_resource VARCHAR, requested_gpu_model VARCHAR, node VARCHAR, node_pool VARCHAR,
    zone VARCHAR, instance_type VARCHAR, gpu_model VARCHAR, spot BOOLEAN, created_at TIMESTAMPTZ,
    queued_at TIMESTAMPTZ, scheduled_at TIMESTAMPTZ, ready_at TIMESTAMPTZ, wait_ended_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ, outcome VARCHAR, image_pull_seconds DOUBLE, schedule_cause VARCHAR,
    root_cause VARCHAR, excluded_reason VARCHAR, pod_hash BIGINT, implied_gpu_model VARCHAR,
    kept_labels VARCHAR
);

CREATE TABLE hot.wait_segments (
    subject VARCHAR, cluster VARCHAR, namespace VARCHAR, team VARCHAR, pod_uid VARCHAR, wait_id VARCHAR,
    chained BOOLEAN, workload_kind VARCHAR, workload VARCHAR, workload_uid VARCHAR, gang VARCHAR,
    queue VARCHAR, gpu_model VARCHAR, phase VARCHAR, started_at TIMESTAMPTZ, ended_at TIMESTAMPTZ,
    gpus BIGINT, failure_class VARCHAR, excluded_reason VARCHAR, named_owner VARCHAR,
    implied_gpu_model VARCHAR, kept_labels VARCHAR
);

-- `analytics/schemas.py` describes the cost columns. `waited` is true for the cause of a wait, and false for
-- any other failure. Only `sql/store/bursts.py` sets the burst columns.
CREATE TABLE hot.failures (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, namespace VARCHAR, name VARCHAR, uid VARCHAR,
    node VARCHAR, team VARCHAR, workload_kind VARCHAR, workload VARCHAR, wait_id VARCHAR, gpus BIGINT,
    failure_class VARCHAR, inferred BOOLEAN, cause_subject VARCHAR, first_seen TIMESTAMPTZ,
    last_seen TIMESTAMPTZ, ended_at TIMESTAMPTZ, message VARCHAR, preempted_by VARCHAR, wait_seconds DOUBLE,
    waiting_since TIMESTAMPTZ, excluded_reason VARCHAR, gang VARCHAR, waited BOOLEAN, named_owner VARCHAR,
    burst_started_at TIMESTAMPTZ, burst_incident_id VARCHAR, cause_detail VARCHAR, gpu_seconds DOUBLE
);

-- `rule` is null in what release 1.0.0 concluded. `doubts` has a sentence on each line, and `evidence_at` is
-- when the nodes were looked at for the deciding verdict. `named_owner` is null where the class gives the owner.
CREATE TABLE hot.findings (
    subject VARCHAR, cluster VARCHAR, kind VARCHAR, namespace VARCHAR, name VARCHAR, uid VARCHAR,
    node VARCHAR, team VARCHAR, workload_kind VARCHAR, workload VARCHAR, gpus BIGINT, root_cause VARCHAR,
    contributing VARCHAR, inferred BOOLEAN, cause_subject VARCHAR, since TIMESTAMPTZ, ended_at TIMESTAMPTZ,
    created_at TIMESTAMPTZ, placed_at TIMESTAMPTZ, scale_up_id VARCHAR, node_group VARCHAR, node_pool VARCHAR,
    message VARCHAR, rule VARCHAR, doubts VARCHAR, evidence_at TIMESTAMPTZ, preempted_by VARCHAR,
    named_owner VARCHAR, cause_detail VARCHAR
);

CREATE TABLE hot.scale_up_pods (
    subject VARCHAR, cluster VARCHAR, scale_up_id VARCHAR, pod_uid VARCHAR, inferred BOOLEAN
);

CREATE TABLE hot.wake_ups (
    subject VARCHAR, cluster VARCHAR, due_at TIMESTAMPTZ, nodes_due_at TIMESTAMPTZ, shared BOOLEAN
);

-- Rows of the remaining tables are not stored under a subject.

-- Signals about its node group or NodeClaim belong to it if they are between `first_report_at` and
-- `last_report_at`, inclusive.
CREATE TABLE hot.scale_ups (
    cluster VARCHAR, scale_up_id VARCHAR, autoscaler VARCHAR, node_group VARCHAR, claim VARCHAR,
    node_pool VARCHAR, zone VARCHAR, instance_type VARCHAR, spot BOOLEAN, placement VARCHAR,
    triggered_at TIMESTAMPTZ, deadline_at TIMESTAMPTZ, ended_at TIMESTAMPTZ, requested_nodes BIGINT,
    joined_nodes BIGINT, ready_nodes BIGINT, outcome VARCHAR, failure_class VARCHAR, inferred BOOLEAN,
    error_code VARCHAR, message VARCHAR, provider_ids VARCHAR[], node_uids VARCHAR[], nodes VARCHAR[],
    first_report_at TIMESTAMPTZ, last_report_at TIMESTAMPTZ, rule VARCHAR, has_fallback BOOLEAN,
    cause_detail VARCHAR, doubts VARCHAR, statements VARCHAR[], named_owner VARCHAR, gpu_model VARCHAR,
    gpus_per_node BIGINT
);

CREATE TABLE hot.gpu_capacity (
    cluster VARCHAR, sampled_at TIMESTAMPTZ, node_pool VARCHAR, gpu_model VARCHAR, instance_type VARCHAR,
    installed BIGINT, allocatable BIGINT, requested BIGINT, unavailable BIGINT, broken BIGINT,
    largest_free_on_node BIGINT, pending BIGINT, smallest_pending BIGINT, spot_installed BIGINT,
    spot_idle BIGINT, spot_unavailable BIGINT
);
