"""`import` of a watch stream, to finished tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import streams
from benchmarks.bench import Bench, require
from benchmarks.processes import STORE, WHYPENDING, Finished, baseline, first_row, timed
from benchmarks.rows import Amount, Row, compared, figure

RECORDS = 1_000_000


@dataclass(frozen=True)
class Imported:
    run: Finished
    file: Path
    pods: int
    store_bytes: int


def imported(bench: Bench, records: int) -> Imported:
    folder = bench.folder()
    file = streams.write_stream(bench, "watch", records, folder / "stream.jsonl")
    run = timed(*WHYPENDING, "import", file, cwd=folder)
    pods, rejected = first_row(
        folder, "SELECT count(*), (SELECT count(*) FROM rejected_records) FROM pod_waits"
    )
    require(pods and not rejected, f"the import left {pods} pods and {rejected} rejected records")
    return Imported(run, file, pods, (folder / STORE).stat().st_size)


def measure(bench: Bench) -> Iterator[Row]:
    records = bench.size(RECORDS, least=5000)
    ours = bench.once(imported, records)
    bare = baseline("load_json", ours.file, cwd=bench.folder())
    what = f"`import` of {records:,} watch records of {ours.file.stat().st_size / records:.0f} bytes"
    times = Amount(ours.run.seconds, "s"), Amount(bare.seconds, "s")
    yield compared(what, *times, "DuckDB's bare `read_json`", "at most", 3.5)
    yield figure(
        f"stored for each of its {ours.pods:,} pods, facts included",
        Amount(ours.store_bytes / ours.pods, "bytes"),
    )
