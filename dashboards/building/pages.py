"""What every dashboard has: its variables, and links that keep them and the time range."""

import json
from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as models

from whypending.dashboards.building.fragments import chosen, tidy
from whypending.dashboards.building.panels import SOURCE, Panel
from whypending.dashboards.building.tables import FULL_CLUSTER
from whypending.dashboards.documents import ALL, DATASOURCE_TYPE, DATASOURCE_UID, Document

_TAG = "whypending"
_SHARED = ("datasource", "provider", "cluster", "team", "namespace", "gpu_only")


def page(
    uid: str,
    title: str,
    description: str,
    panels: Sequence[Panel],
    *,
    variables: Sequence[Builder[models.VariableModel]] = (),
    since: str = "now-7d",
    refresh: str = "5m",
    marks: Sequence[dashboard.AnnotationQuery] = (),
) -> Document:
    others = dashboard.DashboardLink("whypending").type(models.DashboardLinkType.DASHBOARDS).tags([_TAG])
    built = (
        dashboard.Dashboard(title)
        .uid(uid)
        .description(description)
        .tags([_TAG])
        .time(since, "now")
        .refresh(refresh)
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True).keep_time(True))
        .variables([*_shared_variables(), *variables])
    )
    for mark in marks:
        built.annotation(mark)
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    document: Document = json.loads(JSONEncoder().encode(built.build()))
    # The SDK always sets this, and it would hide the links in a menu.
    del document["links"][0]["placement"]
    return document


def link(uid: str, **columns: str) -> str:
    """From a table's row to a dashboard, setting these variables from these columns and keeping the rest."""
    if "cluster" in columns:
        columns["cluster"] = FULL_CLUSTER
    kept = [f"${{{name}:queryparam}}" for name in _SHARED if name not in columns]
    given = [f"var-{name}=${{__data.fields.{column}:percentencode}}" for name, column in columns.items()]
    return f"/d/{uid}?" + "&".join(["${__url_time_range}", *kept, *given])


def choice(name: str, label: str, description: str, values: Sequence[str]) -> dashboard.CustomVariable:
    """The first value is the default."""
    options = [models.VariableOption(value == values[0], value, value) for value in values]
    return (
        dashboard.CustomVariable(name)
        .label(label)
        .description(description)
        .values(",".join(values))
        .options(options)
        .current(options[0])
        .allow_custom_value(False)
    )


def _shared_variables() -> list[Builder[models.VariableModel]]:
    source = (
        dashboard.DatasourceVariable("datasource")
        .label("Data source")
        .type(DATASOURCE_TYPE)
        .current(models.VariableOption(text=DATASOURCE_UID, value=DATASOURCE_UID))
    )
    return [
        source,
        _any_of("provider", "SELECT DISTINCT provider FROM clusters ORDER BY 1"),
        _any_of("cluster", f"SELECT cluster FROM clusters WHERE {chosen('provider')} ORDER BY 1"),
        _any_of("team", _ever_seen("team", "true")),
        _any_of("namespace", _ever_seen("namespace", chosen("team"))),
        choice("gpu_only", "GPU only", "Slices of GPUs count only in times to schedule.", ["no", "yes"]),
    ]


def _ever_seen(column: str, condition: str) -> str:
    """SQL for a variable's options: every value on record, whatever the time range or cluster.

    Grafana resets the user's choice if it disappears from the options.
    """
    # A job that never left its queue has no pods, so it appears only in `findings`.
    return f"""
        SELECT {column} FROM pod_waits WHERE excluded_reason IS NULL AND {condition} GROUP BY 1
        UNION SELECT {column} FROM findings WHERE kind <> 'Pod' AND {condition} GROUP BY 1
        EXCEPT SELECT NULL ORDER BY 1
    """


def _any_of(name: str, sql: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(tidy(sql))
        .refresh(models.VariableRefresh.ON_DASHBOARD_LOAD)
        .multi(True)
        .include_all(True)
        .all_value(ALL)
        .current(models.VariableOption(text=["All"], value=["$__all"]))
    )
