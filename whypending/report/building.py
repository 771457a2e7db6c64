"""Chooses the week or month, measures it and puts the report together."""

from collections.abc import Collection
from datetime import date, datetime
from zoneinfo import ZoneInfo

from whypending.model.catalogue import catalogue_of
from whypending.model.errors import InputError
from whypending.model.settings import Settings
from whypending.model.settings.report import find_zone
from whypending.report import decisions, summary
from whypending.report.definitions import DEFINITIONS
from whypending.report.figures import PeriodFigures, Report, Waits
from whypending.report.measuring import (
    actions,
    basis,
    batch,
    capacity,
    clouds,
    demand,
    hours,
    incidents,
    scale_ups,
    targets,
    teams,
    waits,
)
from whypending.report.measuring.scope import Scope
from whypending.report.periods import Month, Period, PeriodError, Week, runs
from whypending.report.wording import data_held
from whypending.sql.client import Reader, freshness
from whypending.sql.client.names import require_on_record, require_team

# Two periods' totals are compared only if the less watched one has at least this share of the other's watched
# hours.
_ALIKE = 0.9

_IS_DEMO = "SELECT count(*) FROM duckdb_tables() WHERE schema_name = 'work' AND table_name = 'demo'"
_DEMO_CLUSTERS = "SELECT cluster FROM work.demo"


def build_report(
    reader: Reader,
    settings: Settings,
    *,
    week: str | None = None,
    month: str | None = None,
    cluster: str | None = None,
    team: str | None = None,
    present: datetime | None = None,
) -> Report:
    """The report for an ISO week such as `2026-W47`, or a month such as `2026-11`.

    The default is the last full week by the store's clock. The report says if `present` is long past it.
    """
    if week is not None and month is not None:
        raise PeriodError("A report is of a week or of a month. Name one of the two.")
    zone, wanted = find_zone(settings.report.time_zone), settings.report.targets
    # A typo must not read as a quiet week.
    require_on_record(reader, None, cluster=cluster, node=None)
    require_team(reader, team, cluster)
    [(clock,)] = reader.query("SELECT max(clock) FROM clusters").rows
    weeks = basis.with_data(reader, Week, zone, cluster)
    with_data = weeks if month is None else basis.with_data(reader, Month, zone, cluster)
    kind, asked = (Week, week) if month is None else (Month, month)
    period = _last_week(zone, clock, weeks) if asked is None else _parsed(kind, asked, zone, with_data)
    scope, catalogue = Scope(reader, period, cluster, team), catalogue_of(settings)
    until = max(period.start, min(period.end, clock or period.start))

    groups, spent, watching = waits.by_period(scope, wanted), hours.by_period(scope), basis.Watching(scope)
    trend = [
        _period_figures(each, each in with_data, watching.hours(each), groups[back], spent[back])
        for back, each in enumerate(scope.trend)
    ]
    now = trend[0]
    less, more = sorted(each.watched_hours for each in trend[:2])
    starts, counts_of_jobs = waits.of_jobs(scope, wanted)
    supply = None if team else capacity.supplies(scope, settings.report)
    held, waiting = teams.held(scope), demand.waiting(scope)
    to_do = actions.measure(scope, catalogue, spent[0], waiting)
    incident_count, top = incidents.measure(scope, catalogue, to_do)
    report = Report(
        period=period.noun,
        week=now.week,
        month=now.month,
        time_zone=zone.key,
        started_at=period.start,
        ended_at=period.end,
        data_until=until,
        cluster=cluster,
        team=team,
        simulated=is_simulated(reader, cluster),
        has_data=now.has_data or incident_count > 0,
        summary=[],
        caveats=[],
        comparable=less > 0 and less >= _ALIKE * more,
        targets=targets.verdicts(scope, wanted, counts_of_jobs),
        decisions=[],
        actions=to_do,
        time_to_schedule=groups[0],
        time_to_start=starts,
        gpu_hours_waiting=now.gpu_hours_waiting,
        faults_by_class=now.faults_by_class,
        fault_gpu_hours_by_owner=now.fault_gpu_hours_by_owner,
        gpu_hours_unusable=None if supply is None else capacity.unusable(supply, settings.report.currency),
        gpu_use=None if supply is None else capacity.use(supply, settings.report.currency),
        gpu_demand=demand.by_family(waiting),
        clouds=clouds.measure(scope, supply, held),
        teams=teams.measure(held, spent[0]),
        quotas=teams.quotas(scope),
        trend=trend[::-1],
        scale_ups=scale_ups.measure(scope),
        incident_count=incident_count,
        incidents=top,
        batch=batch.measure(scope),
        basis=basis.measure(scope, watching.coverage(until), now.faults_by_class, weeks),
        definitions=dict(DEFINITIONS),
    )
    report.decisions = decisions.most_worth_taking(report)
    report.summary, report.caveats = summary.sentences(report), summary.caveats(report)
    report.caveats += [] if cluster else freshness.of_shards(reader)
    if asked is None and present and period.end < Week.of(present, zone).start:
        report.caveats.insert(0, summary.outdated(clock, zone))
    return report


def _period_figures(
    period: Period, is_on_record: bool, watched_hours: float, groups: list[Waits], spent: list[hours.Spent]
) -> PeriodFigures:
    return PeriodFigures(
        week=period.label if period.noun == "week" else None,
        month=period.label if period.noun == "month" else None,
        has_data=is_on_record or bool(spent),
        watched_hours=watched_hours,
        time_to_schedule=[each for each in groups if each.provider is None],
        gpu_hours_waiting=hours.totals(spent),
        faults_by_class=hours.by_class(spent),
        fault_gpu_hours_by_owner=hours.faults_by(spent, lambda row: row.owner),
        time_to_schedule_by_provider=[
            it for it in groups if it.provider and not it.cluster and it.work == "gpu"
        ],
        fault_gpu_hours_by_provider=hours.faults_by(spent, lambda row: row.provider),
    )


def _parsed(kind: type[Period], asked: str, zone: ZoneInfo, with_data: Collection[Period]) -> Period:
    if period := kind.parse(asked, zone):
        return period
    example = max((each.label for each in with_data), default=kind(date(2026, 11, 16), zone).label)
    raise PeriodError(f"{asked[:40]!r} {kind.complaint}, such as {example}. {data_held(runs(with_data))}")


def _last_week(zone: ZoneInfo, clock: datetime | None, with_data: Collection[Period]) -> Period:
    if clock is None:
        raise InputError("The store holds no data yet. Record a cluster with `run`, or `import` its files.")
    current = Week.of(clock, zone)
    # In a store's first days, the week so far is more use than the empty one before it.
    is_first = bool(with_data) and all(week.first_day >= current.first_day for week in with_data)
    return current if is_first else current.shifted(-1)


def is_simulated(reader: Reader, cluster: str | None) -> bool:
    """`demo` leaves the names of its clusters in its store, so a later report on them is marked too."""
    if not reader.query(_IS_DEMO).rows[0][0]:
        return False
    return cluster is None or (cluster,) in reader.query(_DEMO_CLUSTERS).rows
