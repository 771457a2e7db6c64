"""`whypending serve`."""

import click

from whypending import api
from whypending.cli import options, signals


@click.command("serve")
@options.db
@options.listen
@options.metrics
@options.pass_service_settings
def command(settings: api.Settings) -> None:
    """Serve the store, read-only, to Grafana and psql.

    The user is whypending, and any database name will do. The password is WHYPENDING_SQL_PASSWORD, or else
    one that is generated and written to <db>.endpoint.

    With delta.url set, a new or merged store is kept current from the shards that publish there.
    """
    api.serve(signals.stop_event(uses_polars=True), settings=settings)
