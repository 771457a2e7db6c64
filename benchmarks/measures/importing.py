"""`import` of a watch stream, to finished tables.

Times `import` of watch JSON into a new store. Bytes for each pod are the size of the store's file, divided by
the rows of `pod_waits`, before any pruning.

Baselines: release 1.0.0; one run of DuckDB's `CREATE TABLE AS FROM read_json` on the same file; and one
import of a tenth as many records.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import streams, versions
from benchmarks.bench import Bench, require
from benchmarks.processes import STORE, WHYPENDING, Finished, baseline, first_row, timed
from benchmarks.rows import Amount, Row, compared, figure
from benchmarks.versions import TODAY, Version

_COUNTS = "SELECT count(*), (SELECT count(*) FROM rejected_records) FROM pod_waits"


@dataclass(frozen=True)
class _Imported:
    run: Finished
    pods: int
    store_bytes: int


def measure(bench: Bench) -> Iterator[Row]:
    records = bench.large(1_000_000, least=5000)
    file, tenth = (
        streams.write_stream(bench, "watch", length, bench.folder() / "stream.jsonl")
        for length in (records, records // 10)
    )
    turns = [[_import(bench, file, version) for version in versions.both(bench)] for _ in range(bench.turns)]
    times = [Amount(median(each.run.seconds for each in own), "s") for own in zip(*turns, strict=True)]
    size = file.stat().st_size / records
    what = f"`import` of {records:,} watch records of {size:.0f} bytes, median of {len(turns)}"
    yield versions.against_release(what, times, "at most", 1)

    bare = Amount(baseline("load_json", file, cwd=bench.folder()).seconds, "s")
    yield compared("the same", times[0], bare, "DuckDB's bare `read_json`", "at most", 3.5)
    ours, small, against = turns[0][0], _import(bench, tenth, TODAY), f"{records // 10:,} records"
    yield compared("the same", times[0], Amount(small.run.seconds, "s"), against, "at most", 11)
    peaks = (Amount(each.run.peak_mb, "MB") for each in (ours, small))
    # Memory levels off only once batches are full, which takes about a million records.
    yield compared("its peak memory", *peaks, against, "at most" if records >= 10_000_000 else "", 1.5)
    stored = Amount(ours.store_bytes / ours.pods, "bytes")
    yield figure(f"stored for each of its {ours.pods:,} pods, facts included", stored)


def _import(bench: Bench, file: Path, version: Version) -> _Imported:
    db = bench.folder() / STORE
    run = timed(*WHYPENDING, "import", file, cwd=db.parent, version=version)
    pods, rejected = first_row(db, _COUNTS)
    require(pods and not rejected, f"the import left {pods} pods and {rejected} rejected records")
    return _Imported(run, pods, db.stat().st_size)
