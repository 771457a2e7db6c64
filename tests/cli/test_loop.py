"""The batch loop's own promises, with a feed that the test scripts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import duckdb
import pytest

from whypending import api
from whypending.model.errors import StoreError
from whypending.model.positions import Position
from whypending.model.records import Rejected
from whypending.service import loop
from whypending.service.feeds import Feed
from whypending.service.mailbox import Mailbox
from whypending.writer import batches
from whypending.writer.analyzer import Analyzer


def records(count, source="test"):
    return [Rejected(cluster="c", source=source, position=str(n), error="unreadable") for n in range(count)]


class Backlog(Feed):
    def __init__(self, waiting, last=()):
        self.waiting, self.last, self.offset = waiting, list(last), 0

    def take(self, limit, timeout):
        taken, self.waiting = self.waiting[: min(limit, 3)], self.waiting[min(limit, 3) :]
        self.offset += len(taken)
        return taken

    def positions(self):
        return {0: Position(topic="t", partition=0, next_offset=self.offset)}

    def is_drained(self):
        return not self.waiting

    def finish(self):
        return self.last


@pytest.fixture
def analyzer():
    with Analyzer.open(api.Settings(db=":memory:")) as opened:
        yield opened


def make_loop(analyzer, feed, pauses=None):
    @contextmanager
    def paused(grace_seconds=0):
        pauses.append(True)
        yield

    readers = SimpleNamespace(paused=paused, is_idle=lambda: True)
    return loop.BatchLoop(analyzer, feed, Mailbox(), db="unused", readers=readers, keeps_house=True)


def stored(analyzer):
    return analyzer.connection.execute("SELECT count(*) FROM rejected_records").fetchone()[0]


@pytest.mark.parametrize("stop_after", [None, 1, 2])
def test_each_batch_of_a_backlog_is_stored_with_its_own_position(analyzer, monkeypatch, stop_after):
    monkeypatch.setattr(loop, "BACKLOG_RECORDS", 3)
    monkeypatch.setattr(batches, "FULL_RECORDS", 6)
    stop, store_batch, commits = threading.Event(), analyzer.store_batch, []

    def observed(*arguments):
        store_batch(*arguments)
        commits.append((stored(analyzer), analyzer.positions()[0].next_offset))
        if len(commits) == stop_after:
            stop.set()

    monkeypatch.setattr(analyzer, "store_batch", observed)
    feed = Backlog(records(40))
    batch_loop = make_loop(analyzer, feed)
    batch_loop.run(stop, until_idle=True)
    assert commits[0] == (6, 6)
    assert all(count == offset for count, offset in commits)
    assert stored(analyzer) == analyzer.positions()[0].next_offset == batch_loop.stats.rejected == feed.offset
    assert bool(feed.waiting) == bool(stop_after)


def test_what_the_feed_still_holds_at_a_stop_is_applied(analyzer):
    stop = threading.Event()
    stop.set()
    make_loop(analyzer, Backlog([], last=records(4))).run(stop)
    assert stored(analyzer) == 4


def test_a_batch_that_readers_crowd_out_is_applied_with_them_paused(analyzer, monkeypatch):
    pauses, apply = [], analyzer.apply

    def crowded(*arguments):
        if not pauses:
            raise duckdb.OutOfMemoryException("Out of Memory Error")
        apply(*arguments)

    monkeypatch.setattr(analyzer, "apply", crowded)
    make_loop(analyzer, Backlog(records(5)), pauses).run(threading.Event(), until_idle=True)
    assert (stored(analyzer), pauses) == (5, [True])


def test_a_request_that_the_loop_never_answers_fails_when_it_ends():
    mailbox = Mailbox()
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(mailbox.ask, "rebuild", {})
        while not mailbox.collect():
            pass
        mailbox.close()
        with pytest.raises(StoreError, match="stopped before `rebuild`"):
            asking.result(30)
