"""The right nodes exist, or could, and have no room."""

from dataclasses import replace

from whypending.model.catalogue import commands
from whypending.model.catalogue.entries import FailureClass, Stage, Strength, excluded, reasons, refuses, says
from whypending.model.catalogue.traits import Traits
from whypending.model.providers import LIFECYCLE_TAINT

_ACCELERATOR = (
    r"([^ ,]*(gpu|nvidia\.|/mig-|neuron|gaudi|habana|ascend|vcuda|accelerator)"
    r"|([^ ,]*[./_-])?v?(tpu|npu|mlu|dcu|xpu)|cambricon|enflame|iluvatar)"
)
# NVIDIA names its network adapters in the same domain, and GKE's networks are often named for GPUs.
_NETWORK = r"nvidia\.com/[a-z_-]*(hostdev|mlnx|rdma|sriov|roce)|networking\.gke\.io"
# The kubelet refuses a bound pod, or finds nothing to evict for a critical one.
_KUBELET = ("have enough resource: ", r"to reclaim resources: \[\(res: ")


def _kubelet_lacks(resource: str) -> tuple[str, ...]:
    return tuple(wording + resource for wording in _KUBELET)


def _pool_lacks(resource: str) -> tuple[str, ...]:
    """KAI Scheduler's message for a pod that needs more of this resource than any node has."""
    return f"node-pool has {resource} resources", f"max {resource} resources available in a single node"


USUAL = Traits(
    ends_by_waiting=True,
    is_verdict=True,
    shows_own_pool=True,
    new_node_helps=True,
    incident_subject="cluster",
    rests_on=("nodes",),
)
_SHORTAGE = replace(USUAL, is_shortage=True, is_checkable=True, is_mended_in_spec=True)

CLASSES = (
    FailureClass(
        id="insufficient_gpu",
        category="capacity",
        owner="platform",
        colour="#1aa7a0",
        traits=replace(
            USUAL,
            wants_more_machines=True,
            is_shortage=True,
            is_checkable=True,
            lacks_room=True,
            incident_subject="gpu",
            rests_on=("nodes", "gpu_holders"),
        ),
        description="Too few free accelerators: GPU, MIG slice, TPU, Neuron, Gaudi",
        summary="No node that {name} could use has enough free GPUs.",
        checks=(commands.NODE_GPUS, commands.REQUESTS),
        provider_checks={"coreweave": ("kubectl get nodes -L gpu.nvidia.com/class",)},
        fix="Ask the platform team who holds the GPUs of the nodes that {name} can use, and for more such "
        "nodes. Work on other nodes frees none of them.",
        advice="Add GPU nodes, or free the GPUs of work that is not using them.",
        patterns=(
            *refuses(
                Stage.GPU,
                f"insufficient {_ACCELERATOR}",
                "enough resources?: gpu",
                "enough gpu",
                "enough of mig profile",
                "is not a gpu node",
                "no available v?gpu",
                "cardinsufficient(memory|core)",
                "nodeinsufficientdevice",
                *_pool_lacks("gpu"),
                unless=_NETWORK,
            ),
            *says(excluded(f'resource "{_ACCELERATOR}'), stage=Stage.GPU),
            *says(*_kubelet_lacks(_ACCELERATOR), unless=_NETWORK, stage=Stage.GPU),
            *reasons(f"outof{_ACCELERATOR}.*", unless=f"capacity: 0|{_NETWORK}"),
        ),
    ),
    FailureClass(
        id="gpu_fragmented",
        category="capacity",
        owner="platform",
        colour="#d9b300",
        traits=replace(USUAL, lacks_room=True, incident_subject="gpu", rests_on=("nodes", "gpu_holders")),
        description="The nodes that the pod could use have enough free GPUs between them, but no single "
        "one has",
        summary="Enough GPUs are free for {name}, but no single node has them all.",
        checks=(commands.NODE_GPUS, commands.NODE_USE),
        fix="Ask the platform team to move small GPU pods together so that one node has room for {name}, "
        "and to schedule by bin packing (MostAllocated).",
        advice="Pack small GPU pods onto fewer nodes, so that whole nodes come free.",
    ),
    FailureClass(
        id="insufficient_cpu",
        category="capacity",
        owner="platform",
        colour="#00cc90",
        traits=replace(_SHORTAGE, rests_on=("nodes", "gpu_holders")),
        description="Too little free CPU",
        summary="No node that {name} could use has enough unrequested CPU.",
        checks=(commands.REQUESTS, commands.NODE_USE),
        fix="Lower the CPU request of {name} if it is more than it uses. Otherwise ask the platform team "
        "for more or larger nodes.",
        advice="Lower CPU requests that exceed real use, or add nodes.",
        patterns=(
            *refuses(
                Stage.CPU_OR_MEMORY,
                "insufficient ?(free ?)?cpu([^a-z]|$)",
                "podexceedsfreecpu",
                "enough resources?: cpu",
                *_pool_lacks("cpu"),
            ),
            *says(*_kubelet_lacks("cpu"), excluded('resource "cpu"'), stage=Stage.CPU_OR_MEMORY),
            *reasons("outofcpu", "insufficientfreecpu"),
        ),
    ),
    FailureClass(
        id="insufficient_memory",
        category="capacity",
        owner="platform",
        colour="#c02490",
        traits=replace(_SHORTAGE, rests_on=("nodes", "gpu_holders")),
        description="Too little free memory",
        summary="No node that {name} could use has enough unrequested memory.",
        checks=(commands.REQUESTS, commands.NODE_USE),
        fix="Lower the memory request of {name} if it is more than it uses. Otherwise ask the platform "
        "team for more or larger nodes.",
        advice="Lower memory requests that exceed real use, or add nodes.",
        patterns=(
            *refuses(
                Stage.CPU_OR_MEMORY,
                "insufficient ?(free ?)?memory",
                "podexceedsfreememory",
                "enough resources?: memory",
                *_pool_lacks("memory"),
                unless="cardinsufficient",
            ),
            *says(*_kubelet_lacks("memory"), excluded('resource "memory"'), stage=Stage.CPU_OR_MEMORY),
            *reasons("outofmemory", "insufficientfreememory"),
        ),
    ),
    FailureClass(
        id="insufficient_other",
        category="capacity",
        owner="platform",
        colour="#cc6054",
        traits=_SHORTAGE,
        description="Pod slots, ephemeral storage, huge pages, ENIs, EFA, RDMA, volume attach slots",
        summary="The nodes that {name} could use are short of a resource other than CPU, memory or GPUs.",
        checks=(commands.EVENTS, commands.NODE_USE),
        fix="Check the name and amount of the resource that {name} requests. If they are right, ask the "
        "platform team for nodes that offer more of it.",
        advice="Check the request for the resource that the scheduler names, or add nodes that offer it.",
        patterns=(
            *refuses(
                Stage.OTHER_RESOURCE,
                "too many pods",
                "maxpods exceeded",
                "pod number exceeded",
                "nodepodnumberexceeded",
            ),
            *refuses(
                Stage.OTHER_RESOURCE,
                r"insufficient ([^ ,]*[./-][a-z0-9]|pods|storage|[a-z]+[.,]?$|[a-z]+ \(\d)",
                strength=Strength.GENERIC,
                unless="insufficient (resources?|quota|capacity)([ .,]|$)",
            ),
            *refuses(Stage.OTHER_RESOURCE, "enough resources: ", strength=Strength.GENERIC),
            *refuses(
                Stage.VOLUME_LIMITS, "max volume count", "max[a-z]*volumecount", "would exceed volume limit"
            ),
            *says(*_KUBELET, strength=Strength.GENERIC, stage=Stage.OTHER_RESOURCE),
            *reasons("volumeattachmentlimitexceeded"),
            *reasons("outof(pods|ephemeral-storage|hugepages.*|.+/.+)", strength=Strength.GENERIC),
        ),
    ),
    FailureClass(
        id="device_claim_unallocatable",
        category="capacity",
        owner="platform",
        colour="#00a848",
        traits=replace(
            USUAL,
            shows_own_pool=False,
            new_node_helps=False,
            lacks_room=True,
            rests_on=("nodes", "gpu_holders"),
        ),
        description="A DRA resource claim cannot be allocated",
        summary="A resource claim of {name} cannot be allocated on any node.",
        checks=("kubectl get resourceclaims -n {namespace}", "kubectl get deviceclasses,resourceslices"),
        fix="Check the device class and selectors in the claims of {name}. If they are right, ask the "
        "platform team whether the DRA driver publishes free devices of that class.",
        advice="Check the claim's device class and selectors, and that the DRA driver publishes devices.",
        patterns=(
            *says("cannot allocate all claims", stage=Stage.DEVICES),
            *refuses(
                Stage.DEVICES,
                "resource ?claim",
                "device ?class",
                "resource ?class",
                "cannot fit resource",
                "waiting for resource driver",
                '"dynamicresources"',
                "(trying to allocate|stop allocating) devices",
                "device binding (timeout|failed)",
                "dynamic resource( allocation)? requirements",
                "allocating dynamic resources",
            ),
            *reasons("failedresourceclaimcreation"),
        ),
    ),
    FailureClass(
        id="node_unavailable",
        category="capacity",
        owner="platform",
        colour="#246c60",
        traits=replace(
            USUAL, ends_by_waiting=False, is_checkable=True, new_node_helps=False, is_routine_on_nodes=True
        ),
        description="Nodes are cordoned, or carry a lifecycle taint (not-ready, unreachable, pressure, "
        "uninitialized, being deleted)",
        summary="The nodes that could run {name} are cordoned, not ready or on their way out.",
        checks=("kubectl get nodes", commands.NODE_TAINTS),
        fix="Ask the platform team why the nodes are out of service, and to repair, replace or uncordon "
        "them. Do not make {name} tolerate these taints.",
        advice="Repair, replace or uncordon the nodes; do not tolerate lifecycle taints.",
        patterns=(
            *refuses(
                Stage.UNAVAILABLE,
                rf"taint \{{ ?(?i:{LIFECYCLE_TAINT}) ?[:}}=]",
                "were unschedulable",
                "were not ready",
                "were out of disk",
                "had (disk|memory|pid) pressure",
                "had unavailable network",
                "had unknown conditions",
                "nodeunschedulable",
                "nodenotready",
                "nodeoutofdisk",
                "nodenetworkunavailable",
                "nodeunknowncondition",
                "nodeunder(disk|memory|pid)pressure",
                "checknode(condition|unschedulable|(disk|memory|pid)pressure)",
            ),
            *says("nodenotschedulable", "cluster has no ready nodes"),
            *reasons("(kerneldeadlock|needstriage)=true/.*", "cwnodecordoned"),
        ),
    ),
    FailureClass(
        id="no_nodes",
        category="capacity",
        owner="platform",
        colour="#c060b4",
        traits=replace(USUAL, ends_by_waiting=False, shows_own_pool=False, rests_on=("nodes", "pools")),
        description="The cluster, or the only pool that the pod may use, has no nodes",
        summary="The cluster has no nodes to run {name} on.",
        checks=("kubectl get nodes",),
        fix="Ask the platform team to add a node pool, or to find out why its machines do not register.",
        advice="Scale up the empty pool or add one, or find out why its machines do not register.",
        patterns=says("no nodes available to schedule pods", "[^0-9]0/0 nodes are", "cluster has no nodes"),
    ),
)
