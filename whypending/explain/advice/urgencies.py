"""Whether a problem is `broken`, is only `waiting`, or is for its `owner` to mend."""

from typing import Protocol

from whypending.explain.advice.details import quotas
from whypending.model.catalogue.entries import FailureClass

# These rules give a class that normally ends by waiting, in a case where waiting will not end it.
_BY_RULE = {"gangs_are_deadlocked": "broken", "led_to_deactivation": "owner"}


class Concluded(Protocol):
    @property
    def named_owner(self) -> str | None: ...
    @property
    def rule(self) -> str | None: ...
    @property
    def message(self) -> str | None: ...


def urgency(entry: FailureClass, it: Concluded) -> str:
    is_a_wait = entry.traits.ends_by_waiting or not entry.traits.is_fault
    if entry.traits.refuses_creation:
        is_a_wait = is_a_wait and quotas.will_make_room(it.message or "")
    if is_a_wait and it.named_owner != "workload":
        return _BY_RULE.get(it.rule or "", "waiting")
    return "owner" if (it.named_owner or entry.owner) == "workload" else "broken"
