"""`whypending prune`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("prune")
@options.db
@options.pass_settings
def command(settings: api.Settings) -> None:
    """Apply retention now; `run` and `analyze` do so by themselves."""
    console.say(f"Pruned {api.prune(settings=settings):,} subjects from {settings.db}.")
