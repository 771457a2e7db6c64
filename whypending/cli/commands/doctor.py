"""`whypending doctor`."""

import json

import click
import msgspec

from whypending import api
from whypending.cli import console, options
from whypending.model.text import printable


@click.command("doctor")
@options.clusters
@options.cloud
@options.kafka
@options.topic
@options.reading
@options.grafana
@click.option("--json", "as_json", is_flag=True, help="A JSON array of {subject, status, detail}.")
@options.pass_settings
def command(settings: api.Settings, as_json: bool) -> None:
    """Check clusters, RBAC, Kafka, store, Delta tables and Grafana.

    Only what is configured or named is tried. The exit status is 1 if a check fails.
    """
    checks = api.doctor(settings=settings)
    if as_json:
        console.result(json.dumps(msgspec.to_builtins(checks), indent=2))
    else:
        console.result("\n".join(printable(f"{c.status:<8} {c.subject}: {c.detail}") for c in checks))
    if failed := [check.subject for check in checks if check.status == "failed"]:
        raise api.WhypendingError(f"Mend what failed, as its line says: {', '.join(dict.fromkeys(failed))}.")
