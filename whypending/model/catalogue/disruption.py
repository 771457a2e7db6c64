"""Something took a running pod's place away."""

from dataclasses import replace

from whypending.model.catalogue import commands
from whypending.model.catalogue.entries import FailureClass, Strength, reasons, says
from whypending.model.catalogue.traits import Traits
from whypending.model.providers import DRAIN_TAINTS, SPOT_INTERRUPTION_TAINTS

USUAL = Traits(
    precedence=65,
    is_momentary=True,
    is_disruption=True,
    ends_node=True,
    interruption="node_failure",
    incident="at_once",
)

CLASSES = (
    FailureClass(
        id="spot_preemption",
        category="disruption",
        owner="provider",
        colour="#cca8fc",
        traits=replace(
            USUAL,
            precedence=0,
            explains=("node_drained", "node_shutdown", "node_lost"),
            interruption="spot_reclaim",
            incident_subject="pool",
        ),
        description="The cloud took a spot or preemptible machine back",
        summary="The cloud took back the spot machine that {name} was on.",
        checks=(commands.NODE_EVENTS,),
        provider_checks={
            "gke": ("gcloud compute operations list --filter=operationType=compute.instances.preempted",)
        },
        fix="Make {name} checkpoint and retry on disruption. Run work that cannot be interrupted on "
        "on-demand or reserved machines.",
        node_summary="The cloud took back a spot machine.",
        node_fix="Nothing needs repair. Work on spot machines should checkpoint and retry; run what cannot "
        "be interrupted on on-demand or reserved machines.",
        advice="Checkpoint and retry, and keep work that cannot be interrupted off spot machines.",
        patterns=(
            *says(
                "spot (instance )?(interruption|termination) (warning|notice)",
                "spot_interrupted",
                "spot_itn",
                "spot itn received",
                "spot_?interruption_?kind",
                "preempt ?(scheduled|started)",
                r"compute\.instances\.preempted",
                "instance was preempted",
                "spotinstancetermination",
                "instance-terminated-(no-capacity|by-price)",
                unless="started monitoring|[:=] ?false",
            ),
            *says("preempt", reason="vmeventscheduled(=true/.*)?"),
            *reasons(
                "(instance)?spotinterrupt(ed|ion)",
                "preemption (pending|in progress)",
                "deleted for preemption",
                *(f"taint/{key.lower()}" for key in SPOT_INTERRUPTION_TAINTS),
            ),
        ),
    ),
    FailureClass(
        id="node_shutdown",
        category="disruption",
        owner="provider",
        colour="#c084c0",
        traits=replace(USUAL, precedence=30, incident_subject="node", rests_on=("own_node",)),
        description="The node shut down under the pod, and nothing shows that it was spot",
        summary="The node shut down under {name}.",
        checks=(commands.NODE_EVENTS,),
        fix="Let the controller of {name} replace it, and ask the platform team what the cloud's activity "
        "log gives as the reason for the shutdown.",
        node_summary="A node shut down.",
        node_fix="Ask the platform team what the cloud's activity log gives as the reason.",
        advice="Let the pod be replaced, and look up the shutdown in the cloud's activity log.",
        patterns=(
            *says(
                "imminent node shutdown",
                "node is shutting",
                "shutdown manager (detected (new )?shutdown event|killing pod)",
                "has been rebooted, boot id",
                "state change event received.* went into (stopp|shutting|terminat)",
            ),
            *reasons(
                "(node)?shutdown",
                "instance(stopping|terminating)",
                "capacityreservationinstanceinterrupted",
                strength=Strength.GENERIC,
                unless="cancel",
            ),
        ),
    ),
    FailureClass(
        id="node_drained",
        category="disruption",
        owner="platform",
        colour="#9c4854",
        traits=replace(
            USUAL,
            precedence=20,
            explains=("node_shutdown", "node_lost"),
            is_routine_on_nodes=True,
            interruption="upgrade",
            incident_subject="pool",
        ),
        description="Upgrade, maintenance, consolidation or scale-down evicted the pod",
        summary="The node of {name} was drained for an upgrade, maintenance, consolidation or scale-down.",
        checks=(commands.NODE_EVENTS, "kubectl get poddisruptionbudgets -n {namespace}"),
        fix="Protect long runs with a PodDisruptionBudget or the autoscaler's annotation (safe-to-evict: "
        "false, do-not-disrupt), and ask the platform team for a maintenance window that avoids them.",
        node_summary="A node was drained for an upgrade, maintenance, consolidation or scale-down.",
        advice="Protect long runs with a disruption budget, and keep maintenance windows clear of them.",
        patterns=(
            *says(
                "disrupting (node|nodeclaim|machine)(:|.s. via)",
                "(disrupting|deprovisioning) via ",
                "deprovisioning (node|machine):? via",
                "failed to drain node",
                "deleting pod for node scale down",
                "marked the node as tobedeleted",
                "scale-down: (removing node|node [^ ]+ removed with drain)",
                "nodes? removed by cluster autoscaler",
                "^evicted\t(.* )?evicted pod",
                "\tevicted pod(:|$)",
                "successfully cordoned and drained",
                "accommodate the terminationtime",
                "\tdraining node",
                "triggering termination for expired node",
                "pod evicted due to node drain",
                strength=Strength.GENERIC,
            ),
            *says("eviction api: evicting", "evictionbyevictionapi", strength=Strength.GENERIC, vague=True),
            *says(
                "(reboot|redeploy|terminate) ?(scheduled|started)",
                reason="vmeventscheduled(=true/.*)?",
                strength=Strength.GENERIC,
            ),
            *reasons(
                "(disruption|deprovisioning)terminating",
                "faileddraining",
                "terminationgraceperiodexpiring",
                "cwnodedraining",
                "(node|cordonand)?drain",
                "asglifecycle",
                "scheduledevent",
                "(vmeventscheduled=true/)?(reboot|redeploy|terminate)scheduled",
                *(f"taint/{key.lower()}" for key in DRAIN_TAINTS),
                strength=Strength.GENERIC,
            ),
        ),
    ),
    FailureClass(
        id="pod_preempted",
        category="disruption",
        owner="platform",
        colour="#fc9c90",
        traits=replace(USUAL, precedence=60, ends_node=False, interruption="preemption"),
        description="A higher-priority pod or workload took its place",
        summary="Work of a higher priority took the place of {name}.",
        checks=(commands.EVENTS, "kubectl get priorityclasses"),
        fix="Make {name} checkpoint and retry. If it should not have lost, ask the platform team for a "
        "higher priority class or guaranteed quota.",
        advice="Checkpoint and retry, or ask for a higher priority class or guaranteed quota.",
        patterns=(
            *says(
                "preempt(ed|ing) to accommodate",
                "preempted by .* on node",
                "preempted in order to admit critical pod",
                "pod is evicted, because of (preempt|reclaim)",
                "was preempted by (a )?higher priority",
                "preempted by (a )?(pod|workload|higher)",
                "was preempted and rescheduled",
            ),
            *reasons(
                "preempt(ed|ing)",
                "preemptionby(kube)?scheduler",
                "preempted=true/.*",
                "evicted(=true/|dueto)preempted",
                strength=Strength.GENERIC,
            ),
        ),
    ),
    FailureClass(
        id="node_pressure_eviction",
        category="disruption",
        owner="workload",
        colour="#fc60c0",
        # The node's own disk or process table was full, or it was short before the pod came.
        owner_if={
            "(low on (resource: )?|reclaim )(ephemeral-storage|nodefs|imagefs|inodes|pids)|had condition": (
                "platform"
            )
        },
        traits=replace(
            USUAL, precedence=70, ends_node=False, interruption="own_failure", incident_subject="node"
        ),
        description="The kubelet evicted it for memory, disk or PIDs",
        summary="The kubelet evicted {name} for lack of memory, disk or process ids.",
        checks=(commands.pod_field(".status.message"), commands.NODE),
        fix="Set the memory and ephemeral-storage requests of {name} to what it really uses, and write "
        "large files to a volume instead of the node's disk.",
        node_summary="A node ran short of memory, disk or process ids.",
        node_fix="Find the pods on the node that use far more than they request, and raise their requests.",
        advice="Request the memory and ephemeral storage that the pod really uses.",
        patterns=(
            *says(
                "the node was low on ",
                "the node had condition: ",
                "ephemeral local storage usage exceeds",
                "exceeded its local ephemeral storage limit",
                "usage of emptydir volume",
                "attempting to reclaim (memory|ephemeral-storage|nodefs|imagefs|pids|inodes)",
            ),
            *reasons("evictionthresholdmet"),
        ),
    ),
)
