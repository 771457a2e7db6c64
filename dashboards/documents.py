"""Loads the generated dashboards, and holds the uids of everything that we create in Grafana."""

import json
from importlib import resources
from typing import Any

Document = dict[str, Any]

FOLDER = "whypending"
DATASOURCE_UID = "whypending"
DATASOURCE_TYPE = "grafana-postgresql-datasource"
# Grafana puts a custom "All" value into SQL without quoting it, so the quotes are part of the value.
ALL = "'*'"

FLEET = "whypending-fleet"
TIME_TO_SCHEDULE = "whypending-time-to-schedule"
FAILURE_CLASSES = "whypending-failure-classes"
AUTOSCALING = "whypending-autoscaling"
WORKLOAD = "whypending-workload"
UIDS = (FLEET, TIME_TO_SCHEDULE, FAILURE_CLASSES, AUTOSCALING, WORKLOAD)


def load_dashboards(datasource_uid: str = DATASOURCE_UID) -> list[Document]:
    """Every dashboard, set to open on this data source."""
    folder = resources.files("whypending.dashboards") / "generated"
    dashboards = [json.loads((folder / f"{uid}.json").read_text("utf-8")) for uid in UIDS]
    for dashboard in dashboards:
        for variable in dashboard["templating"]["list"]:
            if variable["type"] == "datasource":
                variable["current"] = {"text": datasource_uid, "value": datasource_uid}
    return dashboards


def to_text(document: Document) -> str:
    return json.dumps(document, indent=2, sort_keys=True) + "\n"
