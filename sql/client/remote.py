"""A reader on the other side of the SQL endpoint. Importing this module loads psycopg."""

import re
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrBinaryDumper

from whypending.model.errors import ConfigError, StoreError
from whypending.model.settings.endpoint import DEFAULT_PORT, USER
from whypending.model.text import printable
from whypending.sql.client import statements, values
from whypending.sql.client.endpoint_file import EndpointFile
from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.handshake import INSTANCE_OPTION, NATIVE_OPTION, NO_OWN_SEAT, REQUEST_USER
from whypending.sql.client.results import Reader, Result

Connection = psycopg.Connection[tuple[Any, ...]]

_CONNECT_SECONDS = 10
_BAD_URL = "The endpoint is not a valid address. Write it as postgresql://HOST:PORT or HOST:PORT."


class RemoteReader(Reader):
    """Asks for DuckDB's own text and type names, and so decodes exactly as a local reader does."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # By default, psycopg would send a list of strings without a type, and could not send a NUL character.
        connection.adapters.register_dumper(str, StrBinaryDumper)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        statement = statements.only_statement(sql)
        arguments = [list(value) if isinstance(value, tuple) else value for value in parameters]
        try:
            with psycopg.RawCursor(self._connection) as cursor:
                types, *rows = cursor.execute(statement, arguments).fetchall()
                columns = [column.name for column in cursor.description or ()]
        except UnicodeEncodeError:
            raise SqlError(State.DATA_EXCEPTION, "A parameter is not valid UTF-8.") from None
        except psycopg.Error as error:
            if error.sqlstate is None and self._connection.closed:
                raise StoreError("The SQL endpoint went away during the query. Run it again.") from None
            state = next((known for known in State if known == error.sqlstate), State.DATA_EXCEPTION)
            raise SqlError(state, printable(error.diag.message_primary or str(error))) from None
        return Result(columns, list(types), values.decode_rows(types, rows))

    def close(self) -> None:
        self._connection.close()


def connect_to_url(url: str, password: str | None) -> Connection:
    """Log in at `postgresql://HOST:PORT` or `HOST:PORT`. The URL may carry libpq's options."""
    url = url.strip()
    try:
        given = conninfo_to_dict(url if "://" in url else f"postgresql://{url}")
    except psycopg.Error:
        raise ConfigError(_BAD_URL) from None  # libpq's own message could repeat a password.
    options: dict[str, Any] = {"port": DEFAULT_PORT, "user": USER, "password": password or None, **given}
    if not options.get("host") or not str(options["port"]).isdecimal():
        raise ConfigError(_BAD_URL)
    address = printable(f"{options['host']}:{options['port']}")
    try:
        connection = _connect({**options, "options": f"-c {NATIVE_OPTION}=1"})
    except psycopg.Error as error:
        raise StoreError(_explain_refusal(address, error)) from None
    if connection.info.parameter_status(NATIVE_OPTION) != "1":
        connection.close()
        raise StoreError(f"The server at {address} is not a whypending endpoint. Check the address.")
    return connection


def connect_to_writer(published: EndpointFile, *, for_requests: bool = False) -> Connection | None:
    """Log in at the writer that wrote this file, or return None if it is gone."""
    options = {
        "host": published.host,
        "port": published.port,
        "user": REQUEST_USER if for_requests else USER,
        "password": published.request_secret if for_requests else published.password,
        "options": f"-c {NATIVE_OPTION}=1 -c {INSTANCE_OPTION}={published.instance}",
        # Spelt out, so that PG* variables that are meant for other servers do not apply.
        "hostaddr": published.host,
        "sslmode": "prefer",
        "sslrootcert": "",
        "channel_binding": "disable",
        "target_session_attrs": "any",
        "connect_timeout": 3,
    }
    try:
        return _connect(options)
    except psycopg.Error as error:
        if NO_OWN_SEAT in str(error):
            raise StoreError(_explain_refusal(f"{published.host}:{published.port}", error)) from None
        return None


def _connect(options: dict[str, Any]) -> Connection:
    defaults: dict[str, Any] = {"dbname": USER, "connect_timeout": _CONNECT_SECONDS, "gssencmode": "disable"}
    if psycopg.pq.version() >= 160000:
        defaults["require_auth"] = "scram-sha-256"  # Whatever else listens there never sees the password.
    return psycopg.connect(autocommit=True, prepare_threshold=None, **{**defaults, **options})


def _explain_refusal(address: str, error: psycopg.Error) -> str:
    text = str(error)
    if "password authentication failed" in text or "no password supplied" in text:
        return (
            f"The endpoint at {address} needs the right password for the user {USER}. "
            "Set WHYPENDING_SQL_PASSWORD to the one that its writer uses."
        )
    if refusal := re.search(r"FATAL: +(.*)", text):
        return f"The endpoint at {address} refused the connection: {printable(refusal[1])}"
    cause = printable(text.partition("\n")[0].rpartition("failed: ")[2])
    return (
        f"Cannot reach the endpoint at {address}: {cause}. "
        "Check the address, and that `run`, `analyze` or `serve` listens there."
    )
