"""What became of the GPUs that were paid for, and the work that waited while some stood idle."""

from collections.abc import Iterator, Sequence

from whypending.report import wording
from whypending.report.figures import Report, Unusable
from whypending.report.forms.blocks import Block, Cell, Table, table
from whypending.report.gpu_figures import Demand, GpuUse, Use
from whypending.report.wording import NOTHING, family_name, gpu_hours, listed, money, number, percent

_POOLS = 6


def blocks(report: Report) -> Iterator[Block]:
    use = report.gpu_use
    if use is None or report.gpu_hours_unusable is None:
        yield "Nodes belong to no team, so their use and cost are in the report for the cluster or the fleet."
    elif not use.total.installed_gpu_hours:
        yield f"No GPU node is on record for this {report.period}, so nothing can be said of idle GPUs."
        return
    else:
        whole = [(Cell("All GPUs", tone="total"), use.total)] * (len(use.families) > 1)
        families = [(Cell(family_name(each.gpu_family)), each) for each in use.families]
        yield _uses("GPU-hours by chip", "Chip", whole + families, use, _prices(use), None)
        pools = [(_pool(each.node_pool, each.cluster, each.gpu_family), each) for each in use.pools]
        yield _uses("The pools with most idle GPUs", "Node pool", pools, use, "", _POOLS)
        if report.gpu_hours_unusable.gpu_hours:
            yield _unusable(report.gpu_hours_unusable)
    if known := [each for each in report.gpu_demand if each.gpu_family]:
        yield table(
            "GPU-hours of waiting, beside idle GPUs of the same chip",
            ["Chip", "Waited", "Idle in the same cluster", "Idle in another", "Idle nowhere", "Where"],
            [_demand(each) for each in known],
            prose=["Where"],
            note="Only the last figure is a reason to buy. An idle GPU may need a change of quota, taint or "
            "packing before the waiting work can use it.",
        )


def _uses(
    caption: str, column: str, named: Sequence[tuple[Cell, Use]], use: GpuUse, note: str, limit: int | None
) -> Table:
    def cell(hours: float, cost: float | None, share: str = "") -> Cell:
        priced = money(cost, use.currency) if cost else ""
        return Cell(number(hours), ", ".join(filter(None, (share, priced))))

    rows = [
        [
            name,
            cell(it.installed_gpu_hours, it.installed_cost),
            cell(it.held_gpu_hours, it.held_cost),
            cell(it.idle_gpu_hours, it.idle_cost, percent(it.idle_gpu_hours / it.installed_gpu_hours)),
            cell(it.unusable_gpu_hours, it.unusable_cost),
        ]
        for name, it in named
    ]
    return table(caption, [column, "Installed", "Held", "Idle", "Unusable"], rows, note=note, limit=limit)


def _prices(use: GpuUse) -> str:
    if use.total.installed_cost is None:
        return "No prices are set, so there are no costs."
    notes = {"At the default price": use.default_priced, "With no price, and so in no cost": use.unpriced}
    return " ".join(f"{what}: {listed(families, 8)}." for what, families in notes.items() if families)


def _pool(name: str | None, cluster: str | None, family: str | None) -> Cell:
    return Cell(name or "No pool", ", ".join(filter(None, [cluster, family])))


def _unusable(figures: Unusable) -> Table:
    is_priced = figures.cost is not None
    rows: list[list[Cell | str]] = [
        [
            _pool(pool.node_pool, pool.cluster, pool.gpu_family),
            number(pool.gpu_hours),
            number(pool.broken_gpu_hours),
            *[money(pool.cost, figures.currency)] * is_priced,
        ]
        for pool in figures.pools
    ]
    unpriced = f"{wording.capitalised(gpu_hours(figures.unpriced_gpu_hours))} have no price."
    return table(
        "The pools with most unusable GPUs",
        ["Node pool", "GPU-hours", "Of them broken", *["Cost"] * is_priced],
        rows,
        note=unpriced * (is_priced and bool(figures.unpriced_gpu_hours)),
        limit=_POOLS,
    )


def _demand(it: Demand) -> list[Cell | str]:
    hours = (it.waiting_gpu_hours, it.idle_here_gpu_hours, it.idle_elsewhere_gpu_hours, it.short_gpu_hours)
    where = f"Waited in {listed(it.waiting_clusters, 2)}; idle in {listed(it.idle_clusters, 2)}"
    return [family_name(it.gpu_family), *map(number, hours), where if it.idle_clusters else NOTHING]
