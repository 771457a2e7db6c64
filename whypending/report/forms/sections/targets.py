"""Each target with its verdict, and who missed it."""

from collections.abc import Iterator, Sequence

from whypending.report import headline, wording
from whypending.report.figures import Attainment, Report, Verdict
from whypending.report.forms.blocks import Block, Cell, Table, table
from whypending.report.wording import NOTHING, capitalised, percent

# More would not fit the first page.
_FIRST = 5
_MISSES_OF_A_SORT = 3
_COLUMNS = ["Target", "Result", "Who missed it"]


def first(report: Report) -> Table:
    verdicts = headline.in_order(report.targets)
    note = f"{len(verdicts) - _FIRST} more are in the detail." * (len(verdicts) > _FIRST)
    return _table("", verdicts[:_FIRST], note)


def others(report: Report) -> Iterator[Block]:
    if rest := headline.in_order(report.targets)[_FIRST:]:
        yield _table("The other targets", rest, "")


def result(it: Attainment) -> Cell:
    undecided = f", {it.undecided:,} undecided" * bool(it.undecided)
    if it.too_few:
        return Cell(f"{it.met:,} of {it.met + it.missed:,}", f"too few to judge{undecided}")
    verdict = f"{it.undecided:,} undecided" if it.status == "undecided" else it.status + undecided
    return Cell(wording.attained(it), verdict, it.status)


def _table(caption: str, verdicts: Sequence[Verdict], note: str) -> Table:
    rows: list[list[Cell]] = [
        [
            Cell(capitalised(wording.covered_by(it)), f"{it.percent:g}% {wording.in_time(it)}"),
            _overall(it),
            _who_missed(it),
        ]
        for it in verdicts
    ]
    return table(caption, _COLUMNS, rows, prose=_COLUMNS[2:], note=note, limit=None)


def _overall(it: Verdict) -> Cell:
    if it.status == "met" and it.missed_by:
        return Cell(wording.attained(it), "met, but not by all", "undecided")
    return result(it) if it.waits else Cell(NOTHING, "none on record")


def _who_missed(it: Verdict) -> Cell:
    """The worst cluster, team and kind, so that a long list of clusters does not hide a team."""
    sorts = ([each for each in it.missed_by if each.part == part] for part in ("cluster", "team", "kind"))
    shown = [each for misses in sorts for each in misses[:_MISSES_OF_A_SORT]]
    names = [f"{wording.part_name(each, it)} ({percent(each.attainment)})" for each in shown]
    names += [f"and {len(it.missed_by) - len(shown)} more"] * (len(it.missed_by) > len(shown))
    if not names and it.status == "met":
        return Cell("Nobody", "of those with enough work to judge")
    return Cell(", ".join(names) or NOTHING)
