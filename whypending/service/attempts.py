"""Runs periodic work on the Delta tables. A failure is logged and shown in `/readyz`, and stops nothing."""

import logging
import threading
import time
from collections.abc import Callable

from whypending.model.errors import WhypendingError
from whypending.telemetry.vitals import DeltaStats, Vitals

log = logging.getLogger(__name__)

_REMIND_SECONDS = 600


class Attempts:
    def __init__(self, what: str, vitals: Vitals) -> None:
        self._what = what
        self._stats = vitals.delta = DeltaStats()
        self._remind_at = 0.0

    def make(self, work: Callable[[], object], stop: threading.Event) -> None:
        try:
            work()
        except Exception as error:
            # A failure during shutdown may only mean that the store was closed.
            if not stop.is_set():
                self._failed(error)
        else:
            if self._stats.problem or not self._stats.worked_at:
                log.info("%s works", self._what)
            self._stats.problem, self._stats.worked_at, self._remind_at = None, time.time(), 0

    def _failed(self, error: Exception) -> None:
        self._stats.problem = f"{self._what} failed. {error}"
        if time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + _REMIND_SECONDS
            is_a_bug = not isinstance(error, WhypendingError)
            log.warning(
                "%s failed, and will be tried again. %s",
                self._what,
                error,
                exc_info=error if is_a_bug else None,
            )
