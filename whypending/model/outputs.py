"""Writes a file that the user named: whole or not at all, and never in place of a store."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from whypending.model.errors import StoreError

# Every DuckDB file has this after its first checksum.
_MAGIC, _MAGIC_OFFSET = b"DUCK", 8
_BESIDE_A_STORE = (".wal", ".endpoint")


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    # Reading a file that this very process is serving would drop its lock.
    if Path(f"{path.resolve()}.endpoint").exists():
        return True
    with path.open("rb") as stream:
        return stream.read(_MAGIC_OFFSET + len(_MAGIC))[_MAGIC_OFFSET:] == _MAGIC


def require_no_store(path: Path) -> None:
    """Raises `StoreError` if the path is a store, or one of the files that a store keeps beside it."""
    target = path.resolve()
    if is_database(target) or (target.suffix in _BESIDE_A_STORE and is_database(target.with_suffix(""))):
        raise StoreError(f"{path} is a store, or part of one, and was left alone. Name another file.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the file's place only if the block succeeds."""
    require_no_store(path)
    if path.exists() and not path.is_file():
        # A pipe or a device has no content to protect, and must not be renamed over.
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".whypending-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def backup_mark(db: str) -> Path:
    """An empty file beside the store, whose time is that of the last backup."""
    return Path(f"{Path(db).resolve()}.backed-up")
