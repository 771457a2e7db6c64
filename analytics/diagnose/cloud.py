"""Rules that use the cloud's own errors and boot logs to explain a scale-up that did not succeed."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from whypending.analytics.diagnose.rules import Rule, first_answer
from whypending.model.catalogue import Catalogue
from whypending.model.catalogue.cause_details import Match, first_match
from whypending.model.records import BOOT_LOG, CLOUD_ERROR

# How a statement was matched to a scale-up. `alone` means that it matches no scale-up on record.
Tie = Literal["machine", "group", "time", "alone"]

_DOUBTS_OF_TIES = {
    "group": "The cloud's evidence is tied to this scale-up by its group and time, not by a machine's id.",
    "time": "The cloud's evidence is tied to this scale-up by its time alone, and may be another machine's.",
}
_MAY_BE_WELL = "Some of its machines did join, and the line may be from one of those."
_MAY_SURVIVE = "A machine can get past this line, and nothing else on record shows that this one did not."


class Said(NamedTuple):
    """One statement from the cloud (an error or a boot log), classified by the catalogue."""

    reason: str
    message: str
    read_at: datetime
    tie: Tie
    # Null if it reports no failure.
    failure_class: str | None
    match: Match | None

    @property
    def is_final(self) -> bool:
        """Whether this statement alone proves that the machine will not join."""
        return self.reason == CLOUD_ERROR or (self.match is not None and self.match.detail.is_fatal)


class Account(NamedTuple):
    """How a scale-up ended, judging only by Kubernetes' records."""

    outcome: str
    failure_class: str | None = None
    message: str | None = None
    # Fewer nodes have registered than were asked for.
    lacks_nodes: bool = True
    is_watched: bool = False
    # Some nodes did register, so the statement may be about one of the healthy machines.
    has_nodes: bool = False


class Given(NamedTuple):
    account: Account
    said: Said


class Revision(NamedTuple):
    failure_class: str
    said: Said
    doubts: str | None


def read(reason: str, message: str, at: datetime, tie: Tie, lead: str | None, catalogue: Catalogue) -> Said:
    """Classify a statement. `lead` is the class that the message patterns found in it, if it is an error."""
    match = first_match(catalogue.cause_details.values(), message)
    classes = match.detail.classes if match else ()
    if reason == BOOT_LOG:
        return Said(reason, message, at, tie, (*classes, "node_never_joined")[0], match)
    if reason != CLOUD_ERROR:
        return Said(reason, message, at, tie, None, None)
    if names_a_cause(lead, catalogue) or lead == "gpu_hardware_fault":
        return Said(reason, message, at, tie, lead, None)
    # Say `node_never_joined` only if the error itself shows that the machine booted. Any other error is a
    # failed launch, which a cause detail about booting cannot explain.
    has_booted = lead == "node_never_joined" and not (match and not match.detail.is_in_logs)
    failure_class = "node_never_joined" if has_booted else "scale_up_failed"
    return Said(reason, message, at, tie, failure_class, match if failure_class in classes else None)


def log_explains_the_stuck_node(given: Given, catalogue: Catalogue) -> Revision | None:
    """The scale-up's machine never became a usable node, and its boot log shows why.

    The class stays, and gains that cause detail.
    """
    account, said = given
    if not (said.match and account.failure_class and account.failure_class in said.match.detail.classes):
        return None
    is_broken = all(catalogue.traits(each.failure_class).is_broken_machine for each in given)
    return _revision(account.failure_class, given) if is_broken else None


def cloud_says_why(given: Given, catalogue: Catalogue) -> Revision | None:
    """Nodes are missing, and the cloud's error or the machine's boot log names a cause that the autoscaler
    did not. While a watched scale-up is still in progress, only an error or a fatal log line counts."""
    account, said = given
    is_passing = said.match and said.match.detail.is_passing and said.tie != "alone"
    if not (account.lacks_nodes and said.failure_class) or is_passing:
        return None
    if account.failure_class:
        adds_something = said.match or names_a_cause(said.failure_class, catalogue) or not account.message
        return _revision(said.failure_class, given) if adds_something else None
    if not said.is_final and account.is_watched and account.outcome == "in_progress":
        return None
    return _revision(said.failure_class, given, None if said.is_final else _MAY_SURVIVE)


RULES: tuple[Rule[Given, Revision], ...] = (log_explains_the_stuck_node, cloud_says_why)


def revise(
    account: Account, statements: Iterable[Said], catalogue: Catalogue
) -> tuple[Revision, str] | tuple[None, None]:
    """Apply the rules to the most informative statement first, unless the autoscaler already named the
    cause."""
    own_class, own_report = account.failure_class, account.message
    if not (names_a_cause(own_class, catalogue) or catalogue.cause_detail(own_class, own_report)):
        for said in sorted(statements, key=lambda each: _rank(each, catalogue)):
            if (answer := first_answer(RULES, Given(account, said), catalogue))[0]:
                return answer
    return None, None


def _rank(said: Said, catalogue: Catalogue) -> tuple[object, ...]:
    """Sort key, most informative first.

    A failed boot ranks above a refused launch, since a retry got past that.
    """
    detail = said.match and said.match.detail
    return (
        not (detail or names_a_cause(said.failure_class, catalogue)),
        not catalogue.traits(said.failure_class).is_broken_machine,
        bool(said.match and said.match.sign.doubt),
        list(catalogue.cause_details).index(detail.id) if detail else -1,
        said.tie != "machine",
        said.read_at,
        said.message,
    )


def names_a_cause(failure_class: str | None, catalogue: Catalogue) -> bool:
    """Whether a class says why a scale-up failed, as a stockout does, and not merely that it failed."""
    traits = catalogue.traits(failure_class)
    return traits.fails_scale_up and not (traits.generality or traits.is_broken_machine)


def _revision(failure_class: str, given: Given, doubt: str | None = None) -> Revision:
    account, said = given
    may_be_well = account.has_nodes and account.lacks_nodes and not said.is_final
    doubts = (
        said.match and said.match.sign.doubt,
        _DOUBTS_OF_TIES.get(said.tie),
        _MAY_BE_WELL if may_be_well else doubt,
    )
    return Revision(failure_class, said, "\n".join(filter(None, doubts)) or None)
