"""What a pool's machines are like: the names, labels and taints that its cloud would give them."""

from whypending.simulate.world.clouds import Taint
from whypending.simulate.world.cluster import Scene

MANAGED, SELF_MANAGED, KARPENTER = "managed", "self-managed", "karpenter"
_OWN_LABELS = {SELF_MANAGED: "example.com/node-pool", KARPENTER: "karpenter.sh/nodepool"}
_PROJECT = "example-project"
_SUBSCRIPTION = "00000000-0000-4000-8000-000000000000"


class PoolSpec:
    def __init__(self, scene: Scene, name: str, size: str, manager: str, spot: bool, compact: bool) -> None:
        self.scene = scene
        self.cloud = cloud = scene.cloud
        self.name = name
        self.machine = cloud.machines[size]
        self.manager = manager
        self.spot = spot
        self.compact = compact
        self.uid = scene.uid()
        # The first zone is twice as likely, so that shortages cluster in one zone as real ones do.
        self.zone = scene.random.choice((cloud.zones[0], *cloud.zones))
        self.group = self._group_id()
        self.selector = {_OWN_LABELS.get(manager, cloud.pool_label): name, **self._gpu_labels()}
        self.labels = {
            "kubernetes.io/os": "linux",
            "topology.kubernetes.io/region": cloud.region,
            "topology.kubernetes.io/zone": self.zone,
            "node.kubernetes.io/instance-type": self.machine.type,
            **self.selector,
            **self._cloud_labels(),
        }
        self.taints = [cloud.gpu_taint] if self.machine.gpus else []
        if spot and cloud.name == "aks":
            self.taints.append(Taint("kubernetes.azure.com/scalesetpriority", "spot"))
        self._launched = 0

    def _group_id(self) -> str:
        if self.manager == KARPENTER:
            return self.name
        if self.manager == SELF_MANAGED:
            return f"prod-{self.name.replace('-', '_')}"
        digits = self.uid[:8]
        cluster = self.scene.world.name.removeprefix("gke-")[:16]
        return {
            "gke": f"https://www.googleapis.com/compute/v1/projects/{_PROJECT}/zones/{self.zone}"
            f"/instanceGroups/gke-{cluster}-{self.name[:16]}-{digits}-grp",
            "aks": f"aks-{self.name}-{int(digits, 16) % 90_000_000 + 10_000_000}-vmss",
            "eks": f"eks-{self.name}-{self.uid}",
            "coreweave": self.uid,
        }[self.cloud.name]

    def _gpu_labels(self) -> dict[str, str]:
        model = self.machine.gpu_model
        if not model:
            return {}
        if self.manager == KARPENTER:
            return {"karpenter.k8s.aws/instance-gpu-name": model}
        return {
            "gke": {"cloud.google.com/gke-accelerator": model},
            "aks": {"kubernetes.azure.com/accelerator": "nvidia"},
            "eks": {"k8s.amazonaws.com/accelerator": f"nvidia-{model}"},
            "coreweave": {"gpu.nvidia.com/class": model},
        }[self.cloud.name]

    def _cloud_labels(self) -> dict[str, str]:
        labels: dict[str, str] = {}
        if self.manager == KARPENTER:
            labels["karpenter.sh/capacity-type"] = "spot" if self.spot else "on-demand"
            if self.machine.gpus:
                labels["karpenter.k8s.aws/instance-gpu-count"] = str(self.machine.gpus)
        elif self.cloud.name == "eks" and self.manager == MANAGED:
            labels["eks.amazonaws.com/capacityType"] = "SPOT" if self.spot else "ON_DEMAND"
        elif self.cloud.name == "gke":
            labels["cloud.google.com/gke-provisioning"] = "spot" if self.spot else "standard"
            if self.spot:
                labels["cloud.google.com/gke-spot"] = "true"
            if self.compact:
                labels["cloud.google.com/gke-placement-group"] = self.name
        elif self.cloud.name == "aks" and self.spot:
            labels["kubernetes.azure.com/priority"] = "spot"
            labels["kubernetes.azure.com/scalesetpriority"] = "spot"
        elif self.cloud.name == "coreweave":
            labels["compute.coreweave.com/node-pool-uid"] = self.uid
            labels["node.coreweave.cloud/state"] = "production"
        return labels

    def launch(self) -> tuple[str, str]:
        """The node name and provider id of the next machine."""
        scene, number = self.scene, self._launched
        self._launched += 1
        if self.cloud.name == "gke":
            name = f"{self.group.rpartition('/')[2].removesuffix('-grp')}-{scene.suffix(4)}"
            return name, f"gce://{_PROJECT}/{self.zone}/{name}"
        if self.cloud.name == "aks":
            digits = "".join("0123456789abcdefghijklmnopqrstuvwxyz"[number // 36**n % 36] for n in range(6))
            return self.group + digits[::-1], (
                f"azure:///subscriptions/{_SUBSCRIPTION}/resourceGroups/mc_{scene.world.name}/providers"
                f"/Microsoft.Compute/virtualMachineScaleSets/{self.group}/virtualMachines/{number}"
            )
        address = (int(self.uid[:6], 16) + number * 40_503) % 2**24
        if self.cloud.name == "eks":
            name = f"ip-10-{address >> 16}-{address >> 8 & 255}-{address & 255}.ec2.internal"
            return name, f"aws:///{self.zone}/i-0{scene.hex(16)}"
        return f"g{address:06x}", ""
