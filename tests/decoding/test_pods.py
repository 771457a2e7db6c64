import pytest

from tests.decoding.objects import at, container, decode, fields, pod, stamp
from whypending.ingest.codec import encode_records
from whypending.ingest.redaction import MAX_TAIL_CHARS
from whypending.model.records import Rejected

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def test_absent_constraints_are_known_to_be_empty():
    assert fields(decode(pod()), "selector affinity tolerations gates cpu memory") == ("", "", "", "", 0, 0)


def test_a_pod_without_a_spec_has_unknown_constraints():
    assert fields(decode(pod() | {"spec": None}), "selector affinity tolerations cpu") == (None,) * 4


def test_requests_follow_the_schedulers_arithmetic():
    record = decode(
        pod(
            containers=[container({"cpu": "500m", "memory": "1Gi"}), container({"cpu": 1})],
            initContainers=[
                container({"cpu": "250m", "memory": "1Mi"}, restartPolicy="Always"),
                container({"cpu": "1", "memory": "2Gi"}),
            ],
            overhead={"cpu": "100m"},
        )
    )
    assert fields(record, "cpu memory") == (1.85, 2**31 + 2**20)


def test_a_limit_stands_in_for_a_missing_request_and_picks_the_image():
    gpu = container(
        image="gpu:1", resources={"limits": {"nvidia.com/gpu": "2", "vpc.amazonaws.com/efa": "4"}}
    )
    record = decode(pod(containers=[container(), gpu]))
    assert fields(record, "gpus image resources") == (2, "gpu:1", "nvidia.com/gpu=2,vpc.amazonaws.com/efa=4")


@pytest.mark.parametrize(
    ("resource", "whole", "slices"),
    [
        ("amd.com/gpu", 2, 0),
        ("google.com/tpu", 2, 0),
        ("aws.amazon.com/neuron", 2, 0),
        ("habana.ai/gaudi", 2, 0),
        ("nvidia.com/A100", 2, 0),
        ("nvidia.com/mig-1g.10gb", 0, 2),
        ("nvidia.com/gpu.shared", 0, 2),
        ("nvidia.com/gpumem", 0, 0),
        ("nvidia.com/hostdev", 0, 0),
    ],
)
def test_whole_accelerators_are_counted_apart_from_slices(resource, whole, slices):
    assert fields(decode(pod(containers=[container({resource: "2"})])), "gpus gpu_slices") == (whole, slices)


@pytest.mark.parametrize(("text", "size"), [("1e3", 1000), ("1.5Ki", 1536), ("1M", 10**6), ("1500m", 2)])
def test_quantities(text, size):
    assert decode(pod(containers=[container({"memory": text})])).memory == size


def test_constraints_are_packed_in_a_fixed_order():
    terms = [
        {
            "matchExpressions": [
                {"key": "zone", "operator": "In", "values": ["b", "a"]},
                {"key": "gpu", "operator": "Exists"},
            ]
        },
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]},
    ]
    rule = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}
    record = decode(
        pod(
            meta={"labels": {"b": "x,y=z", "a": ""}},
            tolerations=[
                {"key": "sku", "value": "gpu", "effect": "NoSchedule"},
                {"operator": "Exists"},
                {"key": "sla", "operator": "Gt", "value": "900"},
            ],
            affinity={
                "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}},
                "podAntiAffinity": {REQUIRED: [rule]},
            },
            topologySpreadConstraints=[rule | {"whenUnsatisfiable": "ScheduleAnyway"}],
            volumes=[
                {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
                {"name": "tmp", "ephemeral": {}},
            ],
        )
    )
    assert record.labels == "a=,b=x%2Cy%3Dz"
    assert record.tolerations == ":,sku=gpu:NoSchedule,sla>900:"
    assert record.affinity == "gpu Exists,zone In a|b;metadata.name In n"
    assert record.topology_rules == "anti-affinity\tzone\tapp=web"
    assert record.volume_claims == "data,x-tmp"


def test_pods_with_one_spec_share_nothing_else():
    first = decode(
        pod("a", nodeName="n", volumes=[{"persistentVolumeClaim": {"claimName": "data"}}]), deleted=True
    )
    second = decode(pod("b"))
    assert fields(first, "node volume_claims deleted") == ("n", "data", True)
    assert fields(second, "node volume_claims deleted") == (None, "", False)


def test_conditions_and_deletion():
    conditions = [
        {"type": "PodScheduled", "status": "True", "lastProbeTime": None, "lastTransitionTime": stamp(1)},
        {"type": "Ready", "status": "False", "lastTransitionTime": stamp(2)},
        {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "PreemptionByScheduler",
            "lastTransitionTime": stamp(3),
        },
    ]
    meta = {"deletionTimestamp": stamp(3, 30), "deletionGracePeriodSeconds": 30}
    record = decode(pod(status={"conditions": conditions}, meta=meta), seen_at=at(4))
    assert fields(record, "scheduled scheduled_changed_at ready ready_changed_at") == (
        True,
        at(1),
        False,
        at(2),
    )
    assert fields(record, "disruption_reason disrupted_at") == ("PreemptionByScheduler", at(3))
    assert fields(record, "deleting_at seen_at") == (at(3), at(4))


def test_the_container_in_the_worst_state_is_reported_with_the_tail_of_its_message():
    crash = {"reason": "Error", "exitCode": 1, "message": "x " * 9000 + "CUDA out of memory"}
    crash |= {"startedAt": stamp(1), "finishedAt": stamp(2)}
    statuses = [
        {"name": "a", "restartCount": 9, "state": {"running": {"startedAt": stamp(3)}}, "lastState": {}},
        {"name": "b", "state": {"waiting": {"reason": "ContainerCreating"}}},
        {
            "name": "c",
            "restartCount": 2,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": crash},
        },
    ]
    record = decode(pod(status={"phase": "Running", "containerStatuses": statuses}))
    assert fields(record, "container restarts waiting_reason exit_code") == ("c", 2, "CrashLoopBackOff", 1)
    assert fields(record, "started_at exited_at finished_at") == (at(1), at(2), None)
    assert len(record.exit_message) == MAX_TAIL_CHARS
    assert record.exit_message.endswith("CUDA out of memory")


def test_a_pod_that_succeeded_has_an_end_and_no_bad_container():
    done = {
        "terminated": {"reason": "Completed", "exitCode": 0, "startedAt": stamp(1), "finishedAt": stamp(9)}
    }
    record = decode(pod(status={"phase": "Succeeded", "containerStatuses": [{"name": "a", "state": done}]}))
    assert fields(record, "finished_at container exit_code") == (at(9), None, None)


def test_planted_secrets_reach_no_record():
    body = pod(
        meta={
            "labels": {"api-token": "PLANTED1"},
            "annotations": {"last-applied": "PLANTED2", "kueue.x-k8s.io/workload": "w"},
        },
        containers=[
            container(env=[{"name": "A", "value": "PLANTED3"}], args=["PLANTED4"], command=["PLANTED5"])
        ],
        status={"message": "cannot reach https://me:PLANTED6@db/x"},
    )
    assert b"PLANTED" not in encode_records([decode(body)])
    assert decode(body).annotations == "kueue.x-k8s.io/workload=w"


@pytest.mark.parametrize(
    "fault",
    [
        {"priority": "PLANTED"},
        {"priority": 2**40},
        {"nodeSelector": ["PLANTED"]},
        {"containers": [container({"cpu": "PLANTED"})]},
        {"meta": {"creationTimestamp": "2026-11-17T09:00:00"}},
    ],
)
def test_a_bad_pod_is_rejected_by_name_and_without_its_values(fault):
    record = decode(pod(**fault))
    assert isinstance(record, Rejected)
    assert record.position == "ml/x"
    assert b"PLANTED" not in encode_records([record])
