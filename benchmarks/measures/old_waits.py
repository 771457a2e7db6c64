"""Whether pods that have long been waiting slow down a live batch that is not about them.

Measures the same batch as `batch`, beside 500 pods that have had a scheduler's verdict every half hour for
ten days.

Baseline: the same batch without those pods.
"""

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
