"""What to do about each fault, and whose move it is."""

from collections.abc import Iterator, Mapping, Sequence

from whypending.report import wording
from whypending.report.figures import Action, Report
from whypending.report.forms.blocks import Block, Cell, Table, table
from whypending.report.wording import OWNERS, gpu_hours, listed, number, title_of

_MOST = 5


def blocks(report: Report) -> Iterator[Block]:
    if faults := [each for each in report.actions if not each.is_ordinary]:
        yield _table("", "Fault", faults)
    else:
        yield "Nothing broken kept a pod waiting."
    if for_room := [each for each in report.actions if each.is_ordinary]:
        yield _table("Where work only waited for room", "Cause", for_room)


def owners(main: str, hours: Mapping[str, float]) -> str:
    """A class with several owners names each with its GPU-hours, as the table by owner counts them."""
    shares = {name: each for name, each in hours.items() if each}
    return (
        ", ".join(f"{OWNERS[name]} {number(each)}" for name, each in shares.items())
        if len(shares) > 1
        else OWNERS[main]
    )


def _table(caption: str, first: str, actions: Sequence[Action]) -> Table:
    rows = [
        [
            Cell(f"{rank}. {title_of(action.failure_class)}", listed(action.clusters, 2)),
            Cell(action.action, f"{action.description}."),
            Cell(owners(action.owner, action.gpu_hours_by_owner), _who_acts(action)),
            _saving(action),
        ]
        for rank, action in enumerate(actions, 1)
    ]
    return table(
        caption, [first, "Action", "Owner", "Would have saved"], rows, prose=["Action", "Owner"], limit=_MOST
    )


def _who_acts(action: Action) -> str:
    """Who in the company has to act. Even a provider's fault needs someone to take it up."""
    notes = {"provider": "through the platform team", "none": "the platform team looks for one"}
    return listed(action.teams, 3) if action.owner == "workload" else notes.get(action.owner, "")


def _saving(action: Action) -> Cell:
    waits = f"{wording.duration(action.wait_hours_saved * 3600)} of waits"
    return (
        Cell(gpu_hours(action.gpu_hours_saved), waits) if action.gpu_hours_saved else Cell(waits, "no GPUs")
    )
