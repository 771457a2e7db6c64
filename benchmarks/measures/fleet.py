"""What `analyze` uses to keep up with a hundred clusters, replayed through a real broker in real time."""

import time
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from benchmarks import stores, streams
from benchmarks.bench import Bench
from benchmarks.processes import STORE, started
from benchmarks.replay import Replay
from benchmarks.rows import Amount, Row, figure
from whypending.ingest.kafka import KafkaSink
from whypending.model.records import Heartbeat, Record
from whypending.model.settings import KafkaSettings

_STEP_SECONDS = 0.5
_LONGEST_REPLAY = timedelta(minutes=1)
_CHUNK = 2000


def measure(bench: Bench) -> Iterator[Row]:
    fleet, folder = streams.fleet_of(bench), bench.folder()
    seconds = min(bench.size(_LONGEST_REPLAY.seconds, least=10), _LONGEST_REPLAY.seconds)
    replays = [_replay(bench, copy) for copy in range(bench.size(100 // len(fleet.clusters)))]
    with stores.analyzer_on(folder / STORE) as loader:
        loader.load(replay.past for replay in replays)
    # Real watchers do not beat in unison.
    feeds = [_delayed(replay.steps(_STEP_SECONDS), number % 10) for number, replay in enumerate(replays)]

    kafka = KafkaSettings(brokers=bench.broker.address, topic=bench.broker.new_topic_name())
    with (
        KafkaSink(kafka) as sink,
        started("analyze", "--kafka", kafka.brokers, "--topic", kafka.topic, cwd=folder) as analyzer,
    ):
        sent, began, cpu = 0, time.monotonic(), analyzer.cpu_seconds()
        for step, arrivals in enumerate(islice(zip(*feeds, strict=True), round(seconds / _STEP_SECONDS)), 1):
            time.sleep(max(began + step * _STEP_SECONDS - time.monotonic(), 0))
            sink.send([record for records in arrivals for record in records])
            sent += sum(map(len, arrivals))
        analyzer.wait_for(lambda: analyzer.metric("records_total") >= sent, "the last batch")
        behind = time.monotonic() - began - seconds
        cores = (analyzer.cpu_seconds() - cpu) / (time.monotonic() - began)
        batch = analyzer.metric("batch_seconds_sum") / analyzer.metric("batch_seconds_count")
        peak = analyzer.peak_mb()
    clusters = len(replays) * len(fleet.clusters)
    what = f"CPU of `analyze` for {clusters} live clusters, {sent / seconds:.0f} records/s for {seconds} s"
    yield figure(what, Amount(cores, "cores"))
    yield figure("from their last record to its commit", Amount(behind, "s"), under=3)
    yield figure("its mean batch", Amount(batch * 1000, "ms"))
    yield figure("its peak memory", Amount(peak, "MB"), under=1000)


def _replay(bench: Bench, copy: int) -> Replay:
    """Each copy stands at another moment, some hours in, so that the hot tables are full."""
    fleet = streams.fleet_of(bench)
    lines = bench.once(streams.day_of, "records").lines(seed=copy, cluster_suffix=f"-{copy}")
    now = fleet.start + min(timedelta(hours=2), fleet.duration / 2) * (1 + copy % 25 / 50)
    records: list[Record] = []
    for start in range(0, len(lines), _CHUNK):
        records += (chunk := streams.decoded(lines[start : start + _CHUNK]))
        if any(isinstance(each, Heartbeat) and each.ended_at > now + _LONGEST_REPLAY for each in chunk):
            break
    return Replay(records, now)


def _delayed(feed: Iterator[list[Record]], steps: int) -> Iterator[list[Record]]:
    yield from [[]] * steps
    yield from feed
