"""One function for each failure class, which adds a case's own names and numbers to the class's text."""

from collections.abc import Callable

from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import (
    blockers,
    capacity,
    cloud,
    containers,
    coreweave,
    disruption,
    gangs,
    network,
    nodes,
    placement,
    queueing,
    quotas,
    scaling,
    storage,
    taints,
    unexplained,
)  # fmt: skip
from whypending.explain.load.cases import Case
from whypending.explain.load.surroundings import Surroundings

Wording = Callable[[Case, Surroundings], Detail]

# For a class with no function of its own, such as a user's. Other categories quote the decisive message.
_BY_CATEGORY: dict[str, Wording] = {
    "autoscaling": scaling.refused,
    "node": nodes.faulty,
    "disruption": disruption.node_went,
    "storage": storage.unreachable,
    "startup": containers.failing,
    "runtime": containers.failing,
}
_OF_A_POOL = ("no_nodes", "node_never_joined", "node_never_ready")
BY_CLASS: dict[str, Wording] = {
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
    "device_claim_unallocatable": capacity.claim_unmet,
    "node_unavailable": nodes.unavailable,
    "no_nodes": scaling.at_zero,
    "queue_quota_wait": queueing.queued,
    "queue_misconfigured": queueing.misconfigured,
    "pods_ready_timeout": queueing.queued,
    "queue_blocked": queueing.blocked,
    "workload_deactivated": queueing.deactivated,
    "gang_incomplete": gangs.incomplete,
    "scheduling_gated": queueing.gated,
    "namespace_quota_exceeded": quotas.exceeded,
    "job_suspended": queueing.suspended,
    "scheduler_absent": unexplained.no_scheduler,
    "webhook_unavailable": queueing.webhook,
    "waiting_for_node": nodes.awaited,
    "autoscaler_max_size": scaling.at_maximum,
    "autoscaler_unavailable": scaling.unavailable,
    "expendable_priority": scaling.expendable,
    "scale_up_failed": scaling.failed,
    "scale_up_backoff": scaling.in_backoff,
    "cloud_quota_exceeded": scaling.quota,
    "cloud_stockout": scaling.stockout,
    "node_never_joined": scaling.never_joined,
    "node_never_ready": nodes.never_ready,
    "gpu_device_plugin_missing": nodes.without_gpus,
    "gpu_hardware_fault": nodes.hardware_fault,
    "device_allocation_failed": nodes.devices_refused,
    "pod_preempted": disruption.preempted,
    "pvc_unbound": storage.unbound,
    "image_pull_failed": containers.image,
    "container_config_error": containers.configuration,
    "gpu_driver_incompatible": containers.driver,
    "oom_killed": containers.out_of_memory,
    "sandbox_failed": containers.sandbox,
    "image_pull_slow": containers.slow_pull,
    "init_container_running": containers.slow_init,
    "crash_loop": containers.crashing,
    "job_failed": containers.job,
    "service_no_endpoints": network.no_endpoints,
    "unknown": unexplained.unknown,
}


def describe(case: Case, around: Surroundings) -> Detail:
    if containers.was_refused(case, around):
        return containers.refusal(case)
    entry, is_unplaced = around.entry, case.is_open and case.kind == "Pod" and not case.node
    if is_unplaced and case.needs.nominated_node and (entry.traits.is_shortage or entry.traits.lacks_room):
        return capacity.preempting(case)
    usual = _BY_CATEGORY.get(entry.category, unexplained.quoted)
    if case.kind == "NodeGroup" and case.scale_up and case.scale_up.is_implied and entry.category == "node":
        return cloud.with_evidence(cloud.machine_alone(case), case, around)
    detail = BY_CLASS.get(case.cause, usual)(case, around)
    if case.provider == "coreweave" and (entry.category == "autoscaling" or case.cause in _OF_A_POOL):
        detail = coreweave.by_its_pool(detail, case, around)
    detail = cloud.with_evidence(detail, case, around)
    is_up_to_the_pod = is_unplaced and not case.node_pool and case.named_owner != "platform"
    if is_up_to_the_pod and entry.category in ("placement", "capacity", "storage"):
        detail = blockers.with_the_others(detail, case, around)
    return queueing.given_up(detail) if case.rule == "led_to_deactivation" else detail
