"""Each panel's query on a year of history.

Runs the SQL of each panel, annotation and variable on the store that `reading` uses, with the dashboard's
default range and variables. A query's time is the median of up to three runs, and is cut off at 3 s. Standard
error lists each query. Neither Grafana nor the network is involved.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from statistics import median

import duckdb

from benchmarks import stores
from benchmarks.bench import Bench, note, require
from benchmarks.rows import Amount, Row
from whypending.dashboards.documents import load_dashboards
from whypending.dashboards.queries import annotation_queries, default_range, panel_queries, variable_queries
from whypending.model.settings import Settings
from whypending.sql.store.database import open_database

_AIM_MS, _GIVE_UP_MS = 300, 3000


def measure(bench: Bench) -> Iterator[Row]:
    db = stores.year_store(bench)
    # With no name, the dashboard of one pod would have nothing to look up.
    waits, pod = stores.count(db, "pod_waits"), stores.troubled_pod(db)
    dashboards = load_dashboards()
    require(dashboards, "there are no dashboards")
    with closing(open_database(str(db), read_only=True)) as connection:
        connection.execute("SET memory_limit = $1", [f"{Settings().db_memory_mb}MiB"])
        connection.execute("SET enable_progress_bar = false")
        [(clock, clusters)] = connection.execute(
            "SELECT epoch(max(clock)), count(*) FROM clusters"
        ).fetchall()
        end = datetime.fromtimestamp(clock, UTC)
        for dashboard in dashboards:
            span, start = dashboard["time"]["from"].removeprefix("now-"), end - default_range(dashboard)
            times = []
            for query in (
                *variable_queries(start, end),
                *annotation_queries(start, end),
                *panel_queries(start, end, {"name": pod}),
            ):
                if query.dashboard == dashboard["uid"]:
                    times.append(_milliseconds(connection, query.sql))
                    note(f"{query.dashboard}, {query.title}: {_shown(times[-1])}")
            quick = sum(each < _AIM_MS for each in times)
            yield Row(
                f"the slowest query of {dashboard['title']}, "
                f"over {span} of {waits:,} pod waits in {clusters} clusters",
                f"{_shown(max(times))}; {quick} of {len(times)} meet the target",
                target=f"under {_AIM_MS} ms",
                met=quick == len(times),
            )


def _milliseconds(connection: duckdb.DuckDBPyConnection, sql: str) -> float:
    """The median of three runs, or of as many as were started within a second."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1000:
        alarm = threading.Timer(_GIVE_UP_MS / 1000, connection.interrupt)
        alarm.start()
        started = time.perf_counter()
        try:
            connection.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql}\n)").fetchall()
        except duckdb.InterruptException:
            return math.inf
        finally:
            alarm.cancel()
        times.append((time.perf_counter() - started) * 1000)
    return median(times)


def _shown(milliseconds: float) -> str:
    return (
        f"over {Amount(_GIVE_UP_MS, 'ms')}" if math.isinf(milliseconds) else str(Amount(milliseconds, "ms"))
    )
