"""Limits, cancelling, and readers beside a writer."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import duckdb
import psycopg
import pytest
from pygwire import messages as m

from tests.endpoint.stores import ENDLESS, RawClient, connect, error_in, letters, serving
from whypending.sql.server import request_writer

BATCH = 500
WHOLE_BATCHES = "SELECT (SELECT count(*) FROM hot.facts), (SELECT count(*) FROM hot.derived)"
LARGE = "SELECT repeat('x', 10000) FROM range(3000)"


@pytest.mark.parametrize(
    ("setting", "value", "sql", "state"),
    [
        ("max_rows", 10, "FROM range(11)", "54000"),
        ("max_rows", 10, "FROM range(1000000000000)", "54000"),
        ("max_result_bytes", 5000, "SELECT repeat('x', 1000) FROM range(5)", "54000"),
        ("timeout_seconds", 0.5, ENDLESS, "57014"),
    ],
)
def test_past_a_limit_is_an_error_that_names_it(writer, db, setting, value, sql, state):
    with serving(writer, db, **{setting: value}) as endpoint, connect(endpoint) as client:
        with pytest.raises(psycopg.Error, match=f"sql.{setting}") as raised:
            client.execute(sql)
        assert raised.value.sqlstate == state
        assert len(client.execute("FROM range(10)").fetchall()) == 10


def test_a_large_message_is_refused_by_its_length_alone(endpoint):
    with RawClient.logged_in(endpoint) as raw:
        raw.send(b"Q" + (2**30).to_bytes(4))
        assert "sql.max_message_bytes" in error_in(raw.receive(until="E"))["M"]


def test_open_statements_are_limited(endpoint):
    with RawClient.logged_in(endpoint) as raw:
        raw.send(*(m.Parse(f"s{number}", "BEGIN") for number in range(1100)), m.Sync())
        assert error_in(raw.receive())["C"] == "54000"


def test_connections_are_limited(writer, db):
    with serving(writer, db, max_connections=1) as endpoint, connect(endpoint):  # noqa: SIM117
        with pytest.raises(psycopg.OperationalError, match=r"sql\.max_connections"):
            connect(endpoint)


def test_only_the_right_key_cancels(endpoint, client):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(client.execute, ENDLESS)
        wait([running], timeout=0.1)
        with RawClient.before_login(endpoint) as raw:
            raw.send(m.CancelRequest(client.info.backend_pid, bytes(4)))
            raw.receive()
        assert wait([running], timeout=0.2).not_done
        while wait([running], timeout=0.05).not_done:
            client.cancel_safe()
    assert "client's request" in str(running.exception())
    assert client.execute("SELECT 1").fetchone() == (1,)


def test_a_query_waits_for_its_turn(writer, db):
    with (
        serving(writer, db, max_running_queries=1) as endpoint,
        connect(endpoint) as greedy,
        connect(endpoint) as patient,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(greedy.execute, ENDLESS)
        while wait([waiting := pool.submit(patient.execute, "SELECT 1")], timeout=0.2).done:
            pass
        while wait([running], timeout=0.05).not_done:
            greedy.cancel_safe()
        assert waiting.result().fetchone() == (1,)


def test_a_request_may_outlast_the_time_limit(writer, db):
    with serving(writer, db, {"rebuild": lambda _: time.sleep(0.3) or "done"}, timeout_seconds=0.05):
        assert request_writer(db, "rebuild", {}) == "done"


def test_stopping_ends_idle_busy_and_stalled_clients(writer, db, caplog):
    stack = serving(writer, db)
    endpoint = stack.__enter__()
    with (
        connect(endpoint) as idle,
        RawClient.logged_in(endpoint) as busy,
        RawClient.logged_in(endpoint) as stalled,
    ):
        busy.send(m.Query(ENDLESS))
        stalled.send(m.Query(LARGE))
        stalled.receive(until="T")
        stack.__exit__(None, None, None)
        assert "D" not in letters(busy.receive())
        with pytest.raises(psycopg.OperationalError):
            idle.execute("SELECT 1")
    assert caplog.messages == []


def write_batch(cursor):
    cursor.execute(f"BEGIN; INSERT INTO hot.facts FROM range({BATCH})")
    cursor.execute("DELETE FROM hot.derived; INSERT INTO hot.derived FROM hot.facts; COMMIT")


@pytest.fixture
def batches(writer):
    writer.execute(
        "CREATE OR REPLACE TABLE hot.facts (n BIGINT); CREATE OR REPLACE TABLE hot.derived (n BIGINT)"
    )


@contextmanager
def ingesting(writer):
    stop = threading.Event()

    def ingest():
        while not stop.wait(0.002):
            write_batch(writer)

    with ThreadPoolExecutor() as pool:
        ingestion = pool.submit(ingest)
        try:
            yield ingestion
        finally:
            stop.set()
            ingestion.result()


def assert_whole_batches(writer, read):
    seen = set()
    with ingesting(writer) as ingestion:
        while len(seen) < 15 and not ingestion.done():
            seen.update(read())
    assert [(facts, derived) for facts, derived in seen if facts != derived or facts % BATCH] == []


def test_psycopg_never_sees_half_a_batch(writer, batches, client):
    assert_whole_batches(writer, lambda: client.execute(WHOLE_BATCHES, binary=True).fetchall())


@pytest.mark.servers
def test_psql_never_sees_half_a_batch(writer, batches, psql):
    assert_whole_batches(
        writer, lambda: [tuple(map(int, row.split("|"))) for row in psql(f"{WHOLE_BATCHES};" * 20)]
    )


def test_a_client_that_stops_reading_holds_no_snapshot(writer, batches, endpoint):
    write_batch(writer)
    with RawClient.logged_in(endpoint) as stalled:
        stalled.send(m.Query("BEGIN; SELECT repeat('x', 60000) FROM hot.facts"))
        stalled.receive(until="T")
        writer.execute("UPDATE hot.facts SET n = 0")
        writer.execute("CHECKPOINT")  # After an update, this fails while an older snapshot is open.
        assert letters(stalled.receive()) == "D" * BATCH + "CZ"


def test_ingestion_goes_on_beside_an_endless_query(writer, batches, db):
    with (
        serving(writer, db) as endpoint,
        RawClient.logged_in(endpoint) as greedy,
        connect(endpoint) as client,
    ):
        greedy.send(m.Query(f"{ENDLESS}, (SELECT count(*) FROM hot.facts)"))
        for _ in range(10):
            write_batch(writer)
        assert client.execute(WHOLE_BATCHES).fetchone() == (10 * BATCH, 10 * BATCH)
        greedy.socket.settimeout(0.01)
        with pytest.raises(TimeoutError):
            greedy.receive()


def test_the_writer_can_have_the_database_to_itself(writer, batches, db):
    write_batch(writer)
    with serving(writer, db) as endpoint, connect(endpoint) as greedy, ThreadPoolExecutor() as pool:
        running = pool.submit(greedy.execute, f"{ENDLESS}, (SELECT sum(n) FROM hot.facts)")
        with pytest.raises(duckdb.TransactionException):
            while wait([running], timeout=0.02).not_done:
                writer.execute("UPDATE hot.facts SET n = n + 1; CHECKPOINT")
        with endpoint.paused():
            writer.execute("CHECKPOINT")
            assert "ingestion needed" in str(running.exception())
            held_back = pool.submit(greedy.execute, "SELECT 1")
            assert wait([held_back], timeout=0.1).not_done
        assert held_back.result().fetchone() == (1,)
