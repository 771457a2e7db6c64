"""Volumes that do not bind, lie in the wrong zone or do not mount."""

from whypending.simulate.stories.placement import stuck
from whypending.simulate.stories.registry import story
from whypending.simulate.stories.startup import cannot_start
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.pools import Pool, add_nodes, pool_of
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.templates import Template, template_for
from whypending.simulate.world.times import Steps
from whypending.simulate.world.workloads import submit


def _with_claim(pool: Pool, storage_class: str, phase: str) -> tuple[Template, Resource]:
    template = template_for(pool)
    claim = Resource(pool.scene, "PersistentVolumeClaim", f"data-{pool.scene.suffix()}", template.namespace)
    spec = {"storageClassName": storage_class, "accessModes": ["ReadWriteOnce"]}
    claim.put(spec=spec, status={"phase": phase})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim.name}}]
    return template.but(extra_spec={"volumes": volumes}), claim


@story("data")
def unknown_storage_class(scene: Scene) -> Steps:
    """The pod's claim names a storage class that does not exist."""
    pool = pool_of(scene, "small")
    yield from add_nodes(pool)
    template, claim = _with_claim(pool, "fast-ssd", "Pending")
    message = 'storageclass.storage.k8s.io "fast-ssd" not found'
    claim.event("persistentvolume-controller", "ProvisioningFailed", message, warning=True)
    pods = yield from submit(scene, template)
    pods[0].precondition = "pod has unbound immediate PersistentVolumeClaims"
    yield from stuck(pool, pods, "pvc_unbound")
    claim.delete()


@story("ckpt", on=("gke", "aks", "eks"), weight=0.5)
def volume_in_another_zone(scene: Scene) -> Steps:
    """The pod's disk is in a zone where its pool has no node."""
    pool = pool_of(scene, "small")
    yield from add_nodes(pool)
    template, claim = _with_claim(pool, scene.cloud.storage_classes[0], "Bound")
    pods = yield from submit(scene, template, kind="StatefulSet")
    pods[0].refusal = "node(s) had volume node affinity conflict"
    if not scene.cloud.names_taints:
        pods[0].refusal = "node(s) didn't match PersistentVolume's node affinity"
    yield from stuck(pool, pods, "volume_zone_conflict")
    claim.delete()


@story("fs", weight=0.6)
def mount_fails(scene: Scene) -> Steps:
    """The claim is bound, and its volume does not mount."""
    pool = pool_of(scene, "small")
    template, claim = _with_claim(pool, scene.cloud.storage_classes[0], "Bound")
    message = (
        f'MountVolume.MountDevice failed for volume "pvc-{claim.uid}" : '
        "rpc error: code = DeadlineExceeded desc = context deadline exceeded"
    )
    yield from cannot_start(pool, template, "volume_mount_failed", "FailedMount", message)
    claim.delete()
