"""Says which data an answer lacked, and which command would supply it."""

from whypending.explain.advice.details import gangs, lookalikes
from whypending.explain.load.cases import Case
from whypending.explain.load.surroundings import Surroundings
from whypending.explain.wording import listed
from whypending.model.catalogue.traits import Basis
from whypending.model.records import AUTOSCALER_STATUS, COREWEAVE_POOL

# For each basis of a class: the kind that shows it, its name in prose, and its kubectl name if every cluster
# has it.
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


def gaps(case: Case, around: Surroundings) -> tuple[list[str], str | None]:
    """The sentences for `limits`, and a command that would supply the missing data, if there is one."""
    has, bases = around.coverage.has, around.entry.traits.rests_on
    if has(case, "NodeClaim") or has(case, COREWEAVE_POOL) or (case.scale_up and case.scale_up.claim):
        bases = tuple(basis for basis in bases if basis != "autoscaler_status")
    if any(has(case, scheduler.kind) for scheduler in gangs.SCHEDULERS):
        bases = tuple(basis for basis in bases if basis != "queues")
    missing = [source for basis in bases if (source := _SOURCES.get(basis)) and not has(case, source[0])]
    own = []
    if case.kind == "Pod" and not case.needs.has_record:
        own = ["the pod's own spec and status"]
    elif case.kind == "Pod" and case.needs.affinity is None and "affinity" in bases:
        own = ["the pod's affinity"]
    nouns, extra = own + [noun for _, noun, _ in missing], [word for *_, word in missing if word]
    limits = [f"The answer is narrower without {listed(nouns, 9, 'or')} on record."] if nouns else []
    limits += filter(None, [lookalikes.of(case, around)])
    if case.cause != around.entry.id:
        limits.append(f"The rules in use have no class {case.cause}. Use the rules file that defines it.")
    if case.moment and around.number(case) is None:
        limits.append("Too many ended problems to look into each. Ask for this one by name.")
    resources = ",".join(dict.fromkeys(["pods", "nodes", "events", *extra]))
    settle = f"kubectl get {resources} -A -o json | whypending explain -f - --now now"
    # A pod that such a dump lacks has been deleted, and another dump would lack it too.
    was_dumped = not case.needs.has_record and all(has(case, kind) for kind in ("Pod", "Node"))
    return limits, settle if extra or (own and not was_dumped) else None
