"""Finds the data on which a piece of work fails, so that the rest can go on."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import duckdb
import polars as pl

from whypending.analytics.frames import Tables

T = TypeVar("T")

# The errors that a bad value can cause. A full disk, a lack of memory and Ctrl-C are no record's fault.
DATA_ERRORS = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
    *(duckdb.DataError, duckdb.InvalidInputException),
    *(ArithmeticError, LookupError, TypeError, ValueError),
)
# After this many failures, a block of one cluster and one table is blamed whole. Finding each of
# thousands of bad records would hold up every other cluster.
_PATIENCE = 60


class Culprits(NamedTuple):
    """Rows of one table of one cluster, and the error that they cause."""

    table: str
    rows: pl.DataFrame
    error: BaseException


def sift(tables: Tables, attempt: Callable[[Tables], object]) -> Iterator[Culprits]:
    """Call `attempt` on the tables, halving any part on which it fails. Yields the rows that still fail."""
    empty = {name: rows.clear() for name, rows in tables.items()}
    blocks = [
        (name, block)
        for name, rows in tables.items()
        for block in rows.partition_by("cluster", maintain_order=True)
    ]
    pending, failures = [blocks] if blocks else [], 0
    while pending:
        part = pending.pop()
        try:
            attempt(_joined(empty, *({name: block} for name, block in part)))
        except DATA_ERRORS as error:
            failures += 1
            (name, block), middle = part[0], len(part) // 2
            if middle:
                pending += [part[middle:], part[:middle]]
            elif block.height > 1 and failures <= _PATIENCE:
                pending += [[(name, block[block.height // 2 :])], [(name, block[: block.height // 2])]]
            else:
                yield Culprits(name, block, error)


def without_culprits(tables: Tables, job: Callable[[Tables], T]) -> tuple[T, list[Culprits]]:
    """The result of a job that has no side effect, on as much of the tables as it can take."""
    try:
        return job(tables), []
    except DATA_ERRORS:
        kept = {name: rows.clear() for name, rows in tables.items()}
        # If this fails too, no data is to blame.
        result = job(kept)

    def keep(part: Tables) -> None:
        nonlocal kept, result
        more = _joined(kept, part)
        result, kept = job(more), more

    culprits = list(sift(tables, keep))
    return result, culprits


def _joined(first: Tables, *others: Tables) -> Tables:
    return {
        name: pl.concat([rows, *(other[name] for other in others if name in other)])
        for name, rows in first.items()
    }
