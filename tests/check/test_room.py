"""Whether there is room: for one pod, for a gang, in pools at zero, and in which cluster."""

import json
from datetime import datetime
from functools import cache

import pytest
from msgspec.structs import replace

from tests.check.support import (
    GPU,
    MODEL,
    POOL,
    answer,
    checked,
    deployment,
    fleet,
    gpu_node,
    pod,
    read,
    source_of,
    template,
    workload,
)
from tests.engine.timelines import Timeline, minute
from tests.recorded.truths import TRUTHS, path_of
from whypending import api
from whypending.model.records import KARPENTER_POOL, GroupRecord

HOST = "kubernetes.io/hostname"
APART = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "own"}}}
        ]
    }
}


@pytest.fixture(scope="module")
def prod():
    return source_of(fleet())


def job(pods, *arguments, **spec):
    return workload(
        "Job", {"parallelism": pods, "completions": pods, "template": template(*arguments), **spec}
    )


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (pod(1), ("fits", None)),
        (pod(0, "system"), ("fits", None)),
        (pod(2), ("waits", "gpu_fragmented")),
        (pod(4), ("waits", "insufficient_gpu")),
        (pod(5), ("never", "insufficient_gpu")),
        (pod(1, "system"), ("never", "insufficient_gpu")),
        (pod(1, tolerations=[]), ("never", "untolerated_taint")),
        (pod(1, "h100"), ("never", "node_affinity_mismatch")),
        (pod(1, requests={"cpu": "33"}), ("never", "insufficient_cpu")),
        (pod(1, None, nodeName="a1"), ("fits", None)),
        (pod(1, None, nodeName="gone"), ("never", "node_affinity_mismatch")),
        (deployment(2, 1), ("fits", None)),
        (deployment(3, 1), ("waits", "insufficient_gpu")),
        (deployment(9, 1), ("never", "insufficient_gpu")),
        (deployment(0, 1), ("fits", None)),
        (deployment(2, 1, None, affinity=APART, labels={"app": "own"}), ("fits", None)),
        (deployment(4, 1, None, affinity=APART, labels={"app": "own"}), ("never", "pod_affinity_conflict")),
        (job(9, 1), ("waits", "insufficient_gpu")),
        (job(9, 1, completionMode="Indexed"), ("never", "insufficient_gpu")),
        (job(1, 1, suspend=True), ("never", "job_suspended")),
        (pod(1, schedulingGates=[{"name": "later"}]), ("waits", "scheduling_gated")),
        (pod(1, schedulerName="volcano"), ("unknown", "scheduler_absent")),
        (
            pod(1, tolerations=[{"key": GPU, "operator": "Exists", "value": "present"}]),
            ("never", "admission_denied"),
        ),
        (pod(1, requests={GPU: 2}), ("never", "admission_denied")),
    ],
)
def test_a_verdict_and_its_cause(prod, manifest, expected):
    assert answer(prod, manifest) == expected


def test_three_mistakes_are_named_at_once_and_mending_them_is_enough(prod):
    wrong = pod(1, None, nodeSelector={MODEL: "nvidia-t4"}, tolerations=[], requests={"memory": "200Gi"})
    forecast = checked(prod, wrong)
    classes = [each.failure_class for each in forecast.blockers]
    assert classes == ["node_affinity_mismatch", "untolerated_taint", "insufficient_memory"]
    assert f"Did you mean {MODEL}=nvidia-tesla-t4?" in forecast.fix
    assert "less than 110Gi of memory" in forecast.fix
    assert forecast.fix.endswith(
        '- key: "nvidia.com/gpu"\n  operator: Equal\n  value: "present"\n  effect: NoSchedule'
    )
    assert [(it.pool, it.verdict, len(it.needs)) for it in forecast.pools] == [
        ("t4", "fits", 3),
        ("a100", "fits", 2),
    ]
    assert forecast.usual_wait is None
    assert (
        answer(prod, pod(1, None, nodeSelector={MODEL: "nvidia-tesla-t4"}, requests={"memory": "100Gi"}))[0]
        == "fits"
    )


def test_a_wait_names_the_holders_and_the_work_ahead():
    line = fleet()
    for number in range(5):
        line.pod(
            f"sweep-{number}",
            selector=f"{POOL}=t4",
            tolerations=f"{GPU}:",
            owner_kind="Job",
            owner_name="sweep",
        )
    forecast = checked(source_of(line), pod(4))
    assert "held by ml/busy (6)" in forecast.summary
    assert "5 pods are ahead of it, of ml/sweep" in forecast.summary
    assert (forecast.pools[0].free_gpus, forecast.pools[0].pods_ahead) == (2, 5)


def test_a_workloads_own_pods_leave_it_their_room(prod):
    assert (
        answer(prod, workload("StatefulSet", {"replicas": 2, "template": template(4)}, name="busy"))[0]
        == "fits"
    )


FAULTS = {
    "node_unavailable": {"unschedulable": True},
    "untolerated_taint": {"taints": f"{GPU}=present:NoSchedule,mine=:NoSchedule"},
    "gpu_device_plugin_missing": {"gpus": 0, "resources": f"{GPU}=0"},
    "gpu_hardware_fault": {"gpus": 7, "resources": f"{GPU}=7"},
}


@pytest.fixture(scope="module")
def out_of_service():
    lines = [fleet(cause, watched=True) for cause in FAULTS]
    for line in lines:
        line.change(line.a1, 5, **FAULTS[line.cluster])
    return source_of(*lines)


@pytest.mark.parametrize("cause", FAULTS)
def test_a_pool_that_is_out_of_service_is_a_wait_and_no_mistake(out_of_service, cause):
    forecast = checked(out_of_service, pod(8, "a100"), cluster=cause)
    assert (forecast.verdict, forecast.root_cause, forecast.usual_wait) == ("waits", cause, None)
    assert "tolerations:" not in forecast.fix


def with_a_pool_at_zero(**status):
    line = fleet(watched=True)
    gone = gpu_node(line, "gke-prod-l4-0a1b2c3d-wxyz", "l4", 2)
    line.change(gone, -300, deleted=True)
    group = {"health": "Healthy", "scale_up_status": "NoActivity", "target": 0, "max_size": 3} | status
    name = "gke-prod-l4-0a1b2c3d-grp"
    line.records.append(GroupRecord(cluster="prod", uid=name, name=name, observed_at=minute(9), **group))
    return line


@cache
def source_at_zero(**status):
    return source_of(with_a_pool_at_zero(**status))


@pytest.mark.parametrize(
    ("status", "manifest", "expected"),
    [
        ({}, pod(2, "l4"), ("scales", "waiting_for_node")),
        ({}, deployment(6, 1, "l4"), ("scales", "waiting_for_node")),
        ({}, deployment(7, 1, "l4"), ("never", "autoscaler_max_size")),
        ({}, pod(4, "l4"), ("never", "insufficient_gpu")),
        ({}, pod(1, "l4", tolerations=[]), ("never", "untolerated_taint")),
        ({}, pod(1, "l4", priority=-11), ("waits", "expendable_priority")),
        ({"scale_up_status": "Backoff"}, pod(1, "l4"), ("waits", "scale_up_backoff")),
        ({"max_size": 0}, pod(1, "l4"), ("never", "autoscaler_max_size")),
    ],
)
def test_a_pool_at_zero_is_judged_by_its_last_node(status, manifest, expected):
    assert answer(source_at_zero(**status), manifest) == expected


def test_a_pool_that_has_just_failed_to_grow_is_not_promised():
    line = with_a_pool_at_zero()
    waiting = line.pod("early", 1, selector=f"{POOL}=l4", tolerations=f"{GPU}:")
    line.trigger(waiting, 2, "gke-prod-l4-0a1b2c3d-grp")
    line.stockout(3, "gke-prod-l4-0a1b2c3d-grp")
    forecast = checked(source_of(line), pod(1, "l4"))
    assert (forecast.verdict, forecast.root_cause) == ("waits", "cloud_stockout")
    assert forecast.pools[0].recent_failures == 1


def test_a_group_that_never_had_a_node_leaves_it_unknown_and_hides_no_slip():
    line, name = fleet(), "gke-prod-h100-0a1b2c3d-grp"
    line.records.append(
        GroupRecord(cluster="prod", uid=name, name=name, observed_at=minute(9), target=0, max_size=3)
    )
    source = source_of(line)
    assert answer(source, pod(8, "h100"))[0] == "unknown"
    assert answer(source, pod(16, None))[0] == "unknown"
    assert answer(source, pod(1, None, nodeSelector={MODEL: "nvidia-t4"})) == (
        "never",
        "node_affinity_mismatch",
    )


def test_a_karpenter_pool_grows_within_its_limits():
    line = fleet()
    types = "node.kubernetes.io/instance-type In p5.48xlarge"
    line.object(
        KARPENTER_POOL,
        "big",
        limits=f"{GPU}=32",
        requirements=types,
        taints="",
        selector="",
        autoscaling=True,
    )
    line.object("NodeClaim", "big-abcde", labels="karpenter.sh/nodepool=big", capacity=f"{GPU}=16")
    source, selector = source_of(line), {"karpenter.sh/nodepool": "big"}
    verdicts = {n: answer(source, deployment(n, 8, None, nodeSelector=selector))[0] for n in (2, 3, 5)}
    assert verdicts == {2: "scales", 3: "waits", 5: "never"}


def test_with_no_nodes_on_record_it_is_unknown():
    line = Timeline()
    line.pod()
    forecast = checked(source_of(line, kinds=["Pod"]), pod(1))
    assert (forecast.verdict, forecast.root_cause, forecast.blockers) == ("unknown", None, [])
    assert "kubectl get nodes" in forecast.fix


def test_nodes_without_their_pods_are_not_said_to_have_room():
    line = Timeline()
    gpu_node(line, "t1", "t4", 4)
    assert "no Pods are on record" in checked(source_of(line, kinds=["Node"]), pod(1)).summary


@pytest.mark.parametrize(
    ("own_pods", "verdict"), [(f"{GPU}:NoSchedule", "fits"), (f"{GPU}=present:", "never")]
)
def test_a_managed_api_server_adds_the_gpus_toleration_unless_a_pod_shows_otherwise(own_pods, verdict):
    line = Timeline()
    node = gpu_node(line, "t1", "t4", 4)
    agent = line.pod(
        "agent", gpus=0, namespace="kube-system", owner_kind="DaemonSet", owner_name="gke-metrics-agent"
    )
    line.bind(agent, node, 0)
    line.bind(line.pod("own", tolerations=own_pods), node, 0)
    assert answer(source_of(line), pod(1, tolerations=[]))[0] == verdict


def test_the_best_cluster_comes_first():
    full, without = fleet("a-full"), Timeline("b-without")
    full.running("all", full.a1, gpus=8)
    without.node()
    found = source_of(full, without, fleet("c-free")).check(read(pod(8, "a100")), None)
    assert [(it.cluster, it.verdict) for it in found] == [
        ("c-free", "fits"),
        ("a-full", "waits"),
        ("b-without", "never"),
    ]


def test_of_clusters_where_it_can_never_run_the_one_with_a_near_miss_comes_first():
    other_cloud = Timeline("a-other")
    other_cloud.node(labels="kubernetes.azure.com/agentpool=gpu", gpus=8)
    misspelt = pod(1, nodeSelector={MODEL: "nvidia-t4"})
    found = source_of(other_cloud, fleet("b-meant")).check(read(misspelt), None)
    assert [(it.cluster, it.verdict) for it in found] == [("b-meant", "never"), ("a-other", "never")]


@pytest.mark.parametrize(
    ("recording", "selector", "cause"),
    [
        ("ca-never-ready", {"kubernetes.azure.com/agentpool": "a100"}, "node_never_ready"),
        ("ca-autoscaler-dead", {"eks.amazonaws.com/nodegroup": "a10g"}, "autoscaler_unavailable"),
        ("karpenter-not-running", {}, "autoscaler_unavailable"),
    ],
)
def test_no_growth_is_promised_where_a_real_autoscaler_was_failing(recording, selector, cause):
    manifest = json.dumps(pod(1, None, nodeSelector=selector, tolerations=[{"operator": "Exists"}]))
    truth = TRUTHS[recording]
    now = datetime.fromisoformat(truth["now"])
    settings = api.Settings()
    deadline = truth.get("join_deadline_seconds", settings.analysis.join_deadline_seconds)
    settings = replace(settings, analysis=replace(settings.analysis, join_deadline_seconds=deadline))
    [forecast] = api.check_text(manifest, against=[path_of(recording)], now=now, settings=settings)
    assert (forecast.verdict, forecast.root_cause) == ("waits", cause)


def test_a_taken_host_port_leads_as_for_the_scheduler_and_the_size_is_named_too():
    line = fleet()
    line.bind(line.pod("proxy", 0, None, 0, host_ports="8080/TCP"), line.a1, 0)
    manifest = pod(16, "a100")
    manifest["spec"]["containers"][0]["ports"] = [{"containerPort": 8080, "hostPort": 8080}]
    forecast = checked(source_of(line), manifest)
    assert (forecast.verdict, forecast.root_cause) == ("never", "host_port_conflict")
    assert [it.failure_class for it in forecast.blockers] == ["insufficient_gpu", "host_port_conflict"]
