"""`run`, `analyze` and `serve`: the one writer, with the SQL endpoint and the metrics around it."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial

from whypending.admin import copies
from whypending.model.errors import KafkaError
from whypending.model.settings import Settings
from whypending.model.settings.endpoint import USER
from whypending.model.settings.kafka import KafkaSettings
from whypending.service import feeds, fleet_serving
from whypending.service.loop import REQUESTS, BatchLoop
from whypending.service.mailbox import Mailbox
from whypending.service.right_of_way import stop_automatic_checkpoints
from whypending.sql.client import endpoint_file
from whypending.sql.client.lockdown import lock_down
from whypending.sql.server import Endpoint
from whypending.sql.store import merging
from whypending.sql.store.privacy import private_files
from whypending.telemetry.monitoring import monitored
from whypending.telemetry.vitals import Vitals
from whypending.writer import positions, stores
from whypending.writer.analyzer import Analyzer

log = logging.getLogger(__name__)

OpenFeed = Callable[[Analyzer, Vitals], AbstractContextManager[feeds.Feed]]


def run(settings: Settings, stop: threading.Event) -> None:
    """Watch the clusters, analyse and serve, with no broker."""
    from whypending.ingest.watching.targets import find_targets

    find_targets(settings)  # A wrong kubeconfig should leave no empty store behind.
    _write(settings, stop, lambda _, vitals: feeds.from_clusters(settings, vitals))


def analyze(settings: Settings, stop: threading.Event, *, until_idle: bool = False) -> None:
    """Apply the topic to the store, and serve."""

    def open_feed(analyzer: Analyzer, vitals: Vitals) -> AbstractContextManager[feeds.Feed]:
        positions.claim_shard(analyzer.store, settings.kafka)
        _require_topic(settings.kafka, positions.topics(analyzer.store), until_idle=until_idle)
        return feeds.from_kafka(settings, analyzer.positions(settings.kafka.topic), vitals)

    _write(settings, stop, open_feed, until_idle=until_idle)


def _require_topic(kafka: KafkaSettings, read_before: list[str], *, until_idle: bool) -> None:
    """A first start may create the topic. With another one on record, a missing topic is a typo."""
    from whypending.ingest.kafka.topics import describe_absence

    if (
        kafka.topic not in read_before
        and (read_before or until_idle)
        and (absence := describe_absence(kafka))
    ):
        own = f"This store has read {', '.join(read_before)}. " if read_before else ""
        raise KafkaError(f"{absence}\n{own}Correct --topic, or start a watcher on that topic first.")


def serve(settings: Settings, stop: threading.Event) -> None:
    """Serve a store as it is. Retention does not run, so that looking at a backup never prunes it."""
    stores.require(settings.db)
    if not stores.is_held(settings.db) and merging.is_merged(settings.db):
        fleet_serving.serve_fleet(settings, stop)
        return
    _write(settings, stop, lambda *_: nullcontext(feeds.Feed()), keeps_house=False)


def _write(
    settings: Settings,
    stop: threading.Event,
    open_feed: OpenFeed,
    *,
    until_idle: bool = False,
    keeps_house: bool = True,
) -> None:
    with ExitStack() as stack:
        stack.enter_context(private_files())
        vitals = stack.enter_context(monitored(settings.metrics))
        analyzer = stack.enter_context(stores.open_analyzer(settings))
        stop_automatic_checkpoints(analyzer.store)
        lock_down(analyzer.connection, allowed_directory=str(copies.staging_folder(settings.db)))
        copies.clear_staging(settings.db)
        mailbox = Mailbox()
        handlers = {name: partial(mailbox.ask, name) for name in REQUESTS}
        endpoint = stack.enter_context(Endpoint(analyzer.connection, settings.sql, settings.db, handlers))
        stack.callback(mailbox.close)
        feed = stack.enter_context(open_feed(analyzer, vitals))
        loop = BatchLoop(analyzer, feed, mailbox, db=settings.db, readers=endpoint, keeps_house=keeps_house)
        vitals.writer, vitals.started = loop.stats, True
        log.info("Serving %s at %s, to the user %s", settings.db, endpoint.url.rpartition("@")[2], USER)
        if not settings.sql.password:
            log.info("Its password was generated, and is in %s", endpoint_file.path_for(settings.db))
        try:
            loop.run(stop, until_idle=until_idle)
        finally:
            vitals.started = False
    log.info("Stopped")
