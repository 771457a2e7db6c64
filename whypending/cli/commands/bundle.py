"""`whypending bundle`."""

from contextlib import closing

import click
from msgspec.structs import replace

from whypending import api
from whypending.cli import asking, console
from whypending.model.records import Record


@click.command("bundle")
@click.option("--mask-names", is_flag=True, help="Also mask names, for sharing outside your company.")
@asking.pass_question
def command(settings: api.Settings, question: asking.Question, mask_names: bool) -> None:
    """Print redacted evidence that `explain -f` reads back.

    It reads the store. With -f it reads files instead, and with --context a live cluster.
    """
    query = replace(question.query, include_ended=True)
    if not (query.target or query.incident):
        raise click.UsageError("Name what to bundle: NAMESPACE/NAME or --incident ID.")

    def of_records(records: list[Record]) -> str:
        from whypending.bundle.bundling import bundle
        from whypending.model.catalogue import catalogue_of
        from whypending.sql.client import reader_on
        from whypending.writer.analyzer import analyze_in_memory

        with closing(analyze_in_memory(records, settings)) as connection:
            return bundle(reader_on(connection), query, mask_names, catalogue_of(settings))

    if question.is_live:
        from whypending.ingest.watching import snapshot_cluster

        console.result(asking.ask_live(question, settings, lambda each: of_records(snapshot_cluster(each))))
    elif question.files:
        console.result(_of_files(question, query, mask_names, settings))
    else:
        console.result(api.bundle(query, mask_names=mask_names, settings=settings))


def _of_files(question: asking.Question, query: "api.Query", mask_names: bool, settings: api.Settings) -> str:
    from whypending.admin.previewing import previewed
    from whypending.bundle.bundling import bundle
    from whypending.ingest.readers import Tally, read_inputs
    from whypending.model.catalogue import catalogue_of
    from whypending.sql.client import reader_on

    tally = Tally()
    chunks = read_inputs(
        list(question.files),
        cluster=question.cluster,
        provider=question.provider,
        now=question.now,
        tally=tally,
        catalogue=catalogue_of(settings),
    )
    with previewed(chunks, tally, settings, is_about_one=bool(query.target)) as connection:
        return bundle(reader_on(connection), query, mask_names, catalogue_of(settings))
