"""`run`, `analyze` and `serve`: the one writer, with the SQL endpoint and the metrics around it."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path

from whypending.admin import publications
from whypending.fleet.lake import Lake
from whypending.model.errors import KafkaError
from whypending.model.settings import Settings
from whypending.model.settings.kafka import KafkaSettings
from whypending.service import feeds, fleet_serving, serving
from whypending.service.loop import REQUESTS, BatchLoop
from whypending.service.mailbox import Mailbox
from whypending.service.publishing import Publishing
from whypending.sql.store.database import is_merged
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
    """Serve a store as it is. Looking at a backup must not prune it, or publish it over newer data."""
    is_a_new_fleet = settings.delta.url and not Path(settings.db).exists()
    if not is_a_new_fleet:
        stores.require(settings.db)
    if is_a_new_fleet or (not stores.is_held(settings.db) and is_merged(settings.db)):
        fleet_serving.serve_fleet(settings, stop)
        return
    if settings.delta.url:
        log.warning("%s is not a merged store, so nothing is merged into it from delta.url.", settings.db)
    _write(settings, stop, lambda *_: nullcontext(feeds.Feed()), keeps_house=False)


def _write(
    settings: Settings,
    stop: threading.Event,
    open_feed: OpenFeed,
    *,
    until_idle: bool = False,
    keeps_house: bool = True,
) -> None:
    url = settings.delta.url if keeps_house else None
    lake = Lake(url, settings.delta.storage_options) if url else None
    with ExitStack() as stack:
        stack.enter_context(private_files())
        vitals = stack.enter_context(monitored(settings.metrics))
        analyzer = stack.enter_context(stores.open_analyzer(settings))
        mailbox, publishing = Mailbox(), Publishing(analyzer.store, settings, lake)
        handlers = {name: partial(mailbox.ask, name) for name in REQUESTS}
        endpoint = publishing.endpoint = serving.served(
            analyzer.store, settings, vitals, {**handlers, publications.REQUEST: publishing.answer}
        )
        stack.enter_context(endpoint)
        stack.callback(mailbox.close)
        feed = stack.enter_context(open_feed(analyzer, vitals))
        loop = BatchLoop(analyzer, feed, mailbox, db=settings.db, readers=endpoint, keeps_house=keeps_house)
        vitals.writer = loop.stats
        with serving.started(settings, vitals, endpoint):
            # `--until-idle` publishes once, at its end, and fails if it cannot.
            with nullcontext() if until_idle else publishing.on_schedule(vitals):
                loop.run(stop, until_idle=until_idle)
            if until_idle and not stop.is_set():
                publishing.publish_now()
    log.info("Stopped")
