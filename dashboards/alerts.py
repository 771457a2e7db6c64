"""The alert rules, as Grafana's provisioning API takes them.

Each query gives one row for each alert: its text columns become labels and its one number the value.
Labels hold nothing that changes while a problem lasts, since a new label set is a new alert.
"""

from textwrap import dedent

from whypending.dashboards.documents import AUTOSCALING, DATASOURCE_TYPE, FLEET, FOLDER, Document
from whypending.model.settings import Settings
from whypending.model.settings.grafana import GrafanaSettings
from whypending.model.targets import covers

GROUP = "whypending"

_EXPRESSIONS = "__expr__"
# Long enough to hold several attempts that are each half an hour apart.
_SCALE_UP_HOURS = 3
_WHO = "of team {{ $labels.team }} in {{ $labels.cluster }}/{{ $labels.namespace }}"
_VALUE = "{{ $values.A.Value }}"


def alert_rules(settings: Settings, datasource_uid: str) -> list[Document]:
    def rule(uid: str, title: str, severity: str, sql: str, summary: str, link: str) -> Document:
        return {
            "uid": f"whypending-{uid}",
            "title": title,
            # Required, though Grafana puts the token's own organisation in its place.
            "orgID": 1,
            "folderUID": FOLDER,
            "ruleGroup": GROUP,
            "condition": "B",
            "data": _steps(f"{_watched(settings.grafana)}\n{dedent(sql).strip()}", datasource_uid),
            "for": "2m",
            # No row means that nothing is wrong.
            "noDataState": "OK",
            "execErrState": "Error",
            "labels": {"source": "whypending", "severity": severity},
            "annotations": {"summary": summary, "link": link},
        }

    to_the_pods = _link(FLEET, "cluster", "team", "namespace")
    return [
        rule(
            "node-never-joined",
            "A node never joined",
            "critical",
            _open_waits("root_cause = 'node_never_joined'"),
            f"{_VALUE} pods {_WHO} wait for a node that was asked for and never registered.",
            to_the_pods,
        ),
        rule(
            "failed-scale-ups",
            "Scale-ups keep failing",
            "critical",
            _failed_scale_ups(settings.grafana.failed_scale_ups),
            f"{_VALUE} scale-ups of {{{{ $labels.node_group }}}} failed in {_SCALE_UP_HOURS} hours "
            f"({{{{ $labels.root_cause }}}}), and pods {_WHO} still wait.",
            _link(AUTOSCALING, "cluster"),
        ),
        rule(
            "waits-over-target",
            "Waits are over target",
            "warning",
            _open_waits(_over_target(settings)),
            f"{_VALUE} pods {_WHO} are past their target for a node ({{{{ $labels.root_cause }}}}).",
            to_the_pods,
        ),
        rule(
            "suspect-node",
            "Pods of several workloads fail on one node",
            "critical",
            """
            SELECT cluster, provider, node, 'platform' AS owner, failed_pods
            FROM suspect_nodes SEMI JOIN watched USING (cluster) WHERE in_service
            """,
            f"{_VALUE} pods of several workloads have failed on node {{{{ $labels.node }}}} in "
            "{{ $labels.cluster }}, far more than on other nodes. Cordon it, and look into it.",
            _link(AUTOSCALING, "cluster"),
        ),
        rule(
            "cluster-silent",
            "A cluster has gone silent",
            "critical",
            f"""
            SELECT cluster, provider, 'platform' AS owner, round(silent_seconds / 60, 1) AS minutes
            FROM watched WHERE silent_seconds > {settings.grafana.silent_seconds:.10g}
            """,
            f"Nothing has come from {{{{ $labels.cluster }}}} for {_VALUE} minutes. "
            "Check its watcher, the broker and the analyzer.",
            _link(FLEET, "cluster"),
        ),
    ]


def _watched(settings: GrafanaSettings) -> str:
    """SQL that keeps only clusters that are being watched.

    Pods in an imported or a retired cluster stay pending for ever, and must not alert for ever.
    """
    return dedent(f"""
        WITH watched AS (
            SELECT cluster, provider,
                   coalesce(max(ended_at) FILTER (kind = 'Pod'), max(ended_at)) AS heard_at,
                   epoch($__timeTo()::TIMESTAMPTZ) - epoch(heard_at) AS silent_seconds
            FROM coverage WHERE watched GROUP BY cluster, provider
            HAVING silent_seconds < {settings.retired_seconds:.10g}
        )""").strip()


def _over_target(settings: Settings) -> str:
    """Uses the same targets as the report, so that the two agree on which waits are late."""
    misses = [
        f"{covers(target)} AND wait_seconds > {target.within_seconds:.10g}"
        for target in settings.report.targets.values()
        if target.measure == "time_to_schedule"
    ]
    return f"({' OR '.join(misses) or 'false'})"


def _open_waits(condition: str) -> str:
    return f"""
        SELECT cluster, provider, team, namespace, coalesce(root_cause, 'none') AS root_cause,
               coalesce(its_owner, owner, 'none') AS owner, count(*) AS pods
        FROM time_to_schedule SEMI JOIN watched USING (cluster)
        LEFT JOIN (SELECT cluster, pod_uid, owner AS its_owner FROM wait_segments WHERE ended_at IS NULL)
            USING (cluster, pod_uid)
        LEFT JOIN failure_classes ON failure_class = root_cause
        WHERE outcome = 'pending' AND {condition}
        GROUP BY ALL
    """


def _failed_scale_ups(least: int) -> str:
    # The pod that triggered a scale-up may have been replaced since, so join by `wait_id` and not by pod.
    return f"""
        , failed AS (
            SELECT cluster, scale_up_id, node_group, count(*) OVER same_group AS failures,
                   max_by(failure_class, (triggered_at, scale_up_id)) OVER same_group AS failure_class
            FROM scale_ups JOIN watched USING (cluster)
            WHERE outcome = 'failed' AND triggered_at > heard_at - INTERVAL {_SCALE_UP_HOURS} HOUR
            WINDOW same_group AS (PARTITION BY cluster, node_group)
        ), pending AS MATERIALIZED (
            SELECT cluster, provider, team, namespace, wait_id, started_at AS since
            FROM time_to_schedule WHERE outcome = 'pending'
        ), their_pods AS MATERIALIZED (
            SELECT DISTINCT pending.*, pod_uid FROM wait_segments JOIN pending USING (cluster, wait_id)
            WHERE started_at >= (SELECT min(since) FROM pending)
        )
        SELECT cluster, w.provider, w.team, w.namespace, coalesce(node_group, 'unknown') AS node_group,
               coalesce(f.failure_class, 'unknown') AS root_cause, coalesce(k.owner, 'none') AS owner,
               max(failures) AS failures
        FROM failed f JOIN scale_up_pods USING (cluster, scale_up_id)
        JOIN their_pods w USING (cluster, pod_uid)
        LEFT JOIN failure_classes k ON k.failure_class = f.failure_class
        WHERE failures >= {least}
        GROUP BY ALL
    """


def _link(dashboard: str, *labels: str) -> str:
    choices = "&".join(f"var-{label}={{{{ $labels.{label} | urlquery }}}}" for label in labels)
    return f"{{{{ externalURL }}}}d/{dashboard}?from=now-6h&to=now&{choices}"


def _steps(sql: str, datasource_uid: str) -> list[Document]:
    query = {
        "datasource": {"type": DATASOURCE_TYPE, "uid": datasource_uid},
        "rawSql": sql,
        "format": "table",
        "rawQuery": True,
        "editorMode": "code",
    }
    condition = {
        "datasource": {"type": _EXPRESSIONS, "uid": _EXPRESSIONS},
        "type": "math",
        "expression": "$A >= 0",
    }
    return [
        {
            "refId": name,
            "datasourceUid": uid,
            "relativeTimeRange": {"from": 600, "to": 0},
            "model": {"refId": name, **model},
        }
        for name, uid, model in (("A", datasource_uid, query), ("B", _EXPRESSIONS, condition))
    ]
