"""Where the batch loop's records come from: watchers in this process, or Kafka."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from whypending.ingest.sink import QueueSink
from whypending.model.positions import Position
from whypending.model.records import Record
from whypending.model.settings import Settings
from whypending.telemetry.vitals import Vitals

_JOIN_SECONDS = 5


class Feed:
    """The base class has no records. `serve` uses it as it is."""

    def take(self, limit: int, timeout: float) -> list[Record]:
        """Wait up to `timeout` seconds for a first record, then take about `limit` at most."""
        time.sleep(timeout)
        return []

    def positions(self) -> dict[int, Position]:
        """The Kafka offsets that follow the records taken so far."""
        return {}

    def is_drained(self) -> bool:
        """Whether everything that the source holds has been taken."""
        return False

    def finish(self) -> list[Record]:
        """Stop, and return the records that would otherwise be lost. Kafka keeps its own."""
        return []


class _WatchFeed(Feed):
    def __init__(self, settings: Settings, vitals: Vitals) -> None:
        from whypending.ingest.watching import WatchStats

        self._queue = vitals.queue = QueueSink()
        self._stats = vitals.watches = WatchStats()
        self._stop = threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._watch, args=[settings], name="watchers", daemon=True)
        self._thread.start()

    def _watch(self, settings: Settings) -> None:
        from whypending.ingest.watching import watch_clusters

        try:
            watch_clusters(settings, self._queue, self._stop, self._stats)
        except Exception as error:
            self._failure = error

    def take(self, limit: int, timeout: float) -> list[Record]:
        if self._failure:
            raise self._failure
        return self._queue.take(limit, timeout)

    def finish(self) -> list[Record]:
        self._stop.set()
        self._thread.join(_JOIN_SECONDS)
        self._queue.close()
        return self._queue.take(len(self._queue), 0)


class _KafkaFeed(Feed):
    def __init__(self, settings: Settings, stored: Mapping[int, Position], vitals: Vitals) -> None:
        from whypending.ingest.kafka import KafkaSource

        self._source = vitals.source = KafkaSource(settings.kafka, stored)
        self._positions = dict(stored)

    def take(self, limit: int, timeout: float) -> list[Record]:
        records, self._positions = self._source.poll(limit, timeout)
        return records

    def positions(self) -> dict[int, Position]:
        return self._positions

    def is_drained(self) -> bool:
        return self._source.caught_up()

    def finish(self) -> list[Record]:
        self._source.close()
        return []


@contextmanager
def from_clusters(settings: Settings, vitals: Vitals) -> Iterator[Feed]:
    feed = _WatchFeed(settings, vitals)
    try:
        yield feed
    finally:
        feed.finish()


@contextmanager
def from_kafka(settings: Settings, stored: Mapping[int, Position], vitals: Vitals) -> Iterator[Feed]:
    feed = _KafkaFeed(settings, stored, vitals)
    try:
        yield feed
    finally:
        feed.finish()
