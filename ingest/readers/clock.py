"""Infers when the files were taken from the times in them, for when `--now` is not given."""

import heapq
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from itertools import chain, islice, pairwise
from operator import attrgetter
from typing import TypeGuard

from whypending.model.records import (
    EventRecord,
    GroupRecord,
    Heartbeat,
    NodeRecord,
    ObjectRecord,
    PodRecord,
    Record,
)
from whypending.model.times import FIRST_YEAR, LAST_YEAR, latest_believable

_FAR = timedelta(days=30)
_KEPT = 16
_EARLIEST = datetime(FIRST_YEAR, 1, 1, tzinfo=UTC)
_LATEST = datetime(LAST_YEAR, 12, 31, tzinfo=UTC)


def _condition_times(record: NodeRecord | ObjectRecord) -> list[datetime | None]:
    times = [record.created_at, record.deleting_at, getattr(record, "ready_changed_at", None)]
    stamps = [line.split("\t")[3:4] for line in (record.conditions or "").split("\n")]
    try:
        times += [datetime.fromisoformat(stamp[0]).astimezone(UTC) for stamp in stamps if stamp and stamp[0]]
    except (ValueError, OverflowError):
        return times
    return times


_TIMES: dict[type, Callable[..., Iterable[datetime | None]]] = {
    PodRecord: attrgetter(
        "created_at",
        "deleting_at",
        "scheduled_changed_at",
        "ready_changed_at",
        "disrupted_at",
        "started_at",
        "finished_at",
        "exited_at",
    ),
    EventRecord: attrgetter("last_seen", "created_at"),
    GroupRecord: attrgetter("observed_at", "scale_up_changed_at"),
    Heartbeat: attrgetter("started_at", "ended_at"),
    NodeRecord: _condition_times,
    ObjectRecord: _condition_times,
}


def times_of(record: Record) -> Iterable[datetime | None]:
    return times(record) if (times := _TIMES.get(type(record))) else ()


class Clock:
    """Tracks the newest few plausible times in the input."""

    def __init__(self, *, allows_future: bool) -> None:
        self._horizon = _LATEST if allows_future else latest_believable()
        self._newest: list[datetime] = []
        # The latest time that was too far ahead to be used.
        self._ahead: datetime | None = None

    def believes(self, at: datetime | None) -> TypeGuard[datetime]:
        return at is not None and _EARLIEST <= at <= self._horizon

    def note_records(self, by_type: Mapping[type[Record], list[Record]]) -> None:
        times = (map(_TIMES[kind], records) for kind, records in by_type.items() if kind in _TIMES)
        self.note(chain.from_iterable(chain.from_iterable(times)))

    def note(self, times: Iterable[datetime | None]) -> None:
        candidates = sorted(filter(None, times), reverse=True)
        if candidates and candidates[0] > (self._ahead or self._horizon):
            self._ahead = candidates[0]
        # Hashing a datetime is slow, so remove duplicates only among the newest.
        believed = islice(filter(self.believes, candidates), _KEPT * _KEPT)
        self._newest = heapq.nlargest(_KEPT, {*self._newest, *believed})

    def newest(self) -> datetime | None:
        return self._newest[0].astimezone(UTC) if self._newest else None

    def refusal(self) -> str | None:
        """A warning if a time was too far ahead to be taken for the present."""
        if self._ahead is None:
            return None
        stamp = self._ahead.isoformat(timespec="seconds").replace("+00:00", "Z")
        return (
            f"The input holds a time in the future, {stamp}, which was not taken for its present. "
            "Check that time, and this machine's clock."
        )

    def doubt(self) -> str | None:
        """A warning if the newest one or two times stand far from all the others."""
        for index, (later, earlier) in enumerate(pairwise(self._newest[:3])):
            if later - earlier > _FAR and len(self._newest) > 3 * (index + 1):
                return (
                    f"The newest time in the input, {self.newest():%Y-%m-%dT%H:%M:%SZ}, is "
                    f"{(self._newest[0] - earlier).days:,} days after the rest. If it is wrong, pass --now."
                )
        return None
