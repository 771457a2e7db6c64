"""`whypending export`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("export")
@click.argument("folder", metavar="DIR")
@click.option("--force", is_flag=True, help="Replace an earlier export in DIR.")
@options.db
@options.pass_settings
def command(settings: api.Settings, folder: str, force: bool) -> None:
    """Write every table as Parquet, from one snapshot."""
    console.say("\n".join(map(str, api.export(folder, replace=force, settings=settings))))
