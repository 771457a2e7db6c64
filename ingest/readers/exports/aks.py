"""Azure Monitor's `KubeEvents` table, as CSV or JSON. Other tables of events in CSV read the same way."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import msgspec

from whypending.ingest.decoding.events import content_key, subject_kind
from whypending.ingest.readers.exports.csv_rows import Rows
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.times import TIME, AmbiguousDateError, date_order, parse_time
from whypending.ingest.redaction import redact_message
from whypending.model.errors import InputError
from whypending.model.kinds import KINDS
from whypending.model.records import EventRecord, Record

_COLUMNS = {
    "objectkind": "kind",
    "sourcecomponent": "component",
    "clustername": "cluster",
    "clusterid": "resourceid",
}
_KINDS = {kind.kind.lower(): kind.kind for kind in KINDS}
_TIME_COLUMNS = ("firstseen", "lastseen", "timegenerated")
_TITLE_LINES = 20
# How many rows may wait for a date that shows whether days or months come first.
_MOST_WAITING = 100_000
_DATE_ADVICE = (
    "export with ISO 8601 times, as `| extend TimeGenerated = tostring(TimeGenerated), "
    "FirstSeen = tostring(FirstSeen), LastSeen = tostring(LastSeen)` does"
)


class _Column(msgspec.Struct):
    name: str


class _Table(msgspec.Struct):
    columns: list[_Column]
    rows: list[list[Any]]


class _Answer(msgspec.Struct):
    tables: list[_Table]


@lru_cache(maxsize=256)
def _column(heading: str) -> str:
    name = re.sub(r"\[.*|\(.*|[^a-z]", "", heading.lower())
    return _COLUMNS.get(name, name)


def find_header(lines: Iterable[str]) -> tuple[int, str] | None:
    """The index of the header among the first lines, and its delimiter, if this is a CSV of events."""
    for index, line in enumerate(islice(lines, _TITLE_LINES)):
        for delimiter in ",;\t|":
            names = {_column(cell) for cell in line[:4096].split(delimiter)}
            if {"reason", "message"} <= names and ("timegenerated" in names or _is_plain_table(names, line)):
                return index, delimiter
    return None


def _is_plain_table(names: set[str], line: str) -> bool:
    # Rule out old kubectl's table, which also has FirstSeen and LastSeen columns between tabs, but holds
    # ages.
    return bool(names & {"firstseen", "lastseen"}) and "name" in names and "SUBOBJECT" not in line.upper()


def read_tables(raw: bytes, reading: Reading, where: str) -> list[Record]:
    """The rows of an answer from the Log Analytics API."""
    records: list[Record] = []
    for table in msgspec.json.decode(raw, type=_Answer).tables:
        names = [column.name for column in table.columns]
        for number, cells in enumerate(table.rows, 1):
            position = f"{where}, row {number}"
            if fault := _miscount(cells, names):
                records.append(reading.reject(position, fault))
            else:
                records.append(read_row(dict(zip(names, cells, strict=False)), reading, position))
    return records


def read_csv(lines: Iterator[str], reading: Reading) -> Iterator[list[Record]]:
    day_first: bool | None = None
    waiting: list[tuple[dict[str, str], str]] = []
    for row, where, fault in _csv_rows(lines, reading):
        if fault:
            yield [reading.reject(where, fault)]
            continue
        waiting.append((row, where))
        if day_first is None:
            day_first = _order_shown(row)
        if day_first is not None or (len(waiting) == 1 and not _is_ambiguous(row)):
            yield from ([read_row(row, reading, where, day_first)] for row, where in waiting)
            waiting = []
        elif len(waiting) >= _MOST_WAITING:
            break
    if waiting:
        refused = read_row(waiting[0][0], reading, waiting[0][1])
        raise InputError(f"{reading.source}, {waiting[0][1]}: {getattr(refused, 'error', _DATE_ADVICE)}.")


def _csv_rows(lines: Iterator[str], reading: Reading) -> Iterator[tuple[dict[str, str], str, str | None]]:
    """Each row by its columns, where it is, and why it cannot be read."""
    first = list(islice(lines, _TITLE_LINES))
    index, delimiter = find_header(first) or (0, ",")
    header = next(csv.reader([first[index]], delimiter=delimiter, skipinitialspace=True))
    names = [_column(heading) for heading in header]
    if any("local" in heading.lower() for heading in header):
        reading.warn("its times are local and name no zone; they were read as UTC.")

    def starts_row(cells: list[str]) -> bool:
        times = [cell for name, cell in zip(names, cells, strict=False) if name in _TIME_COLUMNS]
        return len(cells) >= len(names) and any(re.match(TIME, cell.strip()) for cell in times)

    is_empty = True
    for line, cells, fault in Rows(
        enumerate(chain(first[index + 1 :], lines), index + 2), delimiter, starts_row
    ):
        if fault or (any(cell.strip(" `") for cell in cells) and cells != header):
            is_empty = False
            yield dict(zip(names, cells, strict=False)), f"line {line}", fault or _miscount(cells, names)
    reading.skip("CSV with a header and no rows", is_empty)


def _miscount(cells: Sequence[Any], names: Sequence[str]) -> str | None:
    """An error if the row has the wrong number of cells, since its values may then be in the wrong
    columns."""
    if len(cells) < len(names) or any(cells[len(names) :]):
        return f"the row has {len(cells)} cells where the header has {len(names)}"
    return None


def _order_shown(row: Mapping[str, str]) -> bool | None:
    orders = (date_order(row.get(name, "")) for name in _TIME_COLUMNS)
    shown = next((order for order in orders if order is not None), None)
    return _order_by_collection(row) if shown is None else shown


def _order_by_collection(row: Mapping[str, str]) -> bool | None:
    """Whether days come first, from an unambiguous `TimeGenerated`, which is always soon after `LastSeen`."""
    generated, last = row.get("timegenerated", ""), row.get("lastseen", "")
    collected = _time(generated, True)
    if collected is None or collected != _time(generated, False):
        return None
    fitting = [
        order
        for order in (True, False)
        if (at := _time(last, order)) and abs(collected - at) < timedelta(days=1)
    ]
    return fitting[0] if len(fitting) == 1 else None


def _is_ambiguous(row: Mapping[str, str]) -> bool:
    try:
        _times(row, None)
    except AmbiguousDateError:
        return True
    except ValueError:
        return False
    return False


def _times(row: Mapping[str, str], day_first: bool | None) -> tuple[datetime, datetime]:
    first, last, generated = (_time(row.get(name, ""), day_first) for name in _TIME_COLUMNS)
    last = last or generated or first
    if last is None:
        raise ValueError("the row has no time that can be read")
    return min(first or last, last), last


def _count(text: str) -> int:
    """Parse a count. It is an integer, so any mark before exactly three digits is a thousands separator."""
    try:
        number = float(re.sub(r"[^\dEe+-](?=\d{3}(?![\dEe]))", "", text).replace(",", "."))
        return min(max(round(number), 1), 2**31 - 1)
    except (ValueError, OverflowError):
        return 1


_time = lru_cache(maxsize=1024)(parse_time)


def read_row(cells: Mapping[str, Any], reading: Reading, where: str, day_first: bool | None = None) -> Record:
    row = {
        _column(name): str(cell).replace("\xa0", " ").strip()
        for name, cell in cells.items()
        if isinstance(cell, str | int | float)
    }
    reason, message = redact_message(row.get("reason", "")), redact_message(row.get("message", ""))
    named = row.get("cluster") or row.get("resourceid", "").rpartition("/")[2]
    if not (reason or message):
        return reading.reject(where, "the row has neither a Reason nor a Message", named, "Event")
    try:
        first, last = _times(row, _order_shown(row) if day_first is None else day_first)
    except ValueError as error:
        return reading.reject(where, f"{error}; {_DATE_ADVICE}", named, "Event")
    cluster = reading.cluster(named)
    kind = row.get("kind", "")
    event = EventRecord(
        cluster=cluster,
        uid="",
        kind=subject_kind(_KINDS.get(kind.lower(), kind), None, reason),
        namespace=row.get("namespace") or None,
        name=row.get("name") or None,
        warning=row.get("kubeeventtype", row.get("type", "")).lower() == "warning",
        reason=reason,
        message=message,
        component=row.get("component") or None,
        first_seen=first,
        last_seen=last,
        count=_count(row.get("count", "")),
    )
    event.uid = content_key(event)
    reading.structured = True
    reading.saw_stream(cluster, "Event")
    return event
