"""Says what an answer had to do without, and which command would supply it."""

import re

from whypending.explain.advice.cases import Case
from whypending.explain.load.surroundings import Surroundings
from whypending.explain.wording import listed
from whypending.model.catalogue.doubts import DOUBTS
from whypending.model.catalogue.traits import Basis
from whypending.model.records import AUTOSCALER_STATUS, COREWEAVE_POOL

_GPUS_OR_TAINT = (
    "Nodes that have no GPUs are reported in the same words. If the GPU nodes are the tainted ones, "
    "the cause is a missing toleration: ask the platform team for their taints."
)
_UNTESTED_GROUP = (
    "The autoscaler did not test the pod against groups that are at their maximum or in backoff. If the pod "
    "is meant for one of those, that is the cause."
)
# The kind that shows each, what to call it, and kubectl's word if every cluster has the kind.
_SOURCES: dict[Basis, tuple[str, str, str | None]] = {
    "nodes": ("Node", "the Nodes", "nodes"),
    "own_node": ("Node", "the Nodes", "nodes"),
    "autoscaler_status": (AUTOSCALER_STATUS, "the autoscaler's status", None),
    "device_plugins": ("DaemonSet", "the DaemonSets", "daemonsets"),
    "volume_claims": ("PersistentVolumeClaim", "the volume claims", "pvc"),
    "storage_classes": ("StorageClass", "the storage classes", "storageclasses"),
    "resource_quotas": ("ResourceQuota", "the resource quotas", "resourcequotas"),
    "queues": ("ClusterQueue", "the ClusterQueues", None),
    "services": ("Service", "the Services", "services"),
    "namespace_pods": ("Pod", "the Pods", "pods"),
}


def doubts(case: Case) -> list[str]:
    """What else may be true of a cause that is inferred."""
    found = [doubt for words, doubt in DOUBTS.items() if re.search(words, case.message, re.IGNORECASE)]
    was_skipped = {"autoscaler_max_size", "scale_up_backoff"} & set(case.contributing)
    if was_skipped and case.cause in ("untolerated_taint", "node_affinity_mismatch"):
        found.append(_UNTESTED_GROUP)
    return found


def gaps(case: Case, around: Surroundings) -> tuple[list[str], str | None]:
    """The limits, and the one command whose output would settle the question if the record is thin."""
    has, bases = around.coverage.has, around.entry.traits.rests_on
    if has(case, "NodeClaim") or has(case, COREWEAVE_POOL) or (case.scale_up and case.scale_up.claim):
        bases = tuple(basis for basis in bases if basis != "autoscaler_status")
    missing = [source for basis in bases if (source := _SOURCES.get(basis)) and not has(case, source[0])]
    own = []
    if case.kind == "Pod" and not case.needs.has_record:
        own = ["the pod's own spec and status"]
    elif case.kind == "Pod" and case.needs.affinity is None and "affinity" in bases:
        own = ["the pod's affinity"]
    nouns, extra = own + [noun for _, noun, _ in missing], [word for *_, word in missing if word]
    limits = [f"The answer is narrower without {listed(nouns, 9, 'or')} on record."] if nouns else []
    if "nodes" in extra and case.cause == "insufficient_gpu" and "untolerated_taint" in case.contributing:
        limits.append(_GPUS_OR_TAINT)
    if case.cause != around.entry.id:
        limits.append(f"The rules in use have no class {case.cause}. Use the rules file that defines it.")
    if case.moment and around.number(case) is None:
        limits.append("Too many ended problems to look into each. Ask for this one by name.")
    resources = ",".join(dict.fromkeys(["pods", "nodes", "events", *extra]))
    settle = f"kubectl get {resources} -A -o json | whypending explain -f - --now now"
    return limits, settle if own or extra else None
