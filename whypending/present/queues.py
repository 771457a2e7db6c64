"""The jobs that hold a ClusterQueue's quota, and those that wait for it."""

from whypending.model import packed
from whypending.present.clusters import Cluster
from whypending.present.rows import Object


def condition(of: Object, name: str) -> packed.Condition | None:
    return next((each for each in packed.conditions(of.conditions) if each.type == name), None)


def admitted_to(cluster: Cluster, queue: str | None) -> list[Object]:
    return [each for each in _unfinished(cluster) if each.cluster_queue == queue and each.cluster_queue]


def queued_in(cluster: Cluster, queue: str | None) -> list[Object]:
    feeders = {(it.namespace, it.name) for it in cluster.objects("LocalQueue") if it.cluster_queue == queue}
    return [it for it in _unfinished(cluster) if (it.namespace, it.queue) in feeders and not it.cluster_queue]


def _unfinished(cluster: Cluster) -> list[Object]:
    return [
        it
        for it in cluster.objects("Workload")
        if not (it.suspended or "Finished\tTrue" in (it.conditions or ""))
    ]
