"""Incidents and changes, as tables list them and as every chart over time marks them."""

from grafana_foundation_sdk.builders import dashboard

from whypending.dashboards.building.fragments import CLUSTERS, first_and_more
from whypending.dashboards.building.panels import SOURCE, Sql

# Grafana wraps a cell at spaces but not at slashes.
SUBJECT = "replace(regexp_replace(subject, '^https://.*/', ''), '/', ' / ')"
CHANGES = f"(FROM changes WHERE $__timeFilter(changed_at) AND {CLUSTERS})"
CHANGED = "concat(kind, ' ', namespace || '/', name)"
CHANGE = """if(before IS NULL AND after IS NULL, field,
    concat(field, ': ', coalesce(before, 'none'), ' → ', coalesce(after, 'none')))"""


def marks(*, shows_changes: bool) -> list[dashboard.AnnotationQuery]:
    """The incidents and changes to mark on charts.

    Only a few are marked, and only at their start, because more would hide the data.
    """
    incident = f"concat(root_cause, ' in ', cluster, ': ', {SUBJECT}, ' (', incident_id, ')')"
    incidents = f"""
        SELECT started_at AS time, {_as_html(incident)} AS text
        FROM incidents WHERE $__timeFilter(started_at) AND {CLUSTERS} AND owner <> 'workload'
         AND root_cause NOT IN (SELECT failure_class FROM failure_classes WHERE is_ordinary)
        ORDER BY gpu_hours_waiting DESC, pods DESC, incident_id LIMIT 10
    """
    change = first_and_more(f"cluster || ': ' || min({CHANGED} || ', ' || {CHANGE})", "count(*)")
    changes = f"""
        SELECT min(changed_at) AS time, {_as_html(change)} AS text
        FROM {CHANGES} WHERE kind NOT IN ('Deployment', 'StatefulSet')
        GROUP BY cluster, kind, field, epoch_ms(changed_at) // 600000 ORDER BY 1 DESC LIMIT 20
    """
    return [
        _mark("Incidents", "#f2495c66", incidents).enable(True),
        _mark("Changes", "#8e8e8e99", changes).enable(shows_changes),
    ]


def _mark(name: str, colour: str, sql: str) -> dashboard.AnnotationQuery:
    return dashboard.AnnotationQuery().name(name).datasource(SOURCE).icon_color(colour).target(Sql(sql))


def _as_html(text: str) -> str:
    """Grafana reads an annotation's text as HTML."""
    return f"replace(replace({text}, '&', '&amp;'), '<', '&lt;')"
