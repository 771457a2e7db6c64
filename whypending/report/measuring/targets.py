"""How waits stand against the targets, and who missed them."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import msgspec

from whypending.model.settings.report import TargetSettings
from whypending.model.targets import FEW_WAITS, covers
from whypending.report.figures import Attainment, Miss, Status, Verdict
from whypending.report.measuring.scope import IN_SCOPE, Scope, in_period
from whypending.report.measuring.sums import DIGITS, share

_COUNTS = """,
    count(*) FILTER ({covered}) AS waits_{number},
    count(*) FILTER ({covered} AND NOT lower_bound AND wait_seconds <= {seconds}) AS met_{number},
    count(*) FILTER ({covered} AND wait_seconds > {seconds}) AS missed_{number}
"""
# The parts of the fleet that may miss a target which the whole meets. All three are null for the whole.
PARTS = """
    CASE WHEN grouping(cluster) = 0 THEN 'cluster' WHEN grouping(team) = 0 THEN 'team'
         WHEN grouping(workload_kind) = 0 THEN 'kind' END AS part,
    coalesce(cluster, team, workload_kind) AS name
"""
BY_PART = "GROUP BY GROUPING SETS ((), cluster, team, workload_kind)"
_OF_PODS = f"""
    SELECT {PARTS} {{counts}} FROM time_to_schedule WHERE {in_period("started_at")} AND {IN_SCOPE} {BY_PART}
"""

Targets = Mapping[str, TargetSettings]
Rows = list[dict[str, Any]]


def counts(targets: Targets, measure: str) -> str:
    """SQL: more columns for a query on the view of this name, which `judged` reads."""
    return "".join(
        _COUNTS.format(number=number, covered=covers(target), seconds=float(target.within_seconds))
        for number, target in enumerate(targets.values())
        if target.measure == measure
    )


def judged(row: Mapping[str, Any], targets: Targets) -> dict[str, Attainment]:
    return {
        name: attain(name, target, row[f"waits_{number}"], row[f"met_{number}"], row[f"missed_{number}"])
        for number, (name, target) in enumerate(targets.items())
        if f"waits_{number}" in row
    }


def verdicts(scope: Scope, targets: Targets, of_jobs: Rows) -> list[Verdict]:
    """`of_jobs` are the counts of `time_to_start`, by `PARTS`. Other teams' and clusters' are left out."""
    rows = scope.rows(_OF_PODS.format(counts=counts(targets, "time_to_schedule"))) + of_jobs
    parts = [(row["part"], row["name"], judged(row, targets)) for row in rows]
    found = []
    for name, target in targets.items():
        pairs = ((scope.team, target.team), (scope.cluster, target.cluster))
        if any(ours and its and ours != its for ours, its in pairs):
            continue
        own = [(part, who, results[name]) for part, who, results in parts if name in results]
        whole = next(result for part, _, result in own if part is None)
        misses = [
            Miss(part=part, name=who, met=result.met, missed=result.missed, attainment=result.attainment or 0)
            for part, who, result in own
            # Skip a cluster, team or kind that has all the waits, since it would only repeat the total.
            if who and result.status == "missed" and result.waits < whole.waits
        ]
        found.append(
            Verdict(
                **msgspec.structs.asdict(whole),
                **{key: getattr(target, key) for key in ("measure", "work", *target.NARROWING)},
                missed_by=sorted(misses, key=lambda it: (-it.missed, it.part, it.name)),
            )
        )
    return found


def attain(name: str, target: TargetSettings, waits: int, met: int, missed: int) -> Attainment:
    """How these waits did against the target.

    Undecided waits count neither towards attainment nor towards the error budget. They can only turn "met"
    into "undecided".
    """
    # Exact fractions, because in floating point 99.9% of 1,000 is slightly more than 999.
    wanted, decided = Fraction(str(target.percent)) / 100, met + missed
    status: Status = "missed" if met < wanted * decided else "undecided" if met < wanted * waits else "met"
    # With fewer waits than this, a single late one would miss the target. Only on-time waits count towards
    # the minimum for "met", so adding a late wait can never produce that verdict.
    enough = max(FEW_WAITS, math.ceil(1 / (1 - wanted)))
    needed = FEW_WAITS if missed > 1 else enough
    too_few = waits < needed if status == "missed" else met < enough
    return Attainment(
        target=name,
        percent=float(target.percent),
        within_seconds=float(target.within_seconds),
        met=met,
        missed=missed,
        undecided=waits - decided,
        attainment=share(met, decided),
        error_budget_used=round(float(missed / ((1 - wanted) * decided)), DIGITS) if decided else None,
        status="undecided" if too_few else status,
        too_few=too_few,
    )
