"""Batch queues, gangs and gates."""

from whypending.simulate.stories.capacity import fill
from whypending.simulate.stories.registry import story
from whypending.simulate.world.autoscaling import ScaleUp
from whypending.simulate.world.clouds import GPU
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.kueue import JOB_KINDS, QUOTA_GPUS, QueuedJob
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pools import Pool, add_nodes, pool_of
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.scheduler import bind_all, keep_waiting, turn_away
from whypending.simulate.world.templates import template_for
from whypending.simulate.world.times import HOUR, MINUTE, Steps
from whypending.simulate.world.workloads import controller, finish, remove, submit, work

WITH_KUEUE = ("gke", "coreweave")


def _job(pool: Pool, count: int, queue: str | None = None) -> QueuedJob:
    template = template_for(pool).but(priority=100)
    return QueuedJob(pool, template, count, pool.scene.random.choice(JOB_KINDS), queue)


def _run(job: QueuedJob) -> Steps:
    bind_all(job.pods, job.pool.nodes)
    yield from job.start()
    yield job.scene.skewed(15 * MINUTE, HOUR)
    job.complete()


@story("main", on=WITH_KUEUE, weight=6)
def waiting_for_quota(scene: Scene) -> Steps:
    """A Job, JobSet or MPIJob waits in Kueue, with no pods, until another gives back its quota."""
    pool = pool_of(scene)
    yield from add_nodes(pool, 3)
    holder = _job(pool, 3)
    yield from holder.admit()
    bind_all(holder.pods, pool.nodes)
    yield from holder.start()
    yield scene.between(2 * MINUTE, 20 * MINUTE)
    job = _job(pool, scene.random.randint(2, 3))
    short = holder.row.gpus + job.row.gpus - QUOTA_GPUS
    job.refuse(
        "queue_quota_wait", f"insufficient unused quota for {GPU} in flavor {pool.name}, {short} more needed"
    )
    yield scene.repair_time(10 * MINUTE, 4 * HOUR) - scene.now
    holder.complete()
    yield from job.admit()
    yield from _run(job)


@story("huge", on=WITH_KUEUE, weight=0.5)
def queue_can_never_admit(scene: Scene) -> Steps:
    """The job names a LocalQueue that does not exist, or is larger than its whole queue."""
    pool = pool_of(scene)
    if scene.random.random() < 0.5:
        job = _job(pool, 2, queue="reserach")
        job.refuse("queue_misconfigured", f"LocalQueue {job.queue} doesn't exist", "Inadmissible")
    else:
        job = _job(pool, 8)
        sizes = f"request > maximum capacity ({job.row.gpus} > {QUOTA_GPUS})"
        job.refuse("queue_misconfigured", f"insufficient quota for {GPU} in flavor {pool.name}, {sizes}")
    yield scene.repair_time(10 * MINUTE, HOUR) - scene.now
    job.delete()


@story("dws", on=("gke",))
def provisioning_request(scene: Scene) -> Steps:
    """The job holds quota while a ProvisioningRequest brings its nodes; its pods come only then."""
    pool = pool_of(scene)
    job = _job(pool, 2)
    yield scene.between(0.1, 0.5)
    job.reserve()
    job.row.root_cause = "queue_quota_wait"
    workload = job.workload
    workload.set_condition(
        "Admitted", False, "UnsatisfiedAdmissionChecks", "The workload has not all checks ready"
    )
    workload.update("status", admissionChecks=[{"name": "dws", "state": "Pending", "message": ""}])
    workload.put()
    ask = Resource(scene, "ProvisioningRequest", f"{workload.name}-dws-1", workload.namespace, owner=workload)
    ask.set_condition("Accepted", True, "Accepted")
    ask.set_condition(
        "Provisioned", False, "CapacityIsNotFound", "Capacity is not found, CA will try to find it later."
    )
    class_name = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
    ask.put(spec={"provisioningClassName": class_name, "podSets": [{"count": job.count}]})
    yield scene.repair_time(8 * MINUTE, HOUR) - scene.now
    scale_up = ScaleUp(pool, [], job.count)
    scale_up.announce()
    yield from scale_up.succeed()
    ask.set_condition("Provisioned", True, "CapacityIsProvisioned", "Capacity is found in the cluster")
    ask.put()
    workload.update("status", admissionChecks=[{"name": "dws", "state": "Ready", "message": ""}])
    yield from job.admit()
    yield from _run(job)
    ask.delete()


@story("gang", on=WITH_KUEUE)
def evicted_and_requeued(scene: Scene) -> Steps:
    """Pods outside Kueue hold the GPUs, so an admitted gang times out and is recreated every five minutes."""
    pool = pool_of(scene)
    yield from add_nodes(pool, 2)
    holders = yield from fill(pool, template_for(pool).but(priority=100))
    job = _job(pool, 2)
    until = scene.repair_time(8 * MINUTE, 25 * MINUTE)
    while scene.now < until:
        yield from job.admit()
        turn_away(job.pods, "insufficient_gpu")
        yield 5 * MINUTE
        job.time_out()
        job.row.root_cause = "insufficient_gpu"
        yield min(MINUTE << min(job.attempts - 2, 6), HOUR)
    finish(holders)
    yield from job.admit()
    yield from _run(job)


@story("slow", on=WITH_KUEUE, weight=0.4)
def pods_never_all_ready(scene: Scene) -> Steps:
    """A gang binds and never turns Ready, for no cause on record, until Kueue evicts it."""
    pool = pool_of(scene)
    yield from add_nodes(pool, 2)
    job = _job(pool, 2)
    yield from job.admit()
    bind_all(job.pods, pool.nodes)
    job.note_binding()
    yield 5 * MINUTE
    job.time_out()
    job.row.root_cause = "pods_ready_timeout"
    job.job.note_failure("pods_ready_timeout")
    yield MINUTE
    yield from job.admit()
    yield from _run(job)


@story("vc", weight=0.7)
def gang_does_not_fit(scene: Scene) -> Steps:
    """Volcano cannot place a gang of three on two nodes."""
    pool = pool_of(scene)
    yield from add_nodes(pool, 2)
    pods = yield from submit(scene, template_for(pool).but(scheduler="volcano"), 3)
    verdict = "1/3 tasks in gang unschedulable: pod group is not ready, 3 Pending, 3 minAvailable"
    turn_away(pods, "gang_incomplete", saying=verdict)
    yield from keep_waiting(pods, scene.repair_time(10 * MINUTE, HOUR), saying=verdict)
    remove(pods)


@story("misc", weight=0.6)
def unknown_scheduler(scene: Scene) -> Steps:
    """An in-house scheduler rejects a pod with a message that no pattern matches."""
    pool = pool_of(scene, "small")
    yield from add_nodes(pool)
    pods = yield from submit(scene, template_for(pool).but(scheduler="fairshare-scheduler"))
    verdict = "held by policy window 7"
    turn_away(pods, "unknown", saying=verdict)
    yield from keep_waiting(pods, scene.repair_time(5 * MINUTE, 40 * MINUTE), saying=verdict)
    remove(pods)


@story("gate", weight=0.7)
def gated(scene: Scene) -> Steps:
    """A scheduling gate holds the pod. Its time to schedule starts when the gate is lifted."""
    pool = pool_of(scene, "small")
    yield from add_nodes(pool)
    owner, template = controller(scene, template_for(pool), "Job")
    pod = Pod(scene, template, owner)
    pod.update("spec", schedulingGates=[{"name": "example.com/dataset-staged"}])
    pod.set_condition(
        "PodScheduled", False, "SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates"
    )
    pod.hold("scheduling_gated")
    pod.put()
    yield scene.repair_time(5 * MINUTE, HOUR) - scene.now
    pod.wait_started_at = scene.now
    pod.put(spec=template.spec)
    yield scene.between(0.05, 0.5)
    bind_all([pod], pool.nodes)
    yield from work([pod])
