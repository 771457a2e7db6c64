"""Patterns for which component wrote a message, and for messages that are harmless whatever they quote.

They are matched against the same text as other patterns: the reason, a tab and the message, in lower case.
"""

# Most of any cluster's events have these reasons. They are never classified.
ROUTINE_REASONS = frozenset({
    "AddedInterface", "Admitted", "Completed", "ConsolidationCandidate", "Created", "CreatedWorkload",
    "DeprovisioningBlocked", "DisruptionBlocked", "DisruptionLaunching", "DisruptionWaitingReadiness",
    "DNSConfigForming", "FailedToUpdateEndpoint", "FailedToUpdateEndpointSlices", "InvalidDiskCapacity",
    "LeaderElection", "NodeAllocatableEnforced", "NodeHasNoDiskPressure", "NodeHasSufficientMemory",
    "NodeHasSufficientPID", "NodeReady", "NodeSchedulable", "PodBindSuccessful", "Provisioning",
    "ProvisioningSucceeded", "Pulled", "Pulling", "QuotaReserved", "RegisteredNode", "ResizeDeferred",
    "ResizeInfeasible", "SawCompletedJob",
    "ScaleDownEmpty", "ScalingReplicaSet", "Scheduled", "Started", "Starting", "SuccessfulAttachVolume",
    "SuccessfulCreate", "SuccessfulCreatePod", "SuccessfulDelete", "SuccessfulMountVolume",
    "SuccessfulRescale", "Unconsolidatable", "WaitForFirstConsumer",
})  # fmt: skip

ROUTINE_TEXT = "|".join((
    "skip schedule deleting pod",
    "readiness probe (failed|errored)",
    # Whatever follows is only a name.
    r"\t(stopping container|(created|deleted) (head |worker )?pod:?|pod should schedule on: node/) ?[^ ]+$",
    # A condition's change, told again as an event.
    r"\tnode condition [a-z]+ is now: false",
    # Load balancers quote the same quota and capacity errors as machines.
    "^(sync|update|creating|delete)loadbalancerfailed\t",
    "it's consuming provisioningrequest [^ ]+($| that is in (uninitialized|pending|accepted) state)",
    # Steps that take a while on every healthy node; only a deadline makes them failures.
    "^(initialized=|registered=[a-z]*/(nodenotfound|registrationhookpending))",
    "^[a-z]+=[a-z]*/awaitingreconciliation",
    "^(memory|disk|pid)pressure=",
    "^admissioncheck=ready/",
    # Kueue has not tried the job yet, or its owner has no more use for it.
    "^([a-z]+=false/)?(pendingevaluation\t(workload is pending evaluation|$)|onhold\t)",
))  # fmt: skip

# A condition arrives with the reason `<type>=<status>/<reason>`. Most types report trouble when true.
CONDITION = "^[a-z0-9./-]+=(true|false|unknown)/"
TRUE_IS_HEALTHY = (
    "^([a-z]*(ready|healthy|succeeded)|launched|registered|quotareserved|admitted|provisioned|accepted"
    "|available|progressing|active|complete|completed|requeued|podscheduled|scheduled)="
)
# For these conditions of CoreWeave's pools, only the reason shows a problem, and not the status.
STATUS_SAYS_NOTHING = "^(capacity|quota|validated)="
HEALTHY_POOL = "^(capacity|quota|validated)=[a-z]*/(sufficient|under|valid)\t"

# A program may log any words at all, so its log is evidence only for what can happen inside it.
LOG_REASON = "ContainerLog"
LOGGED_CLASSES = frozenset({
    "container_config_error", "cuda_oom", "gpu_device_plugin_missing", "gpu_driver_incompatible",
    "gpu_hardware_fault", "gpu_runtime_broken", "nccl_error", "oom_killed", "shm_exhausted",
})  # fmt: skip

# Its log tests each pod against a made-up node of each group.
CLUSTER_AUTOSCALER = "|".join((
    "^nottriggerscaleup\t|(didn't|did not) trigger scale-up",
    "template-node-for-|can't be scheduled on [^ ]+, predicate",
))  # fmt: skip
KARPENTER = '(failed to|could not) schedule pod(,|".*"error")|incompatible with (nodepool|provisioner)'
SCHEDULER = "|".join((
    "^(failedscheduling|filteringfailed|unschedulable|podunschedulable|schedulererror|podscheduled=false/[a-z]*)\t",
    "nodes are (un)?available",
    "no nodes (are )?available",
    r"node\(s\) (had|didn't|did not|were|exceed|unavailable)",
    "[0-9] (insufficient (cpu|memory|[a-z.]+/)|too many pods)",
    "failed to fit in any node",
    "fit failure (on node|summary)",
    "tasks in gang unschedulable",
    "pod has unbound",
    "predicates? ?(checking error|name=|failed|mismatch)",
    "no nodes with enough resources",
    "insufficient [a-z]+[.][a-z.]+/",
    "no node in the [^ ]+ node-pool has|node-pool is topped at",
))  # fmt: skip
# A kubelet runs some of the scheduler's filters again, and refuses in much the same words.
# This one sees the message alone.
KUBELET_REFUSAL = "(?i)pod was rejected: |node didn't have enough resource|^(pod )?predicate [a-z]+ failed"

# The scheduler's preemption summary only repeats reasons about the same nodes, so it is cut off. So is its
# note about the claims that it deallocated before trying preemption.
PREEMPTION_SUFFIX = "|".join((
    r"preemption: (0 ?/[0-9a-z]+ nodes are available|not eligible)[^;]*?(\.+( |$)|$)",
    "(deallocation|deletion) of resourceclaim completed",
    "resourceclaim unreserved for podgroup",
))  # fmt: skip
