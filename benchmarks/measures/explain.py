"""How soon a one-off command answers.

Times `explain -f` on the text of `kubectl describe pod`, and `--help`.

Baseline: `python -c "import polars, duckdb"`.
"""

import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.bench import ROOT, Bench, require
from benchmarks.processes import WHYPENDING, timed
from benchmarks.rows import Amount, Row, compared

_PASTE = ROOT / "tests/readers/samples/describe-pod.txt"


def measure(bench: Bench) -> Iterator[Row]:
    folder, runs = bench.folder(), bench.size(7)
    commands = (
        (*WHYPENDING, "explain", "-f", _PASTE),
        (*WHYPENDING, "--help"),
        (sys.executable, "-c", "import polars, duckdb"),
    )
    require("FailedScheduling" in timed(*commands[0], cwd=folder).output, "the paste was not explained")
    turns = [[timed(*command, cwd=folder).seconds for command in commands] for _ in range(runs)]
    explain, usage, imports = (Amount(median(times), "s") for times in zip(*turns, strict=True))
    against = "`import polars, duckdb`"
    yield compared(
        f"`explain -f` on a described pod, median of {runs}", explain, imports, against, "at most", 1.8
    )
    yield compared(f"`--help`, median of {runs}", usage, imports, against, "under", 1)
