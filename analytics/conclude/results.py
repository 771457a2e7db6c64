"""What one recompute hands to the writer."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

import polars as pl

from whypending.analytics.schemas import GPU_CAPACITY, STORED


class Results:
    """For each table, the subjects whose rows to delete and the rows to insert.

    A scale-up's subject is its id.
    """

    def __init__(self) -> None:
        self._subjects: defaultdict[str, list[pl.Series]] = defaultdict(list)
        self._rows: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        # GPU samples are replaced by time, not by subject: from `samples_from` to the end of the cluster's
        # window.
        self.samples = GPU_CAPACITY.empty()
        self.samples_from: dict[str, datetime] = {}

    def clear(self, tables: Iterable[str], subjects: pl.Series) -> None:
        for table in tables if len(subjects) else ():
            self._subjects[table].append(subjects)

    def add(self, **tables: pl.DataFrame) -> None:
        for table, rows in tables.items():
            self._rows[table].append(rows)

    def tables(self) -> list[str]:
        return list(self._subjects)

    def subjects(self, *tables: str) -> pl.Series:
        # Several tables usually share the very same Series, so concatenate each only once.
        parts = list({id(part): part for table in tables for part in self._subjects.get(table, ())}.values())
        return pl.concat(parts) if parts[1:] else parts[0] if parts else pl.Series(dtype=pl.String)

    def rows(self, table: str) -> pl.DataFrame:
        self._rows[table] = [stacked := STORED[table].stack(self._rows[table])]
        return stacked
