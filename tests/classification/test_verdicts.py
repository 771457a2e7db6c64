import pytest

from tests.classification.helpers import classify_one

TAINT = "node(s) had untolerated taint {team: vision}"
NOT_READY = "node(s) had untolerated taint {node.kubernetes.io/not-ready: }"
SELECTOR = "node(s) didn't match Pod's node affinity/selector"


def scheduler(items):
    return classify_one("FailedScheduling", f"0/50 nodes are available: {items}.")


@pytest.mark.parametrize(
    ("items", "lead"),
    [
        (f"1 Insufficient nvidia.com/gpu, 40 {TAINT}, 9 Insufficient cpu", "insufficient_gpu"),
        ("1 Too many pods, 9 Insufficient cpu", "insufficient_other"),
        ("10 Insufficient cpu, 9 Insufficient memory", "insufficient_cpu"),
        ("10 Insufficient memory, 9 Insufficient cpu", "insufficient_memory"),
        ("Insufficient cpu (9), Insufficient memory (10)", "insufficient_memory"),
        (f"1 {SELECTOR}, 49 {TAINT}", "node_affinity_mismatch"),
        (f"1 {NOT_READY}, 49 {TAINT}", "node_unavailable"),
        (f"1 node(s) were unschedulable, 49 {SELECTOR}", "node_unavailable"),
        (f"1 Insufficient cpu, 49 {NOT_READY}", "insufficient_cpu"),
        (
            "1 node(s) had volume node affinity conflict, 49 Insufficient nvidia.com/gpu",
            "volume_zone_conflict",
        ),
        ("1 node(s) exceed max volume count, 49 Insufficient nvidia.com/gpu", "insufficient_other"),
        (f'50 {TAINT}. Gang "a" gets rejected due to pod is unschedulable', "untolerated_taint"),
    ],
)
def test_latest_filter_leads(items, lead):
    answer = scheduler(items)
    assert (answer["lead"], answer["voice"], answer["nodes_total"]) == (lead, "scheduler", 50)
    assert answer["classes"][0] == lead
    assert len(answer["classes"]) > 1
    assert not answer["vague"]


def test_taint_without_a_key_is_vague():
    assert scheduler("50 node(s) had untolerated taint(s)")["vague"]
    assert not scheduler(f"50 {TAINT}")["vague"]


def test_unknown_filter_casts_doubt_on_an_early_one():
    assert scheduler(f"49 {TAINT}, 1 node(s) were too warm")["vague"]
    assert not scheduler(f"49 {TAINT}, 1 node(s) didn't satisfy plugin(s) [NodeAffinity]")["vague"]


@pytest.mark.parametrize(
    ("items", "lead", "count"),
    [
        ("1 in backoff after failed scale-up, 2 max node group size reached", None, 2),
        (f"1 in backoff after failed scale-up, 1 {TAINT}", "untolerated_taint", 2),
        (f"1 Insufficient nvidia.com/gpu, 3 {SELECTOR}", "insufficient_gpu", 2),
        ("", None, 0),
    ],
)
def test_cluster_autoscaler_leads_only_with_groups_that_it_tested(items, lead, count):
    answer = classify_one("NotTriggerScaleUp", f"pod didn't trigger scale-up: {items}")
    assert (answer["lead"], answer["voice"], len(answer["classes"])) == (lead, "refusal", count)


@pytest.mark.parametrize(
    ("clause", "lead"),
    [
        ('all available instance types exceed limits for nodepool: "gpu"', "autoscaler_max_size"),
        ('incompatible with nodepool "gpu", no instance type has enough resources', "no_matching_node_group"),
        ('incompatible with nodepool "gpu", did not tolerate gpu=true:NoSchedule', "untolerated_taint"),
    ],
)
def test_karpenter_leads_with_its_best_clause(clause, lead):
    other = 'incompatible with nodepool "system", did not tolerate system:NoSchedule'
    answer = classify_one("FailedScheduling", f"Failed to schedule pod, {other}; {clause}")
    assert (answer["lead"], answer["voice"]) == (lead, "refusal")


def test_other_messages_have_no_voice():
    assert classify_one("OOMKilled", "")["voice"] is None
    assert classify_one("FailedScheduling", "skip schedule deleting pod: ml/a")["voice"] is None
