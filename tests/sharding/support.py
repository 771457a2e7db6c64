"""Every public relation of a store or of its Delta tables, in a form that can be compared."""

from collections import Counter

import duckdb
from deltalake import DeltaTable
from msgspec.structs import replace

from whypending.fleet.relations import RELATIONS
from whypending.model.records import EventRecord
from whypending.sql.client import reader_on

_NOT_PUBLISHED = ("provider_time_to_schedule_by_day", "provider_time_to_schedule_by_week")
_LEFT_OUT = {relation.name: relation.left_out for relation in RELATIONS}
_PUBLIC = """
    SELECT table_name, list(column_name ORDER BY column_index) FROM duckdb_columns()
    WHERE database_name = current_database() AND schema_name = 'main' AND NOT internal GROUP BY ALL
"""


def _rows(reader, relation, columns):
    selected = ", ".join(f'"{name}"' for name in columns)
    return Counter(
        tuple(round(value, 4) if isinstance(value, float) else str(value) for value in row)
        for row in reader.query(f"SELECT {selected} FROM {relation}").rows
    )


def relations_of(reader):
    return {name: _rows(reader, name, columns) for name, columns in reader.query(_PUBLIC).rows}


def published_and_wanted(url, reader, stored, options=None):
    """What the Delta tables hold, read with no code of ours, and the same columns of a store's relations."""
    published, wanted = {}, {}
    with duckdb.connect() as plain:
        plain.execute("SET TimeZone = 'UTC'")
        for name, every in reader.query(_PUBLIC).rows:
            if name not in _NOT_PUBLISHED:
                columns = [column for column in every if column not in _LEFT_OUT[name]]
                plain.register("rows", DeltaTable(f"{url}/{name}", storage_options=options).scan().read_all())
                published[name] = _rows(reader_on(plain), "rows", columns)
                wanted[name] = stored[name] if columns == every else _rows(reader, name, columns)
    return published, wanted


def late_event(records):
    """The first event of the first pod, heard again long after that pod has gone to history."""
    event = next(record for record in records if isinstance(record, EventRecord) and record.kind == "Pod")
    return replace(event, uid="late", reason="Late", message="heard late")
