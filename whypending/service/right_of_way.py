"""Readers share the writer's memory. This keeps them from making its work or its checkpoints fail."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

import duckdb

from whypending.model.errors import StoreError
from whypending.sql.store.writing import Store

log = logging.getLogger(__name__)

T = TypeVar("T")

# Past the first size, the log is checkpointed when no query runs. Past the second, queries are stopped.
_CHECKPOINT_BYTES = 16 << 20
_OVERDUE_BYTES = 128 << 20
_GRACE_SECONDS = 2.0


class Readers(Protocol):
    def is_idle(self) -> bool: ...

    def paused(self, grace_seconds: float = 0) -> AbstractContextManager[None]: ...


def stop_automatic_checkpoints(store: Store) -> None:
    """A checkpoint that runs out of memory breaks the database. Call this before the settings are locked."""
    store.run("SET checkpoint_threshold = '1TB'")


class RightOfWay:
    def __init__(self, store: Store, db: str, readers: Readers) -> None:
        self._store = store
        self._write_ahead_log = Path(f"{Path(db).resolve()}.wal")
        self._readers = readers

    def run(self, work: Callable[[], T]) -> T:
        """Do work that is harmless to repeat. If it fails, do it again with the readers paused."""
        self.checkpoint_if_due()
        try:
            return work()
        except (duckdb.Error, StoreError) as error:
            log.debug("Trying again with readers paused, after: %s", error)
        with self._readers.paused():
            # The first try's own rollback may have lacked memory too.
            with suppress(duckdb.TransactionException):
                self._store.connection.rollback()
            return work()

    def checkpoint_if_due(self) -> None:
        """Call this between transactions."""
        size = self._write_ahead_log.stat().st_size if self._write_ahead_log.exists() else 0
        if size > _OVERDUE_BYTES or (size > _CHECKPOINT_BYTES and self._readers.is_idle()):
            with self._readers.paused(_GRACE_SECONDS):
                self._store.checkpoint()
