"""Whether `status` and `check` get slower as the store's history grows.

Times `status`, and `check` of a pod with one GPU in every cluster, on the year of history that `reading`
uses.

Baseline: the same commands on the demo's store.
"""

import json
from collections.abc import Iterator
from statistics import median

from benchmarks import stores
from benchmarks.bench import Bench, require
from benchmarks.processes import WHYPENDING, timed
from benchmarks.rows import Amount, Row, compared

_CONTAINER = {"name": "main", "image": "example.com/train:1", "resources": {"limits": {"nvidia.com/gpu": 1}}}
_POD = {"kind": "Pod", "spec": {"containers": [_CONTAINER], "tolerations": [{"operator": "Exists"}]}}


def measure(bench: Bench) -> Iterator[Row]:
    folder, large = bench.folder(), stores.year_store(bench)
    demo, runs = folder / "demo.duckdb", bench.size(5, least=1)
    timed(*WHYPENDING, "demo", "--db", demo, cwd=folder)
    (folder / "pod.json").write_text(json.dumps(_POD))
    pods, few = (stores.count(db, "pod_waits") for db in (large, demo))
    clusters = stores.count(large, "clusters")
    # Each command is paired with words that show that its answer is complete.
    for words, expected in ((["status"], "WANTED"), (["check", "pod.json"], "Usual wait")):
        turns = [
            [timed(*WHYPENDING, *words, "--db", db, cwd=folder) for db in (large, demo)] for _ in range(runs)
        ]
        for run in turns[0]:
            require(expected in run.output, f"{words[0]} gave no whole answer\n{run.output[:500]}")
        slow, quick = (Amount(median(run.seconds for run in own), "s") for own in zip(*turns, strict=True))
        what = f"`{words[0]}` on {pods:,} pods in {clusters} clusters, median of {runs}"
        yield compared(what, slow, quick, f"on the demo's {few:,}", "at most", 2)
