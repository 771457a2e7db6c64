"""Backups and Parquet exports, each from one snapshot.

A running writer may write only inside its staging folder, so it leaves the copy there and the command
that asked moves it into place. Python never opens the live file: closing it would drop DuckDB's lock.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import duckdb

from whypending.fleet import exports
from whypending.model import outputs
from whypending.model.errors import StoreError, StoreHeldError
from whypending.model.settings import Settings
from whypending.model.settings.kafka import KafkaSettings
from whypending.model.text import printable, sql_literal
from whypending.sql.client import endpoint_file
from whypending.sql.store.database import first_line, open_database, open_unmigrated
from whypending.sql.store.privacy import private_files

_BACKUP_FILE = "backup.duckdb"
_PUBLIC_RELATIONS = """
    SELECT table_name FROM information_schema.tables
    WHERE table_catalog = current_database() AND table_schema = 'main' ORDER BY 1
"""


def backup(db: str, destination: Path, *, replace: bool = False, shard: KafkaSettings | None = None) -> None:
    """Copy the store to a file that opens as a store. With `shard`, only that shard's part of it."""
    if destination.is_dir():
        raise StoreError(f"{destination} is a folder. Name the backup's file.")
    if destination.resolve() in {Path(f"{Path(db).resolve()}{end}") for end in ("", ".wal", ".endpoint")}:
        raise StoreError(f"{destination} is the store itself. Name another file for the backup.")
    if destination.exists() and (
        not destination.is_file() or endpoint_file.path_for(str(destination)).exists()
    ):
        raise StoreError(f"{destination} is in use, or is no ordinary file. Name another for the backup.")
    _refuse_to_overwrite([destination], replace)
    with _copy_of("backup", db, destination.parent) as folder:
        if shard:
            # A plain backup needs neither the engine nor Kafka's client.
            from whypending.fleet import splitting
            from whypending.writer.analyzer import Analyzer

            with Analyzer.open(Settings(db=str(folder / _BACKUP_FILE))) as analyzer:
                splitting.keep_only(analyzer, shard)
        if outputs.is_database(destination):
            _require_older_copy(destination, folder / _BACKUP_FILE)
        else:
            outputs.require_no_store(destination)
        # An older file's log would be replayed into the new one.
        Path(f"{destination}.wal").unlink(missing_ok=True)
        _publish(folder / _BACKUP_FILE, destination)
    if not shard:
        with suppress(OSError), private_files():  # The store's folder may be read-only.
            outputs.backup_mark(db).touch()


def export(db: str, destination: Path, *, replace: bool = False) -> list[Path]:
    """Write each public relation to `<name>.parquet` in the folder, and what `merge` reads beside them."""
    with _copy_of("export", db, destination) as folder:
        targets = [destination / file.name for file in sorted(folder.iterdir())]
        internal = destination / exports.INTERNAL_FOLDER
        if os.path.lexists(internal) and not exports.is_internal_folder(internal):
            raise StoreError(
                f"{internal} is not from a Parquet export, and was left alone. Choose another place."
            )
        _refuse_to_overwrite(targets, replace)
        for target in targets:
            outputs.require_no_store(target)
        for target in targets:
            _publish(folder / target.name, target)
    return [target for target in targets if target != internal]


def staging_folder(db: str) -> Path:
    return Path(f"{Path(db).resolve()}.staging")


def clear_staging(db: str) -> None:
    """Remove staged copies that the requesting command never collected."""
    shutil.rmtree(staging_folder(db), ignore_errors=True)


def stage(kind: str, connection: duckdb.DuckDBPyConnection, db: str) -> str:
    """Runs in the writer: makes the copy in a new folder under the staging folder, and returns its name."""
    try:
        staging_folder(db).mkdir(mode=0o700, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=staging_folder(db)))
    except OSError as error:
        raise StoreError(
            f"Cannot write beside {db}: {error.strerror}. Check its folder and the disk."
        ) from None
    try:
        _write(kind, connection, folder)
    except BaseException:
        _discard(folder)
        raise
    return folder.name


@contextmanager
def _copy_of(kind: str, db: str, near: Path) -> Iterator[Path]:
    """A folder that holds the copy for the length of the block."""
    try:
        # A backup keeps its format, so that one taken before an upgrade serves for a rollback.
        connection = open_unmigrated(db) if kind == "backup" else open_database(db, read_only=True)
    except StoreHeldError:
        connection = None
    try:
        near.mkdir(parents=True, exist_ok=True)
        with private_files(), tempfile.TemporaryDirectory(prefix=".whypending-", dir=near) as scratch:
            if connection is None:
                with _from_writer(kind, db) as folder:
                    yield folder
            else:
                _write(kind, connection, Path(scratch).resolve())
                yield Path(scratch)
    except OSError as error:
        raise StoreError(f"Cannot write in {near}: {error.strerror}. Choose another place.") from None
    finally:
        if connection is not None:
            connection.close()


@contextmanager
def _from_writer(kind: str, db: str) -> Iterator[Path]:
    from whypending.sql.server import request_writer

    folder = staging_folder(db) / request_writer(db, kind, {})
    try:
        yield folder
    finally:
        _discard(folder)


def _discard(staged: Path) -> None:
    shutil.rmtree(staged, ignore_errors=True)
    with suppress(OSError):  # Another copy may be waiting there.
        staged.parent.rmdir()


def _refuse_to_overwrite(targets: list[Path], replace: bool) -> None:
    if not replace and (taken := next((target for target in targets if target.exists()), None)):
        raise StoreError(f"{taken} exists. Pass --force to replace it, or choose another place.")


def _require_older_copy(existing: Path, backup: Path) -> None:
    """Raises if the file to be replaced has a cluster, or newer data, that the new backup lacks.

    A backup looks just like a store, so this keeps a real store from being overwritten.
    """
    theirs, ours = _clocks(existing), _clocks(backup)
    if ahead := [name for name, clock in theirs.items() if name not in ours or clock > ours[name]]:
        raise StoreError(
            f"{existing} is a store with data that this one lacks, of the cluster {printable(ahead[0])}, "
            "and was left alone.\nName another file, or delete that one first."
        )


def _clocks(store: Path) -> dict[str, int]:
    with closing(open_unmigrated(str(store))) as connection:
        clocks = "SELECT cluster, coalesce(epoch_us(clock), 0) FROM work.clusters ORDER BY cluster"
        return dict(connection.execute(clocks).fetchall())


def _publish(source: Path, target: Path) -> None:
    """Moves the copy into place atomically, even from another file system."""
    with tempfile.TemporaryDirectory(prefix=".whypending-", dir=target.parent) as scratch:
        draft = Path(shutil.move(source, scratch))
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            with file.open("rb") as stream:
                os.fsync(stream.fileno())
        if draft.is_dir() and target.exists():
            target.rename(Path(scratch) / "replaced")
        draft.replace(target)


def _write(kind: str, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
    try:
        with closing(connection.cursor()) as cursor:
            WRITERS[kind](cursor, folder)
    except duckdb.Error as error:
        raise StoreError(
            f"The {kind} failed: {first_line(error)}\nIt needs room for a whole copy."
        ) from error


def _write_backup(cursor: duckdb.DuckDBPyConnection, folder: Path) -> None:
    [(store,)] = cursor.execute("SELECT current_database()").fetchall()
    copy = _name(f"{store} backup")
    cursor.execute(f"ATTACH {sql_literal(folder / _BACKUP_FILE)} AS {copy} (READ_WRITE)")
    try:
        cursor.execute(f"COPY FROM DATABASE {_name(store)} TO {copy}")
        cursor.execute(f"CHECKPOINT {copy}")
    finally:
        cursor.execute(f"DETACH {copy}")


def _write_export(cursor: duckdb.DuckDBPyConnection, folder: Path) -> None:
    cursor.begin()
    for (relation,) in cursor.execute(_PUBLIC_RELATIONS).fetchall():
        file = sql_literal(folder / f"{relation}.parquet")
        cursor.execute(f"COPY (FROM {_name(relation)}) TO {file} (FORMAT parquet, COMPRESSION zstd)")
    exports.write_internal(cursor, folder)
    cursor.commit()


def _name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


WRITERS: dict[str, Callable[[duckdb.DuckDBPyConnection, Path], None]] = {
    "backup": _write_backup,
    "export": _write_export,
}
