"""`whypending rebuild`."""

import click

from whypending import api
from whypending.cli import console, options


@click.command("rebuild")
@options.db
@options.join_deadline
@options.pass_settings
def command(settings: api.Settings) -> None:
    """Recompute the tables with the current rules and settings.

    History whose raw records have been pruned stays as it is.
    """
    from whypending.writer import stores

    if "analysis.join_deadline_seconds" in options.given() and stores.is_held(settings.db):
        raise api.WhypendingError(
            f"A writer holds {settings.db}, and would rebuild by its own deadline.\n"
            "Restart it with --join-deadline, then run `rebuild` without."
        )
    with console.progress() as progress:
        api.rebuild(progress=progress, settings=settings)
    console.say(f"Rebuilt {settings.db}.")
