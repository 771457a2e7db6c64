"""Each cloud's machine types, labels and other facts that do not depend on a pool."""

from dataclasses import dataclass
from typing import NamedTuple

GPU = "nvidia.com/gpu"


class Taint(NamedTuple):
    key: str
    value: str = ""
    effect: str = "NoSchedule"


class Machine(NamedTuple):
    # The start of a pool's name.
    short: str
    type: str
    cores: int
    memory_gi: int
    gpus: int = 0
    # As the cloud's own label spells it.
    gpu_model: str = ""


@dataclass(frozen=True)
class Cloud:
    name: str
    region: str
    zones: tuple[str, ...]
    pool_label: str
    gpu_taint: Taint
    # By size: `cpu`, `small` (one GPU) and `large` (eight).
    machines: dict[str, Machine]
    # The stable node image, then the newer one, which fails more often.
    images: tuple[str, str]
    kubelet: str
    storage_classes: tuple[str, str]
    storage_driver: str
    # The device plugin's namespace, DaemonSet and pod label.
    plugin: tuple[str, str, dict[str, str]]
    # From the request for a machine to its Node.
    boot_seconds: tuple[int, int]
    # From 1.35 the scheduler no longer says which taint it means.
    names_taints: bool = True
    publishes_status: bool = False


CLOUDS = {
    "gke": Cloud(
        name="gke",
        region="us-central1",
        zones=("us-central1-a", "us-central1-b", "us-central1-c"),
        pool_label="cloud.google.com/gke-nodepool",
        gpu_taint=Taint(GPU, "present"),
        machines={
            "cpu": Machine("cpu", "n2-standard-32", 32, 128),
            "small": Machine("l4", "g2-standard-16", 16, 64, 1, "nvidia-l4"),
            "large": Machine("a100", "a2-highgpu-8g", 96, 680, 8, "nvidia-tesla-a100"),
        },
        images=("Container-Optimized OS from Google", "Ubuntu 24.04.3 LTS"),
        kubelet="v1.35.1-gke.1396000",
        storage_classes=("standard-rwo", "premium-rwo"),
        storage_driver="pd.csi.storage.gke.io",
        plugin=("kube-system", "nvidia-gpu-device-plugin", {"k8s-app": "nvidia-gpu-device-plugin"}),
        boot_seconds=(50, 150),
        names_taints=False,
    ),
    "aks": Cloud(
        name="aks",
        region="eastus2",
        zones=("eastus2-1", "eastus2-2", "eastus2-3"),
        pool_label="kubernetes.azure.com/agentpool",
        gpu_taint=Taint(GPU, "present"),
        machines={
            "cpu": Machine("cpu", "Standard_D32s_v5", 32, 128),
            "small": Machine("t4", "Standard_NC16as_T4_v3", 16, 110, 1, "T4"),
            "large": Machine("a100", "Standard_ND96asr_v4", 96, 900, 8, "A100"),
        },
        images=("AKSUbuntu-2204gen2containerd-202509.23.0", "AKSUbuntu-2404gen2containerd-202511.07.0"),
        kubelet="v1.33.5",
        storage_classes=("managed-csi", "managed-csi-premium"),
        storage_driver="disk.csi.azure.com",
        plugin=("gpu-resources", "nvidia-device-plugin-daemonset", {"name": "nvidia-device-plugin-ds"}),
        boot_seconds=(130, 290),
        publishes_status=True,
    ),
    "eks": Cloud(
        name="eks",
        region="us-east-1",
        zones=("us-east-1a", "us-east-1b", "us-east-1c"),
        pool_label="eks.amazonaws.com/nodegroup",
        gpu_taint=Taint(GPU, "true"),
        machines={
            "cpu": Machine("cpu", "m6i.8xlarge", 32, 128),
            "small": Machine("a10g", "g5.4xlarge", 16, 64, 1, "a10g"),
            "large": Machine("h100", "p5.48xlarge", 192, 2048, 8, "h100"),
        },
        images=("Amazon Linux 2023.8.20250915", "Amazon Linux 2023.9.20251117"),
        kubelet="v1.33.5-eks-113cf36",
        storage_classes=("gp3", "io2"),
        storage_driver="ebs.csi.aws.com",
        plugin=("kube-system", "nvidia-device-plugin-daemonset", {"name": "nvidia-device-plugin-ds"}),
        boot_seconds=(40, 130),
        publishes_status=True,
    ),
    "coreweave": Cloud(
        name="coreweave",
        region="US-EAST-04",
        zones=("US-EAST-04A",),
        pool_label="compute.coreweave.com/node-pool",
        gpu_taint=Taint("is_gpu", "true", "PreferNoSchedule"),
        machines={
            "cpu": Machine("cpu", "cd-gp-a192-genoa", 192, 1536),
            "small": Machine("gh200", "gd-1xgh200", 72, 480, 1, "GH200"),
            "large": Machine("h100", "gd-8xh100ib-i128", 128, 2048, 8, "H100_NVLINK_80GB"),
        },
        images=("Ubuntu 22.04.5 LTS", "Ubuntu 24.04.3 LTS"),
        kubelet="v1.33.5",
        storage_classes=("shared-vast", "shared-vast-retain"),
        storage_driver="csi.vastdata.com",
        plugin=(
            "cw-nvidia-gpu-operator",
            "nvidia-device-plugin-daemonset",
            {"app": "nvidia-device-plugin-daemonset"},
        ),
        boot_seconds=(280, 520),
    ),
}
