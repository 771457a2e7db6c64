"""Follows one kind: a list, then one short watch after another.

Bookmarks are no heartbeat, and a dead connection looks like a quiet one. What does prove that
nothing was missed is a watch that the server ends on time. So each watch lasts one heartbeat.
"""

import logging
import random
import threading
import time
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec

from whypending.ingest.sink import Sink, SinkClosedError
from whypending.ingest.watching import resources
from whypending.ingest.watching.changes import Changes
from whypending.ingest.watching.connection import Cluster, Connection, RefusedError, Status
from whypending.ingest.watching.stats import KindStats, State
from whypending.ingest.watching.tails import LogTails
from whypending.model.errors import WhypendingError
from whypending.model.records import Heartbeat, Record
from whypending.model.settings.watching import WatchSettings

log = logging.getLogger(__name__)

_FAST_KINDS = ("Pod", "Node", "Event")
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.4, 15.0
# Well under the five minutes after which etcd compacts a resource version.
_QUIET_SECONDS = 60
# If a watch spent less than this share of its time waiting for data, the server may have ended it with
# changes still unsent.
_LEAST_WAITING_SHARE = 0.1
_PREFIXES = {b'{"type":"%s"' % name.encode(): name for name in ("ADDED", "MODIFIED", "DELETED")}


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _StoppedError(Exception):
    pass


class Follower:
    """One resource of one cluster, on one thread."""

    def __init__(
        self,
        cluster: Cluster,
        resource: resources.Resource,
        *,
        cluster_uid: str | None,
        settings: WatchSettings,
        sink: Sink,
        stats: KindStats,
        tails: LogTails | None = None,
    ) -> None:
        self.resource = resource
        self._cluster = cluster
        self._cluster_uid = cluster_uid
        self._settings = settings
        self._sink = sink
        self._stats = stats
        self._connection = Connection(cluster)
        self._changes = Changes(cluster.name, resource.kind.name, tails)
        self._stop = threading.Event()
        fast = resource.kind.name in _FAST_KINDS
        self._seconds = settings.heartbeat_seconds if fast else settings.slow_heartbeat_seconds
        stats.heartbeat_seconds, stats.last_progress = self._seconds, time.time()
        # The resource version to resume from, and the time up to which coverage is complete. `None` means
        # that a list is needed first.
        self._version: str | None = None
        self._covered_to: datetime | None = None
        self._resync_due = 0.0
        self._version_at = 0.0
        self._failures = 0
        # The version at which a watch last ended in an error of the server's own.
        self._broke_at: str | None = None
        self._verb: resources.Verb = "list"

    def stop(self) -> None:
        self._stop.set()
        self._connection.interrupt()

    def run(self) -> None:
        """Until stopped, or until the resource is no longer served."""
        with self._connection:
            while not self._stop.is_set():
                try:
                    self._step()
                    self._failures = 0
                except (_StoppedError, SinkClosedError):
                    return
                except WhypendingError as error:
                    if isinstance(error, RefusedError) and error.code == 404:
                        self._stats.state, self._stats.problem = "missing", None
                        return
                    if not self._stop.is_set():
                        self._stop.wait(self._recover(error))
                except Exception as error:
                    # It is not known what was sent, so list everything again and start a new period of
                    # coverage.
                    log.exception("%s: the watch of %s broke", self._cluster.name, self.resource.path)
                    self._version = None
                    self._changes.forget()
                    self._stop.wait(self._recover(error))

    def _step(self) -> None:
        self._verb = "list"
        if self._version is None:
            self._version = self._start_stretch()
        elif self._failures:
            self._check_version(self._version)
        elif time.monotonic() > self._resync_due:
            # The watch still resumes from its own resource version, so coverage has no gap.
            self._resync_due = self._next_resync()
            self._list(Changes(self._cluster.name, self.resource.kind.name))
        self._watch(self._version)

    def _next_resync(self) -> float:
        return time.monotonic() + self._settings.resync_seconds * random.uniform(0.9, 1)

    def _start_stretch(self) -> str:
        version, listed_at = self._list(self._changes)
        self._stats.relists += self._covered_to is not None
        self._resync_due = self._resync_due or self._next_resync()
        self._covered_to, self._version_at = listed_at, time.monotonic()
        self._claim(listed_at)
        return version

    def _list(self, changes: Changes) -> tuple[str, datetime]:
        listed_at = self._cluster.clock.now()
        uids: list[str] = []
        version = ""
        for page in resources.list_pages(self._connection, self.resource, self._settings.page_size):
            seen_at = self._cluster.clock.now()
            changed: list[Record] = []
            uids += [changes.add(raw, seen_at, changed)[0] for raw in page.items or ()]
            self._send(changed)
            self._stats.last_progress = time.time()
            version = page.metadata.resource_version
        changes.keep_only(uids)
        if self.resource.has_listing:
            for part in resources.listings(self._cluster.name, self.resource, listed_at, uids):
                self._send([part])
        return version, listed_at

    def _check_version(self, version: str) -> None:
        """After etcd is restored from a backup, a watch from the old version is accepted and stays silent."""
        newest = resources.newest_version(self._connection, self.resource)
        if newest.isdecimal() and version.isdecimal() and int(newest) < int(version):
            raise RefusedError(self._cluster.name, Status(410, "resource versions went backwards"))

    def _watch(self, version: str) -> None:
        # Events get no bookmarks, so in a quiet cluster their version would expire.
        quiet = self.resource.kind.name == "Event" and time.monotonic() - self._version_at > _QUIET_SECONDS
        newest = resources.newest_version(self._connection, self.resource) if quiet else None
        query = self.resource.watch_query(version, self._seconds)
        self._verb = "watch"
        asked_at, started, busy = self._cluster.clock.now(), time.monotonic(), 0.0
        for lines in self._connection.stream(
            self.resource.path, query, self._seconds + self._cluster.timeout
        ):
            arrived = time.monotonic()
            self._apply(lines)
            busy += time.monotonic() - arrived
        lasted = time.monotonic() - started
        if lasted < self._seconds * 0.98:
            # The server ended the watch early, because it is shutting down or dropping a slow reader.
            self._stop.wait(_FIRST_BACKOFF if self._version == version else 0)
        elif busy < lasted * (1 - _LEAST_WAITING_SHARE):
            if newest and self._version == version:
                self._version = newest
            self._claim(min(asked_at + timedelta(seconds=self._seconds), self._cluster.clock.now()))
        if self._version != version:
            self._version_at = time.monotonic()

    def _apply(self, lines: list[bytes]) -> None:
        changed: list[Record] = []
        version = self._version
        seen_at = self._cluster.clock.now()
        try:
            for line in lines:
                if not line:
                    continue
                change, raw = self._split(line)
                if change == "ERROR":
                    raise self._stream_error(msgspec.json.decode(raw, type=Status), version)
                if change == "BOOKMARK":
                    version = resources.identify(raw).resource_version or version
                else:
                    version = self._changes.add(raw, seen_at, changed, change == "DELETED")[1] or version
        finally:
            # Send what arrived before any error. The resource version advances only once the sink has the
            # records.
            self._send(changed)
            self._version = version

    def _stream_error(self, status: Status, version: str | None) -> RefusedError:
        """The error to raise for an ERROR event in a watch.

        An object that the server cannot decode ends every watch that reaches it, and only a new list gets
        past.
        """
        if status.code == 500:
            if version == self._broke_at:
                status = Status(410, status.message)
            self._broke_at = version
        return RefusedError(self._cluster.name, status)

    def _split(self, line: bytes) -> tuple[str, bytes | msgspec.Raw]:
        # For the API server's usual layout, slice the object out, which avoids parsing it twice.
        end = line.find(b',"object":{', 0, 32)
        if (change := _PREFIXES.get(line[:end] if end > 0 else b"")) and line.endswith(b"}}"):
            return change, line[end + 10 : -1]
        try:
            parsed = msgspec.json.decode(line, type=_Line)
        except (ValueError, RecursionError):
            # Resuming would meet the same line again.
            raise RefusedError(self._cluster.name, Status(410, "a line of the watch is not JSON")) from None
        return parsed.type, parsed.object

    def _claim(self, until: datetime) -> None:
        started_at = self._covered_to or until
        until = max(until, started_at)
        # If an object could not be decoded, send no heartbeat, so that this period shows as a gap in
        # coverage.
        if not self._changes.incomplete:
            heartbeat = Heartbeat(
                cluster=self._cluster.name,
                kind=self.resource.kind.name,
                started_at=started_at,
                ended_at=until,
                namespace=self.resource.covered_namespace,
                provider=self._cluster.target.provider,
            )
            self._send([heartbeat])
        self._changes.incomplete = False
        self._covered_to = until
        if self._stats.problem:
            log.info("%s: watching %s again", self._cluster.name, self.resource.kind.plural)
        self._stats.state, self._stats.problem, self._stats.last_progress = "watching", None, time.time()

    def _send(self, records: Sequence[Record]) -> None:
        """Holds the watch up for as long as the sink is full or failing. Nothing is dropped."""
        for record in records:
            record.cluster_uid = self._cluster_uid
        while not self._stop.is_set():
            try:
                if records:
                    self._sink.send(records)
                    self._stats.records += len(records)
                return
            except SinkClosedError:
                raise
            except WhypendingError as error:
                self._note("failing", str(error))
                self._stop.wait(1)
        raise _StoppedError

    def _recover(self, error: Exception) -> float:
        """Records and logs an error, and returns how long to wait before retrying."""
        self._failures += 1
        backoff = min(_FIRST_BACKOFF * 2 ** min(self._failures - 1, 10), _LONGEST_BACKOFF)
        backoff *= random.uniform(0.5, 1)
        if isinstance(error, RefusedError):
            if error.expired:
                log.info(
                    "%s: listing %s again (%s)", self._cluster.name, self.resource.kind.plural, error.cause
                )
                self._version = None
                return backoff if self._failures > 1 else 0
            if error.code == 403:
                denial = self.resource.denial(self._verb)
                self._note("forbidden", f"{self._cluster.name}: this user {denial}, so answers are narrower.")
                return self._settings.discovery_seconds
            backoff = max(backoff, error.retry_after or 0)
        self._note("failing", str(error) if isinstance(error, WhypendingError) else type(error).__name__)
        return backoff

    def _note(self, state: State, problem: str) -> None:
        self._stats.errors += state == "failing"
        if problem != self._stats.problem:
            # An outage hits every kind at once, so it is not logged for each of them.
            kind = self.resource.kind
            loud = (state == "forbidden" and not kind.optional) or kind.name in resources.ESSENTIAL
            log.log(logging.WARNING if loud else logging.DEBUG, "%s", problem)
        self._stats.state, self._stats.problem = state, problem
