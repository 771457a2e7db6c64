"""What can be said where no rule, or no function here, knows more."""

from whypending.explain import templates, wording
from whypending.explain.cases import Case, Detail
from whypending.explain.details import scaling
from whypending.explain.surroundings import Surroundings


def quoted(case: Case, around: Surroundings) -> Detail:
    return Detail(facts=[wording.says("The message", case.message)])


def unknown(case: Case, around: Surroundings) -> Detail:
    if case.scale_up:
        seen = f"A scale-up of {scaling.group_of(case)} was triggered, and nothing shows whether a node came."
        return Detail(facts=[seen], checks=["kubectl get nodes --sort-by=.metadata.creationTimestamp"])
    scheduler = case.needs.scheduler if not case.node or not case.is_open else None
    if case.message:
        return Detail(
            facts=[
                f"Its scheduler is {scheduler}." if scheduler else None,
                wording.says("No rule knows this message", case.message),
            ]
        )
    return Detail(
        facts=[
            f"Its scheduler, {scheduler}, has said nothing about it: check that it runs."
            if scheduler
            else None
        ],
        checks=["kubectl get pods -A | grep -F -e NAME -e {scheduler}"],
        values=[("scheduler", scheduler.removeprefix("default-") if scheduler else None)],
    )


def escalation(case: Case, name: str | None, *, is_stored: bool) -> str:
    """The fix for `unknown`: evidence to hand on, in place of a guess."""
    template = "whypending bundle {namespace}/{name}" if case.namespace else "whypending bundle {name}"
    command = templates.command(template, {"namespace": case.namespace, "name": name})
    if command is None:
        collect = "Run the first check. If it says no more, keep this input"
    elif is_stored:
        collect = f"Collect the redacted evidence with `{command}`"
    else:
        collect = f"Store this input with `whypending import`, collect the redacted evidence with `{command}`"
    return f"{collect} and take it to the platform team. If the message recurs, add a rule for it."
