"""Time to schedule: by provider and cluster, and week by week."""

from collections import Counter
from collections.abc import Iterator

from whypending.report import summary, wording
from whypending.report.figures import Attainment, Report, Waits
from whypending.report.forms.blocks import Block, Cell, Chart, Charts, Table, table
from whypending.report.forms.sections import trends
from whypending.report.wording import FEW_WAITS, NOTHING, PODS, capitalised, duration, percent


def blocks(report: Report) -> Iterator[Block]:
    if not report.time_to_schedule:
        yield "No wait began this week."
        return
    yield _trend(report)
    for work in ("gpu", "other", "all"):
        groups = [group for group in report.time_to_schedule if group.work == work]
        if groups and (work != "all" or groups[0].targets):
            yield _by_place(groups)
        elif work != "all":
            yield f"No {PODS[work]} began to wait this week."


def _by_place(groups: list[Waits]) -> Table:
    total = groups[0]
    clusters = Counter(group.provider for group in groups if group.cluster)
    # A total of one thing would only repeat it.
    shown = [
        group
        for group in groups
        if group.cluster or (clusters[group.provider] > 1 if group.provider else len(clusters) > 1)
    ]
    columns = ["Where", "Waits", "p50", "p95", "p99"]
    for target in total.targets:
        columns += [f"Within {duration(target.within_seconds)}", "Error budget used"]
    goals = wording.listed(
        f"{each.percent:g}% within {duration(each.within_seconds)}" for each in total.targets
    )
    notes = [
        "≥ marks a figure that includes pending or abandoned waits, and so may be too low."
        * total.lower_bound,
        f"With fewer than {FEW_WAITS} waits, p95 and p99 are only the longest."
        * any(group.waits < FEW_WAITS for group in shown),
    ]
    caption = capitalised("all pods" if total.work == "all" else PODS[total.work])
    return table(
        f"{caption}, against {goals}" if goals else caption,
        columns,
        [_row(group) for group in shown],
        note=" ".join(filter(None, notes)),
        limit=None,
    )


def _row(group: Waits) -> list[Cell | str]:
    provider = wording.PROVIDERS.get(group.provider or "", "")
    open_waits = {"pending": group.pending, "abandoned": group.abandoned}
    cells: list[Cell | str] = [
        Cell(group.cluster, provider)
        if group.cluster
        else Cell(f"All {provider or 'clusters'}", tone="total"),
        Cell(f"{group.waits:,}", ", ".join(f"{n:,} {state}" for state, n in open_waits.items() if n)),
        *(duration(p, group.lower_bound) for p in (group.p50_seconds, group.p95_seconds, group.p99_seconds)),
    ]
    for target in group.targets:
        cells += [
            Cell(wording.attained(target), _verdict(target), target.status),
            _budget(target),
        ]
    return cells


def _verdict(target: Attainment) -> str:
    if target.status == "undecided":
        return f"{target.undecided:,} undecided"
    return target.status + (f", {target.undecided:,} undecided" if target.undecided else "")


def _trend(report: Report) -> Block:
    """For the first target, or else the leading kind of work."""
    total, target = next(iter(summary.results(report)), (None, None))
    work = total.work if total else "gpu" if report.trend[-1].waits_of("gpu") else "other"
    weeks = [week.waits_of(work) for week in report.trend]
    enough = [week if week and week.waits >= FEW_WAITS else None for week in weeks]
    if sum(week is not None for week in enough) < trends.MIN_WEEKS:
        return (
            f"There is too little data for a trend: it needs {trends.MIN_WEEKS} weeks "
            f"with at least {FEW_WAITS} waits of {PODS[work]} each."
        )
    labels, pods = trends.labels(report), capitalised(PODS[work])
    times = {
        "p50": [week.p50_seconds if week else None for week in enough],
        "p95": [week.p95_seconds if week else None for week in enough],
    }
    charts = [Chart(f"{pods}: time to schedule", "durations", labels, times)]
    columns = ["Week", "Waits", "p50", "p95"]
    if target:
        within = f"Within {duration(target.within_seconds)}"
        shares = {within: [week.targets[0].attainment if week else None for week in enough]}
        goal = (f"Target {target.percent:g}%", target.percent / 100)
        charts.insert(0, Chart(f"{pods} scheduled {within.lower()}", "shares", labels, shares, goal))
        columns.append(within)
    rows = [
        [label, *_trend_cells(week)] if week else [label, *[NOTHING] * (len(columns) - 1)]
        for label, week in zip(labels, weeks, strict=True)
    ]
    notes = [
        trends.footnote(report),
        f"Weeks with fewer than {FEW_WAITS} waits are not drawn." * (weeks != enough),
        "Pending and abandoned waits count at their length so far."
        * any(week.lower_bound for week in enough if week),
    ]
    return Charts(charts, table(f"{pods}, week by week", columns, rows, note=" ".join(filter(None, notes))))


def _trend_cells(week: Waits) -> list[str]:
    times = (duration(seconds, week.lower_bound) for seconds in (week.p50_seconds, week.p95_seconds))
    return [f"{week.waits:,}", *times, *map(wording.attained, week.targets[:1])]


def _budget(target: Attainment) -> str:
    """Just over budget must not read as exactly on it."""
    used = target.error_budget_used
    return "> 100%" if used and 1 < used < 1.01 else percent(used)
