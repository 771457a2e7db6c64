"""`whypending merge`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("merge")
@click.argument("folders", metavar="DIR|URL...", nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Drop the clusters of shards that are not named.")
@options.db
@options.pass_settings
def command(settings: api.Settings, folders: tuple[str, ...], force: bool) -> None:
    """Join shards' exports or Delta tables into one read-only store.

    Only what changed is read from Delta tables. A running `serve` goes on answering.
    """
    count = len(api.merge(folders, force=force, settings=settings))
    console.say(f"Merged {count:,} cluster{'' if count == 1 else 's'} into {settings.db}.")
