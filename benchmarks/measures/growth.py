"""What ten times the input costs `import`."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.measures.importing import RECORDS, imported
from benchmarks.rows import Amount, Row, compared


def measure(bench: Bench) -> Iterator[Row]:
    records = bench.size(RECORDS, least=5000) * (10 if bench.full else 1)
    small, large = bench.once(imported, records // 10).run, bench.once(imported, records).run
    what = f"`import` of {records:,} records" + ("" if bench.full else " (`--full` takes ten times as many)")
    against = f"{records // 10:,} records"
    yield compared(
        f"time for {what}", Amount(large.seconds, "s"), Amount(small.seconds, "s"), against, "at most", 11
    )
    yield compared(
        "its peak memory", Amount(large.peak_mb, "MB"), Amount(small.peak_mb, "MB"), against, "at most", 1.5
    )
