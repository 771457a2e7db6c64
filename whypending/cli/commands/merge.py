"""`whypending merge`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("merge")
@click.argument("folders", metavar="EXPORT_DIR...", nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Drop clusters that no export has any more.")
@options.db
@options.pass_settings
def command(settings: api.Settings, folders: tuple[str, ...], force: bool) -> None:
    """Join shards' exports into one read-only store.

    An earlier merged store is replaced, and a running `serve` moves on to the new one.
    """
    count = len(api.merge(folders, force=force, settings=settings))
    console.say(f"Merged {count:,} cluster{'' if count == 1 else 's'} into {settings.db}.")
