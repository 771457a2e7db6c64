"""The pod has a node, and its containers cannot start."""

from dataclasses import replace
from datetime import timedelta

from whypending.model.catalogue import commands
from whypending.model.catalogue.entries import FailureClass, Strength, reasons, says, word
from whypending.model.catalogue.traits import Traits

# A runtime that is slow, or a node that is full, fails in the same steps as a wrong specification.
_NODE_TROUBLE = (
    "context (deadline exceeded|canceled)|is reserved for|already in use|no space left on device"
    "|too many open files|input/output error|cannot allocate memory|resource temporarily unavailable"
)

USUAL = Traits(blocks_start=True)
_SLOW_STEP = replace(
    USUAL, is_fault=False, is_last_resort=True, counts_after=timedelta(minutes=5), incident="never"
)

CLASSES = (
    FailureClass(
        id="image_pull_failed",
        category="startup",
        owner="workload",
        colour="#9c6b3f",
        owner_if={"no space left on device": "platform"},
        traits=replace(USUAL, precedence=150, is_mended_in_spec=True, incident_subject="image"),
        description="Image missing, denied, rate-limited or unreachable",
        summary="The image of {name} cannot be pulled.",
        checks=(
            commands.EVENTS,
            commands.pod_field(".spec.containers[*].image"),
            commands.pod_field(".spec.imagePullSecrets"),
        ),
        fix="Correct the image's name or tag. If the registry refuses, give {name} an imagePullSecret that "
        "exists in {namespace}; if it limits the rate, pull through a mirror.",
        advice="Correct the image's name or tag, or the pod's access to the registry.",
        patterns=(
            *says(
                "failed to pull (and unpack )?image",
                "failed to inspect image",
                "failed to apply default image tag",
                "is not present with pull policy of never",
                "pull access denied",
                "error pulling image",
                "manifest for [^ ]+ not found",
                "no match(ing manifest)? for (platform in manifest|linux/)",
                "reached your (unauthenticated )?pull rate limit",
                "manifest unknown",
                'failed to resolve (reference|image) "',
                "reading manifest [^ ]+ in ",
                strength=Strength.DECISIVE,
                unless="sandbox",
            ),
            *says(
                "back-off pulling image",
                word("imagepullbackoff"),
                "[^\t]errimage(never)?pull",
                "error: (invalidimagename|imageinspecterror)",
                "trying and failing to pull image",
                vague=True,
            ),
            *reasons(
                "errimage(never)?pull",
                "invalidimagename",
                "imageinspecterror",
                "inspectfailed",
                "registryunavailable",
                "signaturevalidationfailed",
            ),
        ),
    ),
    FailureClass(
        id="sandbox_failed",
        category="startup",
        owner="platform",
        colour="#486c00",
        traits=replace(USUAL, precedence=170, incident_subject="node"),
        description="The pod sandbox or its network could not be made (other than `ip_exhausted`)",
        summary="The node could not create the sandbox or the network of {name}.",
        checks=(commands.EVENTS, commands.PODS_ON_NODE),
        fix="Check the runtimeClassName of {name}, if it has one. Otherwise ask the platform team to check "
        "the container runtime and the network plugin on the node.",
        advice="Check the container runtime and the network plugin on the node.",
        patterns=(
            *says(
                "failed (to )?create pod sandbox",
                "failed to (set ?up|get|start|reserve) (network for )?sandbox",
                "createpodsandbox",
                "network is not ready",
                "cni failed to set up pod",
                'failed to "setupnetwork"',
                'no runtime for "[^"]*" is configured',
                strength=Strength.GENERIC,
            ),
            *reasons(
                "networknotready",
                "failedcreatepodcontainer",
                "failedpodsandboxstatus",
                strength=Strength.GENERIC,
            ),
        ),
    ),
    FailureClass(
        id="container_config_error",
        category="startup",
        owner="workload",
        colour="#fc7848",
        traits=replace(USUAL, precedence=120, is_mended_in_spec=True),
        description="Missing Secret or ConfigMap (as env or as a volume), bad command",
        summary="A container of {name} cannot start as it is specified.",
        checks=(commands.EVENTS, "kubectl get configmaps,secrets -n {namespace} -o name"),
        fix="Correct the reference, command, mount or security context of {name} that the message names. If "
        "it names none, take it to the platform team.",
        advice="Create the missing Secret, ConfigMap or key, or correct the container's command.",
        patterns=(
            *says(
                'secrets? "[^"]*" not found',
                'configmaps? "[^"]*" not found',
                "couldn't find key [^ ]+ in (secret|configmap)",
                "references non-existent (secret|config) key",
                "container has runasnonroot",
                "runasuser breaks non-root policy",
                "executable file not found",
                'exec: "[^"]*": (stat |permission denied|is a directory)',
                "exec format error",
                "exec user process caused",
                "no command specified",
                "exec /[^ ]+: (no such file or directory|permission denied)",
                "no matching entries in (passwd|group) file",
                "mount callback failed.*no users found",
                "chdir to cwd",
                'cannot find volume "[^"]*" to mount',
                "missing required configmaps",
                unless="^containerlog\t.*(secret|configmap)|^failedtoretrieve"
                "|sandbox|pull secret|nvidia-container-|denied the request|mount failed",
            ),
            *says(
                "createcontainer(config)?error",
                "runcontainererror",
                "oci runtime create failed",
                "failed to create containerd task",
                "failed to generate (container .*)?spec",
                "failed to prepare subpath",
                "error mounting .* to rootfs",
                "invalid (environment variable|volume specification)",
                strength=Strength.FALLBACK,
                unless=_NODE_TROUBLE,
            ),
            *reasons(
                "starterror",
                "containercannotrun",
                strength=Strength.FALLBACK,
                unless=_NODE_TROUBLE,
                vague=True,
            ),
        ),
    ),
    FailureClass(
        id="gpu_driver_incompatible",
        category="startup",
        owner="workload",
        colour="#6c9078",
        traits=replace(USUAL, precedence=80, is_mended_in_spec=True),
        description="The image's CUDA and the node's driver do not match",
        summary="The image of {name} needs a newer CUDA than the node's driver offers.",
        checks=(
            commands.pod_field(".spec.containers[*].image"),
            "kubectl get nodes -L nvidia.com/cuda.driver-version.full",
        ),
        fix="Run {name} from an image built for the CUDA version that the driver supports, or ask the "
        "platform team for nodes with a newer driver.",
        advice="Use an image built for the driver's CUDA version, or nodes with a newer driver.",
        patterns=says(
            "unsatisfied condition: (cuda|driver|brand)",
            "driver version is insufficient",
            "nvidia driver on your system is too old",
            "cuda_error_(insufficient_driver|system_driver_mismatch|unsupported_ptx|compat_not)",
            "cudaerror(insufficientdriver|systemdrivermismatch|unsupportedptx|compatnot)",
            "forward compatibility was attempted",
            "unsupported display driver / cuda driver combination",
            "ptx was compiled with an unsupported toolchain",
            "was built for nvidia driver release",
            "requires? (a )?newer (nvidia |cuda )?driver",
            "cuda driver (version )?is too old",
            "is not supported in the installed cuda driver",
            r"unsupported \.version [0-9.]+; current version is",
        ),
    ),
    FailureClass(
        id="image_pull_slow",
        category="startup",
        owner="none",
        colour="#cc7830",
        traits=replace(_SLOW_STEP, precedence=262),
        description="An image has been pulling for over five minutes: a wait, not a fault",
        summary="The image of {name} is taking long to pull.",
        doubt="The kubelet reports no progress, so a pull that is stuck looks like one that is slow.",
        checks=(commands.EVENTS,),
        fix="Wait for the pull. To shorten it, make the image smaller, or ask the platform team for a nearby "
        "mirror, image streaming or nodes that have it already.",
        advice="Make the image smaller, or have it mirrored, streamed or pulled in advance.",
    ),
    FailureClass(
        id="init_container_running",
        category="startup",
        owner="none",
        colour="#fc90a8",
        traits=replace(_SLOW_STEP, precedence=263),
        description="An init container has been running for over five minutes: a wait, not a fault",
        summary="An init container of {name} is taking long, and the others start only when it has finished.",
        doubt="Only its log shows whether it is working, or waiting for something that will not come.",
        checks=(commands.LOG,),
        fix="Read the init container's log. If it is making progress, wait. If it waits for something, "
        "supply that.",
        advice="Read the init container's log, to see whether it is working or waiting.",
    ),
)
