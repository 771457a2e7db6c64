"""GPU-hours that were paid for and could not be used."""

from whypending.model.settings.report import ReportSettings
from whypending.report.figures import Unusable, UnusablePool
from whypending.report.measuring.scope import DIGITS, IN_CLUSTER, Scope, in_week

# As in `gpu_capacity_by_hour`, a sample stands for its five minutes, or as much of them as has passed.
# Every time zone's midnight falls between two samples, which is not so of two hours.
_POOLS = f"""
    SELECT cluster, node_pool, gpu_model, sum(installed::HUGEINT * micros) / 3.6e9 AS installed,
           sum(unavailable::HUGEINT * micros) / 3.6e9 AS gpu_hours,
           sum(broken::HUGEINT * micros) / 3.6e9 AS broken
    FROM (
        SELECT *, least(greatest(epoch_us(clock) - epoch_us(sampled_at), 0), 300000000) AS micros
        FROM gpu_capacity JOIN clusters USING (cluster)
        WHERE installed > 0 AND {in_week("sampled_at")} AND {IN_CLUSTER}
    )
    GROUP BY ALL ORDER BY gpu_hours DESC, cluster, node_pool, gpu_model
"""


def unusable(scope: Scope, settings: ReportSettings) -> Unusable:
    prices = {model.casefold(): price for model, price in settings.prices.items()}

    def cost(model: str | None, gpu_hours: float) -> float | None:
        price = prices.get((model or "").casefold(), prices.get("default"))
        return None if price is None else round(price * gpu_hours, 2)

    rows = scope.rows(_POOLS)
    pools = [
        UnusablePool(
            cluster=row["cluster"],
            node_pool=row["node_pool"],
            gpu_model=row["gpu_model"],
            gpu_hours=row["gpu_hours"],
            broken_gpu_hours=row["broken"],
            cost=cost(row["gpu_model"], row["gpu_hours"]),
        )
        for row in rows
        if row["gpu_hours"]
    ]
    costs = [pool.cost for pool in pools if pool.cost is not None]
    return Unusable(
        installed_gpu_hours=round(sum((row["installed"] for row in rows), 0.0), DIGITS),
        gpu_hours=round(sum((pool.gpu_hours for pool in pools), 0.0), DIGITS),
        broken_gpu_hours=round(sum((pool.broken_gpu_hours for pool in pools), 0.0), DIGITS),
        cost=round(sum(costs), 2) if costs else None,
        currency=settings.currency,
        unpriced_gpu_hours=round(sum((pool.gpu_hours for pool in pools if pool.cost is None), 0.0), DIGITS),
        pools=pools,
    )
