"""`whypending export`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("export")
@click.argument("folder", metavar="DIR|URL")
@click.option(
    "--format", "form", type=click.Choice(["parquet", "delta"]), default="parquet", show_default=True
)
@click.option(
    "--force", is_flag=True, help="Replace an earlier export, or another store's published clusters."
)
@options.db
@options.pass_settings
def command(settings: api.Settings, folder: str, form: str, force: bool) -> None:
    """Write every table as Parquet, or publish what changed as Delta Lake tables.

    Delta tables go in a folder or at an s3://, gs:// or az:// URL, which all shards share.
    """
    if not folder.strip():
        raise click.UsageError("The place is empty. Name a folder or a URL.")
    if form == "delta":
        console.say("\n".join(api.publish(folder, force=force, settings=settings)) or "Nothing has changed.")
    elif "://" in folder:
        raise click.UsageError("A Parquet export goes in a folder. For a URL, pass --format delta.")
    else:
        console.say("\n".join(map(str, api.export(folder, replace=force, settings=settings))))
