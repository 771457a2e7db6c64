"""The writer's loop: gather records, apply them, answer requests, and archive and prune old data."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from whypending.admin import copies
from whypending.admin.chores import CHORES
from whypending.model.records import Record
from whypending.service.feeds import Feed
from whypending.service.mailbox import Mailbox, Request
from whypending.service.right_of_way import Readers, RightOfWay
from whypending.telemetry.vitals import WriterStats
from whypending.writer.analyzer import Analyzer
from whypending.writer.batches import Batch
from whypending.writer.prefetching import prefetched

log = logging.getLogger(__name__)

REQUESTS = (*copies.WRITERS, *CHORES)
# This many records at once are a backlog, which is taken in first and correlated afterwards.
BACKLOG_RECORDS = 10_000
# A batch has a fixed cost, so batches that are not full start no closer together than this.
_PACE_SECONDS = 1.0
# One change is often several records from several watches, a moment apart.
_GATHER_SECONDS = 0.1
_TICK_SECONDS = 0.1
_UPKEEP_SECONDS = 60.0
_REPORT_SECONDS = 60.0
# Settings are checked for typos only after this, when every watcher has sent its first lists.
_TYPOS_AFTER_SECONDS = 10.0

# A pod that still waits is always in the hot table.
_PENDING_PODS = """
    SELECT cluster, coalesce(root_cause, 'none'), count(*) FROM hot.pod_waits
    WHERE outcome = 'pending' AND excluded_reason IS NULL GROUP BY ALL
"""
_CLUSTERS = "SELECT cluster, epoch(clock), cluster_uid FROM work.clusters"


class _StoppedError(Exception):
    """Leaves a long piece of work between two of its transactions."""


class BatchLoop:
    def __init__(
        self,
        analyzer: Analyzer,
        feed: Feed,
        mailbox: Mailbox,
        *,
        db: str,
        readers: Readers,
        keeps_house: bool,
    ) -> None:
        self.stats = WriterStats()
        self._analyzer = analyzer
        self._feed = feed
        self._mailbox = mailbox
        self._db = db
        self._right_of_way = RightOfWay(analyzer.store, db, readers)
        self._keeps_house = keeps_house
        self._upkeep_due = 0.0 if keeps_house else math.inf
        self._next_batch = 0.0
        self._report_due = time.monotonic() + _REPORT_SECONDS
        self._reported = (0, 0)
        self._positions = analyzer.positions()
        # Chores that are answered once the analyzer has caught up, each with its reply.
        self._unfinished: list[tuple[Future[str], str]] = []
        self._typos_due = time.monotonic() + _TYPOS_AFTER_SECONDS
        self._measure()

    def run(self, stop: threading.Event, *, until_idle: bool = False) -> None:
        """Loop until `stop` is set, or with `until_idle` until all of the feed has been analysed."""
        while not stop.is_set():
            if not self.turn(stop) and until_idle and self._feed.is_drained():
                self._catch_up(stop)
                break
        self._apply(self._feed.finish())
        self._name_typos()
        self._report()

    def turn(self, stop: threading.Event) -> int:
        """One batch, any requests and one step of upkeep. Returns how many records it began with."""
        records = self._gather(stop)
        if len(records) < BACKLOG_RECORDS:
            self._apply(records)
        else:
            self._work_off(records, stop)
        for request in self._mailbox.collect():
            self._answer(request)
        if time.monotonic() >= self._upkeep_due and not stop.is_set():
            self._keep_house()
        elif self._unfinished and not self._keeps_house:
            self._catch_up(stop)
        if time.monotonic() >= self._report_due:
            self._report()
        if time.monotonic() >= self._typos_due and self.stats.clocks:
            self._name_typos()
        self.stats.last_turn = time.monotonic()
        return len(records)

    def _gather(self, stop: threading.Event) -> list[Record]:
        has_other_work = time.monotonic() >= self._upkeep_due
        records = self._feed.take(BACKLOG_RECORDS, 0 if has_other_work else _TICK_SECONDS)
        deadline = max(self._next_batch, time.monotonic() + _GATHER_SECONDS)
        while 0 < len(records) < BACKLOG_RECORDS and time.monotonic() < deadline and not stop.is_set():
            records += self._feed.take(BACKLOG_RECORDS - len(records), _TICK_SECONDS)
        return records

    def _apply(self, records: list[Record]) -> None:
        positions = self._feed.positions()
        if not records and positions.items() <= self._positions.items():
            return
        started = time.monotonic()
        self._right_of_way.run(lambda: self._analyzer.apply(records, positions.values()))
        seconds = time.monotonic() - started
        self._positions, self._next_batch = positions, started + _PACE_SECONDS
        self.stats.count_batch(len(records), self._newly_rejected(), seconds)
        self._measure()
        log.debug("Applied %d records in %.2f s", len(records), seconds)

    def _work_off(self, first: list[Record], stop: threading.Event) -> None:
        """Decode the next batch of a backlog while one is stored. All that is taken is stored."""
        began = time.monotonic()

        def backlog() -> Iterator[list[Record]]:
            yield (records := first)
            while len(records) >= BACKLOG_RECORDS and time.monotonic() < began + _UPKEEP_SECONDS:
                if stop.is_set():
                    return
                yield (records := self._feed.take(BACKLOG_RECORDS, _TICK_SECONDS))

        taken = ((batch, self._feed.positions()) for batch in Batch.gathered(backlog()))
        for batch, positions in prefetched(taken):
            started = time.monotonic()
            self._right_of_way.run(partial(self._analyzer.store_batch, batch, positions.values()))
            self._positions, self.stats.last_turn = positions, time.monotonic()
            self.stats.count_batch(batch.size, self._newly_rejected(), time.monotonic() - started)
        self._catch_up(stop)

    def _keep_house(self) -> None:
        more = self._right_of_way.run(self._analyzer.upkeep)
        self._upkeep_due = 0 if more else time.monotonic() + _UPKEEP_SECONDS
        self._measure()
        if not more:
            self._answer_unfinished()

    def _catch_up(self, stop: threading.Event) -> None:
        """Finish all waiting work, pruning nothing. A stop leaves the rest for the next writer."""

        def between_steps(_progress: str) -> None:
            self.stats.last_turn = time.monotonic()
            if stop.is_set():
                raise _StoppedError
            self._right_of_way.checkpoint_if_due()

        with suppress(_StoppedError):
            self._right_of_way.run(lambda: self._analyzer.catch_up(between_steps))
            self._measure()
            self._answer_unfinished()

    def _answer_unfinished(self) -> None:
        while self._unfinished:
            future, reply = self._unfinished.pop()
            future.set_result(reply)

    def _name_typos(self) -> None:
        """Warn of settings that match nothing on record, once in the life of the process."""
        if self._typos_due < math.inf:
            self._typos_due = math.inf
            for typo in self._right_of_way.run(self._analyzer.typos):
                log.warning("%s", typo)

    def _answer(self, request: Request) -> None:
        log.info("Carrying out `%s`", request.name)
        self.stats.last_turn = None
        try:
            if chore := CHORES.get(request.name):
                reply = self._right_of_way.run(partial(chore, self._analyzer, request.arguments))
                self._unfinished.append((request.reply, reply))
                self._upkeep_due = 0 if self._keeps_house else self._upkeep_due
            else:
                stage = partial(copies.stage, request.name, self._analyzer.connection, self._db)
                request.reply.set_result(self._right_of_way.run(stage))
        except Exception as error:
            request.reply.set_exception(error)
        self.stats.last_turn = time.monotonic()

    def _newly_rejected(self) -> int:
        return self._analyzer.rejected_records - self.stats.rejected

    def _measure(self) -> None:
        pending = self._right_of_way.run(partial(self._analyzer.store.run, _PENDING_PODS))
        self.stats.pending_pods = {(cluster, cause): pods for cluster, cause, pods in pending}
        clusters = self._right_of_way.run(partial(self._analyzer.store.run, _CLUSTERS))
        self.stats.clocks = {name: clock for name, clock, _ in clusters if clock is not None}
        self.stats.retired = {name for name, own in self._analyzer.settings.clusters.items() if own.retired}
        self.stats.clashes = self._analyzer.identities.clashes({name: uid for name, _, uid in clusters})
        self.stats.frozen, self.stats.rejected = (
            self._analyzer.frozen_records,
            self._analyzer.rejected_records,
        )

    def _report(self) -> None:
        totals = (self.stats.records, self.stats.rejected)
        records, rejected = (now - before for now, before in zip(totals, self._reported, strict=True))
        self._reported, self._report_due = totals, time.monotonic() + _REPORT_SECONDS
        if records:
            log.info(
                "Applied %d records; %d pods are pending", records, sum(self.stats.pending_pods.values())
            )
        if rejected:
            log.warning("%d records could not be read. The table rejected_records says why.", rejected)
