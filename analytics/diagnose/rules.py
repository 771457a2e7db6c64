"""What all rules share: how a list of them is run, and the `Cause` that they return."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from whypending.model.catalogue import Catalogue

Given = TypeVar("Given")
Answer = TypeVar("Answer")
# A rule returns None if it does not apply.
Rule = Callable[[Given, Catalogue], Answer | None]


def a_few(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + ", and others" * (len(names) > 3)


def first_answer(
    rules: Iterable[Rule[Given, Answer]], given: Given, catalogue: Catalogue
) -> tuple[Answer, str] | tuple[None, None]:
    """The answer of the first rule that applies, and that rule's name."""
    for rule in rules:
        if (answer := rule(given, catalogue)) is not None:
            return answer, rule.__name__
    return None, None


class Cause(NamedTuple):
    failure_class: str
    rule: str | None = None
    inferred: bool = False
    # Why the cause may be wrong, one sentence on each line.
    doubts: str | None = None
    # Set only if the evidence names another owner than the class's.
    named_owner: str | None = None
    # The evidence that was used.
    message: str | None = None
    evidence_at: datetime | None = None
    scale_up_id: str | None = None
    node_group: str | None = None
    node_pool: str | None = None
    cause_detail: str | None = None
