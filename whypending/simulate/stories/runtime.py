"""The container starts, and then fails."""

from whypending.simulate.stories.registry import story
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.pools import pool_of
from whypending.simulate.world.scheduler import bind_all
from whypending.simulate.world.templates import template_for
from whypending.simulate.world.times import MINUTE, Steps
from whypending.simulate.world.workloads import create_pods, remove, running, start


def _keeps_crashing(
    scene: Scene, failure: str, code: int, message: str = "", reason: str = "Error", probe: str = ""
) -> Steps:
    pool = pool_of(scene, "small")
    (pod,) = yield from running(pool, template_for(pool), kind="ReplicaSet")
    until = scene.repair_time(3 * MINUTE, 15 * MINUTE)
    pod.failure = failure
    while True:
        if probe:
            pod.kubelet_event("Unhealthy", f"Liveness probe failed: {probe}")
            pod.kubelet_event(
                "Killing", "Container main failed liveness probe, will be restarted", warning=False
            )
        yield pod.crash(code, reason, message)
        if scene.now >= until:
            break
        pod.start(ready=False)
        yield scene.between(MINUTE, 4 * MINUTE)
    remove([pod])


@story("gen", weight=2)
def cuda_out_of_memory(scene: Scene) -> Steps:
    """The model does not fit in the GPU's memory."""
    message = (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.50 GiB. "
        "GPU 0 has a total capacity of 22.05 GiB of which 1.12 GiB is free."
    )
    yield from _keeps_crashing(scene, "cuda_oom", 1, message)


@story("feat")
def memory_limit_passed(scene: Scene) -> Steps:
    """The container is killed at its memory limit."""
    yield from _keeps_crashing(scene, "oom_killed", 137, reason="OOMKilled")


@story("load", weight=0.4)
def shared_memory_too_small(scene: Scene) -> Steps:
    """Data loader workers run out of `/dev/shm`."""
    message = (
        "ERROR: Unexpected bus error encountered in worker. "
        "This might be caused by insufficient shared memory (shm)."
    )
    yield from _keeps_crashing(scene, "shm_exhausted", 1, message)


@story("ddp")
def nccl_timeout(scene: Scene) -> Steps:
    """A collective operation times out."""
    message = (
        "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=4182, OpType=ALLREDUCE, "
        "NumelIn=1048576, NumelOut=1048576, Timeout(ms)=600000) ran for 600012 milliseconds "
        "before timing out."
    )
    yield from _keeps_crashing(scene, "nccl_error", 134, message)


@story("web", weight=0.5)
def liveness_probe_fails(scene: Scene) -> Steps:
    """A liveness probe keeps restarting the container."""
    yield from _keeps_crashing(scene, "probe_failed", 143, probe="HTTP probe failed with statuscode: 503")


@story("beta")
def crash_loop(scene: Scene) -> Steps:
    """The container keeps exiting, with no termination message."""
    yield from _keeps_crashing(scene, "crash_loop", 1)


@story("run", weight=1.5)
def backoff_limit_reached(scene: Scene) -> Steps:
    """A Job on a spot node fails three times by its own fault."""
    pool = pool_of(scene, "small", spot=scene.cloud.name != "coreweave")
    pods = yield from running(pool, template_for(pool))
    job = pods[0].owner
    for pause in (10, 20):
        pods[-1].exit(1)
        yield pause
        pods += create_pods(scene, pods[0].template, job, 1)
        bind_all(pods[-1:], pool.nodes)
        yield from start(pods[-1:])
        yield scene.between(MINUTE, 3 * MINUTE)
    pods[-1].exit(1)
    for pod in pods:
        pod.failure = "crash_loop"
    if job:
        message = "Job has reached the specified backoff limit"
        job.set_condition("Failed", True, "BackoffLimitExceeded", message)
        job.put()
        job.event("job-controller", "BackoffLimitExceeded", message, warning=True)
        job.note_failure("job_failed")
    yield scene.repair_time(5 * MINUTE, 30 * MINUTE) - scene.now
    remove(pods)
