"""Whether a live batch pays for pods that have long been waiting, and of which it brings no news."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.measures.batch import DAYS, costs
from benchmarks.rows import Row, compared
from benchmarks.versions import TODAY


def measure(bench: Bench) -> Iterator[Row]:
    pods = bench.size(500)
    beside, plain = costs(bench, [(TODAY, pods), (TODAY, 0)])
    what = f"CPU of that batch beside {pods} pods that have waited {DAYS} days, mean of {plain.batches}"
    yield compared(what, beside.cpu, plain.cpu, "with none", "at most", 1.5)
