"""What one `analyze` uses to keep up with a thousand clusters, sent through a real broker in real time.

Each cluster has 100 pods an hour, and heartbeats at their default rates. The store begins with 75 to 95
minutes of each cluster. Watchers and the broker are not counted.

A record's delay lasts until `whypending_records_total` includes it. That metric is read twice a second, and
the reading counts towards the analyzer's cost. If 10,000 records gather, the analyzer treats them as a
backlog, and its conclusions about them come later than the delay shows.
"""

import math
import time
from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice, repeat
from pathlib import Path
from statistics import median

from benchmarks import stores, streams
from benchmarks.bench import Bench
from benchmarks.processes import STORE, Running, started
from benchmarks.replay import Replay
from benchmarks.rows import Amount, Row, figure
from whypending.ingest.kafka import KafkaSink
from whypending.model.records import Heartbeat, Record
from whypending.model.settings import KafkaSettings

Feed = Iterator[list[Record]]

STEP_SECONDS = 0.5
_GIVE_UP_SECONDS = 90
# A little more than the lookback, so that the first batch reads as many recent rows as any later one.
_PAST = timedelta(minutes=75)
# Real watchers do not all send heartbeats at once, so the copies' starts are spread over this many steps.
_STAGGER_STEPS = 10


def measure(bench: Bench) -> Iterator[Row]:
    folder, per_copy = bench.folder(), len(streams.fleet_of(bench).clusters)
    copies, seconds = bench.large(1000 // per_copy), 90 if bench.full else 20
    feeds = begin(bench, folder / STORE, copies, seconds)
    kafka = KafkaSettings(brokers=bench.broker.address, topic=bench.broker.new_topic_name())
    with (
        KafkaSink(kafka) as sink,
        started("analyze", "--kafka", kafka.brokers, "--topic", kafka.topic, cwd=folder) as analyzer,
    ):
        steps = [
            list(chain(*step)) for step in islice(zip(*feeds, strict=True), round(seconds / STEP_SECONDS))
        ]
        began, cpu = time.monotonic(), analyzer.cpu_seconds()
        delays = _delays(steps, sink, analyzer)
        cores = (analyzer.cpu_seconds() - cpu) / (time.monotonic() - began)
        batches = analyzer.metric("batch_seconds_count")
        busy, peak = analyzer.metric("batch_seconds_sum"), analyzer.peak_mb()
    beats = sum(isinstance(record, Heartbeat) for record in chain(*steps)) / seconds
    changes = sum(map(len, steps)) / seconds - beats
    what = (
        f"CPU of `analyze` for {copies * per_copy:,} live clusters over {seconds} s, "
        f"which send {changes:,.0f} changes and {beats:,.0f} heartbeats a second"
    )
    yield figure(what, Amount(cores, "cores"))
    yield figure("its peak memory", Amount(peak, "MB"))
    if batches:
        yield figure(f"its mean batch, of {batches:.0f}", Amount(busy / batches, "s"))
    for name, delay in (("median", median(delays)), ("longest", max(delays)), ("last", delays[-1])):
        shown = f"over {_GIVE_UP_SECONDS} s" if math.isinf(delay) else str(Amount(delay, "s"))
        yield Row(f"the {name} delay from sending to commit", shown)


def begin(bench: Bench, db: Path, copies: int, seconds: int) -> list[Feed]:
    """Store each copy's past, and return what it will send. Each starts at a different time of day."""
    fleet, day = streams.fleet_of(bench), bench.once(streams.day_of, "records")
    past = min(_PAST, fleet.duration / 2)
    horizon = fleet.start + past * 1.25 + timedelta(seconds=seconds)
    records = streams.decoded(day.lines(seed=0))
    beats = [
        number
        for number, each in enumerate(records, 1)
        if isinstance(each, Heartbeat) and each.started_at < horizon
    ]
    day, feeds = day.beginning(beats[-1]), list[Feed]()

    def pasts() -> Feed:
        for copy in range(copies):
            lines = day.lines(seed=copy, cluster_suffix=f"-{copy}")
            replay = Replay(streams.decoded(lines), fleet.start + past * (1 + copy / copies / 4))
            steps = list(islice(replay.steps(STEP_SECONDS), round(seconds / STEP_SECONDS)))
            feeds.append(chain(repeat([], copy % _STAGGER_STEPS), steps))
            yield replay.past

    with stores.analyzer_on(db) as loader:
        loader.load(pasts())
    return feeds


def _delays(steps: list[list[Record]], sink: KafkaSink, analyzer: Running) -> list[float]:
    """For each step with records, the time from when they are due until the analyzer has committed them."""
    began, sent, delays = time.monotonic(), 0, list[float]()
    waiting: deque[tuple[int, float]] = deque()
    for number in range(len(steps) + round(_GIVE_UP_SECONDS / STEP_SECONDS)):
        due = began + number * STEP_SECONDS
        time.sleep(max(due - time.monotonic(), 0))
        analyzer.require_alive()
        if number < len(steps) and steps[number]:
            sink.send(steps[number])
            sent += len(steps[number])
            waiting.append((sent, due))
        # Reading the metrics must not hold up the next step.
        if time.monotonic() < due + STEP_SECONDS:
            committed = analyzer.metric("records_total")
            while waiting and waiting[0][0] <= committed:
                delays.append(time.monotonic() - waiting.popleft()[1])
        if number >= len(steps) and not waiting:
            break
    return delays + [math.inf] * len(waiting)
