"""A process's `Vitals` as Prometheus metrics, read again for each scrape."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from whypending.model.outputs import backup_mark
from whypending.telemetry.vitals import BATCH_SECONDS_BUCKETS, Vitals, WriterStats

if TYPE_CHECKING:
    from whypending.ingest.kafka import KafkaSink
    from whypending.ingest.watching import WatchStats

Labels = TypeVar("Labels", bound=tuple[str, ...])

_WATCH_LABELS = ["cluster", "kind"]
_WATCH_COUNTERS = {
    "records": "Records that a watch has sent on.",
    "relists": "Times that a watch had to list its kind again.",
    "errors": "Requests of a watch that failed.",
}


class VitalsCollector(Collector):
    def __init__(self, vitals: Vitals) -> None:
        self._vitals = vitals

    def collect(self) -> Iterator[Metric]:
        vitals = self._vitals
        yield _gauge("healthy", "1 while /healthz answers 200.", not vitals.stalls())
        yield _gauge("ready", "1 while /readyz answers 200.", not vitals.obstacles())
        if vitals.watches:
            yield from _of_watches(vitals.watches)
        if vitals.queue is not None:
            yield _gauge("queued_records", "Records that wait for the next batch.", len(vitals.queue))
        if vitals.sink:
            yield from _of_sink(vitals.sink)
        if vitals.source:
            yield _gauge("kafka_lag_messages", "Messages in the topic not yet read.", vitals.source.lag())
        if end := vitals.sink or vitals.source:
            yield _gauge("kafka_up", "1 while the broker answers.", not end.problem)
        if vitals.writer:
            yield from _of_writer(vitals.writer)
        if holder := vitals.writer or vitals.fleet:
            lags = {
                (cluster,): max(time.time() - clock, 0)
                for cluster, clock in holder.clocks.items()
                if cluster not in holder.retired
            }
            yield _gauges(
                "lag_seconds", "Age of the cluster's newest heartbeat in the store.", ["cluster"], lags
            )
        if vitals.db:
            with suppress(OSError):  # A store in memory has no file.
                yield from _of_disk(vitals.db)
        if delta := vitals.delta:
            works = bool(delta.worked_at) and not delta.problem
            yield _gauge("delta_up", "1 if the last publication or merge worked.", works)
            yield _gauge("delta_last_success_timestamp_seconds", "When one last did, or 0.", delta.worked_at)


def _of_disk(db: str) -> Iterator[Metric]:
    store, mark = Path(db).resolve(), backup_mark(db)
    yield _gauge("store_bytes", "The size of the store's file.", store.stat().st_size)
    disk = shutil.disk_usage(store.parent)
    yield _gauge("disk_free_bytes", "Free room on the store's file system.", disk.free)
    yield _gauge("disk_size_bytes", "The size of the store's file system.", disk.total)
    backed_up = mark.stat().st_mtime if mark.exists() else 0
    yield _gauge("last_backup_timestamp_seconds", "When `backup` last copied the store, or 0.", backed_up)


def _of_watches(stats: "WatchStats") -> Iterator[Metric]:
    kinds = [kind for kind in stats.kinds() if kind.state != "missing"]
    for name, meaning in _WATCH_COUNTERS.items():
        totals: Counter[tuple[str, str]] = Counter()
        for kind in kinds:
            totals[kind.cluster, kind.kind] += getattr(kind, name)
        family = CounterMetricFamily(f"whypending_watch_{name}", meaning, labels=_WATCH_LABELS)
        for labels, total in totals.items():
            family.add_metric(labels, total)
        yield family
    working: dict[tuple[str, ...], float] = {}
    for kind in kinds:
        working[kind.cluster, kind.kind] = working.get((kind.cluster, kind.kind), 1) * (
            kind.state == "watching"
        )
    yield _gauges("watch_up", "1 while the kind is being watched.", _WATCH_LABELS, working)
    answering = {(cluster,): float(not problem) for cluster, problem in dict(stats.problems).items()}
    yield _gauges("cluster_up", "1 if the cluster answered its last survey.", ["cluster"], answering)
    calls = CounterMetricFamily(
        "whypending_cloud_calls", "Calls to the cloud, made or held back.", labels=["cluster", "outcome"]
    )
    for cluster, outcomes in dict(stats.cloud_calls).items():
        for outcome, count in dict(outcomes).items():
            calls.add_metric([cluster, outcome], count)
    yield calls


def _of_sink(sink: "KafkaSink") -> Iterator[Metric]:
    yield _counter("kafka_delivered_records", "Records that the broker acknowledged.", sink.delivered_records)
    yield _counter("kafka_oversize_records", "Records too large for a message.", sink.oversize_records)
    yield _counter("kafka_errors", "Deliveries that failed and were tried again.", sink.errors)
    yield _gauge("kafka_buffered_bytes", "Records that wait for the broker.", sink.buffered_bytes)


def _of_writer(stats: WriterStats) -> Iterator[Metric]:
    yield _counter("records", "Records in committed batches.", stats.records)
    yield _counter("rejected_records", "Records that could not be read.", stats.rejected)
    yield _counter("frozen_records", "Records behind the retention horizon, not applied.", stats.frozen)
    buckets = [(floatToGoString(bound), stats.batches_within[bound]) for bound in BATCH_SECONDS_BUCKETS]  # type: ignore[no-untyped-call]
    yield HistogramMetricFamily(
        "whypending_batch_seconds", "Time to apply a batch.", buckets=buckets, sum_value=stats.batch_seconds
    )
    clashes = Counter((name,) for name in stats.clashes.values())
    yield _gauges("cluster_name_clashes", "Further clusters that send under this name.", ["cluster"], clashes)
    yield _gauges(
        "pending_pods", "Pods that wait for a node.", ["cluster", "failure_class"], stats.pending_pods
    )


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"whypending_{name}", meaning, value)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"whypending_{name}", meaning, float(value))


def _gauges(name: str, meaning: str, labels: list[str], values: Mapping[Labels, float]) -> Metric:
    family = GaugeMetricFamily(f"whypending_{name}", meaning, labels=labels)
    for row, value in values.items():
        family.add_metric(row, value)
    return family
