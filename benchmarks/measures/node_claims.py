"""A burst of NodeClaims, where matching every scale-up with every node would be quadratic.

Times `import` of 4,000 NodeClaims of one pool, all made within ten minutes, each with its node and its pod.

Baseline: a tenth as many.
"""

from collections.abc import Iterator

from benchmarks import shapes
from benchmarks.bench import Bench
from benchmarks.rows import Row
from benchmarks.tenfold import tenfold

_JOINED = "SELECT count(*) FROM scale_ups WHERE joined_nodes = 1"


def measure(bench: Bench) -> Iterator[Row]:
    return tenfold(bench, shapes.node_claims, 4000, "NodeClaims", _JOINED)
