"""Many pods pending in one large cluster, where matching each with each node would be quadratic."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, require
from benchmarks.processes import WHYPENDING, first_row, timed
from benchmarks.rows import Amount, Row, compared
from whypending.ingest.codec import encode_records
from whypending.simulate import Simulation, storm


def measure(bench: Bench) -> Iterator[Row]:
    pods, nodes = bench.size(1000, least=2), bench.size(500)
    small, large = _import_time(bench, pods, nodes), _import_time(bench, 10 * pods, 10 * nodes)
    what = f"`import` of {10 * pods:,} pending pods on {10 * nodes:,} nodes"
    yield compared(what, large, small, "a tenth of each", "at most", 15)


def _import_time(bench: Bench, pods: int, nodes: int) -> Amount:
    def simulate(draft: Path) -> None:
        draft.write_bytes(b"".join(map(encode_records, Simulation(storm(pods, nodes)).records())))

    folder = bench.folder()
    run = timed(*WHYPENDING, "import", bench.cached(f"storm-{pods}-{nodes}", simulate), cwd=folder)
    (explained,) = first_row(folder, "SELECT count(root_cause) FROM pod_waits WHERE outcome = 'pending'")
    require(explained >= pods, f"only {explained} of {pods} pending pods have a cause")
    return Amount(run.seconds, "s")
