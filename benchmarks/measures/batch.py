"""A live batch with one healthy pod: the cost that a running analyzer pays every second.

Measures the CPU of one call of the analyzer, up to its commit. The batch holds one healthy pod and three
heartbeats, in a cluster of 100 nodes. Two batches warm the analyzer up first. SQL statements are counted
without `BEGIN` and `COMMIT`.

Baseline: release 1.0.0.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from benchmarks import shapes, versions
from benchmarks.bench import Bench, require
from benchmarks.processes import STORE, first_row, live_writer, writer
from benchmarks.rows import Amount, Row
from benchmarks.versions import Version

DAYS = 10
_APART_SECONDS = 10
_WARM_UP = 2


@dataclass(frozen=True)
class Cost:
    cpu: Amount
    statements: Amount
    batches: int


def measure(bench: Bench) -> Iterator[Row]:
    each = costs(bench, [(version, 0) for version in versions.both(bench)])
    what = f"CPU of a live batch with one healthy pod, mean of {each[0].batches}"
    yield versions.against_release(what, [cost.cpu for cost in each], "at most", 1 / 3)
    yield versions.against_release("its SQL statements", [cost.statements for cost in each])


def costs(bench: Bench, cases: list[tuple[Version, int]]) -> list[Cost]:
    """The cost for each pair of a version and a number of old pending pods. The pairs take turns."""
    folder, start, timed = bench.folder(), DAYS * shapes.DAY_SECONDS, bench.size(10 * bench.turns, least=3)
    files = [
        shapes.write(shapes.healthy(since, since + _APART_SECONDS), folder / f"{since}.jsonl")
        for since in range(start, start + (_WARM_UP + timed) * _APART_SECONDS, _APART_SECONDS)
    ]
    stores = [_store(bench, *case) for case in cases]
    with ExitStack() as stack:
        writers = [
            stack.enter_context(live_writer(store, version))
            for store, (version, _) in zip(stores, cases, strict=True)
        ]
        turns = [[apply(file) for apply in writers] for file in files][_WARM_UP:]
    for store, (_, waiting) in zip(stores, cases, strict=True):
        found = first_row(store / STORE, "SELECT count(ready_at), count(root_cause) FROM pod_waits")
        require(found == (len(files), waiting), f"the tables have {found} healthy and waiting pods")
    return [
        Cost(Amount(1000 * mean(cpu for cpu, _ in own), "ms"), Amount(mean(sql for _, sql in own)), timed)
        for own in zip(*turns, strict=True)
    ]


def _store(bench: Bench, version: Version, waiting: int) -> Path:
    folder = bench.folder()
    writer(
        "load",
        shapes.write(shapes.old_waits(waiting, DAYS), folder / "past.jsonl"),
        cwd=folder,
        version=version,
    )
    return folder
