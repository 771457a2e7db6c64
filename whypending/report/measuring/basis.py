"""What the figures rest on: when each cluster was watched, and what is unknown or left out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from whypending.model.records import UNKNOWN_CLUSTER
from whypending.report.figures import Basis, Coverage, Gap, Loss
from whypending.report.measuring.hours import IS_FAULT
from whypending.report.measuring.scope import DIGITS, IN_CLUSTER, IN_SCOPE, Scope, in_week, share
from whypending.report.weeks import Week, runs
from whypending.sql.client import Reader

Stretch = tuple[datetime, datetime]

# The first and last wait of each day show every week that the day touches, in any zone.
_DATA = """
    SELECT min(started_at), max(started_at) FROM time_to_schedule
    WHERE cluster = coalesce($1::VARCHAR, cluster) GROUP BY epoch_us(started_at) // 86400000000
    UNION
    SELECT started_at, greatest(started_at, ended_at - INTERVAL 1 MICROSECOND) FROM coverage
    WHERE kind = 'Pod' AND cluster = coalesce($1::VARCHAR, cluster)
"""
_STRETCHES = f"""
    SELECT cluster, kind, namespace, watched, started_at, ended_at FROM coverage
    WHERE kind IN ('Pod', 'Node', 'Event') AND started_at < $end AND ended_at >= $trend_start AND {IN_CLUSTER}
"""
# A cluster that fell silent stays on the list for as long as the trend shows it.
# Grouping keeps DuckDB from working out the view's incidents.
_CLUSTERS = f"""
    SELECT cluster, provider, cluster IN (SELECT cluster FROM coverage WHERE watched) AS ever_watched
    FROM clusters
    WHERE clock >= $trend_start AND {IN_CLUSTER} AND cluster IN (
        SELECT cluster FROM coverage WHERE started_at < $end
        UNION SELECT cluster FROM pod_waits WHERE created_at < $end AND excluded_reason IS NULL GROUP BY ALL)
    ORDER BY cluster
"""
_HELD_UP = f"""
    SELECT count(*) AS held_up, count(*) FILTER (failure_class = 'unknown') AS unknown
    FROM (SELECT *, root_cause AS failure_class FROM time_to_schedule)
    WHERE {IS_FAULT} AND {in_week("started_at")} AND {IN_SCOPE}
"""
_REJECTED = f"""
    SELECT count(*) AS records FROM work.rejected_records
    WHERE {in_week("coalesce(lost_at, rejected_at)")} AND ({IN_CLUSTER} OR cluster = '{UNKNOWN_CLUSTER}')
"""
_EXCLUDED = f"""
    SELECT excluded_reason, count(*) AS pods FROM pod_waits
    WHERE excluded_reason IS NOT NULL AND {IN_SCOPE}
      AND {in_week("coalesce(created_at, queued_at, scheduled_at)")}
    GROUP BY ALL ORDER BY pods DESC, 1
"""


def weeks_with_data(reader: Reader, zone: ZoneInfo, cluster: str | None) -> set[Week]:
    """Those in which a wait began, or pods were looked at."""
    found = set()
    for first, last in reader.query(_DATA, [cluster]).rows:
        week = Week.of(first, zone)
        while week.start <= last:
            found.add(week)
            week = week.shifted(1)
    return found


class Watching:
    """The stretches of the trend's weeks in which pods, nodes and events were watched."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._rows = [row for row in scope.rows(_STRETCHES) if row["watched"]]
        self._stretches: dict[tuple[str, str], list[Stretch]] = defaultdict(list)
        for row in self._rows:
            self._stretches[row["cluster"], row["kind"]].append((row["started_at"], row["ended_at"]))

    def hours(self, week: Week) -> float:
        """For which pods were watched, added up over clusters."""
        pods = (stretches for (_, kind), stretches in sorted(self._stretches.items()) if kind == "Pod")
        return round(sum(_watched(stretches, week.start, week.end) for stretches in pods) / 3600, DIGITS)

    def coverage(self, until: datetime) -> list[Coverage]:
        start = self._scope.week.start

        def watched(cluster: str, kind: str) -> float:
            seconds = _watched(self._stretches.get((cluster, kind), []), start, until)
            return share(seconds, (until - start).total_seconds()) or 0.0

        return [
            Coverage(
                cluster=row["cluster"],
                provider=row["provider"],
                pods=watched(row["cluster"], "Pod"),
                nodes=watched(row["cluster"], "Node"),
                events=watched(row["cluster"], "Event"),
                gaps=_gaps(self._stretches.get((row["cluster"], "Pod"), []), start, until),
                namespaces=self._namespaces(row["cluster"]),
                from_files=not row["ever_watched"],
            )
            for row in self._scope.rows(_CLUSTERS)
        ]

    def _namespaces(self, cluster: str) -> list[str]:
        week = self._scope.week
        rows = (row for row in self._rows if (row["cluster"], row["kind"]) == (cluster, "Pod"))
        return sorted({row["namespace"] for row in rows if row["namespace"] and row["ended_at"] > week.start})


def measure(scope: Scope, coverage: list[Coverage], faults: Sequence[Loss], weeks: Iterable[Week]) -> Basis:
    [waits] = scope.rows(_HELD_UP)
    unknown = sum(loss.gpu_hours for loss in faults if loss.failure_class == "unknown")
    return Basis(
        coverage=coverage,
        unknown_share_of_fault_gpu_hours=share(unknown, sum(loss.gpu_hours for loss in faults)),
        waits_held_up=waits["held_up"],
        waits_with_unknown_cause=waits["unknown"],
        excluded_pods={row["excluded_reason"]: row["pods"] for row in scope.rows(_EXCLUDED)},
        weeks_with_data=runs(weeks),
        rejected_records=scope.rows(_REJECTED)[0]["records"],
    )


def _gaps(stretches: Iterable[Stretch], start: datetime, end: datetime) -> list[Gap]:
    """Stretches may overlap, where namespaces are watched one by one."""
    gaps, reached = [], start
    for began, ended in [*sorted(stretches), (end, end)]:
        if reached < min(began, end):
            gaps.append(Gap(reached, min(began, end)))
        reached = max(reached, ended)
    return gaps


def _watched(stretches: Iterable[Stretch], start: datetime, end: datetime) -> float:
    missed = sum((gap.ended_at - gap.started_at).total_seconds() for gap in _gaps(stretches, start, end))
    return (end - start).total_seconds() - missed
