"""`explain` and `report` on a long history.

Times `explain`, `explain POD` and `report` on a store with a year of history. Facts and events are not grown
to a year, since retention drops them.

Baseline: release 1.0.0.
"""

from collections.abc import Iterator
from statistics import median

from benchmarks import stores, versions
from benchmarks.bench import Bench, require
from benchmarks.processes import WHYPENDING, first_row, timed
from benchmarks.rows import Amount, Row


def measure(bench: Bench) -> Iterator[Row]:
    dbs = {version: stores.year_store(bench, version) for version in versions.both(bench)}
    pods = [stores.count(db, "pod_waits") for db in dbs.values()]
    require(max(pods) <= 1.01 * min(pods), f"the versions' stores are not alike: they have {pods} pods")
    pod, folder = stores.troubled_pod(dbs[versions.TODAY]), bench.folder()
    (causes,) = first_row(dbs[versions.TODAY], "SELECT list(root_cause) FROM findings WHERE state = 'open'")
    # Each command is paired with some words. A real answer contains at least one of them.
    commands = {
        "`explain`": (["explain"], causes or ["no open", "Nothing is held up"]),
        "`explain POD`": (["explain", pod], [pod]),
        "`report`": (["report"], ["GPU-hours"]),
    }
    for name, (words, expected) in commands.items():
        turns = [
            [
                timed(*WHYPENDING, *words, "--db", db, cwd=folder, version=version)
                for version, db in dbs.items()
            ]
            for _ in range(bench.turns)
        ]
        for run in turns[0]:
            require(
                any(each in run.output for each in expected), f"{name} gave no answer\n{run.output[:500]}"
            )
        times = [Amount(median(run.seconds for run in own), "s") for own in zip(*turns, strict=True)]
        what = f"{name} on {pods[0]:,} pods, median of {len(turns)}"
        yield versions.against_release(what, times, "at most", 0.25)
