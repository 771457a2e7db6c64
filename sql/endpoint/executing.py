"""Runs one client's statements on a cursor of its own, within the limits."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from whypending.model.settings.endpoint import EndpointSettings
from whypending.sql.endpoint import columns
from whypending.sql.endpoint.columns import Field
from whypending.sql.endpoint.turns import Turns
from whypending.sql.reading import failures, fetching, guard
from whypending.sql.reading.failures import SqlError, State


@dataclass(slots=True)
class Answer:
    """A whole result, encoded. It is sent after its transaction has ended, so a slow client holds none."""

    fields: list[Field]
    rows: deque[bytes]
    size: int


class Executor:
    """`cancel` and `enforce` are for other threads; the rest is for the client's own."""

    def __init__(
        self,
        cursor: duckdb.DuckDBPyConnection,
        settings: EndpointSettings,
        turns: Turns,
        *,
        native: bool,
    ) -> None:
        self.native = native
        self._cursor = cursor
        self._settings = settings
        self._turns = turns
        self._lock = threading.Lock()
        self._deadline: float | None = None
        self._stop_reason: str | None = None
        self._interruptible = False

    def count_parameters(self, statement: str) -> int:
        with self._running():
            return guard.check(self._cursor, statement)

    def describe(self, statement: str, parameters: Sequence[object]) -> list[Field]:
        with self._running():
            guard.check(self._cursor, statement)
            return self._fields(fetching.describe(self._cursor, statement, parameters))

    def run(
        self,
        statement: str,
        parameters: Sequence[object] = (),
        *,
        formats: Sequence[int] = (),
        promised: list[Field] | None = None,
        bytes_held: int = 0,
    ) -> Answer:
        """`promised` is how the columns were described before the parameters were known."""
        with self._running():
            guard.check(self._cursor, statement)
            found = fetching.describe(self._cursor, statement, parameters)
            fields = promised or self._fields(found)
            if len(fields) != len(found):
                raise SqlError(State.FEATURE_NOT_SUPPORTED, "cached plan must not change result type")
            codes = columns.expand_formats(formats, len(fields))
            fields = [field._replace(format=code) for field, code in zip(fields, codes, strict=True)]
            answer = Answer(fields, deque(), 0)
            for texts in fetching.fetch_text(self._cursor, statement, parameters, found):
                rows = columns.data_rows(fields, texts)
                answer.rows += rows
                answer.size += sum(map(len, rows))
                self._check_limits(len(answer.rows), answer.size + bytes_held)
        if self.native:
            answer.rows.extendleft(columns.data_rows(fields, [tuple(column.type for column in found)]))
        return answer

    def cancel(self, reason: str) -> None:
        """Stop the statement that is running or waiting for its turn, if any."""
        with self._lock:
            if self._deadline is not None:
                self._stop_reason = self._stop_reason or reason
                if self._interruptible:
                    self._cursor.interrupt()

    def enforce(self) -> None:
        """Call this often: DuckDB forgets an interrupt that falls between two of its calls."""
        with self._lock:
            if self._deadline is not None and time.monotonic() > self._deadline:
                self._stop_reason = self._stop_reason or self._timeout_reason()
            if self._stop_reason and self._interruptible:
                self._cursor.interrupt()

    def close(self) -> None:
        self._cursor.close()

    def _fields(self, found: list[fetching.Column]) -> list[Field]:
        return [Field(name, columns.TEXT if self.native else columns.wire_type(kind)) for name, kind in found]

    @contextmanager
    def _running(self) -> Iterator[None]:
        with self._lock:
            self._deadline = time.monotonic() + self._settings.timeout_seconds
        try:
            turn = self._turns.taken(self.cancel, self._raise_if_stopped)
            with turn, guard.read_only_transaction(self._cursor), self._open_to_interrupts():
                yield
        except duckdb.Error as error:
            self._raise_if_stopped()
            raise failures.from_duckdb(error) from None
        finally:
            with self._lock:
                self._deadline = self._stop_reason = None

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
        if self._stop_reason:
            raise SqlError(State.QUERY_CANCELED, self._stop_reason) from None

    def _check_limits(self, rows: int, size: int) -> None:
        self._raise_if_stopped()
        for name, used in (("max_rows", rows), ("max_result_bytes", size)):
            if used > (limit := getattr(self._settings, name)):
                message = f"The result is past sql.{name} ({limit:,}). Add a LIMIT, or raise that setting."
                raise SqlError(State.PROGRAM_LIMIT_EXCEEDED, message)
