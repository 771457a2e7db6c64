"""GPU-hours of waiting: how they were spent, and whose faults they were."""

from collections import Counter
from collections.abc import Callable, Iterator

from whypending.model import colours
from whypending.report.figures import PeriodFigures, Report, by_urgency
from whypending.report.forms.blocks import Block, Cell, Chart, Charts, table
from whypending.report.forms.sections import actions, trends
from whypending.report.wording import NOTHING, OWNERS, number, title_of

_CHARTED_CLASSES = 4


def blocks(report: Report) -> Iterator[Block]:
    before, now = report.trend[-2:]
    if not now.gpu_hours_waiting.total and not now.faults_by_class:
        yield f"No GPU work waited this {report.period}."
        return

    def compared(name: Cell | str, value: Callable[[PeriodFigures], float]) -> list[Cell | str]:
        return [name, number(value(now)), number(value(before)) if before.has_data else NOTHING]

    columns = ["GPU-hours", f"{report.period.capitalize()} before"]
    yield _trend(report)
    yield table(
        "Waiting, with faults apart from ordinary waits",
        ["Spent", *columns],
        [
            compared(Cell("Lost to faults", tone="total"), lambda period: period.gpu_hours_waiting.faults),
            compared("Of those, only for lack of room", lambda period: period.gpu_hours_waiting.for_room),
            compared("In a batch queue", lambda period: period.gpu_hours_waiting.queue),
            compared(
                "For a new node that was on its way", lambda period: period.gpu_hours_waiting.waiting_for_node
            ),
            compared("In routine scheduling and start-up", lambda period: period.gpu_hours_waiting.routine),
            compared(Cell("All waiting", tone="total"), lambda period: period.gpu_hours_waiting.total),
        ],
        note=f"The two {report.period}s were watched for different lengths of time."
        * (before.has_data and not report.comparable),
    )
    if not now.gpu_hours_waiting.faults:
        return
    owners = {**now.fault_gpu_hours_by_owner, **before.fault_gpu_hours_by_owner}
    rows = [compared(OWNERS[owner], _of_owner(owner)) for owner in owners]
    yield table("Faults by owner", ["Owner", *columns], rows)
    gone = [it for it in before.faults_by_class if not _of_class(it.failure_class)(now)]
    rows = [
        compared(
            Cell(title_of(it.failure_class), actions.owners(it.owner, it.gpu_hours_by_owner)),
            _of_class(it.failure_class),
        )
        for it in (*by_urgency(now.faults_by_class), *gone)
        if it.gpu_hours
    ]
    yield table("Faults by class", ["Class", *columns], rows)


def _of_owner(owner: str) -> Callable[[PeriodFigures], float]:
    return lambda period: period.fault_gpu_hours_by_owner.get(owner, 0)


def _of_class(*names: str) -> Callable[[PeriodFigures], float]:
    return lambda period: sum(
        loss.gpu_hours for loss in period.faults_by_class if loss.failure_class in names
    )


def _trend(report: Report) -> Block:
    if sum(period.has_data for period in report.trend) < trends.MIN_PERIODS:
        return f"There is too little data for a trend: it needs {trends.MIN_PERIODS} {report.period}s."
    if not any(period.gpu_hours_waiting.faults for period in report.trend):
        return f"No GPU work was seen to wait on a fault in these {len(report.trend)} {report.period}s."

    def series(values: dict[str, Callable[[PeriodFigures], float]]) -> dict[str, list[float | None]]:
        all_series = {
            name: [of(it) if it.has_data else None for it in report.trend] for name, of in values.items()
        }
        return {name: points for name, points in all_series.items() if any(points)}

    totals: Counter[str] = Counter()
    for period in report.trend:
        totals.update({loss.failure_class: loss.gpu_hours for loss in period.faults_by_class})
    ranked = [name for name, _ in totals.most_common()]
    classes = {title_of(name): _of_class(name) for name in ranked[:_CHARTED_CLASSES]}
    by_class = series({**classes, "All others": _of_class(*ranked[_CHARTED_CLASSES:])})
    of_classes = {title_of(name): colours.of_class(name) for name in ranked} | {"All others": colours.NEUTRAL}
    by_owner = series({name: _of_owner(owner) for owner, name in OWNERS.items()})
    labels = trends.labels(report)
    columns = {
        "Faults": [period.gpu_hours_waiting.faults if period.has_data else None for period in report.trend],
        **by_owner,
        "Batch queue": [
            period.gpu_hours_waiting.queue if period.has_data else None for period in report.trend
        ],
    }
    rows = [
        [label, *(NOTHING if value is None else number(value) for value in values), _top_fault(period)]
        for label, period, *values in zip(labels, report.trend, *columns.values(), strict=True)
    ]
    return Charts(
        [
            Chart("GPU-hours lost to faults, by class", "bars", labels, by_class, colours=of_classes),
            Chart(
                "GPU-hours lost to faults, by owner",
                "bars",
                labels,
                by_owner,
                colours={name: colours.OWNERS[owner] for owner, name in OWNERS.items()},
            ),
        ],
        table(
            f"GPU-hours waiting, {trends.each(report)}",
            [report.period.capitalize(), *columns, "Top fault"],
            rows,
            prose=["Top fault"],
            note=trends.footnote(report),
        ),
    )


def _top_fault(period: PeriodFigures) -> str:
    return title_of(
        next((it.failure_class for it in by_urgency(period.faults_by_class) if it.gpu_hours), None)
    )
