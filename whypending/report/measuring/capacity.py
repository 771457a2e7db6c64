"""What became of the GPU-hours that were paid for, and what each part cost."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from whypending.model.settings.report import ReportSettings
from whypending.report.figures import Unusable, UnusablePool
from whypending.report.gpu_figures import GpuUse, Use
from whypending.report.measuring.scope import IN_CLUSTER, Scope, in_period
from whypending.report.measuring.sums import grouped, total

# `gpu_capacity_by_hour` is not used, because in some time zones midnight falls in the middle of a UTC hour.
_HOURS = f"""
    SELECT cluster, provider, node_pool, gpu_model, work.gpu_family(gpu_model) AS gpu_family,
           sum(COLUMNS('^(spot_)?(installed|idle|unavailable|broken)$')::HUGEINT * micros) / 3.6e9
    FROM (
        SELECT *, allocatable - requested AS idle, (watched_seconds * 1e6)::BIGINT AS micros
        FROM gpu_capacity
        WHERE installed > 0 AND {in_period("sampled_at")} AND {IN_CLUSTER}
    )
    GROUP BY cluster, provider, node_pool, gpu_model
"""
_POOLS = f"""
    SELECT *, work.price($prices::JSON, provider, gpu_model, false) AS price,
           work.price($prices::JSON, provider, gpu_model, true) AS spot_price
    FROM ({_HOURS}) ORDER BY cluster, node_pool, gpu_model
"""


class Price(msgspec.Struct):
    amount: float
    is_default: bool


class Supply(NamedTuple):
    """The GPU-hours of one pool and model that have one price."""

    cluster: str
    provider: str
    node_pool: str | None
    gpu_model: str | None
    gpu_family: str | None
    price: Price | None
    installed: float
    idle: float
    unavailable: float
    broken: float

    @property
    def held(self) -> float:
        return max(self.installed - self.idle - self.unavailable, 0)


def supplies(scope: Scope, settings: ReportSettings) -> list[Supply]:
    found = []
    for row in scope.rows(_POOLS, prices=msgspec.json.encode(settings.prices).decode()):
        place = [row[name] for name in Supply._fields[:5]]
        on_spot = {name: row[f"spot_{name}"] for name in ("installed", "idle", "unavailable")}
        on_demand = {name: row[name] - hours for name, hours in on_spot.items()}
        broken = row["broken"]
        for listed, hours in ((row["price"], on_demand), (row["spot_price"], on_spot)):
            if hours["installed"]:
                price = msgspec.convert(listed, Price) if listed else None
                found.append(Supply._make((*place, price, *hours.values(), broken)))
                # Broken hours are not priced separately, so they are added to the first row only.
                broken = 0
    return found


def use(supply: Sequence[Supply], currency: str) -> GpuUse:
    def ranked(uses: Iterable[Use]) -> list[Use]:
        return sorted(uses, key=lambda it: (-(it.idle_cost or 0), -it.idle_gpu_hours))

    def families(rows: Iterable[Supply]) -> list[str]:
        return sorted({each.gpu_family or "unknown" for each in rows})

    by_family = grouped(supply, lambda it: it.gpu_family)
    by_pool = grouped(supply, lambda it: (it.cluster, it.node_pool, it.gpu_family))
    return GpuUse(
        currency=currency,
        total=_use(supply, None, None, None),
        families=ranked(_use(rows, None, None, family) for family, rows in by_family.items()),
        pools=ranked(_use(rows, *place) for place, rows in by_pool.items()),
        default_priced=families(each for each in supply if each.price and each.price.is_default),
        unpriced=families(each for each in supply if not each.price),
    )


def unusable(supply: Sequence[Supply], currency: str) -> Unusable:
    lost = [each for each in supply if each.unavailable or each.broken]
    pools = [
        UnusablePool(
            cluster=rows[0].cluster,
            node_pool=rows[0].node_pool,
            gpu_model=rows[0].gpu_model,
            gpu_family=rows[0].gpu_family,
            gpu_hours=total(each.unavailable for each in rows),
            broken_gpu_hours=total(each.broken for each in rows),
            cost=_cost(rows, "unavailable"),
        )
        for rows in grouped(lost, lambda it: (it.cluster, it.node_pool, it.gpu_model)).values()
    ]
    return Unusable(
        installed_gpu_hours=total(each.installed for each in supply),
        gpu_hours=total(each.unavailable for each in lost),
        broken_gpu_hours=total(each.broken for each in lost),
        cost=_cost(lost, "unavailable"),
        currency=currency,
        unpriced_gpu_hours=total(each.unavailable for each in lost if not each.price),
        pools=sorted(pools, key=lambda it: -it.gpu_hours),
    )


def _use(rows: Sequence[Supply], cluster: str | None, node_pool: str | None, family: str | None) -> Use:
    return Use(
        cluster=cluster,
        node_pool=node_pool,
        gpu_family=family,
        installed_gpu_hours=total(each.installed for each in rows),
        held_gpu_hours=total(each.held for each in rows),
        idle_gpu_hours=total(each.idle for each in rows),
        unusable_gpu_hours=total(each.unavailable for each in rows),
        installed_cost=_cost(rows, "installed"),
        held_cost=_cost(rows, "held"),
        idle_cost=_cost(rows, "idle"),
        unusable_cost=_cost(rows, "unavailable"),
        unpriced_gpu_hours=total(each.installed for each in rows if not each.price),
    )


def _cost(rows: Iterable[Supply], part: str) -> float | None:
    costs = [getattr(each, part) * each.price.amount for each in rows if each.price]
    return round(sum(costs), 2) if costs else None
