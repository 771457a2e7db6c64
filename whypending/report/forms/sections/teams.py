"""What each team held and waited for, and how much of each quota was used."""

from collections.abc import Iterator

from whypending.report.figures import Report
from whypending.report.forms.blocks import Block, Cell, table
from whypending.report.wording import NOTHING, listed, number, percent, title_of

_MOST_TEAMS = 15


def blocks(report: Report) -> Iterator[Block]:
    if report.teams:
        yield table(
            "GPU-hours by team",
            ["Team", "Held", "Waited", "Of that, on faults", "Top fault"],
            [
                [
                    it.team,
                    *map(number, (it.held_gpu_hours, it.waiting_gpu_hours, it.fault_gpu_hours)),
                    title_of(it.top_fault),
                ]
                for it in report.teams
            ],
            prose=["Top fault"],
            limit=_MOST_TEAMS,
        )
    else:
        yield f"No team held or waited for a GPU this {report.period}."
    if report.quotas:
        yield table(
            "Quota used against quota granted, in GPU-hours",
            ["Quota", "Granted", "Used", "Share used", "Used by"],
            [
                [
                    Cell("/".join(filter(None, [it.namespace, it.name])), f"{it.kind} in {it.cluster}"),
                    number(it.granted_gpu_hours),
                    number(it.used_gpu_hours),
                    percent(it.used_gpu_hours / it.granted_gpu_hours if it.granted_gpu_hours else None),
                    listed(it.teams, 3) if it.teams else NOTHING,
                ]
                for it in report.quotas
            ],
            prose=["Used by"],
            note="A queue can use more than it was granted by borrowing."
            * any(it.used_gpu_hours > it.granted_gpu_hours for it in report.quotas),
        )
