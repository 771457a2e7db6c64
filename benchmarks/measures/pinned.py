"""Pending pods that each name a node, where matching every pod with every node would be quadratic.

Times `import` of 5,000 nodes and 5,000 pending pods. Each pod has an affinity that names a different node.

Baseline: a tenth as many nodes and pods.
"""

from collections.abc import Iterator

from benchmarks import shapes
from benchmarks.bench import Bench
from benchmarks.rows import Row
from benchmarks.tenfold import tenfold

_EXPLAINED = "SELECT count(root_cause) FROM pod_waits WHERE outcome = 'pending'"


def measure(bench: Bench) -> Iterator[Row]:
    return tenfold(bench, shapes.pinned, 5000, "pinned pods on as many nodes", _EXPLAINED)
