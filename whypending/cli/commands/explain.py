"""`whypending explain`."""

import dataclasses
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from whypending import api
from whypending.cli import asking, console, values
from whypending.cli.running import SOMETHING_IS_WRONG

if TYPE_CHECKING:
    from whypending.answering import Answer


@click.command("explain")
@click.option("--node", type=values.NAME, help="Only this node and its pods.")
@asking.narrowing
@click.option("--full", is_flag=True, help="Show every finding in full, not only the worst.")
@click.option(
    "--fail-on",
    type=click.Choice(["open"]),
    help="Exit with 3 if anything is open, or the data is too old or incomplete to tell.",
)
@click.option("--all", "include_ended", is_flag=True, help="Include problems that have ended.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array with one finding per object.")
@asking.pass_question
def command(
    settings: api.Settings,
    question: asking.Question,
    node: str | None,
    team: str | None,
    pool: str | None,
    since: datetime | timedelta | None,
    full: bool,
    fail_on: str | None,
    include_ended: bool,
    as_json: bool,
) -> int:
    """Say why pods wait, with a check and a fix.

    It reads the store. With -f it reads files instead, and with --context a live cluster:

    \b
      kubectl describe pod NAME | whypending explain -f -
      whypending explain --context prod ml/trainer-0
    """
    from whypending.explain import render_json, render_text

    target, wants_ended = question.query.target, include_ended or since is not None
    # When a name is given, show its findings even if they have ended.
    query = replace(
        question.query,
        node=node,
        team=team,
        pool=pool,
        since=since,
        include_ended=wants_ended or bool(target),
    )
    answer = _answer(question, query, settings)
    findings, assurance = answer.findings, answer.assurance
    for doubt in answer.doubts:
        if as_json:
            console.log.warning("%s", doubt)
        else:
            console.say(f"{doubt}\n\n" if findings or doubt in answer.notices else doubt)
    if target and not (question.files or wants_ended or query.incident):
        findings = _open_if_any(findings, target, as_json)
    if as_json:
        console.result(render_json(findings))
    elif findings:
        console.result(render_text(findings, console.wants_color(), in_full=full))
    elif answer.notices and not (assurance and not assurance.is_clear):
        console.say(
            f"The record shows no open problem{f' of {target}' if target else ''}, as far as it goes."
        )
    elif not answer.doubts:
        clear = _all_clear(target, bool(question.files), query.include_ended)
        console.say(f"{clear}\n{assurance.text}" if assurance else clear)
    is_well = not answer.doubts and all(each.state != "open" for each in findings)
    return SOMETHING_IS_WRONG if fail_on and not is_well else 0


def _answer(question: asking.Question, query: "api.Query", settings: api.Settings) -> "Answer":
    answer = asking.ask(dataclasses.replace(question, query=query), settings, lambda it: it.explain(query))
    # In a dump of a quiet cluster, the newest timestamp may be the start of the wait, so no deadline seems
    # missed.
    is_waiting = any((f.root_cause, f.state) == ("waiting_for_node", "open") for f in answer.findings)
    if question.files and question.now is None and is_waiting:
        console.note("Deadlines were judged by the input's newest time. If it is fresh, pass --now now.")
    return answer


def _open_if_any(findings: "list[api.Finding]", name: str, as_json: bool) -> "list[api.Finding]":
    still_open = [finding for finding in findings if finding.state == "open"]
    if still_open or not findings:
        return still_open
    console.note(f"{name} has no open problem. {'--all gives' if as_json else 'This is'} what has ended.")
    return [] if as_json else findings


def _all_clear(target: str | None, from_files: bool, include_ended: bool) -> str:
    if target:
        return f"Nothing holds up {target} and nothing of it has failed, as far as the record shows."
    if from_files:
        return "Nothing in this input is held up, and it shows no failure."
    if include_ended:
        return "Nothing was held up and nothing has failed, as far as the record shows."
    return "Nothing is held up now, and no failure is open. --all shows what has ended."
