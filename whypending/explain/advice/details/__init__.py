"""This case's own names and numbers, by class: one small function each."""

from collections.abc import Callable

from whypending.explain.advice.cases import Case, Detail
from whypending.explain.advice.details import (
    capacity,
    containers,
    disruption,
    kubelet,
    network,
    nodes,
    placement,
    queueing,
    scaling,
    storage,
    taints,
    unexplained,
)
from whypending.explain.advice.details.unexplained import escalation
from whypending.explain.load.surroundings import Surroundings

__all__ = ["BY_CLASS", "describe", "escalation"]

BY_CLASS: dict[str, Callable[[Case, Surroundings], Detail]] = {
    "untolerated_taint": taints.untolerated,
    "node_affinity_mismatch": placement.unmatched_labels,
    "pod_affinity_conflict": placement.pod_affinity,
    "topology_spread": placement.spread,
    "host_port_conflict": placement.host_ports,
    "no_matching_node_group": capacity.no_group,
    "insufficient_gpu": capacity.gpus_taken,
    "gpu_fragmented": capacity.gpus_scattered,
    "insufficient_cpu": capacity.cpu_or_memory,
    "insufficient_memory": capacity.cpu_or_memory,
    "insufficient_other": capacity.other_resource,
    "node_unavailable": nodes.unavailable,
    "queue_quota_wait": queueing.queued,
    "queue_misconfigured": queueing.misconfigured,
    "pods_ready_timeout": queueing.queued,
    "gang_incomplete": queueing.gang,
    "scheduling_gated": queueing.gated,
    "namespace_quota_exceeded": queueing.namespace_quota,
    "webhook_unavailable": queueing.webhook,
    "waiting_for_node": scaling.under_way,
    "autoscaler_max_size": scaling.at_maximum,
    "scale_up_backoff": scaling.in_backoff,
    "cloud_quota_exceeded": scaling.quota,
    "cloud_stockout": scaling.stockout,
    "ip_exhausted": scaling.refused,
    "scale_up_failed": scaling.refused,
    "node_never_joined": scaling.never_joined,
    "node_never_ready": nodes.never_ready,
    "gpu_device_plugin_missing": nodes.without_gpus,
    "device_allocation_failed": nodes.faulty,
    "gpu_hardware_fault": nodes.faulty,
    "node_lost": nodes.faulty,
    "spot_preemption": disruption.node_went,
    "node_shutdown": disruption.node_went,
    "node_drained": disruption.node_went,
    "node_pressure_eviction": disruption.node_went,
    "pod_preempted": disruption.preempted,
    "pvc_unbound": storage.unbound,
    "volume_zone_conflict": storage.unreachable,
    "volume_mount_failed": storage.unreachable,
    "image_pull_failed": containers.image,
    "container_config_error": containers.configuration,
    "gpu_driver_incompatible": containers.driver,
    "oom_killed": containers.out_of_memory,
    "sandbox_failed": containers.sandbox,
    "cuda_oom": containers.failing,
    "shm_exhausted": containers.failing,
    "nccl_error": containers.failing,
    "probe_failed": containers.failing,
    "crash_loop": containers.failing,
    "job_failed": containers.job,
    "service_no_endpoints": network.no_endpoints,
    "unknown": unexplained.unknown,
}


def describe(case: Case, around: Surroundings) -> Detail:
    """A class with no function of its own, such as a user's, quotes its decisive message."""
    if kubelet.has_refused(case):
        return kubelet.refusal(case)
    return BY_CLASS.get(case.cause, unexplained.quoted)(case, around)
