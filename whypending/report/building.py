"""Chooses the week, measures it and puts the report together."""

from collections.abc import Collection
from datetime import datetime
from zoneinfo import ZoneInfo

from whypending.model.catalogue import catalogue_of
from whypending.model.errors import InputError
from whypending.model.settings import Settings
from whypending.model.settings.report import find_zone
from whypending.report import summary
from whypending.report.definitions import DEFINITIONS
from whypending.report.figures import Report, WeekFigures
from whypending.report.measuring import basis, batch, capacity, hours, incidents, scale_ups, waits
from whypending.report.measuring.scope import Scope
from whypending.report.weeks import Week, WeekError, runs
from whypending.report.wording import data_held
from whypending.sql.client import Reader
from whypending.sql.client.names import require_on_record, require_team

# Totals are compared only if the less watched of two weeks has this share of the other's hours.
_ALIKE = 0.9

_IS_DEMO = "SELECT count(*) FROM duckdb_tables() WHERE schema_name = 'work' AND table_name = 'demo'"
_DEMO_CLUSTERS = "SELECT cluster FROM work.demo"


def build_report(
    reader: Reader,
    settings: Settings,
    *,
    week: str | None = None,
    cluster: str | None = None,
    team: str | None = None,
    present: datetime | None = None,
) -> Report:
    """The report for an ISO week such as `2026-W47`, by default the last full one by the store's clock.

    If that default is not the last full week at `present`, the report says so.
    """
    zone = find_zone(settings.report.time_zone)
    # A typo must not read as a quiet week.
    require_on_record(reader, None, cluster=cluster, node=None)
    require_team(reader, team, cluster)
    [(clock,)] = reader.query("SELECT max(clock) FROM clusters").rows
    with_data = basis.weeks_with_data(reader, zone, cluster)
    scope = Scope(reader, _choose(week, zone, clock, with_data), cluster, team)
    start, end = scope.week.start, scope.week.end
    until = max(start, min(end, clock or start))

    groups, spent = waits.by_week(scope, settings.report.targets), hours.by_week(scope)
    watching = basis.Watching(scope)
    trend = [
        WeekFigures(
            week=each.label,
            has_data=each in with_data or bool(spent[back]),
            watched_hours=watching.hours(each),
            time_to_schedule=[group for group in groups[back] if group.provider is None],
            gpu_hours_waiting=hours.totals(spent[back]),
            faults_by_class=hours.by_class(spent[back]),
            fault_gpu_hours_by_owner=hours.by_owner(spent[back]),
        )
        for back, each in enumerate(scope.trend)
    ]
    now = trend[0]
    less, more = sorted(each.watched_hours for each in trend[:2])
    incident_count, top = incidents.measure(scope, catalogue_of(settings))
    report = Report(
        week=scope.week.label,
        time_zone=zone.key,
        started_at=start,
        ended_at=end,
        data_until=until,
        cluster=cluster,
        team=team,
        simulated=is_simulated(reader, cluster),
        has_data=now.has_data or incident_count > 0,
        summary=[],
        caveats=[],
        comparable=less > 0 and less >= _ALIKE * more,
        actions=hours.actions(scope, spent[0]),
        time_to_schedule=groups[0],
        gpu_hours_waiting=now.gpu_hours_waiting,
        faults_by_class=now.faults_by_class,
        fault_gpu_hours_by_owner=now.fault_gpu_hours_by_owner,
        gpu_hours_unusable=None if team else capacity.unusable(scope, settings.report),
        trend=trend[::-1],
        scale_ups=scale_ups.measure(scope),
        incident_count=incident_count,
        incidents=top,
        batch=batch.measure(scope),
        basis=basis.measure(scope, watching.coverage(until), now.faults_by_class, with_data),
        definitions=dict(DEFINITIONS),
    )
    report.summary, report.caveats = summary.sentences(report), summary.caveats(report)
    if week is None and present and scope.week.monday < Week.of(present, zone).shifted(-1).monday:
        report.caveats.insert(0, summary.outdated(clock, zone))
    return report


def _choose(asked: str | None, zone: ZoneInfo, clock: datetime | None, with_data: Collection[Week]) -> Week:
    if asked is not None:
        if week := Week.parse(asked, zone):
            return week
        example = max((each.label for each in with_data), default="2026-W47")
        raise WeekError(
            f"{asked[:40]!r} is not an ISO week. Write it as YYYY-Www, such as {example}. "
            f"{data_held(runs(with_data))}"
        )
    if clock is None:
        raise InputError("The store holds no data yet. Record a cluster with `run`, or `import` its files.")
    current = Week.of(clock, zone)
    # In a store's first days, the week so far is more use than the empty one before it.
    is_first = bool(with_data) and all(week.monday >= current.monday for week in with_data)
    return current if is_first else current.shifted(-1)


def is_simulated(reader: Reader, cluster: str | None) -> bool:
    """`demo` leaves the names of its clusters in its store, so a later report on them is marked too."""
    if not reader.query(_IS_DEMO).rows[0][0]:
        return False
    return cluster is None or (cluster,) in reader.query(_DEMO_CLUSTERS).rows
