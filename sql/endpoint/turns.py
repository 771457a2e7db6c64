"""How many statements run at once, and the writer's right of way over them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Cancel = Callable[[str], None]

_POLL_SECONDS = 0.05
_GAVE_WAY = "The query was stopped because ingestion needed the database. Narrow it, or run it again."


class Turns:
    """Safe to use from any thread."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._changed = threading.Condition()
        self._running: list[Cancel] = []
        self._pauses = 0

    @contextmanager
    def taken(self, cancel: Cancel, raise_if_stopped: Callable[[], None]) -> Iterator[None]:
        """Wait for a turn, and hold it for the block."""
        with self._changed:
            while self._pauses or len(self._running) >= self._limit:
                raise_if_stopped()
                self._changed.wait(_POLL_SECONDS)
            self._running.append(cancel)
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(cancel)
                self._changed.notify_all()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Cancel what is running, wait for it to end, and start nothing during the block."""
        try:
            with self._changed:
                self._pauses += 1
                while self._running:
                    for cancel in self._running:
                        cancel(_GAVE_WAY)
                    self._changed.wait(_POLL_SECONDS)
            yield
        finally:
            with self._changed:
                self._pauses -= 1
                self._changed.notify_all()
