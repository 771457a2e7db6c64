"""The same answers and errors by every route."""

import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime, timedelta, timezone

import msgspec
import pytest

from tests.endpoint.stores import PASSWORD, TABLES, serving
from whypending.model.errors import ConfigError, QueryError, StoreError, StoreHeldError
from whypending.sql.client import endpoint_file, open_reader, opening, reader_on
from whypending.sql.store.database import open_database

MOMENT = datetime(2026, 11, 16, 10, tzinfo=UTC)
WRITER = """
import sys
from tests.endpoint.stores import serving
from whypending.sql.store.database import open_database
connection = open_database(sys.argv[1], read_only=False)
print("holding", flush=True)
input()
with serving(connection, sys.argv[1]):
    input()
"""


@pytest.fixture(scope="module")
def template(folder):
    with open_database(str(folder / "template.duckdb"), read_only=False) as connection:
        connection.execute(TABLES)
    return folder / "template.duckdb"


@pytest.fixture
def store(template, db):
    return shutil.copy(template, db)


@pytest.fixture(scope="module", params=["connection", "file", "writer", "url"])
def route(request):
    return request.param


@pytest.fixture(scope="module")
def reader(route, template, folder):
    path = shutil.copy(template, str(folder / f"{route}.duckdb"))
    with ExitStack() as stack:
        if route != "file":
            connection = stack.enter_context(open_database(path, read_only=False))
        if route in ("writer", "url"):
            endpoint = stack.enter_context(serving(connection, path))
        if route == "url":
            yield stack.enter_context(open_reader(None, endpoint.url, PASSWORD))
        else:
            yield stack.enter_context(reader_on(connection) if route == "connection" else open_reader(path))


def test_rows_columns_and_types(reader):
    result = reader.query("-- all of it\nFROM samples ORDER BY pod; -- done")
    assert result.types == ["VARCHAR", "INTEGER", "TIMESTAMP WITH TIME ZONE", "VARCHAR[]"]
    assert result.dicts() == [
        {"pod": "trainer-0", "gpus": 8, "seen_at": MOMENT, "classes": ["stockout", "quota"]},
        {"pod": "web-0", "gpus": None, "seen_at": None, "classes": []},
    ]


def test_values_are_plain_python(reader):
    expected = {
        "sum(2)": 2,
        "1.5": 1.5,
        "0.1::DOUBLE + 0.2": 0.1 + 0.2,
        "1 / 0": float("inf"),
        "1 > 2": False,
        "''": "",
        "'a' || chr(0) || 'é'": "a\0é",
        "'2026-11-16 10:00'::TIMESTAMP": MOMENT,
        "'2026-11-16'::DATE": date(2026, 11, 16),
        "INTERVAL '-1.5 seconds'": timedelta(seconds=-1.5),
        "'[1]'::JSON": "[1]",
        "[2.0, NULL]": [2.0, None],
        "[{'at': '2026-11-16 10:00:00Z'::TIMESTAMPTZ, 'ok': true}]": [{"at": MOMENT, "ok": True}],
        "MAP {'a': [1]}": {"a": [1]},
        "(1, 'a')": [1, "a"],
    }
    assert repr(reader.query(f"SELECT {', '.join(expected)}").rows) == repr([tuple(expected.values())])


def test_parameters(reader):
    in_tokyo = MOMENT.astimezone(timezone(timedelta(hours=9)))
    sent = [
        "{100%}\0",
        2**70,
        2**40,
        0.5,
        True,
        None,
        in_tokyo,
        ["a,b", 'c"', "NULL", None],
        [],
        [1, 2],
        [MOMENT],
    ]
    assert reader.query(f"SELECT {', '.join(f'${n + 1}' for n in range(len(sent)))}", sent).rows == [
        tuple(sent)
    ]
    found = "SELECT pod FROM samples WHERE pod = ANY($1) AND ($2 IS NULL OR gpus = $2) LIMIT $3"
    assert reader.query(found, [("web-0", "other"), None, 5]).rows == [("web-0",)]
    assert reader.query(found, [[], 8, 5]).dicts() == []


def test_repeated_names_lose_nothing(reader):
    assert reader.query("SELECT 1 a, 2 a, 3 a_1").dicts() == [{"a": 1, "a_2": 2, "a_1": 3}]


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELEC 1", "syntax error"),
        ("FROM sample", 'Did you mean "samples"'),
        ("SELECT pod::INT FROM samples", "Could not convert"),
        (" -- nothing", "empty"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT $1", "parameter"),
        ("SELECT '99999-01-01'::DATE", "out of range"),
    ],
)
def test_bad_sql_gets_one_line_and_the_reader_goes_on(reader, sql, said):
    with pytest.raises(QueryError, match=said) as raised:
        reader.query(sql)
    assert "\n" not in str(raised.value)
    assert reader.query("SELECT 1").rows == [(1,)]


@pytest.mark.parametrize("route", ["file", "writer", "url"], indirect=True)
@pytest.mark.parametrize("sql", ["DELETE FROM hot.samples", "BEGIN", "FROM read_text('absent')"])
def test_the_guard_stands_on_every_route_for_users_sql(reader, sql):
    with pytest.raises(QueryError, match=r"read-only here|not allowed"):
        reader.query(sql)


@contextmanager
def other_writer(store, root):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER, store], cwd=root, **pipes) as process:
        try:
            assert process.stdout.readline() == "holding\n"
            yield process
        finally:
            process.kill()


def test_a_reader_follows_a_writer_through_its_start_and_its_crash(store, pytestconfig, monkeypatch):
    with other_writer(store, pytestconfig.rootpath) as process:
        monkeypatch.setattr(opening, "HANDOVER_SECONDS", 0)
        with pytest.raises(StoreHeldError, match="such as an import"):
            open_reader(store)
        monkeypatch.setattr(opening, "HANDOVER_SECONDS", 20)
        threading.Timer(0.2, lambda: print(file=process.stdin, flush=True)).start()
        reader = open_reader(store)
        assert len(reader.query("FROM samples").rows) == 2
    with reader, pytest.raises(StoreError, match="went away"):
        reader.query("FROM samples")
    assert endpoint_file.read(store).pid == process.pid
    with open_reader(store) as reader:
        assert len(reader.query("FROM samples").rows) == 2


def test_a_stale_file_never_leads_to_another_store(store, endpoint, folder):
    elsewhere = endpoint_file.read(str(folder / "live.duckdb"))
    endpoint_file.write(store, msgspec.structs.replace(elsewhere, instance="an-earlier-run"))
    with open_reader(store) as reader:
        [(opened,)] = reader.query("SELECT current_setting('temp_directory')").rows
    assert opened.endswith("store.duckdb.tmp")


def test_limits_reach_a_local_reader_by_name(writer, db):
    with (
        serving(writer, db, max_rows=1, max_message_bytes=1000),
        open_reader(db) as reader,
    ):
        assert reader.query("SELECT 1").rows == [(1,)]
        with pytest.raises(QueryError, match=r"sql\.max_rows"):
            reader.query("FROM samples")
        with pytest.raises(QueryError, match=r"sql\.max_message_bytes"):
            reader.query("SELECT $1", ["x" * 2_000_000])
        assert reader.query("SELECT 1").rows == [(1,)]


def test_failures_to_open_name_their_cause(endpoint, db):
    with pytest.raises(StoreError, match="no store at"):
        open_reader(db)
    for password in ("wrong", None):
        with pytest.raises(StoreError, match=r"^[^\n]*WHYPENDING_SQL_PASSWORD[^\n]*$"):
            open_reader(None, endpoint.url, password)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match=r"^Cannot reach[^\n]*refused[^\n]*$"):
            open_reader(None, f"127.0.0.1:{closed.getsockname()[1]}", PASSWORD)
    with pytest.raises(ConfigError, match="HOST:PORT") as raised:
        open_reader(None, "http://whypending:hunter2@127.0.0.1")
    assert "hunter2" not in str(raised.value)


def test_an_in_process_reader_loads_no_wire_library():
    program = (
        "import sys, duckdb; from whypending.sql.client import output, reader_on;"
        "reader_on(duckdb.connect()).query('SELECT 1');"
        "print({'psycopg', 'pygwire', 'scramp', 'polars'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
