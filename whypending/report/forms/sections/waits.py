"""Pods' time to schedule, by cluster and over time, and jobs' time to start."""

from collections import Counter
from collections.abc import Iterator, Sequence

from whypending.model.targets import FEW_WAITS
from whypending.report import wording
from whypending.report.figures import Attainment, Report, Starts, Verdict, Waits
from whypending.report.forms.blocks import Block, Cell, Chart, Charts, Table, table
from whypending.report.forms.sections import targets, trends
from whypending.report.wording import NOTHING, PODS, capitalised, duration, percent, percentile


def of_pods(report: Report) -> Iterator[Block]:
    if not report.time_to_schedule:
        yield f"No wait began this {report.period}."
        return
    yield _trend(report)
    for work in ("gpu", "other", "all"):
        groups = [group for group in report.time_to_schedule if group.work == work]
        goals = [each for each in _general(report, "time_to_schedule") if each.work == work]
        if groups and (work != "all" or goals):
            yield _by_place(groups, goals)
        elif work != "all":
            yield f"No {PODS[work]} began to wait this {report.period}."


def of_jobs(report: Report) -> Iterator[Block]:
    if not report.time_to_start:
        yield f"No job was submitted this {report.period}."
        return
    whole, *parts = report.time_to_start
    rows = [(Cell("All jobs", tone="total"), whole)]
    rows += [
        (Cell(it.name or "", it.part or ""), it)
        for it in parts
        if it.part != "team" and it.waits < whole.waits
    ]
    yield _table("Time to start", "Jobs", rows, _general(report, "time_to_start"))


def _general(report: Report, measure: str) -> list[Verdict]:
    """The targets that are not narrowed, and so apply to every row."""
    return [
        it
        for it in report.targets
        if it.measure == measure and it.waits and not (it.team or it.cluster or it.kind or it.priority_class)
    ]


def _by_place(groups: list[Waits], goals: Sequence[Verdict]) -> Table:
    clusters = Counter(group.provider for group in groups if group.cluster)
    # A total of one thing would only repeat it.
    shown = [
        group
        for group in groups
        if group.cluster or (clusters[group.provider] > 1 if group.provider else len(clusters) > 1)
    ]
    caption = capitalised("all pods" if groups[0].work == "all" else PODS[groups[0].work])
    return _table(caption, "Waits", [(_place(group), group) for group in shown], goals)


def _place(group: Waits) -> Cell:
    provider = wording.PROVIDERS.get(group.provider or "", "")
    return (
        Cell(group.cluster, provider)
        if group.cluster
        else Cell(f"All {provider or 'clusters'}", tone="total")
    )


def _table(
    caption: str, counted: str, named: Sequence[tuple[Cell, Waits | Starts]], goals: Sequence[Verdict]
) -> Table:
    columns = ["Where", counted, "p50", "p95", "p99"]
    for goal in goals:
        columns += [f"Within {duration(goal.within_seconds)}", "Error budget used"]
    against = wording.listed(
        f"{it.percent:g}% of {wording.covered_by(it)} within {duration(it.within_seconds)}" for it in goals
    )
    rows = [[name, *_cells(group, goals)] for name, group in named]
    notes = [
        "≥ marks a figure that pending or abandoned waits make too low, or may."
        * any(isinstance(cell, str) and cell.startswith("≥") for row in rows for cell in row),
        f"With fewer than {FEW_WAITS} waits, p95 and p99 are only the longest."
        * any(group.waits < FEW_WAITS for _, group in named),
    ]
    note = " ".join(filter(None, [f"The target is {against}." * bool(goals), *notes]))
    return table(caption, columns, rows, note=note, limit=None)


def _cells(group: Waits | Starts, goals: Sequence[Verdict]) -> Iterator[Cell | str]:
    open_waits = {"pending": group.pending, "abandoned": group.abandoned}
    yield Cell(f"{group.waits:,}", ", ".join(f"{n:,} {state}" for state, n in open_waits.items() if n))
    yield from (percentile(group, p) for p in (group.p50_seconds, group.p95_seconds, group.p99_seconds))
    for goal in goals:
        result = _against(group, goal)
        yield from (targets.result(result), _budget(result)) if result else (NOTHING, NOTHING)


def _against(group: Waits | Starts | None, goal: Verdict) -> Attainment | None:
    return next((each for each in group.targets if each.target == goal.target), None) if group else None


def _trend(report: Report) -> Block:
    """For the leading kind of work, and its first target."""
    work = "gpu" if report.trend[-1].waits_of("gpu") else "other"
    periods = [each.waits_of(work) for each in report.trend]
    enough = [each if each and each.waits >= FEW_WAITS else None for each in periods]
    if sum(each is not None for each in enough) < trends.MIN_PERIODS:
        return (
            f"There is too little data for a trend: it needs {trends.MIN_PERIODS} {report.period}s "
            f"with at least {FEW_WAITS} waits of {PODS[work]} each."
        )
    labels, pods = trends.labels(report), capitalised(PODS[work])
    times = {
        "p50": [each.p50_seconds if each else None for each in enough],
        "p95": [each.p95_seconds if each else None for each in enough],
    }
    charts = [Chart(f"{pods}: time to schedule", "durations", labels, times)]
    columns = [report.period.capitalize(), "Waits", "p50", "p95"]
    rows = [[label, *_trend_cells(each)] for label, each in zip(labels, periods, strict=True)]
    if goal := next((each for each in _general(report, "time_to_schedule") if each.work == work), None):
        within = f"Within {duration(goal.within_seconds)}"
        shares = {within: [it.attainment if (it := _against(each, goal)) else None for each in enough]}
        line = (f"Target {goal.percent:g}%", goal.percent / 100)
        charts.insert(0, Chart(f"{pods} scheduled {within.lower()}", "shares", labels, shares, line))
        columns.append(within)
        for row, each in zip(rows, periods, strict=True):
            row.append(wording.attained(it) if (it := _against(each, goal)) else NOTHING)
    notes = [
        trends.footnote(report),
        f"{report.period.capitalize()}s with fewer than {FEW_WAITS} waits are not drawn."
        * (periods != enough),
        "Pending and abandoned waits count at their length so far."
        * any(each.lower_bound for each in enough if each),
    ]
    note = " ".join(filter(None, notes))
    return Charts(charts, table(f"{pods}, {trends.each(report)}", columns, rows, note=note))


def _trend_cells(it: Waits | None) -> list[str]:
    return (
        [f"{it.waits:,}", percentile(it, it.p50_seconds), percentile(it, it.p95_seconds)]
        if it
        else [NOTHING] * 3
    )


def _budget(target: Attainment) -> str:
    """The share of the error budget used, rounded so that just over budget never shows as exactly 100%."""
    used = None if target.too_few else target.error_budget_used
    return "> 100%" if used and 1 < used < 1.01 else percent(used)
