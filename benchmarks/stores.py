"""A store in mid-flight, and long histories grown from it inside DuckDB."""

from collections.abc import Callable, Collection
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path

import duckdb

from benchmarks import streams
from benchmarks.bench import Bench, require
from benchmarks.replay import Replay
from whypending.model.settings import AnalysisSettings, Settings
from whypending.simulate import TEAM_LABEL
from whypending.sql.store.database import open_database
from whypending.writer.analyzer import Analyzer

_NAMES = ("pod", "name", "node", "workload", "gang", "claim")
_DAYS_AT_ONCE = 20
_SOURCES = ("sql/migrations/*.sql", "benchmarks/stores.py", "benchmarks/replay.py")


def analyzer_on(db: Path) -> Analyzer:
    return Analyzer.open(Settings(db=str(db), analysis=AnalysisSettings(team_label=TEAM_LABEL)))


def second_day(bench: Bench) -> Replay:
    fleet = streams.fleet_of(bench)
    records = streams.decoded(bench.once(streams.day_of, "records").lines(seed=1, days_later=1))
    return Replay(records, fleet.start + timedelta(days=1) + min(timedelta(hours=2), fleet.duration / 4))


def cached(bench: Bench, name: str, make: Callable[[Path], object]) -> Path:
    """Copy it before writing to it. New views need no new store, since opening one installs them."""
    return bench.cached(f"{name}-{streams.fleet_of(bench).duration.total_seconds():.0f}s", make, _SOURCES)


def small_store(bench: Bench) -> Path:
    """The first day is in its history, and the beginning of the second in its hot tables."""
    return cached(bench, "small", partial(_load_two_days, bench))


def _load_two_days(bench: Bench, db: Path) -> None:
    with analyzer_on(db) as analyzer:
        analyzer.load([streams.decoded(bench.once(streams.day_of, "records").lines(seed=0))])
        analyzer.load([second_day(bench).past])
    require(count(db, "history.pod_waits"), "the small store has no history to copy")


def count(db: Path, table: str) -> int:
    with closing(open_database(str(db), read_only=True)) as connection:
        return int(connection.execute(f"SELECT count(*) FROM {table}").fetchall()[0][0])


def grow(db: Path, *, days: int, fleets: int = 1, leave_out: Collection[str] = ()) -> None:
    """Repeat the history on each earlier day, oldest first, and in further clusters."""
    with closing(open_database(str(db), read_only=False)) as connection:
        tables = connection.execute("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'history'")
        for table in [f"history.{name}" for (name,) in tables.fetchall() if name not in leave_out]:
            _repeat(connection, table, days, fleets)
        connection.execute(f"""
            UPDATE work.coverage SET started_at = started_at - to_days({days - 1})
            WHERE started_at = (SELECT min(started_at) FROM work.coverage)
        """)
        for table in ("work.clusters", "work.coverage"):
            connection.execute(f"""
                INSERT INTO {table} SELECT t.* REPLACE ({_copied("cluster", "VARCHAR")} AS cluster)
                FROM {table} t, range(1, {fleets}) f(fleet)
            """)
        connection.execute("CHECKPOINT")


def _repeat(connection: duckdb.DuckDBPyConnection, table: str, days: int, fleets: int) -> None:
    """Day after day, as a writer appends them: the order decides what a time filter can skip."""
    columns = connection.execute(f"DESCRIBE {table}").fetchall()
    copied = ", ".join(_copied(name, kind) for name, kind, *_ in columns)
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE original AS FROM {table};
        CREATE OR REPLACE TABLE {table} AS FROM original WITH NO DATA
    """)
    for ago in reversed(range(0, days, _DAYS_AT_ONCE)):
        connection.execute(f"""
            INSERT INTO {table} SELECT {copied}
            FROM (
                FROM original, range({ago}, {min(ago + _DAYS_AT_ONCE, days)}) d(ago), range({fleets}) f(fleet)
                WHERE ago + fleet > 0 ORDER BY ago DESC, fleet, original.rowid
            )
        """)
    connection.execute(f"INSERT INTO {table} FROM original")


def _copied(name: str, kind: str) -> str:
    column = f'"{name}"'
    if name == "cluster":
        return "CASE WHEN fleet = 0 THEN cluster ELSE cluster || '-' || fleet END"
    if name == "subject":
        return f"{_copied('cluster', kind)} || '/' || {_fresh('subject[length(cluster) + 2:]')}"
    if name == "node_uids":
        return f"list_transform({column}, lambda one: {_fresh('one')})"
    if kind == "VARCHAR" and (name.endswith("uid") or name in ("wait_id", "scale_up_id")):
        return _fresh(column)
    if name in _NAMES:
        return f"{column} || '-' || ago || '-' || fleet"
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"make_timestamptz(epoch_us({column}) - ago * 86400000000)"
    return column


def _fresh(text: str) -> str:
    """128 random bits, the same wherever one copy has this id."""
    halves = f"hex(hash({text}, ago, fleet)) || hex(hash(fleet, ago, {text}))"
    return f"CASE WHEN {text} IS NOT NULL THEN {halves} END"
