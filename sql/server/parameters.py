"""A client's parameter values, in text or binary, as Python values.

psycopg has loaders for these, but they are C that trusts its input, and would run in the writer's process.
"""

import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from pygwire import messages

from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.values import read_timestamp
from whypending.sql.server.columns import EPOCH, TEXT_FORMAT, expand_formats
from whypending.sql.server.pg_types import BY_NAME, ELEMENT_OIDS
from whypending.sql.server.wire import INT32

UNTYPED = 0
_TEXT_ARRAY = 1009
_MOST_LIST_ITEMS = 500_000
# pgJDBC sends a date like this, with no type. PostgreSQL reads it and DuckDB does not.
_ZONED_DATE = re.compile(rb"\d{4}-\d\d-\d\d [-+]\d\d(?::\d\d){0,2}")
_DATE = BY_NAME["date"].oid
_DATE_TYPES = {_DATE, BY_NAME["timestamp"].oid, BY_NAME["timestamptz"].oid}
_TEXT_IN_BOTH_FORMATS = {UNTYPED, 19, 25, 114, 705, 1042, 1043}
_ARRAY_ITEM = re.compile(rb'"((?:[^"\\]|\\.)*+)"|([^,"\s][^,]*)', re.DOTALL)


class _Type(NamedTuple):
    from_text: Callable[[str], object]
    from_binary: Callable[[bytes], object]
    example: object  # Stands in while a statement's columns are worked out, before its values are known.


def _number(layout: str) -> Callable[[bytes], Any]:
    return lambda raw: struct.unpack(layout, raw)[0]


def _moment(raw: bytes) -> datetime:
    return EPOCH + timedelta(microseconds=_number("!q")(raw))


def _interval(raw: bytes) -> object:
    micros, days, months = struct.unpack("!qii", raw)
    return f"{months} months {days} days {micros} us" if months else timedelta(days, microseconds=micros)


def _exact_number(text: str) -> int | Decimal:
    """Drivers send an integer past 64 bits as a numeric."""
    return int(text) if text.removeprefix("-").isdecimal() else Decimal(text)


def _numeric(raw: bytes) -> int | Decimal:
    count, weight, sign, scale = struct.unpack_from("!HhHH", raw)
    if sign not in (0, 0x4000):
        return Decimal({0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}[sign])
    digits = "".join(f"{group:04}" for group in struct.unpack(f"!{count}H", raw[8:]))
    exact = Decimal(f"{'-' if sign else ''}0{digits}e{(weight + 1 - count) * 4}")
    return _exact_number(f"{exact:.{scale}f}")


_TYPES = {
    16: _Type(lambda text: text.lower() in ("t", "true", "y", "yes", "on", "1"), _number("?"), False),
    17: _Type(lambda text: bytes.fromhex(text.removeprefix("\\x")), bytes, b""),
    20: _Type(int, _number("!q"), 2**31),
    21: _Type(int, _number("!h"), 1),
    23: _Type(int, _number("!i"), 1),
    26: _Type(int, _number("!I"), 2**31),
    700: _Type(float, _number("!f"), 1.0),
    701: _Type(float, _number("!d"), 1.0),
    1082: _Type(date.fromisoformat, lambda raw: EPOCH.date() + timedelta(_number("!i")(raw)), EPOCH.date()),
    1083: _Type(time.fromisoformat, lambda raw: _moment(raw).time(), time()),
    1114: _Type(
        datetime.fromisoformat, lambda raw: _moment(raw).replace(tzinfo=None), EPOCH.replace(tzinfo=None)
    ),
    1184: _Type(read_timestamp, _moment, EPOCH),
    1186: _Type(str, _interval, timedelta(1)),
    1700: _Type(_exact_number, _numeric, Decimal("1.0")),
    2950: _Type(UUID, lambda raw: UUID(bytes=raw), UUID(int=0)),
    3802: _Type(str, lambda raw: raw[1:].decode(), None),
}


def examples(oids: Sequence[int]) -> list[object]:
    """A value of each type, or None where the type is not known."""
    return [_example(oid) for oid in oids]


def _example(oid: int) -> object:
    if oid in ELEMENT_OIDS:
        item = _example(ELEMENT_OIDS[oid])
        return ["" if item is None else item]
    return _TYPES[oid].example if oid in _TYPES else None


def needs_types(bind: messages.Bind) -> bool:
    """Whether a value can only be read once it is known what the statement does with it."""
    return any(raw and _ZONED_DATE.fullmatch(raw) for raw in bind.param_values)


def read(
    bind: messages.Bind, oids: Sequence[int], inferred: Mapping[int, int], statement: str, *, native: bool
) -> list[object]:
    """The values in a Bind message. Our own readers give a type to everything but an empty list."""
    if len(bind.param_values) != len(oids):
        message = f"The query takes {len(oids)} parameters, but {len(bind.param_values)} were given."
        raise SqlError(State.PROTOCOL_VIOLATION, message)
    formats = expand_formats(bind.param_formats, len(oids))
    arguments: list[object] = []
    items = 0
    for number, (raw, oid, code) in enumerate(zip(bind.param_values, oids, formats, strict=True), start=1):
        # DuckDB reads an inferred type from text itself, in more spellings than Python does.
        if number in inferred and (code != TEXT_FORMAT or inferred[number] in ELEMENT_OIDS):
            oid = inferred[number]
        elif raw and _ZONED_DATE.fullmatch(raw) and inferred.get(number) in _DATE_TYPES:
            raw = raw[:10] if inferred[number] == _DATE else raw.replace(b" ", b" 00:00:00")
        if oid == UNTYPED and raw and raw[:1] == b"{" and (native or _is_used_as_list(statement, number)):
            oid = _TEXT_ARRAY
        try:
            arguments.append(None if raw is None else _load(raw, oid, code))
        except (ValueError, ArithmeticError, KeyError, struct.error):
            message = f"Parameter ${number} is not a valid value of its type (OID {oid})."
            raise SqlError(State.INVALID_TEXT_REPRESENTATION, message) from None
        if isinstance(value := arguments[-1], list) and (items := items + len(value)) > _MOST_LIST_ITEMS:
            message = f"The parameters' lists have over {_MOST_LIST_ITEMS:,} items. Send them in parts."
            raise SqlError(State.PROGRAM_LIMIT_EXCEEDED, message)
    return arguments


def _is_used_as_list(statement: str, number: int) -> bool:
    """Drivers send a list of strings without a type, and DuckDB does not say what a parameter should be."""
    in_call = rf"\b(?:any|all|unnest|list_contains)\s*\(\s*\${number}\b"
    in_cast = rf"\${number}\s*(?:::|\bas\b)\s*\w+\[\]"
    return re.search(rf"{in_call}|{in_cast}|\bin\s+\${number}\b", statement, re.IGNORECASE) is not None


def _load(raw: bytes, oid: int, code: int) -> object:
    if oid in ELEMENT_OIDS:
        element = ELEMENT_OIDS[oid]
        items = text_array(raw) if code == TEXT_FORMAT else _binary_array(raw)
        return [
            None if item is None else _load(item, element, code)
            for item in islice(items, _MOST_LIST_ITEMS + 1)
        ]
    if oid not in _TYPES:
        if code != TEXT_FORMAT and oid not in _TEXT_IN_BOTH_FORMATS:
            raise SqlError(State.FEATURE_NOT_SUPPORTED, f"Send a parameter of type OID {oid} as text.")
        return raw.decode()
    return _TYPES[oid].from_text(raw.decode()) if code == TEXT_FORMAT else _TYPES[oid].from_binary(raw)


def text_array(raw: bytes) -> Iterator[bytes | None]:
    """The items of `{a,"b c",NULL}`. Raises `ValueError` for anything but an array of one dimension."""
    if raw[:1] + raw[-1:] != b"{}" or raw[1:2] == b"{":
        raise ValueError(raw)
    for match in _ARRAY_ITEM.finditer(raw, 1, len(raw) - 1):
        quoted, bare = match.groups()
        if bare is None:
            yield re.sub(rb"(?s)\\(.)", rb"\1", quoted)
        else:
            yield None if bare.strip().upper() == b"NULL" else bare.strip()


def _binary_array(raw: bytes) -> Iterator[bytes | None]:
    (dimensions,) = INT32.unpack_from(raw)
    if dimensions not in (0, 1):
        raise ValueError(dimensions)
    offset = 12 + 8 * dimensions  # Past the flags, the element's type, the length and the lower bound.
    while offset < len(raw):
        (size,) = INT32.unpack_from(raw, offset)
        offset += 4 + max(size, 0)
        yield None if size < 0 else raw[offset - size : offset]
