"""Whether the targets are met, by the report's rule. A test holds the two equal."""

from whypending.dashboards.building import panels, tables
from whypending.dashboards.building.fragments import CLUSTERS, PODS, WAITS
from whypending.dashboards.building.series import bucket, levels
from whypending.dashboards.building.tables import COUNT, DURATION, PROSE, SHARE, Cell
from whypending.model.targets import FEW_WAITS, WANTS_A_GPU

_SHARED = "cluster, team, workload_kind, priority_class, wait_seconds, lower_bound"
_OF_PODS = (
    f"SELECT 'time_to_schedule' AS measure, started_at, {WANTS_A_GPU} AS wants_gpu, {_SHARED} FROM {WAITS}"
)
_OF_JOBS = f"""
    SELECT 'time_to_start' AS measure, submitted_at AS started_at, gpus > 0 AS wants_gpu, {_SHARED}
    FROM time_to_start WHERE $__timeFilter(submitted_at) AND {PODS}
"""
_COVERS = """
    w.measure = t.measure AND t.work IN ('all', if(wants_gpu, 'gpu', 'other'))
    AND (t.team IS NULL OR t.team = w.team) AND (t.cluster IS NULL OR t.cluster = w.cluster)
    AND (t.kind IS NULL OR lower(t.kind) = lower(workload_kind))
    AND (t.priority_class IS NULL OR t.priority_class = w.priority_class)
"""
_COUNTS = """
    count(*) AS waits, count(*) FILTER (NOT lower_bound AND wait_seconds <= within_seconds) AS met,
    count(*) FILTER (wait_seconds > within_seconds) AS missed
"""
# Of `waits`, `met`, `missed` and an exact `goal` out of a hundred. A verdict takes so many waits that one
# late one does not decide it.
VERDICT = f"""CASE
    WHEN met * 100 < goal * (met + missed) THEN
        if(waits >= {FEW_WAITS} AND (missed > 1 OR waits * (100 - goal) >= 100), 'missed', 'too few waits')
    WHEN met < {FEW_WAITS} OR met * (100 - goal) < 100 THEN 'too few waits'
    WHEN met * 100 < goal * waits THEN 'undecided'
    ELSE 'met' END"""
_UNFINISHED = "A wait that is unfinished and not yet late counts on neither side."


def verdicts() -> panels.Panel:
    return tables.rows(
        "Are we meeting the targets?",
        "The targets of `[report.targets]`, as the store remembers them, over the waits that began in the "
        f"time range. {_UNFINISHED} Budget used is the late waits, as a share of those allowed.",
        f"""
        SELECT target, verdict,
               concat(CASE work WHEN 'gpu' THEN 'GPU ' WHEN 'other' THEN 'non-GPU ' END,
                      if(measure = 'time_to_start', 'jobs started', 'pods scheduled'), ', team ' || team,
                      ', in ' || cluster, ', of kind ' || kind, ', at ' || priority_class) AS counts,
               within_seconds AS within, percent / 100 AS goal, met / nullif(met + missed, 0) AS reached,
               missed / nullif((1 - percent / 100) * (met + missed), 0) AS "budget used",
               waits, missed AS late
        FROM (
            SELECT *, {VERDICT} AS verdict FROM (
                SELECT t.*, percent::DECIMAL(12, 9) AS goal, coalesce(COLUMNS(['waits', 'met', 'missed']), 0)
                FROM targets t LEFT JOIN (
                    SELECT target, {_COUNTS}
                    FROM ({_OF_PODS} UNION ALL {_OF_JOBS}) w JOIN targets t ON {_COVERS} GROUP BY target
                ) USING (target)
            )
        ) WHERE EXISTS (FROM clusters WHERE {CLUSTERS}) ORDER BY verdict <> 'missed', measure, target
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
        height=5,
    )


def trend() -> panels.Panel:
    points = f"""
        SELECT bucket, metric, met / nullif(met + missed, 0) AS value FROM (
            SELECT {bucket("started_at")} AS bucket, target AS metric, {_COUNTS}
            FROM ({_OF_PODS}) w JOIN targets t ON {_COVERS} GROUP BY 1, 2
        )
    """
    return panels.lines(
        "Pods scheduled on time, by target",
        f"The share of the waits that began in each interval. {_UNFINISHED}",
        panels.Unit(panels.SHARE.name),
        levels(points),
        {},
    ).max(1)
