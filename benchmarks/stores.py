"""A store as a running writer has it, and long histories grown from that. Each version makes its own."""

import math
import shutil
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from benchmarks import streams
from benchmarks.bench import Bench, require
from benchmarks.processes import STORE, first_row, writer
from benchmarks.replay import Replay
from benchmarks.versions import TODAY, Version
from whypending.ingest.codec import encode_records
from whypending.model.settings import AnalysisSettings, Settings
from whypending.simulate import TEAM_LABEL
from whypending.writer.analyzer import Analyzer

_MAKERS = tuple(f"benchmarks/{name}.py" for name in ("stores", "growing", "replay"))


def analyzer_on(db: Path) -> Analyzer:
    return Analyzer.open(Settings(db=str(db), analysis=AnalysisSettings(team_label=TEAM_LABEL)))


def second_day(bench: Bench) -> Replay:
    fleet = streams.fleet_of(bench)
    records = streams.decoded(bench.once(streams.day_of, "records").lines(seed=1, days_later=1))
    return Replay(records, fleet.start + timedelta(days=1) + min(timedelta(hours=2), fleet.duration / 4))


def small_store(bench: Bench, version: Version = TODAY) -> Path:
    """The first day is in its history, and the beginning of the second in its hot tables."""

    def make(folder: Path) -> None:
        (folder / "1.jsonl").write_bytes(b"".join(bench.once(streams.day_of, "records").lines(seed=0)))
        (folder / "2.jsonl").write_bytes(encode_records(second_day(bench).past))
        writer("load", "1.jsonl", "2.jsonl", cwd=folder, version=version)
        require(count(folder / STORE, "history.pod_waits"), "the small store has no history to copy")

    return _cached(bench, "small", version, make)


def grown_store(
    bench: Bench, days: int, fleets: int = 1, *, lasting_only: bool = False, version: Version = TODAY
) -> Path:
    """The small store with copies of its history, after the writer's upkeep."""

    def make(folder: Path) -> None:
        shutil.copy(small_store(bench, version), folder / STORE)
        writer("grow", days, fleets, int(lasting_only), cwd=folder, version=version)

    return _cached(bench, f"{'lasting' if lasting_only else 'whole'}-{days}x{fleets}", version, make)


def year_store(bench: Bench, version: Version = TODAY) -> Path:
    """Ten million pods over up to a year, in as many clusters as that takes. Only long-lived tables grow."""
    copies = bench.large(10_000_000) / count(small_store(bench), "history.pod_waits")
    fleets = math.ceil(copies / 365)
    return grown_store(bench, math.ceil(copies / fleets), fleets, lasting_only=True, version=version)


def count(db: Path, table: str) -> int:
    return int(first_row(db, f"SELECT count(*) FROM {table}")[0])


def troubled_pod(db: Path) -> str:
    return str(first_row(db, "SELECT max_by(name, (since, name)) FROM findings WHERE kind = 'Pod'")[0])


def _cached(bench: Bench, name: str, version: Version, make: Callable[[Path], object]) -> Path:
    """A store that is kept between runs. Copy it before writing to it.

    It is made again when the views change, since a reader first copies a store whose views are outdated.
    """

    def draft(path: Path) -> None:
        make(folder := bench.folder())
        (folder / STORE).replace(path)

    sources = (*_MAKERS, "sql/migrations/**/*.sql", "sql/views/*.sql") if version == TODAY else _MAKERS
    seconds = streams.fleet_of(bench).duration.total_seconds()
    return bench.cached(f"{version.name}-{name}-{seconds:.0f}s", draft, sources)
