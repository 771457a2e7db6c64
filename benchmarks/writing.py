"""A script that drives the writer of whichever version is on PYTHONPATH, on the store in this folder."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import duckdb

import whypending
from whypending.ingest.codec import decode_records
from whypending.model.records import Record
from whypending.model.settings import AnalysisSettings, Settings
from whypending.simulate import TEAM_LABEL


def load(analyzer: Any, *files: str) -> None:
    for file in files:
        analyzer.load([_records(file)])


def upkeep(analyzer: Any) -> None:
    while analyzer.upkeep():
        pass


def apply(analyzer: Any, first: str, second: str, *files: str) -> dict[str, object]:
    """Each file is one live batch. The first warms up, the second's SQL is counted, the rest are timed."""
    upkeep(analyzer)
    analyzer.apply(_records(first))
    statements = _count_statements(analyzer, _records(second))
    seconds = []
    for records in map(_records, files):
        started = time.process_time()
        analyzer.apply(records)
        seconds.append(time.process_time() - started)
    outcomes = analyzer.connection.execute("SELECT outcome, count(*) FROM pod_waits GROUP BY ALL").fetchall()
    return {"cpu_seconds": seconds, "statements": statements, "outcomes": dict(outcomes)}


def _count_statements(analyzer: Any, records: list[Record]) -> int:
    kind = duckdb.DuckDBPyConnection
    with (
        patch.object(kind, "execute", _counted(kind.execute, asked := [])),
        patch.object(kind, "sql", _counted(kind.sql, asked)),
    ):
        analyzer.apply(records)
    return sum(len(duckdb.extract_statements(sql)) for sql in asked)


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
        print(json.dumps(globals()[sys.argv[1]](opened, *sys.argv[2:])))
