import pytest

from tests.decoding.objects import at, decode, event, fields, metadata, node, stamp
from whypending.ingest.decoding import decode_object
from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL, Rejected


def test_old_recorder():
    record = decode(event(count=7, source={"component": "kubelet"}, eventTime=None))
    assert fields(record, "first_seen last_seen count component warning") == (
        at(0),
        at(5),
        7,
        "kubelet",
        True,
    )
    assert fields(record, "uid kind namespace name object_uid") == ("uid-e", "Pod", "ml", "x", "uid-x")


def test_both_apis_give_the_same_record_for_the_new_recorder():
    shared = {"eventTime": stamp(1), "series": {"count": 3, "lastObservedTime": stamp(8)}}
    core = event(firstTimestamp=None, lastTimestamp=None, source={}, reportingComponent="s", **shared)
    new = shared | {key: core[key] for key in ("kind", "metadata", "type", "reason")}
    new |= {"regarding": core["involvedObject"], "note": core["message"], "reportingController": "s"}
    assert decode(core) == decode(new)
    assert fields(decode(new), "first_seen last_seen count component") == (at(1), at(8), 3, "s")


def test_expiry_is_not_a_deletion():
    assert decode(event(), deleted=True) == decode(event())


@pytest.mark.parametrize(
    ("kind", "version", "spelled"),
    [
        ("NodePool", "karpenter.sh/v1", KARPENTER_POOL),
        ("NodePool", "compute.coreweave.com/v1alpha1", COREWEAVE_POOL),
        ("Workload", "kueue.x-k8s.io/v1beta2", "Workload"),
        ("Workload", "scheduling.k8s.io/v1alpha2", "Workload.scheduling.k8s.io"),
    ],
)
def test_kinds_that_share_a_name_are_kept_apart(kind, version, spelled):
    assert decode(event(involvedObject={"kind": kind, "apiVersion": version, "name": "a"})).kind == spelled


def test_a_nodes_name_is_not_taken_for_its_uid():
    record = decode(event(involvedObject={"kind": "Node", "name": "n", "uid": "n"}))
    assert fields(record, "name namespace object_uid") == ("n", None, None)


def test_updates_of_an_event_without_a_uid_share_a_key():
    first, second = (decode(event(metadata=metadata(uid=None), count=count)) for count in (1, 2))
    assert first.uid == second.uid != decode(event(metadata=metadata("other", uid=None))).uid


def test_node():
    status = {
        "capacity": {"nvidia.com/gpu": "8"},
        "allocatable": {"cpu": "7910m", "memory": "1Ki", "nvidia.com/gpu": "7", "pods": "110"},
        "conditions": [
            {
                "type": "Ready",
                "status": "Unknown",
                "reason": "NodeStatusUnknown",
                "lastTransitionTime": stamp(2),
            },
            {
                "type": "GPUFault",
                "status": "True",
                "message": "Xid\t79\nlost",
                "lastTransitionTime": stamp(1),
            },
        ],
    }
    spec = {"providerID": "gce://p/z/n", "taints": [{"key": "dedicated", "effect": "NoExecute"}]}
    record = decode(node(spec=spec, status=status))
    assert fields(record, "cpu memory gpus gpu_capacity") == (7.91, 1024, 7, 8)
    assert fields(record, "ready ready_changed_at taints") == (False, at(2), "dedicated=:NoExecute")
    assert record.conditions == f"GPUFault\tTrue\t\t{stamp(1)}\tXid 79 lost"


@pytest.mark.parametrize(
    "raw",
    [b"", b"[]", b"{}", b'{"metadata":{}}', b'{"a":' * 50_000, b'{"metadata":{"name":"\xff"}}'],
    ids=len,
)
def test_garbage_is_rejected(raw):
    assert [type(record) for record in decode_object(raw, "Node", "c")] == [Rejected]
