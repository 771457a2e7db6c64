"""Time to schedule for pods, and time to start for jobs."""

import msgspec

from whypending.model.targets import WANTS_A_GPU
from whypending.report.figures import Starts, Waits
from whypending.report.measuring import targets
from whypending.report.measuring.scope import BACK, IN_SCOPE, TREND_LENGTH, Scope, in_period
from whypending.report.measuring.targets import Rows, Targets

_FIGURES = """
    count(*) AS waits, count(*) FILTER (outcome = 'pending') AS pending,
    count(*) FILTER (outcome = 'abandoned') AS abandoned,
    quantile_disc(wait_seconds, [0.5, 0.95, 0.99]) AS percentiles, bool_or(lower_bound) AS lower_bound,
    min(wait_seconds) FILTER (lower_bound) AS shortest_unfinished_seconds
"""
_WITH_PERCENTILES = """
    SELECT * EXCLUDE (percentiles), percentiles[1] AS p50_seconds, percentiles[2] AS p95_seconds,
           percentiles[3] AS p99_seconds
"""
_WAITS = f"""
    {_WITH_PERCENTILES} FROM (
        SELECT back, provider, {{cluster}}, coalesce(kind, 'all') AS work, {_FIGURES} {{counts}}
        FROM (
            SELECT *, {BACK} AS back, if({WANTS_A_GPU}, 'gpu', 'other') AS kind
            FROM time_to_schedule WHERE {{period}} AND {IN_SCOPE}
        ) GROUP BY back, {{groups}}
    ) ORDER BY back, work, provider NULLS FIRST, cluster NULLS FIRST
"""
_NOW = {
    "period": in_period("started_at"),
    "cluster": "cluster",
    "groups": "ROLLUP (kind), ROLLUP (provider, cluster)",
}
_EARLIER = {
    "period": "started_at >= $trend_start AND started_at < $start",
    "cluster": "NULL AS cluster",
    "groups": "ROLLUP (kind, provider)",
}
# One query, since the view is costly.
_JOBS = f"""
    {_WITH_PERCENTILES} FROM (
        SELECT {targets.PARTS}, {_FIGURES} {{counts}}
        FROM time_to_start_since($start) WHERE submitted_at < $end AND {IN_SCOPE} {targets.BY_PART}
    ) ORDER BY part NULLS FIRST, waits DESC, name
"""


def by_period(scope: Scope, wanted: Targets) -> list[list[Waits]]:
    """The groups of each period of the trend, this one first. Earlier ones are not split by cluster."""
    counts = targets.counts(wanted, "time_to_schedule")
    periods: list[list[Waits]] = [[] for _ in range(TREND_LENGTH)]
    for part in (_NOW, _EARLIER):
        for row in scope.rows(_WAITS.format(counts=counts, **part)):
            results = targets.judged(row, wanted).values()
            own = [each for each in results if wanted[each.target].work == row["work"] and each.waits]
            periods[row["back"]].append(msgspec.convert({**row, "targets": own}, Waits))
    return periods


def of_jobs(scope: Scope, wanted: Targets) -> tuple[list[Starts], Rows]:
    """The figures, and the rows from which `targets.verdicts` judges them."""
    rows = scope.rows(_JOBS.format(counts=targets.counts(wanted, "time_to_start")))
    groups = [
        {**row, "targets": [it for it in targets.judged(row, wanted).values() if it.waits]} for row in rows
    ]
    return [msgspec.convert(each, Starts) for each in groups if each["waits"]], rows
