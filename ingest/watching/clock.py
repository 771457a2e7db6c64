"""Tracks the API server's clock. Records are dated by it, so a wrong local clock does no harm."""

import threading
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from whypending.model.errors import ClusterError

# A jump larger than this is accepted only if the next response confirms it.
_SUSPECT_STEP_SECONDS = 60


def _is_near(offset: float, other: float | None) -> bool:
    return other is not None and abs(offset - other) <= _SUSPECT_STEP_SECONDS


class ServerClock:
    """A lower bound on the server's time, from the `Date` headers of its responses.

    It never goes backwards.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._offset: float | None = None
        self._suspect: float | None = None
        self._latest = 0.0

    def observe(self, date: str | None, asked_at: float, answered_at: float) -> None:
        """Takes a response's `Date`, and the monotonic times between which it was written."""
        try:
            stated = parsedate_to_datetime(date or "").replace(tzinfo=UTC).timestamp()
        except ValueError:
            return
        # The header is cut to whole seconds, so it bounds the offset from both sides.
        low, high = stated - answered_at, stated + 1 - asked_at
        with self._lock:
            current, suspect, self._suspect = self._offset, self._suspect, None
            offset = low if current is None else min(max(current, low), high)
            if current is None or _is_near(offset, current) or _is_near(offset, suspect):
                self._offset = offset
            else:
                self._suspect = offset

    def now(self) -> datetime:
        with self._lock:
            if self._offset is None:
                raise ClusterError(
                    "The API server's answers have no Date header. Check any proxy in between."
                )
            self._latest = latest = max(self._latest, time.monotonic() + self._offset)
        return datetime.fromtimestamp(latest, UTC)
