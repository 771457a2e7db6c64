"""`whypending demo`."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec.structs import replace

from whypending import api
from whypending.cli import console, options
from whypending.model import outputs
from whypending.model.records import Record
from whypending.model.settings.analysis import AnalysisSettings, RetentionSettings
from whypending.model.text import shell_word

_HEADLINE = "node_never_joined"
# It misspells the GPU's name, and asks for more memory than a node has.
_JOB = """\
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: research}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {cloud.google.com/gke-accelerator: nvidia-a100}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: train
          image: train:1
          resources:
            limits: {nvidia.com/gpu: 8, memory: 4Ti}
"""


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

    It replaces the store of an earlier demo, but never one with other data.
    """
    from whypending.admin.demo_store import load_demo
    from whypending.simulate import TEAM_LABEL

    # The user's own deadlines and rules describe their fleet, not this one. Every fact is kept, for `bundle`.
    settings = api.Settings(
        db=db, analysis=AnalysisSettings(team_label=TEAM_LABEL), retention=RetentionSettings(facts_days=400)
    )
    with console.progress() as progress:
        load_demo(_records(progress), settings, progress)
    page, job = (Path(db).parent / name for name in ("demo-report.html", "demo-job.yaml"))
    outputs.write_whole(page, api.render_report(api.report(settings=settings), "html").encode())
    outputs.write_whole(job, _JOB.encode())

    [(pods,)] = api.sql("SELECT count(*) FROM pod_waits", settings=settings).rows
    console.say(
        f"This data is simulated: {pods:,} pods in four clusters, analysed as live data is.\n"
        "The answers below are shortened. Run each command to see all of it.\n\n"
    )
    for words, answer in (_status(settings), _finding(settings), _forecast(settings, job)):
        console.say(f"$ whypending {words} --db {shell_word(db)}\n")
        console.result(answer.strip("\n") + "\n\n")
    console.say(
        f"The weekly report for this simulated fleet: {page}\n"
        "On a cluster of your own, which it only reads:\n"
        "  kubectl describe pod NAME | whypending explain -f -\n"
        "  whypending run --context CONTEXT"
    )


def _records(progress: Callable[[str], None]) -> Iterator[list[Record]]:
    from whypending.simulate import Simulation, demo_fleet

    console.note("Simulating nine weeks of four GPU clusters, on GKE, AKS, EKS and CoreWeave...")
    count = 0
    for chunk in Simulation(demo_fleet(datetime.now(UTC).replace(second=0, microsecond=0))).records():
        count += len(chunk)
        progress(f"Simulated {count:,} records")
        yield chunk


def _status(settings: api.Settings) -> tuple[str, str]:
    from whypending.status.text import screen

    shortened = replace(api.status(settings=settings), pools=[])
    return "status", screen(shortened, width=console.width(), color=console.wants_color())


def _finding(settings: api.Settings) -> tuple[str, str]:
    from whypending.explain import render_text

    findings = [each for each in api.explain(settings=settings) if each.root_cause == _HEADLINE]
    first = findings[0]
    shortened = [
        replace(each, evidence=[], checks=each.checks[:1])
        for each in findings
        if each.workload == first.workload
    ]
    name = f"{first.namespace}/{first.workload or first.name}"
    return f"explain {name}", render_text(shortened, console.wants_color())


def _forecast(settings: api.Settings, job: Path) -> tuple[str, str]:
    from whypending.check.text import page
    from whypending.present.screens import draw

    shortened = replace(api.check(job, settings=settings)[0], pools=[], checked=[], not_checked=[])
    drawn = draw(page([shortened]), width=console.width(), color=console.wants_color())
    return f"check {shell_word(str(job))}", drawn
