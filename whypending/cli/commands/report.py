"""`whypending report`."""

import signal
import sys
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import click

from whypending import api
from whypending.cli import console, options, signals, values
from whypending.model import outputs

_FORMATS = {".md": "md", ".html": "html", ".htm": "html", ".json": "json"}


@click.command("report")
@click.option(
    "--week", metavar="YYYY-Www", help="An ISO week, such as 2026-W47.  [default: the last full one]"
)
@click.option("--month", metavar="YYYY-MM", help="A month, such as 2026-11.")
@click.option("--incident", type=values.NAME, metavar="ID", help="Write a post-mortem of this incident.")
@click.option(
    "--since",
    type=values.SINCE,
    help="Write a post-mortem from this time on, or of the last 8h or the like.",
)
@click.option("--until", type=values.TIME, help="When the post-mortem ends.  [default: the newest data]")
@options.setting(
    "--time-zone", "report.time_zone", metavar="NAME", help="Time zone in which weeks begin.  [default: UTC]"
)
@click.option("--cluster", type=values.NAME, help="Only this cluster.")
@click.option("--team", type=values.NAME, help="Only this team.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["md", "html", "json"], case_sensitive=False),
    help="[default: by the file's ending, else md]",
)
@click.option("-o", "--output", metavar="FILE", type=values.NAME, help="Write here, not to standard output.")
@options.setting(
    "--webhook", "report.webhook", metavar="URL", help="Post the summary to a Slack-compatible hook."
)
@click.option("--post", is_flag=True, help="Post the summary to the webhook in the settings.")
@click.option(
    "--retry-for",
    type=values.SECONDS,
    default=0,
    metavar="DURATION",
    help="Keep trying this long if the store or the hook is down. Never posts twice.",
)
@click.option(
    "--weekly",
    type=values.NAME,
    metavar="DIR",
    help="Keep running, and each Monday write the last week's report into DIR.",
)
@options.reading
@options.pass_settings
def command(
    settings: api.Settings,
    week: str | None,
    month: str | None,
    incident: str | None,
    since: datetime | timedelta | None,
    until: datetime | None,
    cluster: str | None,
    team: str | None,
    output_format: str | None,
    output: str | None,
    post: bool,
    retry_for: float,
    weekly: str | None,
) -> None:
    """Write the reliability report of a week or a month, or a post-mortem."""
    from whypending.report import PeriodError, delivery, webhook

    # A webhook in the settings is not enough to post, so that just reading a report never notifies the
    # channel.
    url = settings.report.webhook if post or "report.webhook" in options.given() else None
    if post and not url:
        raise click.UsageError(
            "--post needs a webhook. Set WHYPENDING_REPORT_WEBHOOK, or pass --webhook URL."
        )
    host = webhook.host_of(url) if url else None
    measure = partial(api.report, cluster=cluster, team=team, settings=settings)
    if weekly:
        if week or month or incident or since is not None or until or output or retry_for:
            raise click.UsageError("--weekly chooses its own weeks and files, and retries by itself.")
        schedule = delivery.Weekly(Path(weekly), output_format or "html", settings.report.time_zone, url)
        schedule.run(measure, signals.stop_event(uses_polars=False))
        return
    patience = delivery.Patience(retry_for, signals.interruption)
    path = Path(output) if output and output != "-" else None
    if path and path.exists() and Path(settings.db).exists() and path.samefile(settings.db):
        raise click.UsageError(f"{path} is the store. Name another file with -o.")
    form = output_format or _FORMATS.get(path.suffix.lower() if path else "", "md")
    if incident or since is not None or until:
        if week or month or team or url or (incident and (since is not None or until or cluster)):
            raise click.UsageError(
                "A post-mortem takes --incident alone, or --since with --until and --cluster. "
                "It has no --week, --month, --team or webhook."
            )
        if not incident and since is None:
            raise click.UsageError("--until needs --since.")
        found = patience.keep_trying(
            lambda: api.post_mortem(incident, since=since, until=until, cluster=cluster, settings=settings)
        )
        _write(api.render_report(found, form), path, "the post-mortem")
        return
    try:
        report = patience.keep_trying(lambda: measure(week, month=month))
    except PeriodError as error:
        raise click.UsageError(str(error)) from None
    if not report.has_data:
        console.log.warning("Nothing is on record for %s. %s", report.label, report.summary[-1])
    _write(api.render_report(report, form), path, f"the report for {report.label}")
    if url:
        patience.keep_trying(partial(_post_to_the_end if retry_for else api.post_report, report, url))
        console.note(f"Posted the summary to {host}")


def _post_to_the_end(report: "api.Report", url: str) -> None:
    """Posts with SIGTERM held back, so that exit status 143 always means that it is safe to run the command
    again.
    """
    from whypending.report.webhook import NotPostedError

    held: list[int] = []
    usual = signal.signal(signal.SIGTERM, lambda number, _frame: held.append(number))
    is_safe_to_repeat = False
    try:
        api.post_report(report, url)
    except NotPostedError:
        is_safe_to_repeat = True
        raise
    finally:
        signal.signal(signal.SIGTERM, usual if is_safe_to_repeat else signal.SIG_IGN)
        if held:
            signal.raise_signal(signal.SIGTERM)


def _write(text: str, path: Path | None, what: str) -> None:
    if path:
        outputs.write_whole(path, text.encode())
        console.note(f"Wrote {what} to {path}")
    else:
        # A document is UTF-8 whatever the terminal's locale.
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
