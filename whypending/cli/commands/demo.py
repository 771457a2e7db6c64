"""`whypending demo`."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import click

from whypending import api
from whypending.cli import console, options
from whypending.model import outputs
from whypending.model.records import Record
from whypending.model.settings.analysis import AnalysisSettings, RetentionSettings
from whypending.model.text import shell_word

_HEADLINE = "node_never_joined"
_CAUSES_SHOWN = 3
_QUERY = "SELECT provider, root_cause, count(*) AS pods FROM pod_waits GROUP BY ALL ORDER BY pods DESC"


@click.command("demo")
@click.option(
    "--db",
    metavar="PATH",
    default="out/demo.duckdb",
    envvar="WHYPENDING_DB",
    show_default=True,
    help="The store.",
)
@options.pass_settings
def command(_settings: api.Settings, db: str) -> None:
    """Run a simulated four-cloud fleet through the real pipeline.

    It replaces an earlier demo's store, and refuses any other.
    """
    from whypending.admin.demo_store import load_demo
    from whypending.explain import render_text
    from whypending.simulate import TEAM_LABEL

    # The user's own deadlines and rules describe their fleet, not this one. Every fact is kept, for `bundle`.
    settings = api.Settings(
        db=db, analysis=AnalysisSettings(team_label=TEAM_LABEL), retention=RetentionSettings(facts_days=400)
    )
    with console.progress() as progress:
        load_demo(_records(progress), settings, progress)
    findings = api.explain(settings=settings)
    [(pods,)] = api.sql("SELECT count(*) FROM pod_waits", settings=settings).rows
    causes = sorted(
        dict.fromkeys(finding.root_cause for finding in findings), key=lambda cause: cause != _HEADLINE
    )
    shown = causes[:_CAUSES_SHOWN]
    console.say(
        f"This data is simulated: {pods:,} pods in four clusters, analysed as live data is.\n"
        f"Problems with {len(causes)} different causes are open now. Here are {len(shown)}.\n\n"
    )
    for cause in shown:
        with_cause = [finding for finding in findings if finding.root_cause == cause]
        alike = [finding for finding in with_cause if finding.workload == with_cause[0].workload]
        console.result(render_text(alike, console.wants_color()).rstrip("\n") + "\n\n")
    page = Path(db).parent / "demo-report.html"
    outputs.write_whole(page, api.render_report(api.report(settings=settings), "html").encode())
    console.say(f"The weekly report for this simulated fleet: {page}\n\n{_next_steps(db)}")


def _records(progress: Callable[[str], None]) -> Iterator[list[Record]]:
    from whypending.simulate import Simulation, demo_fleet

    console.note("Simulating nine weeks of four GPU clusters, on GKE, AKS, EKS and CoreWeave...")
    count = 0
    for chunk in Simulation(demo_fleet(datetime.now(UTC).replace(second=0, microsecond=0))).records():
        count += len(chunk)
        progress(f"Simulated {count:,} records")
        yield chunk


def _next_steps(db: str) -> str:
    store = f"--db {shell_word(db)}"
    return (
        "Try next:\n"
        f"  whypending status {store}\n"
        f"  whypending explain {store}\n"
        f'  whypending sql {store} "{_QUERY}"\n'
        "On a cluster of your own, which it only reads:\n"
        "  kubectl describe pod NAME | whypending explain -f -\n"
        "  whypending run --context CONTEXT"
    )
