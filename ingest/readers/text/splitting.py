"""Splits a text into clean lines, a piece at a time, since cleaning makes several copies of its input."""

import re
from collections.abc import Callable

from whypending.ingest.readers import limits
from whypending.ingest.readers.text.cleaning import clean

_LINE_END = re.compile(rb"\r\n|[\r\n]")


def clean_lines(content: bytes, on_long_line: Callable[[int], None]) -> list[str]:
    """`on_long_line` is given the number of each line that was cut to the limit."""
    lines: list[str] = []
    start = 0
    while len(content) - start > limits.MAX_LINE_BYTES:
        limit = start + limits.MAX_LINE_BYTES
        end = content.rfind(b"\n", start, limit) + 1 or content.rfind(b"\r", start, limit - 1) + 1
        if end:
            # The piece ends with a newline, so drop the empty line that `clean` finds after it.
            lines += _cleaned(content[start:end])[:-1]
        else:
            on_long_line(len(lines) + 1)
            lines += _cleaned(content[start:limit])
            end = ending.end() if (ending := _LINE_END.search(content, limit)) else len(content)
        start = end
    lines += _cleaned(content[start:])
    return lines


def _cleaned(piece: bytes) -> list[str]:
    return clean(piece.decode(errors="replace"))
