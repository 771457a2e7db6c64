"""Records, sorted by type into frames."""

import io
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import msgspec
import polars as pl

from whypending.analytics.columns import empty_frame
from whypending.analytics.facts import own_time, parse_time
from whypending.analytics.frames import TIME, Tables
from whypending.model import records as model
from whypending.model.records import Record

# Larger batches take more memory. Smaller ones are slower, since each batch has a fixed cost.
FULL_RECORDS = 100_000
# Counted as JSON. Long messages and listings reach this before `FULL_RECORDS`.
FULL_BYTES = 72 << 20

FACT_RECORDS: dict[str, type[model.Fact]] = {
    "event_facts": model.EventRecord,
    "pod_facts": model.PodRecord,
    "node_facts": model.NodeRecord,
    "object_facts": model.ObjectRecord,
    "group_facts": model.GroupRecord,
}
# In the order in which they are applied. A heartbeat says that no record is missing, so it comes last.
RECORDS: dict[str, type[Record]] = {
    "rejected": model.Rejected,
    **FACT_RECORDS,
    "listings": model.Listing,
    "heartbeats": model.Heartbeat,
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
    """A frame for each name in `RECORDS`."""

    frames: Tables

    @property
    def facts(self) -> Tables:
        return {table: self.frames[table] for table in FACT_RECORDS}

    @property
    def size(self) -> int:
        return sum(frame.height for frame in self.frames.values())

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Batch":
        lines = _Lines()
        lines.add(records)
        return lines.take()

    @classmethod
    def gathered(cls, chunks: Iterable[Sequence[Record]]) -> Iterator["Batch"]:
        """Full batches, and then the rest."""
        lines = _Lines()
        for records in chunks:
            lines.add(records)
            if lines.count >= FULL_RECORDS or lines.size() >= FULL_BYTES:
                yield lines.take()
        if lines.count:
            yield lines.take()

    def changed(self, change: Callable[[str, pl.DataFrame], pl.DataFrame]) -> "Batch":
        """The batch with each frame that has rows replaced."""
        return Batch(
            {name: change(name, rows) if rows.height else rows for name, rows in self.frames.items()}
        )

    def reached(self) -> dict[str, datetime]:
        """The time of each cluster's newest records. A quantile, so that a few wrong times do not count."""
        times = [
            facts.select("cluster", at=pl.coalesce("seen_at", own_time(table)))
            for table, facts in self.facts.items()
        ]
        reached = pl.concat(times).group_by("cluster").agg(pl.col("at").quantile(0.99, "lower"))
        return dict(reached.drop_nulls().iter_rows())


class _Lines:
    """Records as JSON lines, which take little memory, and become frames without a row in Python."""

    def __init__(self) -> None:
        self.count = 0
        self._by_type: defaultdict[type, io.BytesIO] = defaultdict(io.BytesIO)
        self._clocks: dict[str, datetime] = {}

    def add(self, records: Sequence[Record]) -> None:
        by_type = model.group_by_type(records)
        # Only the order of the records can date one that is too damaged to give its own time.
        for record in records if model.Rejected in by_type else by_type.get(model.Heartbeat, ()):
            if isinstance(record, model.Heartbeat):
                self._clocks[record.cluster] = record.ended_at
            elif isinstance(record, model.Rejected):
                record.lost_at = record.lost_at or self._clocks.get(record.cluster)
        for kind, alike in by_type.items():
            self._by_type[kind].write(_ENCODER.encode_lines(alike))
        self.count += len(records)

    def size(self) -> int:
        return sum(lines.tell() for lines in self._by_type.values())

    def take(self) -> Batch:
        self.count = 0
        return Batch({name: self._take_frame(kind) for name, kind in RECORDS.items()})

    def _take_frame(self, kind: type[msgspec.Struct]) -> pl.DataFrame:
        if kind not in self._by_type:
            return _empty(kind).clone()
        frame = pl.read_ndjson(self._by_type.pop(kind).getvalue(), schema=_with_times_as_text(kind))
        return frame.with_columns(_completions(kind)).rechunk()


def as_json(name: str, rows: pl.DataFrame) -> pl.Series:
    """Rows of the frame of this name as the records that they came from."""
    tag = pl.lit(RECORDS[name].__struct_config__.tag).alias("type")
    fields = rows.select(pl.exclude("subject")).with_columns(pl.col(TIME).dt.to_string("%+"))
    return fields.select(pl.struct(tag, pl.all()).struct.json_encode()).to_series()


@cache
def _empty(kind: type[msgspec.Struct]) -> pl.DataFrame:
    return empty_frame({field.name: _dtype(field.type) for field in msgspec.structs.fields(kind)})


@cache
def _with_times_as_text(kind: type[msgspec.Struct]) -> pl.Schema:
    """The JSON reader's own parsing of times is several times slower than `parse_time`."""
    return _empty(kind).cast({TIME: pl.String}).schema


@cache
def _completions(kind: type[msgspec.Struct]) -> list[pl.Expr]:
    """Parses the times, and fills in the defaults that records leave out."""
    fields = [
        field for field in msgspec.structs.fields(kind) if field.default not in (None, msgspec.NODEFAULT)
    ]
    times = _empty(kind).select(pl.col(TIME)).columns
    return [parse_time(pl.col(times)), *(pl.col(field.name).fill_null(field.default) for field in fields)]


def _dtype(annotation: Any) -> pl.DataType:
    """The column type of a field, ignoring `| None` and `Annotated`."""
    return _dtype(inner[0]) if (inner := typing.get_args(annotation)) else _DTYPES[annotation]
