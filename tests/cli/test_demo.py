"""The demo's care for its store, on a short fleet. The installed package's test runs the whole demo."""

import pytest

import whypending.simulate
from tests.cli.support import NEVER_JOINED
from whypending import api


@pytest.fixture(autouse=True)
def short_fleet(monkeypatch):
    fleet = whypending.simulate.story_fleet("never_joined_silently", unrepaired=True)
    monkeypatch.setattr(whypending.simulate, "demo_fleet", lambda _end: fleet)


def pods():
    return api.sql("SELECT count(*) FROM pod_waits", settings=api.Settings(db="out/demo.duckdb")).rows[0][0]


def test_the_demo_replaces_its_own_store_until_real_data_is_added(cli, tmp_path):
    status, out, _ = cli("demo")
    assert status == 0
    assert out.startswith("This data is simulated")
    first = pods()
    assert cli("demo").status == 0
    assert pods() == first > 0
    assert [path.name for path in tmp_path.iterdir()] == ["out"]

    assert cli("import", NEVER_JOINED, "--db", "out/demo.duckdb").status == 0
    assert "not the demo's" in cli("demo").err
    assert pods() == first + 1


def test_the_demo_leaves_another_store_untouched(cli, store):
    before = store.read_bytes()
    status, _, err = cli("demo", "--db", store)
    assert status == 1
    assert "not the demo's" in err
    assert store.read_bytes() == before
