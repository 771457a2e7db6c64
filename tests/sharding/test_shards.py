"""One analyzer becomes two shards on a real broker, which publish to a real S3-compatible server."""

import os
import signal
import threading
from contextlib import ExitStack
from functools import partial

import pytest
from deltalake import DeltaTable

from testbed.monitoring import get
from testbed.processes import free_port
from testbed.storage import BUCKET, Storage
from testbed.tables import differences
from tests.cli.support import service
from tests.engine.stores import fleet_of, pieces, simulated
from tests.servers.programs import require_program
from tests.servers.relay import Relay
from tests.sharding.support import late_event, published_and_wanted, relations_of
from whypending import api
from whypending.admin.importing import into_kafka
from whypending.model.settings.loading import variable_name
from whypending.simulate import TEAM_LABEL

pytestmark = pytest.mark.servers

STORIES = ("stockout", "never_joined_silently", "waiting_for_quota")
URL = f"s3://{BUCKET}/whypending"
# Retention would not run at the same moments in each store.
SHARED = {"kafka.partitions": 3, "sql.listen": "127.0.0.1:0", "retention.facts_days": 36_500,
          "retention.history_days": 36_500, "analysis.team_label": TEAM_LABEL}  # fmt: skip


@pytest.fixture
def storage(tmp_path_factory):
    require_program("weed")
    with Storage(tmp_path_factory.mktemp("s3")) as server:
        yield server


def test_two_shards_together_equal_one_analyzer(broker, storage, tmp_path):
    shared = SHARED | {"kafka.brokers": broker.address, "kafka.topic": broker.new_topic_name()}
    whole, fleet, *shards = (
        api.load_settings(overrides=shared | {"db": str(tmp_path / f"{name}.duckdb")})
        for name in ("whole", "fleet", "1", "2")
    )
    records = simulated(fleet_of(STORIES, pods_per_hour=1))[0]
    before_the_split, after = pieces(records, 2)
    ports = {name: free_port() for name in ("1", "fleet")}

    def send(records):
        into_kafka([records], whole)
        api.analyze(threading.Event(), until_idle=True, settings=whole)

    def start(command, name, variables, **more):
        own = {"db": tmp_path / f"{name}.duckdb", "metrics.listen": f"127.0.0.1:{ports[name]}", **more}
        own |= {"delta.url": URL, "delta.interval_seconds": 4}
        settings = {variable_name(key.split(".")): str(value) for key, value in (shared | own).items()}
        return stack.enter_context(service(command, cwd=tmp_path, env=os.environ | settings | variables))

    def drain_second_shard(user):
        own = {"kafka.shard": "2/2", "delta.url": URL, "delta.storage_options": storage.variables(user)}
        settings = api.load_settings(overrides=shared | own | {"db": shards[1].db})
        api.analyze(threading.Event(), until_idle=True, settings=settings)

    def version(table):
        return DeltaTable(f"{URL}/{table}", storage_options=storage.variables()).version()

    def count(settings, relation):
        return api.sql(f"SELECT count(*) FROM {relation}", settings=settings).rows[0][0]

    send(before_the_split)
    for number, settings in enumerate(shards, 1):
        api.backup(settings.db, shard=f"{number}/2", settings=whole)
    assert sorted(count(settings, "clusters") for settings in shards) in ([1, 3], [2, 2])

    with ExitStack() as stack:
        relay = stack.enter_context(Relay(storage.port))
        start_first_shard = partial(
            start, "analyze", "1", storage.variables(port=relay.port), **{"kafka.shard": "1/2"}
        )

        # The first shard is killed between two commits of one publication.
        first = start_first_shard()
        first.wait_for_log(f"Publishing to {URL} works")
        published, recorded = version("internal"), version("publications")
        into_kafka([after], whole)
        first.wait_for(lambda: version("internal") > published, "a publication to begin")
        first.stop(signal.SIGKILL)
        assert version("publications") == recorded

        # The storage is away for the first shard, and refuses the second. Both go on reading Kafka.
        relay.cut()
        first = start_first_shard()
        send([late_event(records)])
        with pytest.raises(api.WhypendingError, match="AccessDenied") as refusal:
            drain_second_shard("reader")
        first.wait_for_log(f"Cannot read {URL}/internal")
        events = count(whole, "events")
        first.wait_for(lambda: sum(count(it, "events") for it in shards) == events, "the records")
        assert "whypending_delta_up 0.0" in get(ports["1"], "/metrics")[1]
        assert "made-up-secret" not in first.log + str(refusal.value)

        drain_second_shard("writer")
        relay.mend()
        first.wait_for_log(f"Publishing to {URL} works")
        assert first.stop() == 0
        server = start("serve", "fleet", storage.variables("reader"))
        server.wait_for_log(f"Merging from {URL} works")
        with api.open_store(whole) as own, api.open_store(fleet) as merged:
            wanted = relations_of(own)
            assert all(
                wanted[it] for it in ("pod_waits", "scale_ups", "incidents", "workload_waits", "events")
            )
            assert differences(relations_of(merged), wanted) == {}
            assert differences(*published_and_wanted(URL, own, wanted, storage.variables())) == {}
        assert get(ports["fleet"], "/readyz")[0] == 200
        assert server.stop() == 0

    # A closed site would carry the same as Parquet.
    for number, settings in enumerate(shards):
        api.export(tmp_path / f"export-{number}", settings=settings)
    assert len(api.merge(sorted(tmp_path.glob("export-*")), settings=fleet)) == 4
    with api.open_store(fleet) as merged:
        assert differences(relations_of(merged), wanted) == {}
    everything = api.Query(include_ended=True)
    assert api.explain(everything, settings=fleet) == api.explain(everything, settings=whole) != []
