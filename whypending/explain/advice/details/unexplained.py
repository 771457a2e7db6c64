"""Wording for problems whose cause is unknown, or whose class has no function of its own."""

from whypending.explain import wording
from whypending.explain.advice import templates
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import containers, scaling
from whypending.explain.load.cases import Case
from whypending.explain.load.surroundings import Surroundings
from whypending.model.catalogue import commands

_MAY_BE_GATED = (
    "It has no node and no verdict. A pod behind a scheduling gate looks like this, and `kubectl describe` "
    "may not print gates."
)


def quoted(case: Case, around: Surroundings) -> Detail:
    return Detail(facts=[wording.says("The message", case.message)])


def unknown(case: Case, around: Surroundings) -> Detail:
    if case.scale_up:
        return scaling.unseen(case)
    scheduler = case.needs.scheduler if not case.node or not case.is_open else None
    if case.exit and case.message == "Error":
        return Detail(
            lead="{name} failed, for a reason that only its log can tell.",
            facts=[containers.exited(case)],
            checks=[commands.LOG],
            fix="Read the container's log, and correct what it reports.",
        )
    if case.rule == "deadline_passed" and case.stall:
        return Detail(
            lead="{name} has had a node for over five minutes, and waits for a reason that no rule knows.",
            facts=[wording.says("The kubelet says", case.stall.words), f"The node is {case.node}."],
            checks=[commands.EVENTS, commands.NODE],
        )
    if case.rule == "deadline_passed":
        return Detail(
            lead="{name} has had a node for over five minutes, and nothing on record says why it waits.",
            facts=[case.node and f"The node is {case.node}."],
            checks=[commands.EVENTS, commands.NODE],
        )
    if case.message:
        said = wording.says("No rule knows this message", case.message)
        return Detail(facts=[scheduler and f"Its scheduler is {scheduler}.", said])
    if case.is_open and case.needs.has_record and case.needs.tolerations is None:
        return Detail(
            lead="The input names {name}, and has too little of it to say why it waits.",
            checks=["kubectl describe pod -n {namespace} {name} | whypending explain -f -"],
            fix="Run the first check: `kubectl describe` prints what a list leaves out.",
        )
    if case.is_open and case.needs.has_record and not (scheduler or case.node):
        return no_scheduler(case, around)
    return Detail(facts=[scheduler and f"Its scheduler is {scheduler}, whose events may have expired."])


def no_scheduler(case: Case, around: Surroundings) -> Detail:
    scheduler = case.needs.scheduler
    if scheduler is None:
        return Detail(facts=[_MAY_BE_GATED], checks=[commands.pod_field(".spec.schedulingGates")])
    is_own = scheduler != "default-scheduler"
    return Detail(
        facts=[f"Its scheduler is {scheduler}."],
        checks=["kubectl get pods -A | grep -F -e NAME -e {scheduler}"],
        values=[("scheduler", scheduler.removeprefix("default-"))],
        without_checks=".spec.schedulerName",
        fix=f"Ask the platform team whether {scheduler} is running."
        + f" If there is no such scheduler, correct schedulerName in {case.template}." * is_own,
    )


def escalation(case: Case, name: str | None) -> str:
    """The fix for `unknown`: how to collect evidence for the platform team, instead of a guess."""
    template = "whypending bundle {namespace}/{name}" if case.namespace else "whypending bundle {name}"
    command = templates.command(template, {"namespace": case.namespace, "name": name})
    if command is None:
        collect = "Run the first check. If it says no more, keep this input"
    else:
        collect = f"Collect the redacted evidence with `{command}` (and the same -f or --context, if any)"
    return f"{collect} and take it to the platform team. If the message recurs, add a rule for it."
