"""Starts and stops the endpoint: the listening socket, and a thread for each client."""

import logging
import os
import secrets
import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path
from typing import Self

import duckdb
from pygwire import messages

from whypending.model.errors import StoreError
from whypending.model.settings.endpoint import USER, EndpointSettings
from whypending.sql.client import endpoint_file
from whypending.sql.client.failures import State
from whypending.sql.client.handshake import INSTANCE_OPTION, NATIVE_OPTION, REQUEST_USER
from whypending.sql.client.lockdown import lock_down
from whypending.sql.client.memory import MemoryBudget
from whypending.sql.server import listening, quotas
from whypending.sql.server.catalogue import PostgresDialect
from whypending.sql.server.catalogue.settings import REPORTED
from whypending.sql.server.clients import Client, Clients
from whypending.sql.server.executing import Executor
from whypending.sql.server.holdings import Holdings
from whypending.sql.server.login import Gate, Login
from whypending.sql.server.requesting import Handler, RequestDesk
from whypending.sql.server.session import Session
from whypending.sql.server.spooling import Spool
from whypending.sql.server.turns import Turn, Turns
from whypending.sql.server.watchdog import Watchdog
from whypending.sql.server.wire import Channel, FatalError

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_STOP_SECONDS = 10.0


class Endpoint:
    """Serves `connection`'s database for the length of a `with` block. Leave it before closing the database.

    Call `lock_down` first to keep a folder open for backups: an unlocked database is locked here with none.
    A handler in `requests` runs on one of the endpoint's threads, never two at once, and has no time limit.
    """

    url: str

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        settings: EndpointSettings,
        db_path: str,
        requests: Mapping[str, Handler],
    ) -> None:
        self.password = settings.password or secrets.token_hex(16)
        self._connection = connection
        self._settings = settings
        self._db_path = db_path
        self._request_secret = secrets.token_hex(32)
        self._instance = secrets.token_hex(8)
        passwords = {USER: self.password, REQUEST_USER: self._request_secret}
        self._gate = Gate(passwords, listening.tls_context(settings))
        self._desk = RequestDesk(requests)
        self._clients = Clients(settings)
        self._turns = Turns(settings.max_running_queries)
        # The writer's own commands have quotas of their own, which other clients cannot use up.
        self._memory_quotas = {is_own: quotas.for_memory(settings) for is_own in (False, True)}
        self._disk_quotas = {is_own: quotas.for_disk(settings) for is_own in (False, True)}
        self._cursor_lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        lock_down(self._connection, allowed_directory=None)
        with ExitStack() as stack:
            listener = stack.enter_context(listening.listen(self._settings.listen))
            # Clients' cursors come from one of our own, as the writer's is busy on another thread.
            self._cursors = stack.enter_context(self._connection.cursor())
            self._budget = MemoryBudget(self._cursors)
            self._dialect = PostgresDialect(stack.enter_context(self._connection.cursor()))
            self._start_watchdog()
            stack.callback(self._closing.set)
            acceptor = threading.Thread(
                target=self._accept, args=[listener], name="sql-endpoint", daemon=True
            )
            acceptor.start()
            stack.callback(self._stop, listener, acceptor)
            self._publish(*listening.local_address(listener))
            stack.callback(endpoint_file.remove, self._db_path)
            if not listening.is_loopback(listener) and not self._settings.cert_file:
                logger.warning("SQL results cross the network unencrypted. Set sql.cert_file for TLS.")
            self._teardown = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._teardown.close()

    def is_idle(self) -> bool:
        return self._turns.is_idle()

    def paused(self, grace_seconds: float = 0) -> AbstractContextManager[None]:
        """A block in which the writer has the database to itself: running queries fail, and new ones wait.

        Running queries have `grace_seconds` in which to end by themselves.
        """
        return self._turns.paused(grace_seconds)

    def own_turn(self, interrupt: Callable[[], None]) -> AbstractContextManager[None]:
        """A block in which another thread of this process may read.

        If the writer pauses readers, `interrupt` is called repeatedly until the block ends.
        """
        return self._turns.taken(Turn(lambda _: interrupt(), self._raise_if_closing, is_own=True))

    def _raise_if_closing(self) -> None:
        if self._closing.is_set():
            raise StoreError("The store is closing.")

    def _start_watchdog(self) -> None:
        [(spill_folder,)] = self._cursors.execute("SELECT current_setting('temp_directory')").fetchall()
        watchdog = Watchdog(self._turns, self._budget, Path(spill_folder), self._settings.max_spill_bytes)
        threading.Thread(target=watchdog.run, args=[self._closing], name="sql-watchdog", daemon=True).start()

    def _publish(self, host: str, port: int) -> None:
        self.url = f"postgresql://{USER}@{f'[{host}]' if ':' in host else host}:{port}/{USER}"
        content = endpoint_file.EndpointFile(
            host=host,
            port=port,
            password=self.password,
            request_secret=self._request_secret,
            instance=self._instance,
            pid=os.getpid(),
        )
        endpoint_file.write(self._db_path, content)

    def _stop(self, listener: socket.socket, acceptor: threading.Thread) -> None:
        self._closing.set()
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)  # Where the system allows it, this saves waiting for a tick.
        acceptor.join()
        if not self._clients.stop_all(_STOP_SECONDS):
            logger.warning("Stopping although a query or request is still running.")

    def _accept(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        with selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            while not self._closing.is_set():
                self._clients.enforce_deadlines()
                try:
                    if selector.select(_TICK_SECONDS):
                        self._start_client(listener.accept()[0])
                except (OSError, RuntimeError):  # The client has gone, or descriptors or threads ran out.
                    self._closing.wait(_TICK_SECONDS)

    def _start_client(self, connection: socket.socket) -> None:
        connection.setblocking(True)
        client = self._clients.add(Channel(connection, send_seconds=self._settings.timeout_seconds))
        try:
            threading.Thread(target=self._serve, args=[client], name="sql-client", daemon=True).start()
        except RuntimeError:
            self._drop(client)
            raise

    def _serve(self, client: Client) -> None:
        try:
            self._converse(client)
        except FatalError as error:
            with suppress(OSError):
                client.channel.send_error(error)
                client.channel.flush()
        except OSError as error:
            logger.debug("A SQL client went away: %r", error)
        except Exception:
            logger.exception("The SQL endpoint dropped a client")
        finally:
            self._drop(client)

    def _drop(self, client: Client) -> None:
        self._clients.remove(client)
        client.channel.close()

    def _converse(self, client: Client) -> None:
        def recognise(options: dict[str, str]) -> None:
            client.is_own = secrets.compare_digest(
                options.get(INSTANCE_OPTION, "").encode(), self._instance.encode()
            )

        login = self._gate.admit(client.channel, recognise)
        if isinstance(login, messages.CancelRequest):
            self._clients.cancel(login)
            return
        if INSTANCE_OPTION in login.options and not client.is_own:
            raise FatalError(State.INVALID_AUTHORIZATION, "This endpoint belongs to another run or store.")
        client.login_deadline = None
        if login.user == REQUEST_USER:
            _welcome(client, login)
            self._desk.serve(client.channel, self._closing)
            return
        self._serve_reader(client, login)

    def _serve_reader(self, client: Client, login: Login) -> None:
        with self._cursor_lock:
            cursor = self._cursors.cursor()
        spool = Spool(Path(self._db_path).resolve().parent, self._disk_quotas[client.is_own])
        with cursor, closing(Holdings(self._memory_quotas[client.is_own], spool)) as holdings:
            dialect = None if NATIVE_OPTION in login.options else self._dialect
            executor = Executor(
                cursor, self._settings, self._turns, self._budget, dialect=dialect, is_own=client.is_own
            )
            self._clients.seat(client, executor)
            _welcome(client, login)
            Session(client.channel, executor, holdings, self._settings).serve()


def _welcome(client: Client, login: Login) -> None:
    reported = REPORTED | ({NATIVE_OPTION: "1"} if NATIVE_OPTION in login.options else {})
    statuses = [messages.ParameterStatus(name, value) for name, value in reported.items()]
    client.channel.send(messages.AuthenticationOk(), *statuses, client.cancel_key)
