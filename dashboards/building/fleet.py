"""What waits now and why."""

from whypending.dashboards.building import panels
from whypending.dashboards.building.fragments import (
    CAUSE,
    CLUSTERS,
    IS_FAULT,
    OPEN_SEGMENTS,
    PENDING,
    SEGMENTS,
    WAITS,
    if_any_cluster,
    percentile,
    pieces,
    totals,
)
from whypending.dashboards.building.pages import link, page
from whypending.dashboards.building.shared_panels import TO_WORKLOAD, watched_share
from whypending.dashboards.documents import FAILURE_CLASSES, FLEET, TIME_TO_SCHEDULE, Document

_NOW = "As of each cluster's latest data, whatever the time range."
_AGE = "greatest(epoch(now()) - epoch(clock), 0)"


def build() -> Document:
    return page(
        FLEET,
        "Fleet",
        "What is waiting now and why, on every provider.",
        [
            *_headlines(),
            _causes(),
            _providers(),
            _waiting(),
            _incidents(),
            _gpus(),
            _freshness(),
            watched_share(),
        ],
        since="now-24h",
        refresh="1m",
    )


def _headlines() -> list[panels.Panel]:
    return [
        panels.number(
            "Pods waiting for a node",
            f"Pods that count and are not yet bound. {_NOW}",
            panels.COUNT,
            f"SELECT {if_any_cluster('count(*)')} AS pods FROM {PENDING}",
        ),
        panels.number(
            "Jobs without pods",
            f"Jobs that stand in a queue, or whose pods are refused. {_NOW}",
            panels.COUNT,
            f"""SELECT {if_any_cluster("count(DISTINCT (cluster, workload_uid))")} AS jobs
            FROM {OPEN_SEGMENTS} WHERE pod_uid IS NULL""",
        ),
        panels.number(
            "GPUs waited for",
            f"Whole GPUs asked for by pods that are not yet bound, and by jobs without pods. {_NOW}",
            panels.COUNT,
            f"SELECT {if_any_cluster('sum(gpus)')} AS gpus FROM {OPEN_SEGMENTS} WHERE phase <> 'startup'",
        ),
        panels.number(
            "Longest wait for a node",
            f"Counted from the first pod, where pods have replaced each other. {_NOW}",
            panels.SECONDS,
            f"SELECT {if_any_cluster('max(wait_seconds)')} AS longest FROM {PENDING}",
        ),
        panels.number(
            "Held up by a fault",
            "Pods and jobs, bound or not, whose cause is anything but a queue or a scale-up that is on time. "
            + _NOW,
            panels.COUNT,
            f"SELECT {if_any_cluster('count(*)')} AS held FROM {OPEN_SEGMENTS} WHERE {IS_FAULT}",
        ),
        panels.number(
            "Oldest data",
            "The age of the stalest watched cluster's data. Its waits have stood still for that long.",
            panels.SECONDS,
            f"""SELECT max({_AGE}) AS age
            FROM clusters SEMI JOIN (FROM coverage WHERE watched) USING (cluster) WHERE {CLUSTERS}""",
        ),
    ]


def _causes() -> panels.Panel:
    counts = ", ".join(f"count(*) FILTER (provider = '{name}') AS {name}" for name in panels.PROVIDERS)
    return panels.bars(
        "Waiting now, by cause",
        f"Pods that have not started and jobs that have no pods, by what holds them now. {_NOW}",
        panels.COUNT,
        f"""SELECT {CAUSE} AS cause, {counts}
        FROM {OPEN_SEGMENTS} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 15""",
        names=panels.PROVIDERS,
        width=10,
    ).no_value("Nothing is waiting")


def _providers() -> panels.Panel:
    return panels.rows(
        "Providers side by side",
        "Pods pending now, then the waits that began in the time range, and the GPU-hours that faults cost "
        "in it. Unplaced waits count at their length so far, which makes the percentiles lower bounds.",
        f"""
        WITH pending AS MATERIALIZED (SELECT provider, count(*) AS pending FROM {PENDING} GROUP BY 1),
        begun AS MATERIALIZED (
            SELECT provider, count(*) AS waits, count(*) FILTER (lower_bound) AS unplaced,
                   {percentile(0.5)} AS p50, {percentile(0.95)} AS p95, {percentile(0.99)} AS p99
            FROM {WAITS} GROUP BY 1
        )
        SELECT provider, coalesce(pending, 0) AS "pending now", waits, unplaced, p50, p95, p99,
               CASE WHEN waits > 0 THEN coalesce(lost, 0) ELSE lost END AS "lost to faults"
        FROM (SELECT DISTINCT provider FROM clusters WHERE {CLUSTERS})
        LEFT JOIN pending USING (provider) LEFT JOIN begun USING (provider)
        LEFT JOIN (
            SELECT provider, round(sum(gpus * hours), 1) AS lost FROM {SEGMENTS} WHERE {IS_FAULT} GROUP BY 1
        ) USING (provider)
        ORDER BY provider
        """,
        units={**dict.fromkeys(("p50", "p95", "p99"), panels.SECONDS), "lost to faults": panels.GPU_HOURS},
        links={
            "provider": link(TIME_TO_SCHEDULE, provider="provider"),
            "lost to faults": link(FAILURE_CLASSES, provider="provider"),
        },
        width=14,
    )


def _waiting() -> panels.Panel:
    return panels.rows(
        "Waiting now",
        f"The 200 workloads that have been held longest by their present cause. {_NOW}",
        f"""
        SELECT coalesce(workload, pod) AS workload, cluster, namespace, team, {CAUSE} AS cause, owner, phase,
               max(seconds) AS held, count(pod_uid) AS pods, sum(gpus) AS "GPUs"
        FROM {OPEN_SEGMENTS}
        LEFT JOIN (
            SELECT cluster, pod_uid, pod FROM pod_waits
            WHERE workload IS NULL AND ended_at IS NULL GROUP BY ALL
        ) USING (cluster, pod_uid)
        GROUP BY ALL ORDER BY held DESC, 1 LIMIT 200
        """,
        units={"held": panels.SECONDS},
        links={"workload": TO_WORKLOAD},
    )


def _incidents() -> panels.Panel:
    return panels.rows(
        "Open incidents",
        "One row for each shared cause. It stays until 30 quiet minutes have passed. "
        "Only the provider and the cluster narrow this table.",
        f"""
        SELECT root_cause AS cause, cluster, regexp_replace(subject, '^https://.*/', '') AS subject, owner,
               started_at AS began, pods, teams, round(gpu_hours_waiting, 1) AS lost, incident_id AS incident
        FROM open_incidents WHERE {CLUSTERS}
        ORDER BY gpu_hours_waiting DESC, started_at LIMIT 100
        """,
        units={"lost": panels.GPU_HOURS},
        links={"cause": link(FAILURE_CLASSES, cluster="cluster")},
        height=8,
    )


def _gpus() -> panels.Panel:
    # A total would fall in the last interval, which is still filling, and look like a recovery.
    points = f"""
        SELECT bucket, provider AS metric, sum(gpus * hours) * 3.6e6 / (
            least(bucket + $__interval_ms, epoch_ms($__timeTo()::TIMESTAMPTZ))
            - greatest(bucket, epoch_ms($__timeFrom()::TIMESTAMPTZ))
        ) AS value
        FROM {pieces("gpus > 0 AND phase <> 'startup'")} GROUP BY bucket, provider
    """
    return panels.columns(
        "GPUs waited for, by provider",
        "The mean number that unbound pods and queued jobs asked for in each interval, for any cause.",
        panels.COUNT,
        totals(points, per_provider=True),
        names=panels.PROVIDERS,
    )


def _freshness() -> panels.Panel:
    return panels.rows(
        "Freshness",
        "How far each cluster's data reaches. A cluster known only from imported files does not move on.",
        f"""
        SELECT cluster, provider, {_AGE} AS age, clock AS "data up to",
               CASE WHEN cluster IN (SELECT cluster FROM coverage WHERE watched) THEN 'watcher'
                    ELSE 'files' END AS source
        FROM clusters WHERE {CLUSTERS} ORDER BY age DESC, cluster
        """,
        units={"age": panels.SECONDS},
        links={"cluster": link(FLEET, cluster="cluster")},
        width=12,
    )
