"""The weekly report as a page."""

from whypending.report import wording
from whypending.report.figures import Report
from whypending.report.forms.blocks import Page
from whypending.report.forms.sections import sections
from whypending.report.forms.tiles import tiles


def page(report: Report) -> Page:
    zone, dates = f"Times are in {report.time_zone}.", wording.dates(report)
    return Page(
        title=wording.title(report),
        eyebrow="Weekly reliability report",
        simulated=report.simulated,
        heading=f"{wording.capitalised(wording.subject(report))}, {dates}",
        period=f"Pod scheduling in week {report.week}. {zone}",
        dateline=f"{dates}. {zone}",
        summary=report.summary,
        caveats=report.caveats,
        tiles=list(tiles(report)),
        sections=sections(report),
    )
