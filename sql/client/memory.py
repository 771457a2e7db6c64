"""The memory that readers' statements may add to this process, beyond what DuckDB counts for itself."""

import itertools
import mmap
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
from duckdb.sqltypes import BIGINT, BOOLEAN, DOUBLE

from whypending.sql.client import estimates
from whypending.sql.client.failures import ShortageError, SqlError, State

MIB = 1024 * 1024
# The process may take this much on top of DuckDB's memory_limit before readers are refused. With the default
# limit that leaves 290 MB below 1.5 GB, for what ingestion and DuckDB add before a statement has stopped.
_HEADROOM_BYTES = 640 * MIB
# A statement may always add this much, so that a writer that is large by itself still answers.
_LEAST_ROOM_BYTES = 48 * MIB
# What a call has built is usually copied once more, by whatever uses it.
_COPIES_OF_A_VALUE = 2
_PLANNING = 0  # Stands in for a thread's id.
_MEMORY_LIMIT = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"


def resident_bytes() -> int:
    """The memory that this process holds now. Without Linux's /proc it is unknown, and counts as none."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


@dataclass(slots=True)
class _Step:
    """The memory that one thread is about to allocate for one vector of rows."""

    resident_before: int
    size: float = 0
    has_begun: bool = False


@dataclass(slots=True)
class _Account:
    """One running statement, with its latest step on each thread."""

    resident_at_start: int
    steps: dict[int, _Step] = field(default_factory=dict)
    refusal: SqlError | None = None

    def claimed(self) -> float:
        return sum(step.size for step in self.steps.values())

    def is_small(self, resident: float) -> bool:
        return resident <= self.resident_at_start + _LEAST_ROOM_BYTES


class MemoryBudget:
    """Shared by all readers of one database, and safe to use from any thread.

    It adds two Python functions to the database. DuckDB evaluates one function for a whole vector before
    the next, so `claim` is told the size of every large row before `begin` is told that the work starts.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        [(limit,)] = connection.execute(_MEMORY_LIMIT).fetchall()
        self._ceiling: int = limit + _HEADROOM_BYTES
        self._prefix = f"whypending_{secrets.token_hex(4)}"
        self._lock = threading.Lock()
        self._reader_numbers = itertools.count()
        self._accounts: dict[int, _Account] = {}
        # The allocator is shared by the whole process, and opening a database resets its background threads.
        self._unlocked_database = duckdb.connect(config={"threads": 1, "allocator_background_threads": True})
        connection.create_function(f"{self._prefix}_claim", self._claim, [BIGINT, DOUBLE, BOOLEAN], BOOLEAN)
        connection.create_function(f"{self._prefix}_begin", self._begin, [BIGINT, BOOLEAN], BOOLEAN)

    def equip(self, cursor: duckdb.DuckDBPyConnection) -> int:
        """Give a reader's cursor the macros that metered statements use. Returns the reader's number."""
        reader = next(self._reader_numbers)
        cursor.execute(f"""
            {estimates.MACROS}
            CREATE OR REPLACE TEMP MACRO whypending_ask(size, unasked_size, each_row) AS
                CASE WHEN size > unasked_size
                THEN {self._prefix}_begin({reader}, {self._prefix}_claim({reader}, size, each_row)) END
        """)
        return reader

    @contextmanager
    def counting(self, reader: int) -> Iterator[None]:
        """The block in which one statement is planned and run."""
        account = _Account(resident_bytes())
        with self._lock:
            self._accounts[reader] = account
        try:
            yield
        except duckdb.Error:
            if account.refusal is None:
                raise
        finally:
            with self._lock:
                del self._accounts[reader]
            if account.refusal or not account.is_small(resident_bytes() + account.claimed()):
                self._give_back_freed_memory()
        if account.refusal:  # DuckDB has wrapped it in an error of its own, or TRY() has made it a NULL.
            raise account.refusal from None

    def claim_for_planning(self, reader: int, size: int) -> None:
        """Takes the place of the statement's earlier claim for planning."""
        self._reserve(reader, _PLANNING, size)
        self._accounts[reader].steps[_PLANNING].has_begun = True

    def is_overdrawn(self) -> bool:
        """Whether the process is over its memory limit, and has grown while a statement ran."""
        resident = resident_bytes()
        with self._lock:
            return resident > self._ceiling and not all(
                each.is_small(resident) for each in self._accounts.values()
            )

    def explain_shortage(self) -> str:
        return (
            f"The query could take the store's process past {self._ceiling // MIB:,} MiB of memory. "
            "Build shorter texts and lists, or narrow the query. A writer's limit follows db_memory_mb."
        )

    def _give_back_freed_memory(self) -> None:
        """Makes DuckDB's allocator release freed memory, which would otherwise count against later
        statements.

        Setting a memory limit triggers the release. That is done on a second database, because the store's
        settings are locked.
        """
        with self._unlocked_database.cursor() as cursor:
            cursor.execute("SET memory_limit = '64MiB'")

    def _claim(self, reader: int, size: float, _each_row: bool) -> bool:
        self._reserve(reader, threading.get_ident(), size)
        return True

    def _begin(self, reader: int, _claimed: bool) -> bool:
        self._accounts[reader].steps[threading.get_ident()].has_begun = True
        return True

    def _reserve(self, reader: int, thread: int, size: float) -> None:
        account = self._accounts[reader]
        if account.refusal:  # DuckDB's planner catches an error, and leaves the call to be made again.
            raise account.refusal
        step = account.steps.get(thread)
        if step is None or step.has_begun:  # What this thread built before is resident by now, or freed.
            step = _Step(resident_bytes())
        with self._lock:
            account.steps[thread] = step
            step.size += size
            claimed = sum(each.claimed() for each in self._accounts.values())
            if step.resident_before + claimed * _COPIES_OF_A_VALUE <= self._ceiling:
                return
            if account.is_small(step.resident_before + account.claimed()):
                return
            del account.steps[thread]
        could_fit_alone = step.size * _COPIES_OF_A_VALUE < self._ceiling
        kind = ShortageError if could_fit_alone else SqlError
        account.refusal = kind(State.OUT_OF_MEMORY, self.explain_shortage())
        raise account.refusal
