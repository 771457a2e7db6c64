"""Queues, gangs, interruptions and pods without requests."""

import msgspec

from whypending.report.figures import Batch, Gangs, Interruptions, Queue, Unsized
from whypending.report.measuring.scope import IN_SCOPE, Scope, in_period

# One query, since the view is costly. A row is about a queue if it names one, and else about gangs.
_QUEUES_AND_GANGS = f"""
    WITH submitted AS MATERIALIZED (FROM workload_waits WHERE {in_period("submitted_at")} AND {IN_SCOPE})
    SELECT cluster, concat_ws('/', namespace, queue) AS queue, count(*) AS attempts,
           count(*) FILTER (coalesce(quota_reserved_at, admitted_at) IS NULL) AS not_admitted,
           quantile_disc(queue_seconds, 0.5) AS median_seconds, max(queue_seconds) AS longest_seconds
    FROM submitted WHERE queue IS NOT NULL GROUP BY ALL
    UNION ALL BY NAME
    SELECT workload_kind, count(*) AS attempts, count(scheduled_at) AS placed_whole,
           count(evicted_at) AS evicted, quantile_disc(queue_seconds, 0.5) AS median_queue_seconds,
           quantile_disc(provisioning_seconds, 0.5) AS median_provisioning_seconds,
           quantile_disc(startup_seconds, 0.5) AS median_startup_seconds,
           placed_whole < attempts AS lower_bound
    FROM submitted WHERE pods > 1 GROUP BY workload_kind
    ORDER BY longest_seconds DESC, cluster, queue, attempts DESC, workload_kind
"""
_INTERRUPTIONS = f"""
    SELECT interruption, count(*) AS count,
           count(DISTINCT (cluster, namespace, workload_kind, workload)) AS jobs, sum(pods)::BIGINT AS pods,
           coalesce(histogram(drain_reason), MAP {{}}) AS drain_reasons
    FROM batch_interruptions WHERE {in_period("interrupted_at")} AND {IN_SCOPE}
    GROUP BY ALL ORDER BY 2 DESC, 1
"""
_WITHOUT_REQUESTS = f"""
    SELECT cluster, team, count(*) AS pods, count(DISTINCT (namespace, workload_kind, workload)) AS jobs,
           min(namespace || '/' || workload) AS example
    FROM batch_pods_without_requests WHERE {in_period("created_at")} AND {IN_SCOPE}
    GROUP BY ALL ORDER BY pods DESC, 1, 2
"""


def measure(scope: Scope) -> Batch:
    rows = scope.rows(_QUEUES_AND_GANGS)
    return Batch(
        queues=[msgspec.convert(row, Queue) for row in rows if row["queue"] is not None],
        gangs=[msgspec.convert(row, Gangs) for row in rows if row["queue"] is None],
        interruptions=scope.structs(Interruptions, _INTERRUPTIONS),
        without_requests=scope.structs(Unsized, _WITHOUT_REQUESTS),
    )
