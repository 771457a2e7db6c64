"""The kinds that are watched and read, and what every part of the program needs to know of each."""

from typing import NamedTuple

from whypending.model.records import (
    AUTOSCALER_STATUS,
    COREWEAVE_POOL,
    COSCHEDULING_GROUP,
    KAI_GROUP,
    KARPENTER_POOL,
    KUBERNETES_GROUP,
    PROVISIONING_REQUEST,
    VOLCANO_GROUP,
)

AUTOSCALER_CONFIG_MAP = "cluster-autoscaler-status"

_KUEUE, _DRA = "kueue.x-k8s.io", "resource.k8s.io"


class Kind(NamedTuple):
    """A resource of the API server. Its version is discovered."""

    # The name used in records, heartbeats and listings. A suffix after a dot tells apart kinds of the same
    # name.
    name: str
    # Empty for the core group.
    group: str
    plural: str
    namespaced: bool = True
    # Whether its events are stored with the object for its whole life, and not grouped by day. This decides
    # the subject under which they are stored, so changing it needs a migration.
    followed: bool = False
    # Whether its lifetime counts as waiting. If so, one that disappears is taken to have ended when last
    # seen.
    can_wait: bool = False
    is_job: bool = False
    # Watched only if the settings ask for it.
    opt_in: bool = False
    # Findings are only less detailed without it, so a watcher that may not read it logs no warning.
    optional: bool = False
    # Set where only the ConfigMap of this name is wanted.
    object_name: str | None = None

    @property
    def kind(self) -> str:
        """How the API server spells it."""
        return "ConfigMap" if self.object_name else self.name.partition(".")[0]


KINDS: tuple[Kind, ...] = (
    Kind("Event", "", "events"),
    Kind("Pod", "", "pods", can_wait=True),
    Kind("Node", "", "nodes", namespaced=False, followed=True),
    Kind(AUTOSCALER_STATUS, "", "configmaps", object_name=AUTOSCALER_CONFIG_MAP),
    Kind("Job", "batch", "jobs", followed=True, can_wait=True, is_job=True),
    Kind("JobSet", "jobset.x-k8s.io", "jobsets", followed=True, can_wait=True, is_job=True),
    Kind("MPIJob", "kubeflow.org", "mpijobs", followed=True, can_wait=True, is_job=True),
    Kind("RayCluster", "ray.io", "rayclusters"),
    Kind("Workload", _KUEUE, "workloads", followed=True, can_wait=True),
    Kind("LocalQueue", _KUEUE, "localqueues"),
    Kind("ClusterQueue", _KUEUE, "clusterqueues", namespaced=False),
    Kind("ResourceFlavor", _KUEUE, "resourceflavors", namespaced=False, optional=True),
    Kind("WorkloadPriorityClass", _KUEUE, "workloadpriorityclasses", namespaced=False, optional=True),
    Kind(VOLCANO_GROUP, "scheduling.volcano.sh", "podgroups", followed=True, can_wait=True, optional=True),
    Kind(KAI_GROUP, "scheduling.run.ai", "podgroups", followed=True, can_wait=True, optional=True),
    Kind(COSCHEDULING_GROUP, "scheduling.x-k8s.io", "podgroups", followed=True, can_wait=True, optional=True),
    Kind(KUBERNETES_GROUP, "scheduling.k8s.io", "podgroups", followed=True, can_wait=True, optional=True),
    Kind(PROVISIONING_REQUEST, "autoscaling.x-k8s.io", "provisioningrequests", followed=True),
    Kind("NodeClaim", "karpenter.sh", "nodeclaims", namespaced=False, followed=True),
    Kind(KARPENTER_POOL, "karpenter.sh", "nodepools", namespaced=False, followed=True),
    Kind(COREWEAVE_POOL, "compute.coreweave.com", "nodepools", namespaced=False, followed=True),
    Kind("ResourceClaim", _DRA, "resourceclaims", optional=True),
    Kind("ResourceClaimTemplate", _DRA, "resourceclaimtemplates", optional=True),
    Kind("ResourceSlice", _DRA, "resourceslices", namespaced=False, optional=True),
    Kind("DaemonSet", "apps", "daemonsets"),
    Kind("Deployment", "apps", "deployments", optional=True),
    Kind("StatefulSet", "apps", "statefulsets", optional=True),
    Kind("PersistentVolumeClaim", "", "persistentvolumeclaims", followed=True),
    Kind("StorageClass", "storage.k8s.io", "storageclasses", namespaced=False),
    Kind("ResourceQuota", "", "resourcequotas"),
    Kind("Namespace", "", "namespaces", namespaced=False),
    Kind("Service", "", "services", opt_in=True),
    Kind("EndpointSlice", "discovery.k8s.io", "endpointslices", opt_in=True),
)

BY_NAME: dict[str, Kind] = {kind.name: kind for kind in KINDS}

_BY_GROUP = {(kind.kind, kind.group): kind for kind in KINDS} | {("Event", "events.k8s.io"): BY_NAME["Event"]}
# Several schedulers have a PodGroup, so that kind cannot be guessed without its `apiVersion`.
_BY_KIND = {kind.kind: kind for kind in reversed(KINDS) if kind.kind != "PodGroup"}


def find_kind(kind: str, api_version: str | None) -> Kind | None:
    """The watched kind of an object, if any. Without an `apiVersion`, the first of that name."""
    if not api_version:
        return _BY_KIND.get(kind)
    return _BY_GROUP.get((kind, api_version.rpartition("/")[0]))
