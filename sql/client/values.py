"""DuckDB's text for a value, read into Python."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from whypending.sql.client.failures import SqlError, State

Decoder = Callable[[Any], Any]

INTEGER_TYPES = frozenset(
    sign + size for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
)
TIMESTAMP_TYPES = frozenset({"TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"})
ZONED_TIMESTAMP_TYPES = frozenset({"TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"})

_INFINITIES = {"infinity": datetime.max.replace(tzinfo=UTC), "-infinity": datetime.min.replace(tzinfo=UTC)}
_INTERVAL = re.compile(
    r"(?:(-?\d+) years? ?)?(?:(-?\d+) months? ?)?(?:(-?\d+) days? ?)?(?:(-?)(\d+):(\d+):(\d+)(?:\.(\d+))?)?"
)
_READY_AS_JSON = {"VARCHAR[]", "INTEGER[]", "BIGINT[]", "BOOLEAN[]"}


def is_nested(type_name: str) -> bool:
    """Whether values of this type hold other values."""
    return type_name.endswith("]") or type_name.startswith(("STRUCT", "MAP", "TUPLE"))


def family(type_name: str) -> str:
    """The type without its arguments, such as `DECIMAL`; `NESTED` for lists, structs and maps."""
    return "NESTED" if is_nested(type_name) else type_name.partition("(")[0]


@lru_cache(maxsize=256)
def parse_type(type_name: str) -> DuckDBPyType:
    """The type with its children. It takes some milliseconds the first time."""
    with duckdb.connect() as scratch:
        return scratch.sqltype(type_name)


def child_types(nested: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    """A list's element, a map's key and value, or a struct's fields."""
    return [(name, child) for name, child in nested.children if isinstance(child, DuckDBPyType)]


def read_timestamp(text: str) -> datetime:
    """An aware time in UTC. A time without a zone is taken to be in UTC."""
    moment = _INFINITIES.get(text) or datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def read_interval(text: str) -> tuple[int, int, int]:
    """Months, days and microseconds."""
    match = _INTERVAL.fullmatch(text)
    if match is None:
        raise ValueError(f"not an interval: {text}")
    years, months, days, sign, hours, minutes, seconds, fraction = match.groups("0")
    micros = ((int(hours) * 60 + int(minutes)) * 60 + int(seconds)) * 10**6 + int(fraction.ljust(6, "0"))
    return int(years) * 12 + int(months), int(days), -micros if sign == "-" else micros


def read_blob(text: str) -> bytes:
    """DuckDB writes a backslash, like any byte that is not plain ASCII, as `\\xNN`."""
    return text.encode("ascii").decode("unicode_escape").encode("latin-1")


def _read_duration(text: str) -> timedelta:
    months, days, micros = read_interval(text)
    return timedelta(days=months * 30 + days, microseconds=micros)


_DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(INTEGER_TYPES, int),
    **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL"), float),
    **dict.fromkeys(TIMESTAMP_TYPES | ZONED_TIMESTAMP_TYPES, read_timestamp),
    "BOOLEAN": lambda value: value in ("true", True),
    "DATE": lambda text: _INFINITIES[text].date() if text in _INFINITIES else date.fromisoformat(text),
    "TIME": time.fromisoformat,
    "INTERVAL": _read_duration,
    "BLOB": read_blob,
}


def decode_rows(types: Sequence[str], rows: Sequence[Sequence[str | None]]) -> list[tuple[Any, ...]]:
    """Rows of text as rows of Python values. A type with no better match stays text."""
    if not rows:
        return []
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    for position, type_name in enumerate(types):
        if decode := _decoder(type_name):
            try:
                columns[position] = [None if text is None else decode(text) for text in columns[position]]
            except (ValueError, OverflowError) as error:
                message = f"Column {position + 1} holds a value out of range ({error}). Cast it to VARCHAR."
                raise SqlError(State.DATA_EXCEPTION, message) from None
    return list(zip(*columns, strict=True))


def _decoder(type_name: str) -> Decoder | None:
    if type_name in _READY_AS_JSON:
        return json.loads
    if is_nested(type_name):
        decode = _json_decoder(parse_type(type_name))
        return lambda text: decode(json.loads(text))
    return _DECODERS.get(family(type_name))


def _json_decoder(kind: DuckDBPyType) -> Decoder:
    """Restores, inside parsed JSON, the values that JSON has no type for."""
    if not is_nested(str(kind)):
        leaf = _DECODERS.get(family(str(kind)))
        return lambda value: value if value is None or leaf is None else leaf(value)
    children = [_json_decoder(child) for _, child in child_types(kind)]

    def decode(value: Any) -> Any:
        if value is None:
            return None
        if kind.id in ("list", "array"):
            return [children[0](item) for item in value]
        if kind.id == "map":
            return {key: children[1](item) for key, item in value.items()}
        if isinstance(value, list):
            return [child(item) for child, item in zip(children, value, strict=True)]
        return {key: child(item) for child, (key, item) in zip(children, value.items(), strict=True)}

    return decode
