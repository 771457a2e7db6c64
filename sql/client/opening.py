"""Chooses how to reach a store: its file, its running writer or a remote endpoint."""

import time
from collections.abc import Iterator
from contextlib import suppress

from whypending.model.errors import ConfigError, StoreError, StoreHeldError
from whypending.sql.client import endpoint_file
from whypending.sql.client.local import FileReader
from whypending.sql.client.results import Reader
from whypending.sql.store.database import open_database

# A writer locks the file shortly before its endpoint is up, and unlocks it shortly after that is down.
HANDOVER_SECONDS = 5.0
RETRY_SECONDS = 0.1


def open_reader(db: str | None, endpoint: str | None = None, password: str | None = None) -> Reader:
    """Read from `endpoint` if it is given; else from the file `db`, through its writer if it has one."""
    if endpoint is not None:
        from whypending.sql.client import remote

        return remote.RemoteReader(remote.connect_to_url(endpoint, password))
    if db is None:
        raise ConfigError("There is no store to read. Pass --db PATH or --endpoint URL.")
    for _ in attempts():
        with suppress(StoreHeldError):
            return _through_writer(db) or FileReader(open_database(db, read_only=True))
    raise _held_without_endpoint(db)


def attempts() -> Iterator[None]:
    """Paces a loop that waits for a writer to finish starting or stopping."""
    deadline = time.monotonic() + HANDOVER_SECONDS
    yield
    while time.monotonic() < deadline:
        time.sleep(RETRY_SECONDS)
        yield


def _through_writer(db: str) -> Reader | None:
    """Connects to the writer, if there is one.

    This is tried before the file: if this process is itself the writer, opening the file could release its
    lock.
    """
    try:
        published = endpoint_file.read(db)
    except PermissionError:
        return None
    if published is None:
        return None
    from whypending.sql.client import remote

    connection = remote.connect_to_writer(published)
    return None if connection is None else remote.RemoteReader(connection)


def _held_without_endpoint(db: str) -> StoreError:
    try:
        endpoint_file.read(db)
    except PermissionError:
        return StoreHeldError(
            f"{db} is held by another user's writer. Run as that user, or pass --endpoint URL with "
            "WHYPENDING_SQL_PASSWORD set."
        )
    return StoreHeldError(
        f"{db} is held by a process whose SQL endpoint is absent or out of reach, such as an import or a "
        "DuckDB shell. Try again when it has finished, or pass --endpoint URL."
    )
