"""One read-only store for a fleet, from its shards' exports.

The public relations are views, so an export also carries the tables beneath them. Clusters are
independent of each other, and so the union of those tables is an ordinary store.
"""

import glob
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import duckdb

from whypending.model.errors import InputError, StoreError, StoreHeldError
from whypending.model.text import printable
from whypending.sql.store import bursts, schema
from whypending.sql.store.database import IN_MEMORY, first_line, open_migrated, open_unmigrated
from whypending.sql.store.privacy import private_files

INTERNAL_FOLDER = "internal"

_MANIFEST = "manifest"
# Every shard has these tables. For each key, the first shard's row stands.
_KEYS = {"work.failure_classes": "failure_class", "work.settings": "key"}
_WRITERS_OWN = (
    *("work.format", "work.positions", "work.queued_subjects"),
    *("work.listings", "work.listed", "work.withheld_coverage"),
)
_TABLES = """
    SELECT schema_name || '.' || table_name FROM duckdb_tables()
    WHERE database_name = current_database() AND list_contains($1, schema_name) ORDER BY 1
"""
_ONE_CLUSTER_IN_TWO_EXPORTS = """
    SELECT string_agg(cluster, ' and ' ORDER BY cluster)
    FROM work.clusters JOIN work.merged ON list_contains(clusters, cluster)
    WHERE cluster_uid IS NOT NULL GROUP BY cluster_uid HAVING count(DISTINCT folder) > 1
"""
# A folder named `cluster=a` must not become a column.
_READ = "read_parquet($1, hive_partitioning = false)"


@dataclass(frozen=True)
class _Export:
    folder: Path
    version: int
    snapshot: str
    clusters: list[str]


def write_internal(cursor: duckdb.DuckDBPyConnection, export: Path) -> None:
    """Add what `merge` reads to an export. Call it in the transaction that writes the rest."""
    folder = export / INTERNAL_FOLDER
    folder.mkdir()
    manifest = """
        SELECT version, uuid()::VARCHAR AS snapshot, now() AS exported_at,
               (SELECT coalesce(list(cluster ORDER BY cluster), []) FROM work.clusters) AS clusters
        FROM work.format
    """
    queries = {table: f"FROM {table}" for table in _shared_tables(cursor)} | {_MANIFEST: manifest}
    for name, query in queries.items():
        file = str(folder / f"{name}.parquet").replace("'", "''")
        cursor.execute(f"COPY ({query}) TO '{file}' (FORMAT parquet, COMPRESSION zstd)")


def is_internal_folder(path: Path) -> bool:
    return (path / f"{_MANIFEST}.parquet").is_file() and not path.is_symlink()


def is_merged(db: str) -> bool:
    """Raises `StoreHeldError` for a file that a writer holds, which a merged store never is."""
    if db == IN_MEMORY or not Path(db).exists():
        return False
    with closing(open_unmigrated(db)) as connection:
        return "work.merged" in _shared_tables(connection)


def merge(
    folders: Sequence[Path], db: str, *, settings: Mapping[str, str], drop_clusters: bool = False
) -> list[str]:
    """Build the store beside `db`, and put it there once it is whole. Returns its clusters.

    `settings` are rows of `work.settings`, which outrank the shards' own.
    """
    exports = [_read_manifest(folder) for folder in folders]
    clusters = sorted(cluster for export in exports for cluster in export.clusters)
    _require_compatible(exports)
    _require_replaceable(db)
    if Path(db).exists() and not drop_clusters:
        _require_kept(db, clusters)
    target = Path(db).resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            private_files(),
            tempfile.TemporaryDirectory(prefix=".whypending-", dir=target.parent) as scratch,
        ):
            draft = Path(scratch) / target.name
            _build(draft, exports)
            # From here on it is a store of the exports' version, which is upgraded like any other.
            with closing(open_migrated(str(draft), exports[0].version, db)) as connection:
                for row in settings.items():
                    connection.execute("DELETE FROM work.settings WHERE key = $1", row[:1])
                    connection.execute("INSERT INTO work.settings VALUES ($1, $2)", row)
                # Shards' rules may differ, and no writer will come to store what they left loose.
                bursts.forget_changed(connection)
                while bursts.store_some(connection):
                    pass
            with draft.open("rb") as stream:
                os.fsync(stream.fileno())
            _require_replaceable(db)
            Path(f"{target}.wal").unlink(missing_ok=True)
            draft.replace(target)
    except (OSError, duckdb.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else first_line(error)
        raise StoreError(f"Cannot write {db}: {cause}. Check the disk, or name another --db.") from None
    return clusters


def _shared_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    tables = connection.execute(_TABLES, [list(schema.INTERNAL_SCHEMAS)]).fetchall()
    return [table for (table,) in tables if table not in _WRITERS_OWN]


def _file(folder: Path, name: str) -> str:
    return glob.escape(str(folder.resolve() / INTERNAL_FOLDER / f"{name}.parquet"))


def _read_manifest(folder: Path) -> _Export:
    if not (folder / INTERNAL_FOLDER / f"{_MANIFEST}.parquet").is_file():
        raise InputError(
            f"{folder} is not an export, or lacks its {INTERNAL_FOLDER}/ folder. "
            "Name folders that `whypending export` wrote."
        )
    try:
        with duckdb.connect() as connection:
            query = f"SELECT version, snapshot, clusters FROM {_READ}"
            [row] = connection.execute(query, [_file(folder, _MANIFEST)]).fetchall()
    except duckdb.Error as error:
        raise _damaged(folder, error) from None
    return _Export(folder, *row)


def _damaged(folder: Path, error: duckdb.Error) -> InputError:
    return InputError(f"Cannot load {folder}: {first_line(error)}\nExport or copy it again.")


def _require_compatible(exports: Sequence[_Export]) -> None:
    if not exports:
        raise InputError("There is nothing to merge. Name at least one export.")
    homes: dict[str, Path] = {}
    for export in exports:
        if export.version > (newest := schema.newest_version()):
            raise InputError(
                f"{export.folder} has format version {export.version}, and this whypending reads up to "
                f"{newest}. Upgrade whypending."
            )
        if export.version != exports[0].version:
            raise InputError(
                f"{exports[0].folder} has format version {exports[0].version}, and {export.folder} has "
                f"{export.version}. Upgrade the older shard, and export it again."
            )
        for cluster in export.clusters:
            if cluster in homes:
                raise InputError(
                    f"The cluster {printable(cluster)} is in both {homes[cluster]} and {export.folder}, "
                    "and would count twice.\nName each shard's export once, and give each shard its own N/M."
                )
            homes[cluster] = export.folder


def _require_replaceable(db: str) -> None:
    if db == IN_MEMORY:
        raise StoreError("A merged store is a file. Name one with --db.")
    try:
        replaceable = not Path(db).exists() or is_merged(db)
    except StoreHeldError:
        replaceable = False
    if not replaceable:
        raise StoreError(f"{db} is not a merged store, and was left alone. Name a new file with --db.")


def _require_kept(db: str, clusters: Sequence[str]) -> None:
    with closing(open_unmigrated(db)) as connection:
        held = {name for (name,) in connection.execute("SELECT cluster FROM work.clusters").fetchall()}
    if dropped := sorted(held - set(clusters)):
        raise InputError(
            f"{db} has clusters that none of these exports has, and was left alone: "
            f"{printable(', '.join(dropped[:20]))}.\nName every shard's export, or pass --force to drop them."
        )


def _build(draft: Path, exports: Sequence[_Export]) -> None:
    version = exports[0].version
    with duckdb.connect() as connection:
        file = str(draft).replace("'", "''")
        spill = str(draft.parent / "spill")
        connection.execute("SET temp_directory = $1", [spill])
        connection.execute(f"ATTACH '{file}' AS draft; USE draft")
        schema.migrate(connection, schema.migrations()[:version])
        tables = _shared_tables(connection)
        connection.execute(f"""
            CREATE OR REPLACE TABLE work.format AS SELECT {version:d} AS version, '' AS views;
            CREATE TABLE work.merged (folder VARCHAR, exported_at TIMESTAMPTZ, clusters VARCHAR[])
        """)
        for export in exports:
            _load(connection, export, tables)
        if twins := connection.execute(_ONE_CLUSTER_IN_TWO_EXPORTS).fetchall():
            raise InputError(
                f"{printable(twins[0][0])} are one cluster under two names, and would count twice.\n"
                "Stop one watcher, and run `whypending clusters remove NAME` on its shard."
            )
        connection.execute("CHECKPOINT")


def _load(connection: duckdb.DuckDBPyConnection, export: _Export, tables: Sequence[str]) -> None:
    try:
        for table in tables:
            only_new = f"ANTI JOIN {table} USING ({_KEYS[table]})" if table in _KEYS else ""
            connection.execute(
                f"INSERT INTO {table} BY NAME FROM {_READ} {only_new}", [_file(export.folder, table)]
            )
        connection.execute(
            f"INSERT INTO work.merged SELECT $2, exported_at, clusters FROM {_READ}",
            [_file(export.folder, _MANIFEST), str(export.folder)],
        )
    except duckdb.Error as error:
        if "No space left" in str(error):
            raise
        raise _damaged(export.folder, error) from None
    if _read_manifest(export.folder) != export:
        raise InputError(f"{export.folder} was exported again while it was being read. Merge again.")
