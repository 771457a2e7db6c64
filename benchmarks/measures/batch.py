"""A live batch with one healthy pod: the cost that a running analyzer pays every second."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from benchmarks import shapes, versions
from benchmarks.bench import Bench, require
from benchmarks.processes import writer
from benchmarks.rows import Amount, Row
from benchmarks.versions import Version

DAYS = 10
_APART_SECONDS = 10
# Before the timed ones: one batch warms up, and one has its statements counted.
_UNTIMED = 2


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
    """For each version and number of pods that have long been waiting. The cases take turns."""
    folder, start = bench.folder(), DAYS * shapes.DAY_SECONDS
    files = [
        shapes.write(shapes.healthy(since, since + _APART_SECONDS), folder / f"{since}.jsonl")
        for since in range(
            start, start + (_UNTIMED + bench.size(12, least=3)) * _APART_SECONDS, _APART_SECONDS
        )
    ]
    seconds: dict[tuple[Version, int], list[float]] = {case: [] for case in cases}
    statements = {}
    for version, waiting in cases * bench.turns:
        copy = shutil.copytree(bench.once(_store, version, waiting), bench.folder(), dirs_exist_ok=True)
        done = writer("apply", *files, cwd=copy, version=version)
        outcomes = done["outcomes"]
        is_whole = outcomes.get("pending", 0) == waiting and sum(outcomes.values()) == waiting + len(files)
        require(is_whole, f"{len(files)} healthy pods beside {waiting} that wait gave {outcomes}")
        seconds[version, waiting] += done["cpu_seconds"]
        statements[version, waiting] = done["statements"]
    return [
        Cost(Amount(1000 * mean(times), "ms"), Amount(statements[case]), len(times))
        for case, times in seconds.items()
    ]


def _store(bench: Bench, version: Version, waiting: int) -> Path:
    file = shapes.write(shapes.old_waits(waiting, DAYS), bench.folder() / "past.jsonl")
    folder = bench.folder()
    writer("load", file, cwd=folder, version=version)
    return folder
