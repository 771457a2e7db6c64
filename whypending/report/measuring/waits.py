"""Time to schedule, and how it stands against the targets."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import msgspec

from whypending.model.settings.report import TargetSettings
from whypending.report.figures import Attainment, Status, Waits
from whypending.report.measuring.scope import BACK, DIGITS, IN_SCOPE, TREND_WEEKS, Scope, in_week, share

_WAITS = f"""
    SELECT * EXCLUDE (percentiles), percentiles[1] AS p50_seconds, percentiles[2] AS p95_seconds,
           percentiles[3] AS p99_seconds
    FROM (
        SELECT back, {{places}}, coalesce(kind, 'all') AS work, count(*) AS waits,
               count(*) FILTER (outcome = 'pending') AS pending,
               count(*) FILTER (outcome = 'abandoned') AS abandoned,
               quantile_disc(wait_seconds, [0.5, 0.95, 0.99]) AS percentiles,
               bool_or(lower_bound) AS lower_bound {{counts}}
        FROM (
            SELECT *, {BACK} AS back, CASE WHEN gpus > 0 OR gpu_slices > 0 THEN 'gpu' ELSE 'other' END AS kind
            FROM time_to_schedule WHERE {{period}} AND {IN_SCOPE}
        ) GROUP BY back, ROLLUP (kind) {{by_place}}
    ) ORDER BY back, work, provider NULLS FIRST, cluster NULLS FIRST
"""
_THIS_WEEK = {
    "period": in_week("started_at"),
    "places": "provider, cluster",
    "by_place": ", ROLLUP (provider, cluster)",
}
_EARLIER_WEEKS = {
    "period": "started_at >= $trend_start AND started_at < $start",
    "places": "NULL AS provider, NULL AS cluster",
    "by_place": "",
}
_COUNTS = """,
    count(*) FILTER (outcome = 'scheduled' AND wait_seconds <= {seconds}) AS met_{number},
    count(*) FILTER (wait_seconds > {seconds}) AS missed_{number}
"""


def by_week(scope: Scope, targets: Mapping[str, TargetSettings]) -> list[list[Waits]]:
    """The groups of each week, this one first. Earlier weeks are not split by provider or cluster."""
    counts = "".join(
        _COUNTS.format(number=number, seconds=float(target.within_seconds))
        for number, target in enumerate(targets.values())
    )
    weeks: list[list[Waits]] = [[] for _ in range(TREND_WEEKS)]
    for part in (_THIS_WEEK, _EARLIER_WEEKS):
        for row in scope.rows(_WAITS.format(counts=counts, **part)):
            weeks[row["back"]].append(_group(row, targets))
    return weeks


def _group(row: dict[str, Any], targets: Mapping[str, TargetSettings]) -> Waits:
    group = msgspec.convert({**row, "targets": []}, Waits)
    group.targets = [
        attain(name, target, group.waits, row[f"met_{number}"], row[f"missed_{number}"])
        for number, (name, target) in enumerate(targets.items())
        if target.work == group.work
    ]
    return group


def attain(name: str, target: TargetSettings, waits: int, met: int, missed: int) -> Attainment:
    """An undecided wait neither raises attainment nor enlarges the budget. It can only put "met" in doubt."""
    # In binary, 99.9% of 1,000 is a little more than 999.
    wanted, decided = Fraction(str(target.percent)) / 100, met + missed
    status: Status = "missed" if met < wanted * decided else "undecided" if met < wanted * waits else "met"
    return Attainment(
        target=name,
        percent=float(target.percent),
        within_seconds=float(target.within_seconds),
        met=met,
        missed=missed,
        undecided=waits - decided,
        attainment=share(met, decided),
        error_budget_used=round(float(missed / ((1 - wanted) * decided)), DIGITS) if decided else None,
        status=status,
    )
