"""`whypending mcp`."""

import click

from whypending import api
from whypending.cli import asking, options


@click.command("mcp")
@options.contexts
@options.kubeconfig
@options.reading
@options.pass_settings
def command(settings: api.Settings) -> None:
    """Serve status, explain, check and SQL to an assistant, read-only.

    It speaks the Model Context Protocol on standard input and output, and needs the extra `mcp`. It reads the
    store, or with --context a live cluster.
    """
    api.mcp(live=asking.reads_a_cluster((), None), settings=settings)
