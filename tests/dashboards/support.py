"""A store behind its endpoint, queried as Grafana queries it."""

from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from tests.endpoint.stores import connect, serving
from tests.engine.stores import SETTINGS
from tests.fleets import DEMO_END
from whypending.dashboards.queries import panel_queries
from whypending.writer.analyzer import Analyzer

# What Grafana makes of each PostgreSQL type.
_KINDS = {
    **dict.fromkeys((20, 21, 23, 700, 701, 1700), "number"),
    **dict.fromkeys((25, 1043), "text"),
    1184: "time",
}


class Frame(NamedTuple):
    columns: list
    kinds: list
    rows: list

    @property
    def value(self):
        [row] = self.rows
        return row[-1]

    def dicts(self):
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def series(self, name):
        return {time: value for time, metric, value in self.rows if metric == name}

    def total(self):
        return sum(row[-1] or 0 for row in self.rows)


class Store:
    def __init__(self, client):
        self._client = client

    def query(self, sql):
        """With no parameters and nothing prepared, psycopg sends one simple query, as Grafana does."""
        cursor = self._client.execute(sql, prepare=False)
        columns = cursor.description
        kinds = [_KINDS.get(column.type_code) for column in columns]
        return Frame([column.name for column in columns], kinds, cursor.fetchall())

    def panel(self, title, *, end=DEMO_END, span=timedelta(days=14), **choices):
        return self.query(sql_of(title, end, span, **choices))


def sql_of(title, end, span=timedelta(days=14), **choices):
    """As Grafana would send it at `end`."""
    sql = next(query.sql for query in panel_queries(end - span, end, choices) if query.title == title)
    return sql.replace("now()", f"TIMESTAMPTZ '{end}'")


def assert_the_fleet_dashboard_agrees(reader, status):
    """On the nodes that are out of service, and on the state of each workload that is named."""
    out = reader.query("SELECT node, gpus FROM nodes_out_of_service").rows
    assert sorted(node for node, _ in out) == sorted(node for each in status.broken for node in each.nodes)
    assert sum(gpus for _, gpus in out) == sum(each.gpus_out for each in status.broken)
    [(clock,)] = reader.query("SELECT max(clock) FROM clusters").rows
    rows = reader.query(sql_of("Problems now", clock)).dicts()
    for state, problems in (("broken", status.broken), ("waiting", status.waiting), ("owner", status.owners)):
        shown = [row for row in rows if row["state"] == state]
        assert bool(shown) == bool(problems), state
        names = {work.name for each in problems for work in each.work}
        assert {row["workload"] for row in shown} - {None} <= names, state


@contextmanager
def served(db, records=(), **settings):
    with Analyzer.open(replace(SETTINGS, db=str(db), **settings)) as analyzer:
        if records:
            analyzer.load([records])
        with serving(analyzer.connection, db) as endpoint, connect(endpoint) as client:
            yield Store(client)
