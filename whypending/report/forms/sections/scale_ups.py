"""Scale-ups by cluster, and the groups, zones and machine types that failed most."""

from collections.abc import Iterator

from whypending.explain.wording import group_name
from whypending.report.figures import Attempts, Report
from whypending.report.forms.blocks import Block, Cell, table
from whypending.report.wording import count, duration, percent, title_of


def blocks(report: Report) -> Iterator[Block]:
    scale_ups = report.scale_ups
    if scale_ups.total is None:
        yield f"No scale-up is on record for this {report.period}."
        return
    groups = [scale_ups.total] * (len(scale_ups.clusters) > 1) + scale_ups.clusters
    yield table(
        "",
        ["Where", "Attempts", "Succeeded", "Median", "Longest", "Never joined"],
        [_row(group) for group in groups],
        note="Times are to a usable node. Nodes that never joined are counted in every attempt.",
        limit=None,
    )
    if scale_ups.total.stockouts:
        yield _stockouts(scale_ups.total)
    worst = {
        "Node group": scale_ups.worst_groups,
        "Zone": scale_ups.worst_zones,
        "Machine type": scale_ups.worst_machine_types,
    }
    rows: list[list[Cell | str]] = [
        [
            Cell(group_name(each.name or ""), f"{kind} in {each.cluster}"),
            f"{each.failed + each.partial:,} of {each.attempts:,}",
            title_of(each.commonest_failure),
        ]
        for kind, attempts in worst.items()
        for each in attempts
    ]
    if rows:
        columns = ["Where", "Fell short", "Commonest cause"]
        yield table("The worst groups, zones and machine types", columns, rows, prose=columns[2:])


def _stockouts(total: Attempts) -> str:
    return (
        f"A stockout was met {count(total.stockouts, 'time')}, retries included. Of those, "
        f"{total.compact_placement_stockouts or 'none'} hit a group known to use compact placement, and "
        f"{total.spot_stockouts or 'none'} a group known to be spot."
    )


def _row(group: Attempts) -> list[Cell | str | int]:
    short = {"failed": group.failed, "partial": group.partial}
    return [
        Cell(group.cluster) if group.cluster else Cell("All clusters", tone="total"),
        Cell(f"{group.attempts:,}", f"{count(group.undecided, 'outcome')} not known" * bool(group.undecided)),
        Cell(percent(group.success_rate, 1), ", ".join(f"{n:,} {state}" for state, n in short.items() if n)),
        duration(group.median_seconds_to_usable),
        duration(group.longest_seconds_to_usable),
        group.nodes_never_joined,
    ]
