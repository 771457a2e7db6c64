"""The few figures that head the HTML page."""

from collections.abc import Iterator

from whypending.report import summary, wording
from whypending.report.figures import Report
from whypending.report.forms.blocks import Cell
from whypending.report.wording import number, percent


def tiles(report: Report) -> Iterator[tuple[str, Cell]]:
    if not report.has_data:
        return
    for group, target in summary.results(report)[:1]:
        verdict = f"Target of {target.percent:g}% {target.status}"
        label = f"{wording.PODS[group.work]} scheduled within {wording.duration(target.within_seconds)}"
        yield wording.capitalised(label), Cell(wording.attained(target), verdict, target.status)
    before = f"{number(report.trend[-2].gpu_hours_waiting.faults)} the week before" * report.comparable
    yield "GPU-hours lost to faults", Cell(number(report.gpu_hours_waiting.faults), before)
    if (unusable := report.gpu_hours_unusable) and unusable.installed_gpu_hours:
        note = f"{percent(unusable.gpu_hours / unusable.installed_gpu_hours, 1)} of those installed"
        if unusable.cost is not None and not unusable.unpriced_gpu_hours:
            note = wording.money(unusable.cost, unusable.currency)
        yield "GPU-hours paid for and unusable", Cell(number(unusable.gpu_hours), note)
    if (total := report.scale_ups.total) and total.success_rate is not None:
        note = f"{total.succeeded:,} of {total.attempts - total.undecided:,}"
        yield "Scale-ups that succeeded", Cell(percent(total.success_rate, 1), note)
