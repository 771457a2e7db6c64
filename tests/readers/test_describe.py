import pytest

from tests.decoding.objects import at, fields
from tests.readers.helpers import VERDICT, read, sample
from whypending.ingest.codec import encode_records
from whypending.model.records import EventRecord, GroupRecord, NodeRecord, ObjectRecord, PodRecord

CRASHING = sample("describe-crashing-pod.txt")
NODE = sample("describe-node.txt")
EVENTS = "Events:\n  Type Reason Age From Message\n  Warning  Some  5s  some-controller  It failed\n"


def test_a_pending_pod_keeps_what_matching_needs_and_its_affinity_is_unknown():
    result = read(sample("describe-pod.txt"))
    (pod,) = result.of(PodRecord)
    assert fields(pod, "uid scheduled cpu gpus selector") == ("~demo/no-toleration", False, 2, 1, "")
    assert fields(pod, "affinity created_at node") == (None, None, None)
    assert (
        pod.tolerations == "node.kubernetes.io/not-ready:NoExecute,node.kubernetes.io/unreachable:NoExecute"
    )
    assert [(event.object_uid, event.count) for event in result.of(EventRecord)] == [
        (pod.uid, n) for n in (1, 2, 2)
    ]


def test_a_crashing_pod():
    result = read(CRASHING, now=None)
    (pod,) = result.of(PodRecord)
    assert fields(pod, "node owner_kind owner_name priority_class") == (
        "gpu-node-1",
        "Job",
        "trainer",
        "batch-high",
    )
    assert fields(pod, "cpu gpus volume_claims host_ports") == (6, 2, "datasets", "8080/TCP")
    assert fields(pod, "scheduled_changed_at ready exited_at") == (at(0), False, at(8, 30))
    assert fields(pod, "container restarts waiting_reason exit_code") == ("main", 4, "CrashLoopBackOff", 1)
    assert pod.exit_message.endswith("CUDA out of memory. Tried to allocate 2.00 GiB")
    # It was scheduled ten minutes before it was described.
    assert (result.tally.now, result.of(EventRecord)[0].last_seen) == (at(10), at(0))


@pytest.mark.parametrize("flat", [False, True])
def test_no_part_of_a_description_leaks_its_environment_or_arguments(flat):
    lines = [line.strip() if flat else line for line in CRASHING.splitlines()]
    for cut in range(1, len(lines)):
        assert b"PLANTED" not in encode_records(read("\n".join([*lines[:cut], "", EVENTS])).records), cut


def test_a_description_that_starts_within_a_container_leaks_nothing():
    lines = CRASHING.splitlines()
    for cut in range(lines.index("    Command:"), lines.index("  exporter:")):
        assert b"PLANTED" not in encode_records(read("\n".join(lines[cut:])).records), cut


def test_what_is_cut_off_is_unknown():
    (pod,) = read(CRASHING[: CRASHING.index("Volumes:")]).facts
    assert fields(pod, "selector tolerations volume_claims gpus") == (None, None, None, 2)
    (node,) = read(NODE[: NODE.index("  memory:             45")]).facts
    assert fields(node, "cpu resources gpu_capacity") == (None, None, 1)


def test_a_description_without_its_head_is_named_by_the_schedulers_event():
    pod, *events = read(CRASHING[CRASHING.index("    State:       Waiting") :]).facts
    assert fields(pod, "uid waiting_reason labels") == ("~ml/trainer-0", "CrashLoopBackOff", None)
    assert {event.object_uid for event in events} == {pod.uid}


@pytest.mark.parametrize(
    ("printed", "packed"),
    [
        ("op=Exists", ":"),
        (":NoSchedule op=Exists\n  op=Exists", ":,:NoSchedule"),
        ("a:NoSchedule\n  b op=Exists\n  c=d", "a=:NoSchedule,b:,c=d:"),
        ("a:NoExecute for 300s", "a:NoExecute"),
    ],
)
def test_tolerations(printed, packed):
    assert read(f"Name: x\nNamespace: ml\nTolerations: {printed}").facts[0].tolerations == packed


def test_a_node_and_when_nodes_are_a_list():
    result = read(NODE)
    (node,) = result.of(NodeRecord)
    assert fields(node, "taints cpu gpus ready") == ("nvidia.com/gpu=present:NoSchedule", 11.91, 1, True)
    assert "cloud.google.com/gke-accelerator=nvidia-l4" in node.labels
    assert node.provider_id.startswith("gce://")
    two = NODE + "\n\n" + NODE.replace("06f2", "1111")
    assert (result.listed, read(two).listed) == (set(), {"Node"})


@pytest.mark.parametrize(
    ("body", "kind", "expected"),
    [
        (
            "Labels: kueue.x-k8s.io/queue-name=q\nParallelism: 2\nCompletions: 4\nSuspend: true\n"
            "Pod Template:\n  Labels: a=b\n  Containers:\n   main:\n    Image: a\n    Limits:\n"
            "      nvidia.com/gpu: 8\n  Node-Selectors: pool=a100\n",
            "Job",
            {"queue": "q", "suspended": True, "pods": 2, "gpus": 16, "selector": "pool=a100"},
        ),
        (
            "StorageClass: fast\nStatus: Pending\n",
            "PersistentVolumeClaim",
            {"storage_class": "fast", "phase": "Pending"},
        ),
        (
            "Selector: app=a\nType: ClusterIP\nEndpoints: <none>\n",
            "EndpointSlice",
            {"ready": 0, "owner_name": "x"},
        ),
        ("Selector: app=a\nEndpoints: 1:80,2:80,3:80 + 4 more...\n", "EndpointSlice", {"ready": 7}),
        (
            "Node-Selector: <none>\nDesired Number of Nodes Scheduled: 3\n"
            "Number of Nodes Scheduled with Available Pods: 1\n",
            "DaemonSet",
            {"desired": 3, "ready": 1},
        ),
        (
            "API Version: kueue.x-k8s.io/v1beta1\nKind: Workload\nMetadata:\n"
            "  Owner References:\n    Kind: Job\n    Name: j\nSpec:\n  Queue Name: q\n"
            "Status:\n  Conditions:\n    Last Transition Time: 2026-11-17T09:00:00Z\n"
            "    Message: no quota\n    Reason: Pending\n    Status: False\n    Type: QuotaReserved\n",
            "Workload",
            {
                "queue": "q",
                "owner_name": "j",
                "conditions": "QuotaReserved\tFalse\tPending\t2026-11-17T09:00:00Z\tno quota",
            },
        ),
    ],
)
def test_other_kinds(body, kind, expected):
    result = read(f"Name: x\nNamespace: ml\n{body}{EVENTS}")
    record = result.of(ObjectRecord)[-1]
    assert {name: getattr(record, name) for name in ["kind", *expected]} == expected | {"kind": kind}
    assert fields(result.of(EventRecord)[0], "namespace name object_uid") == ("ml", "x", result.facts[0].uid)


def test_the_events_of_a_kind_that_is_not_kept_still_belong_to_it():
    result = read(f"Name: x\nNamespace: ml\nReplicas: 0 current / 1 desired\n{EVENTS}")
    assert [fields(event, "kind name object_uid") for event in result.facts] == [("ReplicaSet", "x", None)]
    assert result.tally.skipped == {"ReplicaSet": 1}


def test_a_described_status_config_map():
    status = "Cluster-autoscaler status at 2026-11-17 09:00:00 +0000 UTC:\n"
    status += "NodeGroups:\n  Name: g\n  Health: Healthy (ready=1)\n"
    head = "Name: cluster-autoscaler-status\nNamespace: kube-system\n\nData\n====\nstatus:\n----\n"
    result = read(f"{head}{status}\n\nBinaryData\n====\n\n{EVENTS}")
    assert [fields(group, "name ready") for group in result.of(GroupRecord)] == [("g", 1)]
    assert [fields(event, "kind name") for event in result.of(EventRecord)] == [
        ("ConfigMap", "cluster-autoscaler-status")
    ]


def test_a_message_after_a_description_that_is_cut_short_is_not_swallowed():
    assert read(f"Name: x\nNamespace: ml\nNode: <none>\n{VERDICT}").facts[-1].message == VERDICT
