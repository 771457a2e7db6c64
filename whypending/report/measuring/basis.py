"""What the figures rest on: when each cluster was watched, and what is unknown or left out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from whypending.model.records import UNKNOWN_CLUSTER
from whypending.report.figures import Basis, Coverage, Gap, Loss
from whypending.report.measuring.scope import IN_CLUSTER, IN_SCOPE, Scope, in_period
from whypending.report.measuring.sums import DIGITS, share
from whypending.report.periods import Period, runs
from whypending.sql.client import Reader

Stretch = tuple[datetime, datetime]

_LOOKED_AT = """
    SELECT started_at, greatest(started_at, ended_at - INTERVAL 1 MICROSECOND) FROM coverage
    WHERE kind = 'Pod' AND cluster = coalesce($1::VARCHAR, cluster)
"""
# Each day's first and last wait are enough to find every period that has a wait, in any time zone.
_WAITS_BEGUN = """
    SELECT min(started_at), max(started_at) FROM time_to_schedule
    WHERE cluster = coalesce($1::VARCHAR, cluster) AND ({outside})
    GROUP BY epoch_us(started_at) // 86400000000
"""
_STRETCHES = f"""
    SELECT cluster, kind, namespace, watched, started_at, ended_at FROM coverage
    WHERE kind IN ('Pod', 'Node', 'Event') AND started_at < $end AND ended_at >= $trend_start AND {IN_CLUSTER}
"""
# A cluster that fell silent stays on the list for as long as the trend shows it.
_CLUSTERS = f"""
    SELECT cluster, provider, coalesce(bool_or(watched), false) AS ever_watched,
           coalesce(bool_or(started_at < $end), false) AS was_seen
    FROM clusters LEFT JOIN coverage USING (cluster, provider)
    WHERE clock >= $trend_start AND {IN_CLUSTER} GROUP BY ALL ORDER BY cluster
"""
_HAD_PODS = """
    SELECT 1 FROM work.pod_waits WHERE cluster = $name AND created_at < $end AND excluded_reason IS NULL
    LIMIT 1
"""
_HELD_UP = f"""
    SELECT count(*) AS held_up, count(*) FILTER (root_cause = 'unknown') AS unknown
    FROM time_to_schedule LEFT JOIN failure_classes ON failure_class = root_cause
    WHERE coalesce(is_fault, root_cause IS NOT NULL) AND {in_period("started_at")} AND {IN_SCOPE}
"""
_REJECTED = f"""
    SELECT count(*) AS records FROM work.rejected_records
    WHERE {in_period("coalesce(lost_at, rejected_at)")} AND ({IN_CLUSTER} OR cluster = '{UNKNOWN_CLUSTER}')
"""
_EXCLUDED = f"""
    SELECT excluded_reason, count(*) AS pods FROM pod_waits
    WHERE excluded_reason IS NOT NULL AND {IN_SCOPE}
      AND {in_period("coalesce(created_at, queued_at, scheduled_at)")}
      AND (created_at >= $start OR created_at IS NULL)  -- The same, in a form that skips older rows.
    GROUP BY ALL ORDER BY pods DESC, 1
"""


def with_data(reader: Reader, kind: type[Period], zone: ZoneInfo, cluster: str | None) -> set[Period]:
    """The weeks or months in which a wait began, or pods were watched or imported."""
    found = _touched(kind, reader.query(_LOOKED_AT, [cluster]).rows, zone)
    # Nearly every period with waits also has coverage, so read the waits only of the remaining periods.
    starts, ends = {each.start for each in found}, {each.end for each in found}
    lows = ["-infinity", *(moment.isoformat() for moment in sorted(ends - starts))]
    highs = [*(moment.isoformat() for moment in sorted(starts - ends)), "infinity"]
    outside = " OR ".join(
        f"(started_at >= TIMESTAMPTZ '{low}' AND started_at < TIMESTAMPTZ '{high}')"
        for low, high in zip(lows, highs, strict=True)
    )
    return found | _touched(kind, reader.query(_WAITS_BEGUN.format(outside=outside), [cluster]).rows, zone)


def _touched(kind: type[Period], stretches: Iterable[Sequence[datetime]], zone: ZoneInfo) -> set[Period]:
    found = set()
    for first, last in stretches:
        period = kind.of(first, zone)
        while period.start <= last:
            found.add(period)
            period = period.shifted(1)
    return found


class Watching:
    """The stretches of the trend's periods in which pods, nodes and events were watched."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._rows = [row for row in scope.rows(_STRETCHES) if row["watched"]]
        self._stretches: dict[tuple[str, str], list[Stretch]] = defaultdict(list)
        for row in self._rows:
            self._stretches[row["cluster"], row["kind"]].append((row["started_at"], row["ended_at"]))

    def hours(self, period: Period) -> float:
        """For which pods were watched, added up over clusters."""
        pods = (stretches for (_, kind), stretches in sorted(self._stretches.items()) if kind == "Pod")
        return round(sum(_watched(stretches, period.start, period.end) for stretches in pods) / 3600, DIGITS)

    def coverage(self, until: datetime) -> list[Coverage]:
        start = self._scope.period.start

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
            if row["was_seen"] or self._scope.rows(_HAD_PODS, name=row["cluster"])
        ]

    def _namespaces(self, cluster: str) -> list[str]:
        start = self._scope.period.start
        rows = (row for row in self._rows if (row["cluster"], row["kind"]) == (cluster, "Pod"))
        return sorted({row["namespace"] for row in rows if row["namespace"] and row["ended_at"] > start})


def measure(scope: Scope, coverage: list[Coverage], faults: Sequence[Loss], weeks: Iterable[Period]) -> Basis:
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
