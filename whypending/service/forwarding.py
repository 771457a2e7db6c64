"""Clusters to Kafka. Nothing here loads Polars or DuckDB."""

import logging
import threading

from whypending.ingest.kafka import KafkaSink
from whypending.ingest.watching import WatchStats, watch_clusters
from whypending.ingest.watching.targets import find_targets
from whypending.model.settings import Settings
from whypending.telemetry.monitoring import monitored

log = logging.getLogger(__name__)


def watch(settings: Settings, stop: threading.Event) -> None:
    """Send the clusters' records to the topic until `stop` is set, then deliver what is left."""
    find_targets(settings)  # A wrong kubeconfig should not have to wait for the broker.
    with monitored(settings.metrics) as vitals, KafkaSink(settings.kafka) as sink:
        vitals.sink, vitals.watches, vitals.started = sink, WatchStats(), True
        log.info("Sending to the topic %s at %s", settings.kafka.topic, settings.kafka.brokers)
        watch_clusters(settings, sink, stop, vitals.watches)
        vitals.started = False
    log.info("Stopped after delivering %s records", f"{sink.delivered_records:,}")
