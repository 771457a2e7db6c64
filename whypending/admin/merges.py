"""`merge`. It runs in the process that serves the fleet's store, or here if there is none."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import duckdb
import msgspec

from whypending.fleet import lake, merging, planning, sources
from whypending.fleet.exports import Export
from whypending.fleet.merging import Orders
from whypending.fleet.shards import Shard
from whypending.model.errors import StoreError, StoreHeldError
from whypending.model.settings import Settings, remembered
from whypending.sql.client import open_reader
from whypending.sql.server import request_writer
from whypending.sql.store.database import (
    IN_MEMORY,
    IS_MERGED,
    first_line,
    is_merged,
    open_database,
    open_unmigrated,
)
from whypending.sql.store.privacy import private_files
from whypending.sql.store.writing import Store

REQUEST = "merge"


def orders_for(
    places: Sequence[str], settings: Settings, *, force: bool = False, keeps_others: bool = False
) -> Orders:
    pairs = [(it, it if lake.is_url(it) else str(Path(it).expanduser().resolve())) for it in places]
    options = lake.cloud_variables() | settings.delta.storage_options
    return Orders(pairs, options, remembered.given(settings), force, keeps_others)


def merge(settings: Settings, orders: Orders) -> list[str]:
    """Returns the store's clusters."""
    db = settings.db
    try:
        exists = _require_replaceable(db)
    except StoreHeldError:
        return _through_server(db, orders)
    with _explaining(db), sources.opened(orders, Path(db).resolve().parent) as shards:
        # Exports are always loaded in full, so they go into a new file while the old one stays readable.
        if exists and not all(isinstance(shard, Export) for shard in shards):
            with suppress(StoreHeldError), closing(open_fleet(settings)) as connection:
                return merging.merge(Store(connection), shards, orders)
        if exists:
            with closing(open_unmigrated(db)) as connection:
                held = merging.held_by(Store(connection))
            planning.plan(*held, shards, keeps_others=False, force=orders.force)
        return _anew(settings, shards, orders)


def create(settings: Settings) -> None:
    """An empty store for a fleet."""
    with _explaining(settings.db):
        _anew(settings, [], Orders([], {}, remembered.given(settings)))


def open_fleet(settings: Settings) -> duckdb.DuckDBPyConnection:
    connection = open_database(settings.db, read_only=False)
    connection.execute("SET memory_limit = $1", [f"{settings.db_memory_mb}MiB"])
    merging.prepare(Store(connection))
    return connection


def _anew(settings: Settings, shards: Sequence[Shard], orders: Orders) -> list[str]:
    """Build the store beside the old one, and put it in its place once it is whole."""
    target = Path(settings.db).resolve()
    with tempfile.TemporaryDirectory(prefix=".whypending-", dir=target.parent) as scratch:
        draft = Path(scratch) / target.name
        with closing(open_fleet(msgspec.structs.replace(settings, db=str(draft)))) as connection:
            clusters = merging.merge(Store(connection), shards, orders)
            connection.execute("CHECKPOINT")
        with draft.open("rb") as stream:
            os.fsync(stream.fileno())
        _require_replaceable(settings.db)
        Path(f"{target}.wal").unlink(missing_ok=True)
        draft.replace(target)
    return clusters


def _through_server(db: str, orders: Orders) -> list[str]:
    with open_reader(db) as reader:
        if not reader.query(IS_MERGED).rows:
            raise _not_merged(db)
    reply = request_writer(db, REQUEST, {"orders": msgspec.json.encode(orders).decode()})
    return msgspec.json.decode(reply, type=list[str])


def _require_replaceable(db: str) -> bool:
    """Returns whether the store exists."""
    if db == IN_MEMORY:
        raise StoreError("A merged store is a file. Name one with --db.")
    if Path(db).exists() and not is_merged(db):
        raise _not_merged(db)
    return Path(db).exists()


def _not_merged(db: str) -> StoreError:
    return StoreError(f"{db} is not a merged store, and was left alone. Name a new file with --db.")


@contextmanager
def _explaining(db: str) -> Iterator[None]:
    try:
        with private_files():
            Path(db).resolve().parent.mkdir(parents=True, exist_ok=True)
            yield
    except (OSError, duckdb.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else first_line(error)
        raise StoreError(f"Cannot write {db}: {cause}. Check the disk, or name another --db.") from None
