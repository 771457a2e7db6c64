"""A node pool, with the names and labels that its cloud would give it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from whypending.simulate.world.clouds import Taint
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.resources import Resource

if TYPE_CHECKING:
    from whypending.simulate.world.nodes import Node

MANAGED, SELF_MANAGED, KARPENTER = "managed", "self-managed", "karpenter"
_OWN_LABELS = {SELF_MANAGED: "example.com/node-pool", KARPENTER: "karpenter.sh/nodepool"}
_PROJECT = "example-project"
_SUBSCRIPTION = "00000000-0000-4000-8000-000000000000"


class Pool:
    def __init__(self, scene: Scene, name: str, size: str, manager: str, spot: bool, compact: bool) -> None:
        self.scene = scene
        self.cloud = cloud = scene.cloud
        self.name = name
        self.machine = cloud.machines[size]
        self.manager = manager
        self.spot = spot
        self.compact = compact
        self.uid = scene.uid()
        # Shortages gather in one zone, as real ones do.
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
        self.nodes: list[Node] = []
        self.launched = 0
        self.slowness = 1.0
        # Karpenter's or CoreWeave's NodePool.
        self.resource: Resource | None = None
        # As cluster-autoscaler sees the group.
        self.target = 0
        self.max_size = 16
        self.state = "NoActivity"
        self.state_since = scene.now
        self.error = ("", "")
        self.unregistered = 0
        self.long_unregistered = 0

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
        scene, number = self.scene, self.launched
        self.launched += 1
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


def pool_of(
    scene: Scene, size: str = "large", *, manager: str = MANAGED, spot: bool = False, compact: bool = False
) -> Pool:
    """The scene's pool of this sort, which keeps its name from one run of the story to the next."""
    parts = [scene.cloud.machines[size].short, scene.tag, *(["spot"] if spot else [])]
    # AKS allows no hyphen in a pool's name.
    name = ("" if scene.cloud.name == "aks" else "-").join(parts)
    if name not in scene.pools:
        pool = scene.pools[name] = Pool(scene, name, size, manager, spot, compact)
        if manager == KARPENTER:
            pool.resource = Resource(scene, "NodePool", name, api_version="karpenter.sh/v1", uid=pool.uid)
            _publish_karpenter_pool(pool)
        elif scene.cloud.name == "coreweave":
            api_version = "compute.coreweave.com/v1alpha1"
            pool.resource = Resource(scene, "NodePool", name, api_version=api_version, uid=pool.uid)
            publish_coreweave_pool(pool)
    return scene.pools[name]


def set_limit(pool: Pool, nodes: int) -> None:
    if pool.max_size != nodes:
        pool.max_size = nodes
        _publish_karpenter_pool(pool)


def _publish_karpenter_pool(pool: Pool) -> None:
    if pool.resource is None or pool.manager != KARPENTER:
        return
    requirement = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [pool.machine.type]}
    template = {"spec": {"requirements": [requirement], "taints": [taint._asdict() for taint in pool.taints]}}
    pool.resource.set_condition("Ready", True, "Ready")
    limits = {"cpu": str(pool.machine.cores * pool.max_size)}
    pool.resource.put(spec={"template": template, "limits": limits})


def publish_coreweave_pool(pool: Pool, capacity: str = "Sufficient", quota: str = "Under") -> None:
    resource = pool.resource
    if resource is None or pool.cloud.name != "coreweave":
        return
    missing = max(pool.target - len(pool.nodes), 0)
    refused = capacity != "Sufficient" or quota != "Under"
    resource.set_condition("Validated", True, "Valid")
    resource.set_condition("Capacity", capacity == "Sufficient", capacity)
    resource.set_condition("Quota", quota == "Under", quota)
    resource.set_condition("AtTarget", not missing, "UnderTarget" if missing else "TargetMet")
    resource.put(
        spec={
            "instanceType": pool.machine.type,
            "computeClass": "spot" if pool.spot else "default",
            "autoscaling": pool.group in pool.scene.world.groups,
            "minNodes": 0,
            "maxNodes": pool.max_size,
            "targetNodes": pool.target,
        },
        status={
            "currentNodes": len(pool.nodes),
            "queuedNodes": missing if refused else 0,
            "inProgress": 0 if refused else missing,
        },
    )
