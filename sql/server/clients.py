"""The connected clients: how many there may be, their deadlines, and stopping them."""

import secrets
import threading
import time
from dataclasses import dataclass, field

from pygwire import messages

from whypending.model.settings.endpoint import EndpointSettings
from whypending.sql.client.failures import State
from whypending.sql.client.handshake import NO_OWN_SEAT
from whypending.sql.server.executing import Executor
from whypending.sql.server.wire import Channel, FatalError

MOST_LOGINS_AT_ONCE = 64
# Connections reserved for whypending commands on the writer's machine, apart from `sql.max_connections`.
OWN_SEATS = 32
# Commands from elsewhere, as with `explain --endpoint`, may exceed sql.max_connections by this many.
SPARE_SEATS = 8
# When the reserved connections run out, a command that has been idle this long is disconnected to make room.
IDLE_SECONDS = 2.0


def _new_cancel_key() -> messages.BackendKeyData:
    return messages.BackendKeyData(secrets.randbits(31), secrets.token_bytes(4))


@dataclass(eq=False, slots=True)
class Client:
    """One connection. It has a login deadline until it has logged in, and an executor if it reads.

    `is_own` marks a whypending command that has read `<db>.endpoint`, which only the writer's user on the
    writer's machine can do. The server's modules call these "own commands".
    """

    channel: Channel
    login_deadline: float | None
    is_own: bool = False
    executor: Executor | None = None
    cancel_key: messages.BackendKeyData = field(default_factory=_new_cancel_key)


class Clients:
    """Safe to use from any thread."""

    def __init__(self, settings: EndpointSettings) -> None:
        self._settings = settings
        self._changed = threading.Condition()
        self._clients: list[Client] = []

    def add(self, channel: Channel) -> Client:
        """Register a new connection.

        If too many are logging in, the oldest is dropped, so that silent connections cannot lock others out.
        """
        client = Client(channel, time.monotonic() + self._settings.login_timeout_seconds)
        with self._changed:
            self._clients.append(client)
            logging_in = [
                each for each in self._clients if each.login_deadline is not None and not each.is_own
            ]
            for other in logging_in[:-MOST_LOGINS_AT_ONCE]:
                other.channel.shut()
        return client

    def seat(self, client: Client, executor: Executor) -> None:
        """Admit the client as a reader, if the connection limit allows."""
        limit = self._settings.max_connections
        seats = OWN_SEATS if client.is_own else limit + SPARE_SEATS if executor.native else limit
        with self._changed:
            seated = [other for other in self._clients if other.executor and other.is_own == client.is_own]
            if len(seated) < seats or (executor.native and _unseat_idle_command(seated)):
                client.executor = executor
                return
        message = f"All of sql.max_connections ({limit}) are in use. Close one, or raise that setting."
        if client.is_own:
            message = f"{NO_OWN_SEAT}. Try again when one ends."
        raise FatalError(State.TOO_MANY_CONNECTIONS, message)

    def remove(self, client: Client) -> None:
        with self._changed:
            self._clients.remove(client)
            self._changed.notify_all()

    def cancel(self, request: messages.CancelRequest) -> None:
        for client in self._snapshot():
            key = client.cancel_key
            matches = secrets.compare_digest(key.secret_key, request.secret_key)
            if matches and key.process_id == request.process_id and (executor := client.executor):
                executor.cancel("The query was canceled at the client's request.")

    def enforce_deadlines(self) -> None:
        for client in self._snapshot():
            deadline = client.login_deadline
            if deadline is not None and time.monotonic() > deadline:
                client.channel.shut()
            if executor := client.executor:
                executor.enforce()

    def stop_all(self, seconds: float) -> bool:
        """Interrupt and disconnect everyone. Returns whether they were all gone in time."""
        deadline = time.monotonic() + seconds
        with self._changed:
            while self._clients and time.monotonic() < deadline:
                for client in self._clients:
                    client.channel.shut()
                    if client.executor:
                        client.executor.cancel("The writer is stopping.")
                self._changed.wait(0.05)
            return not self._clients

    def _snapshot(self) -> list[Client]:
        with self._changed:
            return list(self._clients)


def _unseat_idle_command(seated: list[Client]) -> bool:
    """Disconnect the command that has been idle longest, if any. Other SQL clients are left alone."""
    now = time.monotonic()
    idle_seconds = {
        client: now - (client.channel.idle_since or now)
        for client in seated
        if client.executor and client.executor.native
    }
    longest = max(idle_seconds, key=idle_seconds.__getitem__, default=None)
    if longest is None or idle_seconds[longest] < IDLE_SECONDS:
        return False
    longest.channel.shut()
    longest.executor = None
    return True
