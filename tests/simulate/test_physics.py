"""Replays a crowded fleet's objects, with no help from the simulator, and checks that they add up."""

import copy
import re
from collections import Counter, defaultdict
from datetime import datetime, timedelta

import pytest

from whypending.simulate import Fleet, Simulation

GPU = "nvidia.com/gpu"
CROWDED = Fleet(seed=3, duration=timedelta(hours=5), fault_rate=150, excluded_pods=True)


@pytest.fixture(scope="module")
def events():
    # Copied as they come, so that a later change to an emitted object would show.
    stream = [(event, copy.copy(event.object["metadata"])) for event in Simulation(CROWDED).watch_events()]
    assert all(event.object["metadata"] == metadata for event, metadata in stream)
    return [event for event, _ in stream]


@pytest.fixture(scope="module")
def truth():
    return Simulation(CROWDED).truth


def gpus_of(pod):
    return int(pod["spec"]["containers"][0].get("resources", {}).get("requests", {}).get(GPU, 0))


class Replay:
    def __init__(self):
        self.nodes = {}
        self.running = defaultdict(dict)

    def apply(self, event):
        body, metadata = event.object, event.object["metadata"]
        if body["kind"] == "Node":
            self.nodes[metadata["name"]] = body
            if event.type == "DELETED":
                del self.nodes[metadata["name"]]
        elif body["kind"] == "Pod" and (node := body["spec"].get("nodeName")):
            self.running[node][metadata["uid"]] = gpus_of(body)
            if event.type == "DELETED" or body["status"]["phase"] in ("Succeeded", "Failed"):
                del self.running[node][metadata["uid"]]

    def first_objection(self, pod, node):
        tolerated = {toleration["key"] for toleration in pod["spec"].get("tolerations", ())}
        taints = {t["key"] for t in node["spec"].get("taints", ()) if t["effect"] != "PreferNoSchedule"}
        free = int(node["status"]["allocatable"].get(GPU, 0)) - sum(
            self.running[node["metadata"]["name"]].values()
        )
        if node["spec"].get("unschedulable"):
            return "were unschedulable"
        if taints - tolerated:
            return "untolerated taint"
        if not pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items():
            return "node affinity/selector"
        return f"Insufficient {GPU}" if gpus_of(pod) > max(free, 0) else None


def pod_changes(events):
    """Each pod version with the one before it, and its cluster as it was just before."""
    clusters, previous = defaultdict(Replay), {}
    for event in events:
        if event.object["kind"] == "Pod":
            uid = event.object["metadata"]["uid"]
            yield clusters[event.cluster], previous.get(uid, {"spec": {}, "status": {}}), event.object
            previous[uid] = event.object
        clusters[event.cluster].apply(event)


def verdict(pod):
    conditions = {condition["type"]: condition for condition in pod["status"].get("conditions", ())}
    return conditions.get("PodScheduled", {}).get("message", "")


def test_stream_is_ordered_like_a_watch(events):
    assert [event.time for event in events] == sorted(event.time for event in events)
    versions, alive, gone = defaultdict(int), set(), set()
    for event in events:
        uid, version = event.object["metadata"]["uid"], int(event.object["metadata"]["resourceVersion"])
        assert version > versions[event.cluster]
        assert (uid in alive) == (event.type != "ADDED")
        assert uid not in gone
        versions[event.cluster] = version
        (gone if event.type == "DELETED" else alive).add(uid)


def test_pods_bind_only_to_ready_nodes_that_fit(events):
    bound = 0
    for cluster, before, pod in pod_changes(events):
        if "nodeName" in pod["spec"] and "nodeName" not in before["spec"]:
            node = cluster.nodes[pod["spec"]["nodeName"]]
            assert {c["type"]: c["status"] for c in node["status"]["conditions"]}["Ready"] == "True"
            assert cluster.first_objection(pod, node) is None
            bound += 1
    assert bound > 300


def test_scheduler_messages_count_the_real_nodes(events):
    checked = 0
    for cluster, before, pod in pod_changes(events):
        found = re.match(r"0/(\d+) nodes are available: (\d.*)", verdict(pod).partition("preemption: ")[0])
        if not found or verdict(pod) == verdict(before):
            continue
        assert int(found[1]) == len(cluster.nodes)
        items = [item.split(" ", 1) for item in re.split(r", (?=\d+ )", found[2])]
        real = Counter(cluster.first_objection(pod, node) for node in cluster.nodes.values())
        for phrase in (
            "were unschedulable",
            "untolerated taint",
            "node affinity/selector",
            f"Insufficient {GPU}",
        ):
            assert sum(int(count) for count, reason in items if phrase in reason) == real[phrase]
        assert sum(int(count) for count, _ in items) >= len(cluster.nodes)
        checked += 1
    assert checked > 200


def test_truth_has_the_times_that_the_pods_show(events, truth):
    last = {e.object["metadata"]["uid"]: e for e in events if e.object["kind"] == "Pod"}
    assert last.keys() == truth.pods.keys()
    for uid, event in last.items():
        pod, row = event.object, truth.pods[uid]
        assert datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) == row.created_at
        if "nodeName" in pod["spec"]:
            (scheduled,) = (c for c in pod["status"]["conditions"] if c["type"] == "PodScheduled")
            assert datetime.fromisoformat(scheduled["lastTransitionTime"]) == row.scheduled_at
        else:
            assert row.outcome == ("abandoned" if event.type == "DELETED" else "pending")
    assert {row.outcome for row in truth.pods.values()} == {"scheduled", "abandoned", "pending"}


def test_time_by_cause_adds_up_to_the_wait(truth):
    held = [pod for pod in truth.pods.values() if pod.root_cause not in (None, "scheduling_gated")]
    assert len(held) > 100
    assert all(sum(pod.seconds_by_cause.values()) == pod.wait_seconds for pod in held)


def test_a_node_comes_from_one_scale_up_of_its_own_pool(truth):
    nodes = {node.uid: node for node in truth.nodes}
    brought = [(uid, row) for row in truth.scale_ups for uid in row.node_uids]
    assert len({uid for uid, _ in brought}) == len(brought) > 20
    assert all(nodes[uid].node_pool == row.node_pool for uid, row in brought)


def test_no_two_stories_share_a_pool(truth):
    stories = defaultdict(set)
    for row in (*truth.nodes, *truth.scale_ups):
        stories[row.cluster, row.node_pool].add(row.story)
    assert max(map(len, stories.values())) == 1
