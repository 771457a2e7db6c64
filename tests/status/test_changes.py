"""What `changes` lists, and which change a finding names."""

import json
import shlex

from testbed.tables import contents
from tests.check.support import GPU, MODEL, POOL, fleet, gpu_node, source_of
from tests.engine.stores import loaded
from tests.engine.timelines import minute
from tests.status.support import TAINTED, WATCHED, rows, wait
from whypending.explain import Query, render_text
from whypending.ingest.decoding import decode_object
from whypending.model.records import KARPENTER_POOL, GroupRecord

LISTED = "SELECT kind, name, field, before, after FROM changes ORDER BY changed_at, name, field"


def watched(line, at=60):
    return source_of(line, kinds=WATCHED, at=at)


def busy_day():
    line = fleet(watched=True)
    line.change(line.t1, 1, taints=TAINTED, managers="taints=kubectl-taint")
    line.change(
        line.t2,
        2,
        unschedulable=True,
        taints=f"{line.t2.taints},node.kubernetes.io/unschedulable=:NoSchedule",
    )
    line.change(line.a1, 3, labels=f"{line.a1.labels},rack=7")
    plugin = line.object(
        "DaemonSet", "plugin", -900, namespace="kube-system", images="p:1,side:1", revision="1"
    )
    plugin = line.change(plugin, 4, images="p:2,side:1")
    plugin = line.change(plugin, 4.01, revision="2")
    line.change(plugin, 5, revision="3")
    quota = line.object(
        "ResourceQuota", "team", -900, namespace="ml", details="hard.cpu=1,hard.pods=9,used.pods=1"
    )
    line.change(quota, 6, details="hard.cpu=1000m,hard.pods=4,used.pods=2")
    line.change(line.object(KARPENTER_POOL, "big", -900, limits="cpu=100"), 7, limits="cpu=10")
    for at, most in ((-5, 8), (8, 2)):
        line.records.append(
            GroupRecord(cluster="prod", uid="g", name="g", observed_at=minute(at), max_size=most)
        )
    for at, image in ((-100, "cos-1"), (9, "cos-2"), (10, "cos-1"), (11, "cos-2")):
        line.node(f"l4-{at}", at, f"{POOL}=l4", node_image=image)
    return line


def test_each_sort_of_change_is_listed_once():
    assert rows(watched(busy_day()), LISTED) == [
        ("Node", "t1", "taint", None, "repair=true:NoSchedule"),
        ("Node", "t2", "unschedulable", "false", "true"),
        ("Node", "a1", "label", None, "rack=7"),
        ("DaemonSet", "plugin", "image", "p:1", "p:2"),
        ("DaemonSet", "plugin", "revision", "2", "3"),
        ("ResourceQuota", "team", "quota", "pods=9", "pods=4"),
        (KARPENTER_POOL, "big", "limit", "cpu=100", "cpu=10"),
        ("NodeGroup", "g", "limit", "nodes=8", "nodes=2"),
        ("NodePool", "l4", "node_image", "cos-1", "cos-2"),
    ]


def test_the_order_of_records_changes_nothing():
    records = busy_day().until(60, kinds=WATCHED).records
    one_by_one = loaded([])
    for start in reversed(range(0, len(records), 8)):
        one_by_one.apply(records[start : start + 8])
    one_by_one.catch_up()
    wanted = contents(loaded(records), ["changes"])
    assert contents(one_by_one, ["changes"]) == wanted
    assert len(wanted["changes"]) == 9


def test_a_nodes_own_life_and_a_newly_known_field_are_no_changes():
    line = fleet(watched=True)
    born = line.node(
        "new", 1, f"{POOL}=l4", taints="node.kubernetes.io/not-ready=:NoSchedule,warming=:NoSchedule"
    )
    ready = line.change(born, 2, taints="", labels=f"{POOL}=l4,nvidia.com/gpu.count=1")
    line.change(ready, 30, taints="ToBeDeletedByClusterAutoscaler=1:NoSchedule", unschedulable=True)
    line.change(line.object("DaemonSet", "plugin", -900), 5, images="p:1", revision="4")
    assert rows(watched(line), LISTED) == []


def test_a_change_in_a_gap_is_dated_by_the_gap():
    line = fleet(watched=True)
    line.until(10, kinds=WATCHED)
    wait(
        line,
        "train",
        15,
        "a100",
        verdict="0/4 nodes are available: 1 node(s) had untolerated taint {repair: true}.",
    )
    line.change(line.a1, 20, taints=TAINTED)
    line.until(30, since=20, kinds=WATCHED)
    source = source_of(line, kinds=())
    assert rows(source, "SELECT gap_started_at, changed_at FROM changes") == [(minute(10), minute(20))]
    assert "Suspected, during the gap 09:10-09:20: node a1" in render_text(
        source.explain(Query("train")).findings
    )


def suspected(line, pool="a100", at=10, **fields):
    wait(line, "train", at, pool, gpus=4, **fields)
    [finding] = watched(line).explain(Query("train")).findings
    return finding.suspect_change


def test_a_finding_names_the_change_before_it_with_its_maker_and_its_undoing():
    line = fleet(watched=True)
    for node in (line.t1, line.t2):
        line.change(node, 9, taints=TAINTED, managers="taints=kubectl-taint")
    change = suspected(line, "t4")
    assert change.summary == "nodes t1 and t2: taint repair=true:NoSchedule added, by kubectl-taint"
    assert change.undo == "kubectl taint nodes t1 t2 repair=true:NoSchedule-"


UNRELATED = {
    "another-pool": lambda line: line.change(line.a1, 9, taints=TAINTED),
    "long-before": lambda line: line.change(line.t1, -30, taints=TAINTED),
    "afterwards": lambda line: line.change(line.t1, 11, taints=TAINTED),
    "undone": lambda line: line.change(line.change(line.t1, 5, taints=TAINTED), 6, taints=line.t1.taints),
    "a-label-that-it-does-not-select": lambda line: line.change(
        line.t1, 9, labels=f"{line.t1.labels},rack=7"
    ),
    "another-workload": lambda line: line.change(
        line.object("Deployment", "web", -99, namespace="ml", images="a:1"), 9, images="a:2"
    ),
}


def test_a_change_that_cannot_be_to_blame_is_not_named():
    lines = [fleet(name, watched=True) for name in UNRELATED]
    for line in lines:
        UNRELATED[line.cluster](line)
        wait(line, "train", 10, "t4", gpus=4)
    findings = source_of(*lines, kinds=WATCHED, at=60).explain(Query("train")).findings
    assert {each.cluster: each.suspect_change for each in findings} == dict.fromkeys(UNRELATED)


def test_a_label_that_the_pod_selects_is_named_though_it_no_longer_selects_the_pool():
    line = fleet(watched=True)
    line.change(line.a1, 9, labels=line.a1.labels.replace("nvidia-tesla-a100", "x; rm -rf"))
    no_match = "0/4 nodes are available: 4 node(s) didn't match Pod's node affinity/selector."
    change = suspected(line, selector=f"{MODEL}=nvidia-tesla-a100", verdict=no_match)
    assert shlex.split(change.undo)[-1] == f"{MODEL}=nvidia-tesla-a100"


def test_a_new_node_image_is_named_for_a_node_that_hides_its_gpus():
    line = fleet(watched=True)
    gpu_node(line, "old", "l4", 1, node_image="cos-1")
    line.node("new", 1, f"{MODEL}=nvidia-l4,{POOL}=l4", node_image="cos-2", resources=f"{GPU}=0")
    [finding] = watched(line).explain(Query(node="new")).findings
    assert finding.suspect_change.summary == "NodePool l4: node image cos-1 -> cos-2"


def test_the_manager_of_each_part_is_kept_and_a_broken_list_costs_nothing_else():
    def decoded(entries):
        node = {"metadata": {"name": "n", "managedFields": entries}}
        return decode_object(json.dumps(node).encode(), "Node", "prod")[0]

    def entry(manager, time, section, field):
        return {"manager": manager, "time": time, "fieldsV1": {f"f:{section}": {f"f:{field}": {}}}}

    entries = [
        entry("kubectl-label", "2026-01-02T00:00:00Z", "metadata", "labels"),
        entry("kubelet", "2026-01-01T00:00:00Z", "metadata", "labels"),
        entry("kubectl-taint", "2026-01-01T00:00:00Z", "spec", "taints"),
        entry("kubelet", "2026-01-03T00:00:00Z", "status", "conditions"),
    ]
    assert decoded(entries).managers == "labels=kubectl-label,taints=kubectl-taint"
    assert (decoded("cut").name, decoded("cut").managers) == ("n", None)
