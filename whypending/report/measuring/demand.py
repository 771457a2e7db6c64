"""The waiting for each family, beside the GPUs of that family that stood idle meanwhile."""

from collections.abc import Sequence

from msgspec import Struct

from whypending.report.gpu_figures import Demand
from whypending.report.measuring.scope import IN_SCOPE, Scope
from whypending.report.measuring.sums import by_size, grouped, total

_WAITING = f"""
    SELECT cluster, gpu_family, failure_class, idle_cluster, sum(waiting) / 12 AS waiting,
           sum(idle_here) / 12 AS idle_here, sum(idle_elsewhere) / 12 AS idle_elsewhere
    FROM work.demand_between($start, $end) WHERE {IN_SCOPE} GROUP BY ALL ORDER BY ALL
"""


class Waiting(Struct):
    """GPU-hours, from the samples of `gpu_demand`."""

    cluster: str
    gpu_family: str | None
    failure_class: str | None
    idle_cluster: str | None
    waiting: float
    idle_here: float
    idle_elsewhere: float


def waiting(scope: Scope) -> list[Waiting]:
    return scope.structs(Waiting, _WAITING)


def by_family(rows: Sequence[Waiting]) -> list[Demand]:
    families = grouped(rows, lambda it: it.gpu_family)
    return sorted((_demand(own) for own in families.values()), key=lambda it: -it.waiting_gpu_hours)


def _demand(rows: Sequence[Waiting]) -> Demand:
    return Demand(
        gpu_family=rows[0].gpu_family,
        waiting_gpu_hours=total(each.waiting for each in rows),
        idle_here_gpu_hours=total(each.idle_here for each in rows),
        idle_elsewhere_gpu_hours=total(each.idle_elsewhere for each in rows),
        short_gpu_hours=total(max(each.waiting - each.idle_here - each.idle_elsewhere, 0) for each in rows),
        waiting_clusters=by_size((each.cluster, each.idle_elsewhere) for each in rows),
        idle_clusters=by_size((each.idle_cluster, each.idle_elsewhere) for each in rows),
    )
