"""`whypending status`."""

from datetime import datetime, timedelta
from time import sleep
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from whypending import api
from whypending.cli import asking, console
from whypending.model.errors import ClusterError, StoreError

if TYPE_CHECKING:
    from whypending.status import Status

_STORE_SECONDS, _LIVE_SECONDS = 5, 30


@click.command("status")
@asking.narrowing
@click.option("--watch", is_flag=True, help="Refresh every few seconds, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
@asking.pass_question
def command(
    settings: api.Settings,
    question: asking.Question,
    team: str | None,
    pool: str | None,
    since: datetime | timedelta | None,
    watch: bool,
    as_json: bool,
) -> None:
    """Show the fleet on one screen, or the state of one workload.

    What is broken comes first, then what waits, what owners must fix, what has recovered since --since
    (by default 2h), and each pool's GPUs. It reads the store. With -f it reads files instead,
    and with --context a live cluster.
    """
    from whypending.explain import render_json
    from whypending.status.text import screen

    if watch and question.files:
        raise click.UsageError("--watch needs a store or --context. Files do not change.")
    if question.query.incident:
        raise click.UsageError(
            "For one incident, use `whypending explain --incident` or `report --incident`."
        )
    query = replace(question.query, team=team, pool=pool, since=since)

    def look() -> str:
        found: Status = asking.ask(question, settings, lambda opened: opened.status(query))
        return (
            render_json(found)
            if as_json
            else screen(found, width=console.width(), color=console.wants_color())
        )

    console.result(look() if not watch else console.afresh(look()))
    while watch:
        sleep(_LIVE_SECONDS if question.is_live else _STORE_SECONDS)
        try:
            console.result(console.afresh(look()))
        except (ClusterError, StoreError) as error:
            # Clear the screen, so that the last status is not mistaken for the current one.
            console.result(console.afresh(""))
            console.error(f"{error}\nTrying again.")
