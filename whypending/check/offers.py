"""What each pool offers a workload: free room, room to grow, the work ahead and its recent failures."""

from collections import defaultdict

from whypending.analytics.cluster.fit import NodeSet, union
from whypending.check import growth, mending
from whypending.check.forecasts import BEST_FIRST, PoolRoom, Verdict
from whypending.check.growth import Growth
from whypending.check.manifests import MAX_PODS, PodSet
from whypending.check.mending import Candidate
from whypending.check.room import Room
from whypending.explain.load.nodes import total

_MOST_POOLS, _MOST_WITH_NEEDS = 8, 4


def of_pools(room: Room) -> list[PoolRoom]:
    """The pools with the right kind of node (GPU or not) and no reserved taint, the best match first."""
    pod_set, by_pool = room.pod_sets[0], defaultdict[str | None, list[Candidate]](list)
    for each in mending.candidates(room, pod_set):
        _, lacks_gpus, is_reserved, _ = each.distance
        is_of_its_sort = each.has_gpus == bool(pod_set.pod.gpu_resource) or not each.needs
        if is_of_its_sort and lacks_gpus < 2 and not is_reserved:
            by_pool[each.pool].append(each)
    ready = [pool for pool, alike in by_pool.items() if not alike[0].needs]
    others = [pool for pool, alike in by_pool.items() if alike[0].needs][:_MOST_WITH_NEEDS]
    found = [_offer(room, pool, by_pool[pool]) for pool in (*ready, *others)]
    return sorted(
        found, key=lambda each: (bool(each.needs), BEST_FIRST.index(each.verdict) * (not each.needs))
    )[:_MOST_POOLS]


def _offer(room: Room, pool: str | None, alike: list[Candidate]) -> PoolRoom:
    cluster, nodes, pod_set = room.cluster, room.nodes, room.pod_sets[0]
    needs = [need.brief for need in alike[0].needs]
    members: NodeSet = union(it.nodes for it in alike if [need.brief for need in it.needs] == needs)
    members &= nodes.all if needs else room.selected[0]
    tolerations = pod_set.pod.tolerations
    in_reach = nodes.having("added_taints", "") | nodes.tolerated(tolerations)
    healthy, requests = members & nodes.having("health", "ok") & in_reach, _within(pod_set, alike[0])
    free_room = sum(room.machine(node).room(requests, MAX_PODS) for node in nodes.members(healthy))
    growths = [
        Growth(cluster, it, part, [pod_set]) for it in cluster.pools if it.name == pool for part in it.groups
    ]
    to_grow = [each.pods(requests) for each in growths]
    hindered = next(filter(None, (each.hindrance() for each in growths)), None)
    verdict: Verdict = "waits"
    if free_room >= pod_set.count:
        verdict = "fits"
    elif (
        not hindered
        and any(0 in it.takes or needs for it in growths)
        and _is_enough(to_grow, pod_set.count - free_room)
    ):
        verdict = "scales"
    elif not members and not hindered and any(0 not in it.takes for it in growths) and not needs:
        verdict = "unknown"
    elif not members and not _is_enough(to_grow, pod_set.count):
        verdict = "never"
    ahead = cluster.ahead(members, room.priority, [room.own], cluster.clock)
    failed = growth.failures_of(cluster, {pool, *(each.group_name for each in growths)})
    return PoolRoom(
        pool=pool,
        verdict=verdict,
        needs=needs,
        gpu_model=min(
            nodes.distinct("gpu_model", members),
            default=next((it.gpu_model for it in cluster.pools if it.name == pool), None),
        ),
        nodes=members.bit_count(),
        nodes_out_of_service=(members & ~healthy & ~nodes.having("health", "starting")).bit_count(),
        free_gpus=int(total(nodes.amounts("gpus", free=True), healthy)),
        free_room=free_room,
        room_to_grow=None if None in to_grow else sum(filter(None, to_grow)),
        pods_ahead=sum(each.pods for each in ahead),
        gpus_ahead=sum(each.pods * each.gpus for each in ahead),
        recent_failures=sum(each.failures for each in failed),
        failure_class=hindered.failure_class if hindered else next((it.failure_class for it in failed), None),
    )


def _is_enough(to_grow: list[int | None], pods: int) -> bool:
    return None in to_grow or sum(filter(None, to_grow)) >= pods


def _within(pod_set: PodSet, candidate: Candidate) -> dict[str, float]:
    """The pod's requests, with those that are too large for the candidate lowered to fit."""
    lowered = pod_set.requests | dict(need.lowered for need in candidate.needs if need.lowered)
    return {name: amount for name, amount in lowered.items() if amount}
