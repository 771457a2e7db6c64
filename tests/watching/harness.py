"""Runs watchers on a thread and keeps what they send."""

import threading
from datetime import UTC, datetime
from itertools import pairwise

from testbed.processes import wait_until
from whypending.ingest.watching import WatchStats, watch_clusters
from whypending.model.records import Heartbeat
from whypending.model.settings import Settings
from whypending.model.settings.watching import WatchSettings

QUICK = {"heartbeat_seconds": 1, "slow_heartbeat_seconds": 2, "discovery_seconds": 1, "timeout_seconds": 3}


def settings_for(kubeconfig, clusters=None, **watch):
    return Settings(watch=WatchSettings(kubeconfig=str(kubeconfig), **QUICK | watch), clusters=clusters or {})


class Watching:
    """A context manager, and the sink of its own watchers unless it is given another."""

    def __init__(self, kubeconfig, sink=None, **watch):
        self.records = []
        self.stats = WatchStats()
        self._stop = threading.Event()
        arguments = (
            settings_for(kubeconfig, **watch),
            self if sink is None else sink,
            self._stop,
            self.stats,
        )
        self._thread = threading.Thread(target=watch_clusters, args=arguments)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join(10)
        assert not self._thread.is_alive()

    def send(self, records):
        self.records.extend(records)

    def all(self, record_type, **fields):
        return [
            record
            for record in list(self.records)
            if isinstance(record, record_type) and all(getattr(record, k) == v for k, v in fields.items())
        ]

    def first(self, record_type, **fields):
        what = f"a {record_type.__name__} with {fields}"
        return wait_until(lambda: self.all(record_type, **fields), 60, what)[0]

    def of(self, kind, cluster="test", namespace=None):
        return self.stats.of(cluster, kind, namespace)

    def await_state(self, kind, state):
        wait_until(lambda: self.of(kind).state == state, 60, f"{kind} to be {state}")

    def await_coverage(self, *kinds):
        """Until each kind's heartbeats reach the present."""
        now = datetime.now(UTC)
        for kind in kinds:
            wait_until(lambda k=kind: any(h.ended_at >= now for h in self.all(Heartbeat, kind=k)), 60, kind)

    def await_heartbeats(self, kind, more=1):
        wanted = len(self.all(Heartbeat, kind=kind)) + more
        wait_until(lambda: len(self.all(Heartbeat, kind=kind)) >= wanted, 60, f"heartbeats of {kind}")

    def gaps(self, kind):
        return gaps_in(self.all(Heartbeat, kind=kind))


def gaps_in(heartbeats):
    assert heartbeats
    return [(a.ended_at, b.started_at) for a, b in pairwise(heartbeats) if a.ended_at != b.started_at]
