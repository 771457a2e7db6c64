"""What a catalogue entry is made of.

Built-in patterns are regular expressions in lower case. They see a message in lower case, with
its reason in front and each run of white space as one space. Each must hold some literal text
outside its groups: that text decides whether the expression is worth running at all.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from whypending.model.catalogue.cause_details import CauseDetail, first_match
from whypending.model.catalogue.traits import Traits

OWNERS = ("workload", "platform", "provider", "none")
PLACEHOLDERS = ("namespace", "name", "kind", "node", "group")
UNKNOWN = "unknown"
_NO_TRAITS = Traits()


class Strength(IntEnum):
    """Of the patterns that match a message, or one item of a scheduler's or autoscaler's list of reasons,
    only the strongest count.
    """

    UNEXPLAINED = 0
    # Says no more than that something of this family went wrong.
    FALLBACK = 1
    # Often wraps an error that says more.
    GENERIC = 2
    SPECIFIC = 3
    # Wins over any other errors that the message quotes.
    DECISIVE = 4
    USER = 5


class Stage(IntEnum):
    """How far a node or node group got through the scheduler's filters.

    The one that got furthest gives the main cause.
    """

    # The autoscaler skipped the group without looking at the pod.
    UNTESTED = 0
    GANG = 1
    POOL = 2
    TAINT = 3
    SELECTOR = 4
    # The scheduler tests this first, but a node that fails the selector could never be used.
    UNAVAILABLE = 5
    PORTS = 6
    CPU_OR_MEMORY = 7
    OTHER_RESOURCE = 8
    GPU = 9
    VOLUME_LIMITS = 10
    VOLUME_BINDING = 11
    VOLUME_ZONE = 12
    SPREAD = 13
    POD_AFFINITY = 14
    DEVICES = 15
    INSTANCE_TYPE = 16
    POOL_LIMIT = 17
    # About the pod as a whole, before or after any node is looked at.
    WHOLE_POD = 18


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """`reason` must match a whole reason, `message` anywhere, and `unless` nowhere."""

    reason: str | None = None
    message: str | None = None
    unless: str | None = None
    strength: Strength = Strength.SPECIFIC
    stage: Stage = Stage.WHOLE_POD
    # Match only in a scheduler's or autoscaler's refusal. "Insufficient memory" means something else in a
    # program's log.
    verdict_only: bool = False
    # A symptom that another message about the same pod should explain.
    vague: bool = False


@dataclass(frozen=True, kw_only=True)
class FailureClass:
    """One way to fail. `summary`, `checks` and `fix` are `str.format` templates over `PLACEHOLDERS`."""

    id: str
    category: str
    owner: str
    # In every chart. See `model/colours.py`.
    colour: str | None = None
    # Overrides `owner`: regular expressions for the deciding message or its reason, ignoring case, each with
    # the owner to use if it matches.
    owner_if: Mapping[str, str] = field(default_factory=dict)
    traits: Traits
    description: str
    summary: str
    checks: tuple[str, ...]
    fix: str
    # The fix in one sentence, with no placeholders.
    advice: str
    # For a finding about a node itself, where `summary` and `fix` speak of a pod.
    node_summary: str | None = None
    node_fix: str | None = None
    # The caveat shown when the class is inferred only from a missed deadline, with no error message.
    doubt: str = "Nothing reported a failure. A deadline has passed, and it may only be slow."
    provider_checks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    patterns: tuple[Pattern, ...] = ()

    def owner_named_in(self, words: str | None) -> str | None:
        named = (
            owner for each, owner in self.owner_if.items() if re.search(each, words or "", re.IGNORECASE)
        )
        return next(named, None)

    def checks_for(self, provider: str | None) -> tuple[str, ...]:
        """The checks that hold everywhere, then the provider's own."""
        return (*self.checks, *self.provider_checks.get(provider or "", ()))


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Every class, by id. It hashes by identity, so that what is compiled from it can be cached."""

    classes: Mapping[str, FailureClass]
    # By category, the traits of a class that names none.
    usual: Mapping[str, Traits]
    # By id, in the order in which they are tried.
    cause_details: Mapping[str, CauseDetail]

    def traits(self, class_id: str | None) -> Traits:
        """The class's traits.

        A class that was removed from the rules file may still be in the store, and has none.
        """
        entry = self.classes.get(class_id or "")
        return entry.traits if entry else _NO_TRAITS

    def cause_detail(self, failure_class: str | None, message: str | None) -> CauseDetail | None:
        """The finer cause that the decisive message of a failure of this class shows."""
        within = (each for each in self.cause_details.values() if failure_class in each.classes)
        return match.detail if message and (match := first_match(within, message)) else None

    def where(self, test: Callable[[Traits], object]) -> list[str]:
        """The ids of the classes whose traits pass the test."""
        return [entry.id for entry in self.classes.values() if test(entry.traits)]


def says(
    *messages: str,
    strength: Strength = Strength.SPECIFIC,
    reason: str | None = None,
    unless: str | None = None,
    vague: bool = False,
    stage: Stage = Stage.WHOLE_POD,
) -> tuple[Pattern, ...]:
    """Patterns that match anywhere in the message or its reason."""
    return tuple(
        Pattern(message=message, reason=reason, unless=unless, strength=strength, vague=vague, stage=stage)
        for message in messages
    )


def word(expression: str) -> str:
    """A state's name, but not inside the name of a pod or an image."""
    return f"(^|[^a-z0-9/=_-]){expression}($|[^a-z0-9_-])"


def excluded(reason: str) -> str:
    """One reason in Kueue's message that topology-aware scheduling found no node for any pod."""
    return rf"fit any of [0-9]+ pod\(s\)[^;]*; excluded: [^;]*{reason}"


def reasons(
    *names: str, strength: Strength = Strength.SPECIFIC, unless: str | None = None, vague: bool = False
) -> tuple[Pattern, ...]:
    """Reasons that count whatever their message."""
    return tuple(Pattern(reason=name, unless=unless, strength=strength, vague=vague) for name in names)


def refuses(
    stage: Stage,
    *items: str,
    strength: Strength = Strength.SPECIFIC,
    unless: str | None = None,
    vague: bool = False,
) -> tuple[Pattern, ...]:
    """Patterns that count only in a scheduler's or an autoscaler's refusal of a pod."""
    return tuple(
        Pattern(message=item, stage=stage, strength=strength, unless=unless, vague=vague, verdict_only=True)
        for item in items
    )
