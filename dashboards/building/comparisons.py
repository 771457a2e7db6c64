"""Who waits most: teams, clouds and queues, side by side."""

from whypending.dashboards.building import panels, tables
from whypending.dashboards.building.fragments import PODS, SCALE_UPS, SEGMENTS, WAITS, percentile
from whypending.dashboards.building.pages import link
from whypending.dashboards.building.tables import AMOUNT, CLASS, CLUSTER, COUNT, DURATION, NAME, SHARE, WORD
from whypending.dashboards.documents import AUTOSCALING, FAILURE_CLASSES
from whypending.model.targets import WANTS_A_GPU

_UNPLACED = "Unplaced waits count at their length so far, which makes a percentile a lower bound."


def teams() -> panels.Panel:
    return tables.rows(
        "Which team waits most",
        "The 100 teams whose work waited the most GPU-hours in the time range, start-up included, and how "
        f"much of that was lost to faults. The percentile is of all their pods. {_UNPLACED}",
        f"""
        SELECT team, round(coalesce(waited, 0), 1) AS "GPU-hours waited",
               round(coalesce(lost, 0), 1) AS "to faults", cause AS "main cause", waits, unplaced, p95
        FROM (
            SELECT team, sum(gpu_hours) AS waited, sum(gpu_hours) FILTER (is_fault) AS lost,
                   max_by(failure_class, (gpu_hours, hours, failure_class)) AS cause
            FROM (
                SELECT team, failure_class, is_fault, sum(hours) AS hours,
                       coalesce(sum(gpus * hours), 0) AS gpu_hours
                FROM {SEGMENTS} GROUP BY ALL
            ) GROUP BY team
        ) FULL JOIN (
            SELECT team, count(*) AS waits, count(*) FILTER (lower_bound) AS unplaced,
                   {percentile(0.95)} AS p95
            FROM {WAITS} GROUP BY team
        ) USING (team)
        ORDER BY 2 DESC, p95 DESC, team LIMIT 100
        """,
        {
            "team": NAME.to(link(FAILURE_CLASSES, team="team")),
            "GPU-hours waited": AMOUNT,
            "to faults": AMOUNT,
            "main cause": CLASS,
            "waits": AMOUNT,
            "unplaced": COUNT,
            "p95": DURATION,
        },
        even=True,
        height=7,
    )


def clouds() -> panels.Panel:
    return tables.rows(
        "The clouds, chip by chip",
        "The waits of GPU pods and the scale-ups of GPU nodes that began in the time range. Worked is the "
        "share of scale-ups that gave all their nodes, and usable the median time that those took. Each "
        f"retry counts, and only the provider and the cluster narrow scale-ups. {_UNPLACED}",
        f"""
        SELECT chip, provider, coalesce(waits, 0) AS waits, unplaced, p50, p95,
               coalesce(tries, 0) AS "scale-ups", worked, stockouts, usable
        FROM (
            SELECT coalesce(gpu_family, '(not known)') AS chip, provider, count(*) AS waits,
                   count(*) FILTER (lower_bound) AS unplaced,
                   {percentile(0.5)} AS p50, {percentile(0.95)} AS p95
            FROM {WAITS} WHERE {WANTS_A_GPU} GROUP BY ALL
        ) FULL JOIN (
            SELECT gpu_family AS chip, provider, count(*) AS tries,
                   avg((outcome = 'succeeded')::INTEGER)
                       FILTER (outcome IN ('succeeded', 'partial', 'failed')) AS worked,
                   count(*) FILTER (failure_class = 'cloud_stockout') AS stockouts,
                   quantile_disc(seconds_to_usable, 0.5) AS usable
            FROM {SCALE_UPS} WHERE gpu_family IS NOT NULL GROUP BY ALL
        ) USING (chip, provider)
        ORDER BY sum(waits) OVER (PARTITION BY chip) DESC, chip, provider LIMIT 100
        """,
        {
            "chip": tables.CHIP,
            "provider": WORD.to(link(AUTOSCALING, provider="provider")),
            "waits": AMOUNT,
            "unplaced": COUNT,
            "p50": DURATION,
            "p95": DURATION,
            "scale-ups": COUNT,
            "worked": SHARE,
            "stockouts": COUNT,
            "usable": DURATION,
        },
        even=True,
        height=10,
    )


def queues() -> panels.Panel:
    return tables.rows(
        "Each ClusterQueue's time",
        "The admission attempts that were submitted in the time range: their time in the queue, then the "
        "95th percentile of the time until the last pod was placed, and until it was ready. One that is "
        "still queued counts at its length so far. A queue that is not Kueue's goes by its own name.",
        f"""
        SELECT coalesce(cluster_queue, queue) AS queue, cluster, count(*) AS attempts,
               count(*) FILTER (outcome = 'queued') AS "still queued", count(evicted_at) AS evicted,
               quantile_disc(queue_seconds, 0.5) AS "queued p50",
               quantile_disc(queue_seconds, 0.95) AS "queued p95",
               quantile_disc(provisioning_seconds, 0.95) AS placing,
               quantile_disc(startup_seconds, 0.95) AS "start-up"
        FROM workload_waits WHERE $__timeFilter(submitted_at) AND workload_waits.queue IS NOT NULL AND {PODS}
        GROUP BY 1, 2 ORDER BY sum(queue_seconds) DESC, 1, 2 LIMIT 100
        """,
        {
            "queue": NAME,
            "cluster": CLUSTER,
            **dict.fromkeys(("attempts", "still queued", "evicted"), COUNT),
            **dict.fromkeys(("queued p50", "queued p95", "placing", "start-up"), DURATION),
        },
        height=6,
    )
