"""The clock, the listings and the queue."""

import threading
import time
from datetime import UTC, datetime
from email.utils import formatdate

import pytest

from whypending.ingest.sink import QueueSink, SinkClosedError
from whypending.ingest.watching import WatchStats
from whypending.ingest.watching.clock import ServerClock
from whypending.ingest.watching.resources import Resource, listings
from whypending.model.kinds import BY_NAME
from whypending.telemetry.vitals import Vitals

NOON = 1_800_000_000


def tell(clock, seconds):
    now = time.monotonic()
    clock.observe(formatdate(seconds, usegmt=True), now, now)
    return clock.now().timestamp() - NOON


def test_clock_never_goes_backwards():
    clock = ServerClock()
    before = tell(clock, NOON)
    assert tell(clock, NOON - 30) >= before


def test_clock_believes_a_leap_only_when_it_is_repeated():
    clock = ServerClock()
    assert [tell(clock, NOON + leap) > 10**7 for leap in (0, 10**8, 0, 10**8, 10**8)] == [False] * 4 + [True]


@pytest.mark.parametrize("count", [0, 1, 2000, 2001, 6000])
def test_listing_parts_cover_every_uid_once(count):
    uids = [str(number) for number in range(count)]
    parts = list(listings("c", Resource(BY_NAME["Pod"]), datetime.now(UTC), uids))
    assert [None, *(part.through for part in parts)] == [*(part.after for part in parts), None]
    assert ",".join(part.uids for part in parts) == ",".join(sorted(uids))
    assert all(part.through == part.uids.rpartition(",")[2] for part in parts[:-1])


def test_queue_blocks_when_full_and_keeps_order():
    sink = QueueSink(capacity=2)
    sink.send([1, 2])
    sender = threading.Thread(target=sink.send, args=([3],))
    sender.start()
    sender.join(0.1)
    assert len(sink) == 2
    assert sink.take(1, 0) == [1]
    sender.join()
    sink.close()
    with pytest.raises(SinkClosedError):
        sink.send([4])
    assert [sink.take(9, 60), sink.take(9, 60)] == [[2, 3], []]


def test_watch_that_a_full_queue_holds_up_is_no_reason_for_a_restart():
    vitals = Vitals(stall_seconds=1, watches=WatchStats(), queue=QueueSink(capacity=1))
    pods = vitals.watches.of("c", "Pod")
    pods.state, pods.last_progress = "watching", time.time() - 60
    assert vitals.stalls() == ["c: the watch of Pod has gone silent."]
    vitals.queue.send([1])
    assert vitals.stalls() == []
