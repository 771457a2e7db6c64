"""What becomes of the GPUs that are paid for."""

from whypending.dashboards.building import panels, tables
from whypending.dashboards.building.fragments import CLUSTERS
from whypending.dashboards.building.series import bucket, totals
from whypending.dashboards.building.tables import AMOUNT, CLUSTER, NAME, SHARE

_SAMPLES = f"(FROM gpu_capacity WHERE $__timeFilter(sampled_at) AND installed > 0 AND {CLUSTERS})"
# `gpu_capacity_by_hour` is not used here, because filtering it by time would still read all of history.
_POOLS = f"""(
    SELECT *, if(idle > spot_idle, (idle - spot_idle) * gpu_hour_price(provider, gpu_model, false), 0)
              + if(spot_idle > 0, spot_idle * gpu_hour_price(provider, gpu_model, true), 0) AS idle_cost
    FROM (
        SELECT cluster, provider, node_pool, gpu_model, gpu_family,
               sum(COLUMNS(['installed', 'idle', 'spot_idle', 'unavailable', 'broken']) * seconds) / 3600
        FROM (SELECT *, allocatable - requested AS idle, watched_seconds AS seconds FROM {_SAMPLES})
        GROUP BY cluster, provider, node_pool, gpu_model, gpu_family
    )
)"""
_STATES = {
    "in use": ("requested", "#009e73"),
    "idle": ("if(state = 'fragmented', 0, allocatable - requested)", "#3b8fd9"),
    "fragmented": ("if(state = 'fragmented', allocatable - requested, 0)", "#e69f00"),
    "broken": ("broken", "#e0403f"),
    "offline": ("unavailable - broken", "#b8c2cc"),
}
_IDLE = "An idle GPU is in service, and no pod has asked for it."
_PRICES = "Prices are those of `[report.prices]`, as the store remembers them."


def headlines() -> list[panels.Panel]:
    def hours(title: str, description: str, column: str) -> panels.Panel:
        sql = f"SELECT round(sum({column})) AS hours FROM {_POOLS}"
        return panels.number(title, description, panels.COUNT, sql, width=8, height=4)

    cost = panels.number(
        "Cost of idle GPUs",
        f"{_IDLE} {_PRICES} It is a lower bound if a chip has none.",
        panels.COUNT,
        f"""
        SELECT price_currency() || if(bool_or(idle_cost IS NULL), ', at least', '') AS currency,
               round(sum(idle_cost)) AS cost
        FROM {_POOLS} HAVING count(idle_cost) FILTER (idle > 0) > 0
        """,
        width=8,
        height=4,
    )
    return [
        hours("Idle GPU-hours", _IDLE, "idle"),
        hours("Unusable GPU-hours", "On nodes that were starting, cordoned, lost or broken.", "unavailable"),
        panels.qualified(cost).no_value("no prices set"),
    ]


def over_time() -> panels.Panel:
    sums = ", ".join(f"sum({gpus})" for gpus, _ in _STATES.values())
    # A cluster with no GPU node has no sample, so the mean is over the moments at which any cluster has one.
    points = f"""
        SELECT bucket, unnest({list(_STATES)}) AS metric, unnest(gpus) / moments AS value
        FROM (
            SELECT {bucket("sampled_at")} AS bucket, [{sums}] AS gpus, count(DISTINCT sampled_at) AS moments
            FROM {_SAMPLES} GROUP BY 1
        )
    """
    return panels.columns(
        "GPUs, by state",
        "The mean number installed in each interval, while there were any. Fragmented ones are idle in a "
        "pool where a pending pod fits on no one node. Broken ones are on a node that never became Ready or "
        "does not advertise them. Offline ones are starting, cordoned or lost.",
        panels.COUNT,
        totals(points, kind="Node"),
        {name: colour for name, (_, colour) in _STATES.items()},
        width=24,
    )


def pools() -> panels.Panel:
    return tables.rows(
        "Idle GPUs, by pool",
        f"The GPU-hours of the 100 pools whose idle GPUs cost most in the time range. {_IDLE} {_PRICES} "
        "Broken hours are part of the unusable ones.",
        f"""
        SELECT coalesce(node_pool, '(no pool)') AS pool, cluster, gpu_family AS chip,
               round(sum(installed)) AS "GPU-hours", round(sum(idle)) AS idle,
               sum(idle) / nullif(sum(installed), 0) AS "idle share",
               CASE WHEN count(idle_cost) = count(*) AND sum(idle) > 0 THEN round(sum(idle_cost)) END
               AS "idle cost",
               round(sum(unavailable), 1) AS unusable, round(sum(broken), 1) AS broken
        FROM {_POOLS} GROUP BY 1, 2, 3 ORDER BY "idle cost" DESC, 5 DESC, 1, 2 LIMIT 100
        """,
        {
            "pool": NAME,
            "cluster": CLUSTER,
            "chip": tables.CHIP,
            **dict.fromkeys(("GPU-hours", "idle", "idle cost", "unusable", "broken"), AMOUNT),
            "idle share": SHARE,
        },
    )
