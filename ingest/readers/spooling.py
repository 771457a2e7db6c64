"""Holds what has to wait for the end of the input, in a private temporary file once it is large."""

import io
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any, Generic, TypeVar

import msgspec

from whypending.ingest.readers import limits
from whypending.model.errors import InputError

T = TypeVar("T")

_MOST_IN_MEMORY = 4 * limits.MIB
_BLOCK_VALUES = 2000


class Spool:
    """One temporary file for any number of queues. It has no name, so it disappears when the process ends."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115 - it lasts until `close`.

    def close(self) -> None:
        self._file.close()

    def write(self, block: bytes) -> tuple[int, int]:
        """Returns where the block is, for `read`."""
        try:
            return self._file.seek(0, io.SEEK_END), self._file.write(block)
        except OSError as error:
            raise no_room(error) from error

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


def no_room(error: Exception) -> InputError:
    return InputError(
        f"Cannot keep this input in a temporary file: {error}. Set TMPDIR to a folder with room."
    )


class Queue(Generic[T]):
    """Values in the order in which they were added. One that has been added must not be changed."""

    def __init__(self, spool: Spool, value_type: Any) -> None:
        self._spool = spool
        self._block_type = list[value_type]
        self._blocks: list[tuple[int, int]] = []
        self._pending: list[T] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def extend(self, values: Iterable[T]) -> None:
        for value in values:
            self._pending.append(value)
            self._count += 1
            if len(self._pending) >= _BLOCK_VALUES:
                self.flush()

    def flush(self) -> None:
        if self._pending:
            self._blocks.append(self._spool.write(msgspec.msgpack.encode(self._pending)))
            self._pending = []

    def blocks(self) -> Iterator[list[T]]:
        for place in self._blocks:
            yield msgspec.msgpack.decode(self._spool.read(*place), type=self._block_type)
        if self._pending:
            yield self._pending

    def __iter__(self) -> Iterator[T]:
        return (value for block in self.blocks() for value in block)
