"""What a fleet does when nothing is wrong."""

import math

from whypending.simulate.stories.registry import story
from whypending.simulate.world.autoscaling import provision
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.demand import arrivals, week_factor
from whypending.simulate.world.kueue import JOB_KINDS, QueuedJob
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pool_specs import KARPENTER, MANAGED
from whypending.simulate.world.pools import Pool, pool_of, standing_nodes
from whypending.simulate.world.scheduler import bind_all
from whypending.simulate.world.templates import NAMESPACES, template_for
from whypending.simulate.world.times import HOUR, MINUTE, Steps
from whypending.simulate.world.workloads import controller, start, submit, work


def elastic_pool(scene: Scene, size: str = "large", *, spot: bool = False, compact: bool = False) -> Pool:
    """A pool that scales from zero: through Karpenter on EKS, through cluster-autoscaler elsewhere."""
    manager = KARPENTER if scene.cloud.name == "eks" else MANAGED
    return pool_of(scene, size, manager=manager, spot=spot, compact=compact)


def _serve(pool: Pool, per_hour: float, gpus: int) -> Steps:
    """Replicas come and go on a fixed pool that always has room."""
    scene = pool.scene
    lifetime = min(max(6 / max(per_hour, 0.01) * HOUR, 10 * MINUTE), 8 * HOUR)
    per_node = pool.machine.gpus // gpus if gpus else 24
    nodes = standing_nodes(pool, math.ceil((1.5 * per_hour * lifetime / HOUR + 1) / per_node))
    services = [controller(scene, template_for(pool, gpus, team=team), "ReplicaSet") for team in NAMESPACES]
    room = per_node * len(nodes)

    def replica() -> Steps:
        nonlocal room
        owner, template = scene.random.choice(services)
        pod = Pod(scene, template, owner)
        pod.put()
        # Now and then the scheduler's queue is a few seconds long.
        yield scene.skewed(1, 8) if scene.random.random() < 0.15 else scene.between(0.01, 0.2)
        first = scene.random.randrange(len(nodes))
        bind_all([pod], nodes[first:] + nodes[:first])
        yield from start([pod], scene.skewed(2, 25) if scene.random.random() < 0.1 else 0)
        yield lifetime * scene.between(0.3, 1.7)
        pod.delete()
        room += 1

    for at in arrivals(scene, per_hour, 0.15):
        yield at - scene.now
        if room:
            room -= 1
            scene.world.spawn(replica())


@story("serve", sort="standing")
def steady_serving(scene: Scene) -> Steps:
    """CPU and GPU replicas of five teams bind within seconds on fixed pools."""
    per_hour = scene.world.fleet.pods_per_hour
    scene.world.spawn(_serve(pool_of(scene, "cpu"), 0.35 * per_hour, 0))
    yield from _serve(pool_of(scene), 0.5 * per_hour, 2)


@story("jobs", sort="healthy", weight=0.05)
def scale_up_from_zero(scene: Scene) -> Steps:
    """A Job waits a few minutes for new nodes, which are scaled down once it is done."""
    pool = elastic_pool(scene, scene.random.choice(("small", "small", "large")))
    pods = yield from submit(scene, template_for(pool), scene.pod_count(1, 2))
    # The cloud is slower in some weeks than in others.
    pool.slowness = min(week_factor(scene, scene.now, 0.25), 1.25)
    yield from provision(pool, pods)
    yield from work(pods, scene.skewed(15, 90))


@story("big", sort="healthy", weight=0.008)
def slow_image_pull(scene: Scene) -> Steps:
    """A very large image takes minutes to pull onto a new node."""
    pool = elastic_pool(scene, "small")
    template = template_for(pool, team="llm").but(image="registry.example.com/llm-runtime:25.11-full")
    pods = yield from submit(scene, template, kind="ReplicaSet")
    yield from provision(pool, pods)
    yield from work(pods, scene.between(4 * MINUTE, 11 * MINUTE))


@story("batch", sort="healthy", weight=0.015, on=("gke", "coreweave"))
def admitted_at_once(scene: Scene) -> Steps:
    """Kueue admits a Job, JobSet or MPIJob at once, and its gang waits for new nodes."""
    pool = pool_of(scene)
    job = QueuedJob(pool, template_for(pool), scene.pod_count(2, 3), scene.random.choice(JOB_KINDS))
    yield from job.admit()
    yield from provision(pool, job.pods)
    yield from job.start(scene.skewed(30, 120))
    yield scene.skewed(20 * MINUTE, 2 * HOUR)
    job.complete()


@story("prep", sort="healthy", weight=0.004, on=("gke",))
def batch_without_requests(scene: Scene) -> Steps:
    """A Job's pods set no resource requests."""
    pool = pool_of(scene, "cpu")
    pods = yield from submit(scene, template_for(pool).but(cores=0, memory_gi=0), scene.pod_count(1, 3))
    yield from provision(pool, pods)
    yield from work(pods)
