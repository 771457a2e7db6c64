"""How a table is cut into pieces, each of which is published and replaced as a whole.

A piece is one cluster's rows of one period. A period is a day (`2026-11-17`), a month once its days have
been joined (`2026-09`), or `open` for rows that have no date yet. All are in UTC.
"""

from collections.abc import Collection, Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

OPEN = "open"
# Only the internal table has these: a cluster's hot tables, and two pieces that are the shard's own.
HOT, SUMMARY, REJECTED = "hot", "summary", "rejected"

_DAY = timedelta(days=1)
# Late records are rare by then, and by default no longer applied.
_JOINED_AFTER = timedelta(days=35)
# A time outside these is a mistake, and counts as no date.
_FIRST, _END = date(2000, 1, 1), date(3000, 1, 1)


class Piece(NamedTuple):
    """A field is None in a table that is not partitioned by it."""

    shard: str | None
    cluster: str | None
    period: str | None


def joined_before(clock: datetime | None) -> date:
    """The days before this one are joined into months, so that old history takes few files."""
    return (clock.date() - _JOINED_AFTER).replace(day=1) if clock else _FIRST


def of_days(days: Iterable[date], joined: date) -> set[str]:
    return {f"{day:%Y-%m}" if day < joined else day.isoformat() for day in days}


def days_between(first: date, last: date) -> list[date]:
    return [first + _DAY * number for number in range((last - first).days + 1)]


def span(period: str) -> tuple[date, date]:
    """A day's or a month's first day, and the first day after it."""
    if period.count("-") == 2:
        return date.fromisoformat(period), date.fromisoformat(period) + _DAY
    first = date.fromisoformat(f"{period}-01")
    return first, (first + 31 * _DAY).replace(day=1)


def midnight(day: date) -> str:
    return f"TIMESTAMPTZ '{day} 00:00:00+00'"


def day_sql(time: str) -> str:
    return f"CASE WHEN {_between(time, _FIRST, _END)} THEN make_timestamp(epoch_us({time}))::DATE END"


def period_sql(time: str) -> str:
    """For rows that have the column `joined_before`."""
    day = day_sql(time)
    return f"coalesce(left(({day})::VARCHAR, if({day} < joined_before, 7, 10)), '{OPEN}')"


def within_sql(time: str, periods: Collection[str]) -> str:
    """As ranges of time, by which DuckDB skips the rest of a table."""
    ranges: list[tuple[date, date]] = []
    for first, end in sorted(span(period) for period in periods if period != OPEN):
        if ranges and first <= ranges[-1][1]:
            first, end = ranges[-1][0], max(end, ranges.pop()[1])
        ranges.append((first, end))
    tests = [f"({_between(time, *each)})" for each in ranges]
    if OPEN in periods:
        tests += [f"{time} IS NULL", f"{time} < {midnight(_FIRST)}", f"{time} >= {midnight(_END)}"]
    return f"({' OR '.join(tests) or 'false'})"


def _between(time: str, first: date, end: date) -> str:
    return f"{time} >= {midnight(first)} AND {time} < {midnight(end)}"
