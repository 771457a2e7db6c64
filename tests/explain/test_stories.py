"""What the findings of simulated faults say, and how queries narrow them."""

import re
from pathlib import Path

import pytest

from tests.explain.support import advice, findings_in, stories_reader, story_findings, tolerations_in
from whypending.explain.advice import chains, details
from whypending.explain.load import surroundings
from whypending.model.catalogue import load_catalogue
from whypending.model.errors import WhypendingError

SAID = [
    ("ray_on_tainted_spot", "untolerated_taint", r"RayCluster \S+ \(gpu-workers\)"),
    ("gpus_fragmented", "gpu_fragmented", r"9 are free.*: 3 on \S+, 3 on \S+ and 3 on"),
    ("gpus_full", "insufficient_gpu", r"0 of \d+ are free.*held by \w+/\S+ \(\d+\)"),
    ("cpu_full", "insufficient_cpu", r"requests 24 CPU, and the most left is [\d.]+ CPU"),
    ("pod_slots_full", "insufficient_other", r"maxPods"),
    ("pool_cordoned", "node_unavailable", r"Node \S+ is cordoned"),
    ("host_port_taken", "host_port_conflict", r"8443/TCP, held by"),
    ("spread_label_missing", "topology_spread", r"example.com/rack, a label that none"),
    ("ready_without_gpus", "gpu_device_plugin_missing", r"device-plugin\S* has 0 of \d pods ready"),
    ("claim_never_registered", "node_never_joined", r"--instance-id i-[0-9a-f]+"),
    ("never_joined_silently", "node_never_joined", r"\d attempts since"),
    ("backoff_beside_a_taint", "cloud_quota_exceeded", r"raise the quota \(\w+\)"),
    (
        "unknown_storage_class",
        "pvc_unbound",
        r"fast-ssd, which does not exist. The storage classes that exist: \w",
    ),
    ("waiting_for_quota", "queue_quota_wait", r"ClusterQueue \S+ is always full.* in flavor \w"),
    ("provisioning_request", "queue_quota_wait", r"waits for admission check.*More quota will not help"),
    ("namespace_quota", "namespace_quota_exceeded", r"has used 0 of 4 requests.nvidia.com/gpu"),
    ("preemption", "pod_preempted", r"gave way to pod \w+/\S+ \(priority 1000\)"),
    ("gpu_falls_off_the_bus", "gpu_hardware_fault", r"Xid"),
    ("crash_loop", "crash_loop", r"Container main exited with code \d+, and has restarted"),
    ("image_not_found", "image_pull_failed", r"Correct the name or tag of registry.example.com/"),
    ("secret_missing", "container_config_error", r"Create Secret model-registry"),
    ("unknown_scheduler", "unknown", r"scheduler is fairshare-scheduler.*`whypending bundle \w+/\S+`"),
]


def first(story, cause):
    return next(f for f in story_findings() if (f.cluster, f.root_cause) == (story, cause))


@pytest.mark.parametrize(("story", "cause", "pattern"), SAID)
def test_each_class_has_its_own_details(story, cause, pattern):
    assert re.search(pattern, advice(first(story, cause)), re.DOTALL)


def test_every_missing_toleration_comes_at_once():
    keys = {each["key"] for each in tolerations_in(first("ray_on_tainted_spot", "untolerated_taint"))}
    assert keys == {
        "nvidia.com/gpu",
        "node.anyscale.com/capacity-type",
        "kubernetes.azure.com/scalesetpriority",
    }


def test_every_finding_is_whole_and_bounded():
    assert story_findings()
    for finding in story_findings():
        assert 0 < len(finding.evidence) <= chains.MAX_LINKS
        assert finding.checks
        assert not re.search(r"\bNone\b|\{(name|namespace|node|group|kind)\}", advice(finding))


def test_details_are_for_classes_that_exist():
    assert details.BY_CLASS.keys() <= load_catalogue().classes.keys()


def test_only_the_wording_of_a_class_names_it():
    package, classes = Path(details.__file__).parents[3], load_catalogue().classes.keys() - {"unknown"}
    sources = [*package.glob("explain/**/*.py"), *package.glob("bundle/*.py")]
    named = {path: classes & set(re.findall(r'"(\w+)"', path.read_text())) for path in sources}
    assert {path.parent.name for path, ids in named.items() if ids} == {"details"}


def test_a_pods_team_and_gpus_are_those_of_its_wait():
    waits = stories_reader().query("SELECT cluster, namespace, pod, team, gpus FROM work.pod_waits").rows
    found = {(f.cluster, f.namespace, f.name, f.team, f.gpus) for f in story_findings() if f.kind == "Pod"}
    assert any(gpus for *_, gpus in found)
    assert found <= set(waits)


def test_open_findings_come_first_and_alone_by_default():
    states = [finding.state for finding in story_findings()]
    assert states == sorted(states, reverse=True)
    assert {f.state for f in findings_in(stories_reader(), cluster="preemption")} >= {"ended"}
    assert {f.state for f in findings_in(stories_reader(), cluster="preemption", include_ended=False)} <= {
        "open"
    }


def test_a_workloads_name_finds_its_pods():
    pod = first("never_joined_silently", "node_never_joined")
    found = findings_in(stories_reader(), target=f"{pod.namespace}/{pod.workload}", cluster=pod.cluster)
    assert pod.name in {finding.name for finding in found}
    assert {finding.workload for finding in found} == {pod.workload}
    assert findings_in(stories_reader(), target=f"elsewhere/{pod.workload}") == []


def test_an_incident_finds_every_pod_behind_the_group():
    pod = first("compact_placement_stockout", "cloud_stockout")
    behind = {f.name for f in story_findings() if (f.cluster, f.root_cause) == (pod.cluster, pod.root_cause)}
    assert len(behind) > 1
    assert {f.name for f in findings_in(stories_reader(), incident=pod.incident_id)} == behind


def test_a_node_finds_the_pods_that_wait_for_it():
    node = next(f for f in story_findings() if (f.cluster, f.kind) == ("never_ready", "Node"))
    assert {f.kind for f in findings_in(stories_reader(), node=node.name)} == {"Node", "Pod"}


@pytest.mark.parametrize("filters", [{"target": "a/b/c"}, {"target": "a/"}, {"incident": "nothing-0"}])
def test_a_query_that_cannot_be_meant_is_refused(filters):
    with pytest.raises(WhypendingError, match=next(iter(filters.values()))):
        findings_in(stories_reader(), **filters)


def test_an_ended_problem_whose_past_was_not_loaded_says_so(monkeypatch):
    monkeypatch.setattr(surroundings, "MOMENTS", 0)
    ended = findings_in(stories_reader(), cluster="preemption")[-1]
    assert "Ask for this one by name" in ended.limits[-1]
