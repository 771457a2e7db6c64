"""Why a machine boots but does not become a usable node.

A cause is listed before any that can result from it.
"""

from whypending.model.catalogue.boot_marks import BOOTSTRAPPED
from whypending.model.catalogue.cause_details import CauseDetail, signs

_NEVER_JOINED = ("node_never_joined", "scale_up_failed")
_NO_GPUS = ("gpu_device_plugin_missing", "gpu_runtime_broken", "node_never_joined")


def _exits(*codes: int) -> tuple[str, ...]:
    """The status of AKS's start-up extension on Linux. Windows words it otherwise, and has other codes."""
    code = f"({'|'.join(map(str, codes))})(?![0-9])"
    return (
        f"terminated with exit status={code}",
        f"vmsscse exit status={code}",
        rf'"exitcode\\{{0,8}}": ?\\{{0,8}}"{code}',
        f"api server connection check code: {code}",
    )


def _kubelet_hears(error: str) -> tuple[str, ...]:
    """A pattern for this error in the first API calls that a kubelet makes.

    Errors from listing pods or services are weaker evidence, since any controller makes those calls.
    """
    calls = (
        "unable to register (node| with the apiserver)",
        "failed to ensure (node )?lease exists",
        "waiting for csinode publishing",
        "kubelet.{0,150}unable to write event",
        r"failed to (list|watch) \*?v1\w{0,8}\.(node|csidriver|runtimeclass):",
        r"kubelet.{0,150}failed to (list|watch) \*?v1\.(pod|service):",
    )
    return tuple(f"{call}.{{0,500}}{error}" for call in calls)


DETAILS = (
    CauseDetail(
        id="os_boot_failed",
        is_fatal=True,
        classes=_NEVER_JOINED,
        summary="The machine's operating system did not start.",
        fix="Roll the pool back to the last node image that booted.",
        signs=(
            *signs(
                "osprovisioning(timedout|clienterror|internalerror)", "os provisioning for vm .{1,80} did not"
            ),
            # A kernel's stamp counts the seconds since it started.
            *signs("kernel panic - not syncing", unless=r"\[ *\d{4,}\.\d"),
            *signs(
                "you are in emergency mode", "entering emergency mode", "run fsck manually", is_common=True
            ),
        ),
    ),
    CauseDetail(
        id="disk_full",
        overcome_by=BOOTSTRAPPED,
        classes=_NEVER_JOINED,
        summary="The machine's boot disk filled up as it started.",
        fix="Give the pool's machines a larger boot disk.",
        signs=(
            *signs(*_exits(131)),
            *signs("no space left on device", unless=r"inotify|cgroup|evict|volume|\bpod\b", is_common=True),
        ),
    ),
    CauseDetail(
        id="repo_key_rotated",
        overcome_by=BOOTSTRAPPED,
        classes=(*_NEVER_JOINED, "gpu_device_plugin_missing"),
        summary="A package repository's signing key has changed or expired, so the machine could not "
        "install its packages.",
        fix="Install the new key of the repository in the start-up script or the node image. Better still, "
        "bake the packages into the image, so that a boot needs no repository.",
        signs=signs(
            r"no_pubkey \w{8}",
            r"expkeysig \w{8}",
            r"keyexpired \w{8}",
            r"missing key \w{8,64}, which is needed to verify",
            "is no longer signed",
            "the repository .{1,300} is not signed",
            r"repomd\.xml (gpg )?signature (could not be verified|verification error)",
            r"public key for \S{1,200} is not installed",
            "gpg check failed",
        ),
    ),
    CauseDetail(
        id="bootstrap_script_missing",
        overcome_by=BOOTSTRAPPED,
        is_fatal=True,
        classes=_NEVER_JOINED,
        summary="The user data calls a bootstrap script that the node image does not have.",
        fix="Match the user data to the image. Amazon Linux 2023 takes a NodeConfig, and no bootstrap.sh.",
        signs=signs(
            r"bootstrap\.sh has been removed",
            r"bootstrap\.sh: (no such file or directory|(command )?not found)",
        ),
    ),
    CauseDetail(
        id="user_data_invalid",
        overcome_by=BOOTSTRAPPED,
        is_fatal=True,
        classes=_NEVER_JOINED,
        summary="The machine's user data is not in the form that its image expects.",
        fix="Correct the format of the user data, or the field that the error names.",
        signs=signs(
            "could not find nodeconfig within userdata",
            "no config in chain",
            "is missing in cluster configuration",
            "error parsing toml user data",
            "unable to serialize settings from .{0,40}user data",
            "error deserializing settings",
            "error patching ./settings",
            "not in the mime multipart format",
            "invalid base64 encoding of user data",
            "user data is limited to [0-9]+ bytes",
            "failed loading yaml blob",
        ),
    ),
    CauseDetail(
        id="instance_type_unknown",
        overcome_by=BOOTSTRAPPED,
        is_fatal=True,
        classes=_NEVER_JOINED,
        summary="The node image is older than this instance type, and does not know it.",
        fix="Move the pool to a newer node image.",
        signs=signs(
            r"no entry for (type )?\S{1,60} in \S{0,60}eni-max-pods\.txt", unless="will attempt to auto"
        ),
    ),
    CauseDetail(
        id="hardened_image_denied",
        is_fatal=True,
        classes=_NEVER_JOINED,
        summary="The node image's hardening does not let the bootstrap programs run.",
        fix="Check the image's SELinux policy, and whether it mounts the programs' folder with noexec.",
        signs=signs(r"/(nodeadm|kubelet|bootstrap\.sh): permission denied"),
    ),
    CauseDetail(
        id="kubelet_config_invalid",
        is_fatal=True,
        classes=_NEVER_JOINED,
        summary="The kubelet refuses its own flags or labels, and does not start.",
        fix="Drop or correct the label or flag that the error names in the pool's kubelet settings.",
        signs=(
            *signs(
                "failed to (validate|parse) kubelet (flag|config)",
                "failed to load kubelet config file.{0,400}(decod|unmarshal|yaml:)",
            ),
            # Before 1.16 this was only a warning.
            *signs("must begin with an allowed prefix", unless="in 1.1[56], "),
            *signs(*_exits(34), doubt="The status says only that the kubelet did not start."),
        ),
    ),
    CauseDetail(
        id="metadata_unreachable",
        classes=_NEVER_JOINED,
        summary="The machine could not reach its cloud's metadata service.",
        fix="Start the bootstrap after the network is up, and keep the metadata address out of any proxy.",
        signs=(
            *signs(*_exits(210, 234)),
            *signs(r"failed to connect to 169\.254\.169\.254", r"failed connect to 169\.254\.169\.254"),
            *signs(
                r"host=.169\.254\.169\.254.{0,40}max retries exceeded",
                "giving up on md from",
                r"calling .http://169\.254\.169\.254.{0,80} failed \[\d\d",
                is_common=True,
            ),
        ),
        overcome_by=BOOTSTRAPPED,
    ),
    CauseDetail(
        id="cloud_api_unreachable",
        classes=_NEVER_JOINED,
        summary="The machine could not reach its cloud's API, which it asks for its own settings.",
        fix="Give the nodes' subnets a way to the cloud's API: a NAT gateway, VPC endpoints or a proxy.",
        signs=signs(
            "retrying request ec2/describeinstances",
            "connect timeout on endpoint url",
            "could not connect to the endpoint url",
            "timed out retrieving private dns name",
            "error describing (instance|cluster)",
            "operation error ec2: describeinstances.{0,400}(timeout|deadline exceeded)",
            unless="unauthorizedoperation|accessdenied",
        ),
        overcome_by=(*BOOTSTRAPPED, "instance details populated"),
    ),
    CauseDetail(
        id="egress_blocked",
        classes=_NEVER_JOINED,
        summary="The machine could not reach the outside hosts from which it gets its software.",
        fix="Open the way out of the nodes' subnet: its firewall, route, NAT or Private Google Access. "
        "Check its DNS too, which fails in the same way.",
        signs=signs(
            *_exits(50),
            "outboundconnfail",
            "unable to establish outbound connection",
            r"gc[rs] +(true|false) +false",
        ),
    ),
    CauseDetail(
        id="download_failed",
        overcome_by=BOOTSTRAPPED,
        classes=_NEVER_JOINED,
        summary="A download that the machine needs as it starts has failed.",
        fix="Allow the host from which it downloads, or mirror that host.",
        signs=signs(*_exits(9, 31, 41, 99), "(cni|k8s)downloadtimeout", "keyserver timed out")
        + signs("hash sum mismatch", "e: failed to fetch http", "error downloading url", is_common=True),
    ),
    CauseDetail(
        id="api_dns_failed",
        classes=_NEVER_JOINED,
        summary="The machine could not look up the name of the cluster's API server.",
        fix="Link the cluster's private DNS zone to the nodes' network, or forward to it, and check the "
        "endpoint's name in the nodes' settings.",
        signs=signs(
            *_exits(52, 53),
            "k8sapiserverdnslookupfail",
            "agents are unable to resolve kubernetes api",
            *_kubelet_hears("no such host"),
            r"lookup \S{1,200}\.(eks\.amazonaws\.com|azmk8s\.io)( on \S{1,60})?: no such host",
            unless="unable to connect to the server|terraform",
        ),
    ),
    CauseDetail(
        id="node_unauthorized",
        classes=_NEVER_JOINED,
        summary="The cluster does not accept the machine's identity.",
        fix="Give the nodes' role an access entry, or a line in aws-auth with no path in its ARN. On GKE, "
        "enable the nodes' service account.",
        signs=signs(
            *_kubelet_hears("unauthorized"),
            "unable to register node.{0,300}(is not allowed to modify node|system:anonymous)",
            r"service account: \S{1,200} - enabled: false",
        ),
    ),
    CauseDetail(
        id="api_unreachable",
        classes=_NEVER_JOINED,
        summary="The machine could not connect to the cluster's API server.",
        fix="Open port 443 from the nodes to the API server, and add their address to its allowed ranges.",
        signs=signs(
            *_exits(51),
            "k8sapiserverconnfail",
            "unable to establish connection from agents to",
            r"master +(true|false|n/a) +false",
            *_kubelet_hears("(i/o timeout|no route to host)"),
        )
        + signs(
            *_kubelet_hears("connection refused"),
            doubt="An API server that restarts refuses for a while too.",
        )
        + signs(
            r":443: i/o timeout",
            unless=r"pull|image|/v2/|\bpod=|ec2\.|sts\.|ecr\.|github",
            is_common=True,
            doubt="The line does not show that the host was the API server.",
        ),
    ),
    CauseDetail(
        id="node_name_missing",
        is_fatal=True,
        classes=_NEVER_JOINED,
        summary="The machine has no private DNS name, so its kubelet has no name to register under.",
        fix="Set a domain name in the DHCP options of the VPC, and turn on its DNS host names.",
        signs=signs(r'node \\?"\\?" (not found|is invalid)', r'unknown node for user \\?"system:node:\\?"'),
    ),
    CauseDetail(
        id="gpu_driver_mismatch",
        is_fatal=True,
        classes=_NO_GPUS,
        summary="The node image's NVIDIA driver does not support this GPU, so the node has none to offer.",
        fix="Move the pool to a node image whose driver knows this GPU, with NVIDIA's open kernel modules.",
        signs=signs(
            "requires use of the nvidia open kernel modules",
            r"installed in this system is not supported by (the|open)",
        ),
    ),
    CauseDetail(
        id="gpu_driver_install_failed",
        classes=_NO_GPUS,
        summary="The NVIDIA driver could not be built or installed for the machine's kernel.",
        fix="Pin the kernel and the driver together, at versions that are known to work, or use a node image "
        "that has the driver built in.",
        signs=signs(
            *_exits(83, 84, 85, 224),
            "bad return status for module build",
            "could not resolve linux kernel version",
        ),
    ),
    CauseDetail(
        id="pause_image_pull_failed",
        classes=("node_never_ready", "sandbox_failed", "node_never_joined", "image_pull_failed"),
        summary="The node could not pull the pause image, without which no pod can start on it.",
        fix="Give the nodes' role the right to pull from the pause image's registry, and a route to it.",
        signs=signs(
            *_exits(233),
            "failed to get sandbox image",
            "failed to start .{0,30}pull sandbox image",
            r"pull-sandbox-image\S{0,20}: attempt [3-9]",
            "/pause.{0,200}no basic auth credentials",
        ),
    ),
    CauseDetail(
        id="bootstrap_timeout",
        classes=_NEVER_JOINED,
        summary="The machine's start-up script ran out of time.",
        fix="Read the last command in the extension's output, or in /var/log/azure/cluster-provision.log. "
        "That is where it hung.",
        signs=signs(*_exits(124), "vmextensionprovisioningtimeout", "vm extension .{1,30} has timed out"),
    ),
    CauseDetail(
        id="user_script_failed",
        overcome_by=BOOTSTRAPPED,
        classes=_NEVER_JOINED,
        summary="A script in the machine's user data failed.",
        fix="Correct the command that failed in the group's start-up script, or roll back its last change.",
        signs=(
            *signs(
                *_exits(223),
                "failed running /var/lib/cloud/instances?/(\\S{1,40}/)?scripts/",
                r"boothooks script \S{1,200} execution error",
                r"exited with error on line \d",
            ),
            *signs(
                "failed to run module scripts[-_]user",
                doubt="The log does not say which script failed, or whether the node needs it.",
            ),
        ),
        needs_line_above=True,
    ),
    CauseDetail(
        id="cni_not_initialized",
        classes=("node_never_ready",),
        summary="The node's network plugin has not started.",
        fix="Install the network add-on before the nodes, and give it the cloud permissions that it needs. "
        "Its pod on the node says what it lacks.",
        signs=signs("cni plugin not initialized", "cni config uninitialized"),
        overcome_by=("nodeready", "node became ready", "node ready and registered"),
        is_passing=True,
    ),
)
