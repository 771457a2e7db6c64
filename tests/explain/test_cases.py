"""Snapshots of a real scheduler and made-up chains, from the file to the words."""

import json
import re
import shlex

import pytest

from tests.explain.support import TRUTHS, advice, case_finding, tolerations_in
from whypending.explain import render_json

pytestmark = pytest.mark.parametrize("name", TRUTHS)

ALSO_SAID = {
    "gpu-no-toleration": ["nvidia.com/gpu=true:NoSchedule", "pool gpu-a10g", "Job finetune"],
    "gke-device-plugin-not-ready": ["0 of 1 pods ready"],
    "gke-gpus-all-in-use": ["0 of 8 are free", "research/pretrain-0 (4)"],
    "eks-anti-affinity": ["app=gateway", "2 such pods"],
    "gke-topology-spread": ["0 in us-central1-c"],
    "eks-self-managed-never-joined": ["2 attempts", "bootstrap log", "launch template", "get-console-output"],
    "gke-quota-behind-a-bystander-taint": ["regions describe us-central1 ", "is not the cause"],
    "aks-registered-never-ready": ["cni plugin not initialized"],
    "coreweave-no-capacity": ["gd-8xh100ib-i128", "NoneAvailable"],
    "karpenter-quota-called-capacity": ["VcpuLimitExceeded", "describe nodeclaim gpu-h7k2p"],
    "gke-healthy-scale-up-from-zero": ["ended at 2026-11-17T09:04:30Z"],
    "gke-sibling-with-no-trigger-of-its-own": ["other than us-central1-a"],
    "kueue-jobset-with-no-pods": ["LocalQueue research", "flavor a100", "32 GPUs"],
    "gke-spot-reclaim": ["gke-research-a100-spot-77aa00bb-p0d3 (spot"],
    "coreweave-service-selects-nothing": ["app=inference,", "app=inference-server"],
}
# Where the truth gives none: from the subject's creation until it was placed, or else until the case's time.
WAITS = {
    "gpu-no-toleration": 1201, "aks-spot-three-taints": 1202, "coreweave-unknown-gpu-class": 1203,
    "gke-device-plugin-not-ready": 1202, "gke-gpus-all-in-use": 1201, "aks-pvc-unknown-class": 1200,
    "eks-anti-affinity": 1200, "gke-topology-spread": 1202, "gke-quota-behind-a-bystander-taint": 540,
    "aks-registered-never-ready": 1440, "aks-ready-without-gpus": 1440, "coreweave-no-capacity": 2400,
    "karpenter-quota-called-capacity": 180, "gke-sibling-with-no-trigger-of-its-own": 312,
    "gke-bystander-to-a-stockout": 360, "gke-spot-reclaim": 0, "coreweave-service-selects-nothing": None,
}  # fmt: skip
READ_ONLY = re.compile(
    r"kubectl (get|describe|logs) |aws \S+ (describe|list|get)-"
    r"|gcloud .* (describe|list|get)|az .* (list|get)"
)


def test_the_finding_gives_the_cases_own_names_and_numbers(name):
    truth, finding = TRUTHS[name], case_finding(name)
    assert finding.root_cause == truth["root_cause"]
    wanted = [*truth.get("must_mention", []), *ALSO_SAID.get(name, [])]
    assert [text for text in wanted if text not in advice(finding)] == []
    assert bool(tolerations_in(finding)) == (finding.root_cause == "untolerated_taint")


def test_the_finding_says_whether_and_how_long_it_waits(name):
    truth, finding = TRUTHS[name], case_finding(name)
    assert finding.state == truth.get("state", "ended" if name == "gke-spot-reclaim" else "open")
    assert finding.wait_seconds == (truth["wait_seconds"] if "wait_seconds" in truth else WAITS[name])


def test_checks_only_read_and_can_be_run_as_they_stand(name):
    checks = case_finding(name).checks
    assert checks
    for check in checks:
        assert READ_ONLY.match(check)
        assert not {"ZONE", "REGION", "VM", "INSTANCE_ID", "NODE_RESOURCE_GROUP", "None"} & {
            *shlex.split(check)
        }


def test_json_has_the_public_keys_and_a_chain_in_time_order(name):
    (finding,) = json.loads(render_json([case_finding(name)]))
    keys = "cluster provider kind namespace name state wait_seconds root_cause contributing confidence owner"
    assert {*keys.split(), "summary", "evidence", "checks", "fix", "rule", "team", "gpus"} <= finding.keys()
    assert finding["cluster"] is None
    assert {"at", "kind", "name", "reason", "message"} <= finding["evidence"][0].keys()
    times = [link.at for link in case_finding(name).evidence]
    assert times == sorted(times)
