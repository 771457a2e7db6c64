"""YAML forbids tabs as indentation, and an editor may have put one for two, four or eight spaces."""

import textwrap
from typing import Self

import msgspec

from whypending.ingest.decoding.yamls import YamlLoader

_WIDTHS = (2, 4, 8)
# Do not try several tab widths on a longer text, which is unlikely to have been edited by hand.
_MOST_LINES = 20_000


class TabbedLine(str):
    """A line whose indentation held tabs. They are expanded, and `indent` is how it was written."""

    __slots__ = ("indent",)
    indent: str

    @classmethod
    def of(cls, expanded: str, indent: str) -> Self:
        line = cls(expanded)
        line.indent = indent
        return line


def with_tabs_resolved(lines: list[str]) -> list[str]:
    """The lines with tabs expanded to the width that makes them valid YAML.

    If that is ambiguous, the tabs stay.
    """
    if TabbedLine not in map(type, lines):
        return lines
    # An editor that converts spaces to tabs leaves no run of spaces as wide as a tab, which suggests the
    # width.
    longest_run = max(_indent(line).count(" ") for line in lines)
    converted = next((width for width in _WIDTHS if width > longest_run), None)
    readings = {}
    for width in _WIDTHS if len(lines) <= _MOST_LINES else ():
        candidate = _indented(lines, width)
        document = YamlLoader().load(textwrap.dedent("\n".join(candidate)))
        if document.broken_at is None and width == converted:
            return candidate
        if document.broken_at is None:
            readings[msgspec.json.encode(document.value)] = candidate
    return readings.popitem()[1] if len(readings) == 1 else _indented(lines, None)


def _indent(line: str) -> str:
    return line.indent if isinstance(line, TabbedLine) else line[: len(line) - len(line.lstrip())]


def _indented(lines: list[str], width: int | None) -> list[str]:
    return [(_indent(line).expandtabs(width) if width else _indent(line)) + line.lstrip() for line in lines]
