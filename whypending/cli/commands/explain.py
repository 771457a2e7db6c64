"""`whypending explain`."""

import logging
from datetime import datetime

import click
from msgspec.structs import replace

from whypending import api
from whypending.cli import console, options, values

log = logging.getLogger(__name__)


@click.command("explain")
@click.argument("target", metavar="[NAMESPACE/NAME]", required=False, type=values.NAME)
@click.option(
    "-f", "--file", "files", metavar="FILE", multiple=True, help="Read this alone; - is standard input."
)
@options.contexts
@options.kubeconfig
@options.now
@click.option("--cluster", type=values.NAME, help="Only this cluster. With -f or --context, its name.")
@click.option("--node", type=values.NAME, help="Only this node and its pods.")
@click.option("--incident", type=values.NAME, metavar="ID", help="Only this incident.")
@click.option(
    "--provider", type=values.PROVIDER, help="With -f or --context, override the detected provider."
)
@click.option("--all", "include_ended", is_flag=True, help="Ended problems too.")
@click.option("--json", "as_json", is_flag=True, help="One finding for each subject, as a JSON array.")
@options.join_deadline
@options.reading
@options.pass_settings
def command(
    settings: api.Settings,
    target: str | None,
    files: tuple[str, ...],
    now: datetime | None,
    cluster: str | None,
    node: str | None,
    incident: str | None,
    provider: str | None,
    include_ended: bool,
    as_json: bool,
) -> None:
    """Say why pods wait, with a check and a fix.

    It reads the store, or with -f or --context that input alone:

    \b
      kubectl describe pod NAME | whypending explain -f -
      whypending explain --context prod ml/trainer-0
    """
    from whypending.explain import render_json, render_text

    live = _reads_a_cluster(files, now)
    query = api.Query(
        target=target,
        cluster=None if files or live else cluster,
        node=node,
        incident=incident,
        # A name that was asked for deserves an answer, even if its trouble is over.
        include_ended=include_ended or bool(target),
    )
    if files:
        findings = api.explain_files(
            files, query, cluster=cluster, provider=provider, now=now, settings=settings
        )
    elif live:
        watch = settings.watch
        watch = replace(watch, cluster=cluster or watch.cluster, provider=provider or watch.provider)
        findings = api.explain_cluster(query, settings=replace(settings, watch=watch))
    else:
        findings = api.explain(query, settings=settings)
    if target and not (files or include_ended or incident):
        findings = _open_if_any(findings, target, as_json)
    if as_json:
        console.result(render_json(findings))
    elif findings:
        console.result(render_text(findings, console.wants_color()))
    else:
        console.say(_all_clear(target, bool(files), query.include_ended))


def _reads_a_cluster(files: tuple[str, ...], now: datetime | None) -> bool:
    flags = options.given()
    live = "watch.contexts" in flags or "watch.kubeconfig" in flags
    if files and live:
        raise click.UsageError("-f reads files alone, and --context a cluster alone. Pass one of them.")
    if now and not files:
        log.warning("--now applies only to -f. A store or a cluster has its own clock.")
    if "analysis.join_deadline_seconds" in flags and not (files or live):
        log.warning("--join-deadline does not change a store's findings. `whypending rebuild` takes it too.")
    return live


def _open_if_any(findings: "list[api.Finding]", name: str, as_json: bool) -> "list[api.Finding]":
    still_open = [finding for finding in findings if finding.state == "open"]
    if still_open or not findings:
        return still_open
    console.note(f"{name} has no open problem. {'--all gives' if as_json else 'This is'} what has ended.")
    return [] if as_json else findings


def _all_clear(target: str | None, from_files: bool, include_ended: bool) -> str:
    if target:
        return f"Nothing is wrong with {target}, as far as the record shows."
    if from_files:
        return "Nothing is wrong in this input: it shows no failure and no pod that was held up."
    return (
        "Nothing is wrong on record."
        if include_ended
        else "Nothing is wrong now. --all shows what has ended."
    )
