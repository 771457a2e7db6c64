"""Publishes a writer's store as Delta tables, on a thread of its own so that ingestion goes on."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

import duckdb
import msgspec

from whypending.admin import copies, publications
from whypending.fleet import changes
from whypending.fleet.lake import Lake
from whypending.fleet.publishing import Publisher
from whypending.model.errors import StoreError
from whypending.model.settings import Settings
from whypending.service.attempts import Attempts
from whypending.sql.server import Endpoint
from whypending.sql.store.writing import Store
from whypending.telemetry.vitals import Vitals

log = logging.getLogger(__name__)

T = TypeVar("T")

_TRIES = 3
_STOP_SECONDS = 10


class Publishing:
    """Make it on the writer's thread, before the first batch. `lake` is where to publish on a schedule."""

    # Set before the endpoint starts, which in turn needs `answer`.
    endpoint: Endpoint

    def __init__(self, store: Store, settings: Settings, lake: Lake | None) -> None:
        self._settings = settings
        self._scratch = copies.staging_folder(settings.db)
        self._cursors, self._cursor_lock = store.connection.cursor(), threading.Lock()
        self._stop = threading.Event()
        self._scheduled = None
        if lake:
            self._scheduled = Publisher(lake, self._snapshot, self._scratch, has_triggers=True)
            changes.add_triggers(store)

    @contextmanager
    def on_schedule(self, vitals: Vitals) -> Iterator[None]:
        if self._scheduled is None:
            yield
            return
        attempts = Attempts(f"Publishing to {self._scheduled.lake.url}", vitals)
        thread = threading.Thread(target=self._repeat, args=[attempts], name="publisher", daemon=True)
        thread.start()
        try:
            yield
        finally:
            # A publication that is cut short harms nothing, and the next writer makes up for it.
            self._stop.set()
            self._scheduled.abandon()
            with self.endpoint.paused():
                log.debug("Stopped reading the store for a publication")
            thread.join(_STOP_SECONDS)

    def publish_now(self) -> None:
        if self._scheduled:
            started = time.monotonic()
            pieces = self._scheduled.publish()
            log.debug("Published %d pieces in %.1f s", sum(pieces.values()), time.monotonic() - started)

    def answer(self, arguments: dict[str, str]) -> str:
        """The writer's half of `export --format delta`."""
        orders = msgspec.json.decode(arguments["orders"], type=publications.Orders)
        publisher = self._scheduled
        # Reuse the scheduled publisher. A second one would treat its commits as another tool's changes.
        if publisher is None or publisher.lake.url != orders.url:
            publisher = Publisher(Lake(orders.url, orders.storage_options), self._snapshot, self._scratch)
        return msgspec.json.encode(list(publisher.publish(force=orders.force, whole=True))).decode()

    def _repeat(self, attempts: Attempts) -> None:
        pause, interval = 0.0, self._settings.delta.interval_seconds
        while not self._stop.wait(pause):
            started = time.monotonic()
            attempts.make(self.publish_now, self._stop)
            took = time.monotonic() - started
            # Even a slow publication is followed by a pause, in which ingestion can catch up.
            pause = max(interval - took, interval / 2)

    def _snapshot(self, work: Callable[[Store], T]) -> T:
        """Run the work in one transaction. If ingestion needs the memory, it is cancelled and tried again."""
        for _ in range(_TRIES):
            if self._stop.is_set():
                raise StoreError("The writer is stopping.")
            with self._cursor_lock:
                cursor = self._cursors.cursor()
            try:
                with closing(cursor), self.endpoint.own_turn(cursor.interrupt):
                    store = Store(cursor)
                    with store.transaction():
                        return work(store)
            except (duckdb.InterruptException, duckdb.OutOfMemoryException) as error:
                log.debug("Reading the store again, after: %s", error)
        raise StoreError("Ingestion kept needing the database's memory. Raise db_memory_mb if this goes on.")
