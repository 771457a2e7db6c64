"""Paths into streams of UTF-8: folders are walked, and archives are read in place."""

import importlib
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

from whypending.ingest.readers import limits
from whypending.ingest.readers.spooling import no_room
from whypending.ingest.readers.tally import Tally
from whypending.model import user_files
from whypending.model.errors import InputError

STDIN = "-"
HEAD_BYTES = 1 << 16

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY&SY": "bz2", b"\xfd7zXZ\x00": "lzma"}


class Stream:
    """Bytes whose start can be looked at before they are read. A damaged archive ends it early."""

    def __init__(self, name: str, read: Callable[[int], bytes], *, is_member: bool = False) -> None:
        self.name = name
        # Found in a folder or an archive, where unrelated files are to be expected.
        self.is_member = is_member
        self.fault: str | None = None
        self.bytes_read = 0
        self._read = read
        self._unread = b""
        self.head = self.read(HEAD_BYTES)
        self._unread = self.head + self._unread

    def read(self, size: int) -> bytes:
        """`size` bytes, or fewer at the end."""
        parts = [self._unread[:size]]
        self._unread = self._unread[size:]
        size -= len(parts[0])
        while size > 0 and not self.fault:
            try:
                # A decompressor that fails discards its partial output, so read in small steps to lose
                # little.
                part = self._read(min(size, HEAD_BYTES))
            except InputError:
                raise
            except Exception as error:  # each decompressor has errors of its own
                self.fault = _describe(error)
                break
            if not part:
                break
            self.bytes_read += len(part)
            parts.append(part[:size])
            self._unread = part[size:]
            size -= len(part)
        return b"".join(parts)

    def lines(self) -> Iterator[str]:
        """Each line with its line ending. Raises `InputError` for a line over the record size limit."""
        rest = b""
        while block := self.read(max(limits.MIB, len(rest))):
            lines = (rest + block).splitlines(keepends=True)
            rest = lines.pop()
            if len(rest) > limits.MAX_RECORD_BYTES:
                raise InputError(f"{self.name}: {limits.RECORD_TOO_LARGE}.")
            yield from (line.decode() for line in lines)
        if rest:
            yield rest.decode()


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    if isinstance(error, RuntimeError):
        return "it is encrypted, or compressed in a way that is not supported; unpack it first"
    return "the archive is damaged or cut short; what came before was read"


def _broken(name: str, error: Exception) -> Stream:
    stream = Stream(name, lambda _: b"", is_member=True)
    stream.fault = _describe(error)
    return stream


def open_streams(paths: Sequence[str], tally: Tally) -> Iterator[Stream]:
    """Every file under the paths, in a fixed order. Each must be read before the next is asked for."""
    files = [found for path in paths for found in _files(path)]
    if all(path is not None and path.is_file() for path, _ in files):
        tally.bytes_total = sum(path.stat().st_size for path, _ in files if path)
    for path, is_member in files:
        if path is None:
            yield from _Unpacker(tally).streams("standard input", sys.stdin.buffer, is_member)
            continue
        try:
            file = path.open("rb")
        except OSError as error:
            if not is_member:
                raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
            yield _broken(str(path), error)
            continue
        with file:
            yield from _Unpacker(tally).streams(str(path), file, is_member)


def _files(name: str) -> Iterator[tuple[Path | None, bool]]:
    if name == STDIN:
        yield None, False
    elif not os.path.exists(name):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise InputError(f"There is no file or folder {name}. Check the path, or use - for standard input.")
    elif not Path(name).is_dir():
        yield Path(name), False
    else:
        unreadable: list[OSError] = []
        for folder, folders, files in os.walk(name, onerror=unreadable.append):
            folders[:] = sorted(each for each in folders if not _is_hidden(each))
            paths = [Path(folder, each) for each in sorted(files) if not _is_hidden(each)]
            yield from ((path, True) for path in paths if path.is_file() or not path.exists())
        # Pass on folders that could not be listed. Opening them then fails, which reports them to the user.
        yield from ((Path(error.filename), True) for error in unreadable)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


class _Unpacker:
    """Opens one file and what is inside it, and holds them to the limits on archives."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._name = ""
        self._stored = 0
        self._expanded = 0
        self._members = 0

    def streams(self, name: str, file: IO[bytes], is_member: bool) -> Iterator[Stream]:
        def read(size: int) -> bytes:
            data = file.read(size)
            self._note_stored(len(data))
            return data

        self._name = name
        yield from self._open(Stream(name, read, is_member=is_member), 0, file if file.seekable() else None)

    def _note_stored(self, size: int) -> None:
        self._stored += size
        self._tally.bytes_read += size

    def _expanding(self, read: Callable[[int], bytes]) -> Callable[[int], bytes]:
        def metered(size: int) -> bytes:
            data = read(size)
            self._expanded += len(data)
            if self._expanded > limits.FREE_EXPANSION_BYTES + limits.MAX_EXPANSION * self._stored:
                raise self._refusal(f"expands past the limit of {limits.MAX_EXPANSION} times its size")
            return data

        return metered

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{self._name} {problem}. If it is sound, unpack it and pass the folder.")

    def _open(self, stream: Stream, depth: int, file: IO[bytes] | None = None) -> Iterator[Stream]:
        if depth > limits.MAX_ARCHIVE_DEPTH:
            raise self._refusal(f"nests archives deeper than the limit of {limits.MAX_ARCHIVE_DEPTH}")
        compression = next(
            (name for magic, name in _COMPRESSIONS.items() if stream.head.startswith(magic)), None
        )
        if compression:
            read = self._expanding(importlib.import_module(compression).open(stream).read1)
            yield from self._open(Stream(stream.name, read, is_member=stream.is_member), depth + 1)
        elif stream.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._zip(stream, depth, file)
        elif stream.head[257:262] == b"ustar":
            yield from self._tar(stream, depth)
        else:
            yield _as_utf8(stream)
        if stream.fault:
            broken = Stream(stream.name, lambda _: b"", is_member=True)
            broken.fault, stream.fault = stream.fault, None
            yield broken

    def _is_wanted(self, member: str) -> bool:
        self._members += 1
        if self._members > limits.MAX_ARCHIVE_MEMBERS:
            raise self._refusal(f"holds more files than the limit of {limits.MAX_ARCHIVE_MEMBERS:,}")
        return not any(_is_hidden(part) for part in member.split("/") if part not in (".", ".."))

    def _tar(self, stream: Stream, depth: int) -> Iterator[Stream]:
        import tarfile

        try:
            with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|") as archive:
                while member := archive.next():
                    # The list of members would grow with the archive.
                    cast(Any, archive).members.clear()
                    content = archive.extractfile(member) if member.isfile() else None
                    if self._is_wanted(member.name) and content:
                        read: Callable[[int], bytes] = cast(io.BufferedReader, content).read1
                        read = self._expanding(read) if member.issparse() else read
                        inner = Stream(f"{stream.name}/{member.name}", read, is_member=True)
                        yield from self._open(inner, depth + 1)
                # `tarfile` takes a header that is cut or damaged for the end. The real end is empty blocks.
                if cast(IO[bytes], archive.fileobj).read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    stream.fault = stream.fault or _describe(EOFError())
        except (tarfile.TarError, ValueError) as error:
            stream.fault = _describe(error)

    def _zip(self, stream: Stream, depth: int, file: IO[bytes] | None) -> Iterator[Stream]:
        if file is not None:
            self._note_stored(file.seek(0, os.SEEK_END) - self._stored)
            yield from self._zip_members(stream, depth, file)
            return
        with SpooledTemporaryFile(limits.MAX_RECORD_BYTES) as copy:
            while block := stream.read(limits.MIB):
                if copy.tell() + len(block) > limits.MAX_PIPED_ZIP_BYTES:
                    size = limits.MAX_PIPED_ZIP_BYTES // limits.MIB
                    raise self._refusal(
                        f"is or holds a zip past the limit of {size} MiB for one that is not a file"
                    )
                try:
                    copy.write(block)
                except OSError as error:
                    raise no_room(error) from error
            yield from self._zip_members(stream, depth, copy)

    def _zip_members(self, stream: Stream, depth: int, file: IO[bytes]) -> Iterator[Stream]:
        import zipfile

        faults = (zipfile.BadZipFile, zlib.error, OSError, ValueError, EOFError, RuntimeError)
        try:
            archive = zipfile.ZipFile(file)
        except faults as error:
            stream.fault = _describe(error)
            return
        for member in sorted(archive.infolist(), key=lambda each: each.filename):
            name = f"{stream.name}/{member.filename}"
            if self._is_wanted(member.filename) and not member.filename.endswith("/"):
                try:
                    opened = cast(zipfile.ZipExtFile, archive.open(member))
                except faults as error:
                    yield _broken(name, error)
                    continue
                with opened:
                    yield from self._open(
                        Stream(name, self._expanding(opened.read1), is_member=True), depth + 1
                    )


def _as_utf8(stream: Stream) -> Stream:
    texts = user_files.decode(iter(lambda: stream.read(HEAD_BYTES), b""))
    return Stream(stream.name, lambda _: next(texts, "").encode(errors="replace"), is_member=stream.is_member)
