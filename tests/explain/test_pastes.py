"""Findings from text that names little or nothing."""

import dataclasses
import json

import pytest

from tests.explain.support import CASES, advice, analyse, each_pasted, pasted, tolerations_in
from whypending.explain import Query, explain
from whypending.ingest.readers import read_text
from whypending.model.catalogue import load_catalogue

POOL_AT_ZERO = """\
Events:
  Type     Reason             Age  From                Message
  ----     ------             ---  ----                -------
  Warning  FailedScheduling   40s  default-scheduler   0/2 nodes are available: 2 node(s) didn't match \
Pod's node affinity/selector.
  Normal   NotTriggerScaleUp  35s  cluster-autoscaler  pod didn't trigger scale-up: 1 in backoff after \
failed scale-up, 1 node(s) had untolerated taint {nvidia.com/gpu: present}
"""


@pytest.fixture(scope="module")
def found():
    pods = [refused_pod(reason, message) for reason, message, _ in REFUSALS]
    return each_pasted([*pods, *(text for text, *_ in (*SUGGESTED, *REMEDIES))])


def refused_for(*taints):
    items = ", ".join(f"1 node(s) had untolerated taint {{{taint}}}" for taint in taints)
    (finding,) = pasted(f"0/{len(taints)} nodes are available: {items}.")
    return finding


def test_nodes_and_node_groups_are_told_apart():
    (finding,) = pasted(POOL_AT_ZERO)
    for words in ("0/2 counts the nodes", "counts node groups", "nvidia.com/gpu", "in backoff"):
        assert words in finding.summary
    assert tolerations_in(finding) == [{"key": "nvidia.com/gpu", "operator": "Equal", "value": "present"}]


def test_what_a_paste_does_not_say_stays_null_and_one_command_settles_it():
    (finding,) = pasted("0/3 nodes are available: 3 Insufficient nvidia.com/gpu.")
    assert {finding.cluster, finding.provider, finding.namespace, finding.name, finding.wait_seconds} == {
        None
    }
    assert finding.checks[0] == "kubectl get pods,nodes,events -A -o json | whypending explain -f - --now now"
    assert "the Nodes" in finding.limits[0]
    assert not {"{", "}", "<"} & set(advice(finding))


@pytest.mark.parametrize(
    ("taints", "keys"),
    [
        (["node-role.kubernetes.io/control-plane: "], []),
        (["CriticalAddonsOnly: true", "team: ci", "nvidia.com/gpu: "], ["nvidia.com/gpu"]),
        (["team: ci", "tier: db"], []),
    ],
)
def test_no_toleration_is_offered_for_a_bystander(taints, keys):
    finding = refused_for(*taints)
    assert [each["key"] for each in tolerations_in(finding)] == keys
    assert all(taint.partition(":")[0] in finding.summary for taint in taints)


def test_a_value_that_looks_like_a_boolean_stays_text():
    assert tolerations_in(refused_for("spot: true"))[0]["value"] == "true"


def test_a_users_own_words_outrank_ours():
    classes = load_catalogue().classes
    own = dataclasses.replace(classes["untolerated_taint"], fix="See the runbook for {name}.")
    catalogue = dataclasses.replace(load_catalogue(), classes={**classes, own.id: own})
    (finding,) = explain(analyse(read_text(POOL_AT_ZERO)), catalogue, Query())
    assert finding.fix.startswith("See the runbook for the pod.")


def test_too_few_gpus_beside_a_taint_is_not_stated_as_certain_without_the_nodes():
    [finding] = pasted(
        "0/2 nodes are available: 1 Insufficient nvidia.com/gpu, 1 node(s) had untolerated taint(s)."
    )
    assert (finding.root_cause, finding.confidence) == ("insufficient_gpu", "inferred")
    assert "missing toleration" in finding.limits[0]


def refused_pod(reason, message):
    pod = {
        "kind": "Pod",
        "metadata": {"name": "train", "namespace": "ml", "creationTimestamp": "2026-11-17T09:00:00Z"},
        "spec": {"nodeName": "gpu-1", "containers": [{"image": "trainer"}]},
        "status": {"phase": "Failed", "reason": reason, "message": message},
    }
    return json.dumps(pod)


REFUSALS = [
    ("OutOfcpu", "Node didn't have enough resource: cpu, requested: 4000, used: 900", "insufficient_cpu"),
    ("NodeAffinity", "Pod Predicate NodeAffinity failed", "node_affinity_mismatch"),
    ("SysctlForbidden", 'Pod was rejected: forbidden sysctl: "kernel.sem" not allowlisted', "unknown"),
]


@pytest.mark.parametrize(("reason", "message", "cause"), REFUSALS)
def test_a_pod_that_its_kubelet_refused_is_not_told_that_its_wait_is_over(found, reason, message, cause):
    [finding] = found[refused_pod(reason, message)]
    assert finding.root_cause == cause
    assert f"The kubelet says: {message}. This happened at" in finding.summary
    assert finding.fix.startswith("A refused pod is not tried again")


def test_claims_that_follow_each_other_are_counted_although_their_fate_is_unknown():
    rows = (
        f"Normal  Nominated  {age}m  karpenter  Pod should schedule on: nodeclaim/gpu-{name}"
        for age, name in ((31, "fc4pv"), (28, "jnzd8"), (25, "w9g6f"))
    )
    [finding] = pasted("\n".join(rows))
    assert (finding.root_cause, "triggered 3 times" in finding.summary) == ("unknown", True)
    assert "kubectl describe nodeclaim gpu-w9g6f" in finding.checks


SUGGESTED = [
    (POOL_AT_ZERO, "untolerated_taint", "did not test the pod"),
    (
        "0/9 nodes are available: 2 Insufficient cpu, 6 Insufficient memory, "
        "7 node(s) didn't match node selector.",
        "insufficient_memory",
        "does not select",
    ),
    (
        "pod didn't trigger scale-up: 4 node(s) didn't match Pod's node affinity/selector, "
        "1 max node group size reached",
        "node_affinity_mismatch",
        "did not test the pod",
    ),
    (
        "Failed to schedule pod, no instance type has the required offering",
        "no_matching_node_group",
        "refused",
    ),
    (
        "Warning  Unhealthy  4m  kubelet  Startup probe failed: connection refused",
        "probe_failed",
        "healthy",
    ),
]


@pytest.mark.parametrize(("text", "cause", "doubt"), SUGGESTED)
def test_a_cause_that_the_message_only_suggests_is_inferred_and_the_doubt_is_named(found, text, cause, doubt):
    [finding] = found[text]
    assert (finding.root_cause, finding.confidence) == (cause, "inferred")
    assert doubt in finding.limits[0]


def test_a_probe_that_restarted_its_container_is_in_no_doubt():
    [finding] = pasted(
        "Warning  Unhealthy  4m  kubelet  Startup probe failed: connection refused\n"
        "Normal   Killing    3m  kubelet  Container model failed startup probe, will be restarted"
    )
    assert (finding.root_cause, finding.confidence) == ("probe_failed", "observed")
    assert not any("healthy" in limit for limit in finding.limits)


REMEDIES = [
    (
        'Failed to pull image "llm:2": failed to extract layer: no space left on device',
        "disk is too full",
    ),
    ("Error: container has runAsNonRoot and image will run as root", "numeric runAsUser"),
    ('Failed to create pod sandbox: no runtime for "nvidia" is configured', "NVIDIA container toolkit"),
    ('Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) old', "let it finish"),
    ('MountVolume.SetUp failed for volume "data" : mount.nfs: Connection timed out', "its route"),
    ("0/2 nodes are available: 2 node(s) exceed max volume count.", "take more volumes"),
    ("Evicted: The node had condition: [DiskPressure].", "what fills the node"),
]


@pytest.mark.parametrize(("message", "remedy"), REMEDIES)
def test_the_fix_follows_the_message_and_not_only_its_class(found, message, remedy):
    [finding] = found[message]
    assert remedy in finding.fix


def test_a_report_with_no_time_is_not_given_the_time_of_reading():
    [finding] = pasted("The node was low on resource: memory.")
    assert "This happened by" in finding.summary


def test_karpenters_log_is_read_when_cut_short_and_gets_karpenters_checks():
    [finding] = pasted(
        '{"level":"ERROR","message":"could not schedule pod","error":"all available instance types '
        'exceed limits for nodepool \\"gpu\\"; incompatible with nodep'
    )
    assert finding.root_cause == "autoscaler_max_size"
    assert "nodepools.karpenter.sh" in advice(finding)
    assert "cluster-autoscaler-status" not in advice(finding)


def test_karpenters_older_log_names_its_pod():
    [finding] = pasted(
        "2026-11-17T09:00:00.000Z\tERROR\tcontroller.provisioner\tCould not schedule pod, incompatible with "
        'provisioner "gpu", did not tolerate team=llm:NoSchedule\t{"commit": "abc1234", "pod": "ml/train-0"}'
    )
    assert (finding.namespace, finding.name) == ("ml", "train-0")


def test_no_break_spaces_in_a_dump_do_not_hide_its_scale_up():
    dump = (CASES / "chains" / "eks-self-managed-never-joined.json").read_text()
    spaced = dump.replace("pod triggered scale-up: ", "pod\u00a0triggered\u00a0scale-up:\u00a0")
    assert spaced != dump
    assert [each.root_cause for each in pasted(spaced)] == [each.root_cause for each in pasted(dump)]
