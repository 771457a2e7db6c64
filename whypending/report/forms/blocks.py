"""What a page is made of. Every string is plain text, which each form escapes in its own way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_MAX_ROWS = 10


class Cell(NamedTuple):
    text: str
    # Smaller, below the text.
    note: str = ""
    # `met`, `missed` or `undecided`, which sets the colour. The text always says the same in words.
    tone: str = ""


@dataclass(frozen=True)
class Table:
    """The first column names the row. The others hold numbers, except those listed in `prose`."""

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    prose: Sequence[str] = ()
    note: str = ""


@dataclass(frozen=True)
class Chart:
    """Series by period, with None for one that has no figure."""

    title: str
    kind: Literal["bars", "shares", "durations"]
    periods: Sequence[str]
    series: dict[str, list[float | None]]
    # A level to draw across the chart, and its name.
    goal: tuple[str, float] | None = None
    # By series, where those are classes, owners or clouds.
    colours: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Charts:
    """Drawn side by side. `table` holds their figures, for Markdown and for screen readers."""

    charts: Sequence[Chart]
    table: Table


@dataclass(frozen=True)
class Story:
    """An incident. Each link of the chain is a time, what happened and the message."""

    heading: str
    place: str
    owner: str
    facts: Sequence[tuple[str, str]]
    summary: str
    fix: str
    yaml: str
    chain_title: str
    chain: Sequence[tuple[str, str, str]]
    commands: Sequence[str]


class Point(NamedTuple):
    heading: str
    text: str
    note: str
    figure: Cell


@dataclass(frozen=True)
class Points:
    """A numbered list."""

    points: Sequence[Point]


Block = str | Table | Charts | Story | Points | dict[str, str]


class Section(NamedTuple):
    anchor: str
    heading: str
    blocks: Iterable[Block]


@dataclass(frozen=True, kw_only=True)
class Page:
    title: str
    eyebrow: str
    simulated: bool
    heading: str
    period: str
    # For Markdown, which has no heading beside the title, if it needs other words than `period`.
    dateline: str | None
    summary: Sequence[str]
    caveats: Sequence[str]
    tiles: Sequence[tuple[str, Cell]]
    # These share the first printed page with the summary.
    brief: list[Section] = field(default_factory=list)
    sections: list[Section]


def table(
    caption: str,
    columns: Sequence[str],
    rows: Sequence[Sequence[Cell | str | int]],
    *,
    prose: Sequence[str] = (),
    note: str = "",
    limit: int | None = _MAX_ROWS,
) -> Table:
    shown = rows[:limit]
    if len(shown) < len(rows):
        note = f"The first {len(shown)} of {len(rows):,}; the JSON form has them all. {note}".strip()
    return Table(caption, columns, [[_cell(value) for value in row] for row in shown], prose, note)


def _cell(value: Cell | str | int) -> Cell:
    if isinstance(value, Cell):
        return value
    return Cell(value if isinstance(value, str) else f"{value:,}")
