"""GPU-hours spent waiting.

Segments are cut at the period's own edges. The hourly views hold the same segments, but a week
that begins on the half hour would split one of their rows.
"""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from whypending.report.figures import Hours, Loss
from whypending.report.measuring.scope import (
    BACK,
    IN_SCOPE,
    PERIODS,
    TREND_LENGTH,
    Scope,
    lasts_past,
    overlap,
)
from whypending.report.measuring.sums import grouped, total

_SEGMENTS = f"""
    SELECT *, epoch_us(started_at) AS low, epoch_us(started_at) + round(seconds * 1e6)::BIGINT AS high
    FROM wait_segments WHERE {IN_SCOPE}
"""
_END_OF_ITS_PERIOD = "CASE began {} END".format(
    " ".join(f"WHEN {back} THEN $end_{back}" for back in range(TREND_LENGTH))
)

# Nearly every segment lies within one period. Those are added up before they are compared with the periods.
_SPENT = f"""
    WITH alike AS (
        SELECT cluster, provider, CASE WHEN high > epoch_us($start) THEN team END AS team,
               failure_class, phase, owner AS its_owner,
               {BACK} AS began, coalesce(high > epoch_us({_END_OF_ITS_PERIOD}), true) AS is_cut,
               CASE WHEN is_cut THEN low END AS cut_low, CASE WHEN is_cut THEN high END AS cut_high,
               coalesce(gpus, 0) AS gpus, count(*) AS segments, sum(high - low) AS micros
        FROM ({_SEGMENTS} AND started_at < $end AND {lasts_past("$trend_start")})
        GROUP BY ALL
    ), pieces AS (
        SELECT * REPLACE (
            CASE WHEN is_cut THEN segments * {overlap("cut_low", "cut_high", "period_start", "period_end")}
                 WHEN back = began THEN micros END AS micros)
        FROM alike, {PERIODS}
    )
    SELECT back, cluster, provider, CASE WHEN back = 0 THEN team END AS team, failure_class,
           coalesce(its_owner, 'none') AS owner, coalesce(is_ordinary, false) AS is_ordinary,
           CASE WHEN coalesce(is_fault, failure_class IS NOT NULL) THEN 'faults'
                WHEN failure_class = 'waiting_for_node' THEN 'waiting_for_node'
                WHEN (failure_class IS NOT NULL AND phase <> 'startup') OR phase = 'queue' THEN 'queue'
                ELSE 'routine' END AS kind,
           sum(gpus::HUGEINT * micros) / 3.6e9 AS gpu_hours, sum(micros) / 3.6e9 AS wait_hours
    FROM pieces LEFT JOIN failure_classes USING (failure_class) WHERE micros > 0 GROUP BY ALL ORDER BY ALL
"""


class Spent(Struct):
    back: int
    cluster: str
    provider: str
    team: str | None
    failure_class: str | None
    owner: str
    is_ordinary: bool
    kind: str
    gpu_hours: float
    wait_hours: float


def by_period(scope: Scope) -> list[list[Spent]]:
    """This period first."""
    periods: list[list[Spent]] = [[] for _ in range(TREND_LENGTH)]
    for row in scope.structs(Spent, _SPENT):
        periods[row.back].append(row)
    return periods


def totals(spent: Sequence[Spent]) -> Hours:
    kinds = _ranked(spent, lambda row: row.kind)
    return Hours(
        total=_cost(spent)[0],
        faults=_cost(kinds.get("faults", ()))[0],
        for_room=total(row.gpu_hours for row in _faults(spent) if row.is_ordinary),
        queue=_cost(kinds.get("queue", ()))[0],
        waiting_for_node=_cost(kinds.get("waiting_for_node", ()))[0],
        routine=_cost(kinds.get("routine", ()))[0],
    )


def by_class(spent: Sequence[Spent]) -> list[Loss]:
    """By the GPU-hours that each cost, and then by waiting of any kind."""
    return [
        Loss(
            failure_class=name,
            owner=costliest(rows, lambda row: row.owner)[0],
            gpu_hours_by_owner=faults_by(rows, lambda row: row.owner),
            is_ordinary=rows[0].is_ordinary,
            gpu_hours=_cost(rows)[0],
            wait_hours=_cost(rows)[1],
        )
        for name, rows in _ranked(_faults(spent), lambda row: row.failure_class).items()
    ]


def faults_by(spent: Sequence[Spent], key: Callable[[Spent], str | None]) -> dict[str, float]:
    return {name: _cost(rows)[0] for name, rows in _ranked(_faults(spent), key).items()}


def costliest(spent: Sequence[Spent], key: Callable[[Spent], str | None]) -> list[str]:
    return list(_ranked(spent, key))


def _faults(spent: Iterable[Spent]) -> list[Spent]:
    return [row for row in spent if row.kind == "faults"]


def _cost(rows: Sequence[Spent]) -> tuple[float, float]:
    return total(row.gpu_hours for row in rows), total(row.wait_hours for row in rows)


def _ranked(rows: Iterable[Spent], key: Callable[[Spent], str | None]) -> dict[str, list[Spent]]:
    """The rows in groups, the costliest first."""
    groups = ((name, own) for name, own in grouped(rows, key).items() if name is not None)
    return dict(sorted(groups, key=lambda group: _cost(group[1]), reverse=True))
