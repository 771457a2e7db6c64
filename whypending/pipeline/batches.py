"""Records, sorted by type into frames."""

import io
import typing
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

import msgspec
import polars as pl

from whypending.analytics.facts import parse_time
from whypending.analytics.frames import TIME, Tables
from whypending.model import records as model
from whypending.model.records import Record

FACT_RECORDS: dict[str, type[model.Fact]] = {
    "event_facts": model.EventRecord,
    "pod_facts": model.PodRecord,
    "node_facts": model.NodeRecord,
    "object_facts": model.ObjectRecord,
    "group_facts": model.GroupRecord,
}
_DTYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    datetime: TIME,
}
_ENCODER = msgspec.json.Encoder()


@dataclass(frozen=True)
class Batch:
    facts: Tables
    heartbeats: pl.DataFrame
    listings: pl.DataFrame
    rejected: pl.DataFrame

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Batch":
        by_type: defaultdict[type, list[Record]] = defaultdict(list)
        for record in records:
            by_type[type(record)].append(record)
        return cls(
            {table: _frame(kind, by_type[kind]) for table, kind in FACT_RECORDS.items()},
            *(_frame(kind, by_type[kind]) for kind in (model.Heartbeat, model.Listing, model.Rejected)),
        )


@cache
def _fields(kind: type[msgspec.Struct]) -> tuple[pl.Schema, dict[str, object]]:
    fields = msgspec.structs.fields(kind)
    schema = pl.Schema(
        {field.name: _DTYPES[(typing.get_args(field.type) or [field.type])[0]] for field in fields}
    )
    defaults = {
        field.name: field.default for field in fields if field.default not in (None, msgspec.NODEFAULT)
    }
    return schema, defaults


def _frame(kind: type[msgspec.Struct], records: Sequence[Record]) -> pl.DataFrame:
    """Through JSON lines, which both libraries handle without touching a row in Python."""
    schema, defaults = _fields(kind)
    if not records:
        return schema.to_frame()
    times = [name for name, dtype in schema.items() if dtype == TIME]
    # The JSON reader's own parsing of times is several times slower than this.
    as_text = {**schema, **dict.fromkeys(times, pl.String())}
    frame = pl.read_ndjson(io.BytesIO(_ENCODER.encode_lines(records)), schema=as_text)
    return frame.with_columns(
        parse_time(pl.col(times)), *(pl.col(name).fill_null(value) for name, value in defaults.items())
    )
