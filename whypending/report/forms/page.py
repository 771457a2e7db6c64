"""A week's or a month's report as a page."""

from whypending.report import wording
from whypending.report.figures import Report
from whypending.report.forms import brief
from whypending.report.forms.blocks import Page
from whypending.report.forms.sections import sections


def page(report: Report) -> Page:
    zone, dates = f"Times are in {report.time_zone}.", wording.dates(report)
    return Page(
        title=wording.title(report),
        eyebrow=f"{report.period.capitalize()}ly reliability report",
        simulated=report.simulated,
        heading=f"{wording.capitalised(wording.subject(report))}, {dates}",
        period=f"Scheduling and use of GPUs{f' in week {report.week}' if report.week else ''}. {zone}",
        dateline=f"{dates}. {zone}",
        summary=report.summary,
        caveats=report.caveats,
        tiles=list(brief.tiles(report)),
        brief=list(brief.sections(report)),
        sections=sections(report),
    )
