"""The autoscaler wants nodes, and is refused by the cloud or by its own limits."""

from collections.abc import Sequence

from whypending.simulate.stories.capacity import fill
from whypending.simulate.stories.healthy import elastic_pool
from whypending.simulate.stories.placement import mistyped, stuck
from whypending.simulate.stories.registry import story
from whypending.simulate.world.autoscaling import ScaleUp, decline, notice, request, set_state
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pool_specs import KARPENTER
from whypending.simulate.world.pools import Pool, add_nodes, pool_of, publish_coreweave_pool, set_limit
from whypending.simulate.world.refusals import DENIED, NO_ADDRESSES, QUOTA, REFUSALS, STOCKOUT
from whypending.simulate.world.scheduler import bind_all, keep_waiting, turn_away
from whypending.simulate.world.templates import template_for
from whypending.simulate.world.times import HOUR, MINUTE, Steps
from whypending.simulate.world.workloads import finish, remove, start, submit, work

PUBLIC_CLOUDS = ("gke", "aks", "eks")


def refused_once(pool: Pool, pods: Sequence[Pod], cause: str, told: int | None = None) -> Steps:
    if pool.manager == KARPENTER or REFUSALS[pool.cloud.name, cause].code:
        scale_up = request(pool, pods, told=told)
        yield pool.scene.between(3, 8) if pool.manager == KARPENTER else pool.scene.between(25, 70)
    else:
        # The cloud API call itself fails, so no pod gets a TriggeredScaleUp event.
        scale_up = ScaleUp(pool, pods, len(pods))
        scale_up.ask()
    scale_up.refuse(cause)


def refused_until(
    pool: Pool, pods: Sequence[Pod], cause: str, until: float, told: int | None = None
) -> Steps:
    """Attempts fail, with a longer pause after each, until the fault is gone."""
    scene, pause = pool.scene, 5 * MINUTE
    while True:
        yield from refused_once(pool, pods, cause, told)
        yield scene.between(10, 20)
        if pool.manager != KARPENTER:
            decline(pool, pods)
        # Karpenter has no backoff, but avoids the offering for three minutes.
        yield 3 * MINUTE if pool.manager == KARPENTER else pause
        if pool.manager != KARPENTER:
            turn_away(pods)
        if scene.now >= until:
            return
        pause = min(2 * pause, 30 * MINUTE)


def _queued_at_coreweave(pool: Pool, pods: Sequence[Pod], cause: str, until: float) -> Steps:
    """The autoscaler only raises the pool's target, so the refusal shows on the NodePool alone."""
    scale_up = request(pool, pods)
    yield pool.scene.between(10, 30)
    scale_up.fail(cause)
    if cause == QUOTA:
        publish_coreweave_pool(pool, quota="Over")
        reason, message = "CWOverQuota", f"Node Pool is over quota for instance type {pool.machine.type}"
    else:
        publish_coreweave_pool(pool, capacity="NoneAvailable")
        reason, message = (
            "CWInsufficientCapacity",
            f"Insufficient capacity for instance type {pool.machine.type}",
        )
    if pool.resource:
        pool.resource.event("nodepool-controller", reason, message, warning=True)
    yield from keep_waiting(pods, until)
    remove(pods)
    scale_up.withdraw()
    publish_coreweave_pool(pool)


def _outage(pool: Pool, cause: str, count: int, told: int | None = None) -> Steps:
    scene = pool.scene
    pods = yield from submit(scene, template_for(pool), count)
    yield from notice(pool, pods)
    until = scene.repair_time(12 * MINUTE, 40 * MINUTE if pool.manager == KARPENTER else 2 * HOUR)
    if scene.cloud.name == "coreweave":
        yield from _queued_at_coreweave(pool, pods, cause, until)
        return
    yield from refused_until(pool, pods, cause, until, told)
    yield from request(pool, pods, told=told).succeed()
    yield from work(pods, scene.skewed(20, 90))


@story("train", weight=5)
def stockout(scene: Scene) -> Steps:
    """The zone has no such machines for a while."""
    yield from _outage(elastic_pool(scene), STOCKOUT, scene.pod_count(1, 2))


@story("hpc", on=("gke",), weight=2)
def compact_placement_stockout(scene: Scene) -> Steps:
    """A compact placement pool cannot get its machines.

    Only one of the pods gets a TriggeredScaleUp event.
    """
    yield from _outage(pool_of(scene, compact=True), STOCKOUT, scene.pod_count(3, 4), told=1)


@story("tune", weight=2)
def quota_exceeded(scene: Scene) -> Steps:
    """The account's quota refuses the machines. Karpenter calls that insufficient capacity."""
    yield from _outage(elastic_pool(scene), QUOTA, scene.pod_count(1, 2))


@story("infer", on=PUBLIC_CLOUDS, weight=0.7)
def subnet_full(scene: Scene) -> Steps:
    """The subnet has no address for a new node."""
    yield from _outage(elastic_pool(scene, "small"), NO_ADDRESSES, scene.pod_count(1, 2))


@story("eval", on=PUBLIC_CLOUDS, weight=0.5)
def scale_up_denied(scene: Scene) -> Steps:
    """The autoscaler lacks the permission to add machines."""
    yield from _outage(pool_of(scene, "small"), DENIED, scene.pod_count(1, 2))


@story("cfd", on=("gke",), weight=0.7)
def stockout_with_bystander(scene: Scene) -> Steps:
    """A pod with a mistyped selector gets an event about a backoff that has nothing to do with it."""
    pool = pool_of(scene)

    def bystander() -> Steps:
        pods = yield from submit(scene, mistyped(pool))
        yield from stuck(pool, pods, "node_affinity_mismatch", declined=True)

    scene.world.spawn(bystander(), after=2 * MINUTE)
    yield from _outage(pool, STOCKOUT, scene.pod_count(1, 2))


@story("exp", on=("gke",))
def backoff_beside_a_taint(scene: Scene) -> Steps:
    """The autoscaler names an untolerated GPU taint and a backoff. The pod's own group is over quota."""
    other, pool = pool_of(scene), pool_of(scene, "small")
    set_state(other, "NoActivity")
    pool.taints = []
    yield from _outage(pool, QUOTA, scene.pod_count(1, 1))


@story("flex", on=("gke",), weight=2)
def spot_stockout_with_fallback(scene: Scene) -> Steps:
    """Spot machines are out, and the compute class falls back to on-demand ones at once."""
    spot, fallback = pool_of(scene, "small", spot=True), pool_of(scene, "small")
    compute_class = {"cloud.google.com/compute-class": f"spot-first-{scene.tag}"}
    for pool in (spot, fallback):
        pool.labels |= compute_class
    pods = yield from submit(scene, template_for(spot).but(selector=compute_class), scene.pod_count(1, 2))
    yield from notice(spot, pods)
    first = request(spot, pods)
    yield scene.between(12, 20)
    first.refuse(STOCKOUT)
    yield scene.between(5, 10)
    for pod in pods:
        pod.retrying = None
    # The autoscaler's recorder allows one TriggeredScaleUp per pod in five minutes, so the second is dropped.
    yield from request(fallback, pods, told=0).succeed()
    yield from work(pods)


@story("sim", on=("gke", "aks"))
def partial_scale_up(scene: Scene) -> Steps:
    """Four nodes are asked for and two come; the zone has no more."""
    pool = pool_of(scene)
    pods = yield from submit(scene, template_for(pool), 4)
    yield from notice(pool, pods)
    scale_up = request(pool, pods)
    yield from scale_up.succeed(2)
    scale_up.refuse(STOCKOUT)
    left = scale_up.waiting
    lucky = [pod for pod in pods if pod.node]
    scene.world.spawn(start(lucky))
    turn_away(left)
    yield scene.between(10, 20)
    decline(pool, left)
    yield from keep_waiting(left, scene.repair_time(3 * MINUTE, 4 * MINUTE))
    remove(pods)


@story("old", on=("gke",), weight=0.4)
def unexplained_backoff(scene: Scene) -> Steps:
    """The pod's group is in backoff after a failure that is not on record."""
    pool = pool_of(scene, "small")
    yield from add_nodes(pool)
    holders = yield from fill(pool, template_for(pool).but(priority=0))
    set_state(pool, "Backoff")
    pods = yield from submit(scene, template_for(pool).but(priority=0))
    yield from stuck(pool, pods, "scale_up_backoff", declined=True)
    finish(holders)


@story("cap", weight=3)
def group_at_maximum(scene: Scene) -> Steps:
    """The group, or Karpenter's NodePool, is at its limit and every GPU is in use."""
    pool = elastic_pool(scene, "small")
    template = template_for(pool).but(priority=0)
    holders = yield from submit(scene, template, 2)
    yield from notice(pool, holders)
    set_limit(pool, 2)
    yield from request(pool, holders).succeed()
    yield from start(holders)
    yield scene.between(6 * MINUTE, 15 * MINUTE)
    pods = yield from submit(scene, template_for(pool).but(priority=0), 2)
    turn_away(pods, "autoscaler_max_size")
    yield scene.between(30, 40)
    if pool.manager == KARPENTER:
        message = (
            f'Failed to schedule pod, all available instance types exceed limits for nodepool: "{pool.name}"'
        )
        for pod in pods:
            pod.event(KARPENTER, "FailedScheduling", message, warning=True)
    else:
        decline(pool, pods)
    yield from keep_waiting(pods, scene.repair_time(6 * MINUTE, 90 * MINUTE))
    finish(holders)
    yield scene.between(0.1, 2)
    bind_all(pods, pool.nodes)
    yield from work(pods)
