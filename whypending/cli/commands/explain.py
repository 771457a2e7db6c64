"""`whypending explain`."""

import click
from msgspec.structs import replace

from whypending import api
from whypending.cli import asking, console, values


@click.command("explain")
@click.option("--node", type=values.NAME, help="Only this node and its pods.")
@click.option("--all", "include_ended", is_flag=True, help="Ended problems too.")
@click.option("--json", "as_json", is_flag=True, help="One finding for each subject, as a JSON array.")
@asking.pass_question
def command(
    settings: api.Settings, question: asking.Question, node: str | None, include_ended: bool, as_json: bool
) -> None:
    """Say why pods wait, with a check and a fix.

    It reads the store, or with -f or --context that input alone:

    \b
      kubectl describe pod NAME | whypending explain -f -
      whypending explain --context prod ml/trainer-0
    """
    from whypending.explain import render_json, render_text

    target = question.query.target
    # A name that was asked for deserves an answer, even if its trouble is over.
    query = replace(question.query, node=node, include_ended=include_ended or bool(target))
    if question.is_live or question.files:
        findings, notices = _findings(question, query, settings), list[str]()
    else:
        findings, notices = api.explain_with_notices(query, settings)
    for notice in notices:
        if as_json:
            console.log.warning("%s", notice)
        else:
            console.say(f"{notice}\n\n")
    if target and not (question.files or include_ended or query.incident):
        findings = _open_if_any(findings, target, as_json)
    if as_json:
        console.result(render_json(findings))
    elif findings:
        console.result(render_text(findings, console.wants_color()))
    elif notices:
        console.say(
            f"The record shows no open problem{f' of {target}' if target else ''}, as far as it goes."
        )
    else:
        console.say(_all_clear(target, bool(question.files), query.include_ended))


def _findings(question: asking.Question, query: "api.Query", settings: api.Settings) -> "list[api.Finding]":
    if question.is_live:
        return asking.ask_live(question, settings, lambda each: api.explain_cluster(query, settings=each))
    findings = api.explain_files(
        question.files,
        query,
        cluster=question.cluster,
        provider=question.provider,
        now=question.now,
        settings=settings,
    )
    # In a quiet cluster's dump, the newest time can be that at which the wait began.
    if question.now is None and any(
        (f.root_cause, f.state) == ("waiting_for_node", "open") for f in findings
    ):
        console.note("Deadlines were judged by the input's newest time. If it is fresh, pass --now now.")
    return findings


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
