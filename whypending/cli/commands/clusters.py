"""`whypending clusters`."""

import click

from whypending import api
from whypending.cli import console, options, values


@click.group("clusters")
@options.general
def command() -> None:
    """Rename or remove a cluster in the store."""


@command.command("rename")
@click.argument("old", type=values.NAME)
@click.argument("new", type=values.NAME)
@options.db
@options.pass_settings
def rename(settings: api.Settings, old: str, new: str) -> None:
    """Give a cluster another name in the whole store.

    If NEW is the same cluster under a second name, the two are joined.
    """
    api.rename_cluster(old, new, settings=settings)
    console.say(f"Renamed {old} to {new} in {settings.db}.")


@command.command("remove")
@click.argument("name", type=values.NAME)
@options.db
@options.pass_settings
def remove(settings: api.Settings, name: str) -> None:
    """Delete all that the store holds of a cluster.

    This cannot be undone. A watcher that is still running brings the cluster back.
    """
    pods = api.remove_cluster(name, settings=settings)
    console.say(f"Removed {name} from {settings.db}, with {pods:,} pod{'' if pods == 1 else 's'}.")
