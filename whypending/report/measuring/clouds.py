"""Each family on each cloud, like for like."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from whypending.model.targets import WANTS_A_GPU
from whypending.report.gpu_figures import Offer, Percentiles, Tries
from whypending.report.measuring.capacity import Supply
from whypending.report.measuring.scale_ups import FOR_TEAM
from whypending.report.measuring.scope import GPU_HOURS, IN_CLUSTER, IN_SCOPE, Scope, in_period, lasts_past
from whypending.report.measuring.sums import grouped, total
from whypending.report.measuring.teams import Held

T = TypeVar("T")
_Key = tuple[str | None, str]

# A job's wait is that of its slowest pod, and is unfinished if any pod's is.
_WAITS = f"""
    WITH pods AS MATERIALIZED (
        SELECT cluster, provider, gpu_family, gang, workload_uid, wait_id, wait_seconds, lower_bound
        FROM time_to_schedule
        WHERE {in_period("started_at")} AND {IN_SCOPE} AND {WANTS_A_GPU}
    ), counted AS (
        SELECT 'pods' AS unit, provider, gpu_family, wait_seconds, lower_bound FROM pods
        UNION ALL
        SELECT 'gangs', provider, gpu_family, max(wait_seconds), bool_or(lower_bound) FROM pods
        GROUP BY cluster, provider, gpu_family, coalesce(gang, wait_id), workload_uid
    )
    SELECT unit, provider, gpu_family, count(*) AS waits, quantile_disc(wait_seconds, 0.5) AS p50_seconds,
           quantile_disc(wait_seconds, 0.95) AS p95_seconds,
           min(wait_seconds) FILTER (lower_bound) AS shortest_unfinished_seconds
    FROM counted GROUP BY ALL
"""
# A request counts in every period in which it was tried, so a long stockout shows in each of them.
_TRIES = f"""
    WITH every AS MATERIALIZED (
        FROM work.described_scale_ups WHERE {in_period("triggered_at")} AND {IN_CLUSTER} {{for_team}}
    ), tries AS MATERIALIZED (
        -- For a group that never had a node, only its waiting pods may show that it is a GPU group.
        FROM every WHERE gpu_family IS NOT NULL OR scale_up_id IN (
            SELECT scale_up_id FROM work.scale_up_pods JOIN work.pod_waits USING (subject)
            WHERE gpus > 0 AND {lasts_past("$start")}
              AND scale_up_id IN (SELECT scale_up_id FROM every WHERE gpu_family IS NULL))
    ), counted AS (
        SELECT 'scale_ups' AS unit, provider, gpu_family, seconds_to_usable,
               CASE outcome WHEN 'succeeded' THEN true WHEN 'partial' THEN false WHEN 'failed' THEN false
               END AS worked,
               failure_class = 'cloud_stockout' AS is_stockout
        FROM tries
        UNION ALL
        SELECT 'node_requests', provider, gpu_family, seconds_to_usable, worked, stockouts > 0
        FROM work.requests($start_1) r WHERE last_tried_at >= $start AND requested_at < $end AND EXISTS (
            FROM tries t
            WHERE t.cluster = r.cluster AND t.node_group IS NOT DISTINCT FROM r.node_group
              AND t.gpu_family IS NOT DISTINCT FROM r.gpu_family
              AND triggered_at BETWEEN requested_at AND last_tried_at)
    )
    SELECT unit, provider, gpu_family, count(*) AS count, avg(worked::INTEGER) AS success_rate,
           count(*) FILTER (is_stockout) AS stockouts,
           quantile_disc(seconds_to_usable, 0.5) AS median_seconds_to_usable
    FROM counted GROUP BY ALL
"""
_WAITING = f"""
    SELECT provider, gpu_family, {GPU_HOURS} AS hours
    FROM wait_segments JOIN clusters USING (cluster, provider)
    WHERE phase <> 'startup' AND gpus > 0 AND started_at < $end AND {lasts_past("$start")} AND {IN_SCOPE}
    GROUP BY ALL HAVING hours > 0
"""


def measure(scope: Scope, supply: Sequence[Supply] | None, held: Sequence[Held]) -> list[Offer]:
    """By family, the one most in use first."""
    rows = scope.rows(_WAITS) + scope.rows(_TRIES.format(for_team=FOR_TEAM if scope.team else ""))
    figures = {(row["unit"], _key(row)): row for row in rows}
    waiting = {_key(row): row["hours"] for row in scope.rows(_WAITING)}
    holding = grouped(held, lambda it: (it.gpu_family, it.provider))
    installed = grouped(supply or (), lambda it: (it.gpu_family, it.provider))

    def part(unit: str, key: _Key, kind: type[T]) -> T | None:
        return msgspec.convert(figures[unit, key], kind) if (unit, key) in figures else None

    offers = [
        Offer(
            gpu_family=key[0],
            provider=key[1],
            pods=part("pods", key, Percentiles),
            gangs=part("gangs", key, Percentiles),
            scale_ups=part("scale_ups", key, Tries),
            node_requests=part("node_requests", key, Tries),
            held_gpu_hours=total(each.gpu_hours for each in holding.get(key, ())),
            waiting_gpu_hours=waiting.get(key, 0.0),
            installed_gpu_hours=None
            if supply is None
            else total(it.installed for it in installed.get(key, ())),
        )
        for key in {*map(_key, rows), *waiting, *holding, *installed}
    ]
    families = grouped(offers, lambda it: it.gpu_family)
    size = {
        name: total(it.held_gpu_hours + it.waiting_gpu_hours for it in own) for name, own in families.items()
    }
    return sorted(
        offers, key=lambda it: (not it.gpu_family, -size[it.gpu_family], it.gpu_family, it.provider)
    )


def _key(row: dict[str, Any]) -> _Key:
    return row["gpu_family"], row["provider"]
