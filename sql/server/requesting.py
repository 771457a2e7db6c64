"""Named requests to the writer, such as a backup: both the asking and the answering side."""

import logging
import threading
from collections.abc import Callable, Mapping

import msgspec
from pygwire import messages

from whypending.model.errors import StoreError, StoreHeldError, WhypendingError
from whypending.sql.client import endpoint_file
from whypending.sql.client.failures import SqlError, State
from whypending.sql.client.opening import attempts
from whypending.sql.server import columns, wire
from whypending.sql.server.wire import Channel

logger = logging.getLogger(__name__)

Handler = Callable[[dict[str, str]], str]

_LARGEST_REQUEST = 1024 * 1024
_REPLY = [columns.Field("reply", columns.TEXT)]


def request_writer(db_path: str, name: str, arguments: Mapping[str, str]) -> str:
    """Have the process that holds the store carry out a request, and wait as long as it takes."""
    import psycopg

    from whypending.sql.client import remote

    for _ in attempts():
        try:
            published = endpoint_file.read(db_path)
        except PermissionError:
            raise StoreHeldError(
                f"{db_path} is held by another user's writer. Run `{name}` as that user."
            ) from None
        if published and (connection := remote.connect_to_writer(published, for_requests=True)):
            break
    else:
        raise StoreHeldError(
            f"No writer of {db_path} answers requests. If an import or a DuckDB shell holds the file, "
            f"run `{name}` when it has finished."
        )
    with connection:
        try:
            [(reply,)] = connection.execute(msgspec.json.encode([name, dict(arguments)])).fetchall()
        except psycopg.Error as error:
            if error.sqlstate is None:
                raise StoreError(f"The writer stopped before `{name}` had finished. Run it again.") from None
            raise WhypendingError(error.diag.message_primary) from None
    return str(reply)


class RequestDesk:
    """Runs handlers one at a time, each on the thread of the client that asked."""

    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self._handlers = dict(handlers)
        self._one_at_a_time = threading.Lock()

    def serve(self, channel: Channel, closing: threading.Event) -> None:
        """Answer one client, which has logged in with the request secret."""
        while True:
            channel.send(messages.ReadyForQuery())
            channel.flush()
            letter, payload = channel.read(1), channel.read_payload(_LARGEST_REQUEST)
            if letter != messages.Query.identifier:
                return
            with self._one_at_a_time:
                if closing.is_set():
                    return
                try:
                    reply = self._carry_out(wire.decode(messages.Query, payload).query_string)
                except SqlError as error:
                    channel.send_error(error)
                    continue
            channel.send(columns.row_description(_REPLY))
            channel.send_encoded(columns.data_rows(_REPLY, [(reply,)]))
            channel.send(messages.CommandComplete("SELECT 1"))

    def _carry_out(self, request: str) -> str:
        try:
            name, arguments = msgspec.json.decode(request, type=tuple[str, dict[str, str]])
        except msgspec.DecodeError:
            raise SqlError(State.SYNTAX_ERROR, "A request is JSON: [name, arguments].") from None
        if name not in self._handlers:
            message = (
                f"The running writer does not take `{name}` requests. Stop it, and run the command again."
            )
            raise SqlError(State.FEATURE_NOT_SUPPORTED, message)
        try:
            return self._handlers[name](arguments)
        except WhypendingError as error:
            raise SqlError(State.RAISE_EXCEPTION, str(error)) from None
        except Exception as error:
            logger.exception("The request %s failed", name)
            message = f"`{name}` failed in the writer with {type(error).__name__}. See the writer's log."
            raise SqlError(State.INTERNAL_ERROR, message) from None
