"""`whypending prune`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("prune")
@click.option("--dry-run", is_flag=True, help="Only show what would be deleted.")
@click.option("--force", is_flag=True, help="Accept a retention that is shorter than the store's.")
@options.db
@options.pass_settings
def command(settings: api.Settings, dry_run: bool, force: bool) -> None:
    """Delete data past its retention; `run` and `analyze` do so too."""
    from whypending.admin import chores

    count, losses = chores.prune(settings, force=force, dry_run=dry_run)
    if dry_run:
        console.say(f"Pruning {settings.db} would delete {losses}. Nothing was changed.")
    else:
        details = f" That deleted {losses}." if count or losses.waits else ""
        console.say(f"Pruned {count:,} subjects from {settings.db}.{details}")
