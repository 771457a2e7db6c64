"""A bundle reads back to the finding that it was made from."""

import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace

from tests.classification.helpers import classify_all
from tests.explain.support import (
    TRUTHS,
    analyse,
    bundled,
    case_finding,
    cases_reader,
    findings_in,
    read_back,
    read_case,
    renamed,
    stories_reader,
    story_findings,
)
from whypending.bundle.bundling import bundle
from whypending.bundle.masking import masked
from whypending.explain import Query
from whypending.ingest.readers import Tally, read_text
from whypending.model.errors import WhypendingError
from whypending.model.records import (
    KARPENTER_POOL,
    EventRecord,
    Heartbeat,
    Listing,
    NodeRecord,
    ObjectRecord,
    PodRecord,
    Record,
)
from whypending.simulate import STORIES, Simulation, story_fleet

AT = datetime(2026, 1, 1, tzinfo=UTC)
# These conclusions tie records together by their names.
TIED_BY_NAME = [
    "gke-healthy-scale-up-from-zero",
    "gke-sibling-with-no-trigger-of-its-own",
    "aks-registered-never-ready",
    "coreweave-no-capacity",
    "karpenter-quota-called-capacity",
    "gke-device-plugin-not-ready",
]
JOINED = [
    "untolerated_taint",
    "pod_affinity_conflict",
    "gpu_fragmented",
    "node_never_joined",
    "node_never_ready",
    "scale_up_failed",
    "queue_quota_wait",
    "spot_preemption",
    "pod_preempted",
    "image_pull_failed",
    "service_no_endpoints",
]


def of_case(name):
    return bundled(cases_reader(), case_finding(name), name, mask_names=False)


def outcome(finding):
    return finding.kind, finding.root_cause, finding.confidence, finding.state, finding.wait_seconds


def test_each_case_reads_back_to_the_same_words():
    for name, found in zip(TRUTHS, read_back([of_case(name) for name in TRUTHS]), strict=True):
        original = case_finding(name)
        assert (original.summary, original.fix) in [(each.summary, each.fix) for each in found], name


def conclusions(findings):
    return Counter((each.cluster, *outcome(each), each.owner, *each.contributing) for each in findings)


def event(message, reason=""):
    return EventRecord(cluster="c", uid="u", reason=reason, message=message, first_seen=AT, last_seen=AT)


def test_masked_bundles_hold_no_names_and_give_the_same_causes():
    wanted = [(cases_reader(), case_finding(name), name) for name in TIED_BY_NAME]
    by_cause = {finding.root_cause: finding for finding in story_findings()}
    wanted += [(stories_reader(), by_cause[cause], by_cause[cause].cluster) for cause in JOINED]
    texts = [bundled(*each, mask_names=True) for each in wanted]
    for (_, original, cluster), text, found in zip(wanted, texts, read_back(texts), strict=True):
        assert outcome(original) in [outcome(each) for each in found], cluster
        private = [original.namespace, original.name, original.workload, original.node, "example-project"]
        for name in filter(None, [*private, "111122223333", f'"{cluster}"']):
            assert not re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", text), (cluster, name)


def test_every_story_and_case_has_the_same_findings_when_masked():
    inputs = {name: renamed(read_case(name), name) for name in TRUTHS}
    faults = [story for story in STORIES.values() if story.sort == "fault"]
    for seed, story in enumerate(faults):
        fleet = story_fleet(
            story.name, story.providers[seed % len(story.providers)], seed=seed, unrepaired=True
        )
        inputs[story.name] = renamed(Simulation(fleet).records(), story.name)
    plain = [*findings_in(cases_reader()), *story_findings()]
    hidden = findings_in(analyse(renamed([masked(records)], name) for name, records in inputs.items()))
    assert len(plain) > len(inputs)
    assert conclusions(hidden) == conclusions(plain)


@pytest.mark.parametrize("words_are_names_too", [False, True])
def test_a_masked_message_keeps_its_classes(words_are_names_too):
    lines = (Path(__file__).parents[1] / "classification/messages.txt").read_text().splitlines()
    plain = [tuple(map(str.strip, line.split("|", 1))) for line in lines if "|" in line and line[0] != "#"]
    words = sorted(set(re.findall("[a-z]+", str(plain)))) if words_are_names_too else []
    pods = [PodRecord(cluster="c", uid="p", name=word) for word in words]
    events = masked([*pods, *(event(text, why) for why, text in plain)])[len(pods) :]
    hidden = [(each.reason, each.message) for each in events]
    answers = classify_all({*plain, *hidden})
    assert len(plain) > 100
    assert [
        (before, after)
        for before, after in zip(plain, hidden, strict=True)
        if any(
            answers[before][part] != answers[after][part] for part in ("classes", "lead", "voice", "vague")
        )
    ] == []


class FutureRecord(PodRecord, kw_only=True):
    note: str | None = None


@pytest.mark.parametrize("record_type", [*get_args(Record), FutureRecord])
@pytest.mark.parametrize(
    "form",
    ["§", "a-§-0", "§=§,kubernetes.io/§=§", "§.k8s.io/os In §|§", "spread\t§\t§", "quota.§.§=§", "No§Ready"],
)
def test_a_private_word_is_masked_in_every_text_field(record_type, form):
    values = {}
    for n, field in enumerate(msgspec.structs.fields(record_type)):
        if str in (field.type, *get_args(field.type)):
            values[field.name] = form.replace("§", f"Globex{chr(97 + n // 26)}{chr(97 + n % 26)}")
        elif field.required:
            values[field.name] = AT
    (record,) = masked([record_type(**values)])
    assert "cluster" in values
    assert [name for name in values if "globex" in str(getattr(record, name)).lower()] == []


@pytest.mark.parametrize(
    ("message", "private"),
    [
        ("dial tcp: lookup ledger.initech.example on 10.96.0.10:53: no such host", "ledger initech 10.96"),
        ("dial tcp [fd12:3456:789a::1f]:443, fe80::1 and ::ffff:172.16.4.9", "fd12 789a 1f fe80 172"),
        ("link 0a:1b:2c:3d:4e:5f is down on ip-172-16-4-9.ec2.internal", "1b 5f 172"),
        ("cannot read s3://backup/data/index or gs://initech-weights", "backup data index initech"),
        ("ask mark.price@target.example", "mark price target"),
        ("arn:aws:eks:us-east-1:123456789012:cluster/primary is not ready", "123456789012 primary"),
        ("subscription 3f2a9c1e-77aa-4b1d-9e0f-5c6d7e8f9a0b, project 8675309", "3f2a 77aa 5c6d 8675309"),
        ("card 4111 1111 1111 1111, call 555-010-9999", "4111 1111 555 9999"),
        ("Mildred Miller of Ünïcorp, 株式会社, used hT7qLp2Zx9", "Mildred Miller corp 株 hT7"),
        ('secret "backup" not found; had untolerated taint {tier: premium}', "backup tier premium"),
        ("no route to primary.storage.internal", "primary storage"),
    ],
)
def test_what_only_a_message_names_is_masked(message, private):
    (record,) = masked([event(message)])
    assert [word for word in private.split() if word in record.message] == []


@pytest.mark.parametrize(
    "message",
    [
        "0/1200 nodes are available: 3 Insufficient nvidia.com/gpu, 9 node(s) didn't match Pod's affinity.",
        "1 node(s) had untolerated taint {node.kubernetes.io/not-ready: }",
        "We currently do not have sufficient p5.48xlarge capacity in the Availability Zone (us-east-1a).",
        "Back-off 5m0s at 2026-01-01T10:00:00Z, tried to allocate 20.00 MiB, password=[redacted]",
    ],
)
def test_upstream_wording_is_left_readable(message):
    assert masked([event(message)])[0].message == message


def test_a_kind_stays_though_a_natural_key_spells_it_too():
    pool = ObjectRecord(cluster="c", uid=f"~{KARPENTER_POOL}//blue", name="blue", kind=KARPENTER_POOL)
    assert masked([pool])[0].kind == KARPENTER_POOL


def test_equal_names_stay_equal_and_different_ones_different():
    node = NodeRecord(
        cluster="c", uid="n", labels="customer=Primary,rank=20000", taints="tier=batch:NoSchedule"
    )
    pod = PodRecord(cluster="c", uid="p", selector="customer=primary", affinity="rank Gt 9000")
    told = event("had untolerated taint {tier: batch}; did not tolerate tier=batch:NoSchedule")
    node, pod, told = masked([node, pod, told])
    key, value = node.taints.removesuffix(":NoSchedule").split("=")
    assert told.message == f"had untolerated taint {{{key}: {value}}}; did not tolerate {node.taints}"
    (customer, has), (rank, number) = (pair.split("=") for pair in node.labels.split(","))
    assert pod.selector == f"{customer}={has.lower()}" != f"{customer}={has}"
    assert pod.affinity.startswith(f"{rank} Gt ")
    assert int(number) > int(pod.affinity.split()[-1])
    assert not re.search("(?i)customer|primary|tier|batch|20000", repr([node, pod, told]))


@pytest.mark.parametrize("mask_names", [False, True])
def test_credentials_that_an_earlier_version_stored_are_redacted_on_the_way_out(mask_names):
    # The password is a word that masking would keep.
    stored = replace(event("Liveness probe failed: redis-cli -a root ping"), kind="Pod", name="cache")
    text = bundle(analyse([[stored]]), Query(target="cache", include_ended=True), mask_names)
    assert "-a [redacted] ping" in text


def test_masking_hides_names_that_only_messages_hold_and_keeps_the_wording():
    paste = """\
NAMESPACE  LAST SEEN  TYPE     REASON            OBJECT       MESSAGE
memory     2m         Warning  FailedScheduling  pod/apollo   0/1 nodes are available: 1 Insufficient memory.
memory     1m         Warning  Failed            pod/gemini   Failed to pull image \
"123456789012.dkr.ecr.us-east-1.amazonaws.com/acme/ranker:v2": dial tcp 10.1.2.3:443: i/o timeout
"""
    reader = analyse(read_text(paste))
    texts = [bundle(reader, Query(target=pod, include_ended=True), True) for pod in ("apollo", "gemini")]
    assert [found[0].root_cause for found in read_back(texts)] == ["insufficient_memory", "image_pull_failed"]
    assert not re.search(r'"memory"|apollo|gemini|123456789012|acme|ranker|10\.1\.2\.3', "".join(texts))


def test_a_bundle_is_read_whole_and_as_of_its_own_time():
    tally, name = Tally(), "eks-self-managed-never-joined"
    assert list(read_text(of_case(name), tally=tally))
    assert not tally.rejected
    assert tally.now == datetime.fromisoformat(TRUTHS[name]["now"])


def test_what_has_no_bearing_is_left_out():
    records = json.loads(of_case("gke-bystander-to-a-stockout"))["records"]
    assert {record["name"] for record in records if record["type"] == "pod.v1"} == {"typo-9z8y7"}


def test_an_incident_is_bundled_with_its_pods():
    pods = [f for f in story_findings() if f.cluster == "compact_placement_stockout" and f.kind == "Pod"]
    assert len(pods) > 1
    (found,) = read_back([bundle(stories_reader(), Query(incident=pods[0].incident_id), False)])
    assert {(f.name, f.root_cause) for f in found} == {(f.name, "cloud_stockout") for f in pods}


@pytest.mark.parametrize("mask_names", [False, True])
def test_a_pod_that_only_a_list_showed_gone_stays_gone(mask_names):
    records = renamed(read_case("gke-gpus-all-in-use"), "default")
    later = max(r.ended_at for r in records if isinstance(r, Heartbeat)) + timedelta(minutes=5)
    running = ",".join(sorted(r.uid for r in records if isinstance(r, PodRecord) and r.node))
    relisted = [
        Listing(cluster="default", kind="Pod", listed_at=later, uids=running),
        Heartbeat(cluster="default", kind="Pod", started_at=later, ended_at=later),
    ]
    reader = analyse([records, relisted])
    (original,) = findings_in(reader)
    ((again,),) = read_back([bundled(reader, original, "default", mask_names)])
    assert original.state == "ended"
    assert outcome(again) == outcome(original)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (Query(), "Say what to bundle"),
        (Query(target="ml/absent"), "no finding for 'ml/absent'"),
        (Query(target="ml/ray-worker-q5m7z"), "several clusters"),
    ],
)
def test_a_bundle_needs_one_subject(query, words):
    with pytest.raises(WhypendingError, match=words):
        bundle(cases_reader(), query, False)
