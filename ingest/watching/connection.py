"""GET requests to an API server over one kept-alive connection. No other HTTP method is implemented.

It uses `http.client` and not urllib3, because a dependency of grafana-client replaces urllib3 with a fork
that parses more slowly and negotiates HTTP/2.
"""

import gzip
import http.client
import socket
import ssl
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Self, TypeVar
from urllib.parse import urlencode

import msgspec

from whypending.ingest.redaction import redact
from whypending.ingest.watching.clock import ServerClock
from whypending.ingest.watching.credentials import Access, Credentials
from whypending.ingest.watching.targets import Target
from whypending.model.errors import ClusterError

Query = Mapping[str, str | int]
T = TypeVar("T")

_TOO_NEW = "Too large resource version"
_READ_BYTES = 256 * 1024
_LONGEST_RETRY_AFTER = 120
# How often to retry when the server asks for a pause. client-go uses the same number.
_PATIENT_TRIES = 10


class Status(msgspec.Struct):
    """The `Status` object with which the API server describes a failure."""

    code: int = 0
    message: str = ""


class RefusedError(ClusterError):
    """An answer other than 200, at the start of a response or inside a watch."""

    def __init__(self, cluster: str, status: Status, retry_after: float | None = None) -> None:
        self.cause = redact(" ".join(status.message.split()))[:300].rstrip(".")
        if status.code == 401:
            text = "the API server does not accept the credentials (401). Log in again, or renew the token."
        elif status.code == 403:
            text = f"{self.cause} (403). Grant that, or check the context's user."
        else:
            text = (
                f"the API server answered {status.code} ({self.cause}). Check its health and the server URL."
            )
        super().__init__(f"{cluster}: {text}")
        self.code = status.code
        self.retry_after = retry_after
        # The resource version is too old (410) or too new (504) for the server. A 429 with the same message
        # only means that the server's cache is behind.
        self.expired = status.code == 410 or (status.code == 504 and _TOO_NEW in status.message)


class Cluster:
    """What the connections to one cluster share."""

    def __init__(self, target: Target, timeout: float) -> None:
        self.target = target
        self.name = target.name
        self.timeout = timeout
        self.credentials = Credentials(target)
        self.clock = ServerClock()


class Connection:
    """For one thread; only `interrupt` may be called from another."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._http: http.client.HTTPConnection | None = None
        self._socket: socket.socket | None = None
        self._access: Access | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._http:
            self._http.close()
        self._http = self._socket = None

    def interrupt(self) -> None:
        """Ends a blocked read."""
        if open_socket := self._socket:
            with suppress(OSError):
                socket.socket.shutdown(open_socket, socket.SHUT_RDWR)

    def read(self, path: str, query: Query) -> bytes:
        """The whole body of a response. If the server asks for a pause, waits and tries again."""
        tries = 1
        while True:
            try:
                # A page of a long list can take the server far longer than any other answer.
                timeout = self.cluster.timeout * (4 if int(query.get("limit", 0)) > 1 else 1)
                with self._get(path, query, timeout, "gzip") as response:
                    body = response.read()
                    return gzip.decompress(body) if response.headers["Content-Encoding"] == "gzip" else body
            except RefusedError as error:
                if error.retry_after is None or error.expired or tries == _PATIENT_TRIES:
                    raise
                tries += 1
                time.sleep(error.retry_after)

    def fetch(self, path: str, query: Query, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.read(path, query), type=shape)
        except ValueError:
            raise ClusterError(
                f"{self.cluster.name}: the answer to {path} is not an API server's. Check the server URL."
            ) from None

    def stream(self, path: str, query: Query, timeout: float) -> Iterator[list[bytes]]:
        """Yields lists of complete lines as they arrive. The first list is empty, and means that the headers
        came.

        Ends without an error only if the server ended the response.
        """
        with self._get(path, query, timeout, "identity") as response:
            yield []
            partial: list[bytes] = []
            while data := response.read1(_READ_BYTES):
                partial.append(data)
                if b"\n" in data:
                    lines = b"".join(partial).split(b"\n")
                    partial = [rest] if (rest := lines.pop()) else []
                    yield lines
            if partial:
                raise http.client.IncompleteRead(b"")

    @contextmanager
    def _get(
        self, path: str, query: Query, timeout: float, encoding: str
    ) -> Iterator[http.client.HTTPResponse]:
        finished = False
        try:
            target = f"{path}?{urlencode(query)}" if query else path
            with self._ask(target, timeout, encoding) as response:
                if response.status != 200:
                    raise self._refusal(response)
                yield response
            finished = True
        except (OSError, http.client.HTTPException, EOFError, zlib.error) as error:
            raise self._failure(error) from None
        finally:
            if not finished:
                self.close()

    def _ask(self, target: str, timeout: float, encoding: str) -> http.client.HTTPResponse:
        if self._http is not None:
            # A kept connection may have been closed while idle, which is no fault.
            with suppress(ConnectionError, ssl.SSLEOFError):
                if (response := self._ask_once(target, timeout, encoding)).status != 401:
                    return response
                response.close()
            self.close()
        return self._ask_once(target, timeout, encoding)

    def _ask_once(self, target: str, timeout: float, encoding: str) -> http.client.HTTPResponse:
        access, identity = self.cluster.credentials.current()
        if self._http is None or self._http.sock is None or access is not self._access:
            self.close()
            self._access = access
            self._http = _connect(access, self.cluster.timeout)
        self._socket = self._http.sock
        self._socket.settimeout(timeout)
        headers = [
            ("Host", access.address),
            ("Accept", "application/json, */*"),
            ("Accept-Encoding", encoding),
            ("User-Agent", "whypending"),
            *identity,
        ]
        asked_at = time.monotonic()
        try:
            self._http.putrequest(
                "GET", access.server.path + target, skip_host=True, skip_accept_encoding=True
            )
            for name, value in headers:
                self._http.putheader(name, value.encode())
            self._http.endheaders()
        except ValueError:
            # The library's error is not passed on, because it would quote the header with the token.
            self.cluster.credentials.discard(access)
            raise http.client.HTTPException("the token holds a character that no header may") from None
        response = self._http.getresponse()
        self.cluster.clock.observe(response.headers["Date"], asked_at, time.monotonic())
        if response.status == 401:
            self.cluster.credentials.discard(access)
        return response

    def _refusal(self, response: http.client.HTTPResponse) -> RefusedError:
        try:
            message = msgspec.json.decode(response.read(65_536), type=Status).message
        except ValueError:
            message = response.reason
        pause = response.headers["Retry-After"] or ("1" if response.status == 429 else "")
        retry_after = min(float(pause), _LONGEST_RETRY_AFTER) if pause.isdecimal() else None
        return RefusedError(self.cluster.name, Status(response.status, message), retry_after)

    def _failure(self, error: Exception) -> ClusterError:
        address = self._access.address if self._access else "the API server"
        cause = getattr(error, "strerror", None) or redact(str(error))[:200]
        remedy = "Check the network, and the server URL in the kubeconfig."
        if isinstance(error, ssl.SSLError) and self._access:
            # Certificates are rotated on disk, and plugins issue ones that expire.
            self.cluster.credentials.discard(self._access)
            cause = f"TLS failed, {getattr(error, 'verify_message', None) or error.reason or cause}"
            remedy = "Check the server URL and the certificates in the kubeconfig."
        return ClusterError(f"{self.cluster.name}: cannot reach {address} ({cause}). {remedy}")


def _connect(access: Access, timeout: float) -> http.client.HTTPConnection:
    host, port = access.server.hostname or "", access.server.port or (443 if access.tls else 80)
    if access.proxy:
        connection = http.client.HTTPConnection(access.proxy.hostname or "", access.proxy.port or 80, timeout)
        connection.set_tunnel(host, port, access.proxy_headers())
    else:
        connection = http.client.HTTPConnection(host, port, timeout)
    connection.connect()
    # Left to reconnect by itself, it would do so without TLS.
    connection.auto_open = 0
    if access.tls:
        connection.sock = access.tls.wrap_socket(connection.sock, server_hostname=access.tls_name or host)
    return connection
