"""Panels that stand on more than one dashboard."""

from whypending.dashboards.building import panels, tables
from whypending.dashboards.building.fragments import CLUSTERS, END, START, WAITS
from whypending.dashboards.building.pages import link
from whypending.dashboards.building.series import BUCKETS, levels
from whypending.dashboards.building.tables import CLASS, CLUSTER, COUNT, DURATION, NAME, TIME, WORD
from whypending.dashboards.documents import WORKLOAD
from whypending.model import colours

TO_WORKLOAD = link(WORKLOAD, cluster="cluster", namespace="namespace", name="workload")


def watched_share(kind: str = "Pod") -> panels.Panel:
    # A watcher that is limited to some namespaces has one coverage row for each, and the best-covered one
    # represents the cluster. The last minute is left out, because its heartbeats may not have arrived yet.
    points = f"""
        WITH spans AS (
            SELECT bucket, greatest(bucket, {START}) AS low,
                   least(bucket + $__interval_ms, {END} - 60000) AS high
            FROM {BUCKETS} WHERE low < high
        ), seen AS (
            SELECT bucket, cluster,
                   sum((least(high, epoch_ms(ended_at)) - greatest(low, epoch_ms(started_at))) / (high - low))
                   AS share
            FROM coverage JOIN spans ON epoch_ms(started_at) < high AND epoch_ms(ended_at) > low
            WHERE watched AND kind = '{kind}' GROUP BY bucket, cluster, namespace
        )
        SELECT bucket, provider AS metric, avg(coalesce(share, 0)) AS value
        FROM spans CROSS JOIN (
            FROM clusters SEMI JOIN (FROM coverage WHERE watched) USING (cluster) WHERE {CLUSTERS}
        )
        LEFT JOIN (SELECT bucket, cluster, max(share) AS share FROM seen GROUP BY ALL) USING (bucket, cluster)
        GROUP BY ALL
    """
    return (
        panels.lines(
            "Share of the time watched",
            f"How much of each interval a watcher saw {kind}s, averaged over a provider's watched clusters. "
            "Wherever this is under 100%, the other panels count too little.",
            panels.Unit(panels.SHARE.name),
            levels(points),
            colours.PROVIDERS,
            width=24,
        )
        .max_data_points(panels.BUCKETS)
        .line_width(1)
        .point_size(3)
        .min(0)
        .max(1)
        .height(5)
    )


def longest_waits() -> panels.Panel:
    return tables.rows(
        "Longest waits",
        "The 50 workloads with the longest wait for a node that began in the time range. "
        "The outcome and the cause are that wait's.",
        f"""
        WITH worst AS MATERIALIZED (
            SELECT coalesce(workload, pod) AS name, cluster, namespace,
                   max(wait_seconds) AS longest, count(*) AS waits
            FROM {WAITS} WHERE wait_seconds > 0
            GROUP BY 1, 2, 3 ORDER BY longest DESC, 1 LIMIT 50
        )
        SELECT name AS workload, w.cluster, w.namespace, longest,
               max_by(started_at, wait_id) AS began,
               max_by(outcome, wait_id) AS outcome, max_by(root_cause, wait_id) AS cause, waits
        FROM worst w JOIN {WAITS} t ON t.cluster = w.cluster AND t.namespace IS NOT DISTINCT FROM w.namespace
         AND coalesce(t.workload, pod) = name AND wait_seconds = longest
        GROUP BY ALL ORDER BY longest DESC, 1
        """,
        {
            "workload": NAME.to(TO_WORKLOAD),
            "cluster": CLUSTER,
            "namespace": NAME,
            "longest": DURATION,
            "began": TIME,
            "outcome": WORD,
            "cause": CLASS,
            "waits": COUNT,
        },
    )
