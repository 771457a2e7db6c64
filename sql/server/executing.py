"""Runs one client's statements on a cursor of its own, within the limits."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import duckdb

from whypending.model.settings.endpoint import EndpointSettings
from whypending.sql.client import failures, fetching
from whypending.sql.client.failures import ShortageError, SqlError, State
from whypending.sql.client.memory import MemoryBudget
from whypending.sql.client.untrusted import Dialect, GuardedCursor
from whypending.sql.server import columns, copying, inferring
from whypending.sql.server.columns import Field
from whypending.sql.server.copy_statements import CopyFormat
from whypending.sql.server.spooling import Answer, Spool
from whypending.sql.server.turns import Turn, Turns

T = TypeVar("T")

# An own command may be retried twice over: for lack of memory, and then because ingestion paused it.
_OWN_RETRIES = 4
# When many statements arrive together, the first retry can still meet those that started late.
_RETRIES = 2


class Executor:
    """Runs one client's statements. Only `cancel` and `enforce` may be called from other threads.

    Our own readers have no `dialect`: their SQL and their results are DuckDB's.
    """

    def __init__(
        self,
        cursor: duckdb.DuckDBPyConnection,
        settings: EndpointSettings,
        turns: Turns,
        budget: MemoryBudget,
        *,
        dialect: Dialect | None,
        is_own: bool,
    ) -> None:
        self.native = dialect is None
        self._is_own = is_own
        self._cursor = cursor
        self._guarded = GuardedCursor(cursor, budget, dialect)
        self._settings = settings
        self._turns = turns
        self._lock = threading.Lock()
        self._deadline: float | None = None
        self._stop_reason: SqlError | None = None
        self._interruptible = False

    def count_parameters(self, statement: str) -> int:
        return self._perform(lambda: self._guarded.check(statement).tree.parameter_count)

    def infer_types(self, statement: str, numbers: Sequence[int]) -> dict[int, int]:
        return self._perform(
            lambda: inferring.parameter_oids(self._cursor, self._guarded, statement, numbers)
        )

    def describe(self, statement: str, parameters: Sequence[object]) -> list[Field]:
        return self._perform(lambda: self._fields(self._guarded.query(statement, parameters)[0]))

    def run(
        self,
        statement: str,
        parameters: Sequence[object],
        spool: Spool,
        *,
        formats: Sequence[int],
        promised: list[Field] | None,
        copy: CopyFormat | None,
        bytes_held: int,
    ) -> Answer:
        """`promised` is how the columns were described before the parameters were known."""
        start = spool.end

        def spool_result() -> Answer:
            spool.cut(start)
            found, batches = self._guarded.query(statement, parameters)
            fields = promised or self._fields(found)
            if len(fields) != len(found):
                raise SqlError(State.FEATURE_NOT_SUPPORTED, "cached plan must not change result type")
            codes = columns.expand_formats(formats, len(fields))
            fields = [field._replace(format=code) for field, code in zip(fields, codes, strict=True)]
            if self.native:
                spool.append(columns.data_rows(fields, [tuple(column.type for column in found)]))
            writer = copying.writer_for(fields, copy) if copy else columns.RowWriter(fields)
            rows, first_row = 0, spool.end
            spool.append(writer.start())
            for texts in batches:
                spool.append(writer.rows(texts))
                rows += len(texts)
                self._check_limits(rows, spool.end - first_row + bytes_held)
            spool.append(writer.end())
            return Answer(fields, start, spool.end, rows + 1 if self.native else rows, writer.warning)

        return self._perform(spool_result)

    def cancel(self, reason: str) -> None:
        """Stop the statement that is running or waiting for its turn, if any."""
        self._stop(SqlError(State.QUERY_CANCELED, reason))

    def enforce(self) -> None:
        """Interrupts the statement if it should stop.

        Call this often: DuckDB ignores an interrupt between two calls.
        """
        with self._lock:
            if self._deadline is not None and time.monotonic() > self._deadline:
                self._stop_reason = self._stop_reason or SqlError(
                    State.QUERY_CANCELED, self._timeout_reason()
                )
            if self._stop_reason and self._interruptible:
                self._cursor.interrupt()

    def _stop(self, reason: SqlError) -> None:
        with self._lock:
            if self._deadline is None:
                return
            # A memory shortage causes a retry, so any other reason to stop overrides it.
            if self._stop_reason is None or isinstance(self._stop_reason, ShortageError):
                self._stop_reason = reason
            if self._interruptible:
                self._cursor.interrupt()

    def _fields(self, found: list[fetching.Column]) -> list[Field]:
        return [Field(name, columns.TEXT if self.native else columns.wire_type(kind)) for name, kind in found]

    def _perform(self, work: Callable[[], T]) -> T:
        """Runs `work`, and retries if other statements left it too little memory.

        Nothing has been sent by then.
        """
        turn = Turn(self._stop, self._raise_if_stopped, self._is_own)
        with self._lock:
            self._deadline = time.monotonic() + self._settings.timeout_seconds
        try:
            retries = 0
            while True:
                try:
                    with self._turns.retry(turn) if retries else nullcontext():
                        return self._try_once(turn, work)
                except ShortageError:
                    if not turn.had_company or retries == (_OWN_RETRIES if self._is_own else _RETRIES):
                        raise
                retries, turn.had_company = retries + 1, False
                with self._lock:
                    if isinstance(self._stop_reason, ShortageError):
                        self._stop_reason = None
        finally:
            with self._lock:
                self._deadline = self._stop_reason = None

    def _try_once(self, turn: Turn, work: Callable[[], T]) -> T:
        try:
            with self._turns.taken(turn), self._guarded.transaction(), self._open_to_interrupts():
                return work()
        except duckdb.Error as error:
            self._raise_if_stopped()
            raise failures.from_duckdb(error) from None

    @contextmanager
    def _open_to_interrupts(self) -> Iterator[None]:
        """BEGIN and ROLLBACK stay outside this: an interrupted one would leave the cursor unusable."""
        with self._lock:
            self._interruptible = True
        try:
            yield
        finally:
            with self._lock:
                self._interruptible = False

    def _timeout_reason(self) -> str:
        limit = f"sql.timeout_seconds ({self._settings.timeout_seconds:g})"
        if self._interruptible:
            return f"The query ran past {limit}. Narrow it, or raise that setting."
        return f"The query waited past {limit} behind others. Try again, or raise sql.max_running_queries."

    def _raise_if_stopped(self) -> None:
        if reason := self._stop_reason:
            # A copy, as one reason may stop several threads.
            raise type(reason)(reason.state, str(reason)) from None

    def _check_limits(self, rows: int, size: int) -> None:
        self._raise_if_stopped()
        for name, used in (("max_rows", rows), ("max_result_bytes", size)):
            if used > (limit := getattr(self._settings, name)):
                message = f"The result is past sql.{name} ({limit:,}). Add a LIMIT, or raise that setting."
                raise SqlError(State.PROGRAM_LIMIT_EXCEEDED, message)
