"""What each cloud calls things: one entry a cloud, then what they share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A cloud's labels and names. Where several labels are given, the first that a node has counts."""

    id: str
    # Expressions that recognise the cloud in a node's label keys and in its provider id.
    label_mark: str
    provider_id_mark: str | None = None
    pool_labels: tuple[str, ...]
    gpu_model_labels: tuple[str, ...] = ()
    gpu_count_labels: tuple[str, ...] = ()
    # `key=value` expressions, in any case.
    gpu_marks: tuple[str, ...] = ()
    spot_marks: tuple[str, ...] = ()
    placement_labels: tuple[str, ...] = ()
    # Expressions over an autoscaler's group id, in lower case. `key` is what the group's nodes can be
    # recognised by; `pool`, `zone` and `size` are captured only where the id really holds them.
    group_forms: tuple[str, ...] = ()
    # Instance types with whole NVIDIA GPUs, in lower case, with their model and count.
    gpu_machines: Mapping[str, tuple[str, int]] = field(default_factory=dict)


def _sizes(model: str, counts: Mapping[str, int]) -> dict[str, tuple[str, int]]:
    return {name: (model, count) for names, count in counts.items() for name in names.split()}


def _aws_family(family: str, model: str, counts: Mapping[int, int]) -> dict[str, tuple[str, int]]:
    sizes = {"xlarge": 1} | {f"{size}xlarge": counts.get(size, 1) for size in (2, 4, 8, 12, 16, 24, 48)}
    return {f"{family}.{size}": (model, count) for size, count in sizes.items()}


_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

GKE = Provider(
    id="gke",
    label_mark=r"cloud\.google\.com/gke-",
    provider_id_mark="^gce://",
    pool_labels=("cloud.google.com/gke-nodepool",),
    gpu_model_labels=("cloud.google.com/gke-accelerator", "cloud.google.com/gke-tpu-accelerator"),
    gpu_count_labels=("cloud.google.com/gke-accelerator-count",),
    gpu_marks=(r"cloud\.google\.com/gke-accelerator=[^,]+", r"cloud\.google\.com/gke-gpu=true"),
    spot_marks=(
        r"cloud\.google\.com/gke-(spot|preemptible)=true",
        r"cloud\.google\.com/gke-provisioning=(spot|preemptible)",
    ),
    placement_labels=("cloud.google.com/gke-placement-group", "cloud.google.com/placement-policy-name"),
    group_forms=(
        r"(?:/zones/(?P<zone>[^/]+)/instancegroup(?:manager)?s/|^)(?P<key>gk[e3]-[^/]+)-grp$",
        r"/zones/(?P<zone>[^/]+)/instancegroup(?:manager)?s/",
    ),
    gpu_machines={
        **{f"a2-{kind}gpu-{n}g": ("A100", n) for kind in ("high", "ultra") for n in (1, 2, 4, 8)},
        "a2-megagpu-16g": ("A100", 16),
        **{f"a3-highgpu-{n}g": ("H100", n) for n in (1, 2, 4, 8)},
        **_sizes("H100", {"a3-megagpu-8g a3-edgegpu-8g": 8}),
        "a3-ultragpu-8g": ("H200", 8),
        "a4-highgpu-8g": ("B200", 8),
        "a4x-highgpu-4g": ("GB200", 4),
        **{f"g2-standard-{n}": ("L4", 1) for n in (4, 8, 12, 16, 32)},
        **{f"g2-standard-{n}": ("L4", n // 12) for n in (24, 48, 96)},
        **{f"g4-standard-{n}": ("RTX-PRO-6000", n // 48) for n in (48, 96, 192, 384)},
    },
)

_AZURE_SIZES = {
    **_sizes("K80", {"nc6": 1, "nc12": 2, "nc24 nc24r": 4}),
    **_sizes("P100", {"nc6s_v2": 1, "nc12s_v2": 2, "nc24s_v2 nc24rs_v2": 4}),
    **_sizes("V100", {"nc6s_v3": 1, "nc12s_v3": 2, "nc24s_v3 nc24rs_v3": 4, "nd40rs_v2": 8}),
    **_sizes("T4", {"nc4as_t4_v3 nc8as_t4_v3 nc16as_t4_v3": 1, "nc64as_t4_v3": 4}),
    **_sizes("A10", {"nv6ads_a10_v5 nv12ads_a10_v5 nv18ads_a10_v5 nv36ads_a10_v5": 1, "nv72ads_a10_v5": 2}),
    **_sizes("A100", {"nc24ads_a100_v4": 1, "nc48ads_a100_v4": 2, "nc96ads_a100_v4": 4}),
    **_sizes("A100", {"nd96asr_v4 nd96amsr_a100_v4": 8}),
    **_sizes("H100", {"nc40ads_h100_v5": 1, "nc80adis_h100_v5": 2, "nd96isr_h100_v5": 8}),
    **_sizes("H200", {"nd96isr_h200_v5": 8}),
}

AKS = Provider(
    id="aks",
    label_mark=r"(kubernetes|karpenter)\.azure\.com/",
    provider_id_mark="^azure://",
    pool_labels=("kubernetes.azure.com/agentpool", "agentpool"),
    gpu_model_labels=("karpenter.azure.com/sku-gpu-name",),
    gpu_count_labels=("karpenter.azure.com/sku-gpu-count",),
    gpu_marks=(r"(kubernetes\.azure\.com/)?accelerator=nvidia",),
    spot_marks=(r"kubernetes\.azure\.com/(scaleset)?priority=spot",),
    placement_labels=("kubernetes.azure.com/ppg",),
    group_forms=(
        r"^(?P<key>aks-(?P<pool>[a-z0-9]+)-[0-9]+-vmss)$",
        r"^(?P<key>(?P<pool>[a-z0-9]+)/(?P<size>standard_[a-z0-9_-]+))$",
    ),
    gpu_machines={f"standard_{size}": gpus for size, gpus in _AZURE_SIZES.items()},
)

EKS = Provider(
    id="eks",
    label_mark=r"eks\.amazonaws\.com/|eksctl\.io/|karpenter\.k8s\.aws/",
    provider_id_mark="^aws://",
    pool_labels=("eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name"),
    gpu_model_labels=(
        "k8s.amazonaws.com/accelerator",
        "karpenter.k8s.aws/instance-gpu-name",
        "eks.amazonaws.com/instance-gpu-name",
    ),
    gpu_count_labels=("karpenter.k8s.aws/instance-gpu-count", "eks.amazonaws.com/instance-gpu-count"),
    gpu_marks=(
        r"k8s\.amazonaws\.com/accelerator=[^,]+",
        r"(karpenter\.k8s\.aws|eks\.amazonaws\.com)/instance-gpu-name=[^,]+",
    ),
    spot_marks=(r"eks\.amazonaws\.com/capacityType=spot", r"node\.kubernetes\.io/lifecycle=spot"),
    placement_labels=("karpenter.k8s.aws/placement-group-id",),
    group_forms=(
        rf"^eks-(?P<key>(?P<pool>.+))-{_UUID}$",
        r"^eksctl-.+?-nodegroup-(?P<key>(?P<pool>.+))-nodegroup-[a-z0-9]+$",
        rf"^eks-{_UUID}$",
    ),
    gpu_machines={
        **_aws_family("g4dn", "T4", {12: 4}),
        **_aws_family("g5", "A10G", {12: 4, 24: 4, 48: 8}),
        **_aws_family("g6", "L4", {12: 4, 24: 4, 48: 8}),
        **_aws_family("g6e", "L40S", {12: 4, 24: 4, 48: 8}),
        **_aws_family("g7", "RTX-PRO-4500", {12: 2, 24: 4, 48: 8}),
        **_aws_family("g7e", "RTX-PRO-6000", {12: 2, 24: 4, 48: 8}),
        **_aws_family("g5g", "T4G", {16: 2}),
        **_sizes("L4", {"gr6.4xlarge gr6.8xlarge": 1}),
        **_sizes("T4", {"g4dn.metal": 8}),
        **_sizes("K80", {"p2.xlarge": 1, "p2.8xlarge": 8, "p2.16xlarge": 16}),
        **_sizes("V100", {"p3.2xlarge": 1, "p3.8xlarge": 4, "p3.16xlarge p3dn.24xlarge": 8}),
        **_sizes("A100", {"p4d.24xlarge p4de.24xlarge": 8}),
        **_sizes("H100", {"p5.4xlarge": 1, "p5.48xlarge": 8}),
        **_sizes("H200", {"p5e.48xlarge p5en.48xlarge": 8}),
        **_sizes("B200", {"p6-b200.48xlarge": 8}),
        **_sizes("GB200", {"p6e-gb200.36xlarge": 4}),
        **_sizes("B300", {"p6-b300.48xlarge": 8}),
    },
)

COREWEAVE = Provider(
    id="coreweave",
    label_mark=r"coreweave\.(com|cloud)/",
    pool_labels=("compute.coreweave.com/node-pool",),
    gpu_model_labels=("gpu.nvidia.com/class", "gpu.nvidia.com/model"),
    gpu_count_labels=("gpu.nvidia.com/count",),
    gpu_marks=(r"gpu\.nvidia\.com/(class|model)=[^,]+",),
    placement_labels=(
        "ds.coreweave.com/nvlink.domain",
        "backend.coreweave.cloud/leafgroup",
        "ib.coreweave.cloud/leafgroup",
    ),
    group_forms=(rf"^(?P<key>{_UUID})$",),
)

PROVIDERS: Mapping[str, Provider] = {provider.id: provider for provider in (GKE, AKS, EKS, COREWEAVE)}
# The GPU model and count of every known instance type.
GPU_MACHINES = {name: gpus for cloud in PROVIDERS.values() for name, gpus in cloud.gpu_machines.items()}

# Other distributions run on the same clouds' machines.
OTHER_DISTRIBUTION_MARK = r"openshift\.io/|kops\.k8s\.io/|cattle\.io/|gardener\.cloud/|cluster\.x-k8s\.io/"

KARPENTER_POOL_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")
COREWEAVE_POOL_UID_LABEL = "compute.coreweave.com/node-pool-uid"
POOL_LABELS = (*KARPENTER_POOL_LABELS, *(key for cloud in PROVIDERS.values() for key in cloud.pool_labels))
ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
INSTANCE_TYPE_LABELS = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
CLOUD_GPU_MODEL_LABELS = tuple(key for cloud in PROVIDERS.values() for key in cloud.gpu_model_labels)
# GPU feature discovery needs a working driver, so broken nodes lack its labels.
DISCOVERED_GPU_MODEL_LABEL = "nvidia.com/gpu.product"
GPU_MODEL_LABELS = (*CLOUD_GPU_MODEL_LABELS, DISCOVERED_GPU_MODEL_LABEL)
GPU_COUNT_LABELS = (
    *(key for cloud in PROVIDERS.values() for key in cloud.gpu_count_labels),
    "nvidia.com/gpu.count",
)
PLACEMENT_LABELS = tuple(key for cloud in PROVIDERS.values() for key in cloud.placement_labels)
# Names the release of a node image, where the kubelet reports only its operating system.
NODE_IMAGE_LABELS = ("kubernetes.azure.com/node-image-version", "eks.amazonaws.com/nodegroup-image")
DRIVER_VERSION_LABELS = ("nvidia.com/cuda.driver-version.full", "gpu.coreweave.cloud/driver-version")
SPOT_MARKS = (
    r"karpenter\.sh/capacity-type=spot",
    *(mark for cloud in PROVIDERS.values() for mark in cloud.spot_marks),
)
GPU_MARKS = (
    r"nvidia\.com/gpu\.present=true",
    r"nvidia\.com/gpu\.product=[^,]+",
    r"feature\.node\.kubernetes\.io/pci-(030[02]_)?10de\.present=true",
    *(mark for cloud in PROVIDERS.values() for mark in cloud.gpu_marks),
)
# GPU nodes that rightly advertise no GPU resource: DRA, passthrough, or a plugin turned off.
NO_DEVICE_PLUGIN_MARKS = (
    r"cloud\.google\.com/gke-(nvidia-)?gpu-dra-driver=true",
    r"nvidia\.com/dra-kubelet-plugin=true",
    r"nvidia\.com/gpu\.deploy\.(device-plugin|operands)=false",
    r"nvidia\.com/gpu\.workload\.config=vm-[a-z]+",
)
# By an expression for the name of a DRA driver or device class, the resource that its devices count as.
DRA_RESOURCES = {
    r"\btpu": "google.com/tpu",
    r"neuron": "aws.amazon.com/neuron",
    r"gaudi": "habana.ai/gaudi",
    r"gpu\.amd\.com": "amd.com/gpu",
    r"gpu\.intel\.com": "intel.com/gpu",
    r"gpu|^(nvidia-)?([abhl]\d{1,3}s?|g[bh]\d{3}|t4|v100)\b": "nvidia.com/gpu",
}
# Shares of a GPU, and GPUs that are passed through to virtual machines.
DRA_NOT_WHOLE = r"\b(mig|vfio)\b"
DRA_DAEMONSET = r"(gpu|nvidia).*dra-driver|dra-driver.*gpu"
# Instance types that are missing from the tables and still say what they hold.
GPU_MACHINE_FORMS = (
    r"^gd-(?P<count>[0-9]+)x(?P<model>[a-z]+[0-9]+s?)",
    r"^standard_n[cdv][0-9a-z]+_(?:ndr_)?(?P<model>t4|[abhl][0-9]+|gb[0-9]+)_",
    r"^(?P<model>g?b[0-9]{3}|rtxp[0-9]{4})-(?P<count>[0-9]+)x",
)

# How long GKE's autoscaler waits for the nodes of a pool that queues for capacity. The first mark that a pool
# has decides.
QUEUED_WAIT = timedelta(days=365)
SLOW_POOLS = (
    (r"cloud\.google\.com/gke-queued(=| In )true", QUEUED_WAIT),
    (
        r"cloud\.google\.com/gke-(flex-start(=| In )true|provisioning(=| In )flex-start)",
        timedelta(minutes=30),
    ),
    (r"cloud\.google\.com/gke-tpu-accelerator(=| In )|google\.com/tpu=[1-9]", timedelta(hours=10)),
)

# CoreWeave's Slurm locks a node for as long as it has jobs there.
SLURM_LOCK, SLURM_GPU = "sunk.coreweave.com/lock", "sunk.coreweave.com/accelerator"
COREWEAVE_CORDON_REASON = "node.coreweave.cloud/cordonReason"
# Kubernetes evicts for these when a node has stopped answering. Any other NoExecute taint was put on purpose.
LOST_NODE_TAINT = r"node\.(alpha\.)?kubernetes\.io/(not-ready|notReady|unreachable|out-of-service)"
SPOT_INTERRUPTION_TAINTS = ("aws-node-termination-handler/spot-itn",)
SCALE_DOWN_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption")
DRAIN_TAINTS = (
    *SCALE_DOWN_TAINTS,
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/scheduled-maintenance",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "node.coreweave.cloud/evict",
)
# Why a node was drained, by a pattern for the message that announced it. The first match wins.
DRAIN_REASONS = {
    "upgrade": r"upgrad|\bdrift",
    "maintenance": r"maintenance|impending-node-termination|scheduledevent|(reboot|redeploy) ?scheduled",
    "expiry": r"\bexpir(ed|ation)",
    "scale_down": r"scale[- ]?down|tobedeleted|underutilized|\bempt(y|iness)\b|consolidation",
}
# Taints that describe a node's state. Nobody put them there to keep workloads apart.
LIFECYCLE_TAINTS = (
    *(
        f"node.kubernetes.io/{state}"
        for state in (
            "not-ready", "unreachable", "unschedulable", "memory-pressure", "disk-pressure", "pid-pressure",
            "network-unavailable", "out-of-service", "out-of-disk",
        )
    ),
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.cluster.x-k8s.io/uninitialized",
    "DeletionCandidateOfClusterAutoscaler",
    "NodeWithImpairedVolumes",
    "node.gke.io/balloon-pod-resize",
    "autoscaling.gke.io/defrag-candidate",
    "buffer.gke.io/standby-capacity-node-buffer",
    "buffer.gke.io/standby-capacity-node-outdated",
    "buffer.gke.io/standby-capacity-node-suspended",
    "cloud.google.com/gke-quick-remove",
    "node.alpha.kubernetes.io/notReady",
    "node.alpha.kubernetes.io/unreachable",
    "karpenter.sh/unregistered",
    "aws-node-termination-handler/rebalance-recommendation",
    "node.coreweave.cloud/reserved",
    "remediator.kubernetes.azure.com/unschedulable",
    "sagemaker.amazonaws.com/node-health-status",
    # With the value `unschedulable`, during an upgrade.
    "eks.amazonaws.com/nodegroup",
    SLURM_LOCK,
    *SPOT_INTERRUPTION_TAINTS,
    *DRAIN_TAINTS,
)  # fmt: skip
LIFECYCLE_TAINT_PREFIXES = (
    *(f"{kind}-taint.cluster-autoscaler.kubernetes.io/" for kind in ("startup", "ignore", "status")),
    "readiness.k8s.io/",
)
# As Cilium, Istio and the CSI drivers name their start-up taints.
LIFECYCLE_TAINT_SUFFIXES = ("/agent-not-ready", ".istio.io/not-ready")
# As people and repair tools name the taints with which they take a node out of service.
_OUT_OF_SERVICE = "(?:maintenance|repair|quarantined?|drain(?:ing)?|unhealthy|decommission[a-z]*)"
# Both patterns match a whole taint key. `CONTROLLER_TAINT` is for those that controllers add and remove
# routinely, and `LIFECYCLE_TAINT` adds those that take a node out of service.
CONTROLLER_TAINT = "|".join((
    *(re.escape(key) for key in LIFECYCLE_TAINTS),
    *(f"{re.escape(prefix)}[a-zA-Z0-9._-]*" for prefix in LIFECYCLE_TAINT_PREFIXES),
    *(f"[a-z0-9.-]+{re.escape(suffix)}" for suffix in LIFECYCLE_TAINT_SUFFIXES),
))  # fmt: skip
LIFECYCLE_TAINT = (
    f"{CONTROLLER_TAINT}|(?:[a-z0-9.-]+/)?(?:(?:node|gpu|under|needs)-)?{_OUT_OF_SERVICE}(?:-mode)?"
)
# Clouds, kubelets and GPU operators put these on a node without any pool declaring them.
CONTROLLER_LABEL = re.compile(
    r"([^/]*\.)?(kubernetes\.io|k8s\.io|k8s\.aws|karpenter\.sh|amazonaws\.com|azure\.com|google\.com|gke\.io"
    r"|nvidia\.com|coreweave\.(com|cloud))/"
)

# The keys of taints on nodes that are kept for the cluster itself. Tolerating these is never the fix.
RESERVED_TAINT = (
    r"node-role\.kubernetes\.io/(?:master|control-?plane|etcd|infra)|CriticalAddonsOnly"
    r"|components\.gke\.io/[\w.-]*|eks\.amazonaws\.com/compute-type|virtual-kubelet\.io/[\w.-]*"
    # This name does not say that the node is out of service, only that no pod is wanted there.
    r"|unschedulable"
)
# Found anywhere in a taint that keeps other work off accelerators.
ACCELERATOR_TAINT = "(?i:gpu|nvidia|tpu|neuron|gaudi)"

# Found anywhere in a DaemonSet's name, since charts add prefixes and suffixes of their own. Some GPU nodes
# run both on the host, so absence proves nothing.
DEVICE_PLUGIN_DAEMONSET = r"(nvidia|gpu|neuron).*device-plugin"
GPU_DRIVER_DAEMONSET = r"nvidia-(driver-(daemonset|installer)|container-toolkit)"
PLUGIN_OR_DRIVER = f"{DEVICE_PLUGIN_DAEMONSET}|{GPU_DRIVER_DAEMONSET}"
# These are named after the plugin, and advertise no GPU to containers.
DEVICE_PLUGIN_COMPANION = r"mps-control-daemon|feature-discovery|sandbox-device-plugin"

PROVIDER_NAMESPACES = r"^(cw-.*|gke-managed-.*|gke-gmp-system|gmp-system|aks-command|aks-istio-system)$"
PROVIDER_POD_MARKS = (
    r"addonmanager\.kubernetes\.io/mode=[^,]*",
    r"kubernetes\.azure\.com/managedby=aks",
    r"eks\.amazonaws\.com/component=[^,]*",
)
