"""Rows as COPY's messages, in text, CSV or binary. Like PostgreSQL's, each message holds one row."""

import re
from collections.abc import Iterator, Sequence

from whypending.model.text import printable
from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.fetching import TextRow
from whypending.sql.client.output import is_formula
from whypending.sql.server import columns
from whypending.sql.server.columns import Field
from whypending.sql.server.copy_statements import EVERY_COLUMN, CopyFormat
from whypending.sql.server.wire import INT16, INT32

_COPY_DATA = b"d"
_BINARY_HEADER = b"PGCOPY\n\xff\r\n\0" + INT32.pack(0) * 2
_BINARY_TRAILER = INT16.pack(-1)
_LETTERS = {b"\b": b"b", b"\f": b"f", b"\n": b"n", b"\r": b"r", b"\t": b"t", b"\v": b"v"}
_END_OF_DATA = rb"\."


def writer_for(fields: Sequence[Field], format: CopyFormat) -> columns.RowWriter:
    if format.name == "binary":
        return _BinaryWriter(fields)
    return _CsvWriter(fields, format) if format.name == "csv" else _TextWriter(fields, format)


class _BinaryWriter(columns.RowWriter):
    """Drivers look for the header in the same message as the first row."""

    _header = _BINARY_HEADER

    def rows(self, rows: Sequence[TextRow]) -> Iterator[bytes]:
        if self._header:
            yield from columns.data_rows(self._fields, rows[:1], letter=_COPY_DATA, prefix=self._header)
            rows, self._header = rows[1:], b""
        if rows:
            yield from columns.data_rows(self._fields, rows, letter=_COPY_DATA)

    def end(self) -> Iterator[bytes]:
        yield _message(self._header + _BINARY_TRAILER)


class _TextWriter(columns.RowWriter):
    def __init__(self, fields: Sequence[Field], format: CopyFormat) -> None:
        super().__init__(fields)
        self._format = format
        self._delimiter = format.delimiter.encode()
        self._null = format.null.encode()
        self._special = _any_of(b"\\" + self._delimiter + b"".join(_LETTERS))

    def start(self) -> Iterator[bytes]:
        if self._format.header:
            names = [self._cell(Field("", columns.TEXT), field.name) for field in self._fields]
            yield _message(self._delimiter.join(names) + b"\n")

    def rows(self, rows: Sequence[TextRow]) -> Iterator[bytes]:
        if columns.is_one_wide_row(rows):
            # It is never copied whole, and so is encoded twice: to measure, and to send.
            yield _COPY_DATA + INT32.pack(4 + sum(map(len, self._line_in_slices(rows[0]))))
            yield from self._line_in_slices(rows[0])
            return
        cells = [
            [self._null if text is None else self._cell(field, text) for text in texts]
            for field, texts in zip(self._fields, zip(*rows, strict=True), strict=True)
        ]
        yield b"".join([_message(self._delimiter.join(line) + b"\n") for line in zip(*cells, strict=True)])

    def _line_in_slices(self, row: TextRow) -> Iterator[bytes]:
        for position, (field, text) in enumerate(zip(self._fields, row, strict=True), start=1):
            if text is None:
                yield self._null
            elif len(text) <= columns.SLICE_LENGTH:
                yield self._cell(field, text)
            else:
                yield from self._cell_in_slices(field, text)
            yield b"\n" if position == len(row) else self._delimiter

    def _cell(self, field: Field, text: str) -> bytes:
        return self._escaped(field.type.text(text))

    def _cell_in_slices(self, field: Field, text: str) -> Iterator[bytes]:
        return map(self._escaped, columns.slices(field, text))

    def _escaped(self, value: bytes) -> bytes:
        return self._special.sub(lambda found: b"\\" + _LETTERS.get(found[0], found[0]), value)


class _CsvWriter(_TextWriter):
    """Text that a spreadsheet would run gets a leading `'`, as in `whypending sql --format csv`."""

    def __init__(self, fields: Sequence[Field], format: CopyFormat) -> None:
        super().__init__(fields, format)
        self._quote = format.quote.encode()
        self._escape = format.escape.encode()
        self._special = _any_of(self._quote + self._escape)
        self._needing_quotes = _any_of(self._delimiter + self._quote + b"\r\n")
        self._always_quoted = _named(fields, format.force_quote)

    def _cell(self, field: Field, text: str) -> bytes:
        value = self._formula_mark(field, text) + field.type.text(text)
        is_plain = value not in (self._null, _END_OF_DATA) and not self._needing_quotes.search(value)
        if is_plain and field.name not in self._always_quoted:
            return value
        return self._quote + self._escaped(value) + self._quote

    def _cell_in_slices(self, field: Field, text: str) -> Iterator[bytes]:
        yield self._quote + self._escaped(self._formula_mark(field, text))
        yield from super()._cell_in_slices(field, text)
        yield self._quote

    def _escaped(self, value: bytes) -> bytes:
        return self._special.sub(lambda found: self._escape + found[0], value)

    def _formula_mark(self, field: Field, text: str) -> bytes:
        if field.type is not columns.TEXT or not is_formula(text):
            return b""
        self.warning = (
            "Text that a spreadsheet would run was given a leading '. The text and binary formats are exact."
        )
        return b"'"


def _named(fields: Sequence[Field], names: Sequence[str]) -> set[str]:
    """The fields' own spelling of these names."""
    spellings = {field.name.lower(): field.name for field in fields}
    if EVERY_COLUMN in names:
        return {field.name for field in fields}
    for name in names:
        if name.lower() not in spellings:
            raise SqlError(State.UNDEFINED_COLUMN, f"COPY has no column {printable(name)} for FORCE_QUOTE.")
    return {spellings[name.lower()] for name in names}


def _any_of(characters: bytes) -> re.Pattern[bytes]:
    return re.compile(b"|".join(re.escape(bytes([character])) for character in characters))


def _message(data: bytes) -> bytes:
    return _COPY_DATA + INT32.pack(len(data) + 4) + data
