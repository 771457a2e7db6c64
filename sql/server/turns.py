"""Limits how many statements run at once. The writer has priority, then own commands, then other clients."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from whypending.sql.client.failures import ShortageError, SqlError, State

_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 10.0
_FOR_INGESTION = "The query was stopped because ingestion needed the database. Narrow it, or run it again."
_FOR_A_COMMAND = "The query was stopped because a command on the writer's machine needed the memory."


@dataclass(eq=False, slots=True)
class Turn:
    """One statement's permission to run.

    `is_own` marks an own command, which never waits behind other clients.
    """

    stop: Callable[[SqlError], None]
    raise_if_stopped: Callable[[], None]
    is_own: bool
    had_company: bool = False


class Turns:
    """Safe to use from any thread."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._changed = threading.Condition()
        self._running: list[Turn] = []
        self._pauses = 0
        self._retrying: list[Turn] = []

    @contextmanager
    def taken(self, turn: Turn) -> Iterator[None]:
        """Wait for a turn, and hold it for the block."""
        with self._changed:
            self._wait(turn, until=lambda: self._may_start(turn))
            self._running.append(turn)
            for each in self._running:
                each.had_company |= len(self._running) > 1
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(turn)
                self._changed.notify_all()

    @contextmanager
    def retry(self, turn: Turn) -> Iterator[None]:
        """Makes room to retry a statement that ran out of memory beside others. Retries go one at a time.

        For an own command, other clients' statements are stopped. Anyone else waits a while for them to end.
        """
        with self._changed:
            self._retrying.append(turn)
        try:
            with self._changed:
                self._wait(turn, until=lambda: self._first_to_retry(turn.is_own) is turn)
                if turn.is_own:
                    self._stop_guests(ShortageError(State.OUT_OF_MEMORY, _FOR_A_COMMAND))
                ahead = {each for each in self._running if not (turn.is_own and each.is_own)}
                limit = time.monotonic() + _PATIENCE_SECONDS
                self._wait(turn, until=lambda: ahead.isdisjoint(self._running) or time.monotonic() > limit)
            yield
        finally:
            with self._changed:
                self._retrying.remove(turn)
                self._changed.notify_all()

    @contextmanager
    def paused(self, grace_seconds: float = 0) -> Iterator[None]:
        """Cancel what is running, wait for it to end, and start nothing during the block."""
        try:
            with self._changed:
                self._pauses += 1
                self._changed.wait_for(self.is_idle, grace_seconds)
                while self._running:
                    for turn in self._running:
                        turn.had_company = True
                        kind = ShortageError if turn.is_own else SqlError
                        turn.stop(kind(State.QUERY_CANCELED, _FOR_INGESTION))
                    self._changed.wait(_POLL_SECONDS)
            yield
        finally:
            with self._changed:
                self._pauses -= 1
                self._changed.notify_all()

    def relieve(self, error: ShortageError) -> None:
        """Stop running statements to free memory or disk, as it is not known which is at fault.

        Own commands go last.
        """
        with self._changed:
            if not self._stop_guests(error):
                for turn in self._running:
                    turn.stop(error)

    def is_idle(self) -> bool:
        return not self._running

    def _stop_guests(self, error: SqlError) -> bool:
        guests = [turn for turn in self._running if not turn.is_own]
        for turn in guests:
            turn.stop(error)
        return bool(guests)

    def _first_to_retry(self, is_own: bool) -> Turn | None:
        return next((turn for turn in self._retrying if turn.is_own == is_own), None)

    def _may_start(self, turn: Turn) -> bool:
        if self._pauses:
            return False
        if turn.is_own:
            return True
        guests = sum(not each.is_own for each in self._running)
        return guests < self._limit and self._first_to_retry(is_own=True) is None

    def _wait(self, turn: Turn, *, until: Callable[[], bool]) -> None:
        while not until():
            turn.raise_if_stopped()
            self._changed.wait(_POLL_SECONDS)
