"""What holds a pod at each moment before it is placed: the furthest link of the chain that failed."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.analytics.config import BACKOFF, PLACEMENT
from whypending.analytics.diagnose.evidence import Evidence
from whypending.analytics.diagnose.rules import Cause, Clock, Deadline, Rule, first_answer
from whypending.model.catalogue import UNKNOWN, Catalogue

# An autoscaler answers within this, so the verdicts just before a trigger are part of its scale-up.
_REACTION = timedelta(minutes=3)
# A gang scheduler says "gang unschedulable" beside the real reason, and at most this long after it.
_GANG_ECHO = timedelta(minutes=5)
_ORDER = {"verdict": 0, "refusal": 1, "scale_up": 3}
_AFTER_DELIVERY = 2
_UNTESTED_GROUP = (
    "The autoscaler did not test the pod against groups that are at their maximum or in backoff. If the pod "
    "is meant for one of those, that is the cause."
)


class Moment(NamedTuple):
    """The latest word of each link."""

    at: datetime
    verdict: Evidence | None = None
    # Only a refusal that came after the latest scale-up.
    refusal: Evidence | None = None
    scale_up: Evidence | None = None
    verdict_at_trigger: Evidence | None = None
    last_failure: Evidence | None = None


def retry_of_a_failure(now: Moment, catalogue: Catalogue) -> Cause | None:
    """A scale-up is under way after one that failed. The earlier failure stays the cause until it works."""
    if now.last_failure and now.scale_up and now.scale_up.under_way and _is_awaited(now, catalogue):
        return now.last_failure.cause()
    return None


def scale_up_has_failed(now: Moment, catalogue: Catalogue) -> Cause | None:
    """Its scale-up failed. That stands until the autoscaler gives a reason that does not follow from it."""
    failure, refusal = now.last_failure, now.refusal
    if failure is None or failure is not now.scale_up:
        return None
    if refusal is None or refusal.shows("scale_up_backoff"):
        return failure.cause()
    # A machine that was asked for counts towards the maximum, and a broken one does until it is deleted.
    fills_the_group = refusal.shows("autoscaler_max_size") and (
        catalogue.traits(failure.failure_class).is_broken_machine or refusal.at - failure.at <= BACKOFF
    )
    # Karpenter leaves out the machines that the cloud has just refused.
    return failure.cause() if fills_the_group or refusal.failure_class == "no_matching_node_group" else None


def scale_up_is_under_way(now: Moment, catalogue: Catalogue) -> Cause | None:
    """A scale-up is under way: `waiting_for_node`, or `unknown` past a deadline that nobody witnessed."""
    return now.scale_up.cause() if now.scale_up and _is_awaited(now, catalogue) else None


def more_nodes_would_not_help(now: Moment, catalogue: Catalogue) -> Cause | None:
    """A broken or starting node, an unbound volume or a confirmed taint outranks any refusal."""
    verdict = now.verdict
    if verdict is None:
        return None
    lacks_toleration = verdict.failure_class == "untolerated_taint" and verdict.confirmed
    outranks = lacks_toleration or catalogue.traits(verdict.failure_class).outranks_refusal
    return verdict.cause() if outranks else None


def own_group_was_skipped(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The autoscaler does not test groups in backoff or at their maximum. One is blamed if no group was
    tested, if those tested were too small, or if the pod has a pool of its own and they were others'.
    """
    if now.refusal is None or (skipped := _skipped_for(now.refusal)) is None:
        return None
    tested = catalogue.traits(now.refusal.failure_class)
    is_about_others = tested.is_early_filter and _has_own_pool(now.verdict, catalogue)
    is_blamed = now.refusal.failure_class is None or tested.is_shortage or is_about_others
    return now.refusal.cause(skipped) if is_blamed else None


def every_group_is_too_small(now: Moment, catalogue: Catalogue) -> Cause | None:
    """Even a new node would be short of what it requests: `no_matching_node_group`."""
    if now.refusal and catalogue.traits(now.refusal.failure_class).is_shortage:
        return now.refusal.cause("no_matching_node_group")
    return None


def scheduler_got_further(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The autoscaler names a taint or a selector, and some node got past those. The verdict stands."""
    if not (now.refusal and now.verdict and catalogue.traits(now.refusal.failure_class).is_early_filter):
        return None
    said = now.verdict.failure_class
    got_further = said not in ("no_nodes", UNKNOWN) and not catalogue.traits(said).is_early_filter
    return now.verdict.cause() if got_further else None


def autoscaler_refuses(now: Moment, catalogue: Catalogue) -> Cause | None:
    """Why no group would grow. A taint or a selector is in doubt if some group was not tested."""
    if now.refusal is None:
        return None
    is_doubtful = catalogue.traits(now.refusal.failure_class).is_early_filter and _skipped_for(now.refusal)
    return now.refusal.cause(doubt=_UNTESTED_GROUP if is_doubtful else None)


def scheduler_refuses(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The latest verdict, as the nodes and pools explain it."""
    return now.verdict and now.verdict.cause()


RULES: tuple[Rule[Moment, Cause], ...] = (
    retry_of_a_failure,
    scale_up_has_failed,
    scale_up_is_under_way,
    more_nodes_would_not_help,
    own_group_was_skipped,
    every_group_is_too_small,
    scheduler_got_further,
    autoscaler_refuses,
    scheduler_refuses,
)


def over_time(
    evidence: Iterable[Evidence], waited_until: datetime, clock: Clock, catalogue: Catalogue
) -> tuple[list[tuple[datetime, Cause]], list[Deadline]]:
    """The cause from each moment at which it may change, and when to look again."""
    steps, deadlines = _steps(evidence, waited_until, clock)
    causes: list[tuple[datetime, Cause]] = []
    # Until the autoscaler has spoken, a trigger may yet explain the latest verdicts.
    unanswered, first_trigger = 0, None
    for now in _moments(steps):
        cause, rule = first_answer(RULES, now, catalogue)
        if cause is None:
            continue
        causes.append((now.at, cause := cause if cause.rule else cause._replace(rule=rule)))
        if now.scale_up is None and now.refusal is None:
            unanswered = len(causes)
        elif now.scale_up and first_trigger in (None, now.at):
            first_trigger = now.at
            for place in reversed(range(unanswered)):
                if now.at - causes[place][0] > _REACTION:
                    break
                causes[place] = (causes[place][0], cause)
    return causes, deadlines


_Step = tuple[datetime, Evidence | None]


def _steps(
    evidence: Iterable[Evidence], waited_until: datetime, clock: Clock
) -> tuple[list[_Step], list[Deadline]]:
    """The evidence in order, and with no evidence the moments at which a delivered node stops explaining."""
    steps: list[_Step] = []
    deadlines = []
    for each in evidence:
        if each.due:
            deadlines.append(Deadline(each.at, of_nodes=True))
        if each.source in _ORDER and (not each.due or clock.has_passed(deadlines[-1])):
            steps.append((each.at, each))
        if each.delivered_at and (at := max(each.at, each.delivered_at + PLACEMENT)) < waited_until:
            deadlines.append(Deadline(at))
            steps += [(at, None)] * clock.has_passed(deadlines[-1])
    return sorted(steps, key=_in_order), deadlines


def _in_order(step: _Step) -> tuple[object, ...]:
    at, each = step
    if each is None:
        return at, _AFTER_DELIVERY
    # Of scale-ups made at once, one that is still going comes last, and so outranks one that failed.
    names = (each.failure_class or "", each.scale_up_id or "", each.message or "")
    return at, _ORDER[each.source], not each.failed, names


def _moments(steps: Iterable[_Step]) -> Iterator[Moment]:
    verdict = refusal = scale_up = last_failure = None
    specific_at: datetime | None = None
    at_trigger: dict[str | None, Evidence | None] = {}
    for at, each in steps:
        if each and each.source == "refusal":
            refusal = each
        elif each and each.source == "scale_up":
            scale_up, refusal = each, None
            at_trigger.setdefault(each.scale_up_id, verdict)
            last_failure = each if _is_failure(each) else last_failure
        elif each and each.failure_class != "gang_incomplete":
            verdict, specific_at = each, at
        elif each and (specific_at is None or at - specific_at > _GANG_ECHO):
            verdict = each
        earlier = at_trigger[scale_up.scale_up_id] if scale_up else None
        yield Moment(at, verdict, refusal, scale_up, earlier, last_failure)


def _is_failure(scale_up: Evidence) -> bool:
    return bool(scale_up.failed) and scale_up.failure_class != UNKNOWN


def _is_awaited(now: Moment, catalogue: Catalogue) -> bool:
    """Whether the latest scale-up may still bring the pod's node."""
    if now.scale_up is None or now.refusal or _is_failure(now.scale_up):
        return False
    came_at = now.scale_up.delivered_at
    if came_at and (now.at >= came_at + PLACEMENT or (now.verdict and now.verdict.at > came_at)):
        return False
    return not _refuses_the_new_node(now.verdict, now.verdict_at_trigger, catalogue)


def _refuses_the_new_node(verdict: Evidence | None, earlier: Evidence | None, catalogue: Catalogue) -> bool:
    """A verdict that counts more nodes than at the trigger, and has a new reason, is about the new node."""
    if verdict is None or earlier is None or verdict.nodes_total is None or earlier.nodes_total is None:
        return False
    traits = catalogue.traits(verdict.failure_class)
    # A node that is starting is refused for these as a matter of course.
    passes = traits.shows_own_pool or traits.is_early_filter or traits.is_broken_machine or verdict.confirmed
    is_new = verdict.failure_class not in (earlier.failure_class, "waiting_for_node", "gang_incomplete")
    return verdict.nodes_total > earlier.nodes_total and is_new and not passes


def _skipped_for(refusal: Evidence) -> str | None:
    return next(filter(refusal.shows, ("scale_up_backoff", "autoscaler_max_size")), None)


def _has_own_pool(verdict: Evidence | None, catalogue: Catalogue) -> bool:
    if verdict is None:
        return False
    is_at_zero = verdict.failure_class == "no_nodes" and verdict.node_pool is not None
    return is_at_zero or catalogue.traits(verdict.failure_class).shows_own_pool
