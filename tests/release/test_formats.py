"""Data stored by a release opens whole in every later one. `formats.py` writes the fixtures."""

import gzip
import json
import tarfile

import msgspec
import pytest

from tests.engine.stores import SETTINGS
from tests.release.formats import FOLDER, POSITION, dump
from whypending import api
from whypending.ingest.codec import decode_records, encode_records
from whypending.sql.store.schema import newest_version
from whypending.writer.analyzer import Analyzer

pytestmark = pytest.mark.real_schema

FORMATS = sorted(folder.name for folder in FOLDER.glob("v[0-9]"))


@pytest.fixture(params=FORMATS)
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


# Format 1 saved no settings, and its fixture was not read from Kafka.
@pytest.mark.parametrize("unpack", FORMATS[1:], indirect=True)
def test_a_released_store_keeps_its_settings_and_its_place_in_the_topic(unpack):
    with Analyzer.open(api.Settings(db=str(unpack("store.duckdb")))) as analyzer:
        assert analyzer.settings.analysis.team_label == SETTINGS.analysis.team_label
        assert analyzer.positions() == {POSITION.partition: POSITION}


@pytest.mark.parametrize(
    "archive",
    sorted(FOLDER.glob("v[0-9]/*.tar.gz")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_a_released_export_or_delta_table_is_merged_whole(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "shard" / "internal", filter="data")
    settings = api.Settings(db=str(tmp_path / "fleet.duckdb"))
    api.merge([tmp_path / "shard"], settings=settings)
    released = json.loads(gzip.decompress(archive.with_name("tables.json.gz").read_bytes()))
    assert dump(settings, {name: table["columns"] for name, table in released.items()}) == released


def test_the_newest_format_has_fixtures_once_its_release_has_a_heading():
    heading = (FOLDER.parents[1] / "CHANGELOG.md").read_text().split("\n## ")[1].splitlines()[0]
    assert heading == "Unreleased" or (FOLDER / f"v{newest_version()}").is_dir()


def test_released_records_are_read_with_every_field(unpack):
    block = unpack("records.jsonl").read_bytes()
    again = encode_records(decode_records(block, "fixture", "offset 0"))
    assert list(map(json.loads, again.splitlines())) == list(map(json.loads, block.splitlines()))
    assert len({json.loads(line)["type"] for line in block.splitlines()}) == 8


def test_a_released_bundle_gives_its_finding(unpack):
    findings = api.explain_files([unpack("bundle.json")])
    assert [(finding.root_cause, finding.state) for finding in findings] == [("node_never_joined", "open")]
