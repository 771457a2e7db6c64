"""`whypending dashboards`."""

import click

from whypending import api
from whypending.cli import console, options

_contents = options.together(
    options.setting(
        "--sql-address",
        "grafana.sql_address",
        metavar="HOST:PORT",
        help="The SQL endpoint as Grafana reaches it.  [default: 127.0.0.1:25432]",
    ),
    options.setting(
        "--datasource",
        "grafana.datasource",
        metavar="UID",
        help="Use this existing data source, without changing it.",
    ),
    options.setting(
        "--alerts/--no-alerts",
        "grafana.alerts",
        default=None,
        help="Include the alert rules.  [default: yes]",
    ),
)


@click.group("dashboards")
@options.general
def command() -> None:
    """Set up Grafana: data source, dashboards and alert rules."""


@command.command("push")
@options.grafana
@_contents
@options.pass_settings
def push(settings: api.Settings) -> None:
    """Send everything through Grafana's API. Safe to repeat.

    A new data source gets the password in WHYPENDING_SQL_PASSWORD.
    """
    console.say("\n".join(api.push_dashboards(settings=settings)))


@command.command("export")
@click.argument("folder", metavar="[DIR]", default="out/grafana")
@click.option("--mounted-at", metavar="PATH", help="Where Grafana will see DIR.  [default: where it is]")
@_contents
@options.pass_settings
def export(settings: api.Settings, folder: str, mounted_at: str | None) -> None:
    """Write a provisioning folder for Grafana, by default out/grafana.

    It holds no password: Grafana reads WHYPENDING_SQL_PASSWORD from its own environment.
    """
    console.say("\n".join(map(str, api.export_dashboards(folder, mounted_at=mounted_at, settings=settings))))
