import json
from datetime import UTC, datetime

import pytest

from tests.cloud import samples as s
from whypending.ingest.cloud.replies import read_reply
from whypending.model.catalogue import load_catalogue
from whypending.model.records import BOOT_LOG, CLOUD_ERROR, NOT_READ, NOTHING_FOUND

CATALOGUE = load_catalogue(None)
AT = datetime.fromisoformat(s.AT)
READ_AT = datetime(2026, 3, 2, tzinfo=UTC)
GKE_NODE, AKS_SET, AKS_MACHINE = "gke-gpu-x9z0", "aks-gpu-12-vmss", "aks-gpu-12-vmss_3"
RUN_INSTANCES = {**s.FLEET, "eventName": "RunInstances", "responseElements": None}

# The key of the whole reply's list, one element, and its words, machine, group and time.
FAILURES = [
    ("Activities", s.ACTIVITY, s.NO_CAPACITY, None, "workers", AT),
    ("Reservations", {"Instances": [s.DEAD_INSTANCE]}, "InvalidKMSKey", s.INSTANCE, "workers", AT),
    (None, s.DEAD_INSTANCE, "InvalidKMSKey", s.INSTANCE, "workers", AT),
    (None, {"nodegroup": s.NODE_GROUP}, "AmiIdNotFound: No such image", None, "workers", None),
    (None, s.NODE_GROUP["health"]["issues"][0], "AmiIdNotFound", None, None, None),
    ("Events", {"CloudTrailEvent": json.dumps(s.FLEET)}, "InsufficientInstanceCapacity", None, None, AT),
    ("Records", {**RUN_INSTANCES, "errorCode": "Client.VcpuLimitExceeded"}, "VcpuLimit", None, None, AT),
    ("items", s.GROUP_ERROR, "POOL_EXHAUSTED", GKE_NODE, None, AT),
    ("items", {"timestamp": s.AT, "error": s.STOCKOUT}, "POOL_EXHAUSTED", None, None, AT),
    ("managedInstances", s.MANAGED_INSTANCE, "POOL_EXHAUSTED", GKE_NODE, None, None),
    ("items", s.RESIZE_REQUEST, "POOL_EXHAUSTED", None, "gke-gpu-grp", AT),
    ("items", s.OPERATION, "POOL_EXHAUSTED", GKE_NODE, None, AT),
    (None, s.INSTANCE_VIEW, f"vmssCSE: {s.EXIT_50}", AKS_MACHINE, None, AT),
    ("value", {**s.MACHINE, "instanceView": s.INSTANCE_VIEW}, s.EXIT_50, AKS_MACHINE, AKS_SET, AT),
    (
        "value",
        {**s.MACHINE, "properties": {"instanceView": s.INSTANCE_VIEW}},
        s.EXIT_50,
        AKS_MACHINE,
        AKS_SET,
        AT,
    ),
    ("value", s.LOG_ENTRY, "AllocationFailed: Allocation failed.", AKS_MACHINE, AKS_SET, AT),
    (None, s.FAILED_OPERATION, "AllocationFailed: Allocation failed.", None, None, None),
]
LOGS = [
    {"InstanceId": s.INSTANCE, "Timestamp": s.AT, "Output": f"booting\n{s.KEY_LINE}\n"},
    {
        "contents": f"booting\n{s.KEY_LINE}\n",
        "next": "9",
        "selfLink": f"{s.ZONE}/instances/{s.INSTANCE}/serial",
    },
]


@pytest.mark.parametrize(("key", "element", "words", "machine", "group", "at"), FAILURES)
def test_a_failure_is_read_alike_from_a_reply_its_list_and_one_element(
    key, element, words, machine, group, at
):
    [statement] = read_reply(element, CATALOGUE)
    record = statement.record("prod", READ_AT)
    assert (record.reason, record.name, record.node_group, statement.at) == (CLOUD_ERROR, machine, group, at)
    assert words in record.message
    assert "trace" not in record.message
    assert read_reply([element], CATALOGUE) == [statement]
    assert not key or read_reply({key: [element]}, CATALOGUE) == [statement]


@pytest.mark.parametrize("reply", LOGS)
def test_a_log_gives_its_decisive_line_and_its_machine(reply):
    [statement] = read_reply(reply, CATALOGUE)
    assert (statement.reason, statement.machine) == (BOOT_LOG, s.INSTANCE)
    assert "NO_PUBKEY" in statement.message


def test_a_console_without_output_was_not_read():
    [statement] = read_reply({"InstanceId": s.INSTANCE, "Timestamp": s.AT}, CATALOGUE)
    assert statement.reason == NOT_READ


@pytest.mark.parametrize(
    "reply",
    [
        {"Activities": []},
        {**s.ACTIVITY, "StatusCode": "Successful"},
        {**s.ACTIVITY, "Description": f"Terminating EC2 instance: {s.INSTANCE}"},
        {**s.DEAD_INSTANCE, "StateReason": {"Code": "Client.UserInitiatedShutdown"}},
        {"nodegroup": {**s.NODE_GROUP, "health": {"issues": []}}},
        {**RUN_INSTANCES, "errorCode": "Client.DryRunOperation"},
        json.loads(json.dumps(s.FLEET).replace('Set": ""', 'Set": {"item": {"lifecycle": "spot"}}')),
        {**s.RESIZE_REQUEST, "state": "ACCEPTED"},
        {**s.OPERATION, "operationType": "delete"},
        {**s.MACHINE, "instanceView": {"statuses": [{"code": "ProvisioningState/succeeded"}]}},
        {**s.LOG_ENTRY, "status": {"value": "Succeeded"}},
    ],
)
def test_a_reply_without_a_failed_launch_says_that_nothing_was_found(reply):
    assert [statement.reason for statement in read_reply(reply, CATALOGUE)] == [NOTHING_FOUND]


@pytest.mark.parametrize(
    "value",
    [
        *(None, 3, "Activities", [], {}, [[]], {"items": []}, {"value": []}),
        {"kind": "List", "items": [{"kind": "Pod", "status": {"phase": "Failed"}}]},
        {"kind": "Status", "status": "Failure", "code": 403, "metadata": {}},
        {"Events": [{"reason": "FailedScheduling"}]},
        {"timestamp": s.AT, "error": {"code": "E1", "message": "broken"}},
        {"level": "error", "status": "Failed", "error": {"code": "Timeout"}},
        {"level": "info", "InstanceId": s.INSTANCE, "nodegroup": "gpu", "msg": "launched"},
    ],
)
def test_other_json_is_no_reply(value):
    assert read_reply(value, CATALOGUE) is None


def _with_one_field_replaced(value, odd):
    yield odd
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from ({**value, key: each} for each in _with_one_field_replaced(inner, odd))
    elif isinstance(value, list):
        yield from ([each] for each in _with_one_field_replaced(value[0], odd))


@pytest.mark.parametrize("odd", [None, 7, True, "", "\ud800", "0001-01-01T00:00+23:00", [], [[1]], {"a": {}}])
def test_any_field_may_be_of_any_type(odd):
    messages = [
        statement.record("prod", READ_AT).message.encode()
        for element in (*(row[1] for row in FAILURES), *LOGS, s.FLEET)
        for reply in _with_one_field_replaced(element, odd)
        for statement in read_reply(reply, CATALOGUE) or ()
    ]
    assert messages
    assert all(messages)
