"""Where watchers put records, and the queue that stands in for Kafka inside one process."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import Protocol

from whypending.model.errors import WhypendingError
from whypending.model.records import Record


class SinkClosedError(WhypendingError):
    """The sink takes nothing more."""


class Sink(Protocol):
    """Delivers each cluster's records in order, so that a heartbeat never arrives before the records that
    it covers."""

    def send(self, records: Sequence[Record]) -> None:
        """Takes all of the records or, by raising a `WhypendingError`, none.

        Called from many threads. Blocks while the sink is full.
        """


class QueueSink:
    """A bounded queue. It can overshoot its capacity by one `send`."""

    def __init__(self, capacity: int = 200_000) -> None:
        self._capacity = capacity
        self._records: deque[Record] = deque()
        self._closed = False
        lock = threading.Lock()
        self._has_room = threading.Condition(lock)
        self._has_records = threading.Condition(lock)

    def __len__(self) -> int:
        return len(self._records)

    def is_full(self) -> bool:
        return len(self._records) >= self._capacity

    def send(self, records: Sequence[Record]) -> None:
        with self._has_room:
            self._has_room.wait_for(lambda: self._closed or not self.is_full())
            if self._closed:
                raise SinkClosedError("The queue is closed.")
            self._records.extend(records)
            self._has_records.notify()

    def take(self, max_records: int, timeout: float) -> list[Record]:
        """What is queued, oldest first. Waits up to `timeout` seconds for the first record."""
        with self._has_records:
            self._has_records.wait_for(lambda: self._closed or self._records, timeout)
            taken = [self._records.popleft() for _ in range(min(max_records, len(self._records)))]
            self._has_room.notify_all()
            return taken

    def close(self) -> None:
        """Make `send` raise, including calls that are blocked. Queued records can still be taken."""
        with self._has_room:
            self._closed = True
            self._has_room.notify_all()
            self._has_records.notify_all()
