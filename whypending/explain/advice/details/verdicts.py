"""Reads the scheduler's and the autoscaler's verdicts aloud."""

import re

from whypending.explain import wording
from whypending.explain.advice.cases import Case

_GROUPS = r"(\d+) (?:node group\(s\) )?"


def scheduler_says(case: Case) -> str | None:
    """The verdict that decided the cause. It may be the autoscaler's, which runs the scheduler's filters."""
    is_refusal = any(r.role == "refusal" and r.message == case.message for r in case.remarks)
    is_logged_refusal = "can't be scheduled on" in case.message
    speaker = "autoscaler" if is_refusal or is_logged_refusal else "scheduler"
    return wording.says(f"The {speaker} says", case.message or case.latest("verdict"))


def autoscaler_says(case: Case) -> str | None:
    return wording.says("The autoscaler says", case.latest("refusal") or case.message)


def nodes_and_groups(case: Case) -> str | None:
    """People read "0/1 nodes" as false when a pool has room to grow. The two lines count different things."""
    refusal = case.latest("refusal")
    total = wording.search(r"\b0/(\d+) nodes", [case.latest("verdict")])
    if "trigger scale-up" not in refusal:
        return None
    skipped = [
        f"{number} {'is' if number == '1' else 'are'} {state}"
        for pattern, state in (
            (f"{_GROUPS}in backoff", "in backoff after a failed scale-up"),
            (f"{_GROUPS}max node group size", "at the maximum size"),
        )
        if (number := wording.search(pattern, [refusal]))
    ]
    tested = [
        f"{sum(numbers)} {one if sum(numbers) == 1 else many}"
        for pattern, one, many in (
            (
                r"(\d+) node\(s\) had (?:untolerated )?taint",
                "has an untolerated taint",
                "have untolerated taints",
            ),
            (r"(\d+) node\(s\) didn't match (?:Pod's )?node", "lacks the labels", "lack the labels"),
        )
        if (numbers := [int(number) for number in re.findall(pattern, refusal)])
    ]
    if not skipped and not tested:
        return None
    groups = wording.listed([*tested, *skipped])
    if total is None:
        return f"The autoscaler's line counts node groups, not nodes: {groups}."
    return (
        f"The scheduler's 0/{total} counts the nodes that exist now; "
        f"the autoscaler's line counts node groups, of which {groups}."
    )
