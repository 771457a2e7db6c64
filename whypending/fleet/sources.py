"""Finds the shards at the places that `merge` is given, and brings those of an older format up to date."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import duckdb

from whypending.fleet import exports, lake, merging, planning, published
from whypending.fleet.internal import INTERNAL
from whypending.fleet.merging import Orders
from whypending.fleet.shards import Shard
from whypending.fleet.tables import Table
from whypending.model.errors import InputError
from whypending.model.text import sql_literal
from whypending.sql.store import schema
from whypending.sql.store.database import open_migrated
from whypending.sql.store.writing import Store


@contextmanager
def opened(orders: Orders, scratch: Path) -> Iterator[list[Shard]]:
    """An older shard is copied into the folder `scratch`, which must exist, for the length of the block."""
    if not orders.places:
        raise InputError("There is nothing to merge. Name at least one export.")
    found = [shard for typed, place in orders.places for shard in _at(typed, place, orders)]
    planning.require_compatible(found)
    with ExitStack() as stack:
        for number, shard in enumerate(found):
            if shard.version < schema.newest_version():
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".whypending-", dir=scratch))
                found[number] = _upgraded(shard, Path(folder))
        yield found


def _at(typed: str, place: str, orders: Orders) -> list[Shard]:
    if not lake.is_url(place):
        if exports.is_export(Path(place)):
            return [exports.read(Path(place), typed)]
        if not (orders.keeps_others or Path(place, INTERNAL.name, "_delta_log").is_dir()):
            raise InputError(
                f"{typed} is not an export, or lacks its {exports.INTERNAL_FOLDER}/ folder. "
                "Name folders that `whypending export` wrote."
            )
    internal = Table(lake.Lake(place, orders.storage_options), INTERNAL.name)
    if not (found := published.read(internal)):
        raise InputError(
            f"No shard has published to {internal.lake.url} yet. Check the URL, and the shards' logs."
        )
    return list(found)


def _upgraded(shard: Shard, folder: Path) -> Shard:
    """Loaded into a store of its own format, which is migrated like any other and exported."""
    file = folder / "older.duckdb"
    with duckdb.connect(config={"temp_directory": str(folder / "spill")}) as connection:
        connection.execute(f"ATTACH {sql_literal(file)} AS older; USE older")
        schema.migrate(connection, schema.migrations()[: shard.version])
        connection.execute(
            f"CREATE OR REPLACE TABLE work.format AS SELECT {shard.version:d} AS version, '' AS views"
        )
        merging.prepare(store := Store(connection))
        shard.load(store, shard.pieces)
    with closing(open_migrated(str(file), shard.version, str(shard))) as connection:
        exports.write_internal(connection, folder)
    upgraded = exports.read(folder, shard.origin)
    upgraded.exported_at, upgraded.number = shard.exported_at, shard.number
    return upgraded
