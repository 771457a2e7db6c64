"""cluster-autoscaler's status ConfigMap: YAML on EKS, the older text form on AKS."""

from collections.abc import Sequence

from whypending.simulate.world.cluster import Scene, World
from whypending.simulate.world.nodes import Node, Nodes
from whypending.simulate.world.pools import AutoscaledPools, Pool
from whypending.simulate.world.resources import Resource, Singletons
from whypending.simulate.world.times import stamp

_NAME = "cluster-autoscaler-status"


def status_map(world: World) -> Resource:
    singletons = world.registry(Singletons)
    if _NAME not in singletons:
        resource = Resource(Scene(world, "cluster", _NAME), "ConfigMap", _NAME, "kube-system")
        resource.metadata["creationTimestamp"] = stamp(world.start)
        singletons[_NAME] = resource
    return singletons[_NAME]


def publish_status(world: World) -> None:
    if not world.cloud.publishes_status:
        return
    resource = status_map(world)
    resource.metadata["annotations"] = {"cluster-autoscaler.kubernetes.io/last-updated": _go_time(world.now)}
    resource.put(data={"status": _text(world) if world.cloud.name == "aks" else _yaml(world)})


def _go_time(at: float) -> str:
    return stamp(at).replace("T", " ").replace("Z", " +0000 UTC")


def _started(nodes: Sequence[Node]) -> int:
    # A GPU node counts as started only once it advertises its GPUs.
    return sum(bool(node.row.gpus_ready_at if node.row.gpus else node.row.ready_at) for node in nodes)


def _cluster_state(world: World) -> str:
    return (
        "InProgress"
        if any(pool.state == "InProgress" for pool in world.registry(AutoscaledPools).values())
        else "NoActivity"
    )


def _yaml(world: World) -> str:
    def section(nodes: Sequence[Node], pools: Sequence[Pool], sizes: str, state: str, since: float) -> str:
        ready = _started(nodes)
        return (
            "  health:\n    status: Healthy\n    nodeCounts:\n      registered:\n"
            f"        total: {len(nodes)}\n        ready: {ready}\n        notStarted: {len(nodes) - ready}\n"
            f"      longUnregistered: {sum(pool.long_unregistered for pool in pools)}\n"
            f"      unregistered: {sum(pool.unregistered for pool in pools)}\n{sizes}"
            f'  scaleUp:\n    status: {state}\n    lastProbeTime: "{stamp(world.now)}"\n'
            f'    lastTransitionTime: "{stamp(since)}"\n'
        )

    pools = list(world.registry(AutoscaledPools).values())
    since = max((pool.state_since for pool in pools), default=world.start)
    text = f"time: {_go_time(world.now)}\nautoscalerStatus: Running\nclusterWide:\n"
    text += (
        section(list(world.registry(Nodes).values()), pools, "", _cluster_state(world), since)
        + "nodeGroups:\n"
    )
    for pool in pools:
        sizes = f"    cloudProviderTarget: {pool.target}\n    minSize: 0\n    maxSize: {pool.max_size}\n"
        text += f"- name: {pool.group}\n" + section(pool.nodes, [pool], sizes, pool.state, pool.state_since)
        if pool.state == "Backoff":
            code, message = pool.error
            quoted = message[:500].replace("'", "''")
            text += f"    backoffInfo:\n      errorCode: {code}\n      errorMessage: '{quoted}'\n"
    return text


def _text(world: World) -> str:
    def condition(label: str, value: str, since: float) -> str:
        return (
            f"  {label:<13}{value}\n{'':15}LastProbeTime:      {_go_time(world.now)}\n"
            f"{'':15}LastTransitionTime: {_go_time(since)}\n"
        )

    def counts(nodes: Sequence[Node], long_unregistered: int) -> str:
        ready = _started(nodes)
        return (
            f"ready={ready} unready=0 (resourceUnready=0) notStarted={len(nodes) - ready} longNotStarted=0 "
            f"registered={len(nodes)} longUnregistered={long_unregistered}"
        )

    nodes, pools = list(world.registry(Nodes).values()), world.registry(AutoscaledPools).values()
    since = max((pool.state_since for pool in pools), default=world.start)
    overall = counts(nodes, sum(pool.long_unregistered for pool in pools))
    text = f"Cluster-autoscaler status at {_go_time(world.now)}:\nCluster-wide:\n"
    text += condition("Health:", f"Healthy ({overall})", world.start)
    text += condition(
        "ScaleUp:", f"{_cluster_state(world)} (ready={_started(nodes)} registered={len(nodes)})", since
    )
    text += "\nNodeGroups:\n"
    for pool in pools:
        target = f"cloudProviderTarget={pool.target}"
        health = f"{counts(pool.nodes, pool.long_unregistered)} {target} (minSize=0, maxSize={pool.max_size})"
        text += f"  Name:        {pool.group}\n" + condition("Health:", f"Healthy ({health})", world.start)
        state = f"{pool.state} (ready={_started(pool.nodes)} {target})"
        text += condition("ScaleUp:", state, pool.state_since) + "\n"
    return text
