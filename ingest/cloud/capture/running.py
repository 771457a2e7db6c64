"""One cluster's capture: it listens to the watcher's records, and asks the cloud on a thread of its own."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from threading import Event, Lock

from whypending.ingest.cloud.capture.agenda import Agenda
from whypending.ingest.cloud.capture.asking import Asker
from whypending.ingest.sink import Sink, SinkClosedError
from whypending.model.catalogue import catalogue_of
from whypending.model.errors import WhypendingError
from whypending.model.records import AUTOSCALER_STATUS, Record
from whypending.model.settings import Settings
from whypending.model.settings.clusters import CloudAccess

log = logging.getLogger(__name__)

_KINDS = ("Event", "Node", "NodeClaim", AUTOSCALER_STATUS)


class Capture:
    def __init__(
        self,
        cluster: str,
        access: CloudAccess,
        settings: Settings,
        *,
        sink: Sink,
        clock: Callable[[], datetime],
        outcomes: Counter[str],
    ) -> None:
        table = settings.clusters.get(cluster)
        deadline = (table and table.join_deadline_seconds) or settings.analysis.join_deadline_seconds
        self._agenda = Agenda(access.cloud, timedelta(seconds=deadline), settings.analysis.node_group_label)
        self._asker = Asker(cluster, access, self._agenda, catalogue_of(settings), clock, outcomes)
        self._cluster = cluster
        self._sink = sink
        self._clock = clock
        # Guards the agenda. It is never held during a cloud call, so a slow cloud cannot block a watch.
        self._lock = Lock()
        self._has_broken = False

    def sink_for(self, kind: str) -> Sink:
        """Where the watch of this kind is to send its records."""
        return self if kind in _KINDS else self._sink

    def send(self, records: Sequence[Record]) -> None:
        try:
            with self._lock:
                for record in records:
                    self._agenda.notice(record)
        except Exception as error:
            self._note_break(error)
        self._sink.send(records)

    def step(self) -> list[Record]:
        """Run one check on a scale-up, if one is due, and return its records."""
        now, budget = self._clock(), self._asker.budget
        with self._lock:
            look = None if budget.is_paused(now) else self._agenda.next_look(now)
        if not look:
            return []
        statements = self._asker.ask(look)
        now = self._clock()
        if budget.is_paused(now):
            with self._lock:
                self._agenda.put_back(look, now)
        return [statement.record(self._cluster, now, is_watched=True) for statement in statements]

    def run(self, send: Callable[[Sequence[Record]], None], stop: Event) -> None:
        unsent: list[Record] = []
        while not stop.wait(1):
            try:
                while (unsent := unsent or self.step()) and not stop.is_set():
                    send(unsent)
                    unsent = []
            except SinkClosedError:
                return
            except WhypendingError as error:
                log.debug("%s: the cloud's evidence has to wait: %s", self._cluster, error)
            except Exception as error:
                self._note_break(error)

    def _note_break(self, error: Exception) -> None:
        # Log only the error's type, since its text may quote a boot log.
        level = logging.DEBUG if self._has_broken else logging.WARNING
        log.log(level, "%s: a look at the cloud broke (%s).", self._cluster, type(error).__name__)
        self._has_broken = True
