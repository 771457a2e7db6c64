"""Each query as Grafana would send it, for tests and benchmarks that have no Grafana."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from whypending.dashboards.documents import Document, load_dashboards

Choices = Mapping[str, str | Sequence[str]]

_VARIABLE = re.compile(r"\$(?!__)(?:(\w+)|\{(\w+):sqlstring\})")
_MACRO = re.compile(r"\$__(\w+)\(([^)]*)\)")
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
# How Grafana rounds a chart's interval: pairs of an upper limit and the step used below it.
_STEPS = (
    (1.5 * _MINUTE, _MINUTE),
    (3.5 * _MINUTE, 2 * _MINUTE),
    (7.5 * _MINUTE, 5 * _MINUTE),
    (12.5 * _MINUTE, 10 * _MINUTE),
    (17.5 * _MINUTE, 15 * _MINUTE),
    (25 * _MINUTE, 20 * _MINUTE),
    (45 * _MINUTE, 30 * _MINUTE),
    (1.5 * _HOUR, _HOUR),
    (2.5 * _HOUR, 2 * _HOUR),
    (4.5 * _HOUR, 3 * _HOUR),
    (9 * _HOUR, 6 * _HOUR),
    (_DAY, 12 * _HOUR),
    (7 * _DAY, _DAY),
    (21 * _DAY, 7 * _DAY),
    (42 * _DAY, 30 * _DAY),
    (float("inf"), 365 * _DAY),
)


@dataclass(frozen=True)
class Query:
    """`source` is the JSON of the panel, variable or annotation."""

    dashboard: str
    title: str
    sql: str
    source: Document


def default_range(dashboard: Document) -> timedelta:
    """How far back the dashboard looks when it is opened."""
    span = dashboard["time"]["from"].removeprefix("now-")
    return timedelta(seconds=int(span[:-1]) * {"h": _HOUR, "d": _DAY}[span[-1]])


def panel_queries(start: datetime, end: datetime, choices: Choices | None = None) -> Iterator[Query]:
    """Every panel's SQL for a time range. Variables that `choices` leaves out have their defaults."""
    for dashboard in load_dashboards():
        values = _values(dashboard, choices or {})
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                sql = _interpolate(target["rawSql"], values)
                sql = expand_macros(sql, start, end, _step_seconds(panel, start, end))
                yield Query(dashboard["uid"], panel["title"], sql, panel)


def variable_queries(start: datetime, end: datetime, choices: Choices | None = None) -> Iterator[Query]:
    for dashboard in load_dashboards():
        values = _values(dashboard, choices or {})
        for variable in dashboard["templating"]["list"]:
            if variable["type"] == "query":
                sql = expand_macros(_interpolate(variable["query"], values), start, end)
                yield Query(dashboard["uid"], variable["name"], sql, variable)


def annotation_queries(start: datetime, end: datetime, choices: Choices | None = None) -> Iterator[Query]:
    for dashboard in load_dashboards():
        values = _values(dashboard, choices or {})
        for mark in dashboard["annotations"].get("list", ()):
            sql = expand_macros(_interpolate(mark["target"]["rawSql"], values), start, end)
            yield Query(dashboard["uid"], mark["name"], sql, mark)


def expand_macros(sql: str, start: datetime, end: datetime, step_seconds: int = _MINUTE) -> str:
    """Only the macros that the dashboards use. Any other is a `KeyError`."""
    first, last = (f"'{time.astimezone(UTC).replace(tzinfo=None).isoformat()}Z'" for time in (start, end))
    macros = {"timeFrom": first, "timeTo": last, "timeFilter": f"{{}} BETWEEN {first} AND {last}"}
    sql = sql.replace("$__interval_ms", str(step_seconds * 1000))
    return _MACRO.sub(lambda call: macros[call[1]].format(call[2].split(",")[0].strip()), sql)


def _step_seconds(panel: Document, start: datetime, end: datetime) -> int:
    wanted = (end - start).total_seconds() / panel.get("maxDataPoints", 1000)
    least = int(panel.get("interval", "1m").removesuffix("m")) * _MINUTE
    return max(least, next(step for limit, step in _STEPS if wanted < limit))


def _values(dashboard: Document, choices: Choices) -> dict[str, str]:
    """Each variable's text, quoted if it takes several values and only escaped if it takes one."""
    values = {}
    for variable in dashboard["templating"]["list"]:
        chosen = choices.get(variable["name"], variable["current"]["value"])
        words = [word.replace("'", "''") for word in ([chosen] if isinstance(chosen, str) else chosen)]
        if not variable.get("multi"):
            values[variable["name"]] = words[0]
        elif words == ["$__all"]:
            values[variable["name"]] = variable["allValue"]
        else:
            values[variable["name"]] = ",".join(f"'{word}'" for word in words)
    return values


def _interpolate(sql: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda use: values[use[1]] if use[1] else f"'{values[use[2]]}'", sql)
