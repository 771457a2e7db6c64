"""The report's sections in order, as blocks that Markdown and HTML both show."""

from whypending.report.figures import Report
from whypending.report.forms.blocks import Section
from whypending.report.forms.sections import basis, batch, hours, incidents, scale_ups, waits


def sections(report: Report) -> list[Section]:
    grounds = Section("basis", "What the numbers rest on", basis.blocks(report))
    if not report.has_data:
        return [grounds]
    return [
        Section("actions", "Recommended actions", hours.actions(report)),
        Section("waits", "Time to schedule", waits.blocks(report)),
        Section("hours", "GPU-hours", [*hours.waiting(report), *hours.unusable(report)]),
        Section("scale-ups", "Scale-ups", scale_ups.blocks(report.scale_ups)),
        Section("incidents", "Top incidents", incidents.blocks(report)),
        Section("batch", "Batch", batch.blocks(report.batch)),
        grounds,
    ]
