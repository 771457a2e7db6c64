"""Sentences that quote and explain the scheduler's and the autoscaler's messages."""

import re

from whypending.explain import wording
from whypending.explain.load.cases import Case

# For each reason in the autoscaler's refusal, our wording of it for one node group and for several.
_GROUPS = {
    r"node\(s\) had (?:untolerated )?taint": ("has an untolerated taint", "have untolerated taints"),
    r"node\(s\) didn't match (?:Pod's )?node": ("lacks the labels", "lack the labels"),
    "in backoff": ("is in backoff after a failed scale-up", "are in backoff after a failed scale-up"),
    "max node group size": ("is at the maximum size", "are at the maximum size"),
}


def scheduler_says(case: Case) -> str | None:
    """Quote the message that decided the cause.

    It may be the autoscaler's, which runs the scheduler's filters too.
    """
    is_refusal = any(r.role == "refusal" and r.message == case.message for r in case.remarks)
    is_logged_refusal = "can't be scheduled on" in case.message
    speaker = "autoscaler" if is_refusal or is_logged_refusal else "scheduler"
    if re.match("couldn't assign flavors|The workload is deactivated|Exceeded the PodsReady", case.message):
        speaker = "queue"
    return wording.says(f"The {speaker} says", case.message or case.latest("verdict"))


def autoscaler_says(case: Case) -> str | None:
    return wording.says("The autoscaler says", case.latest("refusal") or case.message)


def of_the_template(case: Case, part: str) -> str | None:
    """A hint for an empty group, for which cluster-autoscaler tests pods against a template node that may
    be wrong."""
    if not any("template-node-for-" in message for message in case.messages):
        return None
    return (
        "If the group is at zero and its real nodes would do, the autoscaler's template for it is what is "
        f"wrong. On AWS, give the group a tag k8s.io/cluster-autoscaler/node-template/{part}/KEY."
    )


def nodes_and_groups(case: Case) -> str | None:
    """Explain that the scheduler counts nodes and the autoscaler counts groups.

    Their numbers seem to disagree.
    """
    refusal = case.latest("refusal")
    total = wording.search(r"\b0/(\d+) nodes", [case.latest("verdict")])
    groups = wording.listed(
        wording.count(number, *forms)
        for words, forms in _GROUPS.items()
        if (number := sum(map(int, re.findall(rf"(\d+) (?:node group\(s\) )?{words}", refusal))))
    )
    if not groups or "trigger scale-up" not in refusal:
        return None
    if total is None:
        return f"The autoscaler's line counts node groups, not nodes: {groups}."
    return (
        f"The scheduler's 0/{total} counts the nodes that exist now; "
        f"the autoscaler's line counts node groups, of which {groups}."
    )
