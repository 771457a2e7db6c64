"""The pod is bound, and its container never starts."""

from whypending.simulate.stories.registry import story
from whypending.simulate.world.clouds import GPU
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.pools import Pool, pool_of
from whypending.simulate.world.templates import Template, template_for
from whypending.simulate.world.times import MINUTE, Steps
from whypending.simulate.world.workloads import placed, remove


def cannot_start(
    pool: Pool, template: Template, failure: str, reason: str, message: str, waiting: str | None = None
) -> Steps:
    """The kubelet repeats one warning event until the pod is deleted."""
    scene = pool.scene
    (pod,) = yield from placed(pool, template)
    yield scene.between(2, 6)
    pod.failure = failure
    pod.stall(waiting or "ContainerCreating", message.removeprefix("Error: ") if waiting else "")
    until = scene.repair_time(5 * MINUTE, 40 * MINUTE)
    while scene.now < until:
        pod.kubelet_event(reason, message)
        yield 5 * MINUTE
    remove([pod])


@story("ci", weight=2.5)
def image_not_found(scene: Scene) -> Steps:
    """The image's tag does not exist."""
    pool = pool_of(scene, "small")
    template = template_for(pool)
    image = f"{template.image}-rc{scene.random.randint(1, 9)}"
    (pod,) = yield from placed(pool, template.but(image=image), kind="ReplicaSet")
    pod.kubelet_event("Pulling", f'Pulling image "{image}"', warning=False)
    yield scene.between(1, 3)
    error = (
        f'rpc error: code = NotFound desc = failed to pull and unpack image "{image}": '
        f'failed to resolve reference "{image}": {image}: not found'
    )
    pod.failure = "image_pull_failed"
    pod.kubelet_event("Failed", f'Failed to pull image "{image}": {error}')
    pod.stall("ErrImagePull", error)
    yield scene.between(10, 15)
    pod.stall("ImagePullBackOff", f'Back-off pulling image "{image}"')
    until = scene.repair_time(5 * MINUTE, 40 * MINUTE)
    while scene.now < until:
        pod.kubelet_event("BackOff", f'Back-off pulling image "{image}"', warning=False)
        yield 5 * MINUTE
    remove([pod])


@story("kata", weight=0.3)
def sandbox_fails(scene: Scene) -> Steps:
    """The container runtime cannot make the pod's sandbox."""
    pool = pool_of(scene, "small")
    message = (
        "Failed to create pod sandbox: rpc error: code = Unknown desc = failed to get sandbox runtime: "
        'no runtime for "nvidia" is configured'
    )
    yield from cannot_start(pool, template_for(pool), "sandbox_failed", "FailedCreatePodSandBox", message)


@story("dense", on=("eks",), weight=0.7)
def no_pod_address(scene: Scene) -> Steps:
    """The network plugin has no address left for the pod."""
    pool = pool_of(scene, "cpu")
    message = (
        "Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "
        f'"{scene.hex(64)}": plugin type="aws-cni" name="aws-cni" failed (add): add cmd: failed to assign an '
        "IP address to container"
    )
    yield from cannot_start(pool, template_for(pool), "ip_exhausted", "FailedCreatePodSandBox", message)


@story("stage")
def secret_missing(scene: Scene) -> Steps:
    """The container refers to a Secret that does not exist."""
    pool, message = pool_of(scene, "small"), 'Error: secret "model-registry" not found'
    waiting = "CreateContainerConfigError"
    yield from cannot_start(pool, template_for(pool), "container_config_error", "Failed", message, waiting)


@story("cuda", weight=0.5)
def driver_too_old(scene: Scene) -> Steps:
    """The image needs a newer CUDA than the node's driver offers."""
    pool = pool_of(scene, "small")
    message = (
        "Error: failed to create containerd task: OCI runtime create failed: nvidia-container-cli: "
        "requirement error: unsatisfied condition: cuda>=13.0, please update your driver to a newer version, "
        "or use an earlier cuda container: unknown"
    )
    waiting = "RunContainerError"
    yield from cannot_start(pool, template_for(pool), "gpu_driver_incompatible", "Failed", message, waiting)


@story("pre", weight=0.4)
def devices_unhealthy(scene: Scene) -> Steps:
    """The kubelet has no healthy GPU to hand to a pod that is already bound."""
    pool = pool_of(scene, "small")
    (pod,) = yield from placed(pool, template_for(pool))
    yield scene.between(0.5, 2)
    pod.failure = "device_allocation_failed"
    pod.reject(
        "UnexpectedAdmissionError",
        f"Allocate failed due to no healthy devices present; cannot allocate unhealthy devices {GPU}, "
        "which is unexpected",
    )
    yield scene.repair_time(5 * MINUTE, 30 * MINUTE) - scene.now
    remove([pod])
