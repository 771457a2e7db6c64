"""Whether a live batch gets slower as the store's history grows.

Times one call of the analyzer on a store with a hundred days of history. A batch holds 30 s of records from
four clusters, and five events about pods that are long gone. The batch only queues those five, so applying
them has a row of its own.

Baseline: the same batches on a store with one day of history. The two stores take turns.
"""

import random
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from statistics import mean, median

from msgspec.structs import replace

from benchmarks import stores, streams
from benchmarks.bench import Bench
from benchmarks.rows import Amount, Row, compared, figure
from whypending.model.records import EventRecord, Record

_LATE_IN_A_BATCH = 5
_BATCH_SECONDS = 30


def measure(bench: Bench) -> Iterator[Row]:
    folder = bench.folder()
    small, large = folder / "small.duckdb", folder / "large.duckdb"
    shutil.copy(stores.small_store(bench), small)
    shutil.copy(stores.grown_store(bench, days=bench.large(100, least=2)), large)
    few, many = (stores.count(db, "history.pod_waits") for db in (small, large))
    batches = _batches(bench)
    with stores.analyzer_on(small) as young, stores.analyzer_on(large) as old:
        turns = [[_milliseconds(partial(each.apply, batch)) for each in (young, old)] for batch in batches]
        catching_up = _milliseconds(old.catch_up)
    before, after = (Amount(median(times), "ms") for times in zip(*turns, strict=True))
    what = f"a live batch of {mean(map(len, batches)):.0f} records on {many:,} pods, median of {len(batches)}"
    yield compared(what, after, before, f"on {few:,} pods", "at most", 1.5)
    late = _LATE_IN_A_BATCH * len(batches)
    yield figure(f"then applying their {late} late records to that history", Amount(catching_up, "ms"))


def _batches(bench: Bench) -> list[list[Record]]:
    """Each batch also repeats, with a higher count, a few events of pods that are long gone."""
    yesterday = streams.decoded(bench.once(streams.day_of, "records").lines(seed=0))
    events = [record for record in yesterday if isinstance(record, EventRecord) and record.kind == "Pod"]
    draw = random.Random(0)
    return [
        [*batch, *(replace(event, count=event.count + 1) for event in draw.sample(events, _LATE_IN_A_BATCH))]
        for batch in islice(stores.second_day(bench).steps(_BATCH_SECONDS), bench.size(20, least=3))
    ]


def _milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000
