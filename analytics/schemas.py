"""The tables that the stages hand to the store. A test checks that they match the SQL tables.

`docs/architecture.md` says what each is for. Any other frame is declared where it is made.
"""

from whypending.analytics.columns import Columns

SUBJECT = Columns("subject cluster")

# Observations: what one subject's own facts say.

# `active_until` is null while the subject waits for something, and `gone_at` while it exists.
SUBJECTS = Columns("kind", times="first_at active_until gone_at", flags="troubled", extends=SUBJECT)
# `queued_at` is the start of the wait for a node: creation, or the lifting of the last gate. `bound_by`
# stands in for `scheduled_at` where only the kubelet's events show that the pod was bound. `phase` is the
# pod's last phase. `is_unjudged` means that its full spec is on record and it never had a `PodScheduled`
# condition.
POD_LIVES = Columns(
    "namespace pod pod_uid labels owner_kind owner_name owner_uid workload_kind workload role scheduler "
    "priority_class image selector affinity tolerations gates volume_claims host_ports topology_rules "
    "gpu_resource resources node provisioning_request pod_group resource_claims claim_templates phase "
    "nominated_node",
    times="first_at created_at queued_at scheduled_at bound_by started_at ready_at ended_at last_heard_at",
    flags="has_record watched prebound is_unjudged",
    counts="priority memory gpus gpu_slices",
    numbers="cpu image_pull_seconds",
    extends=SUBJECT,
)
# `standing` signals come from an object's state, and last until `until`. `due` ones take effect once the
# clock reaches `at`. `again_at` is when a pod triggered the same scale-up after its deadline.
SIGNALS = Columns(
    "kind namespace name uid role reason message failure_class classes tolerations node_group claim",
    times="at until again_at",
    flags="standing due inferred vague",
    counts="nodes_total size_from size_to",
    extends=SUBJECT,
)
NODES = Columns(
    "node node_uid provider provider_id node_pool zone instance_type gpu_model placement node_image "
    "kubelet_version driver_version group_keys stuck_class end_reason? drain_reason?",
    times="registered_at ready_at gpus_ready_at usable_at stuck_at removed_at",
    flags="spot expects_gpus",
    counts="gpus",
    extends=SUBJECT,
)
# `health` is ok, starting, never_ready, no_gpus, unavailable, or locked by Slurm. A state may begin at a
# deadline that is still ahead. `taints` holds only those that were put there on purpose, and `added_taints`
# those of them that came while it was in service. `lost_gpus` are installed and not allocatable.
NODE_STATES = Columns(
    "node node_uid health labels taints resources lifecycle_taints added_taints cordon_reason",
    times="valid_from valid_to",
    counts="memory gpus lost_gpus",
    numbers="cpu",
    extends=SUBJECT,
)
OBJECT_STATES = Columns(
    "kind namespace name uid labels owner_kind owner_name owner_uid conditions queue cluster_queue flavor "
    "selector phase storage_class node provider_id instance_type taints details capacity requirements "
    "queueing_strategy",
    times="created_at valid_from valid_to",
    flags="suspended",
    counts="pods gpus desired ready queued_nodes booting_nodes",
    extends=SUBJECT,
)
# `from_queue` rows come from a queue's own object, and the others from the job itself.
ADMISSIONS = Columns(
    "namespace uid workload_kind workload workload_uid gang queue cluster_queue flavor requested_gpu_model "
    "eviction_reason end_reason queued_by claim_templates priority_class",
    times="submitted_at quota_reserved_at admitted_at evicted_at ended_at",
    flags="from_queue",
    counts="attempt pods gpus",
    extends=SUBJECT,
)
EVENTS = Columns(
    "event_uid kind namespace name uid reason message component",
    times="first_seen last_seen",
    flags="warning",
    counts="count",
    extends=SUBJECT,
)
GROUP_STATES = Columns(
    "node_group health scale_up_status error_code error_message",
    times="observed_at",
    counts="target min_size max_size ready long_unregistered",
    extends=SUBJECT,
)
# What a new node of a pool would be like, and whether one may be added. Null is unknown. `source` is
# `declaration` (a NodePool), `node`, `status` (the autoscaler's) or `trigger` (a pod that triggered a
# scale-up, which shows some of the labels, sufficient `tolerations` and a minimum size). `state` is open,
# at_maximum, backoff, not_ready or fixed. `size` counts the nodes that were asked for.
POOL_TEMPLATES = Columns(
    "pool source group_keys? labels? requirements? taints? resources? tolerations? autoscaler? node_group? "
    "state? message? limits? usage?",
    times="valid_from valid_to?",
    counts="memory? gpus? size? ready? min_size? max_size?",
    numbers="cpu?",
    extends=SUBJECT,
)
# Periods in which cluster-autoscaler was `running`, `halted` or `stopped`. `heard_until` is the time of its
# last status, and `overdue_at` is when that status becomes stale.
AUTOSCALER_STATES = Columns("state message", times="valid_from heard_until overdue_at", extends=SUBJECT)
# A change was made after `previous_at` and seen at `changed_at`, which files do not give. It `restricts` if
# it could keep a pod from running.
EDITS = Columns(
    "kind namespace name node_pool? field before? after? changed_by?",
    times="changed_at previous_at?",
    flags="restricts",
    extends=SUBJECT,
)
UNSEEN = Columns("kind namespace uid", times="last_seen_at missing_at", extends=SUBJECT)

OBSERVATIONS = {
    "subjects": SUBJECTS,
    "pod_lives": POD_LIVES,
    "signals": SIGNALS,
    "nodes": NODES,
    "node_states": NODE_STATES,
    "object_states": OBJECT_STATES,
    "admissions": ADMISSIONS,
    "events": EVENTS,
    "group_states": GROUP_STATES,
    "pool_templates": POOL_TEMPLATES,
    "autoscaler_states": AUTOSCALER_STATES,
    "edits": EDITS,
    "unseen": UNSEEN,
}

# Conclusions: what follows from linking subjects to each other.

# `diagnose/evidence.py` describes the fields. A row is recomputed when its `anchor_at` is in the window.
EVIDENCE = Columns(
    "source failure_class classes? revises? rule? doubts? scale_up_id? node_group? node_pool? message "
    "named_owner? cause_detail? gpu_model?",
    times="anchor_at at checked_at? delivered_at? past_at?",
    flags="inferred due? confirmed? own_event? failed? under_way? has_fallback? is_outage?",
    counts="nodes_total? gpus?",
    extends=SUBJECT,
)
# A pod with its owners, team and node filled in. `replaced` is set if another pod continues its wait.
POD_DESCRIPTIONS = Columns(
    "namespace pod pod_uid wait_id team workload_kind workload workload_uid role gang queue scheduler "
    "priority_class image gpu_resource requested_gpu_model node node_pool zone instance_type gpu_model "
    "outcome excluded_reason kept_labels",
    times="wait_started_at created_at queued_at scheduled_at ready_at wait_ended_at ended_at",
    flags="replaced spot",
    counts="attempt priority memory gpus gpu_slices",
    numbers="cpu image_pull_seconds",
    extends=SUBJECT,
)
# `implied_gpu_model` is the model of the pod's node or, if the pod names none, of the machines that it could
# use.
POD_WAITS = Columns("schedule_cause root_cause implied_gpu_model", extends=POD_DESCRIPTIONS)
WAIT_SEGMENTS = Columns(
    "namespace team pod_uid wait_id workload_kind workload workload_uid gang queue gpu_model phase "
    "failure_class named_owner excluded_reason implied_gpu_model kept_labels",
    times="started_at ended_at",
    flags="chained",
    counts="gpus",
    extends=SUBJECT,
)
_PROBLEM = Columns(
    "kind namespace? name uid node? team? workload_kind? workload? cause_subject message preempted_by? "
    "named_owner? cause_detail?",
    times="ended_at",
    flags="inferred",
    counts="gpus?",
    extends=SUBJECT,
)
# `wait_seconds` is the finished waiting that the failure caused, and `waiting_since` is the start of any that
# goes on. If the number of waiting GPUs changed, `gpu_seconds` is set and `gpus` is the last number.
FAILURES = Columns(
    "failure_class gang? wait_id? excluded_reason?",
    times="first_seen last_seen waiting_since?",
    flags="waited",
    numbers="wait_seconds gpu_seconds?",
    extends=_PROBLEM,
)
FINDINGS = Columns(
    "root_cause contributing rule doubts? scale_up_id node_group node_pool",
    times="since created_at? placed_at? evidence_at?",
    extends=_PROBLEM,
)
SCALE_UP_PODS = Columns("scale_up_id pod_uid", flags="inferred", extends=SUBJECT)
# When a subject must be diagnosed again even with no new facts: by the cluster's clock, and by how far Nodes
# have been watched. For a scale-up, the subject is its id and `shared` is set, since it affects pods too.
WAKE_UPS = Columns(times="due_at nodes_due_at", flags="shared", extends=SUBJECT)

CONCLUSIONS = {
    "evidence": EVIDENCE,
    "pod_waits": POD_WAITS,
    "wait_segments": WAIT_SEGMENTS,
    "failures": FAILURES,
    "findings": FINDINGS,
    "scale_up_pods": SCALE_UP_PODS,
    "wake_ups": WAKE_UPS,
}

# These two belong to no subject. `statements` are the subjects of what the cloud said of a scale-up.
SCALE_UPS = Columns(
    "cluster scale_up_id autoscaler node_group? claim? node_pool? zone? instance_type? placement? outcome "
    "failure_class rule error_code? message cause_detail? doubts? named_owner? gpu_model?",
    times="triggered_at deadline_at ended_at first_report_at? last_report_at?",
    flags="spot? inferred has_fallback?",
    counts="requested_nodes? joined_nodes? ready_nodes? gpus_per_node?",
    lists="provider_ids node_uids? nodes? statements?",
)
GPU_CAPACITY = Columns(
    "cluster node_pool gpu_model instance_type",
    times="sampled_at",
    counts="installed allocatable requested unavailable broken largest_free_on_node pending smallest_pending "
    "spot_installed spot_idle spot_unavailable",
)

STORED = {**OBSERVATIONS, **CONCLUSIONS, "scale_ups": SCALE_UPS, "gpu_capacity": GPU_CAPACITY}
