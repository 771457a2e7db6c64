"""DuckDB's types and values as PostgreSQL's, in text and in binary."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from pygwire import messages

from whypending.sql.client import values
from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.fetching import TextRow
from whypending.sql.server import pg_types
from whypending.sql.server.wire import INT16, INT32

Encoder = Callable[[str], bytes]

TEXT_FORMAT = 0
BINARY_FORMAT = 1
SLICE_LENGTH = 256 * 1024
_NULL = INT32.pack(-1)
_INT64 = struct.Struct("!q")
EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FLOAT_WORDS = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN", "-nan": "NaN"}


class WireType(NamedTuple):
    """A PostgreSQL type, and how to write DuckDB's text for a value in each of its formats."""

    name: str
    oid: int
    size: int
    binary: Encoder
    text: Encoder


def _wire_type(name: str, binary: Encoder, text: Encoder = str.encode) -> WireType:
    kind = pg_types.BY_NAME[name]
    return WireType(kind.sql_name, kind.oid, kind.size, binary, text)


def _timestamp(text: str) -> bytes:
    endless = {"infinity": 2**63 - 1, "-infinity": -(2**63)}
    return _INT64.pack(endless.get(text) or (values.read_timestamp(text) - EPOCH) // _MICROSECOND)


def _date(text: str) -> bytes:
    endless = {"infinity": 2**31 - 1, "-infinity": -(2**31)}
    return INT32.pack(endless.get(text) or (date.fromisoformat(text) - EPOCH.date()).days)


def _time(text: str) -> bytes:
    return _INT64.pack((datetime.combine(EPOCH, time.fromisoformat(text), UTC) - EPOCH) // _MICROSECOND)


def _interval(text: str) -> bytes:
    months, days, micros = values.read_interval(text)
    return struct.pack("!qii", micros, days, months)


def _numeric(text: str) -> bytes:
    from psycopg.types.numeric import DecimalBinaryDumper

    return bytes(DecimalBinaryDumper(Decimal).dump(Decimal(text)) or b"")


def _float_text(text: str) -> bytes:
    return _FLOAT_WORDS.get(text, text).encode()


def _interval_text(text: str) -> bytes:
    return text.replace("month", "mon").encode()


def _bytea_text(text: str) -> bytes:
    return f"\\x{values.read_blob(text).hex()}".encode()


TEXT = _wire_type("text", str.encode)
_JSON = _wire_type("json", str.encode)
_INT2 = _wire_type("int2", lambda text: INT16.pack(int(text)))
_INT4 = _wire_type("int4", lambda text: INT32.pack(int(text)))
_INT8 = _wire_type("int8", lambda text: _INT64.pack(int(text)))

BY_FAMILY: dict[str, WireType] = {
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT"), _INT2),
    **dict.fromkeys(("USMALLINT", "INTEGER"), _INT4),
    **dict.fromkeys(("UINTEGER", "BIGINT"), _INT8),
    **dict.fromkeys(("UBIGINT", "HUGEINT", "UHUGEINT", "DECIMAL"), _wire_type("numeric", _numeric)),
    **dict.fromkeys(values.TIMESTAMP_TYPES, _wire_type("timestamp", _timestamp)),
    **dict.fromkeys(values.ZONED_TIMESTAMP_TYPES, _wire_type("timestamptz", _timestamp)),
    **dict.fromkeys(("JSON", "NESTED"), _JSON),
    "BOOLEAN": _wire_type("bool", lambda text: bytes([text == "true"]), lambda text: text[0].encode()),
    "FLOAT": _wire_type("float4", lambda text: struct.pack("!f", float(text)), _float_text),
    "DOUBLE": _wire_type("float8", lambda text: struct.pack("!d", float(text)), _float_text),
    "DATE": _wire_type("date", _date),
    "TIME": _wire_type("time", _time),
    "INTERVAL": _wire_type("interval", _interval, _interval_text),
    "UUID": _wire_type("uuid", lambda text: UUID(text).bytes),
    "BLOB": _wire_type("bytea", values.read_blob, _bytea_text),
}


class Field(NamedTuple):
    """A result column, with the type and format in which this client gets it."""

    name: str
    type: WireType
    format: int = TEXT_FORMAT


def wire_type(type_name: str) -> WireType:
    """What has no counterpart, a bare NULL included, is text."""
    return BY_FAMILY.get(values.family(type_name), TEXT)


def expand_formats(formats: Sequence[int], count: int) -> list[int]:
    """A client gives no format code, one for all values, or one for each."""
    if len(formats) <= 1:
        return [formats[0] if formats else TEXT_FORMAT] * count
    if len(formats) != count:
        raise SqlError(
            State.PROTOCOL_VIOLATION, f"{len(formats)} format codes were given for {count} values."
        )
    return list(formats)


def row_description(fields: Sequence[Field]) -> messages.RowDescription:
    return messages.RowDescription(
        [
            messages.FieldDescription(
                name=name, type_oid=kind.oid, type_size=kind.size, type_modifier=-1, format_code=code
            )
            for name, kind, code in fields
        ]
    )


class RowWriter:
    """Encodes one result as DataRow messages. COPY has writers of its own."""

    warning: str | None = None

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = fields

    def start(self) -> Iterator[bytes]:
        return iter(())

    def rows(self, rows: Sequence[TextRow]) -> Iterator[bytes]:
        return data_rows(self._fields, rows)

    def end(self) -> Iterator[bytes]:
        return iter(())


def data_rows(
    fields: Sequence[Field], rows: Sequence[TextRow], *, letter: bytes = b"D", prefix: bytes = b""
) -> Iterator[bytes]:
    """The rows as messages, in pieces that need not end where a message does. Each starts with `prefix`."""
    head = prefix + INT16.pack(len(fields))
    if is_one_wide_row(rows):
        return _row_in_slices(fields, rows[0], letter, head)
    return iter([_rows_at_once(fields, rows, letter, head)])


def is_one_wide_row(rows: Sequence[TextRow]) -> bool:
    return len(rows) == 1 and sum(len(text or "") for text in rows[0]) > SLICE_LENGTH


def _rows_at_once(fields: Sequence[Field], rows: Sequence[TextRow], letter: bytes, head: bytes) -> bytes:
    """This is the hot loop, so it packs the messages without message objects."""
    pack = INT32.pack
    columns = []
    for field, texts in zip(fields, zip(*rows, strict=True), strict=True):
        with _encoding(field) as encode:
            columns.append([_NULL if t is None else pack(len(cell := encode(t))) + cell for t in texts])
    overhead = 4 + len(head)
    bodies = map(b"".join, zip(*columns, strict=True))
    return b"".join([letter + pack(len(body) + overhead) + head + body for body in bodies])


def _row_in_slices(fields: Sequence[Field], row: TextRow, letter: bytes, head: bytes) -> Iterator[bytes]:
    """One row may be huge, so it is never copied whole. It is encoded twice: to measure, and to send."""
    cells = list(zip(fields, row, strict=True))
    sizes = [-1 if text is None else sum(map(len, slices(field, text))) for field, text in cells]
    yield letter + INT32.pack(4 + len(head) + sum(4 + max(size, 0) for size in sizes)) + head
    for (field, text), size in zip(cells, sizes, strict=True):
        yield INT32.pack(size)
        yield from () if text is None else slices(field, text)


def slices(field: Field, text: str) -> Iterator[bytes]:
    with _encoding(field) as encode:
        if encode is str.encode:
            yield from (encode(text[at : at + SLICE_LENGTH]) for at in range(0, len(text), SLICE_LENGTH))
        else:
            yield encode(text)


@contextmanager
def _encoding(field: Field) -> Iterator[Encoder]:
    try:
        yield field.type.text if field.format == TEXT_FORMAT else field.type.binary
    except (ValueError, ArithmeticError, struct.error):
        message = f'A value of "{field.name}" does not fit {field.type.name}. Cast the column or parameter.'
        raise SqlError(State.DATA_EXCEPTION, message) from None
