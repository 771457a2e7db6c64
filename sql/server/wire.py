"""One client's socket. Framing is done here, so a length is checked before any of its bytes are read."""

import socket
import ssl
import struct
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from pygwire import PygwireError, messages

from whypending.sql.client.failures import SqlError, State

Message = TypeVar("Message", bound=messages.PGMessage)

INT16 = struct.Struct("!h")
INT32 = struct.Struct("!i")
_CHUNK_BYTES = 64 * 1024


class FatalError(SqlError):
    """A failure after which the connection cannot go on."""


def decode(kind: type[Message], payload: bytes) -> Message:
    """The payload as a message of this kind."""
    try:
        return kind.decode(memoryview(payload))
    except (PygwireError, struct.error, ValueError, IndexError):
        raise FatalError(
            State.PROTOCOL_VIOLATION, f"Malformed {kind.__name__}. Text must be UTF-8."
        ) from None


def report(severity: str, state: State, text: str) -> dict[str, str]:
    """The fields of an error or a notice."""
    text = text.replace("\0", " ").encode(errors="replace").decode()
    return {"S": severity, "V": severity, "C": state, "M": text}


class Channel:
    """Reads whole messages and buffers replies. Only `shut` may be called from another thread."""

    def __init__(self, connection: socket.socket, *, send_seconds: float) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._socket = connection
        self._handle = connection.dup()  # Still usable once TLS has taken over the original.
        self._closing = threading.Lock()
        self._send_seconds = send_seconds
        self._unsent = bytearray()
        self.idle_since: float | None = None

    @property
    def is_encrypted(self) -> bool:
        return isinstance(self._socket, ssl.SSLSocket)

    def start_tls(self, context: ssl.SSLContext) -> None:
        """Nothing is ever read ahead, so no plain text can be carried into the encrypted session."""
        self._socket = context.wrap_socket(self._socket, server_side=True)

    def await_message(self) -> bytes:
        """The next message's letter. The client is idle until it comes."""
        self.idle_since = time.monotonic()
        letter = self.read(1)
        self.idle_since = None
        return letter

    def read_size(self) -> int:
        """The size of the payload that comes next."""
        size: int = INT32.unpack(self.read(4))[0] - 4
        if size < 0:
            raise FatalError(State.PROTOCOL_VIOLATION, "Malformed message length.")
        return size

    def read_payload(self, limit: int) -> bytes:
        """The next payload. One past `limit` ends the connection."""
        if (size := self.read_size()) > limit:
            message = f"A message of {size:,} bytes is past the limit of {limit:,}."
            raise FatalError(State.PROGRAM_LIMIT_EXCEEDED, message)
        return self.read(size)

    def read(self, size: int) -> bytes:
        return b"".join(self._chunks(size))

    def discard(self, size: int) -> None:
        for _ in self._chunks(size):
            pass

    def send(self, *replies: messages.PGMessage) -> None:
        self.send_encoded(reply.to_wire() for reply in replies)

    def send_encoded(self, replies: Iterable[bytes]) -> None:
        for reply in replies:
            self._unsent += reply
            if len(self._unsent) >= _CHUNK_BYTES:
                self.flush()

    def send_error(self, error: SqlError) -> None:
        severity = "FATAL" if isinstance(error, FatalError) else "ERROR"
        self.send(messages.ErrorResponse(fields=report(severity, error.state, str(error))))

    def flush(self) -> None:
        """Raises `TimeoutError` if the client has stopped reading."""
        unsent, self._unsent = self._unsent, bytearray()
        self._socket.settimeout(self._send_seconds)
        self._socket.sendall(unsent)
        self._socket.settimeout(None)

    def shut(self) -> None:
        """Wake the thread that is reading or writing."""
        with self._closing, suppress(OSError):
            self._handle.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with self._closing:
            self._socket.close()
            self._handle.close()

    def _chunks(self, size: int) -> Iterator[bytes]:
        while size:
            chunk = self._socket.recv(min(size, _CHUNK_BYTES))
            if not chunk:
                raise ConnectionResetError
            size -= len(chunk)
            yield chunk
