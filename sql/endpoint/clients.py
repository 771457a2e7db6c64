"""The connected clients: how many there may be, their deadlines, and stopping them."""

import secrets
import threading
import time
from dataclasses import dataclass, field

from pygwire import messages

from whypending.model.settings.endpoint import EndpointSettings
from whypending.sql.endpoint.executing import Executor
from whypending.sql.endpoint.wire import Channel, FatalError
from whypending.sql.reading.failures import State

MOST_LOGINS_AT_ONCE = 64


def _new_cancel_key() -> messages.BackendKeyData:
    return messages.BackendKeyData(secrets.randbits(31), secrets.token_bytes(4))


@dataclass(eq=False, slots=True)
class Client:
    """One connection. It has a login deadline until it has logged in, and an executor if it reads."""

    channel: Channel
    login_deadline: float | None
    executor: Executor | None = None
    cancel_key: messages.BackendKeyData = field(default_factory=_new_cancel_key)


class Clients:
    """Safe to use from any thread."""

    def __init__(self, settings: EndpointSettings) -> None:
        self._settings = settings
        self._changed = threading.Condition()
        self._clients: list[Client] = []

    def add(self, channel: Channel) -> Client:
        """When too many are logging in, the oldest gives way, so that silent ones lock nobody out."""
        client = Client(channel, time.monotonic() + self._settings.login_timeout_seconds)
        with self._changed:
            self._clients.append(client)
            logging_in = [other for other in self._clients if other.login_deadline is not None]
            for other in logging_in[:-MOST_LOGINS_AT_ONCE]:
                other.channel.shut()
        return client

    def seat(self, client: Client, executor: Executor) -> None:
        """Count the client as a reader, if there is room."""
        with self._changed:
            limit = self._settings.max_connections
            if sum(other.executor is not None for other in self._clients) >= limit:
                message = (
                    f"All of sql.max_connections ({limit}) are in use. Close one, or raise that setting."
                )
                raise FatalError(State.TOO_MANY_CONNECTIONS, message)
            client.executor = executor

    def remove(self, client: Client) -> None:
        with self._changed:
            self._clients.remove(client)
            self._changed.notify_all()

    def cancel(self, request: messages.CancelRequest) -> None:
        for client in self._snapshot():
            key = client.cancel_key
            matches = secrets.compare_digest(key.secret_key, request.secret_key)
            if matches and key.process_id == request.process_id and client.executor:
                client.executor.cancel("The query was canceled at the client's request.")

    def enforce_deadlines(self) -> None:
        for client in self._snapshot():
            deadline = client.login_deadline
            if deadline is not None and time.monotonic() > deadline:
                client.channel.shut()
            if client.executor:
                client.executor.enforce()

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
