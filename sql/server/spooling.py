"""Encoded results on their way to a client. They wait in a file, so that a slow client costs no memory."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from whypending.sql.client.failures import SqlError, State
from whypending.sql.server.columns import Field
from whypending.sql.server.quotas import FREE_BYTES, Quota
from whypending.sql.server.wire import INT32

# Readers leave this much of the store's disk to the writer.
LEAST_FREE_DISK_BYTES = 256 * 1024 * 1024
_BLOCK_BYTES = 256 * 1024
_DISK_CHECK_BYTES = 8 * 1024 * 1024
_HEADER_BYTES = 5


@dataclass(slots=True)
class Answer:
    """A complete result. It is sent after its transaction has ended, so a slow client holds no snapshot.

    The `rows` rows that are still to be sent lie between `start` and `end` in the spool.
    """

    fields: list[Field]
    start: int
    end: int
    rows: int = 0
    warning: str | None = None

    @property
    def size(self) -> int:
        return self.end - self.start


class Spool:
    """One connection's results, end to end. Past a small size they move to a private file with no name."""

    def __init__(self, folder: Path, quota: Quota) -> None:
        self._folder = folder
        self._quota = quota
        self._file: IO[bytes] | None = None
        self.end = 0

    def append(self, pieces: Iterable[bytes]) -> None:
        try:
            if self._file is None:
                self._file = tempfile.SpooledTemporaryFile(FREE_BYTES, dir=str(self._folder))  # noqa: SIM115
            self._file.seek(self.end)
            for piece in pieces:
                self._make_room(self.end + len(piece))
                self.end += self._file.write(piece)
            self._file.flush()
        except OSError as error:
            raise self._no_room(error.strerror) from None

    def take(self, answer: Answer, count: int) -> Iterator[bytes]:
        """The answer's next `count` rows, in blocks."""
        stop = answer.end if count == answer.rows else self._skip_rows(answer.start, count)
        start, answer.start, answer.rows = answer.start, stop, answer.rows - count
        for offset in range(start, stop, _BLOCK_BYTES):
            yield self._read(offset, min(_BLOCK_BYTES, stop - offset))

    def cut(self, end: int) -> None:
        """Free everything after the offset `end`."""
        if self._file and end == 0:
            with suppress(OSError):  # On a full disk, closing fails to write what nobody wants any more.
                self._file.close()
            self._file = None
        elif self._file and end < self.end:
            self._file.truncate(end)
        self.end = end
        self._quota.hold(self, end)

    def _make_room(self, end: int) -> None:
        self._quota.hold(self, end)
        if end // _DISK_CHECK_BYTES > self.end // _DISK_CHECK_BYTES and is_disk_low(self._folder):
            raise self._no_room("The disk is nearly full")

    def _skip_rows(self, offset: int, count: int) -> int:
        for _ in range(count):
            offset += 1 + INT32.unpack_from(self._read(offset, _HEADER_BYTES), 1)[0]
        return offset

    def _read(self, offset: int, size: int) -> bytes:
        assert self._file is not None
        self._file.seek(offset)
        return self._file.read(size)

    def _no_room(self, cause: str | None) -> SqlError:
        message = f"The result cannot be kept in {self._folder}: {cause}. Add a LIMIT, or free some space."
        return SqlError(State.DISK_FULL, message)


def is_disk_low(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < LEAST_FREE_DISK_BYTES
