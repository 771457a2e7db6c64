"""`whypending bundle`."""

import click

from whypending import api
from whypending.cli import console, options, values


@click.command("bundle")
@click.argument("target", metavar="[NAMESPACE/NAME]", required=False, type=values.NAME)
@click.option("--incident", type=values.NAME, metavar="ID", help="A whole incident, in place of a name.")
@click.option("--cluster", type=values.NAME, help="Only this cluster.")
@click.option("--mask-names", is_flag=True, help="Replace names too, for sharing outside your company.")
@options.reading
@options.pass_settings
def command(
    settings: api.Settings, target: str | None, incident: str | None, cluster: str | None, mask_names: bool
) -> None:
    """Print redacted evidence that `explain -f` reads back."""
    if not (target or incident):
        raise click.UsageError("Name what to bundle: NAMESPACE/NAME or --incident ID.")
    query = api.Query(target=target, cluster=cluster, incident=incident, include_ended=True)
    console.result(api.bundle(query, mask_names=mask_names, settings=settings))
