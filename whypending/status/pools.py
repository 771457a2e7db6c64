"""Each pool's GPUs: in use, free, out of service and wanted."""

from collections import Counter
from collections.abc import Iterable

from whypending.analytics.cluster.pool_fit import Size, fit_of
from whypending.present.clusters import Cluster
from whypending.present.rows import Pending
from whypending.status.figures import PoolGpus
from whypending.status.outages import Outage


def of_cluster(cluster: Cluster, outages: Iterable[Outage]) -> list[PoolGpus]:
    used, found = Counter[str](), dict[str | None, PoolGpus]()
    for tenant in cluster.nodes.tenants():
        used[tenant.node] += tenant.gpus
    out = {loss.node.node: loss.gpus for each in outages if not each.ended_at for loss in each.losses}

    def row(pool: str | None) -> PoolGpus:
        return found.setdefault(pool, PoolGpus(cluster=cluster.name, pool=pool))

    for node in cluster.nodes.nodes:
        if node.size:
            own, taken = row(node.node_pool), node.size if node.health == "locked" else used[node.node]
            own.gpu_model = own.gpu_model or node.gpu_model
            own.gpus += node.size
            own.used += min(taken, node.size)
            own.out += out.get(node.node, 0)
            if node.health == "ok" and out.get(node.node, 0) < node.size:
                own.free += max((node.gpus or 0) - taken, 0)
    for pods in cluster.rows(Pending):
        if pods.gpus:
            row(_home(cluster, pods, found)).wanted += pods.gpus * pods.pods
    for pool in cluster.pools if any(not each.gpus for each in found.values()) else ():
        if pool.name in found:
            found[pool.name].gpu_model = found[pool.name].gpu_model or pool.gpu_model
    return list(found.values())


def _home(cluster: Cluster, pods: Pending, found: dict[str | None, PoolGpus]) -> str | None:
    """The one pool in which to count the pods' demand: the largest that suits them, else one scaled to
    zero, else None."""
    wanted = cluster.nodes.wanted(pods.selector, pods.affinity, pods.tolerations, pods.gpu_resource)
    if names := [each for pool in sorted(cluster.nodes.pools(wanted)) if (each := pool or None) in found]:
        return max(names, key=lambda each: found[each].gpus)
    return next(
        (it.name for it in cluster.pools if it.groups and fit_of(pods.shape, Size(), it.templates).is_likely),
        None,
    )
