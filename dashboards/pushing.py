"""Puts the folder, data source, dashboards and alert rules into a Grafana.

Everything is found by its uid, so a push can be repeated, and one that failed half-way is mended by the next.
"""

import logging

from whypending.dashboards.alerts import alert_rules
from whypending.dashboards.connection import Grafana, RefusedError, connect
from whypending.dashboards.datasource import datasource, datasource_uid
from whypending.dashboards.documents import DATASOURCE_TYPE, FOLDER, Document, load_dashboards
from whypending.model.errors import ConfigError, GrafanaError
from whypending.model.settings import Settings

log = logging.getLogger(__name__)

_POSTGRES_TYPES = (DATASOURCE_TYPE, "postgres")
# What people set on a rule in Grafana, which a push must not undo.
_THEIR_CHOICES = ("isPaused", "notification_settings")


def push(settings: Settings) -> list[str]:
    """Returns the dashboards' addresses."""
    uid = datasource_uid(settings)
    dashboards = load_dashboards(uid)
    with connect(settings.grafana) as grafana:
        api = grafana.api
        existing = grafana.find("the data source", api.datasource.get_datasource_by_uid, uid)
        if existing and existing.get("type") not in _POSTGRES_TYPES:
            raise GrafanaError(
                f"The data source {uid} is not of type PostgreSQL. Name one with --datasource."
            )
        if not settings.grafana.datasource:
            _put_datasource(grafana, settings, existing)
        elif not existing:
            raise GrafanaError(
                f"Grafana has no data source with the uid {uid}. Copy the last part of its page's address."
            )
        if not grafana.find("the folder", api.folder.get_folder, FOLDER):
            grafana.ask("create the folder", api.folder.create_folder, FOLDER, uid=FOLDER)
        for dashboard in dashboards:
            request = {"dashboard": dashboard, "folderUid": FOLDER, "overwrite": True}
            grafana.ask(f"save the dashboard {dashboard['uid']}", api.dashboard.update_dashboard, request)
        if settings.grafana.alerts:
            for rule in alert_rules(settings, uid):
                _put_rule(grafana, rule)
        _warn_if_unreachable(grafana, uid)
        return [f"{grafana.url}/d/{dashboard['uid']}" for dashboard in dashboards]


def _put_datasource(grafana: Grafana, settings: Settings, existing: Document | None) -> None:
    sources = grafana.api.datasource
    wanted = datasource(settings, settings.sql.password, existing)
    if existing:
        grafana.ask("update the data source", sources.update_datasource_by_uid, wanted["uid"], wanted)
    elif settings.sql.password:
        grafana.ask("create the data source", sources.create_datasource, wanted)
    else:
        raise ConfigError(
            "The data source needs the SQL endpoint's password, and a generated one changes at each start.\n"
            "Set WHYPENDING_SQL_PASSWORD here and for the writer, or reuse a data source with --datasource."
        )


def _put_rule(grafana: Grafana, rule: Document) -> None:
    rules, what = grafana.api.alertingprovisioning, f"the alert rule {rule['uid']}"
    # Without provenance, a rule can still be paused and routed in Grafana.
    if existing := grafana.find(what, rules.get_alertrule, rule["uid"]):
        rule = rule | {key: existing[key] for key in _THEIR_CHOICES if existing.get(key)}
        rule["labels"] = (existing.get("labels") or {}) | rule["labels"]
        grafana.ask(f"update {what}", rules.update_alertrule, rule["uid"], rule, disable_provenance=True)
    else:
        grafana.ask(f"create {what}", rules.create_alertrule, rule, disable_provenance=True)


def _warn_if_unreachable(grafana: Grafana, uid: str) -> None:
    """Not an error, since the writer may be started later."""
    try:
        grafana.ask("test the data source", grafana.api.datasource.health, uid)
    except RefusedError as error:
        log.warning(
            "Everything is pushed, but Grafana cannot query the store: %s. "
            "Check that the writer runs, and the data source's address and password.",
            error.reason,
        )
