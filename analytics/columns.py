"""Declares what a frame holds, so that a missing or misspelt column is an error and never a silent null."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import polars as pl

TIME = pl.Datetime("us", "UTC")
TICK = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAY_BE_LEFT_OUT = "?"


class SchemaError(Exception):
    """A bug in our code. The writer must not treat it as a bad record and reject the record."""


def empty_frame(types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Faster than `DataFrame(schema=...)`, which builds each column in Python."""
    return pl.Series().cast(pl.Struct(types)).struct.unnest()


class Columns:
    """A frame's columns, as space-separated names for each type.

    A name ending in `?` is optional: null if omitted.
    """

    def __init__(
        self,
        text: str = "",
        *,
        times: str = "",
        flags: str = "",
        counts: str = "",
        numbers: str = "",
        lists: str = "",
        extends: "Columns | None" = None,
    ) -> None:
        groups = (
            *((text, pl.String()), (times, TIME), (flags, pl.Boolean())),
            *((counts, pl.Int64()), (numbers, pl.Float64()), (lists, pl.List(pl.String))),
        )
        own: dict[str, pl.DataType] = {name: kind for names, kind in groups for name in names.split()}
        self._declared: dict[str, pl.DataType] = (extends._declared if extends else {}) | own
        self.types = {name.removesuffix(_MAY_BE_LEFT_OUT): kind for name, kind in self._declared.items()}
        self.names = list(self.types)
        self._dtypes = list(self.types.values())
        self._required = self.types.keys() & self._declared.keys()

    def empty(self) -> pl.DataFrame:
        return self._empty.clone()

    def select(self, frame: pl.DataFrame, *kept: str, **made: pl.Expr | str) -> pl.DataFrame:
        """Like `DataFrame.select`. Each name must be declared, and each required column named."""
        self._require([*kept, *made], self._required)
        if frame.is_empty():
            return self.empty()
        computed = {name: value for name, value in made.items() if not isinstance(value, str)}
        renamed = {name: name for name in kept} | {
            n: value for n, value in made.items() if isinstance(value, str)
        }
        if missing := set(renamed.values()) - set(frame.columns):
            raise SchemaError(f"The frame lacks {sorted(missing)}")
        columns = (
            frame.with_columns(**{f"_{n}": value for n, value in computed.items()}) if computed else frame
        )
        return self._from(columns, renamed | {name: f"_{name}" for name in computed})

    def pick(self, frame: pl.DataFrame, **made: pl.Expr | str) -> pl.DataFrame:
        """Select every declared column: from the expressions in `made`, or else by name from the frame."""
        kept = [name for name in self.names if name not in made]
        return self.select(frame, *kept, **made)

    def check(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame in the declared order and types. It must have these columns and no other."""
        self._require(frame.columns, self.types.keys())
        return self._conformed(frame)

    def stack(self, frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
        parts = [self.check(frame) for frame in frames if frame.height]
        return pl.concat(parts, rechunk=True) if parts[1:] else parts[0] if parts else self.empty()

    def of_rows(self, rows: Iterable[tuple[Any, ...]], names: Iterable[str]) -> pl.DataFrame:
        """Build a frame from tuples. `names` gives the column of each position."""
        names, rows = list(names), list(rows)
        self._require(names, self._required)
        if not rows:
            return self.empty()
        by_column = zip(names, zip(*rows, strict=True), strict=True)
        return self._conformed(pl.DataFrame([self._series(name, values) for name, values in by_column]))

    def _series(self, name: str, values: tuple[Any, ...]) -> pl.Series:
        if self.types[name] != TIME:
            return pl.Series(name, values, self.types[name])
        # Build from integers and cast: Polars runs a whole query to build a series from zoned datetimes.
        return pl.Series(name, [at and (at - _EPOCH) // TICK for at in values], pl.Int64).cast(TIME)

    def _require(self, given: Iterable[str], required: Iterable[str]) -> None:
        names = set(given)
        if unknown := names - self.types.keys():
            raise SchemaError(f"Not declared: {sorted(unknown)}")
        if missing := set(required) - names:
            raise SchemaError(f"The frame lacks {sorted(missing)}")

    def _conformed(self, frame: pl.DataFrame) -> pl.DataFrame:
        if frame.columns == self.names and frame.dtypes == self._dtypes:
            return frame
        return self._from(frame, {name: name for name in frame.columns})

    def _from(self, frame: pl.DataFrame, sources: Mapping[str, str]) -> pl.DataFrame:
        """Build the frame from Series directly.

        On a live batch's few rows, a query's overhead exceeds its work.
        """
        kept = [name for name in self.names if sources.get(name) == name]
        others = [
            frame[sources[name]].alias(name) if name in sources else self._empty[name].clear(frame.height)
            for name in self.names
            if sources.get(name) != name
        ]
        whole = (frame[kept].hstack(others) if kept else pl.DataFrame(others))[self.names]
        types = zip(self.names, self._dtypes, whole.dtypes, strict=True)
        casts = {name: wanted for name, wanted, found in types if found != wanted}
        return whole.cast(casts) if casts else whole  # type: ignore[arg-type]

    @cached_property
    def _empty(self) -> pl.DataFrame:
        return empty_frame(self.types)
