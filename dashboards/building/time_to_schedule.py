"""How long pods wait for a node, and where the time goes."""

from whypending.dashboards.building import panels
from whypending.dashboards.building.fragments import (
    SEGMENTS,
    WAITS,
    bucket,
    if_seen,
    levels,
    percentile,
    totals,
)
from whypending.dashboards.building.pages import choice, page
from whypending.dashboards.building.shared_panels import longest_waits, watched_share
from whypending.dashboards.documents import TIME_TO_SCHEDULE, Document
from whypending.model.targets import WANTS_A_GPU

_PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_CHOSEN = "CASE '$percentile' WHEN 'p50' THEN 0.5 WHEN 'p99' THEN 0.99 ELSE 0.95 END"
_COUNTING = (
    "A wait belongs to the time at which it began. One that is pending or was abandoned counts at its length "
    "so far, so the figure is then a lower bound."
)
_POOL = "coalesce(node_pool, CASE WHEN lower_bound THEN '(not placed)' ELSE '(no pool)' END)"
_MODEL = f"if({WANTS_A_GPU}, coalesce(gpu_model, requested_gpu_model, '(any GPU)'), '(no GPU)')"
_QUEUE = "coalesce(queue, '(no queue)')"
_MOST_LINES = 6


def build() -> Document:
    return page(
        TIME_TO_SCHEDULE,
        "Time to schedule",
        "From a pod's creation, or the lifting of its last gate, to its binding.",
        [
            *_headlines(),
            _percentiles(),
            _trend("provider", "provider", "", panels.PROVIDERS),
            _trend("pool", _POOL, "A pod has no pool until it is placed, so read '(not placed)' too. "),
            _summary("pool", _POOL),
            _trend("GPU model", _MODEL, "The model that a pod got, or else the one that it asked for. "),
            _summary("GPU model", _MODEL),
            _trend("queue", _QUEUE, "The time before a job is admitted is not in this figure. "),
            _summary("queue", _QUEUE),
            *_phases(),
            longest_waits(),
            watched_share(),
        ],
        since="now-14d",
        variables=[
            choice("percentile", "Percentile", "For the panels that show one.", ["p95", "p50", "p99"])
        ],
    )


def _headlines() -> list[panels.Panel]:
    def count(title: str, description: str, condition: str) -> panels.Panel:
        sql = f"SELECT {if_seen('count(*)')} AS waits FROM {WAITS} WHERE {condition}"
        return panels.number(title, description, panels.COUNT, sql)

    def figure(name: str) -> panels.Panel:
        sql = f"""
            SELECT CASE WHEN bool_or(lower_bound) THEN 'at least' ELSE 'all placed' END AS bound,
                   {percentile(_PERCENTILES[name])} AS {name}
            FROM {WAITS} HAVING count(*) > 0
        """
        return panels.qualified(panels.number(name, _COUNTING, panels.SECONDS, sql))

    return [
        *map(figure, _PERCENTILES),
        count("Waits", "Waits that began in the time range. Pods that replace each other share one.", "true"),
        count("Still pending", "While there are any, the percentiles can only grow.", "outcome = 'pending'"),
        count("Abandoned", "Waits whose pod was deleted before it was bound.", "outcome = 'abandoned'"),
    ]


def _percentiles() -> panels.Panel:
    points = f"""
        SELECT bucket, unnest({list(_PERCENTILES)}) AS metric, unnest(seconds) AS value
        FROM (
            SELECT {bucket("started_at")} AS bucket, {percentile(str(list(_PERCENTILES.values())))} AS seconds
            FROM {WAITS} GROUP BY 1
        )
    """
    return panels.for_percentiles(
        panels.lines("p50, p95 and p99", _COUNTING, panels.SECONDS, levels(points), names=tuple(_PERCENTILES))
    )


def _trend(noun: str, group: str, note: str, names: tuple[str, ...] = ("all others",)) -> panels.Panel:
    points = f"""
        WITH waits AS (
            SELECT {bucket("started_at")} AS bucket, {group} AS name, sum(wait_seconds) AS waited,
                   list(wait_seconds) AS seconds
            FROM {WAITS} GROUP BY 1, 2
        ), costliest AS (
            SELECT name FROM waits GROUP BY 1 ORDER BY sum(waited) DESC, 1 LIMIT {_MOST_LINES}
        )
        SELECT bucket, CASE WHEN name IN (FROM costliest) THEN name ELSE 'all others' END AS metric,
               list_aggregate(flatten(list(seconds)), 'quantile_disc', {_CHOSEN}) AS value
        FROM waits GROUP BY ALL
    """
    description = f"{note}Up to {_MOST_LINES} with the most waiting have a line of their own. {_COUNTING}"
    return panels.for_percentiles(
        panels.lines(f"$percentile by {noun}", description, panels.SECONDS, levels(points), names=names)
    )


def _summary(noun: str, group: str) -> panels.Panel:
    figures = ", ".join(f"{percentile(fraction)} AS {name}" for name, fraction in _PERCENTILES.items())
    return panels.rows(
        f"Each {noun}, over the whole range",
        f"The 100 with the most waiting in all. {_COUNTING}",
        f"""
        SELECT {group} AS "{noun}", provider, count(*) AS waits, count(*) FILTER (lower_bound) AS unplaced,
               {figures}
        FROM {WAITS} GROUP BY 1, 2 ORDER BY sum(wait_seconds) DESC, 1, 2 LIMIT 100
        """,
        units=dict.fromkeys(_PERCENTILES, panels.SECONDS),
        width=12,
    )


def _phases() -> list[panels.Panel]:
    meaning = (
        "Queue is the time before admission, counted once for a job without pods. Provisioning is waiting "
        "for a new node or for refused pods, scheduling any other time before binding, and start-up from "
        "binding to readiness."
    )
    shares = ", ".join(
        f"coalesce(sum(hours) FILTER (phase = '{phase}'), 0) / sum(hours) AS {phase}"
        for phase in panels.PHASES
    )
    # Every pod has segments, too many to cut one by one. Those that span the same buckets are cut together.
    points = f"""
        SELECT number * $__interval_ms AS bucket, phase AS metric,
               sum(if(number = last, highs, segments * (number + 1) * $__interval_ms)
                   - if(number = first, lows, segments * number * $__interval_ms)) / 3.6e6 AS value
        FROM (
            SELECT *, unnest(range(first, last + 1)) AS number
            FROM (
                SELECT phase, low // $__interval_ms AS first, (high - 1) // $__interval_ms AS last,
                       count(*)::HUGEINT AS segments, sum(low) AS lows, sum(high) AS highs
                FROM {SEGMENTS} GROUP BY ALL
            )
        ) GROUP BY ALL
    """
    return [
        panels.columns(
            "Hours waited, by phase",
            f"The waiting that passed in each interval, added over pods. {meaning}",
            panels.HOURS,
            totals(points),
            names=panels.PHASES,
        ),
        panels.bars(
            "Where each provider's waiting goes",
            f"Each phase's share of the hours waited in the time range. {meaning}",
            panels.SHARE,
            f"SELECT provider, {shares} FROM {SEGMENTS} GROUP BY 1 ORDER BY 1",
            names=panels.PHASES,
        ).max(1),
    ]
