"""Nobody reads without the password, and nobody makes requests without the request secret."""

import socket
import stat
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from pygwire import messages as m

from testbed.certificates import write_certificate
from tests.endpoint.stores import PASSWORD, RawClient, connect, error_in, letters, serving
from whypending.model.errors import ConfigError, StoreError, WhypendingError
from whypending.model.settings import Settings
from whypending.model.settings.endpoint import EndpointSettings
from whypending.sql.client import endpoint_file, open_reader, opening
from whypending.sql.client.handshake import REQUEST_USER
from whypending.sql.server import clients, listening, request_writer

STARTUP = m.StartupMessage({"user": "whypending"})


@pytest.mark.parametrize(
    "login", [{"password": "wrong"}, {"password": ""}, {"user": "postgres"}, {"user": REQUEST_USER}]
)
def test_a_wrong_password_or_user_is_refused(endpoint, login):
    with pytest.raises(psycopg.OperationalError, match=r"authentication failed|no password supplied"):
        connect(endpoint, **login)


def test_any_database_name_will_do(endpoint):
    with connect(endpoint, dbname="grafana") as client:
        assert client.execute("SELECT count(*) FROM samples").fetchone() == (2,)


@pytest.mark.parametrize(
    ("sent", "state"),
    [
        ([STARTUP, m.Query("FROM samples")], "08P01"),
        ([STARTUP, m.PasswordMessage(PASSWORD)], "08P01"),
        ([STARTUP, m.SASLInitialResponse("PLAIN", b"x")], "28P01"),
        ([STARTUP, m.SASLInitialResponse("SCRAM-SHA-256", b"n,,n=,r=abc"), m.Query("FROM samples")], "08P01"),
        ([STARTUP, m.SASLInitialResponse("SCRAM-SHA-256", b"n,,n=,r=abc"), m.SASLResponse(b"p=")], "28P01"),
        ([STARTUP, b"p" + (2**30).to_bytes(4)], "54000"),
        ([(2**30).to_bytes(4)], "54000"),
        ([bytes(4)], "08P01"),
        ([m.StartupMessage({"user": "whypending"}, 2 << 16)], "0A000"),
    ],
)
def test_a_client_that_strays_from_the_login_is_dropped(endpoint, sent, state):
    with RawClient.before_login(endpoint) as raw:
        raw.send(*sent)
        replies = raw.receive()
    assert letters(replies).lstrip("R") == "E"
    assert error_in(replies)["C"] == state


def test_a_silent_client_is_dropped(writer, db):
    with serving(writer, db, login_timeout_seconds=0.05) as endpoint, RawClient.before_login(endpoint) as raw:
        assert raw.receive() == []


def test_silent_clients_lock_nobody_out(endpoint, monkeypatch):
    monkeypatch.setattr(clients, "MOST_LOGINS_AT_ONCE", 2)
    with ExitStack() as stack:
        silent = [stack.enter_context(RawClient.before_login(endpoint)) for _ in range(3)]
        assert stack.enter_context(connect(endpoint)).execute("SELECT 1").fetchone() == (1,)
        assert silent[0].receive() == []


def test_tls_once_configured_is_required(writer, db, tmp_path):
    certificate, key = map(str, write_certificate(tmp_path, "endpoint"))
    with serving(writer, db, cert_file=certificate, key_file=key) as endpoint:
        with connect(endpoint, sslmode="verify-full", sslrootcert=certificate) as client:
            assert len(client.execute("FROM range(50000)").fetchall()) == 50000
        with open_reader(db) as reader:
            assert reader.query("SELECT 1").rows == [(1,)]
        with pytest.raises(psycopg.OperationalError, match="needs TLS"):
            connect(endpoint, sslmode="disable")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"listen": "127.0.0.1:port"}, "HOST:PORT"),
        ({"listen": "127.0.0.1:70000"}, "HOST:PORT"),
        ({"cert_file": "absent.pem"}, "sql.cert_file"),
        ({"key_file": "key.pem"}, "sql.cert_file"),
        ({"password": "pasted\n"}, "WHYPENDING_SQL_PASSWORD"),
    ],
)
def test_a_bad_setting_is_named(writer, db, settings, named):
    with pytest.raises(ConfigError, match=named), serving(writer, db, **settings):
        pass


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(writer, db, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(listening, "DEFAULT_PORT", port)
        with serving(writer, db, listen=None) as endpoint:
            assert "@127.0.0.1:" in endpoint.url
            assert f":{port}/" not in endpoint.url
        with pytest.raises(ConfigError, match="in use"), serving(writer, db, listen=f"127.0.0.1:{port}"):
            pass
    with serving(writer, db, listen=None) as endpoint:
        assert f"@127.0.0.1:{port}/" in endpoint.url


def test_secrets_stay_in_a_private_file_that_goes_with_the_endpoint(writer, db, tmp_path):
    with serving(writer, db, password=None) as endpoint:
        published = endpoint_file.read(db)
        assert stat.S_IMODE(Path(f"{db}.endpoint").stat().st_mode) == 0o600
        assert published.password == endpoint.password != published.request_secret
        settings = Settings(sql=EndpointSettings(password=endpoint.password))
        assert endpoint.password not in f"{endpoint.url} {published} {settings}"
    assert list(tmp_path.iterdir()) == []


def test_requests_reach_their_handlers_and_errors_come_back(writer, db):
    def prune(arguments):
        raise StoreError("The disk is full.\nFree some space.")

    handlers = {
        "backup": lambda arguments: f"wrote {arguments['to']}",
        "prune": prune,
        "export": lambda a: a["x"],
    }
    with serving(writer, db, handlers, max_connections=1) as endpoint, connect(endpoint):
        assert request_writer(db, "backup", {"to": "it's 100% é"}) == "wrote it's 100% é"
        with pytest.raises(WhypendingError, match=r"^The disk is full.\nFree some space.$"):
            request_writer(db, "prune", {})
        with pytest.raises(WhypendingError, match="KeyError"):
            request_writer(db, "export", {})
        with pytest.raises(WhypendingError, match="does not take `rebuild`"):
            request_writer(db, "rebuild", {})


def test_the_read_only_password_makes_no_requests(writer, db):
    asked = []
    with serving(writer, db, {"prune": asked.append}) as endpoint, connect(endpoint) as client:
        with pytest.raises(psycopg.Error):
            client.execute('["prune", {}]')
        with pytest.raises(psycopg.OperationalError, match="authentication failed"):
            connect(endpoint, user=REQUEST_USER)
    assert asked == []


def test_a_request_with_no_writer_says_so(db, monkeypatch):
    monkeypatch.setattr(opening, "HANDOVER_SECONDS", 0)
    with pytest.raises(StoreError, match="No writer"):
        request_writer(db, "backup", {})
