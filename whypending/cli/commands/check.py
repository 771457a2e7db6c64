"""`whypending check`."""

from datetime import datetime

import click

from whypending import api
from whypending.cli import asking, console, options, values
from whypending.cli.running import SOMETHING_IS_WRONG


@click.command("check")
@click.argument("manifest", required=False, type=click.Path(allow_dash=True))
@click.option(
    "-f", "--file", metavar="FILE", type=click.Path(allow_dash=True), help="The manifest, as for kubectl."
)
@click.option(
    "--against",
    metavar="FILE",
    multiple=True,
    type=click.Path(allow_dash=True),
    help="Use this cluster dump, not the store; may be repeated.",
)
@click.option(
    "-n", "--namespace", type=values.NAME, help="Namespace for objects that have none.  [default: default]"
)
@click.option("--cluster", type=values.NAME, help="Only this cluster. With --against or --context, its name.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print JSON: an entry per workload and cluster, best first."
)
@options.now
@options.contexts
@options.kubeconfig
@options.reading
@options.pass_settings
def command(
    settings: api.Settings,
    manifest: str | None,
    file: str | None,
    against: tuple[str, ...],
    namespace: str | None,
    cluster: str | None,
    as_json: bool,
    now: datetime | None,
) -> int:
    """Say whether a manifest would run, where, and how soon. It creates nothing.

    The exit status is 3 if some workload could never run anywhere.

    \b
      whypending check job.yaml
      helm template CHART | whypending check - --context prod
    """
    from whypending.check import documents, manifests, text
    from whypending.explain import render_json
    from whypending.present import screens

    if (manifest and file) or not (manifest := manifest or file):
        raise click.UsageError("Give one manifest: MANIFEST, or -f FILE.")
    if manifest == "-" and "-" in against:
        raise click.UsageError("Standard input can be the manifest or the dump, and not both.")
    is_live = asking.reads_a_cluster(against, now, "--against")
    own = namespace or (asking.context_namespace(settings) if is_live else None)
    read = manifests.read(documents.of_files(manifest), own)
    only = None if against or is_live else cluster
    query = api.Query(namespace=read.workloads[0].namespace)
    question = asking.Question(query, against, is_live, cluster, None, now)
    found = asking.ask(question, settings, lambda opened: opened.check(read, only), needs_findings=False)
    drawn = (
        render_json(found)
        if as_json
        else screens.draw(text.page(found), width=console.width(), color=console.wants_color())
    )
    console.result(drawn)
    can_run = {(each.kind, each.namespace, each.name) for each in found if each.verdict != "never"}
    return SOMETHING_IS_WRONG if any((it.kind, it.namespace, it.name) not in can_run for it in found) else 0
