"""Whether the targets are met, by the same rule as the report. A test checks that the two agree."""

from whypending.dashboards.building import panels, tables
from whypending.dashboards.building.fragments import CLUSTERS, PODS, WAITS
from whypending.dashboards.building.series import bucket, levels
from whypending.dashboards.building.tables import COUNT, DURATION, PROSE, SHARE, Cell
from whypending.model.targets import FEW_WAITS, WANTS_A_GPU

_FOR_PODS, _FOR_JOBS = "time_to_schedule", "time_to_start"
_JOBS = f"(FROM time_to_start_since($__timeFrom()::TIMESTAMPTZ) WHERE submitted_at <= $__timeTo() AND {PODS})"
_COVERS = """
    t.work IN ('all', if(wants_gpu, 'gpu', 'other'))
    AND (t.team IS NULL OR t.team = w.team) AND (t.cluster IS NULL OR t.cluster = w.cluster)
    AND (t.kind IS NULL OR lower(t.kind) = lower(workload_kind))
    AND (t.priority_class IS NULL OR t.priority_class = w.priority_class)
"""
# Reads the columns `waits`, `met`, `missed` and `goal`, an exact percentage. There is no verdict until there
# are enough waits that a single late one cannot decide it.
VERDICT = f"""CASE
    WHEN met * 100 < goal * (met + missed) THEN
        if(waits >= {FEW_WAITS} AND (missed > 1 OR waits * (100 - goal) >= 100), 'missed', 'too few waits')
    WHEN met < {FEW_WAITS} OR met * (100 - goal) < 100 THEN 'too few waits'
    WHEN met * 100 < goal * waits THEN 'undecided'
    ELSE 'met' END"""
_UNFINISHED = "A wait that is unfinished and not yet late counts on neither side."


def verdicts() -> list[panels.Panel]:
    return [
        _verdicts("Are pods scheduled in time?", _FOR_PODS, "pods"),
        _verdicts("Do jobs start in time?", _FOR_JOBS, "jobs"),
    ]


def _counts(measure: str, group: str) -> str:
    """SQL for rows of `target, grouped, waits, met, missed`. Identical waits are grouped first, for speed."""
    source, wants_gpu = (WAITS, WANTS_A_GPU) if measure == _FOR_PODS else (_JOBS, "gpus > 0")
    return f"""
        WITH waits AS MATERIALIZED (
            SELECT {group} AS grouped, {wants_gpu} AS wants_gpu, cluster, team, workload_kind, priority_class,
                   wait_seconds, lower_bound, count(*) AS alike
            FROM {source} GROUP BY ALL
        )
        SELECT target, grouped, sum(alike) AS waits,
               coalesce(sum(alike) FILTER (NOT lower_bound AND wait_seconds <= within_seconds), 0) AS met,
               coalesce(sum(alike) FILTER (wait_seconds > within_seconds), 0) AS missed
        FROM waits w JOIN targets t ON measure = '{measure}' AND {_COVERS} GROUP BY ALL
    """


def _verdicts(title: str, measure: str, noun: str) -> panels.Panel:
    return tables.rows(
        title,
        "The targets of `[report.targets]`, as the store remembers them, over the waits that began in the "
        f"time range. {_UNFINISHED} Budget used is the late waits, as a share of those allowed.",
        f"""
        SELECT target, verdict,
               concat(CASE work WHEN 'gpu' THEN 'GPU ' WHEN 'other' THEN 'non-GPU ' END,
                      '{noun}',
                      ', team ' || team, ', in ' || cluster, ', of kind ' || kind, ', at ' || priority_class)
                   AS counts,
               within_seconds AS within, percent / 100 AS goal, met / nullif(met + missed, 0) AS reached,
               missed / nullif((1 - percent / 100) * (met + missed), 0) AS "budget used",
               waits, missed AS late
        FROM (
            SELECT *, {VERDICT} AS verdict FROM (
                SELECT t.*, percent::DECIMAL(12, 9) AS goal, coalesce(COLUMNS(['waits', 'met', 'missed']), 0)
                FROM targets t LEFT JOIN ({_counts(measure, "NULL")}) USING (target)
                WHERE measure = '{measure}'
            )
        ) WHERE EXISTS (FROM clusters WHERE {CLUSTERS}) ORDER BY verdict <> 'missed', target
        """,
        {
            "target": Cell(pixels=150, wraps=True),
            "verdict": Cell(pixels=110, colours={"met": "green", "missed": "red", "undecided": "orange"}),
            "counts": PROSE,
            "within": DURATION,
            **dict.fromkeys(("goal", "reached", "budget used"), SHARE),
            "waits": tables.AMOUNT,
            "late": COUNT,
        },
        empty="No cluster, or no such target",
        height=4,
    )


def trend() -> panels.Panel:
    points = f"""
        SELECT grouped AS bucket, target AS metric, met / nullif(met + missed, 0) AS value
        FROM ({_counts(_FOR_PODS, bucket("started_at"))})
    """
    return panels.lines(
        "Pods scheduled on time, by target",
        f"The share of the waits that began in each interval. {_UNFINISHED}",
        panels.Unit(panels.SHARE.name),
        levels(points),
        {},
    ).max(1)
