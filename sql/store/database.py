"""Opens the DuckDB file, and turns each way that can fail into an error a user can act on."""

import logging
import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb

from whypending.model.errors import StoreError, StoreHeldError
from whypending.model.text import sql_literal
from whypending.sql.store import bursts, classes, schema
from whypending.sql.store.privacy import private_files

log = logging.getLogger(__name__)

IN_MEMORY = ":memory:"
IS_MERGED = "FROM duckdb_tables() WHERE schema_name = 'work' AND table_name = 'merged'"
# Each checkpoint compresses a table's last row group again. At DuckDB's default size, that takes most of the
# time of a load.
_ROW_GROUP_ROWS = 16_384


def open_database(path: str, *, read_only: bool) -> duckdb.DuckDBPyConnection:
    """Open the store in this version's format. A writer creates or migrates it; a reader changes no file."""
    if path == IN_MEMORY:
        return open_in_memory()
    if not read_only and not Path(path).exists():
        return _upgraded(path, 0)
    # Looking first with a read-only handle keeps a newer version's file and its log as they are.
    connection = open_unmigrated(path)
    version = schema.stored_version(connection) or 0
    is_current = (
        version == schema.newest_version()
        and schema.views_are_current(connection)
        and classes.have_traits(connection)
    )
    if is_current and read_only:
        return connection
    with closing(connection):
        if read_only:
            return _migrated_copy(path, version)
    return _connect(path, read_only=False) if is_current else _upgraded(path, version)


def open_unmigrated(path: str) -> duckdb.DuckDBPyConnection:
    """The file itself, read-only, in whichever released format it has."""
    if not Path(path).exists():
        raise StoreError(
            f"There is no store at {path}. Name one with --db, or make one with "
            "`whypending run`, `import` or `demo`."
        )
    connection = _connect(path, read_only=True)
    try:
        _require_readable(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def is_merged(path: str) -> bool:
    """Whether `merge` made the store. Raises `StoreHeldError` for a file that is being served."""
    if path == IN_MEMORY or not Path(path).exists():
        return False
    with closing(open_unmigrated(path)) as connection:
        return bool(connection.execute(IS_MERGED).fetchall())


def merged_is_read_only(path: str) -> StoreError:
    return StoreError(
        f"{path} was made by `merge`, and is read-only. Do this on a shard's store, and merge again."
    )


def open_in_memory() -> duckdb.DuckDBPyConnection:
    """An empty store that lasts as long as the connection."""
    connection = _connect(IN_MEMORY, read_only=False)
    schema.upgrade(connection, 0)
    return connection


def open_for_findings() -> duckdb.DuckDBPyConnection:
    """A store in memory with no history, for one batch and the findings in it."""
    connection = _connect(IN_MEMORY, read_only=False)
    schema.install_for_findings(connection)
    return connection


def _require_readable(connection: duckdb.DuckDBPyConnection, path: str) -> None:
    version, newest = schema.stored_version(connection), schema.newest_version()
    if version is None:
        raise StoreError(f"{path} is a DuckDB file but not a whypending store. Name another with --db.")
    if version > newest:
        raise StoreError(
            f"{path} has format version {version}, and this whypending reads up to {newest}. "
            "Upgrade whypending; the file was not changed."
        )


def _upgraded(path: str, version: int) -> duckdb.DuckDBPyConnection:
    """Create or migrate the file itself. An older format's file is kept, for a rollback."""
    is_older = 0 < version < schema.newest_version()
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if is_older:
            # Opening and closing the file applies its write-ahead log, so that copying the one file is
            # enough.
            _connect(path, read_only=False).close()
            _copy_whole(path, Path(f"{path}.v{version}"))
            # Release 1 made stores that anyone could read. Only a file's owner may change that.
            if Path(path).stat().st_uid == os.geteuid():
                Path(path).chmod(0o600)
    except OSError as error:
        raise StoreError(
            f"Cannot write beside {path}: {error.strerror}. Name another place with --db."
        ) from error
    connection = open_migrated(path, version, path)
    if is_older:
        log.info("Upgraded the store. Delete its old file, %s.v%d, once you need no rollback.", path, version)
    return connection


def _migrated_copy(path: str, version: int) -> duckdb.DuckDBPyConnection:
    """The copy is unlinked once it is open, so it lasts exactly as long as the connection."""
    if version < schema.newest_version():
        log.warning(
            "%s has the older format %d, so a temporary copy was upgraded and read. "
            "Its writer or `whypending rebuild` upgrades it for good, and `merge` does for a merged store.",
            path,
            version,
        )
    original = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix="whypending-") as scratch:
        copy = Path(scratch, "store.duckdb")
        try:
            # Copy the write-ahead log first, because closing the store's file after copying it releases our
            # lock.
            if Path(f"{original}.wal").exists():
                shutil.copyfile(f"{original}.wal", f"{copy}.wal")
            shutil.copyfile(original, copy)
        except OSError as error:
            raise StoreError(
                f"Cannot copy {path} to read it: {error.strerror}. "
                "Point TMPDIR at a larger disk, or upgrade it with `whypending rebuild`."
            ) from error
        open_migrated(str(copy), version, path).close()
        connection = _connect(str(copy), read_only=True)
        connection.execute("SET temp_directory = $1", [f"{scratch}.tmp"])
        return connection


def open_migrated(file: str, version: int, name: str) -> duckdb.DuckDBPyConnection:
    """Migrate the file from this version, keeping no copy. `name` is what an error calls it."""
    with private_files():
        connection = _connect(file, read_only=False)
        try:
            schema.upgrade(connection, version)
            connection.begin()
            if classes.publish(connection):
                bursts.forget_changed(connection)
            connection.commit()
            connection.execute("CHECKPOINT")
        except duckdb.Error as error:
            connection.close()
            raise StoreError(
                f"Could not bring {name} up to this version, and it is as it was: {first_line(error)}"
            ) from error
    return connection


def _copy_whole(path: str, copy: Path) -> None:
    """Copies atomically, so that an interrupted copy neither fills the disk nor looks like a backup."""
    partial = copy.with_name(f"{copy.name}.partial")
    try:
        with private_files():
            shutil.copyfile(path, partial)
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(copy)
    finally:
        partial.unlink(missing_ok=True)


def _connect(path: str, *, read_only: bool) -> duckdb.DuckDBPyConnection:
    if Path(path).is_dir():
        raise StoreError(f"{path} is a folder. Name a file with --db.")
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    try:
        if path != IN_MEMORY:
            _attach(connection, Path(path), read_only=read_only)
    except duckdb.Error as error:
        connection.close()
        raise _explained(error, path) from error
    if connection.execute("SELECT current_setting('TimeZone')").fetchall() != [("UTC",)]:
        connection.execute("SET GLOBAL TimeZone = 'UTC'")
    return connection


def _attach(connection: duckdb.DuckDBPyConnection, path: Path, *, read_only: bool) -> None:
    """Make the file the only database. Only ATTACH can name it and size its row groups."""
    # An absolute path is always a file, never one of DuckDB's prefixes for a remote database.
    file = path.resolve()
    access = "READ_ONLY" if read_only else f"ROW_GROUP_SIZE {_ROW_GROUP_ROWS}"
    connection.execute(f"""
        SET temp_directory = {sql_literal(f"{file}.tmp")};
        ATTACH {sql_literal(file)} AS whypending (TYPE duckdb, {access});
        USE whypending;
        DETACH memory
    """)


def _explained(error: duckdb.Error, path: str) -> StoreError:
    text = str(error)
    if "Could not set lock" in text or "file handle conflict" in text:
        return StoreHeldError(f"{path} is held by another process. Stop it, or name another file with --db.")
    if "version number" in text or "newer version" in text:
        return StoreError(
            f"{path} was written by a newer DuckDB. Upgrade whypending; the file was not changed."
        )
    if "Permission denied" in text or "Read-only file system" in text:
        return StoreError(f"No permission to open {path}. Mend that, or name another file with --db.")
    remedy = "Restore a backup, or name another file with --db."
    if Path(f"{path}.wal").exists():
        remedy = f"If it is a restored backup, remove the old store's {path}.wal. If not, restore a backup."
    return StoreError(f"{path} is damaged or is not a store ({first_line(error)}).\n{remedy}")


def first_line(error: Exception) -> str:
    """DuckDB's own words for a failure, without the advice and the SQL that follow them."""
    return str(error).partition("\n")[0]
