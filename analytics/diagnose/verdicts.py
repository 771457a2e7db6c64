"""Rules that check a scheduler's verdict against the nodes and pools.

The scheduler reports only the first filter that each node failed, so a reason may be about nodes that the pod
could never use anyway.
"""

from typing import NamedTuple

from whypending.analytics.cluster.counts import NodeCounts
from whypending.analytics.diagnose.rules import Rule, a_few, first_answer
from whypending.model import packed
from whypending.model.catalogue import Catalogue

_GPUS_OR_TAINT = (
    "Nodes that have no GPUs are reported in the same words. If the GPU nodes are the tainted ones, "
    "the cause is a missing toleration: ask the platform team for their taints."
)
_LABELS_OR_TAINT = (
    "The scheduler tests taints before labels. If the tainted nodes have the labels that the pod selects, "
    "the cause is a missing toleration, and if not, it is the selector."
)
_COMMONER = "Some node has the GPUs free and lacks this. Freeing GPUs may help on the others."
_NOT_SAID = "The scheduler does not say this. It follows from the nodes and pods that are on record."
_UNLISTED_POOLS = "An autoscaler is at work here, and its pools are not all on record."
_UNTESTED_NODES = (
    "A node that is out of service is not tested against the pod. If the pod could not use it, the cause is "
    "one of the message's other reasons."
)


class Verdict(NamedTuple):
    # The message's leading class, and all its classes.
    said: str
    classes: tuple[str, ...] = ()
    # How many nodes the message counts: in all, as not selected, and as short of GPUs.
    nodes_total: int = 0
    said_unselected: int = 0
    said_short: int = 0
    # The class of a CPU or memory shortage, if the message reports that on more nodes than it does GPUs.
    commoner_shortage: str | None = None
    # The message mentions a taint that could be on nodes meant for this pod, and one that could be a GPU
    # taint.
    has_open_taint: bool = False
    may_have_gpu_taint: bool = False
    # The pod. One that asks for a slice of a GPU `wants_gpus`, and has 0 `gpus`.
    gpus: int = 0
    wants_gpus: bool = False
    cpu: float | None = None
    memory: int | None = None
    resources: str | None = None
    tolerates_nothing: bool | None = False
    affinity_is_known: bool = True
    tolerations_are_known: bool = True
    # Empty if the pod's spec is not on record, or if the class cannot be checked against nodes.
    nodes: NodeCounts = NodeCounts()


class Reading(NamedTuple):
    failure_class: str
    # The nodes or pools on record confirm the class.
    confirmed: bool = True
    node_pool: str | None = None
    doubts: str | None = None
    named_owner: str | None = None


def message_alone(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The pod's spec, or more than a tenth of the nodes, is not on record, so the message cannot be checked.

    The cause is the last filter that any node reached.
    """
    nodes = verdict.nodes
    has_every_node = nodes.on_record > 0 and nodes.on_record * 10 >= verdict.nodes_total * 9
    # `kubectl describe` prints no affinity, so the scheduler may have ruled out more nodes than we can.
    has_hidden_affinity = not verdict.affinity_is_known and verdict.said_unselected > nodes.unselected
    can_check = has_every_node and verdict.tolerations_are_known and not has_hidden_affinity
    return None if can_check else _without_the_nodes(verdict)


def node_is_starting(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """A node that the pod could use is starting: `waiting_for_node`."""
    return Reading("waiting_for_node") if verdict.nodes.starting else None


def node_hides_its_gpus(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """A node that the pod could use is Ready and advertises none of its GPUs: `gpu_device_plugin_missing`."""
    if verdict.nodes.no_gpus and verdict.wants_gpus:
        return Reading("gpu_device_plugin_missing", node_pool=verdict.nodes.broken_pool)
    return None


def node_never_got_ready(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """A node that the pod could use missed its deadline to become Ready: `node_never_ready`."""
    nodes = verdict.nodes
    return Reading("node_never_ready", node_pool=nodes.broken_pool) if nodes.never_ready else None


def larger_than_every_node(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The pod requests more CPU, memory or another resource than any usable node has in total.

    The cause is that shortage, and its owner is the workload.
    """
    others = packed.amounts(verdict.resources)
    sizes = [
        ("insufficient_cpu", verdict.cpu, verdict.nodes.most_cpu),
        ("insufficient_memory", verdict.memory, verdict.nodes.most_memory),
        *(("insufficient_other", others.get(name), most) for name, most in verdict.nodes.most_other),
    ]
    short = (name for name, asked, most in sizes if 0 < most < (asked or 0))
    return next((Reading(name, named_owner="workload") for name in short if name in verdict.classes), None)


def node_has_lost_a_gpu(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The pod would fit a node if all that node's installed GPUs were allocatable: `gpu_hardware_fault`."""
    if not verdict.nodes.degraded or verdict.nodes.roomy or "insufficient_gpu" not in verdict.classes:
        return None
    doubt = catalogue.classes["gpu_hardware_fault"].doubt
    return Reading("gpu_hardware_fault", node_pool=verdict.nodes.broken_pool, doubts=doubt)


def gpus_are_free(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The message blames GPUs, but a usable node has enough free.

    The cause is the other shortage that the message names.
    """
    if not (_counts_gpus_like_the_scheduler(verdict) and verdict.nodes.roomy):
        return None
    shortages = catalogue.where(lambda traits: traits.is_shortage)
    others = (name for name in shortages if name in verdict.classes and name != "insufficient_gpu")
    return next(map(Reading, others), _as_said(verdict))


def gpus_are_scattered(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The usable nodes have enough free GPUs between them, but no single node does: `gpu_fragmented`."""
    is_scattered = _counts_gpus_like_the_scheduler(verdict) and verdict.nodes.free_gpus >= verdict.gpus
    return Reading("gpu_fragmented") if is_scattered else None


def usable_nodes_are_full(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """Some usable node is in service, so the cause is what the message says.

    A shortage counts as confirmed.
    """
    if not (verdict.nodes.ok or verdict.nodes.no_gpus):
        return None
    return Reading(verdict.said) if catalogue.traits(verdict.said).is_shortage else _as_said(verdict)


def usable_nodes_are_out_of_service(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """All the nodes that the pod could use are cordoned or not Ready: `node_unavailable`.

    The owner is the provider if the cloud cordoned them.
    """
    nodes = verdict.nodes
    owner = "provider" if nodes.cordoned_by_cloud == nodes.eligible else None
    return Reading("node_unavailable", named_owner=owner) if nodes.eligible else None


def nodes_were_tainted_in_service(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The pod could use some nodes until a taint was added to them: `untolerated_taint`, owned by the
    platform."""
    return Reading("untolerated_taint", named_owner="platform") if verdict.nodes.taken_away else None


def pool_is_at_zero(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The pod can use no existing node, and fits a pool that has no nodes now: `no_nodes`."""
    pool = next((pool for pool in verdict.nodes.empty_pools if pool.fits), None)
    return pool and Reading(
        "no_nodes",
        node_pool=pool.name,
        doubts=f"Pool {pool.name} has no nodes, and is judged by what it last had or declared.",
    )


def suitable_nodes_are_tainted(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """Nodes that the pod selects, and that have its GPUs, have a taint that it does not tolerate:
    `untolerated_taint`."""
    return Reading("untolerated_taint") if verdict.nodes.tainted else None


def selected_nodes_lack_the_gpus(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """No node that the pod selects has as many GPUs of its kind as it requests: `insufficient_gpu`.

    The owner is the workload if some of those nodes have that GPU, but too few.
    """
    if not (verdict.nodes.selected and verdict.wants_gpus):
        return None
    return Reading("insufficient_gpu", named_owner="workload" if verdict.nodes.too_small else None)


def selected_pool_is_at_zero(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The pod selects no existing node, but does select an empty pool: `untolerated_taint` if that pool
    has a taint that the pod does not tolerate, and else `no_nodes`."""
    selected = [pool for pool in verdict.nodes.empty_pools if pool.selected]
    if verdict.nodes.selected or not selected:
        return None
    pool = min(selected, key=lambda pool: len(pool.untolerated))
    if pool.untolerated:
        doubt = f"Pool {pool.name} has no nodes. Its taints were last {', '.join(pool.untolerated)}."
        return Reading("untolerated_taint", node_pool=pool.name, doubts=doubt)
    doubt = f"Pool {pool.name} has no nodes, and whether the pod would fit a new one is not on record."
    return Reading("no_nodes", node_pool=pool.name, doubts=doubt)


def nothing_is_selected(verdict: Verdict, catalogue: Catalogue) -> Reading | None:
    """The pod's selector matches no node: `node_affinity_mismatch`, marked as doubtful if an empty pool
    might match."""
    if verdict.nodes.selected:
        return _as_said(verdict)
    names = [pool.name for pool in verdict.nodes.empty_pools if pool.selected is None]
    doubt = f"Pools with no nodes may match, as not all their labels are on record: {a_few(names)}."
    unlisted = _UNLISTED_POOLS if verdict.nodes.may_lack_pools else None
    return Reading("node_affinity_mismatch", doubts=doubt if names else unlisted)


RULES: tuple[Rule[Verdict, Reading], ...] = (
    message_alone,
    node_is_starting,
    node_hides_its_gpus,
    node_never_got_ready,
    larger_than_every_node,
    node_has_lost_a_gpu,
    gpus_are_free,
    gpus_are_scattered,
    usable_nodes_are_full,
    usable_nodes_are_out_of_service,
    nodes_were_tainted_in_service,
    pool_is_at_zero,
    suitable_nodes_are_tainted,
    selected_nodes_lack_the_gpus,
    selected_pool_is_at_zero,
    nothing_is_selected,
)


def read(verdict: Verdict, catalogue: Catalogue) -> tuple[Reading, str | None]:
    reading, rule = first_answer(RULES, verdict, catalogue)
    reading = reading or _as_said(verdict)
    is_ours = reading.failure_class != verdict.said and reading.doubts is None
    return reading._replace(doubts=_NOT_SAID) if is_ours else reading, rule


def _without_the_nodes(verdict: Verdict) -> Reading:
    nodes = verdict.nodes
    if verdict.said == "insufficient_gpu" and verdict.commoner_shortage:
        return Reading(verdict.commoner_shortage, confirmed=False, doubts=_COMMONER)
    if nodes.degraded and not nodes.roomy and _counts_gpus_like_the_scheduler(verdict):
        # Every node that the message calls short of GPUs is on record.
        return Reading("gpu_hardware_fault", False, nodes.broken_pool)
    if verdict.said == "node_affinity_mismatch" and verdict.has_open_taint:
        lacks_gpu_toleration = verdict.wants_gpus and verdict.tolerates_nothing and verdict.may_have_gpu_taint
        is_taint = nodes.tainted if nodes.on_record else lacks_gpu_toleration
        return Reading("untolerated_taint" if is_taint else verdict.said, False, doubts=_LABELS_OR_TAINT)
    return _as_said(verdict)


def _as_said(verdict: Verdict) -> Reading:
    others = [name for name in verdict.classes if name != "node_unavailable"]
    if verdict.said == "node_unavailable" and others:
        nodes = verdict.nodes
        if nodes.bystanders and not nodes.never_ready and nodes.eligible == nodes.ok:
            return Reading(others[0], confirmed=False)
        return Reading(verdict.said, confirmed=False, doubts=_UNTESTED_NODES)
    # A node with no GPUs at all also reports "Insufficient gpu", so the tainted nodes may be the real GPU
    # nodes.
    is_ambiguous = verdict.said == "insufficient_gpu" and "untolerated_taint" in verdict.classes
    return Reading(verdict.said, confirmed=False, doubts=_GPUS_OR_TAINT if is_ambiguous else None)


def _counts_gpus_like_the_scheduler(verdict: Verdict) -> bool:
    """Whether we count at least as many nodes short of GPUs as the message does.

    If not, pods that are not on record hold GPUs, and our count of free GPUs is wrong.
    """
    blames_gpus = verdict.gpus > 0 and "insufficient_gpu" in verdict.classes
    return blames_gpus and verdict.nodes.ok > 0 and verdict.nodes.short >= verdict.said_short
