"""Terminal widgets for `status` and `check`. Text from a cluster is never interpreted as Rich markup."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text

from whypending.model.text import printable

WIDTH, HEIGHT = 100, 40
GOOD, DOUBTFUL, BAD, QUIET = "bold green", "bold yellow", "bold red", "dim"


class Column(NamedTuple):
    name: str
    # The column takes the width that the others leave, and wraps.
    is_elastic: bool = False
    is_number: bool = False


@dataclass(frozen=True)
class Verbatim:
    """A line to be copied, which is neither cut nor wrapped."""

    text: str

    def __rich_console__(self, _console: Console, _options: ConsoleOptions) -> RenderResult:
        yield Segment(printable(self.text), Style(color="cyan"))
        yield Segment.line()


def line(text: str, style: str = "") -> Text:
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def prose(*parts: str | tuple[str, str]) -> Text:
    """Each part is text, or text and its style."""
    return Text.assemble(
        *((printable(it), "") if isinstance(it, str) else (printable(it[0]), it[1]) for it in parts)
    )


def labelled(label: str, text: str | Text, margin: int, style: str = "bold") -> Table:
    grid = Table.grid(expand=True)
    grid.add_column(width=margin, no_wrap=True)
    grid.add_column(ratio=1, overflow="fold")
    grid.add_row(Text(label, style), prose(text) if isinstance(text, str) else text)
    return grid


def table(columns: Sequence[Column], rows: Iterable[Sequence[object]], widest: int = 32) -> Table:
    grid = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, expand=any(it.is_elastic for it in columns))
    for name, is_elastic, is_number in columns:
        sizing = {"ratio": 1, "overflow": "fold"} if is_elastic else {"max_width": widest}
        grid.add_column(name, justify="right" if is_number else "left", no_wrap=not is_elastic, **sizing)
    for row in rows:
        grid.add_row(
            *(prose(f"{it:,}" if isinstance(it, int) else "-" if it is None else str(it)) for it in row)
        )
    return grid


def shell_words(command: str) -> list[str]:
    """Splits a command into words and keeps their quotes, so that a line can be broken between any two."""
    return re.findall(r"""(?:'[^']*'|"[^"]*"|\S)+""", command)


def draw(parts: Iterable[RenderableType], *, width: int = WIDTH, color: bool = False) -> str:
    buffer = io.StringIO()
    console = Console(
        file=buffer,
        width=width,
        height=HEIGHT,
        force_terminal=color,
        color_system="standard" if color else None,
    )
    for part in parts:
        text = part if isinstance(part, Text) else Text()
        console.print(part, crop=False, no_wrap=text.no_wrap, overflow=text.overflow, markup=False)
    return "".join(f"{each.rstrip()}\n" for each in buffer.getvalue().splitlines())
