"""How long pods wait for a node, and where the time goes."""

from whypending.dashboards.building import comparisons, panels, tables, targets
from whypending.dashboards.building.annotations import marks
from whypending.dashboards.building.fragments import SEGMENTS, WAITS, if_seen, percentile
from whypending.dashboards.building.pages import choice, page
from whypending.dashboards.building.series import OTHERS, bucket, bucket_of, levels, totals
from whypending.dashboards.building.shared_panels import longest_waits, watched_share
from whypending.dashboards.documents import TIME_TO_SCHEDULE, Document
from whypending.model import colours
from whypending.model.targets import WANTS_A_GPU

_PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_CHOSEN = "CASE '$percentile' WHEN 'p50' THEN 0.5 WHEN 'p99' THEN 0.99 ELSE 0.95 END"
_COUNTING = (
    "A wait belongs to the time at which it began. One that is pending or was abandoned counts at its length "
    "so far, so the figure is then a lower bound."
)
_GROUPS = {
    "provider": "provider",
    "cluster": "cluster",
    "pool": "coalesce(node_pool, if(lower_bound, '(not placed)', '(no pool)'))",
    "chip": f"if({WANTS_A_GPU}, coalesce(gpu_family, '(not known)'), '(no GPU)')",
    "queue": "coalesce(queue, '(no queue)')",
}
_GROUP = "CASE '$by' {} END".format(" ".join(f"WHEN '{name}' THEN {sql}" for name, sql in _GROUPS.items()))
_GROUPING = (
    "A pod has no pool until it is placed, and the time before a job is admitted is not in this figure."
)
_MOST_LINES = 6


def build() -> Document:
    return page(
        TIME_TO_SCHEDULE,
        "Time to schedule",
        "From a pod's creation, or the lifting of its last gate, to its binding.",
        [
            *targets.verdicts(),
            *_headlines(),
            targets.trend(),
            _trend(),
            _summary(),
            comparisons.teams(),
            comparisons.clouds(),
            comparisons.queues(),
            *_phases(),
            longest_waits(),
            watched_share(),
        ],
        since="now-14d",
        marks=marks(shows_changes=False),
        variables=[
            choice("percentile", "Percentile", "For the panels that show one.", ["p95", "p50", "p99"]),
            choice("by", "By", "How the percentiles are split.", list(_GROUPS)),
        ],
    )


def _headlines() -> list[panels.Panel]:
    def count(title: str, description: str, condition: str) -> panels.Panel:
        sql = f"SELECT {if_seen('count(*)')} AS waits FROM {WAITS} WHERE {condition}"
        return panels.number(title, description, panels.COUNT, sql, height=4)

    def figure(name: str) -> panels.Panel:
        sql = f"""
            SELECT CASE WHEN bool_or(lower_bound) THEN 'at least' ELSE 'all placed' END AS bound,
                   {percentile(_PERCENTILES[name])} AS {name}
            FROM {WAITS} HAVING count(*) > 0
        """
        return panels.qualified(panels.number(name, _COUNTING, panels.SECONDS, sql, height=4))

    return [
        *map(figure, _PERCENTILES),
        count("Waits", "Waits that began in the time range. Pods that replace each other share one.", "true"),
        count("Still pending", "While there are any, the percentiles can only grow.", "outcome = 'pending'"),
        count("Abandoned", "Waits whose pod was deleted before it was bound.", "outcome = 'abandoned'"),
    ]


def _trend() -> panels.Panel:
    points = f"""
        WITH waits AS (
            SELECT {bucket("started_at")} AS bucket, {_GROUP} AS name, sum(wait_seconds) AS waited,
                   list(wait_seconds) AS seconds
            FROM {WAITS} GROUP BY 1, 2
        ), costliest AS (
            SELECT name FROM waits GROUP BY 1 ORDER BY sum(waited) DESC, 1 LIMIT {_MOST_LINES}
        )
        SELECT bucket, CASE WHEN name IN (FROM costliest) THEN name ELSE '{OTHERS}' END AS metric,
               greatest(list_aggregate(flatten(list(seconds)), 'quantile_disc', {_CHOSEN}), 1) / 60
               AS value
        FROM waits GROUP BY ALL
    """
    description = (
        f"Up to {_MOST_LINES} with the most waiting have a line of their own, and less than a second is "
        f"drawn as one. {_GROUPING} {_COUNTING}"
    )
    own = {**colours.PROVIDERS, OTHERS: colours.NEUTRAL}
    return panels.logarithmic(
        panels.lines("$percentile by $by, in minutes", description, panels.AMOUNT, levels(points), own)
    )


def _summary() -> panels.Panel:
    figures = ", ".join(f"{percentile(fraction)} AS {name}" for name, fraction in _PERCENTILES.items())
    return tables.rows(
        "Each $by, over the whole range",
        f"The 100 with the most waiting in all. {_GROUPING} {_COUNTING}",
        f"""
        SELECT {_GROUP} AS name, count(*) AS waits, count(*) FILTER (lower_bound) AS unplaced, {figures}
        FROM {WAITS} GROUP BY 1 ORDER BY sum(wait_seconds) DESC, 1 LIMIT 100
        """,
        {
            "name": tables.Cell(pixels=320, wraps=True),
            "waits": tables.AMOUNT,
            "unplaced": tables.COUNT,
            **dict.fromkeys(_PERCENTILES, tables.DURATION),
        },
        even=True,
        height=6,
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
    # There are too many segments to split one by one, so those that span the same buckets are grouped first.
    points = f"""
        SELECT bucket, phase AS metric,
               sum(if(bucket = last, highs, segments * (bucket + $__interval_ms))
                   - if(bucket = first, lows, segments * bucket)) / 3.6e6 AS value
        FROM (
            SELECT *, unnest(range(first, last + 1, $__interval_ms)) AS bucket
            FROM (
                SELECT phase, {bucket_of("low")} AS first, {bucket_of("(high - 1)")} AS last,
                       count(*)::HUGEINT AS segments, sum(low) AS lows, sum(high) AS highs
                FROM {SEGMENTS} GROUP BY ALL
            )
        ) GROUP BY ALL
    """
    return [
        panels.columns(
            "Hours waited, by phase",
            f"The waiting that passed in each interval, added over pods. {meaning}",
            panels.AMOUNT,
            totals(points),
            panels.PHASES,
        ),
        panels.bars(
            "Where each provider's waiting goes",
            f"Each phase's share of the hours waited in the time range. {meaning}",
            panels.Unit(panels.SHARE.name),
            f"SELECT provider, {shares} FROM {SEGMENTS} GROUP BY 1 ORDER BY 1",
            panels.PHASES,
        ).max(1),
    ]
