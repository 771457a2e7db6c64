"""Cuts the rows of a `kubectl get` table into cells, by its header."""

import re

from whypending.ingest.readers.text.subjects import NAME
from whypending.ingest.readers.times import AGE

Cells = dict[str, str]

_HEADER = re.compile(r"\s*+(?:(?:NAMESPACE ++)?NAME(?: ++[A-Z(][A-Z\d()%/._-]*+)++|VALUE)\s*$")
_COLUMN = re.compile(
    r"RESERVED IN|ADMITTED BY|INSTANCE TYPE|ACCESS MODES|NODE SELECTOR|IMAGE ID|NOMINATED NODE"
    r"|READINESS GATES|\S++"
)
_CELL = re.compile(r"\S++(?: \S++)*+")
_NAME = re.compile(rf"(?:[a-z0-9.-]++/)?(?![A-Z]){NAME}(?: \(default\))?")
_TRUTH = "True|False|Unknown"
# Patterns for the cells that can be empty, to tell which are missing when the alignment is lost.
_SHAPES = {
    "ACCESS MODES": "R[A-Z,]+",
    "ADMITTED": _TRUTH,
    "CAPACITY": r"\d+\w*|spot|on-demand|reserved|(?!True|False|Unknown)[A-Z]\w+",
    "DURATION": AGE,
    "FINISHED": _TRUTH,
    "NODE": r"[a-z].*",
    "PREFILL": r"\d+",
    "RESERVED IN": r"[a-z0-9].*",
    "TYPE": r"[a-z]\w*[.-].*|Standard_.*",
    "VOLUME": "pvc-.*",
    "ZONE": r"[a-z].*",
}
_NO_VALUE = ("<none>", "<unset>", "<unknown>")


def is_header(line: str) -> bool:
    return bool(_HEADER.match(line))


class Table:
    def __init__(self, header: str) -> None:
        columns = list(_COLUMN.finditer(header.strip()))
        self.columns = [column[0] for column in columns]
        self._by_start = {column.start(): column[0] for column in columns}
        self._is_squeezed = "  " not in header.strip()

    def is_kubectls(self) -> bool:
        """Whether the header alone is clearly kubectl's. That matters when `grep` has left no rows."""
        return "AGE" in self.columns and len(self.columns) > 3

    def has_row(self, line: str) -> bool:
        words = line.split()
        if self.columns == ["VALUE"]:
            return words[0].startswith(("map[", "[", "<none>")) or len(words) == 1
        if not _NAME.fullmatch(words[0]) or words[0].endswith(":") or len(words) < 2:
            return False
        # If the spaces between columns were squeezed, tell a row from a sentence by its numbers.
        return "  " in line.strip() or (self._is_squeezed and any(_is_value(word) for word in words[1:]))

    def cells(self, line: str) -> Cells:
        """The row's cells by column, without those that are empty or `<none>`."""
        line = line.strip()
        found = list(_CELL.finditer(line))
        if self._is_squeezed:
            cells = self._by_shape(line.split())
        elif len(found) < len(self.columns) and all(cell.start() in self._by_start for cell in found):
            cells = {self._by_start[cell.start()]: cell[0] for cell in found}
        else:
            cells = self._by_shape([cell[0] for cell in found])
        return {column: cell for column, cell in cells.items() if cell not in _NO_VALUE}

    def _by_shape(self, values: list[str]) -> Cells:
        columns, cells = self.columns, {}
        # A final AGE or LABELS cell is never empty, so take it first, whatever is missing or split before it.
        if columns[-1] in ("AGE", "LABELS") and len(values) > 1:
            cells[columns[-1]] = values[-1]
            columns, values = columns[:-1], values[:-1]
        position = 0
        for index, column in enumerate(columns):
            if position == len(values):
                break
            is_one_missing = len(values) - position < len(columns) - index
            if not is_one_missing or re.fullmatch(_SHAPES.get(column, ".*"), values[position][:300]):
                cells[column] = values[position]
                position += 1
        return cells


def _is_value(word: str) -> bool:
    return word[0].isdigit() or word.startswith(("<", "[", "map[")) or word in ("True", "False")
