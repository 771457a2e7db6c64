"""Unattended reports: retried after a temporary failure, and never posted twice."""

import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from whypending.model import outputs
from whypending.model.errors import QueryError, StoreError, WhypendingError
from whypending.model.settings.report import find_zone
from whypending.report import webhook
from whypending.report.figures import Report
from whypending.report.forms import render
from whypending.report.periods import Week

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0
_LOOK_SECONDS = 300
# Time for the store to catch up with the week's end.
_DUE_AFTER = timedelta(hours=6)
_LAST_WEEK = ".last-week"


class Patience:
    """One time limit for retries, shared by all the steps of a report."""

    def __init__(self, seconds: float, is_interrupted: Callable[[], object]) -> None:
        self._is_interrupted = is_interrupted
        self._deadline = time.monotonic() + seconds

    def keep_trying(self, step: Callable[[], Result]) -> Result:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            try:
                return step()
            except (StoreError, QueryError, webhook.NotPostedError) as error:
                # DuckDB reports a signal as a failed query.
                if self._is_interrupted() or time.monotonic() + pause > self._deadline:
                    raise
                log.warning("%s Trying again in %.0f s.", error, pause)
            time.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Weekly:
    """Keeps the last week that it has dealt with in the folder, so that a restart repeats or skips none."""

    folder: Path
    form: str
    time_zone: str
    url: str | None

    def run(self, measure: Callable[[str], Report], stop: threading.Event) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        log.info("Writing a report into %s each Monday at 06:00, %s", self.folder, self.time_zone)
        while not stop.is_set():
            try:
                self.catch_up(measure, datetime.now(UTC))
            except (WhypendingError, OSError) as error:
                log.error("%s", error)
            stop.wait(_LOOK_SECONDS)

    def catch_up(self, measure: Callable[[str], Report], now: datetime) -> None:
        """Write and post the newest week that is due, unless that has been done."""
        state = self.folder / _LAST_WEEK
        due = Week.of(now - _DUE_AFTER, find_zone(self.time_zone)).shifted(-1).label
        # A first start posts nothing: another scheduler may have covered that week.
        done = state.read_text().strip() if state.exists() else due
        if due <= done:
            # Touch the file, so that its modification time shows that no report is overdue.
            outputs.write_whole(state, done.encode())
            return
        report = measure(due)
        # The store may remember a time zone in which the week has not ended.
        if report.ended_at > now:
            return
        path = self.folder / f"{due}.{self.form}"
        outputs.write_whole(path, render(report, self.form).encode())
        log.info("Wrote the report for %s to %s", due, path)
        # Before the post, so that a crash during it cannot lead to a second one.
        before = state.stat()
        outputs.write_whole(state, due.encode())
        if self.url:
            try:
                webhook.post(report, self.url)
            except webhook.NotPostedError:
                outputs.write_whole(state, done.encode())
                os.utime(state, (before.st_atime, before.st_mtime))
                raise
            log.info("Posted the summary to %s", webhook.host_of(self.url))
