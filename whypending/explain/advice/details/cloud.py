"""Adds the cloud's own evidence to a finding: the cause detail, or which logs were read and showed
nothing."""

from dataclasses import replace

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.load.cases import Case
from whypending.explain.load.surroundings import Surroundings
from whypending.model.records import BOOT_LOG, CLOUD_ERROR, NOT_READ, NOTHING_FOUND

# Machines of one group fail alike, so a few of each sort of statement are enough.
_SHOWN = 2


def machine_alone(case: Case) -> Detail:
    """A machine's failure for which no scale-up is on record."""
    machines = (case.scale_up and case.scale_up.provider_ids) or ()
    return Detail(
        lead="A new machine failed as it started, with no pod on record as waiting for it.",
        facts=[f"That is {wording.named('machine', machines, 3)}." if machines else None],
    )


def with_evidence(detail: Detail, case: Case, around: Surroundings) -> Detail:
    statements, cause = around.statements(case), around.cause_details.get(case.cause_detail or "")
    if not (statements or cause):
        return detail

    def messages(reason: str) -> list[str]:
        return list(dict.fromkeys(each.message for each in statements if each.reason == reason))

    def quoted(message: str) -> str | None:
        return wording.says(
            "The machine's log says" if message in messages(BOOT_LOG) else "The error", message
        )

    detail = replace(detail, limits=[*detail.limits, *messages(NOT_READ)[:_SHOWN]])
    if cause:
        others = [fact for fact in detail.facts if not _quotes(fact, case.message)]
        quote = next((fact for fact in detail.facts if fact not in others), quoted(case.message))
        return replace(detail, facts=[*others, cause.summary, quote], fix=cause.fix, yaml=None)
    failures = [*messages(BOOT_LOG), *messages(CLOUD_ERROR)][:_SHOWN]
    untold = (each for each in failures if not any(_quotes(fact, each) for fact in detail.facts))
    # Mention the logs that showed nothing only if no log or error showed a failure.
    in_vain = [] if failures else messages(NOTHING_FOUND)[-_SHOWN:]
    return replace(detail, facts=[*detail.facts, *map(quoted, untold), *in_vain])


def _quotes(fact: str | None, message: str) -> bool:
    """Whether a sentence already quotes the message.

    Compare only the end, since a quotation may omit the start.
    """
    return fact is not None and wording.gist(message, 200).rstrip(". ")[-40:] in fact
