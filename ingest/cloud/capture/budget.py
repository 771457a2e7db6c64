"""Limits our calls to the cloud, since they share its rate limits with the autoscaler."""

from collections import deque
from datetime import datetime, timedelta

CALLS_A_GROUP_HOUR = 60
CALLS_A_CLUSTER_HOUR = 300

_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=30), timedelta(minutes=8)


class Budget:
    def __init__(self) -> None:
        self._calls: deque[tuple[datetime, str | None]] = deque()
        self._next_pause = _FIRST_PAUSE
        self._paused_until: datetime | None = None

    def spend(self, group: str | None, now: datetime) -> bool:
        """Whether a call may be made, which is then counted."""
        while self._calls and now - self._calls[0][0] >= timedelta(hours=1):
            self._calls.popleft()
        of_group = sum(each == group for _, each in self._calls)
        if len(self._calls) >= CALLS_A_CLUSTER_HOUR or of_group >= CALLS_A_GROUP_HOUR:
            return False
        self._calls.append((now, group))
        return True

    def back_off(self, now: datetime) -> None:
        if self._paused_until and now - self._paused_until > _LONGEST_PAUSE:
            self._next_pause = _FIRST_PAUSE
        self._paused_until = now + self._next_pause
        self._next_pause = min(2 * self._next_pause, _LONGEST_PAUSE)

    def is_paused(self, now: datetime) -> bool:
        return self._paused_until is not None and now < self._paused_until
