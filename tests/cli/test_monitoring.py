import socket
import time
from types import SimpleNamespace

import pytest

from testbed.monitoring import get, metric
from testbed.processes import free_port
from whypending.ingest.watching import WatchStats
from whypending.model.errors import ConfigError
from whypending.model.settings.monitoring import MetricsSettings
from whypending.telemetry.monitoring import monitored
from whypending.telemetry.vitals import WriterStats


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def vitals(port):
    with monitored(MetricsSettings(listen=f":{port}")) as served:
        yield served


def statuses(port):
    return get(port, "/healthz")[0], get(port, "/readyz")[0]


def test_a_stalled_batch_loop_turns_both_routes_bad(vitals, port):
    assert statuses(port) == (200, 503)
    vitals.writer, vitals.started = WriterStats(), True
    assert statuses(port) == (200, 200)
    vitals.writer.last_turn = time.monotonic() - 301
    assert statuses(port) == (503, 503)
    assert "batch loop" in get(port, "/healthz")[1]
    assert metric(port, "healthy") == 0


def test_a_silent_watch_is_unhealthy_and_an_absent_cluster_only_unready(vitals, port):
    vitals.watches, vitals.started = WatchStats(), True
    pods = vitals.watches.of("prod", "Pod")
    pods.state = "watching"
    assert statuses(port) == (200, 200)
    pods.last_progress -= 400
    assert statuses(port) == (503, 503)
    pods.state, pods.problem = "failing", "prod: connection refused"
    assert statuses(port) == (200, 503)
    assert "connection refused" in get(port, "/readyz")[1]


def test_a_broker_that_is_away_is_no_reason_to_restart_the_watches_it_blocks(vitals, port):
    vitals.watches, vitals.started = WatchStats(), True
    vitals.sink = SimpleNamespace(problem="Kafka is away.")
    pods = vitals.watches.of("prod", "Pod")
    pods.state, pods.last_progress = "watching", 0
    assert statuses(port) == (200, 503)
    assert get(port, "/readyz")[1] == "Kafka is away.\n"


def test_namespaces_add_up_and_odd_names_survive(vitals, port):
    vitals.watches, vitals.writer = WatchStats(), WriterStats()
    for namespace in ("a", "b"):
        vitals.watches.of('p"\n', "Pod", namespace).relists = 2
    vitals.writer.count_batch(10, 1, 0.3)
    assert metric(port, "watch_relists_total", cluster='p"\n', kind="Pod") == 4
    assert [metric(port, "batch_seconds_bucket", le=bound) for bound in ("0.25", "0.5", "+Inf")] == [0, 1, 1]
    assert (metric(port, "records_total"), metric(port, "rejected_records_total")) == (10, 1)


def test_a_taken_or_malformed_address_names_the_flag():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address in (f"127.0.0.1:{taken.getsockname()[1]}", "nonsense", ":99999"):
            with (
                pytest.raises(ConfigError, match="--metrics-listen"),
                monitored(MetricsSettings(listen=address)),
            ):
                pass
