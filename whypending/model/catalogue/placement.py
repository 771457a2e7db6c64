"""The pod's own constraints rule out the nodes."""

from dataclasses import replace

from whypending.model.catalogue import commands
from whypending.model.catalogue.entries import FailureClass, Stage, Strength, excluded, reasons, refuses, says
from whypending.model.catalogue.traits import Traits

USUAL = Traits(is_verdict=True, is_mended_in_spec=True, rests_on=("nodes",))

CLASSES = (
    FailureClass(
        id="untolerated_taint",
        category="placement",
        owner="workload",
        colour="#f27bb6",
        traits=replace(USUAL, is_early_filter=True, is_checkable=True),
        description="A taint that someone put there on purpose (GPU, spot, dedicated, control plane) "
        "is not tolerated",
        summary="The nodes that could run {name} carry a taint that it does not tolerate.",
        checks=(commands.NODE_TAINTS, commands.pod_field(".spec.tolerations")),
        fix="If {name} is meant for those nodes, add a toleration for each of their taints to its pod "
        "template. If not, ask the platform team for nodes that it may use.",
        advice="If the pod is meant for the tainted nodes, add the missing tolerations to its template.",
        patterns=(
            *refuses(Stage.TAINT, r"taint \{", "untolerated taint [^(]", strength=Strength.GENERIC),
            *refuses(Stage.TAINT, "did not tolerate", strength=Strength.GENERIC),
            *refuses(
                Stage.TAINT,
                r"untolerated taint(\(s\)|s|\.?$)",
                "had taints? that",
                "podtoleratesnodetaints",
                "taintstolerationsnotmatch",
                "tainttoleration",
                strength=Strength.GENERIC,
                unless=r"taint \{",
                vague=True,
            ),
            *says(
                "predicate (tainttoleration|podtoleratesnodetaints) failed",
                excluded('taint "'),
                stage=Stage.TAINT,
            ),
        ),
    ),
    FailureClass(
        id="node_affinity_mismatch",
        category="placement",
        owner="workload",
        colour="#2f7d32",
        traits=replace(
            USUAL,
            is_early_filter=True,
            is_checkable=True,
            new_node_helps=True,
            rests_on=("nodes", "affinity"),
        ),
        description="nodeSelector or required node affinity matches no node or node group",
        summary="No node that {name} could use has the labels that its selector or node affinity asks for.",
        checks=(
            commands.pod_field(".spec.nodeSelector"),
            commands.pod_field(".spec.affinity.nodeAffinity"),
            "kubectl get nodes --show-labels",
        ),
        provider_checks={"coreweave": ("kubectl get nodes -L gpu.nvidia.com/class",)},
        fix="Compare the selector and node affinity of {name} with the nodes' labels and correct any wrong "
        "key or value. If they are right, ask the platform team for a node pool with those labels.",
        advice="Correct the selector's key or value, or ask for a node pool that has those labels.",
        patterns=(
            *refuses(
                Stage.SELECTOR,
                "match pod's node affinity",
                "match scheduler-enforced node affinity",
                "match node selector",
                "match (the )?node affinity",
                "match the requested (node name|hostname)",
                "match pod's required features",
                "matchnodeselector",
                "nodeselectornotmatch",
                "podfitshost( |$)",
                r"hostname \(\d+\)",
                "pod affinity terms conflict",
            ),
            *says(
                "predicate (nodeaffinity|matchnodeselector) failed",
                excluded("(nodeselector|affinity): "),
                stage=Stage.SELECTOR,
            ),
            *reasons("nodeaffinity", "matchnodeselector", "nodeselectormismatching"),
        ),
    ),
    FailureClass(
        id="pod_affinity_conflict",
        category="placement",
        owner="workload",
        colour="#78a8fc",
        traits=replace(USUAL, rests_on=("nodes", "peers")),
        description="Pod affinity or anti-affinity cannot be met",
        summary="No node satisfies the pod affinity or anti-affinity rules that apply to {name}.",
        checks=(
            commands.pod_field(".spec.affinity"),
            "kubectl get pods -n {namespace} -o wide --show-labels",
        ),
        fix="Check that the pods that {name} must join exist, and that there are as many nodes or zones as "
        "replicas that must stay apart. Lower the replica count, or ask the platform team for more nodes.",
        advice="Run no more replicas than the affinity rules leave room for, or ask for more nodes.",
        patterns=refuses(
            Stage.POD_AFFINITY,
            "match pod (anti-)?affinity",
            "existing pods'? anti-affinity",
            "matchinterpodaffinity",
            "affinityrulesnotmatch",
            "unsatisfiable topology constraint for pod (anti-)?affinity",
        ),
    ),
    FailureClass(
        id="topology_spread",
        category="placement",
        owner="workload",
        colour="#00ccf0",
        traits=replace(USUAL, rests_on=("nodes", "peers")),
        description="A topology spread constraint cannot be met",
        summary="Placing {name} on any node with room would break its topology spread constraint.",
        checks=(
            commands.pod_field(".spec.topologySpreadConstraints"),
            "kubectl get nodes -L topology.kubernetes.io/zone",
        ),
        fix="Check that the nodes carry the topology key that {name} spreads over, and ask the platform "
        "team for room in the domain that has too few. Raise maxSkew only if more skew is acceptable.",
        advice="Add room in the zone or domain that has too few pods, or allow more skew.",
        patterns=refuses(
            Stage.SPREAD,
            "topology spread constraint",
            "unsatisfiable topology constraint for topology spread",
            "evenpodsspread",
        ),
    ),
    FailureClass(
        id="host_port_conflict",
        category="placement",
        owner="workload",
        colour="#5454cc",
        traits=replace(USUAL, rests_on=("nodes", "port_holders")),
        description="The host port is taken",
        summary="A host port that {name} asks for is taken on every node that it could use.",
        checks=(
            "kubectl get pods -A -o 'custom-columns=NAME:.metadata.name,NODE:.spec.nodeName,"
            "PORTS:.spec.containers[*].ports[*].hostPort'",
        ),
        fix="Give {name} another host port, or run at most one such pod a node; a rolling update then "
        "needs maxSurge: 0.",
        advice="Use another host port, or run at most one such pod on each node.",
        patterns=(
            *says(
                "have free ports",
                "podfits(host)?ports",
                "predicate nodeports failed",
                "conflicts with existing hostport",
                stage=Stage.PORTS,
            ),
            *reasons("nodeports", "hostportconflict"),
        ),
    ),
    FailureClass(
        id="no_matching_node_group",
        category="placement",
        owner="workload",
        colour="#0c849c",
        traits=USUAL,
        description="An autoscaler says that no pool or instance type could ever hold the pod",
        summary="The autoscaler has no node pool or instance type that could hold {name}.",
        checks=(commands.EVENTS, commands.REQUESTS, commands.pod_field(".spec.nodeSelector")),
        fix="Correct the requests or selector of {name} if they are wrong. If they are right, ask the "
        "platform team for a pool whose machines fit it, since none will come by itself.",
        advice="Correct the pod's requests or selector, or ask for a pool whose machines fit it.",
        patterns=(
            *says(
                "no instance type (satisfied|has|had|met|which|that|with)",
                "no instance types? (found|were|are|match)",
                "requirements filtered out all",
                "minvalues requirement is not met",
                "provisioningrequestnotschedulableinnodepool",
                r"no\.scale\.up\.nap\.(pod|ccc|npc)\.[a-z.]*(not.supported|failing|illegal|invalid|unknown|incompatible|not.found)",
                stage=Stage.INSTANCE_TYPE,
            ),
            *says(
                "incompatible requirements",
                "does not have known values",
                "incompatible with (nodepool|provisioner)",
                "no (dynamic )?(nodepools|provisioners) found",
                strength=Strength.GENERIC,
                unless="did not tolerate",
                stage=Stage.SELECTOR,
            ),
            *refuses(Stage.POOL, "incompatible with (nodepool|provisioner)", strength=Strength.GENERIC),
            *reasons("nocompatibleinstancetypes"),
        ),
    ),
)
