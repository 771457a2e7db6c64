"""`whypending analyze`."""

import click

from whypending import api
from whypending.cli import options, signals


@click.command("analyze")
@options.kafka
@options.topic
@click.option("--until-idle", is_flag=True, help="Exit once the whole topic has been read and analysed.")
@options.db
@options.join_deadline
@options.listen
@options.metrics
@options.pass_service_settings
def command(settings: api.Settings, until_idle: bool) -> None:
    """Read Kafka into the store, and serve it."""
    options.require_kafka(settings)
    api.analyze(signals.stop_event(uses_polars=True), until_idle=until_idle, settings=settings)
