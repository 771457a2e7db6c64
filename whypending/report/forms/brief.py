"""The first printed page, for a director: a few figures, the targets and the decisions."""

from collections.abc import Iterator

from whypending.report import wording
from whypending.report.figures import Decision, Report
from whypending.report.forms.blocks import Cell, Point, Points, Section
from whypending.report.forms.sections import targets
from whypending.report.wording import number, percent


def tiles(report: Report) -> Iterator[tuple[str, Cell]]:
    if not report.has_data:
        return
    if judged := [each for each in report.targets if each.status != "undecided"]:
        met = [each for each in judged if each.status == "met"]
        in_part = sum(bool(each.missed_by) for each in met)
        tone = "missed" if len(met) < len(judged) else "undecided" if in_part else "met"
        notes = {"not met by all": in_part, "with no verdict": len(report.targets) - len(judged)}
        note = ", ".join(f"{n} {what}" for what, n in notes.items() if n)
        yield "Targets met", Cell(f"{len(met)} of {len(judged)}", note, tone)
    before = f"{number(report.trend[-2].gpu_hours_waiting.faults)} the {report.period} before"
    yield (
        "GPU-hours lost to faults",
        Cell(number(report.gpu_hours_waiting.faults), before * report.comparable),
    )
    if (use := report.gpu_use) and (whole := use.total).installed_gpu_hours:
        parts = {
            "idle": (whole.idle_gpu_hours, whole.idle_cost),
            "unusable": (whole.unusable_gpu_hours, whole.unusable_cost),
        }
        for name, (hours, cost) in parts.items():
            note = f"{percent(hours / whole.installed_gpu_hours)} of those installed"
            priced = wording.cost(cost, use.currency, whole.unpriced_gpu_hours)
            yield f"GPU-hours {name}", Cell(number(hours), f"{priced}; {note}" if cost else note)
    elif report.team and report.teams:
        own = report.teams[0]
        yield "GPU-hours held", Cell(number(own.held_gpu_hours))
        yield "GPU-hours of all waiting", Cell(number(own.waiting_gpu_hours))


def sections(report: Report) -> Iterator[Section]:
    if not report.has_data:
        return
    if report.targets:
        yield Section("targets", "Targets", [targets.first(report)])
    currency = report.gpu_use.currency if report.gpu_use else ""
    points = Points([_point(each, currency) for each in report.decisions])
    yield Section(
        "decisions",
        "Decisions",
        [points if report.decisions else "No waiting or waste on record is large enough for one."],
    )


def _point(decision: Decision, currency: str) -> Point:
    at_stake = wording.gpu_hours(decision.gpu_hours) if decision.gpu_hours else "No GPUs"
    cost = wording.money(decision.cost, currency) if decision.cost else ""
    owner = wording.OWNERS[decision.owner] + ", through the platform team" * (decision.owner == "provider")
    return Point(decision.title, decision.reason, f"Owner: {owner}", Cell(at_stake, cost))
