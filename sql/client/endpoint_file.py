"""`<db>.endpoint`: how other commands on this machine find the writer that holds a store."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from whypending.model.errors import StoreError


class EndpointFile(msgspec.Struct, kw_only=True, frozen=True):
    """The file's JSON. `instance` is new for each run, so a stale file never leads to another store."""

    host: str
    port: int
    password: str
    request_secret: str
    instance: str
    pid: int

    def __repr__(self) -> str:
        return f"EndpointFile(host={self.host!r}, port={self.port}, pid={self.pid})"


def path_for(db_path: str) -> Path:
    """The file's path, which is the same whichever symlink the store is named by."""
    return Path(f"{Path(db_path).resolve()}.endpoint")


def write(db_path: str, content: EndpointFile) -> None:
    """Write the file atomically, readable only by its owner."""
    path = path_for(db_path)
    try:
        descriptor, draft = tempfile.mkstemp(prefix=f"{path.name}.", dir=path.parent)  # Mode 0600.
        try:
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}. Check its folder and the disk.") from None


def remove(db_path: str) -> None:
    """Errors are ignored: a leftover file is as harmless as one left by a crash."""
    with suppress(OSError):
        path_for(db_path).unlink()


def read(db_path: str) -> EndpointFile | None:
    """The file's content, or None if there is none that makes sense. Raises `PermissionError`."""
    try:
        return msgspec.json.decode(path_for(db_path).read_bytes(), type=EndpointFile)
    except PermissionError:
        raise
    except (OSError, ValueError, msgspec.DecodeError):
        return None
