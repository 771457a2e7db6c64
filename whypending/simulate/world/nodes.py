"""A node's life: registered, Ready, advertising its GPUs, gone."""

from whypending.simulate.truth import NodeTruth
from whypending.simulate.world.clouds import GPU, Taint
from whypending.simulate.world.pool_specs import PoolSpec
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.templates import Template
from whypending.simulate.world.times import Json, moment

POD_SLOTS = 110
NOT_READY = Taint("node.kubernetes.io/not-ready")
CORDONED = Taint("node.kubernetes.io/unschedulable")
_NO_NETWORK = (
    "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "
    "message:Network plugin returns error: cni plugin not initialized"
)


class Node(Resource):
    """Create and delete one through `Pool.register` and `Pool.remove`, which keep the pool's counts."""

    def __init__(
        self, pool: PoolSpec, *, suspect: bool = False, identity: tuple[str, str] | None = None
    ) -> None:
        """A `suspect` node is about to fail, and so is far more likely to run the newer image."""
        name, provider_id = identity or pool.launch()
        scene, cloud, machine = pool.scene, pool.cloud, pool.machine
        image = cloud.images[scene.random.random() < (0.9 if suspect else 0.3)]
        labels = {"kubernetes.io/hostname": name, **pool.labels}
        os_image = image
        if cloud.name == "aks":
            labels["kubernetes.azure.com/node-image-version"] = image
            os_image = "Ubuntu 22.04.5 LTS" if "2204" in image else "Ubuntu 24.04.3 LTS"
        super().__init__(scene, "Node", name, labels=labels)
        self.pool = pool
        self.labels = labels
        self.taints = [*pool.taints, NOT_READY]
        self.millicores = machine.cores * 1000 - 150
        self.memory_gi = machine.memory_gi - 8
        self.slots = POD_SLOTS
        self.gpus = self.gpu_capacity = 0
        # The template of each pod on the node, by the pod's uid.
        self.pods: dict[str, Template] = {}
        self.used_millicores = self.used_memory_gi = self.used_gpus = 0
        self.claim: Resource | None = None
        self._info = {"osImage": os_image, "kubeletVersion": cloud.kubelet}
        self.row = NodeTruth(
            **scene.origin,
            uid=self.uid,
            name=name,
            provider_id=provider_id,
            node_pool=pool.name,
            zone=pool.zone,
            instance_type=machine.type,
            gpus=machine.gpus,
            spot=pool.spot,
            node_image=image,
            registered_at=moment(scene.now),
        )
        self.set_condition("Ready", False, "KubeletNotReady", _NO_NETWORK)
        self.world.registry(Nodes)[self.uid] = self
        if self.world.truth:
            self.world.truth.nodes.append(self.row)

    def publish(self) -> None:
        machine = self.pool.machine
        capacity = {"cpu": str(machine.cores), "memory": f"{machine.memory_gi}Gi", "pods": str(self.slots)}
        allocatable = {"cpu": f"{self.millicores}m", "memory": f"{self.memory_gi}Gi", "pods": str(self.slots)}
        if self.gpu_capacity:
            capacity[GPU], allocatable[GPU] = str(self.gpu_capacity), str(self.gpus)
        spec: Json = {"providerID": self.row.provider_id} if self.row.provider_id else {}
        if self.taints:
            spec["taints"] = [{key: text for key, text in t._asdict().items() if text} for t in self.taints]
        if CORDONED in self.taints:
            spec["unschedulable"] = True
        self.world.verdicts.clear()
        self.put(spec=spec, status={"capacity": capacity, "allocatable": allocatable, "nodeInfo": self._info})

    def turn_ready(self) -> None:
        self.taints.remove(NOT_READY)
        self.set_condition("Ready", True, "KubeletReady", "kubelet is posting ready status")
        self.row.ready_at = moment(self.world.now)

    def advertise_gpus(self) -> None:
        self.gpus = self.gpu_capacity = self.pool.machine.gpus
        if self.gpus:
            self.row.gpus_ready_at = moment(self.world.now)

    def taint(self, *taints: Taint) -> None:
        self.taints.extend(taints)
        self.publish()

    def go_silent(self) -> None:
        self.set_condition("Ready", None, "NodeStatusUnknown", "Kubelet stopped posting node status.")
        unreachable = "node.kubernetes.io/unreachable"
        self.taint(Taint(unreachable), Taint(unreachable, effect="NoExecute"))
        self.event("node-controller", "NodeNotReady", f"Node {self.name} status is now: NodeNotReady")

    def delete(self) -> None:
        del self.world.registry(Nodes)[self.uid]
        self.world.verdicts.clear()
        self.row.removed_at = moment(self.world.now)
        super().delete()
        if self.claim:
            self.claim.delete()


class Nodes(dict[str, Node]):
    """The nodes that exist in a cluster, by uid."""
