"""The clouds side by side, for each family and over time."""

from collections.abc import Iterator

from whypending.model import colours
from whypending.model.targets import FEW_WAITS
from whypending.report.figures import PeriodFigures, Report
from whypending.report.forms.blocks import Block, Cell, Chart, Charts, table
from whypending.report.forms.sections import trends
from whypending.report.gpu_figures import Offer, Percentiles
from whypending.report.wording import (
    NOTHING,
    PROVIDERS,
    count,
    duration,
    family_name,
    number,
    percent,
    percentile,
)

_MOST_ROWS = 24


def blocks(report: Report) -> Iterator[Block]:
    if not report.clouds:
        yield f"No GPU work or GPU node is on record for this {report.period}."
        return
    if waited := [each for each in report.clouds if each.pods]:
        yield table(
            "The wait for a node",
            ["Chip", "Gangs", "p50", "p95", "Pods", "p50 of pods", "p95 of pods"],
            [[_name(it), *_waits(it.gangs), *_waits(it.pods)] for it in waited],
            note="A gang is all the pods of one job, or one pod that belongs to no job. It waits until its "
            f"last pod has a node. With fewer than {FEW_WAITS} waits, p95 is only the longest.",
            limit=_MOST_ROWS,
        )
    if rows := [row for each in report.clouds for row in _scaling(each)]:
        yield table(
            "Getting new nodes",
            ["Chip", "Requests", "Worked at once", "To a usable node", "Stockouts"],
            rows,
            note="A request counts once however often it is retried. The time is the median, with retries.",
            limit=_MOST_ROWS,
        )
    yield table(
        "Demand beside supply, in GPU-hours",
        ["Chip", "Waited for", "Held", *["Installed"] * (not report.team)],
        [[_name(it), *(number(hours) for hours in _hours(it) if hours is not None)] for it in report.clouds],
        note="Waiting is counted until a node is found, with time in queues.",
        limit=_MOST_ROWS,
    )
    yield from _trend(report)


def _name(offer: Offer) -> Cell:
    return Cell(family_name(offer.gpu_family), PROVIDERS.get(offer.provider, offer.provider))


def _hours(offer: Offer) -> tuple[float | None, ...]:
    return offer.waiting_gpu_hours, offer.held_gpu_hours, offer.installed_gpu_hours


def _waits(it: Percentiles | None) -> list[str]:
    return (
        [f"{it.waits:,}", percentile(it, it.p50_seconds), percentile(it, it.p95_seconds)]
        if it
        else [NOTHING] * 3
    )


def _scaling(offer: Offer) -> Iterator[list[Cell | str]]:
    if (requests := offer.node_requests) and (tries := offer.scale_ups):
        differs = tries.count != requests.count
        yield [
            _name(offer),
            Cell(f"{requests.count:,}", count(tries.count, "scale-up") * differs),
            Cell(percent(requests.success_rate), f"{percent(tries.success_rate)} of scale-ups" * differs),
            duration(requests.median_seconds_to_usable),
            Cell(
                f"{requests.stockouts:,}",
                f"met {tries.stockouts:,} times" * (tries.stockouts > requests.stockouts),
            ),
        ]


def _trend(report: Report) -> Iterator[Block]:
    """With one cloud, the fleet's own charts say the same."""
    seen = {waits.provider for period in report.trend for waits in period.time_to_schedule_by_provider}
    clouds = {provider: name for provider, name in PROVIDERS.items() if provider in seen}
    if len(clouds) < 2 or sum(period.has_data for period in report.trend) < trends.MIN_PERIODS:
        return
    p95s = {name: [_p95(period, provider) for period in report.trend] for provider, name in clouds.items()}
    lost = {
        name: [
            it.fault_gpu_hours_by_provider.get(provider, 0) if it.has_data else None for it in report.trend
        ]
        for provider, name in clouds.items()
    }
    labels = trends.labels(report)
    own = {name: colours.PROVIDERS[provider] for provider, name in clouds.items()}
    charts = []
    if any(point is not None for points in p95s.values() for point in points):
        charts.append(
            Chart("GPU pods: p95 of time to schedule, by cloud", "durations", labels, p95s, colours=own)
        )
    if any(map(any, lost.values())):
        charts.append(Chart("GPU-hours lost to faults, by cloud", "bars", labels, lost, colours=own))
    rows: list[list[Cell | str]] = [
        [label, *(Cell(duration(p95s[name][at]), _lost(lost[name][at])) for name in clouds.values())]
        for at, label in enumerate(labels)
    ]
    columns = [report.period.capitalize(), *clouds.values()]
    note = f"A p95 of fewer than {FEW_WAITS} waits is not drawn. {trends.footnote(report)}".strip()
    yield Charts(charts, table(f"p95 and GPU-hours lost, {trends.each(report)}", columns, rows, note=note))


def _p95(period: PeriodFigures, provider: str) -> float | None:
    own = (
        it for it in period.time_to_schedule_by_provider if it.provider == provider and it.waits >= FEW_WAITS
    )
    return next((it.p95_seconds for it in own), None)


def _lost(hours: float | None) -> str:
    return "" if hours is None else f"{number(hours)} lost"
