"""The kinds that are watched and read. A new line here is all that a kind with conditions needs."""

from typing import NamedTuple

from whypending.model.records import AUTOSCALER_STATUS, COREWEAVE_POOL, KARPENTER_POOL

AUTOSCALER_CONFIG_MAP = "cluster-autoscaler-status"


class Kind(NamedTuple):
    """A resource of the API server. Its version is discovered."""

    # How records, heartbeats and listings spell it.
    name: str
    kind: str
    # Empty for the core group.
    group: str
    plural: str
    namespaced: bool = True
    opt_in: bool = False
    # Set where only the object of this name is wanted.
    object_name: str | None = None


KINDS: tuple[Kind, ...] = (
    Kind("Event", "Event", "", "events"),
    Kind("Pod", "Pod", "", "pods"),
    Kind("Node", "Node", "", "nodes", namespaced=False),
    Kind(AUTOSCALER_STATUS, "ConfigMap", "", "configmaps", object_name=AUTOSCALER_CONFIG_MAP),
    Kind("Job", "Job", "batch", "jobs"),
    Kind("JobSet", "JobSet", "jobset.x-k8s.io", "jobsets"),
    Kind("MPIJob", "MPIJob", "kubeflow.org", "mpijobs"),
    Kind("RayCluster", "RayCluster", "ray.io", "rayclusters"),
    Kind("Workload", "Workload", "kueue.x-k8s.io", "workloads"),
    Kind("LocalQueue", "LocalQueue", "kueue.x-k8s.io", "localqueues"),
    Kind("ClusterQueue", "ClusterQueue", "kueue.x-k8s.io", "clusterqueues", namespaced=False),
    Kind("ProvisioningRequest", "ProvisioningRequest", "autoscaling.x-k8s.io", "provisioningrequests"),
    Kind("NodeClaim", "NodeClaim", "karpenter.sh", "nodeclaims", namespaced=False),
    Kind(KARPENTER_POOL, "NodePool", "karpenter.sh", "nodepools", namespaced=False),
    Kind(COREWEAVE_POOL, "NodePool", "compute.coreweave.com", "nodepools", namespaced=False),
    Kind("DaemonSet", "DaemonSet", "apps", "daemonsets"),
    Kind("PersistentVolumeClaim", "PersistentVolumeClaim", "", "persistentvolumeclaims"),
    Kind("StorageClass", "StorageClass", "storage.k8s.io", "storageclasses", namespaced=False),
    Kind("ResourceQuota", "ResourceQuota", "", "resourcequotas"),
    Kind("Namespace", "Namespace", "", "namespaces", namespaced=False),
    Kind("Service", "Service", "", "services", opt_in=True),
    Kind("EndpointSlice", "EndpointSlice", "discovery.k8s.io", "endpointslices", opt_in=True),
)

BY_NAME: dict[str, Kind] = {kind.name: kind for kind in KINDS}

_BY_GROUP = {(kind.kind, kind.group): kind for kind in KINDS} | {("Event", "events.k8s.io"): BY_NAME["Event"]}
_BY_KIND = {kind.kind: kind for kind in reversed(KINDS)}


def find_kind(kind: str, api_version: str | None) -> Kind | None:
    """The watched kind of an object, if any. Without an `apiVersion`, the first of that name."""
    if not api_version:
        return _BY_KIND.get(kind)
    return _BY_GROUP.get((kind, api_version.rpartition("/")[0]))
