"""A pod that was given a node, whose kubelet then refused it."""

import re

from whypending.explain import wording
from whypending.explain.advice.cases import Case, Detail
from whypending.model.catalogue import UNKNOWN, commands, signals

_REFUSAL = re.compile(signals.KUBELET_REFUSAL)
# These classes' own words are about a pod that no node would take.
_OF_WAITS = ("insufficient_", "node_affinity_mismatch", "untolerated_taint", "host_port_conflict", UNKNOWN)


def has_refused(case: Case) -> bool:
    is_fault = any(remark.role == "fault" and remark.message == case.message for remark in case.remarks)
    return is_fault and case.cause.startswith(_OF_WAITS) and bool(_REFUSAL.search(case.message))


def refusal(case: Case) -> Detail:
    return Detail(
        lead="The kubelet of the node that {name} was given refused to run it.",
        facts=[
            f"The node is {case.node}." if case.node else None,
            wording.says("The kubelet says", case.message),
        ],
        checks=[commands.NODE, commands.PODS_ON_NODE],
        is_final=True,
        fix="A refused pod is not tried again: let its controller replace it, or submit it again. If that "
        "is refused too, remove any nodeName from its spec, since that skips the scheduler's checks, and "
        "take the message to the platform team.",
    )
