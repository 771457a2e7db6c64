"""Reads a CSV row by row, so that a damaged row does not lose the rows after it."""

import csv
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from whypending.ingest.readers import limits

_UNCLOSED = "a quote in this row is never closed"
# An event's message is a few lines at most.
_MOST_LINES_IN_ROW = 200


class Row(NamedTuple):
    line: int
    cells: list[str]
    # Why the cells cannot be trusted.
    fault: str | None = None


class Rows:
    """`starts_row` says whether a line's cells look like a new row, and not the middle of a quoted cell."""

    def __init__(
        self, lines: Iterator[tuple[int, str]], delimiter: str, starts_row: Callable[[list[str]], bool]
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_RECORD_BYTES))
        self._lines = lines
        self._delimiter = delimiter
        self._starts_row = starts_row
        # Lines that an unclosed quote took in, and that are to be read again.
        self._returned: deque[tuple[int, str]] = deque()
        self._taken: list[tuple[int, str]] = []
        self._is_unclosed = False

    def __iter__(self) -> Iterator[Row]:
        while first := self._next_line():
            self._taken, self._is_unclosed = [first], False
            try:
                # Be lenient with a one-line row, such as one with a space after a quote. A longer one must
                # parse strictly.
                cells = next(self._reader(self._lines_of_row()), [])
                if self._taken[1:] and not self._is_unclosed:
                    next(self._reader((text for _, text in self._taken), strict=True))
            except csv.Error:
                cells, self._is_unclosed = [], True
            if self._is_unclosed:
                self._returned.extendleft(reversed(self._taken[1:]))
            yield Row(first[0], cells, _UNCLOSED if self._is_unclosed else None)

    def _reader(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=strict)

    def _next_line(self) -> tuple[int, str] | None:
        return self._returned.popleft() if self._returned else next(self._lines, None)

    def _lines_of_row(self) -> Iterator[str]:
        """The lines of one row. The csv parser asks for another only while a quote is open."""
        yield self._taken[0][1]
        size = 0
        while len(self._taken) < _MOST_LINES_IN_ROW and (line := self._next_line()):
            self._taken.append(line)
            size += len(line[1])
            if size > limits.MAX_RECORD_BYTES or self._starts_row(next(self._reader(iter([line[1]])), [])):
                break
            yield line[1]
        self._is_unclosed = True
