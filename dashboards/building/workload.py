"""One pod or workload: what happened to it, why, and what to do. Its whole history is shown."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models

from whypending.dashboards.building import panels, tables
from whypending.dashboards.building.fragments import CAUSE, NODE_GROUP, chosen, first_and_more
from whypending.dashboards.building.pages import link, page
from whypending.dashboards.building.shared_panels import longest_waits
from whypending.dashboards.building.tables import (
    CLASS,
    CLUSTER,
    COUNT,
    DURATION,
    EXACT_TIME,
    HIDDEN,
    NAME,
    PROSE,
    TIME,
    WORD,
    Cell,
)
from whypending.dashboards.documents import WORKLOAD, Document

_NAME = "trim(${name:sqlstring})"
_IS_THE_POD = f"pod_hash = name_hash({_NAME}) AND pod = {_NAME}"
_PLACE = chosen("provider", "cluster", "namespace")
# `earliest` and `latest` only keep DuckDB from scanning all history. They are open-ended where the pod may
# have replaced an earlier one, or been replaced itself.
_ITS_SEGMENTS = f"""(
    WITH waits AS MATERIALIZED (
        SELECT wait_id,
               coalesce(CASE WHEN attempt = 1 THEN created_at - INTERVAL 1 DAY END, '-infinity') AS earliest,
               coalesce(CASE WHEN outcome = 'scheduled' THEN coalesce(ready_at, ended_at) END, 'infinity')
                   + INTERVAL 1 DAY AS latest
        FROM pod_waits WHERE {_IS_THE_POD} AND {_PLACE} GROUP BY ALL
    )
    FROM wait_segments WHERE workload = {_NAME} AND {_PLACE}
    UNION ALL FROM wait_segments s
    SEMI JOIN waits w ON s.wait_id = w.wait_id AND started_at BETWEEN earliest AND latest
    WHERE workload IS DISTINCT FROM {_NAME} AND {_PLACE}
)"""
_CAUSES = f"""(
    SELECT cluster, namespace, root_cause AS cause, state, confidence, owner, advice, count(*) AS objects,
           max_by(message, (since, name)) AS message, max({NODE_GROUP}) AS node_group,
           max(namespace || '/' || name) AS target, max(since) AS latest
    FROM findings WHERE (name = {_NAME} OR workload = {_NAME}) AND {_PLACE} GROUP BY ALL
)"""
_LONGEST_EVIDENCE = 280


def build() -> Document:
    name = (
        dashboard.TextBoxVariable("name")
        .label("Pod or workload")
        .description("The exact name, without its namespace.")
        .default_value("")
        .current(models.VariableOption(text="", value=""))
    )
    return page(
        WORKLOAD,
        "Pod or workload",
        "The timeline, chain and fix for one name, over its whole history.",
        [_cause(), _fix(), _timeline(), _chain(), _pods(), _admissions(), longest_waits()],
        variables=[name],
        since="now-24h",
        refresh="1m",
    )


def _its_pods(columns: str) -> str:
    """SQL for the workload's pods. It avoids OR, with which DuckDB would read these columns of every pod."""
    return f"""(
        SELECT pod_uid, {columns} FROM pod_waits WHERE workload = {_NAME} AND {_PLACE} GROUP BY ALL
        UNION SELECT pod_uid, {columns} FROM pod_waits WHERE {_IS_THE_POD} AND {_PLACE} GROUP BY ALL
    )"""


def _breakable(reason: str) -> str:
    """A long reason in Kubernetes' style gets spaces, at which a line can break."""
    return rf"if(length({reason}) > 20, regexp_replace({reason}, '([a-z])([A-Z])', '\1 \2', 'g'), {reason})"


def _cause() -> panels.Panel:
    return tables.rows(
        "Cause",
        "One row for each cause, open ones first. An inferred cause follows from a join or a deadline, and "
        "no message states it. The chain has each message in full.",
        f"""
        SELECT cause, state, confidence, owner, objects,
               if(length(words) > {_LONGEST_EVIDENCE}, left(words, {_LONGEST_EVIDENCE}) || '…', words)
               AS evidence
        FROM (
            SELECT *, coalesce(message, concat_ws(': ', node_group, description)) AS words
            FROM {_CAUSES}
            LEFT JOIN (SELECT failure_class AS cause, description FROM failure_classes) USING (cause)
        ) ORDER BY state DESC, latest DESC, 1 LIMIT 50
        """,
        {
            "cause": CLASS,
            "state": Cell(pixels=62, colours={"open": "red"}),
            "confidence": WORD,
            "owner": WORD,
            "objects": COUNT,
            "evidence": PROSE,
        },
        empty="No finding has this name. Enter one above, or pick one from the last table",
        height=6,
    )


def _fix() -> panels.Panel:
    # Only names that are safe in a shell go into the command.
    return tables.rows(
        "What to do",
        "The advice is the class's. The command gives this case's own checks and fix.",
        f"""
        SELECT cause, advice, CASE WHEN regexp_full_match(target, '[a-z0-9][a-z0-9./-]*')
                                   THEN 'whypending explain --all ' || target END AS command
        FROM {_CAUSES}
        QUALIFY row_number() OVER (PARTITION BY namespace, cause ORDER BY state DESC, latest DESC) = 1
        ORDER BY state DESC, latest DESC, 1 LIMIT 50
        """,
        {"cause": CLASS, "advice": PROSE, "command": PROSE},
        height=5,
    )


def _timeline() -> panels.Panel:
    lengths = ", ".join(
        f"CASE WHEN phase = '{phase}' THEN (epoch(until) - epoch(began)) / 60 ELSE 0 END AS {phase}"
        for phase in panels.PHASES
    )
    panel = panels.bars(
        "Timeline, in minutes",
        "The latest 12 stretches of waiting, each with one cause, along the time since the first began. "
        "Pods that began the same stretch in the same minute share a bar. Times are UTC.",
        panels.AMOUNT,
        f"""
        WITH stretches AS (
            SELECT phase, {CAUSE} AS cause, epoch_ms(started_at) // 60000 AS minute,
                   min(started_at) AS began, to_timestamp(max(epoch(started_at) + seconds)) AS until,
                   count(DISTINCT pod_uid) AS pods, bool_or(ended_at IS NULL) AS is_open
            FROM {_ITS_SEGMENTS} GROUP BY ALL ORDER BY began DESC, cause LIMIT 12
        )
        SELECT concat(strftime(began, '%b %d %H:%M:%S '), cause,
                      CASE WHEN pods > 1 THEN concat(', ', pods, ' pods') END,
                      CASE WHEN is_open THEN ', open' END) AS stretch,
               (epoch(began) - epoch(min(began) OVER ())) / 60 AS before, {lengths}
        FROM stretches ORDER BY began, cause
        """,
        panels.PHASES,
        width=24,
        height=8,
    )
    return panels.with_spacer(panel, "before").no_value("No wait is on record")


def _chain() -> panels.Panel:
    return tables.rows(
        "Chain",
        "The latest 200 steps, oldest first: the pods' own, their events, the scale-ups that they waited "
        "for, and those scale-ups' nodes. Objects that did the same thing share a row.",
        f"""
        WITH pods AS MATERIALIZED {_its_pods("cluster, pod, created_at, scheduled_at, ready_at, ended_at")},
        ties AS MATERIALIZED (
            SELECT DISTINCT cluster, scale_up_id FROM scale_up_pods SEMI JOIN pods USING (cluster, pod_uid)
        ), steps ("at", kind, name, step, detail) AS (
            SELECT unnest([created_at, scheduled_at, ready_at, ended_at]), 'Pod', pod,
                   unnest(['Created', 'Bound', 'Ready', 'Ended']), NULL
            FROM pods
            UNION ALL SELECT first_seen, kind, name, {_breakable("reason")}, message FROM events
            WHERE name IN (SELECT pod FROM pods UNION ALL SELECT {_NAME}) AND {_PLACE}
              AND reason NOT IN ('Scheduled', 'Pulling', 'Pulled', 'Created', 'Started', 'SuccessfulCreate')
            UNION ALL SELECT unnest([triggered_at, ended_at]), 'Scale-up', {NODE_GROUP},
                   unnest(['Triggered', upper(outcome[1]) || outcome[2:]]),
                   unnest([concat('Nodes asked for: ', coalesce(requested_nodes::VARCHAR, 'not on record')),
                           concat_ws(': ', failure_class || ' (' || confidence || ')', message)])
            FROM scale_ups JOIN ties USING (cluster, scale_up_id)
            UNION ALL SELECT unnest([registered_at, ready_at, gpus_ready_at]), 'Node', node,
                   unnest(['Registered', 'Ready', 'GPUs advertised']), NULL
            FROM scale_up_nodes JOIN ties USING (cluster, scale_up_id)
        )
        FROM (
            SELECT min("at") AS "at", kind, {first_and_more("min(name)", "count(DISTINCT name)")} AS object,
                   step, detail
            FROM steps WHERE "at" IS NOT NULL
            GROUP BY epoch_ms(steps."at") // 60000, kind, step, detail ORDER BY 1 DESC LIMIT 200
        ) ORDER BY "at", step <> 'Created', kind, step
        """,
        {
            "at": EXACT_TIME,
            "kind": Cell(pixels=105),
            "object": Cell(pixels=230, wraps=True),
            "step": Cell(pixels=170, wraps=True),
            "detail": PROSE,
        },
        height=12,
    )


def _pods() -> panels.Panel:
    shown = "pod, cluster, namespace, created_at, outcome, root_cause, wait_seconds, startup_seconds, node"
    return tables.rows(
        "Pods",
        "The newest 200, each with its own wait for a node and its time from binding to readiness.",
        f"""
        SELECT pod, cluster, namespace, created_at AS created, outcome, root_cause AS cause,
               wait_seconds AS waited, startup_seconds AS "start-up", node
        FROM {_its_pods(shown)} ORDER BY created_at DESC, pod LIMIT 200
        """,
        {
            "pod": NAME.to(link(WORKLOAD, cluster="cluster", namespace="namespace", name="pod")),
            "cluster": CLUSTER,
            "namespace": HIDDEN,
            "created": TIME,
            "outcome": WORD,
            "cause": CLASS,
            "waited": DURATION,
            "start-up": DURATION,
            "node": NAME,
        },
    )


def _admissions() -> panels.Panel:
    return tables.rows(
        "Admission attempts",
        "For a job: the time in its queue, until its last pod was placed, and until that pod was ready.",
        f"""
        SELECT attempt, outcome, queue, submitted_at AS submitted, queue_seconds AS queued,
               provisioning_seconds AS placing, startup_seconds AS "start-up",
               root_cause AS cause, {_breakable("eviction_reason")} AS eviction
        FROM workload_waits WHERE workload = {_NAME} AND {_PLACE} ORDER BY submitted_at DESC LIMIT 50
        """,
        {
            "attempt": COUNT,
            "outcome": WORD,
            "queue": NAME,
            "submitted": TIME,
            **dict.fromkeys(("queued", "placing", "start-up"), DURATION),
            "cause": CLASS,
            "eviction": NAME,
        },
        height=6,
    )
