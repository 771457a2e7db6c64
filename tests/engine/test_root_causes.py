"""The rules for finding a root cause, each on a small timeline whose subject is named `pod`."""

import pytest

from testbed.tables import rows
from tests.engine.stores import loaded
from tests.engine.timelines import AKS_GROUP, NO_GPU, Timeline, condition, minute

CASES = {}
AKS_NODE = {
    "labels": "kubernetes.azure.com/agentpool=gpu",
    "provider_id": f"azure:///subscriptions/s/virtualMachineScaleSets/{AKS_GROUP}/virtualMachines/0",
}
BACKOFF = "1 in backoff after failed scale-up"
SHUTDOWN = "Pod was terminated in response to imminent node shutdown."


def beside_a_bystander(reason):
    return (
        f"0/2 nodes are available: 1 node(s) {reason}, 1 node(s) didn't match Pod's node affinity/selector."
    )


def gives(cause, state="open", *, confidence="observed", watched=False):
    def register(write):
        CASES[write.__name__] = (write, watched, cause and (cause, state, confidence))
        return write

    return register


@gives("waiting_for_node")
def a_scale_up_within_its_time(t):
    t.node()
    t.trigger(t.pod())
    t.until(14)


@gives("node_never_joined", confidence="inferred")
def a_list_of_nodes_after_the_deadline(t):
    t.node()
    t.trigger(t.pod())
    t.until(16)


@gives("unknown", confidence="inferred")
def a_deadline_with_no_witness(t):
    t.trigger(t.pod())
    t.until(40)


@gives("node_never_joined", confidence="inferred")
def the_same_trigger_after_the_deadline(t):
    pod = t.pod()
    t.trigger(pod)
    t.trigger(pod, 30)
    t.until(31)


@gives("node_never_joined")
def the_autoscalers_own_timeout(t):
    t.trigger(t.pod())
    t.event(None, 15.6, "ScaleUpTimedOut", "Nodes added to group workers failed to register within 15m4s")
    t.until(17)


@gives("waiting_for_node", "ended", watched=True)
def a_node_that_joined_late(t):
    t.node()
    pod = t.pod()
    t.trigger(pod)
    t.bind(pod, t.gpu_node(at=19), 20)
    t.until(60)


@gives("untolerated_taint", confidence="inferred")
def a_new_node_that_refuses_the_pod(t):
    t.node()
    verdict = beside_a_bystander("had untolerated taint(s)")
    pod = t.pod(verdict=verdict)
    t.trigger(pod, group=AKS_GROUP)
    t.gpu_node(f"{AKS_GROUP}000000", at=4, taints="sku=gpu:NoSchedule", **AKS_NODE)
    t.event(pod, 5, "FailedScheduling", verdict)
    t.until(6)


@gives("untolerated_taint", confidence="inferred")
def a_self_managed_node_that_refuses_the_pod(t):
    t.node()
    pod = t.pod(verdict=beside_a_bystander("had untolerated taint(s)"))
    t.trigger(pod)
    t.gpu_node(at=4, taints="sku=gpu:NoSchedule")
    t.until(30)


@gives("volume_zone_conflict")
def a_later_verdict_on_more_nodes_with_none_on_record(t):
    pod = t.pod(verdict=beside_a_bystander("had volume node affinity conflict"))
    t.event(
        pod,
        0,
        "FailedScheduling",
        "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.",
    )
    t.trigger(pod)
    t.event(pod, 5, "FailedScheduling", pod.scheduled_message)
    t.until(8)


@gives("cloud_stockout")
def a_retry_of_what_failed(t):
    t.node()
    pod = t.pod()
    t.trigger(pod)
    t.stockout(1.5)
    t.refusal(pod, 2, BACKOFF)
    t.trigger(pod, 7)
    t.until(7.5)


@gives("autoscaler_max_size", confidence="inferred")
def a_refusal_long_after_a_failure(t):
    pod = t.pod(verdict=NO_GPU)
    t.trigger(pod)
    t.stockout(1.5)
    t.refusal(pod, 50, "1 max node group size reached")
    t.until(51)


@gives("cloud_stockout", "ended", watched=True)
def a_pod_that_gave_up_before_its_scale_up_failed(t):
    t.node()
    pod = t.pod()
    t.trigger(pod)
    t.change(pod, 3, deleted=True)
    t.stockout(6)
    t.until(10)


@gives("cloud_stockout", confidence="inferred")
def a_backoff_tied_to_the_pod_by_the_groups_nodes(t):
    t.running("holder", t.gpu_node(f"{AKS_GROUP}000000", **AKS_NODE), -60)
    t.stockout(-3, AKS_GROUP)
    t.refusal(t.pod(verdict=NO_GPU), 1, f"{BACKOFF}, 1 node(s) didn't match Pod's node affinity/selector")
    t.until(2)


@gives("scale_up_backoff", confidence="inferred")
def a_backoff_whose_failure_is_not_on_record(t):
    t.refusal(t.pod(), 1, BACKOFF)
    t.until(2)


@gives("untolerated_taint", confidence="inferred")
def a_group_at_its_maximum_beside_nodes_that_need_a_toleration(t):
    t.gpu_node(taints="sku=gpu:NoSchedule")
    t.refusal(
        t.pod(verdict="0/1 nodes are available: 1 node(s) had untolerated taint(s)."),
        1,
        "1 max node group size reached",
    )
    t.until(2)


@gives("no_matching_node_group", confidence="inferred")
def every_group_too_small(t):
    t.refusal(t.pod(verdict=NO_GPU, gpus=16), 1, "2 Insufficient nvidia.com/gpu")
    t.until(2)


@gives("insufficient_gpu")
def a_full_pool_that_no_autoscaler_manages(t):
    t.refusal(t.pod(verdict=NO_GPU), 1, "2 node(s) didn't match Pod's node affinity/selector")
    t.until(2)


def _half_used(t, holders):
    for name in ("a", "b"):
        node = t.gpu_node(name, gpus=8)
        if holders:
            t.running(f"on-{name}", node, -30, gpus=4)
    t.pod(gpus=8, verdict="0/2 nodes are available: 2 Insufficient nvidia.com/gpu.")
    t.until(5)


@gives("gpu_fragmented", confidence="inferred")
def enough_gpus_on_no_single_node(t):
    _half_used(t, holders=True)


@gives("insufficient_gpu")
def gpus_held_by_pods_that_are_not_on_record(t):
    _half_used(t, holders=False)


@gives("insufficient_cpu", confidence="inferred")
def free_gpus_on_a_node_with_no_cpu(t):
    t.node()
    t.gpu_node(gpus=8)
    t.pod(selector="", verdict="0/2 nodes are available: 1 Insufficient cpu, 1 Insufficient nvidia.com/gpu.")
    t.until(5)


@gives("node_unavailable", confidence="inferred")
def the_only_gpu_node_is_cordoned(t):
    t.node()
    t.gpu_node(unschedulable=True)
    t.pod(
        selector="",
        verdict="0/2 nodes are available: 1 Insufficient nvidia.com/gpu, 1 node(s) were unschedulable.",
    )
    t.until(5)


@gives("node_affinity_mismatch", confidence="inferred")
def an_affinity_behind_tainted_bystanders(t):
    t.gpu_node(taints="sku=gpu:NoSchedule")
    t.pod(
        selector="",
        affinity="tier In tpu|fpga",
        verdict="0/1 nodes are available: 1 node(s) had untolerated taint(s).",
    )
    t.until(5)


@gives("gpu_device_plugin_missing", watched=True, confidence="inferred")
def a_new_node_that_misses_its_deadline_in_silence(t):
    t.gpu_node(at=0, gpus=0)
    t.pod(at=1, verdict=NO_GPU)
    t.until(12)


@gives("waiting_for_node", watched=True, confidence="inferred")
def a_new_node_that_has_yet_to_advertise_gpus(t):
    t.gpu_node(at=0, gpus=0)
    t.pod(at=1, verdict=NO_GPU)
    t.until(4)


def _crashing(t, owner, gpus):
    fields = {"restarts": 3, "ready": False, "waiting_reason": "CrashLoopBackOff"}
    pod = t.pod(at=1, verdict=None, gpus=0, owner_kind="DaemonSet", owner_name=owner)
    t.bind(pod, t.gpu_node(at=0, gpus=gpus), 1, **fields)
    t.until(12)


@gives("gpu_device_plugin_missing", watched=True, confidence="inferred")
def the_plugins_own_crashes_on_a_node_without_gpus(t):
    _crashing(t, "nvidia-device-plugin-daemonset", gpus=0)


@gives("crash_loop", watched=True)
def another_daemons_crashes_on_such_a_node(t):
    _crashing(t, "log-shipper", gpus=0)


@gives("crash_loop", watched=True)
def a_plugins_crashes_on_a_node_that_has_its_gpus(t):
    _crashing(t, "nvidia-device-plugin-daemonset", gpus=1)


def _nominated(t, claim, at=0.1, **fields):
    t.event(t.records[0], at, "Nominated", f"Pod should schedule on: nodeclaim/{claim}")
    return t.object("NodeClaim", claim, at, labels="karpenter.sh/nodepool=gpu", **fields)


@gives("node_never_joined", confidence="inferred")
def a_new_claim_after_the_deadline(t):
    t.pod()
    t.event(t.records[0], 0.1, "Nominated", "Pod should schedule on: nodeclaim/gpu-aaaaa")
    _nominated(t, "gpu-bbbbb", 15.5, conditions=condition("Registered", "Unknown", "NodeNotFound", 15.5))
    t.until(17)


def _claim_awaiting_gpus(t):
    t.pod(verdict=NO_GPU)
    waiting = 'Resource "nvidia.com/gpu" was requested but not registered'
    _nominated(
        t,
        "gpu-aaaaa",
        node="new",
        conditions=condition("Initialized", "Unknown", "ResourceNotRegistered", 2, waiting),
    )


@gives("gpu_device_plugin_missing", confidence="inferred")
def a_claim_whose_node_registers_no_gpus(t):
    _claim_awaiting_gpus(t)
    t.node("new", 2, labels="karpenter.sh/nodepool=gpu,tier=gpu")
    t.until(25)


@gives("gpu_device_plugin_missing", confidence="inferred")
def such_a_claim_with_no_nodes_on_record(t):
    _claim_awaiting_gpus(t)
    t.until(25)


@gives("cloud_stockout", confidence="inferred")
def a_pool_that_has_queued_for_machines_since_before_the_pod(t):
    capacity = condition("Capacity", "False", "NoneAvailable", -300)
    t.object("NodePool.compute.coreweave.com", "h100", -600, conditions=capacity)
    t.pod(selector="compute.coreweave.com/node-pool=h100")
    t.until(10)


@gives("insufficient_cpu", watched=True)
def a_stale_event_after_a_newer_condition(t):
    pod = t.pod()
    t.change(pod, 2, scheduled_message="0/1 nodes are available: 1 Insufficient cpu.")
    t.event(pod, 6, "FailedScheduling", pod.scheduled_message)
    t.until(8)


@gives("scheduler_absent", confidence="inferred")
def a_pod_that_no_scheduler_speaks_of(t):
    t.pod(verdict=None, scheduler="missing")
    t.until(5)


@gives("image_pull_failed", watched=True)
def an_open_fault_after_a_longer_wait(t):
    pod = t.pod()
    stuck = {"phase": "Pending", "ready": False, "started_at": None, "waiting_reason": "ImagePullBackOff"}
    t.bind(pod, t.gpu_node(), 40, **stuck)
    t.until(41)


@gives("oom_killed")
def a_container_that_is_ready_between_its_crashes(t):
    pod = t.running(
        "pod", t.gpu_node(), exit_reason="OOMKilled", exited_at=minute(9), ready_changed_at=minute(10)
    )
    t.event(pod, 10.5, "BackOff", "Back-off restarting failed container main in pod")
    t.until(11)


@gives("crash_loop")
def a_crash_after_a_mount_that_came_right(t):
    pod = t.running("pod", t.gpu_node(), ready=False, started_at=minute(2), waiting_reason=None)
    t.event(
        pod, 1, "FailedMount", 'MountVolume.SetUp failed for volume "data" : mount failed: exit status 32'
    )
    t.event(pod, 4, "BackOff", "Back-off restarting failed container main in pod")
    t.until(5)


@gives("crash_loop")
def a_container_caught_between_a_crash_and_its_back_off(t):
    crashed = {"exit_reason": "Error", "exit_code": 1, "exited_at": minute(4), "restarts": 3}
    t.running("pod", t.gpu_node(), ready=False, **crashed)
    t.until(5)


@gives("unknown", "ended")
def a_lone_pod_that_failed_for_no_reason_on_record(t):
    failed = {"phase": "Failed", "exit_reason": "Error", "exit_code": 1, "exited_at": minute(4)}
    t.running("pod", t.gpu_node(), ready=False, **failed)
    t.until(5)


@gives("oom_killed")
def a_failure_to_start_that_an_event_explains(t):
    pod = t.running("pod", t.gpu_node(), ready=False, exit_reason="StartError", exited_at=minute(2))
    t.event(pod, 2, "Failed", "Error: OCI runtime create failed: container init was OOM-killed")
    t.until(5)


@gives("image_pull_failed")
def a_printed_pod_that_shows_its_container_and_not_its_node(t):
    pod = t.pod(verdict=None, waiting_reason="ImagePullBackOff")
    pod.created_at, pod.seen_at = None, minute(5)
    t.until(5)


@gives(None)
def a_startup_probe_that_fails_while_a_model_loads(t):
    pod = t.running("pod", t.gpu_node(), ready_changed_at=minute(6))
    t.event(pod, 3, "Unhealthy", "Startup probe failed: connection refused")
    t.until(10)


def _disrupted(t, node, reason, message):
    t.running(
        "pod",
        node,
        phase="Failed",
        ready=False,
        disruption_reason=reason,
        disruption_message=message,
        disrupted_at=minute(30),
    )
    t.until(35)


@gives("node_shutdown", "ended")
def a_shutdown_of_an_on_demand_node(t):
    _disrupted(t, t.gpu_node(), "TerminationByKubelet", SHUTDOWN)


@gives("node_drained", "ended", confidence="inferred")
def a_drain_of_a_spot_node_with_no_sign_of_reclaim(t):
    _disrupted(
        t,
        t.gpu_node(labels="karpenter.sh/capacity-type=spot"),
        "EvictionByEvictionAPI",
        "Eviction API: evicting",
    )


@gives("spot_preemption", "ended", confidence="inferred")
def a_drain_after_a_spot_interruption(t):
    node = t.gpu_node()
    t.event(node, 29, "SpotInterrupted", "Spot interruption warning was triggered")
    _disrupted(t, node, "EvictionByEvictionAPI", "Eviction API: evicting")


@gives("gpu_hardware_fault", confidence="inferred")
def a_crash_on_a_node_whose_gpu_fell_off_the_bus(t):
    node = t.gpu_node(conditions=condition("GPUFallenOffBus", "True", "GPUFallenOffBus", 20))
    t.running("pod", node, ready=False, ready_changed_at=minute(21), waiting_reason="CrashLoopBackOff")
    t.until(25)


@gives("namespace_quota_exceeded")
def a_job_whose_pods_are_refused(t):
    job = t.object("Job", "pod", namespace="ml")
    t.event(
        job, 1, "FailedCreate", 'Error creating: pods "x" is forbidden: exceeded quota: gpus, requested: 4'
    )
    t.until(20)


@gives("queue_quota_wait", confidence="inferred")
def a_suspended_job_whose_workload_is_not_on_record(t):
    t.object("Job", "pod", namespace="ml", suspended=True, queue="research", pods=1, gpus=8)
    t.until(20)


@pytest.fixture(scope="module")
def findings():
    records = []
    for name, (write, watched, _) in CASES.items():
        timeline = Timeline(name, watched)
        write(timeline)
        records += timeline.records
    with loaded(records) as analyzer:
        found = rows(
            analyzer, "SELECT cluster, root_cause, state, confidence FROM findings WHERE name = 'pod'"
        )
    return {row[0]: row[1:] for row in found}


@pytest.mark.parametrize("case", CASES)
def test_root_cause(findings, case):
    assert findings.get(case) == CASES[case][2]
