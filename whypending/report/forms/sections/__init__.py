"""The engineers' sections in order, as blocks that Markdown and HTML both show."""

from whypending.report.figures import Report
from whypending.report.forms.blocks import Section
from whypending.report.forms.sections import (
    actions,
    basis,
    batch,
    clouds,
    hours,
    incidents,
    scale_ups,
    supply,
    targets,
    teams,
    waits,
)


def sections(report: Report) -> list[Section]:
    grounds = Section("basis", "What the numbers rest on", basis.blocks(report))
    if not report.has_data:
        return [grounds]
    return [
        Section("actions", "Recommended actions", actions.blocks(report)),
        Section("waits", "Time to schedule", [*targets.others(report), *waits.of_pods(report)]),
        Section("jobs", "Jobs, from submission to start", [*waits.of_jobs(report), *batch.blocks(report)]),
        Section("clouds", "The clouds compared", clouds.blocks(report)),
        Section("idle", "Idle GPUs", supply.blocks(report)),
        Section("hours", "GPU-hours of waiting", hours.blocks(report)),
        Section("teams", "Teams", teams.blocks(report)),
        Section("scale-ups", "Scale-ups", scale_ups.blocks(report)),
        Section("incidents", "Top incidents", incidents.blocks(report)),
        grounds,
    ]
