"""`serve` on a merged store: it answers SQL while it merges, on request or from `delta.url` on a schedule."""

import logging
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import duckdb
import msgspec

from whypending.admin import copies, merges, publications
from whypending.fleet import merging, sources
from whypending.fleet.lake import Lake
from whypending.fleet.merging import Orders
from whypending.model.errors import StoreError
from whypending.model.settings import Settings
from whypending.service import serving
from whypending.service.attempts import Attempts
from whypending.service.mailbox import Mailbox, Request
from whypending.service.right_of_way import RightOfWay
from whypending.sql.client import freshness, reader_on
from whypending.sql.store.database import first_line
from whypending.sql.store.privacy import private_files
from whypending.sql.store.writing import Store
from whypending.telemetry.monitoring import monitored
from whypending.telemetry.vitals import FleetStats, Vitals

log = logging.getLogger(__name__)

_REQUESTS = (merges.REQUEST, publications.REQUEST, *copies.WRITERS)
_TICK_SECONDS = 0.1
# Checking for new data is cheap, and any delay here adds to the shards' own interval.
_LOOKS_IN_AN_INTERVAL = 4


def serve_fleet(settings: Settings, stop: threading.Event) -> None:
    url = settings.delta.url and Lake(settings.delta.url, settings.delta.storage_options).url
    if not Path(settings.db).exists():
        merges.create(settings)
    with ExitStack() as stack:
        stack.enter_context(private_files())
        vitals = stack.enter_context(monitored(settings.metrics))
        store = Store(stack.enter_context(closing(merges.open_fleet(settings))))
        mailbox = Mailbox()
        handlers = {name: partial(mailbox.ask, name) for name in _REQUESTS}
        endpoint = stack.enter_context(serving.served(store, settings, vitals, handlers))
        stack.callback(mailbox.close)
        fleet = _Fleet(store, settings, RightOfWay(store, settings.db, endpoint), vitals)
        attempts = Attempts(f"Merging from {url}", vitals) if url else None
        due = 0.0
        with serving.started(settings, vitals, endpoint):
            while not stop.wait(_TICK_SECONDS):
                if url and attempts and time.monotonic() >= due:
                    attempts.make(
                        partial(fleet.merge, merges.orders_for([url], settings, keeps_others=True)), stop
                    )
                    due = time.monotonic() + settings.delta.interval_seconds / _LOOKS_IN_AN_INTERVAL
                for request in mailbox.collect():
                    fleet.answer(request)
    log.info("Stopped")


class _Fleet:
    def __init__(self, store: Store, settings: Settings, right_of_way: RightOfWay, vitals: Vitals) -> None:
        self._store, self._db, self._right_of_way, self._vitals = store, settings.db, right_of_way, vitals
        self._measure()

    def merge(self, orders: Orders) -> list[str]:
        try:
            with sources.opened(orders, Path(self._db).resolve().parent) as shards:
                clusters = self._right_of_way.run(partial(merging.merge, self._store, shards, orders))
        except (OSError, duckdb.Error) as error:
            raise StoreError(f"Cannot merge into {self._db}: {first_line(error)}") from None
        self._measure()
        return clusters

    def answer(self, request: Request) -> None:
        log.info("Carrying out `%s`", request.name)
        try:
            request.reply.set_result(self._reply(request))
        except Exception as error:
            request.reply.set_exception(error)

    def _reply(self, request: Request) -> str:
        if request.name == merges.REQUEST:
            orders = msgspec.json.decode(request.arguments["orders"], type=Orders)
            return msgspec.json.encode(self.merge(orders)).decode()
        if request.name == publications.REQUEST:
            raise publications.from_merged_store(self._db)
        return self._right_of_way.run(partial(copies.stage, request.name, self._store.connection, self._db))

    def _measure(self) -> None:
        clocks = self._store.run("SELECT cluster, epoch(clock) FROM work.clusters WHERE clock IS NOT NULL")
        retired = {name for (name,) in self._store.run("SELECT cluster FROM freshness WHERE retired")}
        self._vitals.fleet = FleetStats(
            dict(clocks), retired, freshness.of_shards(reader_on(self._store.connection))
        )
