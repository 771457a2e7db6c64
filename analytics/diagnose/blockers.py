"""Rules for what blocks an unscheduled pod at each moment, given what the scheduler and the autoscaler said.

Of the chain from scheduler to autoscaler to cloud to node, the cause is the furthest step that failed.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.analytics.clock import Clock, Deadline
from whypending.analytics.config import BACKOFF, NEVER, PLACEMENT, SKEW
from whypending.analytics.diagnose.evidence import Evidence
from whypending.analytics.diagnose.outlooks import autoscaler_has_yet_to_act
from whypending.analytics.diagnose.rules import Cause, Rule, first_answer
from whypending.analytics.diagnose.verdicts import selected_nodes_lack_the_gpus
from whypending.model.catalogue import UNKNOWN, Catalogue

# An autoscaler reacts within this time, so the wait just before a pod's trigger is put down to that scale-up.
_REACTION = timedelta(minutes=3)
# A gang scheduler also says "gang unschedulable", up to this long after it gives the real reason.
_GANG_ECHO = timedelta(minutes=5)
# An autoscaler can be configured to ignore new pods for a while, but rarely for longer than this.
_LONGEST_DELAY = timedelta(minutes=10)
_ORDER = {"verdict": 0, "outlook": 1, "deadlock": 2, "refusal": 3, "scale_up": 5}
_AFTER_DELIVERY = 4
_NO_GROUP = "no_matching_node_group"
_NOT_ON_OFFER = "had enough resources, had a required offering"
_NOT_YET = autoscaler_has_yet_to_act.__name__
_UNANSWERED = "A pool could grow for the pod, and no word of the autoscaler on it is on record."
_UNTESTED_LABELS = (
    "The autoscaler tests taints first. If a tainted group has the labels that the pod selects, the cause is "
    "a missing toleration."
)
_NO_MACHINE = "The autoscaler finds no machine for it, which may be for a stockout or a limit."
_SKIPPED = "The autoscaler did not test the pod against that group, so it may not fit there either."
_TOO_SMALL = "The autoscaler names no group. One that it refused for a taint or a label may be large enough."
_UNTESTED_GROUP = (
    "The autoscaler did not test the pod against groups that are at their maximum or in backoff. If the pod "
    "is meant for one of those, that is the cause."
)


class Moment(NamedTuple):
    """The latest evidence from each source at one moment of a pod's wait."""

    at: datetime
    verdict: Evidence | None = None
    # Set only if the refusal came after the latest scale-up.
    refusal: Evidence | None = None
    scale_up: Evidence | None = None
    verdict_at_trigger: Evidence | None = None
    # The last failure in the group of the latest scale-up.
    last_failure: Evidence | None = None
    # Set only if the outlook came after the latest refusal.
    outlook: Evidence | None = None
    # The autoscaler has said nothing about the pod, and `_LONGEST_DELAY` has passed.
    is_unanswered: bool = False
    # Set only if the deadlock still held at the latest verdict.
    deadlock: Evidence | None = None


def retry_of_a_failure(now: Moment, catalogue: Catalogue) -> Cause | None:
    """A scale-up is under way in a node group whose last one failed.

    That failure stays the cause until a retry works.
    """
    if now.last_failure and now.scale_up and now.scale_up.under_way and _is_awaited(now, catalogue):
        return now.last_failure.cause()
    return None


def fallback_is_blocked(now: Moment, catalogue: Catalogue) -> Cause | None:
    """One capacity type (such as spot) was out of stock, and the autoscaler is unavailable, so it cannot
    try the other: `autoscaler_unavailable`."""
    failure, outlook = now.scale_up, now.outlook
    if not (failure and outlook and failure.has_fallback and outlook.is_outage and not now.refusal):
        return None
    return outlook.cause() if failure.failure_class == "cloud_stockout" else None


def scale_up_has_failed(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The pod's latest scale-up failed.

    That failure stays the cause until the autoscaler refuses for a reason that is not a result of it, as
    backoff is.
    """
    failure, refusal = now.last_failure, now.refusal
    if failure is None or failure is not now.scale_up:
        return None
    if refusal is None or refusal.shows("scale_up_backoff"):
        return failure.cause()
    # A requested machine counts towards the group's maximum, and a broken one keeps counting until it is
    # deleted.
    is_recent = refusal.at - failure.at <= BACKOFF
    fills_the_group = refusal.shows("autoscaler_max_size") and (
        is_recent or catalogue.traits(failure.failure_class).is_broken_machine
    )
    # Karpenter excludes instance types that the cloud has just refused, and then reports that none fits.
    is_left_out = refusal.shows(_NO_GROUP) and (is_recent or refusal.failure_class == _NO_GROUP)
    return failure.cause() if fills_the_group or is_left_out else None


def scale_up_is_under_way(now: Moment, catalogue: Catalogue) -> Cause | None:
    """A scale-up is under way: `waiting_for_node`.

    If its deadline passed and nothing on record shows how it ended: `unknown`.
    """
    return now.scale_up.cause() if now.scale_up and _is_awaited(now, catalogue) else None


def more_nodes_would_not_help(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The scheduler's verdict shows a broken or starting node, or an unbound volume.

    That is the cause, whatever the autoscaler says.
    """
    verdict = now.verdict
    return verdict.cause() if verdict and catalogue.traits(verdict.failure_class).outranks_refusal else None


def gangs_are_deadlocked(now: Moment, catalogue: Catalogue) -> Cause | None:
    """All the GPUs that the pod could use are held by partly scheduled gangs, its own among them, and no
    new node is expected: `gang_incomplete`."""
    may_grow = now.outlook and now.outlook.rule == _NOT_YET and not (now.is_unanswered or now.scale_up)
    return now.deadlock.cause() if now.deadlock and not may_grow else None


def nodes_of_no_autoscaler_are_full(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The autoscaler has no pool for the pod, but existing nodes could take it if they had room.

    The scheduler's verdict is the cause.
    """
    verdict, refusal = now.verdict, now.refusal
    if not (verdict and refusal and verdict.confirmed) or _skipped_for(refusal):
        return None
    traits, why_not = catalogue.traits(verdict.failure_class), refusal.failure_class
    # We compare a pod with a node's total size only for GPUs, so only then do we know that the node is big
    # enough.
    has_gpu_nodes = traits.lacks_room and verdict.rule != selected_nodes_lack_the_gpus.__name__
    is_unfit = why_not == _NO_GROUP or catalogue.traits(why_not).is_early_filter
    if (has_gpu_nodes and is_unfit) or (traits.shows_own_pool and why_not == "node_affinity_mismatch"):
        return verdict.cause(doubt=None if refusal.confirmed or why_not != _NO_GROUP else _NO_MACHINE)
    return None


def autoscaler_lacks_its_label(now: Moment, catalogue: Catalogue) -> Cause | None:
    """Karpenter does not know a label that the pod selects, yet some nodes match the selector.

    Karpenter does not manage those nodes, so the scheduler's verdict is the cause.
    """
    verdict, refusal = now.verdict, now.refusal
    if not (verdict and refusal and catalogue.traits(verdict.failure_class).shows_own_pool):
        return None
    is_foreign = "does not have known values" in (refusal.message or "") and not refusal.confirmed
    return verdict.cause() if is_foreign and not _skipped_for(refusal) else None


def pools_explain_the_refusal(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The autoscaler refused, and the state of its pools explains why. That explanation is the cause."""
    return now.refusal.cause() if now.refusal and now.refusal.confirmed else None


def autoscaler_has_not_answered(now: Moment, catalogue: Catalogue) -> Cause | None:
    """A new node would help, and the autoscaler has said nothing about the pod.

    The rules for an autoscaler's silence give the cause. Once it answers, that answer also explains the time
    spent waiting for it.
    """
    verdict, outlook = now.verdict, now.outlook
    if not (verdict and outlook) or now.refusal or (now.scale_up and not outlook.is_outage):
        return None
    # A new node can help with a taint too: the pool that the pod needs may have no nodes yet.
    is_taint = verdict.failure_class == "untolerated_taint"
    if not (catalogue.traits(verdict.failure_class).new_node_helps or is_taint):
        return None
    is_idle = outlook.rule == _NOT_YET
    if (is_idle and now.is_unanswered) or (is_taint and is_idle and not outlook.confirmed):
        return verdict.cause(doubt=_UNANSWERED)
    cause = outlook.cause()
    return cause and cause._replace(message=cause.message or verdict.message)


def toleration_is_missing(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The nodes on record confirm that a taint keeps the pod off: `untolerated_taint`.

    This wins over an autoscaler's refusal that its pools do not explain.
    """
    verdict = now.verdict
    if not (verdict and verdict.failure_class == "untolerated_taint" and verdict.confirmed):
        return None
    return verdict.cause(doubt=_UNTESTED_GROUP if now.refusal and _skipped_for(now.refusal) else None)


def machines_are_not_on_offer(now: Moment, catalogue: Catalogue) -> Cause | None:
    """Karpenter has instance types that would fit the pod, and none has an available offering:
    `cloud_stockout`."""
    refusal = now.refusal
    if not (refusal and refusal.failure_class == _NO_GROUP and _NOT_ON_OFFER in (refusal.message or "")):
        return None
    return refusal.cause("cloud_stockout", "They may never be sold in that zone, or as that capacity type.")


def own_group_was_skipped(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The autoscaler skipped a node group that is in backoff or at its maximum.

    That is the cause if it tested no other group, if those that it tested were too small, or if they failed
    on a taint or a label while the pod has a pool of its own.
    """
    if now.refusal is None or (skipped := _skipped_for(now.refusal)) is None:
        return None
    tested = catalogue.traits(now.refusal.failure_class)
    is_about_others = tested.is_early_filter and _has_own_pool(now.verdict, catalogue)
    is_blamed = now.refusal.failure_class is None or tested.is_shortage or is_about_others
    return now.refusal.cause(skipped, _SKIPPED) if is_blamed else None


def every_group_is_too_small(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The autoscaler says that even a new node would be too small for the pod: `no_matching_node_group`."""
    if now.refusal and catalogue.traits(now.refusal.failure_class).is_shortage:
        return now.refusal.cause(_NO_GROUP, _TOO_SMALL)
    return None


def scheduler_got_further(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The autoscaler blames a taint or a selector, but the scheduler found nodes that pass both.

    The scheduler's verdict is the cause.
    """
    if not (now.refusal and now.verdict and catalogue.traits(now.refusal.failure_class).is_early_filter):
        return None
    said = now.verdict.failure_class
    got_further = said not in ("no_nodes", UNKNOWN) and not catalogue.traits(said).is_early_filter
    return now.verdict.cause() if got_further else None


def autoscaler_refuses(now: Moment, catalogue: Catalogue) -> Cause | None:
    """The autoscaler's reason for not adding a node is the cause.

    A taint or a selector is marked as doubtful if some node group was not tested for it.
    """
    if (refusal := now.refusal) is None:
        return None
    if catalogue.traits(refusal.failure_class).is_early_filter and _skipped_for(refusal):
        return refusal.cause(doubt=_UNTESTED_GROUP)
    hides_labels = refusal.failure_class == "node_affinity_mismatch" and refusal.shows("untolerated_taint")
    return refusal.cause(doubt=_UNTESTED_LABELS if hides_labels else None)


def scheduler_refuses(now: Moment, catalogue: Catalogue) -> Cause | None:
    """Otherwise the cause is the scheduler's latest verdict, checked against the nodes and pools."""
    return now.verdict and now.verdict.cause()


RULES: tuple[Rule[Moment, Cause], ...] = (
    retry_of_a_failure,
    fallback_is_blocked,
    scale_up_has_failed,
    scale_up_is_under_way,
    more_nodes_would_not_help,
    gangs_are_deadlocked,
    nodes_of_no_autoscaler_are_full,
    autoscaler_lacks_its_label,
    pools_explain_the_refusal,
    autoscaler_has_not_answered,
    toleration_is_missing,
    machines_are_not_on_offer,
    own_group_was_skipped,
    every_group_is_too_small,
    scheduler_got_further,
    autoscaler_refuses,
    scheduler_refuses,
)


def over_time(
    evidence: Iterable[Evidence], waited_until: datetime, clock: Clock, catalogue: Catalogue
) -> tuple[list[tuple[datetime, Cause]], list[Deadline]]:
    """The pod's cause at each moment at which it may change, and the deadlines at which to diagnose it
    again."""
    steps, deadlines = _steps(evidence, waited_until, clock)
    is_unanswered = False
    if asked_at := next((at for at, each in steps if each and each.rule == _NOT_YET), None):
        last_chance = Deadline(asked_at + _LONGEST_DELAY)
        answered_at = next((at for at, each in steps if each and _is_autoscaler_answer(each)), None)
        if answered_at is None and waited_until < NEVER:
            # The pod was scheduled or deleted before any autoscaler answered, so it did not wait for one.
            steps = [(at, each) for at, each in steps if not (each and each.rule == _NOT_YET)]
        is_unanswered = answered_at > last_chance.at if answered_at else clock.has_passed(last_chance)
        deadlines += [last_chance] * (answered_at is None and waited_until == NEVER)
    causes: list[tuple[datetime, Cause]] = []
    # `unanswered` counts the causes from before the autoscaler's first answer. If that answer is a scale-up,
    # it replaces those of the last `_REACTION`.
    unanswered, first_trigger = 0, None
    for now in _moments(steps, is_unanswered):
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
    return _with_backdated_answers(causes), deadlines


def _is_autoscaler_answer(evidence: Evidence) -> bool:
    is_explained = evidence.source == "outlook" and evidence.failure_class and evidence.rule != _NOT_YET
    return bool(is_explained) or evidence.source in ("refusal", "scale_up")


def _with_backdated_answers(causes: list[tuple[datetime, Cause]]) -> list[tuple[datetime, Cause]]:
    """Assign the time spent waiting for the autoscaler's answer to the cause that came next."""
    for place in reversed(range(len(causes) - 1)):
        if causes[place][1].rule == _NOT_YET:
            causes[place] = (causes[place][0], causes[place + 1][1])
    return causes


_Step = tuple[datetime, Evidence | None]


def _steps(
    evidence: Iterable[Evidence], waited_until: datetime, clock: Clock
) -> tuple[list[_Step], list[Deadline]]:
    """The evidence in time order, plus an empty step wherever a delivered node has had time to take the
    pod."""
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
    # Among scale-ups with the same time, sort one that has not failed last, so that it is the one that
    # counts.
    names = (each.failure_class or "", each.scale_up_id or "", each.message or "")
    return at, _ORDER[each.source], not each.failed, names


def _moments(steps: Sequence[_Step], is_unanswered: bool) -> Iterator[Moment]:
    verdict = refusal = scale_up = outlook = deadlock = None
    specific_at: datetime | None = None
    at_trigger: dict[str | None, Evidence | None] = {}
    failures: dict[str | None, Evidence] = {}
    for place, (at, each) in enumerate(steps, 1):
        if each and each.source in ("verdict", "deadlock"):
            deadlock = each if each.source == "deadlock" else None
        if each and each.source == "refusal":
            refusal, outlook = each, None
        elif each and each.source == "outlook":
            outlook = each
        elif each and each.source == "scale_up":
            scale_up, refusal = each, None
            at_trigger.setdefault(each.scale_up_id, verdict)
            failures |= {each.node_group: each} if _is_failure(each) else {}
        elif each and each.source == "verdict":
            says_little = each.failure_class in ("gang_incomplete", UNKNOWN)
            specific_at = specific_at if says_little else at
            window = _GANG_ECHO if each.failure_class != UNKNOWN else SKEW
            is_echo = says_little and specific_at and at - specific_at <= window
            verdict = verdict if is_echo else each
        # Evaluate a verdict only once the outlook or deadlock with the same time has been read too.
        if any(
            later == at and other and other.source in ("outlook", "deadlock")
            for later, other in steps[place : place + 1]
        ):
            continue
        earlier = at_trigger[scale_up.scale_up_id] if scale_up else None
        # A failure that names no node group may belong to any group.
        failure = scale_up and failures.get(scale_up.node_group, failures.get(None))
        yield Moment(at, verdict, refusal, scale_up, earlier, failure, outlook, is_unanswered, deadlock)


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
    """Whether the new node came and the pod cannot use it: the verdict counts more nodes and has a new
    reason."""
    if verdict is None or earlier is None or verdict.nodes_total is None or earlier.nodes_total is None:
        return False
    traits = catalogue.traits(verdict.failure_class)
    # These reasons are normal while a node is starting, so they do not show that the pod cannot use it.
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
