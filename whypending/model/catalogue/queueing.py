"""Something holds or refuses the work before a scheduler places it."""

from dataclasses import replace

from whypending.model.catalogue import commands
from whypending.model.catalogue.entries import FailureClass, Stage, Strength, reasons, refuses, says
from whypending.model.catalogue.traits import Traits

_CONDITION = "(quotareserved=false/)?"

USUAL = Traits(is_verdict=True, rests_on=("queues",))

CLASSES = (
    FailureClass(
        id="queue_quota_wait",
        category="queueing",
        owner="platform",
        traits=replace(
            USUAL, is_fault=False, outranks_refusal=True, incident="never", incident_subject="queue"
        ),
        description="Waiting for quota or an admission check in Kueue or another batch queue",
        summary="{kind} {name} waits in its queue for quota or for an admission check.",
        checks=(commands.WORKLOADS, "kubectl get clusterqueues.kueue.x-k8s.io -o wide"),
        fix="Wait for admitted work to finish, or make {name} smaller. If the queue is always full, ask "
        "its owner for more quota or for borrowing.",
        advice="Wait for admitted work to finish, or ask the queue's owner for more quota.",
        patterns=(
            *says(
                "insufficient unused quota",
                "insufficient quota for [^,;]*flavor[^,;]*, [^ ]+ more needed",
                "borrowing limit for .* exceeded",
                "fit in the remaining quota",
                "pending the preemption of",
                "queue [^ ]+ (capability|quota|resource) (is )?(exceeded|insufficient)",
                "quota.* reached the allowable limit",
                "workload no longer fits after processing",
                "workload has overlapping preemption targets",
                "insufficient quotas[^,]*, quotaname",
                "does not fit in(to)? (the )?queue",
                "not enough (queue|user) quota",
                "non-?preemptible ?(workload is )?over ?quota",
                "elasticquota [^ ]+ is more than (max|min)",
            ),
            # Volcano goes on to list what the queue, not any node, is short of.
            *says(
                "queue resource quota insufficient",
                "(queue [^ ]+|resource in cluster) (is )?overused",
                strength=Strength.DECISIVE,
            ),
            *says(
                "couldn't assign flavors",
                "capacityisnotfound",
                "not admitted by cluster ?queue",
                "workload has failed admission checks",
                strength=Strength.FALLBACK,
            ),
            *reasons(
                "quotareserved=false/(pending|waiting.*)",
                "waitingfor(quota|preemptedworkloads)",
                "admissioncheck=(pending|retry)/.*",
                "admitted=false/unsatisfied.*",
                "evicted(=true/|dueto)admissioncheck",
                # After any eviction, the reason is `Pending` and the message the eviction's.
                unless="workload is deactivated|reset to pending after eviction",
                strength=Strength.FALLBACK,
                vague=True,
            ),
        ),
    ),
    FailureClass(
        id="queue_blocked",
        category="queueing",
        owner="platform",
        traits=replace(
            USUAL, is_fault=False, outranks_refusal=True, incident="never", incident_subject="queue"
        ),
        description="The queue is stopped, or strict ordering holds the job behind one that cannot start",
        summary="The queue of {kind} {name} is not trying it, whatever quota is free.",
        checks=(commands.WORKLOADS, "kubectl get clusterqueues.kueue.x-k8s.io -o wide"),
        fix="Ask the queue's owner to resume the queue, or to clear the job that holds it up. More quota for "
        "{name} will not help.",
        advice="Resume the queue, or clear the job at its head.",
        patterns=(
            *says(
                "queue ([^ ]+ )?is stopped",
                "admit new workloads: is stopped",
                "waiting for all admitted workloads",
            ),
            *reasons("evicted(=true/|dueto)(cluster|local)queuestopped", "quotareserved=false/suspended"),
        ),
    ),
    FailureClass(
        id="workload_deactivated",
        category="queueing",
        owner="workload",
        traits=replace(USUAL, is_verdict=False, gives_up=True, precedence=100, incident="never"),
        description="The queue will not try the job again",
        summary="{kind} {name} is deactivated, so its queue will not try it again.",
        checks=(commands.WORKLOADS,),
        fix="Mend what led to this. Then set spec.active to true on the Workload of {name}, or submit it "
        "again.",
        advice="Mend what led to it, then reactivate the Workload or submit the job again.",
        patterns=(
            # A condition goes on saying this after a reactivation.
            *says("workload is deactivated", unless="^[a-z]+=|requeuinglimitexceeded"),
            *reasons("admissioncheck(rejected|=rejected/.*)", strength=Strength.FALLBACK),
        ),
    ),
    FailureClass(
        id="queue_misconfigured",
        category="queueing",
        owner="workload",
        traits=USUAL,
        description="The queue or flavor is missing or inactive, or the request is larger than the queue: "
        "waiting will not help",
        summary="The queue of {kind} {name} is missing or inactive, or can never fit it.",
        checks=(commands.WORKLOADS, "kubectl get localqueues.kueue.x-k8s.io -n {namespace}"),
        fix="Submit {name} to an active queue whose flavors and quota can hold it, or ask the queue's "
        "owner to repair or enlarge this one. Waiting will not help.",
        advice="Submit to an active queue that can hold the job, or have this one repaired or enlarged.",
        patterns=(
            *says(
                "queue [^ ]+ (doesn't exist|does not exist|not found|is (inactive|terminating))",
                "(local|cluster)queue is inactive",
                "match clusterqueue selector",
                "insufficient quota for [^,;]* flavor",
                "> maximum capacity",
                "unavailable in clusterqueue",
                "flavor [^ ]+ (not found|doesn't match node affinity|supports only)",
                "flavor [^ ]+ does not (support|contain|provide)",
                "no requested topology level",
                "no topology domains at level",
                "podset slice topology [^ ]+ is above",
                "resources validation failed",
                "workloadpriorityclass [^ ]+ not found",
                "untolerated taint .* in flavor",
                "can't (admit|submit) new workloads",
                "(local|cluster)queue(doesnotexist|notfound)",
                "does not match (the )?namespaceselector",
                "(unable|failed) to find (job )?queue",
                "can only submit job to (leaf )?queue",
                "failed to place application",
                strength=Strength.GENERIC,
            ),
            *reasons(
                f"{_CONDITION}inadmissible",
                f"{_CONDITION}misconfigured",
                f"{_CONDITION}exceedsmaxquota",
                f"{_CONDITION}nomatchingflavor",
                "queuedoesnotexist",
                strength=Strength.GENERIC,
            ),
        ),
    ),
    FailureClass(
        id="gang_incomplete",
        category="queueing",
        owner="platform",
        traits=replace(USUAL, lacks_room=True, rests_on=("gangs",)),
        description="An all-or-nothing group cannot be placed whole",
        summary="{name} belongs to a group that starts all at once, and not every member can be placed.",
        checks=(commands.EVENTS,),
        fix="Check that the group of {name} has as many pods as its minimum. If it has, make the job "
        "smaller or ask the platform team for room for all of it.",
        advice="Make room for the whole group, or make the job smaller.",
        patterns=(
            *says(
                "tasks in gang unschedulable",
                "pod ?group (is not ready|is unschedulable|is waiting for preemption|not found)",
                "not enough valid (tasks|pods|subgroups)",
                "gets rejected (due to|in|because)",
                "optimistic rejection in postfilter",
                "once (resource is released and )?minavailable is satisfied",
                "pod with pgname: .* last failed",
                "podgroup [^ ]+ failed recently",
                "rejected due to timeout after waiting .* (coscheduling|gang)",
                'rejected by "?coscheduling',
                "less than (pod ?group )?min(available|member)",
                "for gang scheduling",
                "waiting for gang quorum",
                "waiting for mincount pods",
                r"(mincount|minimum threshold) \([0-9]+\) (cannot be|is not yet) satisfied",
                "pod group ancestors has not been created",
                "to meet its quorum",
                "at least one ready child group",
                "waiting for pods's pod group",
                "no feasible placements found",
                "[0-9] placements are available",
                "rejection in unreserve",
                "job is not ready for scheduling",
                r"job is stale\. [0-9]+ pods are active",
                "meet the minimum required number of pods",
                "is waiting for (the )?(gang|pod ?group)",
                stage=Stage.GANG,
                vague=True,
            ),
            *says(
                "cannot find enough sibling pods",
                "gang child pod not collect enough",
                "topology [^ ]+ doesn't allow to fit",
                "allow to fit any of",
                "allows to fit only",
                "group has fewer runnable pods than expected",
                "due to gated pods in the same podgroup",
                stage=Stage.GANG,
            ),
            *refuses(Stage.GANG, "resource gap", "not all pods would fit"),
            *reasons(f"{_CONDITION}topologyplacementfailed", "notenoughtasks", strength=Strength.GENERIC),
        ),
    ),
    FailureClass(
        id="pods_ready_timeout",
        category="queueing",
        owner="platform",
        traits=replace(
            USUAL,
            is_verdict=False,
            precedence=250,
            is_last_resort=True,
            defers_to_pods=True,
            is_momentary=True,
        ),
        description="The queue evicted an admitted workload whose pods never all started, for no cause "
        "on record",
        summary="The queue evicted {kind} {name}, as its pods did not all start in time.",
        checks=(commands.WORKLOADS, "kubectl get events -n {namespace} --field-selector type=Warning"),
        fix="Find what holds up the pods of {name} on its next attempt. If they are only slow, ask the "
        "queue's owner to raise waitForPodsReady.timeout.",
        advice="Find what holds the pods up; if they are only slow, raise the queue's PodsReady timeout.",
        patterns=says("podsready ?timeout", "exceeded the podsready", "requeuinglimitexceeded", vague=True),
    ),
    FailureClass(
        id="scheduling_gated",
        category="queueing",
        owner="workload",
        traits=replace(USUAL, incident="never", rests_on=()),
        description="A scheduling gate holds the pod",
        summary="A scheduling gate holds {name}, so no scheduler has looked at it.",
        checks=(commands.pod_field(".spec.schedulingGates"),),
        fix="Check the controller that set the gate on {name}; it lifts the gate when its condition is met.",
        advice="Check the controller that owns the gate.",
        patterns=says(
            "schedulinggated", "non-empty scheduling gates", "waiting for scheduling gates", "admissiongated"
        ),
    ),
    FailureClass(
        id="namespace_quota_exceeded",
        category="queueing",
        owner="workload",
        traits=replace(
            USUAL, refuses_creation=True, incident_subject="namespace", rests_on=("resource_quotas",)
        ),
        description="A ResourceQuota or LimitRange refuses the pod, so it is never created",
        summary="A quota or limit range in {namespace} refuses the pods of {kind} {name}.",
        checks=("kubectl describe resourcequota,limitrange -n {namespace}", commands.EVENTS),
        fix="Set requests and limits on {name} that the quota allows, or stop idle workloads in "
        "{namespace}. Otherwise ask the quota's owner to raise it.",
        advice="Fit the requests to the namespace's quota, or ask its owner to raise it.",
        patterns=says(
            'exceeded quota: [^"]',
            "failed quota: ",
            "insufficient quota to match these scopes",
            "status unknown for quota",
            "(maximum|minimum) [^ ]+ usage per (container|pod)",
            "limit to request ratio per",
            "is forbidden: limited to ",
            "satisfy limitrange constraints",
            "resource quota insufficient, requested: ",
            strength=Strength.DECISIVE,
        ),
    ),
    FailureClass(
        id="admission_denied",
        category="queueing",
        owner="workload",
        traits=replace(USUAL, refuses_creation=True, rests_on=()),
        description="A webhook, policy or missing service account refuses the pod",
        summary="The API server refuses to create the pods of {kind} {name}.",
        checks=(commands.EVENTS, "kubectl get serviceaccounts -n {namespace}"),
        fix="Change the pod template of {name} as the refusal says, or create what it names as missing. "
        "If the policy is wrong, ask its owner for an exception.",
        advice="Change the pod template as the refusal says, or create what it names as missing.",
        patterns=(
            *says(
                "denied the request",
                "violates podsecurity",
                "unable to validate against any (pod )?security",
                "podsecuritypolicy: unable to admit",
                "validatingadmissionpolicy .* denied",
                "error looking up service account",
                "no api token found for service account",
                "no priorityclass with name",
                "pod rejected: runtimeclass",
                unless="queue",
            ),
            *says(
                'pods? "[^"]*" is (forbidden|invalid)',
                "error creating: .*(forbidden|is invalid)",
                "creation failed with error: .*(forbidden|is invalid)",
                "denied the request",
                strength=Strength.FALLBACK,
                unless="cannot (get|list|watch|patch|update|delete) |being terminated",
            ),
        ),
    ),
    FailureClass(
        id="webhook_unavailable",
        category="queueing",
        owner="platform",
        traits=replace(USUAL, refuses_creation=True, incident_subject="cluster", rests_on=()),
        description="An admission webhook could not be reached, so the pod is never created",
        summary="An admission webhook cannot be reached, so the pods of {kind} {name} are not created.",
        checks=(commands.EVENTS, "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations"),
        fix="Ask the webhook's owner to restore its pods, Service or certificate; creation is then retried.",
        advice="Restore the webhook's pods, Service or certificate.",
        patterns=says("failed calling (admission )?webhook", "failed to call webhook"),
    ),
)
