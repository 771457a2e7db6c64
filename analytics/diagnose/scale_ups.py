"""Rules for how a scale-up ended.

A node counts as missing only on positive evidence, such as a list of Nodes that lacks it. We may simply not
have been watching.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.analytics.clock import Clock, Deadline
from whypending.analytics.config import NEVER, PROMPT_LOOK
from whypending.analytics.diagnose.rules import Rule, first_answer
from whypending.model.catalogue import Catalogue

_MINUTE = timedelta(minutes=1)


class ScaleUp(NamedTuple):
    clock: Clock
    triggered_at: datetime
    # By when its nodes should have registered, and by when those that did should be usable.
    deadline_at: datetime
    last_chance_at: datetime
    # When we stop tracking the scale-up. This is before `deadline_at` for a pool that queues for capacity.
    horizon_at: datetime = NEVER
    tracks_machine: bool | None = False
    requested_nodes: int | None = 1
    # An event announced the scale-up. If false, we inferred it from a later report.
    announced: bool = True
    is_watched: bool = False

    # What the autoscaler itself reported.
    failed_at: datetime | None = None
    reported_class: str | None = None
    timed_out_at: datetime | None = None
    succeeded_at: datetime | None = None
    withdrawn_at: datetime | None = None
    missing_class: str | None = None

    # Its nodes. `in_doubt`: an unmatched node may be one of them. `guessed`: one was matched without its
    # group's name.
    joined_nodes: int = 0
    ready_nodes: int = 0
    usable_at: datetime | None = None
    in_doubt: bool = False
    guessed: bool = False
    # For the nodes that did not become usable: the first deadline that one missed, and when the last became
    # Ready.
    stuck_at: datetime | None = None
    stuck_class: str | None = None
    slowest_ready_at: datetime | None = None
    awaits_gpus: bool = False
    # The first time, at or after the deadline, at which Nodes were being watched or listed.
    looked_at: datetime | None = None

    # The pods that triggered it: whether one triggered the same scale-up again after the deadline, and when
    # the last of them stopped waiting.
    repeated: bool = False
    waited_until: datetime | None = None
    all_placed_at: datetime | None = None

    @property
    def wanted(self) -> int:
        return 1 if self.requested_nodes is None else self.requested_nodes


class Outcome(NamedTuple):
    outcome: str
    ended_at: datetime | None = None
    failure_class: str | None = None
    inferred: bool = False


def nodes_came(it: ScaleUp, catalogue: Catalogue) -> Outcome | None:
    """All the requested nodes became usable, or the autoscaler reports success and no node contradicts it:
    `succeeded`."""
    by_account = it.succeeded_at is not None and it.joined_nodes == it.ready_nodes
    if it.ready_nodes < max(it.wanted, it.joined_nodes) and not by_account:
        return None
    reported = it.succeeded_at if it.tracks_machine or it.joined_nodes < it.wanted else None
    ended_at = max(filter(None, (it.usable_at, reported, it.triggered_at)))
    return Outcome("succeeded", ended_at, inferred=it.guessed)


def cloud_refused(it: ScaleUp, catalogue: Catalogue) -> Outcome | None:
    """The autoscaler reported a failure. The class comes from its most specific report."""
    return _failure(it, it.reported_class, inferred=False) if it.reported_class else None


def node_got_stuck(it: ScaleUp, catalogue: Catalogue) -> Outcome | None:
    """A node registered, but was not Ready in time (`node_never_ready`) or did not advertise its GPUs in
    time (`gpu_device_plugin_missing`)."""
    return _failure(it, it.stuck_class) if it.stuck_class and _stuck_at(it) else None


def timed_out_after_registering(it: ScaleUp, catalogue: Catalogue) -> Outcome | None:
    """The autoscaler says that a node "failed to register", but the node did register.

    It was not Ready (`node_never_ready`) or lacked its GPUs (`gpu_device_plugin_missing`).
    """
    if it.timed_out_at and it.slowest_ready_at and it.slowest_ready_at > it.timed_out_at:
        return _failure(it, "node_never_ready")
    return _failure(it, "gpu_device_plugin_missing") if it.timed_out_at and it.awaits_gpus else None


def pool_got_no_machine(it: ScaleUp, catalogue: Catalogue) -> Outcome | None:
    """At the deadline, the CoreWeave pool has machines queued (`cloud_stockout`), or is under its target
    with none queued or booting (`cloud_quota_exceeded`)."""
    if not (it.missing_class and it.clock.has_passed(Deadline(it.deadline_at, of_nodes=True))):
        return None
    return Outcome("partial" if it.ready_nodes else "failed", it.deadline_at, it.missing_class, inferred=True)


def node_is_missing(it: ScaleUp, catalogue: Catalogue) -> Outcome | None:
    """Too few nodes registered: `node_never_joined`.

    This needs evidence: the autoscaler's timeout, a list of Nodes after the deadline, a pod that triggers the
    same scale-up again, or a deleted NodeClaim.
    """
    if it.joined_nodes < it.wanted and (it.timed_out_at or _provably_missed_deadline(it)):
        return _failure(it, "node_never_joined", inferred=it.timed_out_at is None)
    return None


def nobody_saw_the_end(it: ScaleUp, catalogue: Catalogue) -> Outcome | None:
    """The request was withdrawn early, or its time ran out with nothing on record to show the result, or
    it is still queued for capacity 20 minutes after the join deadline: `unknown`."""
    if _was_withdrawn_early(it):
        return Outcome("unknown", it.withdrawn_at, inferred=it.guessed)
    is_over = it.clock.has_passed(_out_of_time(it))
    return Outcome("unknown", _give_up_time(it), inferred=it.guessed) if is_over else None


RULES: tuple[Rule[ScaleUp, Outcome], ...] = (
    nodes_came,
    cloud_refused,
    node_got_stuck,
    timed_out_after_registering,
    pool_got_no_machine,
    node_is_missing,
    nobody_saw_the_end,
)


def decide(it: ScaleUp, catalogue: Catalogue) -> tuple[Outcome, str | None, list[Deadline]]:
    """The outcome, the rule that gave it, and when to look again."""
    outcome, rule = first_answer(RULES, it, catalogue)
    if outcome and outcome.outcome == "succeeded":
        return outcome, rule, []
    due_at = it.deadline_at if it.deadline_at <= it.horizon_at else None
    of_nodes = [Deadline(at, of_nodes=True) for at in (due_at, it.stuck_at) if at]
    deadlines = [] if it.failed_at else [*of_nodes, _out_of_time(it)]
    return outcome or Outcome("in_progress", inferred=it.guessed), rule, deadlines


def _failure(it: ScaleUp, failure_class: str, *, inferred: bool = True) -> Outcome:
    """A failed outcome. It ends at the earliest sign of failure, even if a later sign supplied the class."""
    missed = it.deadline_at if it.joined_nodes < it.wanted and _provably_missed_deadline(it) else None
    ended_at = min(filter(None, (it.failed_at, it.timed_out_at, _stuck_at(it), missed)))
    return Outcome("partial" if it.ready_nodes else "failed", ended_at, failure_class, inferred)


def _stuck_at(it: ScaleUp) -> datetime | None:
    return it.stuck_at if it.stuck_at and it.clock.has_passed(Deadline(it.stuck_at, of_nodes=True)) else None


def _provably_missed_deadline(it: ScaleUp) -> bool:
    # If all its pods were scheduled anyway, they needed no new node or got one that is not on record.
    was_not_needed = not it.joined_nodes and it.all_placed_at and it.all_placed_at <= it.deadline_at
    if it.deadline_at > it.horizon_at:
        return False
    if not it.announced or it.in_doubt or was_not_needed or _was_withdrawn_early(it):
        return False
    # A node could have joined and been removed before a late list of Nodes. That is ruled out if a pod was
    # still waiting, since the pod would have used the node.
    has_looked = it.looked_at is not None and (
        it.looked_at <= it.deadline_at + PROMPT_LOOK
        or (it.waited_until is not None and it.waited_until > it.looked_at + _MINUTE)
    )
    # Karpenter deletes a NodeClaim whose machine misses the deadline.
    return has_looked or it.repeated or it.withdrawn_at is not None


def _was_withdrawn_early(it: ScaleUp) -> bool:
    return it.withdrawn_at is not None and it.withdrawn_at < it.deadline_at - _MINUTE


def _give_up_time(it: ScaleUp) -> datetime:
    return it.last_chance_at if it.joined_nodes else min(it.deadline_at, it.horizon_at)


def _out_of_time(it: ScaleUp) -> Deadline:
    """When to give up on the scale-up.

    Allow an extra minute when watching: Node coverage lags by a heartbeat or two.
    """
    return Deadline(_give_up_time(it) + _MINUTE * it.is_watched)
