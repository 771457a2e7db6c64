"""Writes the fixtures of a new format version: `python -m tests.release.formats`."""

import gzip
import json
import tempfile
from datetime import timedelta
from pathlib import Path

import msgspec

from testbed.tables import PUBLIC
from tests.engine.stores import SETTINGS, loaded, simulated
from whypending import api
from whypending.ingest.codec import encode_records
from whypending.model.records import Rejected
from whypending.simulate import CoverageGap, Episode, Fleet
from whypending.simulate.presets import UNREPAIRED
from whypending.sql.store.schema import migrations

FOLDER = Path(__file__).parent
FLEET = Fleet(
    seed=1,
    duration=timedelta(hours=6),
    pods_per_hour=1,
    fault_rate=8,
    episodes=(
        Episode("never_joined_silently", "eks-inference", timedelta(hours=5), UNREPAIRED, pods=1),
        Episode("waiting_for_quota", "gke-research"),
    ),
    gaps=(CoverageGap("aks-ray", timedelta(hours=1), timedelta(minutes=30)),),
)


def dump(settings, columns_by_table):
    """The rows of each table as JSON values, in a fixed order."""
    tables = {}
    for table, columns in columns_by_table.items():
        result = api.sql(f"SELECT {', '.join(map(json.dumps, columns))} FROM {table}", settings=settings)
        values = [
            [round(value, 4) if isinstance(value, float) else value for value in row] for row in result.rows
        ]
        tables[table] = {
            "columns": list(columns),
            "rows": sorted(msgspec.json.decode(msgspec.json.encode(values)), key=str),
        }
    return tables


def write(folder):
    folder.mkdir()
    unreadable = Rejected(cluster="aks-ray", source="watch", position="Pod", error="not JSON")
    records = [*simulated(FLEET)[0], unreadable]
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store.duckdb")
        settings = msgspec.structs.replace(SETTINGS, db=str(store))
        loaded(records, settings).connection.close()
        columns = {table: api.sql(f"FROM {table} LIMIT 0", settings=settings).columns for table in PUBLIC}
        stuck = next(row for row in api.explain(settings=settings) if row.root_cause == "node_never_joined")
        contents = {
            "store.duckdb": store.read_bytes(),
            "tables.json": json.dumps(dump(settings, columns)).encode(),
            "records.jsonl": encode_records(records),
            "bundle.json": api.bundle(
                api.Query(target=f"{stuck.namespace}/{stuck.name}"), settings=settings
            ).encode(),
        }
    for name, content in contents.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    write(FOLDER / f"v{len(migrations())}")
