"""What took a pod or its node away."""

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import nodes
from whypending.explain.load import history
from whypending.explain.load.cases import Case
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.catalogue import commands

_FULL_DISK = (
    "Ask the platform team what fills the node, such as images, logs or another pod's files, and for a "
    "larger disk. The kubelet evicts the pod that is furthest over its request, which may not be the cause."
)
IGNORE_DISRUPTION = """podFailurePolicy:
  rules:
  - action: Ignore
    onPodConditions:
    - type: DisruptionTarget
      status: 'True'"""


def node_went(case: Case, around: Surroundings) -> Detail:
    if case.kind not in ("Pod", "Node") and "job_failed" in case.contributing:
        return _job_failed(case, around)
    where = f"The machine: {nodes.machine(case, around, case.node)}." if case.node else None
    is_node = case.kind == "Node"
    if not is_node and "The node had condition" in case.message:
        return Detail(
            lead="The kubelet refused {name}, as its node was already short of memory, disk or process ids.",
            facts=[where, wording.says("The report", case.message)],
            fix="Replace the pod, or let its controller. Then ask the platform team what fills the node.",
        )
    if case.rule == "evicted_by_a_taint":
        return _evicted_by_a_taint(case, around, where)
    # An eviction's own message names the resource and the amounts.
    report = (
        case.message if case.cause == "node_pressure_eviction" else around.node_report(case) or case.message
    )
    return Detail(
        lead=around.entry.node_summary if is_node else None,
        facts=[where, wording.says("The report", report)],
        fix=_FULL_DISK if case.named_owner == "platform" else around.entry.node_fix if is_node else None,
    )


def _evicted_by_a_taint(case: Case, around: Surroundings, where: str | None) -> Detail:
    index = around.nodes(case)
    taints = (
        str(taint)
        for node in index.members(index.having("node", case.node))
        for taint in (*packed.taints(node.taints), *packed.taints(node.lifecycle_taints))
        if taint.effect == "NoExecute"
    )
    named = wording.listed(taints)
    return Detail(
        lead="{name} was evicted by a NoExecute taint. Its node was not lost.",
        facts=[named and f"The taint is {named}.", where],
        checks=[commands.NODE],
        without_checks="poddisruptionbudgets",
        fix="Ask the platform team who put the taint there, and for how long. A disruption budget does not "
        "stop such an eviction, so ask them to use NoSchedule and a drain for running work.",
    )


def _job_failed(case: Case, around: Surroundings) -> Detail:
    """For a job that failed because a pod was disrupted. Its own message blames only the backoff limit."""
    is_job = case.kind == "Job"
    return Detail(
        lead=f"{{kind}} {{name}} failed when a pod of it was disrupted. {around.entry.node_summary or ''}",
        facts=[wording.says("The job says", case.message)],
        fix="Submit it again, with a policy that keeps disruptions from counting against backoffLimit (it "
        "needs restartPolicy Never):"
        if is_job
        else None,
        yaml=IGNORE_DISRUPTION if is_job else None,
    )


def preempted(case: Case, around: Surroundings) -> Detail:
    needs, named = case.needs, case.preempted_by
    preemptor = around.name(history.preemptors, case, lambda each: each.preempted_by)
    priority = f"{needs.priority}{f' ({needs.priority_class})' if needs.priority_class else ''}"
    where = f" on node {case.node}" if case.node else ""
    return Detail(
        facts=[
            named and f"It gave way to {preemptor or named}{where}.",
            f"Its own priority is {priority}." if needs.priority is not None else None,
            None if preemptor else wording.says("The report", case.message),
        ]
    )
