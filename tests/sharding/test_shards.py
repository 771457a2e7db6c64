"""Analyzers that share a topic on a real broker."""

import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.engine.stores import contents, differences, fleet_of, simulated
from whypending import api
from whypending.admin.importing import into_kafka
from whypending.simulate import TEAM_LABEL
from whypending.sql.store.database import open_database

pytestmark = pytest.mark.servers

STORIES = ("stockout", "never_joined_silently", "waiting_for_quota")


def every_relation(settings):
    with closing(open_database(settings.db, read_only=True)) as connection:
        names = connection.execute(
            "SELECT view_name FROM duckdb_views() WHERE schema_name = 'main' AND NOT internal"
        )
        return contents(SimpleNamespace(connection=connection), [name for (name,) in names.fetchall()])


def test_two_shards_together_equal_one_analyzer(broker, tmp_path):
    shared = {
        "kafka.brokers": broker.address,
        "kafka.topic": broker.new_topic_name(),
        "kafka.partitions": 3,
        "sql.listen": "127.0.0.1:0",
        "analysis.team_label": TEAM_LABEL,
    }

    def settings_of(name, shard="1/1"):
        return api.load_settings(
            overrides=shared | {"db": str(tmp_path / f"{name}.duckdb"), "kafka.shard": shard}
        )

    whole, fleet = settings_of("whole"), settings_of("fleet")
    shards = {tmp_path / name: settings_of(name, shard) for name, shard in (("a", "1/2"), ("b", "2/2"))}
    into_kafka([simulated(fleet_of(STORIES, pods_per_hour=2))[0]], whole)
    for settings in (whole, *shards.values()):
        api.analyze(threading.Event(), until_idle=True, settings=settings)
    for folder, settings in shards.items():
        assert 0 < len(api.sql("FROM clusters", settings=settings).rows) < 4
        api.export(folder, settings=settings)

    assert len(api.merge(list(shards), settings=fleet)) == 4
    wanted = every_relation(whole)
    assert all(wanted[table] for table in ("pod_waits", "scale_ups", "incidents", "workload_waits", "events"))
    assert differences(every_relation(fleet), wanted) == {}
    everything = api.Query(include_ended=True)
    assert api.explain(everything, settings=fleet) == api.explain(everything, settings=whole) != []
