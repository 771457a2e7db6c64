"""What is kept of pools, queues, device claims and pod groups, from a file to a bundle."""

import json

import msgspec
import pytest

from tests.decoding.objects import decode, fields, pod, stamp
from tests.decoding.scheduling_objects import IN_GANG, SAMPLES, whole
from tests.readers.helpers import NOW, read
from whypending import api
from whypending.bundle.masking import masked
from whypending.ingest.redaction import redact_records
from whypending.model.errors import InputError
from whypending.model.kinds import BY_NAME, KINDS
from whypending.model.records import KARPENTER_POOL, Heartbeat, ObjectRecord, PodRecord

# Made up, in the form of a GitHub token.
TOKEN = "ghp_" + "a1B2" * 9


def as_list(items):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(items)})


def record_of(sample):
    return decode(whole(sample), SAMPLES[sample][0])


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_fields_are_kept_from_a_watch_and_from_a_file(sample):
    kind, _, expected = SAMPLES[sample]
    record = record_of(sample)
    assert {name: getattr(record, name, record) for name in expected} == expected
    result = read(as_list([whole(sample)]), cluster="c")
    assert (result.facts, result.listed) == ([record], {kind})


def test_a_pod_without_claims_is_known_to_have_none():
    assert fields(decode(pod()), "resource_claims claim_templates pod_group") == ("", "", "")


def test_a_description_does_not_pass_for_knowing_what_it_does_not_print():
    pool = "Name: gpu\nAPI Version: karpenter.sh/v1\nKind: NodePool\nSpec:\n  Weight: 10\n"
    (record,) = read(pool).of(ObjectRecord)
    assert fields(record, "kind requirements limits weight autoscaling") == (KARPENTER_POOL, *[None] * 4)
    (record,) = read("Name: p\nNamespace: ml\nNode: <none>\nStatus: Pending\n").of(PodRecord)
    assert fields(record, "resource_claims claim_templates pod_group") == (None, None, None)


def test_a_described_pod_group_still_gives_the_cause_in_its_message():
    text = (
        "Name: train\nNamespace: ml\nAPI Version: scheduling.volcano.sh/v1beta1\nKind: PodGroup\n"
        f"Status:\n  Conditions:\n    Message: {IN_GANG}\n    Reason: NotEnoughResources\n"
    )
    assert [finding.root_cause for finding in api.explain_text(text, now=NOW)] == ["gang_incomplete"]


def test_claims_and_groups_beside_a_running_pod_give_no_finding():
    conditions = [
        {"type": name, "status": "True", "lastTransitionTime": stamp()} for name in ("PodScheduled", "Ready")
    ]
    running = pod(nodeName="n", status={"phase": "Running", "conditions": conditions})
    others = [whole(sample) for sample, (kind, _, _) in SAMPLES.items() if BY_NAME[kind].optional]
    assert api.explain_text(as_list([running, *others]), now=NOW) == []


def test_a_stuck_group_alone_gets_no_all_clear():
    with pytest.raises(InputError, match=r"only PodGroup\.scheduling\.run\.ai, from which no cause"):
        api.explain_text(as_list([whole("KAI's group")]), now=NOW)


def test_a_credential_is_redacted_as_an_object_is_decoded_and_in_a_stored_record():
    free_text = {
        "a NodeClaim": ('"true"', "startup_taints"),
        "a waiting claim of v1beta1": ("a ==", "device_selectors"),
        "a slice, with a device in each version's form": ("NVIDIA H100", "device_models"),
        "KAI's group": ("zebra quota", "group_conditions"),
    }
    for sample, (text, field) in free_text.items():
        bare = text.strip('"')
        body = json.loads(json.dumps(whole(sample)).replace(text, text.replace(bare, TOKEN)))
        decoded = getattr(decode(body, SAMPLES[sample][0]), field)
        assert "[redacted]" in decoded
        assert TOKEN not in decoded
        record = record_of(sample)
        stored = msgspec.structs.replace(record, **{field: getattr(record, field).replace(bare, TOKEN)})
        assert getattr(redact_records([stored])[0], field) == decoded


def test_masking_hides_names_and_keeps_amounts_and_links():
    hidden = dict(zip(SAMPLES, masked([record_of(sample) for sample in SAMPLES]), strict=True))
    assert b"zebra" not in msgspec.json.encode(list(hidden.values()))
    public = "queueing_strategy stop_policy evictions device_types device_models driver requests allocatable"
    for sample, record in hidden.items():
        for name in public.split():
            assert getattr(record, name, None) == getattr(record_of(sample), name, None)
    claim, offer = hidden["an allocated claim"], hidden["a slice, with a device in each version's form"]
    assert claim.devices == offer.devices
    assert claim.devices.split("/")[1] == claim.node == offer.node
    assert hidden["a ClusterQueue of v1beta2"].usage.endswith(":nvidia.com/gpu=12")
    assert hidden["a template with alternatives"].device_requests.endswith("=all|gpu.nvidia.com=8")
    assert hidden["a NodeClaim"].node_class.startswith("EC2NodeClass/")


def test_masking_keeps_the_name_of_every_kind():
    beats = [Heartbeat(cluster="c", kind=kind.name, started_at=NOW, ended_at=NOW) for kind in KINDS]
    assert [beat.kind for beat in masked(beats)] == list(BY_NAME)
