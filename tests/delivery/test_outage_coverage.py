"""A watcher behind a broker that is away for longer than the API server remembers."""

from datetime import UTC, datetime

import pytest

from testbed.fake_api import FakeApi, pod, write_kubeconfig
from testbed.processes import wait_until
from tests.delivery.support import consume, settings_for
from tests.watching.harness import Watching, gaps_in
from whypending.ingest.kafka import KafkaSink
from whypending.model.records import Heartbeat, Listing, PodRecord


@pytest.mark.servers
def test_what_a_broker_outage_costs_is_a_gap_in_coverage(broker, tmp_path):
    settings = settings_for(broker, timeout_seconds=2, buffer_bytes=1024)
    with (
        FakeApi() as api,
        KafkaSink(settings, patience=2) as sink,
        Watching(write_kubeconfig(tmp_path / "kubeconfig", test=api.url), sink=sink) as watching,
    ):
        watching.await_state("Pod", "watching")
        broker.kill()
        watching.await_state("Pod", "failing")
        api.scripts["pods", "watch"].append(lambda request: request.refuse(410, "too old resource version"))
        api.objects["pods"]["uid-late"] = pod("late")
        forgotten_at = datetime.now(UTC)
        assert sink.buffered_bytes < 2048
        broker.start()
        wait_until(lambda: watching.of("Pod").relists and watching.of("Pod").state == "watching", 60)
    records, _ = consume(settings)
    beats = {r.ended_at: r for r in records if isinstance(r, Heartbeat) and r.kind == "Pod"}
    ((start, end),) = gaps_in(list(beats.values()))
    assert start < forgotten_at < end
    assert {record.name for record in records if isinstance(record, PodRecord)} == {"late"}
    assert [r.uids for r in records if isinstance(r, Listing) and r.kind == "Pod"][-1] == "uid-late"
