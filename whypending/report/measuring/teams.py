"""The GPU-hours that each team held and waited for, and the use of each quota."""

from collections.abc import Sequence

from msgspec import Struct

from whypending.report.figures import by_urgency
from whypending.report.gpu_figures import Quota, Team
from whypending.report.measuring import hours
from whypending.report.measuring.scope import GPU_HOURS, IN_CLUSTER, IN_SCOPE, Scope, lasts_past, overlap
from whypending.report.measuring.sums import grouped, total

_HELD = f"""
    SELECT provider, team, gpu_family, {GPU_HOURS} AS gpu_hours
    FROM gpu_holds JOIN clusters USING (cluster, provider)
    WHERE started_at < $end AND {lasts_past("$start")} AND {IN_SCOPE}
    GROUP BY ALL HAVING gpu_hours > 0 ORDER BY ALL
"""
# A team is shown the whole use of each quota that it drew on.
_QUOTAS = f"""
    SELECT cluster, kind, namespace, name,
           coalesce(list_sort(list(DISTINCT team) FILTER (team IS NOT NULL)), []) AS teams,
           sum(granted::HUGEINT * micros) / 3.6e9 AS granted_gpu_hours,
           sum(used::HUGEINT * micros) / 3.6e9 AS used_gpu_hours
    FROM (SELECT *, {overlap("low", "high")} AS micros FROM work.quota_stretches($start))
    WHERE micros > 0 AND {IN_CLUSTER} GROUP BY ALL
    HAVING $team IS NULL OR list_contains(teams, $team) OR namespace = $team
    ORDER BY used_gpu_hours DESC, granted_gpu_hours DESC, cluster, kind, namespace, name
"""


class Held(Struct):
    provider: str
    team: str | None
    gpu_family: str | None
    gpu_hours: float


def held(scope: Scope) -> list[Held]:
    return scope.structs(Held, _HELD)


def measure(holds: Sequence[Held], spent: Sequence[hours.Spent]) -> list[Team]:
    """Those that held or wanted GPUs, the one that waited most first."""
    holding = grouped(holds, lambda it: it.team)
    waiting = grouped((row for row in spent if row.gpu_hours), lambda it: it.team)
    names = filter(None, {*holding, *waiting})
    teams = [_team(name, holding.get(name, ()), waiting.get(name, ())) for name in names]
    return sorted(teams, key=lambda it: (-it.waiting_gpu_hours, -it.held_gpu_hours, it.team))


def _team(name: str, holds: Sequence[Held], spent: Sequence[hours.Spent]) -> Team:
    waited = hours.totals(spent)
    return Team(
        team=name,
        held_gpu_hours=total(each.gpu_hours for each in holds),
        waiting_gpu_hours=waited.total,
        fault_gpu_hours=waited.faults,
        top_fault=next((loss.failure_class for loss in by_urgency(hours.by_class(spent))), None),
    )


def quotas(scope: Scope) -> list[Quota]:
    return scope.structs(Quota, _QUOTAS)
