"""Each panel's rows, as Grafana's PostgreSQL data source hands them to it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from string import Template

from whypending.dashboards.documents import Document, load_dashboards
from whypending.dashboards.queries import Query, annotation_queries, default_range, panel_queries
from whypending.sql.client import Reader, Result

_LATEST = "SELECT max(clock), (SELECT max(workload) FROM findings WHERE ended_at IS NULL) FROM clusters"


def pages(reader: Reader, name: str | None = None) -> Iterator[tuple[str, Document]]:
    """Each dashboard by its uid, as of the store's latest data. `name` is for Pod or workload."""
    [(end, troubled)] = reader.query(_LATEST).rows
    end, choices = end or datetime.now(UTC), {"name": name or troubled or ""}

    def run(query: Query) -> Result:
        return reader.query(query.sql.replace("now()", f"TIMESTAMPTZ '{end.isoformat()}'"))

    for dashboard in load_dashboards():
        uid, start = dashboard["uid"], end - default_range(dashboard)
        values = {each["name"]: each["current"]["value"] for each in dashboard["templating"]["list"]}
        panels = [
            {
                "panel": query.source | {"title": Template(query.title).substitute(values)},
                "fields": _fields(run(query), is_series=query.source["type"] == "timeseries"),
            }
            for query in panel_queries(start, end, choices)
            if query.dashboard == uid
        ]
        marks = [
            {"colour": query.source["iconColor"], "time": _plain(time)}
            for query in annotation_queries(start, end)
            if query.dashboard == uid and query.source["enable"]
            for time, _ in run(query).rows
        ]
        yield uid, {"panels": panels, "marks": marks, "start": _plain(start), "end": _plain(end)}


def _fields(result: Result, *, is_series: bool) -> list[Document]:
    if not is_series:
        columns = enumerate(zip(result.columns, result.types, strict=True))
        return [_field(name, kind, [row[at] for row in result.rows]) for at, (name, kind) in columns]
    times, names = (sorted({row[at] for row in result.rows}) for at in (0, 1))
    values = {(time, name): value for time, name, value in result.rows}
    series = [_field(name, "DOUBLE", [values[time, name] for time in times]) for name in names]
    return [_field("Time", "TIMESTAMP", times), *series]


def _field(name: str, sql_type: str, values: list[object]) -> Document:
    kind = {"TIMESTAMP": "time", "VARCHAR": "string"}.get(sql_type.split()[0], "number")
    return {"name": name, "type": kind, "config": {}, "values": list(map(_plain, values))}


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.timestamp() * 1000
    return float(value) if isinstance(value, Decimal) else value
