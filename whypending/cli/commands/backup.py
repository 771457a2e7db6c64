"""`whypending backup`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("backup")
@click.argument("file")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@options.db
@options.pass_settings
def command(settings: api.Settings, file: str, force: bool) -> None:
    """Copy the store, even while it is being written.

    The copy is a store: name it with --db, or put it in the old one's place.
    """
    if file == "-":
        raise click.UsageError("A backup cannot go to standard output. Name a file.")
    api.backup(file, replace=force, settings=settings)
    console.say(f"Backed up {settings.db} to {file}.")
