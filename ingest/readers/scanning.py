"""Finds where JSON values end, in a stream of any length, without building them."""

import re
from functools import cache

from whypending.ingest.readers import limits
from whypending.ingest.readers.sources import Stream

_STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
_SCALAR = re.compile(_STRING + rb'|[^\s,:"{}\[\]]++')
_GAP = re.compile(rb"(?:[\s,\x1e]++|\xef\xbb\xbf)*+")
_LEVELS_AT_ONCE = 6
_MOST_INDENT = 200


class DamageError(Exception):
    """The JSON cannot be followed from here."""


@cache
def _balanced() -> re.Pattern[bytes]:
    """Matches up to the next bracket that is not closed within a few levels."""
    flat = rb'[^"{}\[\]]++|' + _STRING
    pattern = b"(?:" + flat + b")*+"
    for _ in range(_LEVELS_AT_ONCE):
        pattern = b"(?:" + flat + rb"|[{\[]" + pattern + rb"[}\]])*+"
    return re.compile(pattern)


class Scanner:
    """A window on a stream. `buffer[position:]` is what has not been consumed."""

    def __init__(self, stream: Stream, first_line: int = 1) -> None:
        self.buffer = b""
        self.position = 0
        self.exhausted = False
        self._stream = stream
        self._line = first_line
        self._counted = 0

    def line_number(self) -> int:
        self._line += self.buffer.count(b"\n", self._counted, self.position)
        self._counted = self.position
        return self._line

    def fill(self) -> bool:
        """Reads more, at least doubling what is held. False at the end of the stream."""
        held = len(self.buffer) - self.position
        block = b"" if self.exhausted else self._stream.read(max(limits.MIB, held))
        if not block:
            self.exhausted = True
            return False
        self.line_number()
        self.buffer = self.buffer[self.position :] + block
        self.position = self._counted = 0
        return True

    def peek(self) -> bytes:
        """The next byte after spaces and commas, or nothing at the end."""
        while True:
            gap = _GAP.match(self.buffer, self.position)
            self.position = gap.end() if gap else self.position
            if len(self.buffer) - self.position > limits.MIB // 4 or not self.fill():
                return self.buffer[self.position : self.position + 1]

    def take(self, expected: bytes) -> bool:
        found = self.peek() == expected
        self.position += found
        return found

    def take_line(self) -> bytes:
        """Consume the rest of the line. If that is over the record limit, return only its end."""
        while (end := self.buffer.find(b"\n", self.position)) < 0:
            if len(self.buffer) - self.position > limits.MAX_RECORD_BYTES:
                self.position = len(self.buffer) - 1
            if not self.fill():
                end = len(self.buffer) - 1
                break
        line, self.position = self.buffer[self.position : end + 1], end + 1
        return line

    def opening_of_line(self) -> bytes | None:
        """The indentation and the brace, if an object starts here and is first on its line."""
        start = self.buffer.rfind(b"\n", max(self.position - _MOST_INDENT, 0), self.position) + 1
        opening = self.buffer[start : self.position + 1]
        return opening if start and opening.lstrip() == b"{" else None

    def skip_to_line(self, opening: bytes) -> bool:
        """Goes on to the next line with this opening. False if a line that is indented less comes first."""
        indent = opening[:-1]
        while self.take_line():
            if len(self.buffer) - self.position < len(opening):
                self.fill()
            if self.buffer.startswith(opening, self.position):
                return True
            if not self.buffer.startswith((indent, b"\n", b"\r"), self.position):
                break
        return False

    def take_value(self) -> bytes:
        """The next value, whole."""
        self.peek()
        while (end := self.value_end()) is None:
            if len(self.buffer) - self.position > limits.MAX_RECORD_BYTES:
                raise DamageError(limits.RECORD_TOO_LARGE)
            if not self.fill():
                raise DamageError("the JSON is cut short")
        if end - self.position > limits.MAX_RECORD_BYTES:
            raise DamageError(limits.RECORD_TOO_LARGE)
        value, self.position = self.buffer[self.position : end], end
        return value

    def value_end(self) -> int | None:
        """Where the value at `position` ends, or `None` if that is not within the buffer."""
        buffer, position, depth = self.buffer, self.position, 0
        if buffer[position : position + 1] not in (b"{", b"["):
            scalar = _SCALAR.match(buffer, position)
            if scalar and scalar.end() < len(buffer):
                return scalar.end()
            return None if scalar else self._stuck(position)
        while position < len(buffer):
            byte = buffer[position]
            if byte == ord('"'):
                return self._stuck(position)
            depth += 1 if byte in b"{[" else -1
            if depth == 0:
                return position + 1
            if depth + _LEVELS_AT_ONCE > limits.MAX_DEPTH:
                self.position = position
                raise DamageError(limits.NESTED_TOO_DEEPLY)
            skipped = _balanced().match(buffer, position + 1)
            position = skipped.end() if skipped else len(buffer)
        return None

    def _stuck(self, position: int) -> int | None:
        """None if an unclosed string may continue past the buffer.

        If its line has ended, raise `DamageError`.
        """
        if self.buffer[position : position + 1] in (b'"', b"") and self.buffer.find(b"\n", position) < 0:
            return None
        raise DamageError("the JSON is malformed or cut short")
