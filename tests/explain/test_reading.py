"""What a person needs from an answer, beyond its cause."""

import json
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from tests.explain.support import analyse, case_finding, findings_in, renamed, tolerations_in
from whypending.explain import Evidence, Query, render_text
from whypending.explain.assurance import assess
from whypending.ingest.readers import read_text
from whypending.model.errors import WhypendingError
from whypending.report.measuring import scale_ups
from whypending.report.measuring.scope import Scope
from whypending.report.periods import Week

AT = "2026-11-17T09:{:02}:00Z".format
GROUP = (
    "https://www.googleapis.com/compute/v1/projects/p/zones/us-east1-b/instanceGroups/gke-a-{}-77aa00bb-grp"
)
NO_MATCH = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
STOCKOUT = "Node scale up in zones us-east1-b associated with this pod failed: GCE out of resources."
DESCRIBED = """\
Name:             held
Namespace:        ml
Node:             <none>
Status:           {}
Containers:
  main:
    Image:      example.com/train:1
Conditions:
  Type           Status
  PodScheduled   False
Node-Selectors:  <none>
Tolerations:     <none>
Events:          <none>
"""


def pod(status, *events, **spec):
    """A pod of one GPU, and its events as `(minute, reason, message)`."""
    identity = {"name": "trainer", "namespace": "ml", "uid": "u1"}
    container = {"name": "main", "image": "a:1", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    body = {"metadata": identity | {"creationTimestamp": AT(0)}, "spec": {"containers": [container], **spec}}
    return [{"kind": "Pod", "apiVersion": "v1", **body, "status": status}] + [
        {"kind": "Event", "apiVersion": "v1", "metadata": {"name": f"e{minute}", "uid": f"e{minute}"}}
        | {"involvedObject": {"kind": "Pod", **identity}, "reason": reason, "message": message}
        | {"type": "Warning", "firstTimestamp": AT(minute), "lastTimestamp": AT(minute)}
        for minute, reason, message in events
    ]


def placed(ready, minute):
    conditions = [("PodScheduled", "True", AT(0)), ("Ready", str(ready), AT(minute))]
    keys = ("type", "status", "lastTransitionTime")
    return {"phase": "Running", "conditions": [dict(zip(keys, each, strict=True)) for each in conditions]}


def stocked_out(**spec):
    trigger = f"pod triggered scale-up: [{{{GROUP.format('h100')} 0->1 (max: 4)}}]"
    events = [
        (0, "FailedScheduling", NO_MATCH),
        (1, "TriggeredScaleUp", trigger),
        (2, "FailedScaleUp", STOCKOUT),
    ]
    return pod({"phase": "Pending"}, *events, **spec)


@pytest.fixture(scope="module")
def reader():
    demand = {"key": "cloud.google.com/gke-placement-group", "operator": "In", "values": ["rack-a"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [demand]}]}
    refusal = (
        "pod didn't trigger scale-up: 1 node(s) had taint {nvidia.com/gpu: present}, that the pod didn't "
        "tolerate, 1 in backoff after failed scale-up"
    )
    verdict = NO_MATCH.replace("0/1", "0/2").replace(
        "selector.", "selector, 1 node(s) had untolerated taint(s)."
    )
    objects = {
        "unready": pod(
            placed(False, 0), (1, "Unhealthy", "Readiness probe failed: status 503"), nodeName="n"
        ),
        "warmed-up": pod(
            placed(True, 2), (1, "Unhealthy", "Readiness probe failed: status 503"), nodeName="n"
        ),
        "recovered": pod(
            placed(True, 9), (1, "Failed", 'Failed to pull image "a:1": not found'), nodeName="n"
        ),
        "compact": stocked_out(
            affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
        ),
        "unseen": stocked_out(),
        "backoff": pod(
            {"phase": "Pending"}, (1, "NotTriggerScaleUp", refusal), (2, "FailedScheduling", verdict)
        ),
        "podless": [{"kind": "Job", "apiVersion": "batch/v1", "metadata": {"name": "j", "namespace": "ml"}}],
    }
    texts = {name: json.dumps({"kind": "List", "items": items}) for name, items in objects.items()}
    texts |= {
        "gated": DESCRIBED.format("SchedulingGated"),
        "silent": DESCRIBED.format("Pending"),
        "listed": "NAME READY STATUS RESTARTS AGE\nweb 0/1 ImagePullBackOff 0 2m\n",
    }
    return analyse(renamed(read_text(text), name) for name, text in texts.items())


def only(reader, cluster):
    [finding] = findings_in(reader, cluster=cluster)
    return finding


@pytest.mark.parametrize(("cluster", "is_clear"), [("unready", False), ("warmed-up", True)])
def test_a_pod_that_fails_its_readiness_probe_is_not_passed_over(reader, cluster, is_clear):
    assert assess(reader, Query("ml/trainer", cluster), {}).is_clear == is_clear


def test_a_job_without_its_pods_is_not_called_healthy(reader):
    assert assess(reader, Query(cluster="podless"), {}).text.startswith("Cannot tell")


def test_a_description_shows_a_gate_by_its_status_or_leaves_one_to_check_for(reader):
    assert only(reader, "gated").root_cause == "scheduling_gated"
    silent = only(reader, "silent")
    assert silent.root_cause == "unknown"
    assert "schedulingGates" in silent.checks[0]


def test_compact_placement_is_named_or_said_to_be_unknown_for_a_pool_with_no_node(reader):
    compact, unseen = only(reader, "compact"), only(reader, "unseen")
    assert "compact placement (rack-a)" in compact.summary
    assert compact.limits == []
    assert "compact" not in unseen.summary
    assert "compact placement is not known" in unseen.limits[-1]


@pytest.mark.parametrize(("cluster", "compact"), [("compact", 1), ("unseen", 0)])
def test_the_report_agrees_on_compact_placement(reader, cluster, compact):
    total = scale_ups.measure(Scope(reader, Week.parse("2026-W47", ZoneInfo("UTC")), cluster, None)).total
    assert (total.stockouts, total.compact_placement_stockouts) == (1, compact)


def test_a_backoff_beside_a_tainted_gpu_group_comes_with_the_toleration(reader):
    finding = only(reader, "backoff")
    assert "backoff" in finding.fix
    assert [each["key"] for each in tolerations_in(finding)] == ["nvidia.com/gpu"]


def test_a_pod_that_came_up_is_not_told_to_fix_its_image(reader):
    finding = only(reader, "recovered")
    assert "the pod became ready" in finding.summary
    assert finding.fix.startswith("Nothing is needed now")


def test_a_state_without_a_message_is_one_link(reader):
    assert [link.reason for link in only(reader, "listed").evidence] == ["ImagePullBackOff"]


def test_a_namespace_stands_for_what_is_in_it(reader):
    expected = [only(reader, "compact")]
    assert findings_in(reader, cluster="compact", target="ml") == expected
    assert findings_in(reader, cluster="compact", namespace="ml") == expected
    with pytest.raises(WhypendingError, match="namespace typo"):
        findings_in(reader, cluster="compact", namespace="typo")


def test_many_findings_start_with_an_overview_that_puts_the_worst_first(reader):
    findings = findings_in(reader)
    crowd = [
        replace(only(reader, "backoff"), name=f"p{n}", workload="big", gpus=8, urgency="broken")
        for n in range(7)
    ]
    heading, *rows = render_text(findings + crowd).partition("\n\n")[0].splitlines()
    assert heading.startswith("CLUSTER")
    assert (rows[0].split()[0], rows[0].split()[3]) == ("backoff", "8")
    assert "ml/big" in rows[0]
    assert "ended" in rows[-1]
    assert "CLUSTER" not in render_text(findings[:3])


def test_a_run_of_the_schedulers_retries_is_shown_by_its_ends(reader):
    finding = only(reader, "unseen")
    chain = [Evidence(finding.since, "Pod", "trainer", "FailedScheduling", f"0/{n} nodes") for n in range(6)]
    text = render_text([replace(finding, evidence=chain)])
    assert [f"0/{n} nodes" in text for n in range(6)] == [True, False, False, False, False, True]
    assert "4 more" in text


def test_a_node_takes_one_line_beside_the_pods_that_wait_for_it():
    finding = replace(case_finding("aks-ready-without-gpus"), incident_id="i")
    text = render_text([replace(finding, kind="Node", name="gpu-7"), finding])
    assert text.count("  Why  ") == 1
    assert "gpu-7" in text.splitlines()[-1]


def test_worker_groups_are_told_apart():
    finding = replace(case_finding("aks-spot-three-taints"), workload_kind="RayCluster", workload="serve")
    text = render_text([replace(finding, role="t4"), replace(finding, role="a100")])
    assert "RayCluster serve (t4)" in text
    assert "RayCluster serve (a100)" in text
