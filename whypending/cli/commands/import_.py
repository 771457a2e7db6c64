"""`whypending import`."""

from datetime import datetime

import click

from whypending import api
from whypending.cli import console, options, values


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--cluster", type=values.NAME, help="The cluster that the files are from.")
@click.option("--provider", type=values.PROVIDER, help="Override the detected provider.")
@options.now
@options.db
@options.kafka
@options.topic
@options.join_deadline
@options.pass_settings
def command(
    settings: api.Settings,
    files: tuple[str, ...],
    cluster: str | None,
    provider: str | None,
    now: datetime | None,
) -> None:
    """Read files, folders, archives or - into the store.

    The format is detected. With --kafka the records go to the topic instead, for `analyze` to read.
    """
    # Only the --kafka flag sends an import to Kafka. A broker in the settings is for `watch` and `analyze`.
    to_kafka = "kafka.brokers" in options.given()
    with console.progress() as progress:
        tally = api.import_files(
            files,
            cluster=cluster,
            provider=provider,
            now=now,
            to_kafka=to_kafka,
            progress=progress,
            settings=settings,
        )
    place = f"Sent to the topic {settings.kafka.topic}" if to_kafka else f"Imported into {settings.db}"
    console.say(f"{place}. {tally.summary()}")
