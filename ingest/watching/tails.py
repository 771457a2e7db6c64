"""The last lines of crashed containers' logs, where the operator has opted in."""

import logging
import math
import queue
import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from threading import Event, Lock
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from whypending.ingest.decoding.containers import ContainerStatus
from whypending.ingest.decoding.events import CONTAINER_LOG
from whypending.ingest.decoding.shapes import Shape
from whypending.ingest.redaction import redact
from whypending.ingest.watching.connection import Connection, RefusedError
from whypending.ingest.watching.stats import KindStats
from whypending.model.errors import WhypendingError
from whypending.model.records import EventRecord, PodRecord, Record

log = logging.getLogger(__name__)

_LINES = 40
_LINE_CHARS = 1000
# The server truncates the end of the log, which is the part that matters, so this limit is generous.
_MAX_BYTES = 2**20
_STAMP = re.compile(r"^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)) ", re.MULTILINE)
# The kubelet says this with a 200, as though it were the log.
_LOG_GONE = "unable to retrieve container logs for "
_MAX_WAITING = 1000
_MAX_REMEMBERED = 20_000


class Crash(NamedTuple):
    pod: PodRecord
    exited_at: datetime
    # Whether the container has restarted, so that the crash is in its previous log.
    previous: bool


class _Status(Shape):
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class _Pod(Shape):
    status: _Status


def find_crash(record: Record, raw: bytes | msgspec.Raw) -> Crash | None:
    """The crash that a record shows, if any. `raw` is the object that it was decoded from."""
    if not isinstance(record, PodRecord) or not record.exit_code or not record.exited_at or record.deleted:
        return None
    status = msgspec.json.decode(raw, type=_Pod).status
    containers = (status.container_statuses or []) + (status.init_container_statuses or [])
    current = any(
        each.name == record.container and each.state and each.state.terminated for each in containers
    )
    return Crash(record, record.exited_at, previous=not current)


def read_tail(connection: Connection, crash: Crash, seen_at: datetime | None) -> list[Record]:
    """One event for each line, dated at the container's exit."""
    pod, exited_at, previous = crash
    text = _read_log(connection, crash, previous)
    if not text and not previous:
        # The container may have been started again since its pod was seen.
        text = _read_log(connection, crash, previous=True)
    # Redacted as a whole, since a key can span lines.
    lines = redact(text).split("\n")
    return [
        EventRecord(
            cluster=pod.cluster,
            uid=f"~log/{pod.uid}/{pod.container}/{exited_at.timestamp():.0f}/{number:02}",
            kind="Pod",
            namespace=pod.namespace,
            name=pod.name,
            object_uid=pod.uid,
            reason=CONTAINER_LOG,
            # A progress bar redraws itself after a carriage return.
            message=line.rstrip().rpartition("\r")[2][:_LINE_CHARS],
            first_seen=exited_at,
            last_seen=exited_at,
            seen_at=seen_at,
        )
        for number, line in enumerate(lines[-_LINES - 1 :])
        if line.strip()
    ]


def _read_log(connection: Connection, crash: Crash, previous: bool) -> str:
    """The log's last lines, or nothing if they are from a later run than the one that crashed."""
    pod = crash.pod
    path = f"/api/v1/namespaces/{quote(pod.namespace or '', '')}/pods/{quote(pod.name or '', '')}/log"
    query: dict[str, str | int] = {
        "container": pod.container or "",
        "tailLines": _LINES,
        "limitBytes": _MAX_BYTES,
        "timestamps": "true",
    }
    if previous:
        query["previous"] = "true"
    text = connection.read(path, query).decode(errors="replace")
    if text.startswith(_LOG_GONE):
        return ""
    stamp = _STAMP.match(text)
    # The time of the exit is cut to whole seconds.
    is_later_run = stamp and datetime.fromisoformat(stamp[1]) >= crash.exited_at + timedelta(seconds=1)
    return "" if is_later_run else _STAMP.sub("", text)


class LogTails:
    """Fetches each crash's log once, on a thread of its own so that a slow kubelet holds up no watch."""

    def __init__(self, connection: Connection, stats: KindStats) -> None:
        self._connection = connection
        self._stats = stats
        self._waiting: queue.Queue[Crash] = queue.Queue(_MAX_WAITING)
        self._asked: OrderedDict[int, None] = OrderedDict()
        self._lock = Lock()
        stats.state, stats.heartbeat_seconds = "watching", math.inf

    def notice(self, record: Record, raw: bytes | msgspec.Raw) -> None:
        if (crash := find_crash(record, raw)) and self._is_new(crash.pod):
            try:
                self._waiting.put_nowait(crash)
            except queue.Full:
                self._stats.errors += 1

    def _is_new(self, pod: PodRecord) -> bool:
        crash = hash((pod.uid, pod.container, pod.exited_at))
        with self._lock:
            if crash in self._asked:
                return False
            self._asked[crash] = None
            if len(self._asked) > _MAX_REMEMBERED:
                self._asked.popitem(last=False)
            return True

    def run(self, send: Callable[[Sequence[Record]], None], stop: Event) -> None:
        with self._connection as connection:
            while not stop.is_set():
                try:
                    lines = read_tail(
                        connection, self._waiting.get(timeout=1), connection.cluster.clock.now()
                    )
                    send(lines)
                    self._stats.records += len(lines)
                    self._stats.state, self._stats.problem = "watching", None
                except queue.Empty:
                    pass
                except WhypendingError as error:
                    self._drop(error)

    def _drop(self, error: WhypendingError) -> None:
        self._stats.errors += 1
        if isinstance(error, RefusedError) and error.code == 403 and self._stats.state != "forbidden":
            self._stats.state, self._stats.problem = "forbidden", "may not get pods/log"
            log.warning("%s: this user may not get pods/log, so no log tails are kept.", self._stats.cluster)
        else:
            log.debug("No log tail: %s", error)
