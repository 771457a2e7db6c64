"""`export --format delta`. It runs in the writer that holds the store, or here if there is none."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import msgspec

from whypending.fleet import lake
from whypending.fleet.lake import Lake
from whypending.fleet.publishing import Publisher
from whypending.model.errors import StoreError, StoreHeldError
from whypending.model.settings import Settings
from whypending.sql.server import request_writer
from whypending.sql.store.database import is_merged, open_database
from whypending.sql.store.privacy import private_files
from whypending.sql.store.writing import Store

T = TypeVar("T")

REQUEST = "publish"


class Orders(msgspec.Struct, frozen=True):
    url: str
    storage_options: dict[str, str]
    force: bool


def publish(settings: Settings, url: str, *, force: bool) -> list[str]:
    """Returns the URLs of the tables that changed."""
    tables = Lake(url, lake.cloud_variables() | settings.delta.storage_options)
    try:
        if is_merged(settings.db):
            raise from_merged_store(settings.db)
        connection = open_database(settings.db, read_only=True)
    except StoreHeldError:
        orders = msgspec.json.encode(Orders(tables.url, tables.options, force)).decode()
        names = msgspec.json.decode(request_writer(settings.db, REQUEST, {"orders": orders}), type=list[str])
    else:
        with (
            closing(connection),
            private_files(),
            tempfile.TemporaryDirectory(prefix="whypending-") as scratch,
        ):
            store = Store(connection)

            # No writer can change a file that is open for reading.
            def snapshot(work: Callable[[Store], T]) -> T:
                return work(store)

            names = list(Publisher(tables, snapshot, Path(scratch)).publish(force=force))
    return [f"{tables.url}/{name}" for name in names]


def from_merged_store(db: str) -> StoreError:
    return StoreError(f"{db} was made by `merge`. Publish Delta tables from each shard's own store.")
