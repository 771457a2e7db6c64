"""What goes wrong, what it costs and who can mend it."""

from whypending.dashboards.building import panels, tables
from whypending.dashboards.building.annotations import marks
from whypending.dashboards.building.fragments import IS_FAULT, PODS, SEGMENTS, TENANTS, WAITER, if_seen
from whypending.dashboards.building.pages import page
from whypending.dashboards.building.series import bucket, pieces, totals
from whypending.dashboards.building.shared_panels import TO_WORKLOAD, watched_share
from whypending.dashboards.building.tables import AMOUNT, CLASS, CLUSTER, COUNT, NAME, PROSE, TIME, WORD
from whypending.dashboards.documents import FAILURE_CLASSES, Document
from whypending.model import colours

_FAULTS = f"(FROM {SEGMENTS} WHERE {IS_FAULT})"
_WAITS_LEFT_OUT = (
    "Waiting for quota in a queue, or for a scale-up that is on time, is no fault and is left out."
)
_COSTS = 'round(sum(hours), 1) AS hours, round(coalesce(sum(gpus * hours), 0), 1) AS "GPU-hours"'
_MOST_CLASSES = 7


def build() -> Document:
    return page(
        FAILURE_CLASSES,
        "Failure classes",
        "Trends in what keeps pods from starting, and in what stops them afterwards.",
        [
            *_headlines(),
            _cost("class", "failure_class", panels.CLASSES, top=_MOST_CLASSES),
            _pods(),
            _cost("provider", "provider", colours.PROVIDERS),
            _cost("owner", "coalesce(owner, 'none')", colours.OWNERS),
            _classes(),
            _after_start(),
            _interruptions(),
            _workloads(),
            watched_share(),
        ],
        since="now-14d",
        marks=marks(shows_changes=False),
    )


def _headlines() -> list[panels.Panel]:
    def total(title: str, description: str, unit: panels.Unit, value: str) -> panels.Panel:
        sql = f"SELECT {value} AS total FROM {_FAULTS}"
        return panels.number(title, f"{description} {_WAITS_LEFT_OUT}", unit, sql, width=6)

    return [
        total(
            "Pods and jobs held up",
            "Those that a fault kept from starting in the range. Pods that replace each other count once.",
            panels.COUNT,
            if_seen(f"count(DISTINCT {WAITER})"),
        ),
        total(
            "Hours lost",
            "The time for which faults held them.",
            panels.AMOUNT,
            if_seen("round(sum(hours), 1)"),
        ),
        total(
            "GPU-hours lost",
            "That time, times the GPUs that each asked for.",
            panels.AMOUNT,
            if_seen("round(sum(gpus * hours), 1)"),
        ),
        total(
            "Unknown",
            "The share of the hours lost that no rule explains. The view `unknown_messages` lists what a new "
            "rule should match.",
            panels.SHARE,
            "coalesce(sum(hours) FILTER (failure_class = 'unknown'), 0) / sum(hours)",
        ),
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
        panels.CLASSES,
    )


def _cost(noun: str, group: str, own: panels.Colours, *, top: int | None = None) -> panels.Panel:
    points = f"""
        SELECT bucket, {group} AS metric, sum(gpus * hours) AS value
        FROM {pieces(IS_FAULT)} GROUP BY ALL HAVING value > 0
    """
    return panels.columns(
        f"GPU-hours lost, by {noun}",
        f"Each interval holds the waiting that passed in it, added over pods and jobs. {_WAITS_LEFT_OUT}",
        panels.AMOUNT,
        totals(points, per_provider=group == "provider", top=top),
        own,
    )


def _after_start() -> panels.Panel:
    # Only failures that interrupt running pods. Node failures that delay pods are in the panels above.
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
        panels.CLASSES,
    )


def _interruptions() -> panels.Panel:
    return tables.rows(
        "What interrupted running jobs",
        "What a job suffers within ten minutes is one interruption, named after the cause that explains the "
        "rest. A drain goes by its reason, where that is known. GPU only does not narrow this table.",
        f"""
        SELECT if(failure_class = 'node_drained', 'drain: ' || coalesce(drain_reason, 'reason not known'),
                  interruption) AS interruption,
               count(*) AS times, count(DISTINCT (cluster, namespace, workload_kind, workload)) AS jobs,
               sum(pods) AS pods, max(interrupted_at) AS latest
        FROM batch_interruptions WHERE $__timeFilter(interrupted_at) AND {TENANTS}
        GROUP BY 1 ORDER BY times DESC, 1
        """,
        {"interruption": NAME, **dict.fromkeys(("times", "jobs", "pods"), COUNT), "latest": TIME},
        width=12,
        height=9,
    )


def _classes() -> panels.Panel:
    return tables.rows(
        "Every class",
        f"Each class that kept something from starting in the time range. {_WAITS_LEFT_OUT}",
        f"""
        SELECT failure_class AS class, * EXCLUDE (failure_class)
        FROM (
            SELECT failure_class, owner, count(DISTINCT {WAITER}) AS "held up", {_COSTS}
            FROM {_FAULTS} GROUP BY ALL
        ) LEFT JOIN (SELECT failure_class, description AS meaning FROM failure_classes) USING (failure_class)
        ORDER BY "GPU-hours" DESC, hours DESC, 1
        """,
        {
            "class": CLASS,
            "owner": WORD,
            "held up": COUNT,
            "hours": AMOUNT,
            "GPU-hours": AMOUNT,
            "meaning": PROSE,
        },
        height=11,
    )


def _workloads() -> panels.Panel:
    return tables.rows(
        "Workloads that lost most",
        "The 50 pairs of workload and class that cost the most in the time range. "
        "Pods that have no owner share a row with no name.",
        f"""
        SELECT workload, cluster, namespace, team, failure_class AS class, owner, {_COSTS}
        FROM {_FAULTS} GROUP BY ALL ORDER BY "GPU-hours" DESC, hours DESC, 1 LIMIT 50
        """,
        {
            "workload": NAME.to(TO_WORKLOAD),
            "cluster": CLUSTER,
            "namespace": NAME,
            "team": NAME,
            "class": CLASS,
            "owner": WORD,
            "hours": AMOUNT,
            "GPU-hours": AMOUNT,
        },
    )
