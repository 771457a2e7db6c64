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
from whypending.sql.server.wire import INT16, INT32

Encoder = Callable[[str], bytes]

TEXT_FORMAT = 0
_SLICE_LENGTH = 256 * 1024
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
    text: Encoder = str.encode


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


TEXT = WireType("text", 25, -1, str.encode)
_JSON = WireType("json", 114, -1, str.encode)
_INT2 = WireType("smallint", 21, 2, lambda text: INT16.pack(int(text)))
_INT4 = WireType("integer", 23, 4, lambda text: INT32.pack(int(text)))
_INT8 = WireType("bigint", 20, 8, lambda text: _INT64.pack(int(text)))

BY_FAMILY: dict[str, WireType] = {
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT"), _INT2),
    **dict.fromkeys(("USMALLINT", "INTEGER"), _INT4),
    **dict.fromkeys(("UINTEGER", "BIGINT"), _INT8),
    **dict.fromkeys(("UBIGINT", "HUGEINT", "UHUGEINT", "DECIMAL"), WireType("numeric", 1700, -1, _numeric)),
    **dict.fromkeys(values.TIMESTAMP_TYPES, WireType("timestamp without time zone", 1114, 8, _timestamp)),
    **dict.fromkeys(values.ZONED_TIMESTAMP_TYPES, WireType("timestamp with time zone", 1184, 8, _timestamp)),
    **dict.fromkeys(("JSON", "NESTED"), _JSON),
    "BOOLEAN": WireType(
        "boolean", 16, 1, lambda text: bytes([text == "true"]), lambda text: text[0].encode()
    ),
    "FLOAT": WireType("real", 700, 4, lambda text: struct.pack("!f", float(text)), _float_text),
    "DOUBLE": WireType("double precision", 701, 8, lambda text: struct.pack("!d", float(text)), _float_text),
    "DATE": WireType("date", 1082, 4, _date),
    "TIME": WireType("time without time zone", 1083, 8, _time),
    "INTERVAL": WireType("interval", 1186, 16, _interval, _interval_text),
    "UUID": WireType("uuid", 2950, 16, lambda text: UUID(text).bytes),
    "BLOB": WireType("bytea", 17, -1, values.read_blob, _bytea_text),
}


class Field(NamedTuple):
    """A column as one client is sent it."""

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


def data_rows(fields: Sequence[Field], rows: Sequence[TextRow]) -> Iterator[bytes]:
    """The rows as DataRow messages, in pieces that need not end where a message does."""
    if len(rows) == 1 and sum(len(text or "") for text in rows[0]) > _SLICE_LENGTH:
        return _row_in_slices(fields, rows[0])
    return iter([_rows_at_once(fields, rows)])


def _rows_at_once(fields: Sequence[Field], rows: Sequence[TextRow]) -> bytes:
    """This is the hot loop, so it packs the messages without message objects."""
    pack = INT32.pack
    columns = []
    for field, texts in zip(fields, zip(*rows, strict=True), strict=True):
        with _encoding(field) as encode:
            columns.append([_NULL if t is None else pack(len(cell := encode(t))) + cell for t in texts])
    count = INT16.pack(len(fields))
    bodies = map(b"".join, zip(*columns, strict=True))
    return b"".join([b"D" + pack(len(body) + 6) + count + body for body in bodies])


def _row_in_slices(fields: Sequence[Field], row: TextRow) -> Iterator[bytes]:
    """One row may be huge, so it is never copied whole. It is encoded twice: to measure, and to send."""
    cells = list(zip(fields, row, strict=True))
    sizes = [-1 if text is None else sum(map(len, _slices(field, text))) for field, text in cells]
    yield b"D" + INT32.pack(6 + sum(4 + max(size, 0) for size in sizes)) + INT16.pack(len(fields))
    for (field, text), size in zip(cells, sizes, strict=True):
        yield INT32.pack(size)
        yield from () if text is None else _slices(field, text)


def _slices(field: Field, text: str) -> Iterator[bytes]:
    with _encoding(field) as encode:
        if encode is str.encode:
            yield from (encode(text[at : at + _SLICE_LENGTH]) for at in range(0, len(text), _SLICE_LENGTH))
        else:
            yield encode(text)


@contextmanager
def _encoding(field: Field) -> Iterator[Encoder]:
    try:
        yield field.type.text if field.format == TEXT_FORMAT else field.type.binary
    except (ValueError, ArithmeticError, struct.error):
        message = f'A value of "{field.name}" does not fit {field.type.name}. Cast the column or parameter.'
        raise SqlError(State.DATA_EXCEPTION, message) from None
