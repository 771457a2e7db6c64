"""Says what an answer had to do without, and which command would supply it."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.explain.advice.cases import Case
from whypending.explain.wording import listed
from whypending.model.catalogue.doubts import DOUBTS
from whypending.model.records import AUTOSCALER_STATUS, COREWEAVE_POOL
from whypending.sql.client import Reader

# A watch's coverage trails the clock by a heartbeat or two.
_LAG = timedelta(minutes=5)
_GPUS_OR_TAINT = (
    "Nodes that have no GPUs are reported in the same words. If the GPU nodes are the tainted ones, "
    "the cause is a missing toleration: ask the platform team for their taints."
)
_UNTESTED_GROUP = (
    "The autoscaler did not test the pod against groups that are at their maximum or in backoff. If the pod "
    "is meant for one of those, that is the cause."
)


class _Source(NamedTuple):
    noun: str
    # kubectl's word, for kinds that every cluster has.
    resource: str | None
    classes: str


_SOURCES = {
    "Node": _Source(
        "the Nodes",
        "nodes",
        "untolerated_taint node_affinity_mismatch topology_spread no_matching_node_group insufficient_gpu "
        "insufficient_cpu insufficient_memory insufficient_other node_unavailable waiting_for_node "
        "node_never_joined node_never_ready gpu_device_plugin_missing node_shutdown node_lost",
    ),
    AUTOSCALER_STATUS: _Source(
        "the autoscaler's status", None, "scale_up_backoff autoscaler_max_size node_never_joined"
    ),
    "DaemonSet": _Source("the DaemonSets", "daemonsets", "gpu_device_plugin_missing"),
    "PersistentVolumeClaim": _Source("the volume claims", "pvc", "pvc_unbound volume_zone_conflict"),
    "StorageClass": _Source("the storage classes", "storageclasses", "pvc_unbound"),
    "ResourceQuota": _Source("the resource quotas", "resourcequotas", "namespace_quota_exceeded"),
    "ClusterQueue": _Source("the ClusterQueues", None, "queue_quota_wait queue_misconfigured"),
    "Service": _Source("the Services", "services", "service_no_endpoints"),
    "Pod": _Source("the Pods", "pods", "service_no_endpoints"),
}


class Gaps(NamedTuple):
    limits: list[str]
    # The one command whose output would settle the question, if the subject's own record is thin.
    settle: str | None


def doubts(case: Case) -> list[str]:
    """What else may be true of a cause that is inferred."""
    found = [doubt for words, doubt in DOUBTS.items() if re.search(words, case.message, re.IGNORECASE)]
    was_skipped = {"autoscaler_max_size", "scale_up_backoff"} & set(case.contributing)
    if was_skipped and case.cause in ("untolerated_taint", "node_affinity_mismatch"):
        found.append(_UNTESTED_GROUP)
    return found


class Coverage:
    """Until when each kind was looked at."""

    def __init__(self, reader: Reader) -> None:
        self._until: dict[str, dict[str, datetime]] = defaultdict(dict)
        sql = "SELECT cluster, kind, max(ended_at) FROM work.coverage WHERE kind IS NOT NULL GROUP BY ALL"
        for cluster, kind, until in reader.query(sql).rows:
            self._until[cluster][kind] = until

    def gaps(self, case: Case) -> Gaps:
        needed = [kind for kind, source in _SOURCES.items() if case.cause in source.classes.split()]
        scales_otherwise = self._has(case, "NodeClaim") or (case.scale_up and case.scale_up.claim)
        if AUTOSCALER_STATUS in needed and (scales_otherwise or self._has(case, COREWEAVE_POOL)):
            needed.remove(AUTOSCALER_STATUS)
        missing = [_SOURCES[kind] for kind in needed if not self._has(case, kind)]
        nouns = [source.noun for source in missing]
        lacks_pod = case.kind == "Pod" and not case.needs.has_record
        if lacks_pod:
            nouns.insert(0, "the pod's own spec and status")
        elif case.kind == "Pod" and case.needs.affinity is None and case.cause == "node_affinity_mismatch":
            lacks_pod = True
            nouns.insert(0, "the pod's affinity")
        if not nouns:
            return Gaps([], None)
        extra = [source.resource for source in missing if source.resource]
        resources = ",".join(dict.fromkeys(["pods", "nodes", "events", *extra]))
        limits = [f"The answer is narrower without {listed(nouns, 9, 'or')} on record."]
        if (
            _SOURCES["Node"] in missing
            and case.cause == "insufficient_gpu"
            and "untolerated_taint" in case.contributing
        ):
            limits.append(_GPUS_OR_TAINT)
        settle = f"kubectl get {resources} -A -o json | whypending explain -f - --now now"
        return Gaps(limits, settle if lacks_pod or extra else None)

    def _has(self, case: Case, kind: str) -> bool:
        until = self._until[case.cluster].get(kind)
        return until is not None and (case.moment is None or until + _LAG >= case.moment)
