"""Findings from pastes that people have cut, split or talked around."""

import pytest

from tests.explain.support import each_pasted
from tests.readers import cuts

CRASHING = cuts.table(
    "NAME|READY|STATUS|RESTARTS|AGE", "a|0/1|CrashLoopBackOff|5|20m", "b|0/1|CrashLoopBackOff|5|20m"
)


CUT = [
    (cuts.STATUSES["Workload"], "Workload", "queue_quota_wait"),
    (cuts.ADMISSION_CHECK, "Workload", "queue_quota_wait"),
    (
        "Conditions:\n  Ready  False  KubeletNotReady  container runtime network not ready: "
        "NetworkReady=false reason:NetworkPluginNotReady",
        "Node",
        "node_never_ready",
    ),
    (cuts.EXCERPTS["jq"], "Pod", "insufficient_cpu"),
    ("lastState:\n  terminated:\n    exitCode: 137\n    reason: OOMKilled", "Pod", "oom_killed"),
    (f"{CRASHING}$ kubectl logs a\nRuntimeError: CUDA out of memory", "Pod", "cuda_oom"),
    (
        'Warning  FailedCreate  5s  job-controller  Error creating: pods "a" is forbidden: exceeded quota: q',
        "Job",
        "namespace_quota_exceeded",
    ),
]


@pytest.fixture(scope="module")
def found():
    chats = [cuts.CHAT, cuts.CHAT.split("\n")[1]]
    return each_pasted([*(text for text, *_ in CUT), cuts.TABLES["coreweave"], *chats])


@pytest.mark.parametrize(("text", "kind", "cause"), CUT)
def test_a_cut_paste_gives_one_finding_about_the_right_kind(found, text, kind, cause):
    assert [(each.kind, each.root_cause) for each in found[text]] == [(kind, cause)]


def test_coreweaves_table_shows_a_stockout(found):
    assert [each.root_cause for each in found[cuts.TABLES["coreweave"]]] == ["cloud_stockout"]


def test_what_a_person_says_changes_nothing(found):
    [alone], [within] = found[cuts.CHAT.split("\n")[1]], found[cuts.CHAT]
    assert (within.root_cause, within.summary, len(within.evidence)) == (
        alone.root_cause,
        alone.summary,
        len(alone.evidence),
    )
