"""A script that drives the writer of whichever version is on PYTHONPATH, on the store in this folder."""

import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import duckdb

import whypending
from benchmarks import growing
from whypending.ingest.codec import decode_records
from whypending.model.records import Record
from whypending.model.settings import AnalysisSettings, Settings
from whypending.simulate import TEAM_LABEL


def load(analyzer: Any, *files: str) -> None:
    for file in files:
        analyzer.load([_records(file)])


def grow(analyzer: Any, days: str, fleets: str, lasting_only: str) -> None:
    analyzer.connection.execute("SET memory_limit = '2GB'")
    growing.grow(analyzer.connection, int(days), int(fleets), lasting_only=lasting_only == "1")
    _upkeep(analyzer)


def apply(analyzer: Any) -> None:
    """For each file named on standard input, apply it as one live batch and print what that cost."""
    _upkeep(analyzer)
    kind, asked = duckdb.DuckDBPyConnection, list[str]()
    for name in ("execute", "sql"):
        setattr(kind, name, _counted(getattr(kind, name), asked))
    for line in sys.stdin:
        records = _records(line.rstrip("\n"))
        asked.clear()
        started = time.process_time()
        analyzer.apply(records)
        seconds = time.process_time() - started
        counts = (len(duckdb.extract_statements(sql)) if isinstance(sql, str) else 1 for sql in tuple(asked))
        print(seconds, sum(counts), flush=True)


def _upkeep(analyzer: Any) -> None:
    while analyzer.upkeep():
        pass


def _counted(method: Any, asked: list[str]) -> Any:
    def call(connection: Any, sql: str, *arguments: Any, **options: Any) -> Any:
        asked.append(sql)
        return method(connection, sql, *arguments, **options)

    return call


def _records(file: str) -> list[Record]:
    return decode_records(Path(file).read_bytes(), file, "")


def _open() -> Any:
    package = "writer" if (Path(whypending.__file__).parent / "writer").is_dir() else "pipeline"
    settings = Settings(db="whypending.duckdb", analysis=AnalysisSettings(team_label=TEAM_LABEL))
    return import_module(f"whypending.{package}.analyzer").Analyzer.open(settings)


if __name__ == "__main__":
    with _open() as opened:
        globals()[sys.argv[1]](opened, *sys.argv[2:])
