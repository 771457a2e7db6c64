"""What keeps one client from using up the seats, turns, memory and disk that others need."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import duckdb
import psycopg
import pytest
from duckdb.sqltypes import BIGINT, BOOLEAN
from pygwire import messages as m

from testbed.processes import wait_until
from tests.endpoint.stores import ENDLESS, PASSWORD, RawClient, connect, letters, serving
from whypending.model.errors import StoreError
from whypending.sql.client import guard, memory, open_reader
from whypending.sql.server import clients, spooling


def has_to_wait(raw):
    """Whether a trivial statement goes unanswered for now."""
    raw.send(m.Query("SELECT 1"))
    raw.socket.settimeout(0.2)
    try:
        raw.receive()
    except TimeoutError:
        return True
    return False


def test_an_own_command_does_not_wait_for_a_turn(writer, db):
    with (
        serving(writer, db, max_running_queries=1, timeout_seconds=3600) as endpoint,
        RawClient.logged_in(endpoint) as greedy,
        RawClient.logged_in(endpoint) as patient,
    ):
        greedy.send(m.Query(ENDLESS))
        wait_until(lambda: has_to_wait(patient))
        with open_reader(db) as reader:
            assert reader.query("SELECT count(*) FROM samples").rows == [(2,)]


def test_an_own_command_outlasts_several_pauses_for_ingestion(writer, db):
    started, pauses = threading.Semaphore(0), []

    def is_held(_):
        started.release()
        return len(pauses) < 3

    writer.create_function("is_held", is_held, [BIGINT], BOOLEAN)
    with serving(writer, db) as endpoint, open_reader(db) as reader, ThreadPoolExecutor() as pool:
        sql = "FROM range(1000000000000) t(i) WHERE NOT is_held(i) LIMIT 1"
        answer = pool.submit(reader.query, sql)
        for _ in range(3):
            assert started.acquire(timeout=30)
            with endpoint.paused():
                pauses.append(True)
                while started.acquire(blocking=False):
                    pass
        assert answer.result().rows == [(0,)]


def test_a_command_from_elsewhere_has_a_spare_seat(writer, db):
    with (
        serving(writer, db, max_connections=1) as endpoint,
        connect(endpoint),
        open_reader(None, endpoint.url, PASSWORD) as reader,
    ):
        assert reader.query("SELECT 1").rows == [(1,)]


def test_the_command_that_has_been_idle_longest_gives_up_its_seat(writer, db, monkeypatch):
    monkeypatch.setattr(clients, "OWN_SEATS", 1)
    monkeypatch.setattr(clients, "IDLE_SECONDS", 3600)
    with serving(writer, db), open_reader(db) as idle:
        with pytest.raises(StoreError, match="Too many commands"):
            open_reader(db)
        monkeypatch.setattr(clients, "IDLE_SECONDS", 0)
        with open_reader(db) as newcomer:
            assert newcomer.query("SELECT 1").rows == [(1,)]
        with pytest.raises(StoreError, match="went away"):
            idle.query("SELECT 1")


def test_unread_results_are_limited_for_all_clients_together(writer, db):
    keep = [m.Query("BEGIN"), m.Parse("", "SELECT repeat('x', 9900) FROM range(1000)"), m.Bind("kept", "")]
    with serving(writer, db, max_result_bytes=10_000_000) as endpoint, ExitStack() as stack:
        outcomes = []
        for _ in range(9):
            raw = stack.enter_context(RawClient.logged_in(endpoint))
            raw.send(*keep, m.Execute("kept", 1), m.Sync())
            raw.receive()
            outcomes.append(letters(raw.receive()))
        assert outcomes == ["12DsZ"] * 8 + ["12EZ"]
        with connect(endpoint) as client, open_reader(db) as own:
            assert client.execute("SELECT 1").fetchone() == (1,)
            assert len(own.query("SELECT repeat('x', 9000) FROM range(1000)").rows) == 1000


def test_a_result_leaves_the_last_of_the_disk_to_the_writer(client, monkeypatch):
    monkeypatch.setattr(spooling, "LEAST_FREE_DISK_BYTES", 2**62)
    with pytest.raises(psycopg.errors.DiskFull, match="nearly full"):
        client.execute("SELECT repeat('x', 10000) FROM range(1000)")
    assert client.execute("SELECT 1").fetchone() == (1,)


def test_a_rollback_that_lacks_memory_is_tried_again(writer):
    class ShortOfMemory:
        def __init__(self, cursor):
            self.cursor, self.abort, self.failures = cursor, cursor.abort, 2

        def execute(self, sql):
            if sql == "ROLLBACK" and self.failures:
                self.failures -= 1
                raise duckdb.OutOfMemoryException("failed to allocate")
            return self.cursor.execute(sql)

    with writer.cursor() as cursor:
        with guard.read_only_transaction(ShortOfMemory(cursor)):
            pass
        with pytest.raises(duckdb.TransactionException, match="no transaction is active"):
            cursor.execute("ROLLBACK")


def test_temporary_files_are_limited(db):
    with (
        duckdb.connect(db, config={"memory_limit": "128MiB", "threads": 1}) as small,
        serving(small, db, max_spill_bytes=1_000_000) as endpoint,
        connect(endpoint) as client,
        pytest.raises(psycopg.errors.ConfigurationLimitExceeded, match=r"sql\.max_spill_bytes"),
    ):
        client.execute("SELECT hash(i) AS h, hash(h) FROM range(200000000) t(i) ORDER BY h")


def test_a_statement_is_stopped_while_the_process_grows_past_its_limit(client, monkeypatch):
    sizes = iter(range(0, 2**62, 2**40))
    monkeypatch.setattr(memory, "resident_bytes", lambda: next(sizes))
    monkeypatch.setattr(memory.MemoryBudget, "claim_for_planning", lambda *_: None)
    with pytest.raises(psycopg.errors.OutOfMemory, match="db_memory_mb"):
        client.execute(ENDLESS)


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT 1 IN ({'1, ' * 60_000} 1)",
        "SELECT 1 AS a0, " + ", ".join(f"a{n} + a{n} AS a{n + 1}" for n in range(40)),
        "SELECT NULL::INTEGER[100000][1000]",
    ],
    ids=["long list", "doubling aliases", "huge array type"],
)
def test_a_statement_too_large_to_plan_is_refused(client, sql):
    with pytest.raises(psycopg.errors.StatementTooComplex):
        client.execute(sql)
