"""Decides from a watcher's records when to query the cloud. It does no I/O, and is given the time."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.ingest.cloud.capture.joining import Nodes
from whypending.model import packed
from whypending.model.providers import KARPENTER_POOL_LABELS
from whypending.model.records import EventRecord, GroupRecord, Heartbeat, NodeRecord, ObjectRecord, Record

SCHEMES = {"aws": "aws://", "gcp": "gce://", "azure": "azure://"}

_TRIGGERS = frozenset({"TriggeredScaleUp", "ScaledUpGroup"})
_FAILURES = frozenset({"FailedToScaleUpGroup", "ScaleUpFailed", "ScaleUpTimedOut"})
_TRIGGERED = re.compile(r"\{(?P<group>\S{1,300}) (?P<before>\d{1,9})->(?P<size>\d{1,9})")
_RESIZED = re.compile(
    r"group (?P<group>\S{1,300}) size (?:set )?to (?P<size>\d{1,9})(?: instead of (?P<before>\d{1,9}))?"
)
_FAILED = re.compile(r'(?:to|for(?: node)?) group "?([^\s"]{1,300}?)"?:?(?:\s|$)')

# When to check on a scale-up, as fractions of the join deadline. At the deadline the autoscaler deletes the
# machine.
_OVERDUE_AT = (8 / 15, 13 / 15)
# When to check, in minutes after a failure. Azure's activity log can be 20 minutes late.
_AFTER_FAILURE = {"aws": (0, 2), "gcp": (0, 2), "azure": (0, 5, 21)}
# How long after its deadline a scale-up is still worth asking about.
_AFTERMATH = timedelta(minutes=25)
# One scale-up's events, on its pods and on the autoscaler's status, come within this.
_ECHO = timedelta(minutes=2)
_SKEW = timedelta(seconds=5)
# An autoscaler's status or a heartbeat is current for this long. A watcher sends each at least once a minute.
_FRESH = timedelta(minutes=3)
# How long a watcher that has just started waits for its Nodes, which it may not be allowed to read.
_START = timedelta(seconds=30)
_MOST_SCALE_UPS = 1000


@dataclass(eq=False)
class ScaleUp:
    """A scale-up of a node group (by the autoscaler's name for it), or of the one machine of a NodeClaim."""

    at: datetime
    group: str | None = None
    provider_id: str | None = None
    claims_pool: str | None = None
    # The group's size afterwards, and how many nodes that adds.
    size: int | None = None
    nodes: int = 1
    overdue_looks: list[datetime] = field(default_factory=list)
    failure_looks: list[datetime] = field(default_factory=list)
    has_failed: bool = False
    # What earlier queries have already found.
    has_cause: bool = False
    has_seen_machine: bool = False


class Look(NamedTuple):
    scale_up: ScaleUp
    # False while a machine that has not joined may simply be booting.
    is_overdue: bool
    # The Nodes are being watched. Otherwise we cannot tell which machines are missing.
    knows_nodes: bool


class Agenda:
    def __init__(self, cloud: str, deadline: timedelta, group_label: str | None = None) -> None:
        self._cloud = cloud
        self._deadline = deadline
        self._echo = min(_ECHO, deadline)
        self._lifetime = deadline + _AFTERMATH
        self.nodes = Nodes(SCHEMES[cloud], group_label, self._lifetime)
        # By group or provider id.
        self._scale_ups: dict[str, list[ScaleUp]] = {}
        self._count = 0
        self._statuses: dict[str, GroupRecord] = {}
        self._status_at: datetime | None = None
        self._started_at: datetime | None = None

    def notice(self, record: Record) -> None:
        if isinstance(record, Heartbeat):
            # Ignore the first heartbeat, which has no length and may come before the other kinds have been
            # listed.
            if record.kind == "Node" and record.ended_at > record.started_at:
                self.nodes.seen_until = record.ended_at
        elif isinstance(record, EventRecord):
            if record.reason in _TRIGGERS or record.reason in _FAILURES:
                self._notice_event(record, record.seen_at or record.last_seen)
        elif isinstance(record, GroupRecord):
            self._notice_status(record, record.seen_at or record.observed_at)
        elif isinstance(record, NodeRecord) and record.seen_at:
            self.nodes.add(record, record.seen_at)
        elif isinstance(record, ObjectRecord) and record.kind == "NodeClaim" and record.seen_at:
            self._notice_claim(record, record.seen_at)

    def next_look(self, now: datetime) -> Look | None:
        """Remove and return the due check of the oldest scale-up.

        Several that are due for one scale-up count as one.
        """
        self._started_at = self._started_at or now
        self._forget_old(now)
        seen_until = self.nodes.seen_until
        if not seen_until and now < self._started_at + _START:
            return None
        knows_nodes = seen_until is not None and now - seen_until < _FRESH
        waiting = (each for group in self._scale_ups.values() for each in group)
        for scale_up in sorted(waiting, key=lambda each: each.at):
            is_due = _take_due(scale_up.failure_looks, now) and not scale_up.has_cause
            # Compare with how far Nodes have been watched, not with `now`: a node may have joined since.
            if seen_until and knows_nodes and _take_due(scale_up.overdue_looks, seen_until):
                is_settled = scale_up.has_failed and scale_up.has_cause
                is_due = is_due or not (is_settled or self._is_served(scale_up, now))
            if is_due and not (scale_up.provider_id and self.nodes.has(scale_up.provider_id)):
                is_late = now >= scale_up.at + self._deadline * _OVERDUE_AT[0]
                return Look(scale_up, is_late or scale_up.provider_id is not None, knows_nodes)
        return None

    def put_back(self, look: Look, now: datetime) -> None:
        """Schedule a check again, after the cloud throttled it."""
        scale_up = look.scale_up
        (scale_up.failure_looks if scale_up.has_failed else scale_up.overdue_looks).append(now)

    def _is_served(self, scale_up: ScaleUp, now: datetime) -> bool:
        if not scale_up.group:
            return False
        status = self._statuses.get(scale_up.group)
        is_current = self._status_at and now - self._status_at < _FRESH
        if is_current and status and status.registered is not None and status.target is not None:
            return status.registered >= min(status.target, scale_up.size or status.target)
        return self.nodes.count_joined(scale_up.group, scale_up.at - _SKEW) >= scale_up.nodes

    def _notice_event(self, event: EventRecord, now: datetime) -> None:
        at = event.last_seen
        if event.reason in _TRIGGERS:
            for found in (*_TRIGGERED.finditer(event.message), *_RESIZED.finditer(event.message)):
                size = int(found["size"])
                self._request(found["group"], at, size, size - int(found["before"] or size), now)
        elif failed := _FAILED.search(event.message):
            # A cloud API call that is refused fails at once, so its failure cannot belong to a request made
            # minutes ago.
            reach = self._echo if event.reason == "FailedToScaleUpGroup" else self._lifetime
            began_at = at - self._deadline if event.reason == "ScaleUpTimedOut" else at
            self._fail_group(failed[1], at, reach, began_at, now)

    def _notice_status(self, status: GroupRecord, now: datetime) -> None:
        self._status_at = status.observed_at
        if not status.name:
            return
        self._statuses.pop(status.name, None)
        self._statuses[status.name] = status
        if len(self._statuses) > _MOST_SCALE_UPS:
            del self._statuses[next(iter(self._statuses))]
        if not (at := status.scale_up_changed_at):
            return
        if status.scale_up_status == "Backoff":
            self._fail_group(status.name, at, self._lifetime, at, now)
        elif status.scale_up_status == "InProgress" and status.target:
            known = self._scale_ups.get(status.name, ())
            if not any(each.at >= at - self._echo for each in known):
                self._request(status.name, at, status.target, status.target - (status.registered or 0), now)

    def _notice_claim(self, claim: ObjectRecord, now: datetime) -> None:
        if not (claim.provider_id and claim.provider_id.startswith(SCHEMES[self._cloud])):
            return
        if claim.node:
            self._scale_ups.pop(claim.provider_id, None)
            return
        pool = packed.value_of(claim.labels, KARPENTER_POOL_LABELS[0])
        [scale_up] = self._scale_ups.get(claim.provider_id) or [
            self._add(ScaleUp(claim.created_at or now, provider_id=claim.provider_id, claims_pool=pool), now)
        ]
        if claim.deleted or claim.deleting_at:
            self._fail(scale_up, now, minutes=(0,))

    def _request(self, group: str, at: datetime, size: int, nodes: int, now: datetime) -> None:
        for known in self._scale_ups.get(group, ()):
            if known.size in (size, None) and abs(known.at - at) <= self._echo:
                known.at, known.size, known.nodes = min(known.at, at), size, max(known.nodes, nodes)
                return
        self._add(ScaleUp(at, group, size=size, nodes=max(nodes, 1)), now)

    def _fail_group(
        self, group: str, at: datetime, reach: timedelta, began_at: datetime, now: datetime
    ) -> None:
        earlier = (each for each in self._scale_ups.get(group, ()) if at - reach <= each.at <= at + _SKEW)
        latest = max(earlier, key=lambda each: each.at, default=None)
        self._fail(latest or self._add(ScaleUp(began_at, group), now), at, _AFTER_FAILURE[self._cloud])

    def _fail(self, scale_up: ScaleUp, at: datetime, minutes: tuple[int, ...]) -> None:
        if not scale_up.has_failed:
            scale_up.has_failed = True
            scale_up.failure_looks = [at + timedelta(minutes=each) for each in minutes]

    def _add(self, scale_up: ScaleUp, now: datetime) -> ScaleUp:
        """Start tracking a scale-up, unless it is too old or too many are tracked already."""
        if now - scale_up.at < self._lifetime and self._count < _MOST_SCALE_UPS:
            scale_up.overdue_looks = [scale_up.at + self._deadline * share for share in _OVERDUE_AT]
            self._scale_ups.setdefault(scale_up.group or scale_up.provider_id or "", []).append(scale_up)
            self._count += 1
        return scale_up

    def _forget_old(self, now: datetime) -> None:
        self.nodes.forget_old(now)
        self._scale_ups = {
            key: recent
            for key, group in self._scale_ups.items()
            if (recent := [each for each in group if now - each.at < self._lifetime])
        }
        self._count = sum(map(len, self._scale_ups.values()))


def _take_due(looks: list[datetime], now: datetime) -> bool:
    later = [at for at in looks if at > now]
    is_due = len(later) < len(looks)
    looks[:] = later
    return is_due
