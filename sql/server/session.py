"""A logged-in reader: PostgreSQL's simple and extended query protocols."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from pygwire import TransactionStatus, messages

from whypending.model.settings.endpoint import EndpointSettings
from whypending.sql.client import statements
from whypending.sql.client.failures import SqlError, State
from whypending.sql.server import columns, commands, copy_statements, parameters, wire
from whypending.sql.server.catalogue.settings import query_for_show
from whypending.sql.server.commands import Command
from whypending.sql.server.executing import Executor
from whypending.sql.server.holdings import Holdings, Portal, Prepared
from whypending.sql.server.spooling import Answer
from whypending.sql.server.wire import Channel, FatalError

logger = logging.getLogger(__name__)

# Splitting a long query or decoding a long list briefly takes many times the message's size. Both hold
# Python's global lock anyway, so little is lost by doing one at a time.
_decoding = threading.Lock()
# Some drivers send these without waiting to hear that their COPY FROM was refused.
_ROWS_TO_LOAD = {kind.identifier for kind in (messages.CopyData, messages.CopyDone, messages.CopyFail)}


class Session:
    """Serves one client until it leaves."""

    def __init__(
        self, channel: Channel, executor: Executor, holdings: Holdings, settings: EndpointSettings
    ) -> None:
        self._channel = channel
        self._executor = executor
        self._holdings = holdings
        self._settings = settings
        self._status = TransactionStatus.IDLE

    def serve(self) -> None:
        handlers: dict[type[messages.PGMessage], Callable[[Any], None]] = {
            messages.Query: self._query,
            messages.Parse: self._parse,
            messages.Bind: self._bind,
            messages.Describe: self._describe,
            messages.Execute: self._execute,
            messages.Close: self._close,
            messages.Flush: lambda _: self._channel.flush(),
            messages.Sync: lambda _: None,
        }
        kinds = {kind.identifier: kind for kind in handlers}
        skipping = False  # After an error, the extended protocol ignores everything up to the next Sync.
        self._ready()
        while True:
            letter, size = self._channel.await_message(), self._channel.read_size()
            if letter == messages.Terminate.identifier:
                return
            if letter in _ROWS_TO_LOAD:
                self._channel.discard(size)
                continue
            if (kind := kinds.get(letter)) is None:
                raise FatalError(State.PROTOCOL_VIOLATION, f"Messages of type {letter!r} are not supported.")
            if skipping and kind is not messages.Sync:
                self._channel.discard(size)
                continue
            if self._make_room(size):
                skipping = not self._attempt(handlers[kind], wire.decode(kind, self._channel.read(size)))
            else:
                skipping = True
            self._holdings.settle()
            if kind in (messages.Query, messages.Sync):
                skipping = False
                self._ready()

    def _make_room(self, size: int) -> bool:
        """A message that there is no room for is refused, and discarded unread."""
        try:
            if size > self._settings.max_message_bytes:
                limit = f"sql.max_message_bytes ({self._settings.max_message_bytes:,})"
                message = f"A message of {size:,} bytes is past {limit}. Send less, or raise that setting."
                raise SqlError(State.PROGRAM_LIMIT_EXCEEDED, message)
            self._holdings.expect_message(size)
        except SqlError as error:
            self._channel.send_error(error)
            self._channel.flush()
            self._channel.discard(size)
            return False
        return True

    def _attempt(self, handler: Callable[[Any], None], message: messages.PGMessage) -> bool:
        try:
            handler(message)
        except SqlError as error:
            self._channel.send_error(error)
        except OSError:
            raise
        except Exception:
            logger.exception("The SQL endpoint failed on a query")
            self._channel.send_error(SqlError(State.INTERNAL_ERROR, "Internal error. See the writer's log."))
        else:
            return True
        self._channel.flush()
        return False

    def _ready(self) -> None:
        if self._status == TransactionStatus.IDLE:
            self._holdings.close_portals()
            self._holdings.settle()
        self._channel.send(messages.ReadyForQuery(self._status))
        self._channel.flush()

    def _plan(self, statement: str) -> Prepared:
        if self._executor.native:
            return Prepared(statement, None, [])
        with _decoding:
            copy = copy_statements.recognise(statement)
        if copy:
            return Prepared(copy.query, None, [], copy.format)
        return Prepared(query_for_show(statement) or statement, commands.recognise(statement), [])

    def _query(self, message: messages.Query) -> None:
        for statement in _split(message.query_string) or [""]:
            portal = Portal(self._plan(statement), [], [])
            if portal.prepared.gives_rows:
                self._channel.send(columns.row_description(self._answer(portal).fields))
            self._deliver(portal, 0)

    def _parse(self, message: messages.Parse) -> None:
        found = _split(message.query)
        if len(found) > 1:
            raise SqlError(State.SYNTAX_ERROR, "A prepared statement cannot hold several statements.")
        prepared = self._plan(found[0] if found else "")
        if prepared.command is None:
            untyped = self._executor.count_parameters(prepared.sql) - len(message.param_types)
            prepared.oids = message.param_types + [parameters.UNTYPED] * untyped
        self._holdings.keep_statement(message.statement, prepared)
        self._channel.send(messages.ParseComplete())

    def _bind(self, message: messages.Bind) -> None:
        prepared = self._holdings.statement(message.statement)
        if parameters.needs_types(message):
            self._infer_types(prepared)
        with _decoding:
            arguments = parameters.read(
                message, prepared.oids, prepared.inferred, prepared.sql, native=self._executor.native
            )
        self._holdings.keep_portal(message.portal, Portal(prepared, arguments, message.result_formats))
        self._channel.send(messages.BindComplete())

    def _describe(self, message: messages.Describe) -> None:
        fields = None
        if message.kind == "S":
            prepared = self._holdings.statement(message.name)
            self._infer_types(prepared)
            if prepared.gives_rows:
                fields = self._executor.describe(prepared.sql, parameters.examples(prepared.described_oids))
                if prepared.promised is None:
                    self._holdings.count_fields(prepared, fields)
                prepared.promised = fields
            self._channel.send(messages.ParameterDescription(prepared.described_oids))
        elif (portal := self._holdings.portal(message.name)).prepared.gives_rows:
            fields = self._answer(portal).fields
        self._channel.send(messages.NoData() if fields is None else columns.row_description(fields))

    def _infer_types(self, prepared: Prepared) -> None:
        untyped = [n for n, oid in enumerate(prepared.described_oids, start=1) if oid == parameters.UNTYPED]
        if untyped:
            prepared.inferred = self._executor.infer_types(prepared.sql, untyped)

    def _execute(self, message: messages.Execute) -> None:
        self._deliver(self._holdings.portal(message.portal), message.max_rows)

    def _close(self, message: messages.Close) -> None:
        if message.kind == "S":
            self._holdings.close_statement(message.name)
        else:
            self._holdings.close_portals(message.name)
        self._channel.send(messages.CloseComplete())

    def _answer(self, portal: Portal) -> Answer:
        if portal.answer is None:
            self._holdings.trim_spool()
            copy = portal.prepared.copy
            answer = self._executor.run(
                portal.prepared.sql,
                portal.arguments,
                self._holdings.spool,
                formats=[copy.code] if copy else portal.formats,
                promised=portal.prepared.promised,
                copy=copy,
                bytes_held=sum(other.size for other in self._holdings.unsent_answers()),
            )
            self._holdings.count_fields(portal, answer.fields)
            portal.answer = answer
        return portal.answer

    def _deliver(self, portal: Portal, most_rows: int) -> None:
        if portal.prepared.command is not None:
            self._acknowledge(portal.prepared.command)
            return
        answer = self._answer(portal)
        if portal.prepared.copy:
            self._copy_out(answer, portal.prepared.copy.code)
            return
        count = min(most_rows, answer.rows) if most_rows > 0 else answer.rows
        self._channel.send_encoded(self._holdings.spool.take(answer, count))
        self._channel.send(
            messages.PortalSuspended() if answer.rows else messages.CommandComplete(f"SELECT {count}")
        )

    def _copy_out(self, answer: Answer, code: int) -> None:
        count = answer.rows
        self._channel.send(messages.CopyOutResponse(code, [code] * len(answer.fields)))
        self._channel.send_encoded(self._holdings.spool.take(answer, count))
        self._channel.send(messages.CopyDone())
        self._warn(answer.warning)
        self._channel.send(messages.CommandComplete(f"COPY {count}"))

    def _warn(self, warning: str | None) -> None:
        if warning:
            self._channel.send(messages.NoticeResponse(fields=wire.report("WARNING", State.WARNING, warning)))

    def _acknowledge(self, command: Command) -> None:
        self._status = command.status or self._status
        if command.forgets == commands.EVERY_STATEMENT:
            self._holdings.forget_statements()
        elif command.forgets:
            self._holdings.forget_statements(command.forgets)
        self._warn(command.warning)
        self._channel.send(
            messages.CommandComplete(command.tag) if command.tag else messages.EmptyQueryResponse()
        )


def _split(sql: str) -> list[str]:
    with _decoding:
        return statements.split(sql)
