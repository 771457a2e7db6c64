"""`whypending sql`."""

import sys

import click

from whypending import api
from whypending.cli import options
from whypending.model import user_files


# A query may begin with a `--` comment.
@click.command("sql", context_settings={"ignore_unknown_options": True})
@click.argument("query")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "csv", "parquet"], case_sensitive=False),
    default="table",
    show_default=True,
    help="The table format shortens long results; the others never do.",
)
@options.reading
@options.pass_settings
def command(settings: api.Settings, query: str, output_format: str) -> None:
    """Run read-only SQL on the store.

    QUERY is DuckDB's SQL, or - to read it from standard input. "SHOW TABLES" lists what there is.
    """
    from whypending.sql.client.output import write_result

    if query == "-":
        query = "".join(user_files.decode([sys.stdin.buffer.read()]))
    write_result(api.sql(query, settings=settings), output_format, sys.stdout)
