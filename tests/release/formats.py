"""Writes the fixtures of this release's store format: `python -m tests.release.formats`.

It refuses to replace a folder. Delete that first, and only if its format has not been released.
"""

import gzip
import json
import shutil
import tempfile
import typing
from pathlib import Path

import msgspec

from testbed.tables import PUBLIC
from tests.engine.stores import SETTINGS, loaded
from tests.release import samples
from whypending import api
from whypending.ingest.codec import encode_records
from whypending.model.positions import Position
from whypending.model.records import Record
from whypending.sql.store.schema import migrations

FOLDER = Path(__file__).parent
POSITION = Position(topic="whypending", topic_id="made-up", partition=3, next_offset=42)
# The other public views are sums over these, or depend on the time at which they are read.
TABLES = (*PUBLIC, "changes", "node_pools", "node_requests", "time_to_start", "rejected_records")


def dump(settings, columns_by_table):
    """The rows of each table as JSON values, in a fixed order."""
    tables = {}
    with api.open_store(settings=settings) as store:
        for table, columns in columns_by_table.items():
            result = store.query(f"SELECT {', '.join(map(json.dumps, columns))} FROM {table}")
            values = [
                [round(value, 4) if isinstance(value, float) else value for value in row]
                for row in result.rows
            ]
            tables[table] = {
                "columns": list(columns),
                "rows": sorted(msgspec.json.decode(msgspec.json.encode(values)), key=str),
            }
    return tables


def _as_tar(folder):
    return Path(shutil.make_archive(str(folder), "tar", folder, owner="root", group="root")).read_bytes()


def write(folder):
    records = samples.fleet_records()
    with tempfile.TemporaryDirectory() as scratch:
        store, export, delta = (Path(scratch, name) for name in ("store.duckdb", "export", "delta"))
        settings = msgspec.structs.replace(SETTINGS, db=str(store))
        with loaded(records, settings) as analyzer:
            analyzer.apply([], [POSITION])
        api.export(export, settings=settings)
        api.publish(delta, settings=settings)
        columns = {table: api.sql(f"FROM {table} LIMIT 0", settings=settings).columns for table in TABLES}
        stuck = next(row for row in api.explain(settings=settings) if row.root_cause == "node_never_joined")
        contents = {
            "store.duckdb": store.read_bytes(),
            "tables.json": json.dumps(dump(settings, columns)).encode(),
            "records.jsonl": encode_records([*records, *map(samples.filled, typing.get_args(Record))]),
            "bundle.json": api.bundle(
                api.Query(target=f"{stuck.namespace}/{stuck.name}"), settings=settings
            ).encode(),
            # `merge` reads only these parts.
            "export.tar": _as_tar(export / "internal"),
            "delta.tar": _as_tar(delta / "internal"),
        }
    folder.mkdir()
    for name, content in contents.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    write(FOLDER / f"v{len(migrations())}")
