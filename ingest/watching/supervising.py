"""Keeps a follower running for every kind that each cluster serves."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.sink import Sink
from whypending.ingest.watching import resources
from whypending.ingest.watching.connection import Cluster, Connection
from whypending.ingest.watching.following import Follower
from whypending.ingest.watching.naming import find_clusters
from whypending.ingest.watching.stats import WatchStats
from whypending.ingest.watching.tails import LogTails
from whypending.ingest.watching.targets import cloud_access
from whypending.model.errors import ClusterError, WhypendingError
from whypending.model.records import Record
from whypending.model.settings import Settings

if TYPE_CHECKING:
    from whypending.ingest.cloud.capture.running import Capture

log = logging.getLogger(__name__)

_RETRY_SECONDS = 10
# How long to wait for threads at shutdown. One that is blocked on a full sink or a credential plugin cannot
# be woken, but sends nothing more.
_JOIN_SECONDS = 2


def watch_clusters(
    settings: Settings, sink: Sink, stop: threading.Event, stats: WatchStats | None = None
) -> None:
    """Sends the clusters' records to the sink until `stop` is set. The caller closes the sink.

    Raises if the settings are wrong, or if no cluster can be watched at the start. Any other fault
    is logged, counted in `stats` and retried for ever.
    """
    stats = stats or WatchStats()
    supervisors = [_Supervisor(cluster, settings, sink, stats) for cluster in find_clusters(settings)]
    for supervisor in supervisors:
        supervisor.start()
    try:
        _await_first_cluster(supervisors, stop)
        # Short waits keep the main thread's signal handlers prompt on every platform.
        while not stop.wait(1):
            pass
    finally:
        threads = [thread for supervisor in supervisors for thread in supervisor.stop()]
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


def _await_first_cluster(supervisors: "list[_Supervisor]", stop: threading.Event) -> None:
    while not any(supervisor.connected for supervisor in supervisors):
        errors = [supervisor.error for supervisor in supervisors if supervisor.error]
        if len(errors) == len(supervisors):
            if len(errors) == 1:
                raise errors[0]
            raise ClusterError(f"None of the {len(errors)} clusters can be watched.\n{errors[0]}")
        if stop.wait(0.05):
            return
    for supervisor in supervisors:
        supervisor.speak_up()


def _capture_of(cluster: Cluster, settings: Settings, sink: Sink, stats: WatchStats) -> "Capture | None":
    if not (access := cloud_access(settings, cluster.name)):
        return None
    from whypending.ingest.cloud.capture.running import Capture

    outcomes = stats.cloud_calls.setdefault(cluster.name, Counter())
    return Capture(cluster.name, access, settings, sink=sink, clock=cluster.clock.now, outcomes=outcomes)


class _Supervisor(threading.Thread):
    def __init__(self, cluster: Cluster, settings: Settings, sink: Sink, stats: WatchStats) -> None:
        super().__init__(name=f"watch {cluster.name}", daemon=True)
        self._cluster = cluster
        self._settings = settings.watch
        self._sink = sink
        self._stats = stats
        self._connection = Connection(cluster)
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._followers: dict[tuple[str, str | None], tuple[Follower, threading.Thread]] = {}
        self._tails: LogTails | None = None
        self._capture = _capture_of(cluster, settings, sink, stats)
        self._uid: str | None = None
        # Until one cluster works, an error may still be raised to the caller, so logging it would show it
        # twice.
        self._logs_faults = False
        self.connected = False
        self.error: WhypendingError | None = None

    def speak_up(self) -> None:
        self._logs_faults = True
        if self.error:
            log.warning("%s", self.error)

    def stop(self) -> list[threading.Thread]:
        """Returns the threads to wait for."""
        with self._lock:
            self._stopping.set()
        self._connection.interrupt()
        for follower, _ in self._followers.values():
            follower.stop()
        return [self, *(thread for _, thread in self._followers.values())]

    def run(self) -> None:
        interval = self._settings.discovery_seconds
        while not self._stopping.is_set():
            try:
                with self._connection:
                    self._survey()
                self._set_error(None)
            except WhypendingError as error:
                self._set_error(error)
            except Exception as error:
                log.exception("%s: discovery broke", self._cluster.name)
                self._set_error(
                    ClusterError(f"{self._cluster.name}: discovery broke ({type(error).__name__}).")
                )
            self._stopping.wait(min(interval, _RETRY_SECONDS) if self.error else interval)

    def _set_error(self, error: WhypendingError | None) -> None:
        if error and str(error) != str(self.error) and self._logs_faults and not self._stopping.is_set():
            log.warning("%s", error)
        self._stats.problems[self._cluster.name] = str(error) if error else None
        self.error = error

    def _survey(self) -> None:
        served = resources.discover(self._connection, resources.wanted_kinds(self._settings), self._settings)
        uid = resources.read_cluster_uid(self._connection) or self._uid
        if not self.connected:
            self._require_essentials(served)
        self._note_absent_namespaces()
        with self._lock:
            if self._stopping.is_set():
                return
            if self._uid and uid != self._uid:
                log.warning("%s: another cluster now answers at this address", self._cluster.name)
                for follower, _ in self._followers.values():
                    follower.stop()
                self._followers.clear()
            self._uid = uid
            if self._settings.log_tails and not self._tails:
                stats = self._stats.of(self._cluster.name, CONTAINER_LOG)
                self._tails = LogTails(Connection(self._cluster), stats)
                self._start_beside(self._tails)
            if self._capture and not self.connected:
                self._start_beside(self._capture)
            for resource in served:
                self._follow(resource)
        if not self.connected:
            kinds = len({resource.kind for resource in served})
            log.info("%s: connected; it serves %d of the watched kinds", self._cluster.name, kinds)
        self.connected = True

    def _start_beside(self, source: "LogTails | Capture") -> None:
        threading.Thread(target=source.run, args=(self._send_stamped, self._stopping), daemon=True).start()

    def _send_stamped(self, records: Sequence[Record]) -> None:
        self._sink.send([replace(record, cluster_uid=self._uid) for record in records])

    def _note_absent_namespaces(self) -> None:
        """A watch of a namespace that does not exist succeeds, and stays empty."""
        absent = resources.absent_namespaces(self._connection, self._settings)
        if absent and absent != self._stats.typos.get(self._cluster.name):
            log.warning("%s", absent)
        self._stats.typos[self._cluster.name] = absent

    def _require_essentials(self, served: list[resources.Resource]) -> None:
        denials = []
        for resource in served:
            if resource.kind.name in resources.ESSENTIAL:
                if not (denial := resources.find_denial(self._connection, resource)):
                    return
                denials.append(denial)
        raise resources.nothing_readable(self._cluster.name, denials)

    def _follow(self, resource: resources.Resource) -> None:
        key = (resource.kind.name, resource.covered_namespace)
        # A follower stops when its API version is no longer served. Its replacement uses the version that is.
        if key in self._followers and self._followers[key][1].is_alive():
            return
        follower = Follower(
            self._cluster,
            resource,
            cluster_uid=self._uid,
            settings=self._settings,
            sink=self._capture.sink_for(resource.kind.name) if self._capture else self._sink,
            stats=self._stats.of(self._cluster.name, *key),
            tails=self._tails if resource.kind.name == "Pod" else None,
        )
        thread = threading.Thread(target=follower.run, name=f"{self.name} {resource.kind.name}", daemon=True)
        self._followers[key] = (follower, thread)
        thread.start()
