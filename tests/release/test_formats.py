"""Data stored by a release opens whole in every later one. The fixtures are of a simulated fleet."""

import gzip
import json

import msgspec
import pytest

from tests.engine.stores import SETTINGS
from tests.release.formats import FOLDER, dump
from whypending import api
from whypending.ingest.codec import decode_records, encode_records

pytestmark = pytest.mark.real_schema


@pytest.fixture(params=sorted(folder.name for folder in FOLDER.glob("v[0-9]")))
def unpack(request, tmp_path):
    def unpacked(name):
        path = tmp_path / name
        path.write_bytes(gzip.decompress((FOLDER / request.param / f"{name}.gz").read_bytes()))
        return path

    return unpacked


def test_a_released_store_opens_whole_and_can_be_rebuilt_from_its_facts(unpack):
    settings = msgspec.structs.replace(SETTINGS, db=str(unpack("store.duckdb")))
    released = json.loads(unpack("tables.json").read_text())
    assert all(table["rows"] for table in released.values())
    assert dump(settings, {name: table["columns"] for name, table in released.items()}) == released
    unfindable = "FROM pod_waits WHERE pod_hash IS DISTINCT FROM name_hash(pod)"
    assert api.sql(unfindable, settings=settings).rows == []

    # Better rules may correct a cause, but every pod, node and event is still there.
    identities = {
        "pod_waits": ["pod_uid", "created_at"],
        "nodes": ["node_uid"],
        "events": ["message", "count"],
    }
    before = dump(settings, identities)
    api.rebuild(settings=settings)
    assert dump(settings, identities) == before


def test_released_records_are_read_with_every_field(unpack):
    block = unpack("records.jsonl").read_bytes()
    again = encode_records(decode_records(block, "fixture", "offset 0"))
    assert list(map(json.loads, again.splitlines())) == list(map(json.loads, block.splitlines()))
    assert len({json.loads(line)["type"] for line in block.splitlines()}) == 8


def test_a_released_bundle_gives_its_finding(unpack):
    findings = api.explain_files([unpack("bundle.json")])
    assert [(finding.root_cause, finding.state) for finding in findings] == [("node_never_joined", "open")]
