"""Whether new nodes come, how fast, and what becomes of their GPUs."""

from whypending.dashboards.building import gpus, panels, tables
from whypending.dashboards.building.annotations import marks
from whypending.dashboards.building.fragments import CLUSTERS, NODE_GROUP, SCALE_UPS, if_seen
from whypending.dashboards.building.pages import link, page
from whypending.dashboards.building.series import bucket, totals
from whypending.dashboards.building.shared_panels import watched_share
from whypending.dashboards.building.tables import (
    CHIP,
    CLUSTER,
    COUNT,
    DURATION,
    NAME,
    PROSE,
    SHARE,
    TIME,
    WORD,
    Cell,
)
from whypending.dashboards.documents import AUTOSCALING, FLEET, Document
from whypending.model import colours

# Overlapping scale-ups can share a node, so it is counted under the first. Looking back two days is enough to
# find that one, since no join deadline is that long.
_NEW_NODES = f"""(
    SELECT *, epoch(ready_at) - epoch(triggered_at) AS to_ready
    FROM (
        SELECT * EXCLUDE (scale_up_id, triggered_at), min(triggered_at) AS triggered_at FROM scale_up_nodes
        WHERE triggered_at BETWEEN $__timeFrom()::TIMESTAMPTZ - INTERVAL 2 DAY AND $__timeTo() AND {CLUSTERS}
        GROUP BY ALL
    ) WHERE $__timeFilter(triggered_at)
)"""
_MISSING_NODES = "greatest(coalesce(requested_nodes, 1) - coalesce(joined_nodes, 0), 0)"
_SURVIVORS = "Nodes that never became Ready have no such time; see the failed scale-ups."
_OUTCOMES = {
    "succeeded": "#009e73",
    "partial": "#e69f00",
    "failed": "#e0403f",
    "in_progress": "#3b8fd9",
    "unknown": colours.NEUTRAL,
}


def build() -> Document:
    return page(
        AUTOSCALING,
        "Autoscaling and nodes",
        "Scale-ups, nodes and GPUs. They belong to no team, so only provider and cluster narrow this.",
        [
            *_headlines(),
            *_outcomes(),
            _never_joined(),
            _stockouts(),
            *gpus.headlines(),
            gpus.over_time(),
            gpus.pools(),
            _images(),
            _time_to_ready(),
            watched_share("Node"),
        ],
        marks=marks(shows_changes=True),
    )


def _headlines() -> list[panels.Panel]:
    def count(title: str, description: str, value: str, condition: str) -> panels.Panel:
        sql = f"SELECT {if_seen(value, 'Node')} AS total FROM {SCALE_UPS} WHERE {condition}"
        return panels.number(title, description, panels.COUNT, sql, width=5)

    return [
        count(
            "Scale-ups", "Attempts to add nodes that were triggered in the time range.", "count(*)", "true"
        ),
        panels.number(
            "Failed",
            "The share that failed in whole or in part, of those whose outcome is known. Each retry counts.",
            panels.SHARE,
            f"""SELECT avg((outcome <> 'succeeded')::INTEGER) AS share
            FROM {SCALE_UPS} WHERE outcome IN ('succeeded', 'partial', 'failed')""",
        ),
        panels.number(
            "Trigger to Ready",
            f"The mean time from a scale-up's trigger to each of its nodes being Ready. {_SURVIVORS}",
            panels.SECONDS,
            f"SELECT avg(to_ready) AS mean FROM {_NEW_NODES}",
            width=5,
        ),
        count(
            "Never joined",
            "Nodes that were asked for and did not register in time, added over attempts.",
            f"sum({_MISSING_NODES})",
            "failure_class = 'node_never_joined'",
        ),
        count(
            "Stockouts",
            "Scale-ups for which the cloud had no machines.",
            "count(*)",
            "failure_class = 'cloud_stockout'",
        ),
    ]


def _outcomes() -> list[panels.Panel]:
    def by(group: str, condition: str) -> str:
        return f"""SELECT {bucket("triggered_at")} AS bucket, {group} AS metric, count(*) AS value
        FROM {SCALE_UPS} WHERE {condition} GROUP BY ALL"""

    return [
        panels.columns(
            "Scale-ups, by outcome",
            "Counted when they were triggered. It is unknown if nobody watched nodes at the deadline.",
            panels.COUNT,
            totals(by("outcome", "true"), kind="Node"),
            _OUTCOMES,
        ),
        panels.columns(
            "Failed and partial scale-ups, by class",
            "Counted when they were triggered. One outage shows as many attempts, since autoscalers retry.",
            panels.COUNT,
            totals(by("coalesce(failure_class, 'unknown')", "outcome IN ('failed', 'partial')"), kind="Node"),
            panels.CLASSES,
        ),
    ]


def _never_joined() -> panels.Panel:
    return tables.rows(
        "Why nodes never joined",
        "The cloud accepted these scale-ups and no Node registered in time. The cause is what a machine's "
        "log or the cloud showed. Without one, read the instance's bootstrap log, and what last changed in "
        "the group's template.",
        f"""
        SELECT {NODE_GROUP} AS "node group", cluster, coalesce(cause_detail, 'no log shows why') AS cause,
               count(*) AS attempts, sum({_MISSING_NODES}) AS nodes, max(triggered_at) AS latest,
               regexp_extract(max_by(provider_ids[1], triggered_at), '[^/]+(/[0-9]+)?$') AS instance
        FROM {SCALE_UPS} WHERE failure_class = 'node_never_joined'
        GROUP BY node_group, cluster, cause_detail ORDER BY latest DESC, 1 LIMIT 100
        """,
        {
            "node group": NAME,
            "cluster": CLUSTER.to(link(FLEET, cluster="cluster")),
            "cause": tables.CLASS,
            "attempts": COUNT,
            "nodes": COUNT,
            "latest": TIME,
            "instance": NAME,
        },
        height=6,
    )


def _stockouts() -> panels.Panel:
    return tables.rows(
        "Stockouts, by zone and machine type",
        "The 100 with the most refused scale-ups. Where a group has never had a node, its machine type may "
        "not be on record, and the group's name stands in.",
        f"""
        SELECT provider, zone, gpu_family AS chip,
               concat_ws(', ', coalesce(instance_type, {NODE_GROUP}), CASE WHEN spot THEN 'spot' END,
                         CASE WHEN placement IS NOT NULL THEN 'compact' END) AS machines,
               max(triggered_at) AS latest, count(*) AS stockouts
        FROM {SCALE_UPS} WHERE failure_class = 'cloud_stockout'
        GROUP BY ALL ORDER BY stockouts DESC, 1, 2, 4 LIMIT 100
        """,
        {"provider": WORD, "zone": NAME, "chip": CHIP, "machines": PROSE, "latest": TIME, "stockouts": COUNT},
        height=6,
    )


def _images() -> panels.Panel:
    return tables.rows(
        "Is one node image or driver worse?",
        "The nodes that lived in the time range, by their latest image and driver. Faulty is the share with "
        "a fault of their own; Spot reclaim and drains are not the image's doing. Pods failed is the share "
        "on which a GPU pod failed to start or run, which may be the pod's doing. Compare the rows of one "
        "provider and chip, and mind the number of nodes.",
        f"""
        SELECT provider, coalesce(gpu_family, '(no GPU)') AS chip, node_image AS image,
               driver_version AS driver, count(*) AS nodes, avg((is_faulty IS true)::INTEGER) AS faulty,
               CASE WHEN gpu_family IS NOT NULL THEN avg((fails_pods IS true)::INTEGER) END AS "pods failed"
        FROM (
            SELECT cluster, provider, node, gpu_family, node_image, driver_version FROM nodes
            WHERE coalesce(registered_at < $__timeTo(), true)
              AND (removed_at IS NULL OR removed_at > $__timeFrom()) AND {CLUSTERS} GROUP BY ALL
        ) LEFT JOIN (
            SELECT cluster, if(kind = 'Node', name, node) AS node,
                   bool_or(kind = 'Node' AND category = 'node') AS is_faulty,
                   bool_or(kind = 'Pod' AND gpus > 0 AND category IN ('node', 'startup', 'runtime'))
                   AS fails_pods
            FROM failures
            WHERE is_fault AND first_seen < $__timeTo() AND (ended_at IS NULL OR ended_at > $__timeFrom())
            GROUP BY ALL
        ) USING (cluster, node)
        GROUP BY provider, gpu_family, node_image, driver_version
        ORDER BY max(faulty) OVER (PARTITION BY provider, gpu_family) DESC, 1, 2, faulty DESC, 3, 4 LIMIT 100
        """,
        {
            "provider": WORD,
            "chip": CHIP,
            "image": PROSE,
            "driver": Cell(pixels=110),
            "nodes": COUNT,
            "faulty": SHARE,
            "pods failed": SHARE,
        },
    )


def _time_to_ready() -> panels.Panel:
    return tables.rows(
        "Trigger to Ready, by machine type",
        "Mean times from the trigger to registration, to Ready and to advertising GPUs, and the slowest "
        f"to Ready. {_SURVIVORS}",
        f"""
        SELECT instance_type AS machine, provider, count(*) AS nodes,
               avg(epoch(registered_at) - epoch(triggered_at)) AS registered, avg(to_ready) AS "Ready",
               avg(epoch(gpus_ready_at) - epoch(triggered_at)) AS "GPUs", max(to_ready) AS slowest
        FROM {_NEW_NODES} WHERE to_ready IS NOT NULL GROUP BY 1, 2 ORDER BY "Ready" DESC, 1 LIMIT 100
        """,
        {
            "machine": Cell(pixels=260),
            "provider": WORD,
            "nodes": COUNT,
            **dict.fromkeys(("registered", "Ready", "GPUs", "slowest"), DURATION),
        },
        even=True,
    )
