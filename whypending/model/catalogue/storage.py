"""A volume is missing, elsewhere or will not mount."""

from dataclasses import replace

from whypending.model.catalogue import commands
from whypending.model.catalogue.entries import FailureClass, Stage, Strength, reasons, refuses, says
from whypending.model.catalogue.traits import Traits

USUAL = Traits(blocks_start=True, rests_on=("volume_claims",))

CLASSES = (
    FailureClass(
        id="pvc_unbound",
        category="storage",
        owner="workload",
        colour="#a8c030",
        traits=replace(
            USUAL, outranks_refusal=True, precedence=140, rests_on=("volume_claims", "storage_classes")
        ),
        description="The claim is missing, unbound or cannot be provisioned (unknown storage class too)",
        summary="A volume claim that {name} needs is missing or not bound.",
        checks=(commands.CLAIMS, "kubectl get storageclasses"),
        fix="Check that the claim exists in {namespace}, with a storage class that exists. If it does and "
        "provisioning fails, take the claim's events to the platform team.",
        advice="Create the claim with a storage class that exists, and read its events if it stays unbound.",
        patterns=(
            *says("failed to provision volume", strength=Strength.DECISIVE),
            *says(
                "unbound (immediate )?persistentvolumeclaims",
                "persistentvolumeclaim is not bound",
                'persistentvolumeclaims? "[^"]*" (not found|is being deleted|bound to non-existent)',
                "waiting for ephemeral volume controller",
                r'storageclass(\.storage\.k8s\.io)? "[^"]*" not found',
                "no persistent volumes available for this claim",
                "pvc is (not bound|being deleted)",
                "error getting pvc",
                "could not find v1.persistentvolumeclaim",
                "persistentvolumeclaim had no pv name",
                "bound claim has lost its persistentvolume",
                "unbound pvc must define a storage class",
            ),
            *refuses(
                Stage.VOLUME_BINDING,
                "find available persistent volumes",
                "have enough free storage",
                "bound to non-existent pv",
                "volumebindingnomatch",
                'persistentvolume ("[^"]*" not found|is being deleted)',
                "no allocatable storage from storageclass",
                "exceeds allocatable storage",
            ),
            *refuses(
                Stage.VOLUME_BINDING,
                "binding volumes",
                "failed to bind volumes",
                'plugin "volumebinding"',
                '"volumebinding" (pre)?(filter|bind)',
                strength=Strength.GENERIC,
                unless="has been modified",
            ),
            *reasons("provisioningfailed", "failedbinding", "volumemismatch", strength=Strength.GENERIC),
        ),
    ),
    FailureClass(
        id="volume_zone_conflict",
        category="storage",
        owner="workload",
        colour="#6ccc54",
        traits=replace(USUAL, precedence=130),
        description="The volume is where the pod cannot go",
        summary="A volume of {name} is in a zone or on a node where the pod cannot run.",
        checks=(
            commands.CLAIMS,
            "kubectl get pv -o 'custom-columns=NAME:.metadata.name,CLAIM:.spec.claimRef.name,"
            "WHERE:.spec.nodeAffinity'",
        ),
        fix="Ask the platform team for a node in the volume's zone, or restore a snapshot to a new claim "
        "whose storage class has volumeBindingMode: WaitForFirstConsumer.",
        advice="Add a node in the volume's zone, and bind new claims with WaitForFirstConsumer.",
        patterns=(
            *says(
                "volume node affinity conflict",
                "match persistentvolume's node affinity",
                "no available volume zone",
                "novolumezoneconflict",
                "volumenodeaffinityconflict",
                r"invalidvolume\.zonemismatch",
                "not in the same (availability )?zone as",
                "nodeaffinity check failed for volume",
                "incompatible volume requirements",
                "cannot be attached to the vm because it is not in (the same )?zone",
                stage=Stage.VOLUME_ZONE,
            ),
        ),
    ),
    FailureClass(
        id="volume_mount_failed",
        category="storage",
        owner="platform",
        colour="#8484b4",
        owner_if={"hostpath type check failed": "workload"},
        traits=replace(USUAL, precedence=160, rests_on=()),
        description="Attach or mount failed",
        summary="A volume of {name} could not be attached or mounted.",
        checks=(commands.EVENTS, commands.CLAIMS, "kubectl get volumeattachments"),
        fix="Take the message to the platform team, to check the node's volume driver and its route and "
        "credentials to the storage.",
        advice="Release the volume from any other node, or check the CSI driver and its access to storage.",
        patterns=(
            *says(
                "unable to (attach or )?mount volumes",
                "timeout expired waiting for volumes",
                "unmounted volumes=",
                strength=Strength.GENERIC,
                vague=True,
            ),
            *says(
                r"(mount|attach|map)volume\.[a-z]+ failed",
                "multi-attach error",
                "failed to attach volume",
                strength=Strength.GENERIC,
            ),
            *refuses(
                Stage.VOLUME_LIMITS,
                "had no available disk",
                "nodiskconflict",
                "readwriteoncepod",
                "csi driver is not installed",
            ),
            *reasons("failedmount", "failedattachvolume", "failedmapvolume", strength=Strength.GENERIC),
        ),
    ),
)
