"""What goes wrong, what it costs and who can mend it."""

from whypending.dashboards.building import panels
from whypending.dashboards.building.fragments import (
    IS_FAULT,
    PODS,
    SEGMENTS,
    WAITER,
    bucket,
    if_seen,
    levels,
    pieces,
    totals,
)
from whypending.dashboards.building.pages import page
from whypending.dashboards.building.shared_panels import TO_WORKLOAD, watched_share
from whypending.dashboards.documents import FAILURE_CLASSES, Document

_FAULTS = f"(FROM {SEGMENTS} WHERE {IS_FAULT})"
_WAITS_LEFT_OUT = (
    "Waiting for quota in a queue, or for a scale-up that is on time, is no fault and is left out."
)
_UNKNOWN_SHARE = "coalesce(sum(hours) FILTER (failure_class = 'unknown'), 0) / sum(hours)"
_MOST_CLASSES = 8
_OWNERS = ("workload", "platform", "provider", "none")


def build() -> Document:
    return page(
        FAILURE_CLASSES,
        "Failure classes",
        "Trends in what keeps pods from starting, and in what stops them afterwards.",
        [
            *_headlines(),
            _pods(),
            _cost("Hours lost, by class", panels.HOURS, "hours", "failure_class", panels.CLASSES),
            _cost(
                "GPU-hours lost, by class", panels.GPU_HOURS, "gpus * hours", "failure_class", panels.CLASSES
            ),
            _ranking(),
            _cost(
                "GPU-hours lost, by provider", panels.GPU_HOURS, "gpus * hours", "provider", panels.PROVIDERS
            ),
            _cost("GPU-hours lost, by owner", panels.GPU_HOURS, "gpus * hours", "owner", _OWNERS),
            _after_start(),
            _unknown(),
            _classes(),
            _workloads(),
            watched_share(),
        ],
        since="now-14d",
    )


def _headlines() -> list[panels.Panel]:
    def total(title: str, description: str, unit: str, value: str) -> panels.Panel:
        sql = f"SELECT {value} AS total FROM {_FAULTS}"
        return panels.number(title, f"{description} {_WAITS_LEFT_OUT}", unit, sql, width=6)

    return [
        total(
            "Pods and jobs held up",
            "Those that a fault kept from starting in the range. Pods that replace each other count once.",
            panels.COUNT,
            if_seen(f"count(DISTINCT {WAITER})"),
        ),
        total("Hours lost", "The time for which faults held them.", panels.HOURS, if_seen("sum(hours)")),
        total(
            "GPU-hours lost",
            "That time, times the GPUs that each asked for.",
            panels.GPU_HOURS,
            if_seen("sum(gpus * hours)"),
        ),
        total("Unknown", "The share of the hours lost that no rule explains.", panels.SHARE, _UNKNOWN_SHARE),
    ]


def _pods() -> panels.Panel:
    points = f"""
        SELECT bucket, failure_class AS metric, count(DISTINCT {WAITER}) AS value
        FROM {pieces(IS_FAULT)} GROUP BY ALL
    """
    return panels.columns(
        "Pods held up, by class",
        "Pods, and jobs without pods, that each class held at some time in the interval. "
        f"One that is held for long appears in each interval. {_WAITS_LEFT_OUT}",
        panels.COUNT,
        totals(points, top=_MOST_CLASSES),
        names=panels.CLASSES,
    )


def _cost(title: str, unit: str, cost: str, group: str, names: tuple[str, ...]) -> panels.Panel:
    points = f"""
        SELECT bucket, coalesce({group}, 'none') AS metric, sum({cost}) AS value
        FROM {pieces(IS_FAULT)} GROUP BY ALL HAVING value > 0
    """
    return panels.columns(
        title,
        "Each interval holds the waiting that passed in it, added over pods and jobs; "
        f"the last is still filling. {_WAITS_LEFT_OUT}",
        unit,
        totals(
            points, per_provider=group == "provider", top=_MOST_CLASSES if group == "failure_class" else None
        ),
        names=names,
    )


def _ranking() -> panels.Panel:
    costs = ", ".join(
        f"coalesce(sum(gpus * hours) FILTER (provider = '{name}'), 0) AS {name}" for name in panels.PROVIDERS
    )
    return panels.bars(
        "Costliest classes on each provider",
        f"The 12 classes that cost the most GPU-hours in the time range. {_WAITS_LEFT_OUT}",
        panels.GPU_HOURS,
        f"""SELECT failure_class AS class, {costs}
        FROM {_FAULTS} WHERE gpus > 0 GROUP BY 1 ORDER BY sum(gpus * hours) DESC, 1 LIMIT 12""",
        names=panels.PROVIDERS,
    )


def _after_start() -> panels.Panel:
    # The other node classes hold pods up, and so are in the panels above.
    points = f"""
        SELECT bucket, failure_class AS metric, value FROM (
            SELECT {bucket("first_seen")} AS bucket, failure_class, count(DISTINCT (cluster, uid)) AS value
            FROM failures WHERE kind = 'Pod' AND $__timeFilter(first_seen) AND {PODS} GROUP BY ALL
        ) JOIN failure_classes USING (failure_class) WHERE interruption IS NOT NULL
    """
    return panels.columns(
        "Pods that failed or were evicted, by class",
        "Crashes, evictions and lost nodes, counted when they began. A pod with two classes counts in both.",
        panels.COUNT,
        totals(points, top=_MOST_CLASSES),
        names=panels.CLASSES,
    )


def _unknown() -> panels.Panel:
    points = (
        f"SELECT bucket, 'unknown' AS metric, {_UNKNOWN_SHARE} AS value FROM {pieces(IS_FAULT)} GROUP BY 1"
    )
    return panels.lines(
        "Share that is unknown",
        "Of the hours lost in each interval, the share that no rule explains; a gap if none were lost. "
        "The view unknown_messages lists what a new rule should match.",
        panels.SHARE,
        levels(points),
        names=("unknown",),
    ).axis_soft_max(0.1)


def _classes() -> panels.Panel:
    return panels.rows(
        "Every class",
        f"Each class that kept something from starting in the time range. {_WAITS_LEFT_OUT}",
        f"""
        SELECT failure_class AS class, * EXCLUDE (failure_class)
        FROM (
            SELECT failure_class, owner, count(DISTINCT {WAITER}) AS "held up",
                   round(sum(hours), 1) AS waited, round(coalesce(sum(gpus * hours), 0), 1) AS lost
            FROM {_FAULTS} GROUP BY ALL
        ) LEFT JOIN (SELECT failure_class, description AS meaning FROM failure_classes) USING (failure_class)
        ORDER BY lost DESC, waited DESC, 1
        """,
        units={"waited": panels.HOURS, "lost": panels.GPU_HOURS},
        prose=("meaning",),
    )


def _workloads() -> panels.Panel:
    return panels.rows(
        "Workloads that lost most",
        "The 50 pairs of workload and class that cost the most in the time range. "
        "Pods that have no owner share a row with no name.",
        f"""
        SELECT workload, cluster, namespace, team, failure_class AS class, owner,
               round(sum(hours), 1) AS waited, round(coalesce(sum(gpus * hours), 0), 1) AS lost
        FROM {_FAULTS} GROUP BY ALL ORDER BY lost DESC, waited DESC, 1 LIMIT 50
        """,
        units={"waited": panels.HOURS, "lost": panels.GPU_HOURS},
        links={"workload": TO_WORKLOAD},
    )
