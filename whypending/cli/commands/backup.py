"""`whypending backup`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("backup")
@click.argument("file")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@click.option("--shard", metavar="N/M", help="Copy only the clusters of this shard, for its analyzer.")
@options.db
@options.pass_settings
def command(settings: api.Settings, file: str, force: bool, shard: str | None) -> None:
    """Copy the store, even while it is being written.

    The copy is a store: name it with --db, or put it in the old one's place.
    """
    if file == "-":
        raise click.UsageError("A backup cannot go to standard output. Name a file.")
    api.backup(file, replace=force, shard=shard, settings=settings)
    console.say(f"Backed up {f'shard {shard} of ' if shard else ''}{settings.db} to {file}.")
