"""What is wrong now. The first screen answers what `status` answers."""

from whypending.dashboards.building import panels, tables
from whypending.dashboards.building.annotations import CHANGE, CHANGED, CHANGES, SUBJECT, marks
from whypending.dashboards.building.fragments import CAUSE, CLUSTERS, OPEN_SEGMENTS, START, first_and_more
from whypending.dashboards.building.pages import link, page
from whypending.dashboards.building.present import (
    AGES,
    IS_CURRENT,
    NODES_OUT,
    PROBLEMS,
    STALE_SECONDS,
    if_known,
)
from whypending.dashboards.building.series import pieces, totals
from whypending.dashboards.building.shared_panels import TO_WORKLOAD
from whypending.dashboards.building.tables import (
    AMOUNT,
    CLASS,
    CLUSTER,
    COUNT,
    DURATION,
    HIDDEN,
    NAME,
    PROSE,
    TIME,
    WORD,
    Cell,
)
from whypending.dashboards.documents import AUTOSCALING, FAILURE_CLASSES, FLEET, Document

_NOW = "As of each cluster's latest data, whatever the time range."
# In the order in which they are listed.
_STATES = {"no data": "purple", "broken": "red", "waiting": "blue", "owner": "orange"}
_MEANINGS = {
    "broken": "Faults that the platform team or the cloud must mend.",
    "waiting": "Work that will start when other work ends or a node comes.",
    "owner": "Work that will not run until its owner changes it.",
}
_MOST_CAUSES = 6


def build() -> Document:
    return page(
        FLEET,
        "Fleet",
        "What is broken, what is waiting and why, on every provider.",
        [*_headlines(), _problems(), _pools(), _waiting(), _gpus(), _freshness(), _incidents(), _changes()],
        since="now-24h",
        refresh="1m",
        marks=marks(shows_changes=True),
    )


def _headlines() -> list[panels.Panel]:
    def count(title: str, description: str, value: str, source: str, *, of_nodes: bool) -> panels.Stat:
        sql = f"SELECT {if_known(value, needs_nodes=of_nodes)} AS total FROM {source}"
        doubt = "It shows no zero while a cluster is out of sight."
        return panels.number(title, f"{description} {_NOW} {doubt}", panels.COUNT, sql).no_value("no data")

    def problems(title: str, state: str) -> panels.Panel:
        description = f"{_MEANINGS[state]} Each cause counts once in each cluster."
        source = f"{PROBLEMS} WHERE state = '{state}'"
        panel = count(title, description, "count(*)", source, of_nodes=state == "broken")
        return panels.warning(panel, _STATES[state])

    wanted = count(
        "GPUs waited for",
        "Whole GPUs asked for by pods that are not yet bound, and by jobs without pods.",
        "sum(gpus)",
        f"{OPEN_SEGMENTS} WHERE phase <> 'startup' AND {IS_CURRENT}",
        of_nodes=False,
    )
    out = count("GPUs out", "GPUs on nodes that are out of service.", "sum(gpus)", NODES_OUT, of_nodes=True)
    age = panels.number(
        "Oldest data",
        "The age of the stalest cluster's data. Nothing later is known of it.",
        panels.SECONDS,
        f"SELECT if(count(age) = count(*), max(age), NULL) AS age FROM {AGES}",
    )
    return [
        problems("Broken", "broken"),
        problems("Waiting", "waiting"),
        problems("For owners", "owner"),
        wanted,
        panels.warning(out, _STATES["broken"]),
        panels.warning(age, _STATES["no data"], STALE_SECONDS),
    ]


def _problems() -> panels.Panel:
    meanings = " ".join(f"{state.capitalize()}: {words}" for state, words in _MEANINGS.items())
    return tables.rows(
        "Problems now",
        f"One row for each cause in each cluster, with the largest workload that it holds up. {meanings} "
        f"Lost capacity is shown to every team. {_NOW}",
        f"""
        SELECT state, cause, cluster, place AS "where",
               {first_and_more("namespace || '/' || workload", "workloads")} AS "holds up",
               coalesce(age, epoch(clock) - epoch(since)) AS "for",
               nullif(gpus, 0) AS "GPUs", nullif(gpus_out, 0) AS "GPUs out", namespace, workload
        FROM (
            FROM {PROBLEMS} JOIN clusters USING (cluster)
            UNION ALL BY NAME
            SELECT max_by(cluster, (age, cluster)) AS cluster, 'no data' AS state,
                   CASE WHEN age IS NULL THEN 'clock in the future' WHEN is_stale THEN 'nothing new has come'
                        ELSE 'no nodes on record' END AS cause,
                   max(age) FILTER (is_stale) AS age,
                   CASE WHEN count(*) > 1 THEN concat('and ', count(*) - 1, ' more') END AS place
            FROM {AGES} WHERE is_stale OR NOT has_nodes GROUP BY cause
        )
        ORDER BY list_position({list(_STATES)}, state), coalesce(gpus, 0) + coalesce(gpus_out, 0) DESC,
                 workloads DESC, cluster, cause
        LIMIT 200
        """,
        {
            "state": Cell(pixels=72, colours=_STATES),
            "cause": CLASS,
            "cluster": CLUSTER.to(link(FLEET, cluster="cluster")),
            "where": NAME,
            "holds up": NAME.to(TO_WORKLOAD),
            "for": DURATION,
            "GPUs": COUNT,
            "GPUs out": COUNT,
            "namespace": HIDDEN,
            "workload": HIDDEN,
        },
        empty="No problem is on record",
        height=9,
    )


def _pools() -> panels.Panel:
    return tables.rows(
        "GPU pools",
        "Each pool at its cluster's latest sample, which is up to five minutes old; those in trouble first. "
        "A fragmented pool has enough free GPUs for a waiting pod, and not on one node. Out means starting, "
        "cordoned, lost or broken. GPUs that no present node could give are under '(no node yet)'.",
        f"""
        SELECT coalesce(node_pool, if(installed > 0, '(no pool)', '(no node yet)')) AS pool, cluster,
               gpu_family AS chip, CASE WHEN installed > 0 THEN state END AS state,
               installed AS "GPUs", requested AS used,
               allocatable - requested AS free, largest_free_on_node AS "on one node", unavailable AS out,
               pending AS wanted
        FROM gpu_capacity JOIN clusters USING (cluster, provider)
        WHERE sampled_at > to_timestamp(epoch(clock) - 600) AND {CLUSTERS} AND {IS_CURRENT}
        QUALIFY sampled_at = max(sampled_at) OVER (PARTITION BY cluster)
        ORDER BY broken DESC, pending DESC, installed DESC, 2, 1 LIMIT 200
        """,
        {
            "pool": NAME,
            "cluster": CLUSTER.to(link(AUTOSCALING, cluster="cluster")),
            "chip": tables.CHIP,
            "state": Cell(pixels=95, colours={"broken": "red", "unavailable": "red", "fragmented": "orange"}),
            **dict.fromkeys(("GPUs", "used", "free", "on one node", "out", "wanted"), COUNT),
        },
    )


def _waiting() -> panels.Panel:
    return tables.rows(
        "Work that waits",
        f"The 200 workloads that have been held longest by their present cause. {_NOW}",
        f"""
        SELECT coalesce(workload, pod) AS workload, cluster, namespace, team, {CAUSE} AS cause, phase,
               max(seconds) AS "for", count(pod_uid) AS pods, sum(gpus) AS "GPUs"
        FROM {OPEN_SEGMENTS}
        LEFT JOIN (
            SELECT cluster, pod_uid, pod FROM pod_waits
            WHERE workload IS NULL AND ended_at IS NULL GROUP BY ALL
        ) USING (cluster, pod_uid)
        WHERE {IS_CURRENT} GROUP BY ALL ORDER BY "for" DESC, 1 LIMIT 200
        """,
        {
            "workload": NAME.to(TO_WORKLOAD),
            "cluster": CLUSTER,
            "namespace": NAME,
            "team": NAME,
            "cause": CLASS,
            "phase": WORD,
            "for": DURATION,
            "pods": COUNT,
            "GPUs": COUNT,
        },
    )


def _gpus() -> panels.Panel:
    points = f"""
        SELECT bucket, {CAUSE} AS metric,
               sum(gpus * hours) * 3.6e6 / (bucket + $__interval_ms - greatest(bucket, {START})) AS value
        FROM {pieces("gpus > 0 AND phase <> 'startup'")} GROUP BY bucket, metric
    """
    return panels.columns(
        "GPUs waited for, by cause",
        "The mean number that unbound pods and queued jobs asked for in each interval.",
        panels.COUNT,
        totals(points, top=_MOST_CAUSES),
        panels.CLASSES,
        width=15,
    )


def _freshness() -> panels.Panel:
    return tables.rows(
        "Age of the data",
        "How long ago each cluster's pods were last seen. Imported files do not move on.",
        f"SELECT cluster, if(watched, 'watcher', 'files') AS source, age FROM {AGES} "
        "ORDER BY age DESC NULLS FIRST, cluster",
        {"cluster": NAME.to(link(FLEET, cluster="cluster")), "source": WORD, "age": DURATION},
        width=9,
        height=9,
    )


def _incidents() -> panels.Panel:
    return tables.rows(
        "Incidents",
        "One row for each shared cause in the time range, open ones first. An incident has ended once 30 "
        "quiet minutes have passed. `whypending report --incident ID` writes its post-mortem. "
        "Only the provider and the cluster narrow this table.",
        f"""
        SELECT root_cause AS cause, cluster, {SUBJECT} AS subject, started_at AS began, ended_at AS ended,
               pods, round(gpu_hours_waiting, 1) AS "GPU-hours", incident_id AS id
        FROM incidents
        WHERE started_at < $__timeTo() AND (ended_at IS NULL OR ended_at > $__timeFrom()) AND {CLUSTERS}
        ORDER BY ended_at IS NOT NULL, gpu_hours_waiting DESC, started_at LIMIT 100
        """,
        {
            "cause": CLASS.to(link(FAILURE_CLASSES, cluster="cluster")),
            "cluster": CLUSTER,
            "subject": NAME,
            "began": TIME,
            "ended": TIME,
            "pods": COUNT,
            "GPU-hours": AMOUNT,
            "id": Cell(pixels=160),
        },
    )


def _changes() -> panels.Panel:
    return tables.rows(
        "Changes",
        "The latest 100 that people and controllers made in the time range. One that comes just before a "
        "problem is a suspect, and no more. Only the provider and the cluster narrow this table.",
        f"""
        SELECT changed_at AS "at", cluster, {CHANGED} AS object, {CHANGE} AS change, changed_by AS "by"
        FROM {CHANGES} ORDER BY changed_at DESC, object, change LIMIT 100
        """,
        {
            "at": TIME,
            "cluster": CLUSTER,
            "object": PROSE,
            "change": PROSE,
            "by": Cell(pixels=150, wraps=True),
        },
        height=7,
    )
