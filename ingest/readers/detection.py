"""Chooses the reader for a stream by how it starts."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

import msgspec

from whypending.ingest.decoding.dispatch import UNREADABLE
from whypending.ingest.readers import limits
from whypending.ingest.readers.exports import aks
from whypending.ingest.readers.jsons import LOG_END, LOG_START, OPENING, JsonReader
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.sources import HEAD_BYTES, Stream
from whypending.ingest.readers.yamls import YamlReader
from whypending.model.errors import InputError
from whypending.model.records import Record

# kubectl's warnings, a comment or a prompt may come first.
_PRELUDE = rb"(?:(?:[#$].*+|Warning: .*+|[WEI]\d{4} .*+|\s*?)\n){0,50}+"
_LARGE_JSON = re.compile(_PRELUDE + rb"(?:" + OPENING.pattern + rb"|==== START logs)")
# Our own record format, which is always read as JSON and never repaired as a paste. Its first line may be
# cut.
_OWN_RECORDS = re.compile(rb'(?:.*+\n)??\{"type":"[a-z]+\.v\d+".*\}\r?\n')
_LARGE_YAML = re.compile(_PRELUDE + rb"(?:---\s|(?:- )?(?:apiVersion|kind|items|metadata|action|count): ?)")
# What a file in a bundle must hold near its start to be worth reading as text.
_WORTH_READING = re.compile(
    rb"^[ >`]*+(?:Name|apiVersion|kind|autoscalerStatus|Events):\s|^Cluster-|==== START logs"
    rb'|(?:Normal|Warning)[ \t]++[A-Z][a-z]\w++(?:\t|  | [\d<]| \w++/)|"metadata":|^NAME(?:SPACE)? ',
    re.MULTILINE,
)
_NAME_OF_A_BOOT_LOG = re.compile(r"(?i)(?:console[-_]?output|serial[-_]?(?:port|console)|cloud-init)[^/]*$")


def read_stream(stream: Stream, reading: Reading) -> Iterator[list[Record]]:
    reading.begin(stream.name)
    head = stream.head
    is_small = len(head) < HEAD_BYTES
    if stream.fault:
        reading.saw_broken_archive()
        yield [reading.reject("end", stream.fault)]
    elif not head.strip() and is_small:
        reading.skip("empty file")
    elif head.count(b"\0") > len(head) // 1000 + 1:
        reading.skip("binary file")
    elif _OWN_RECORDS.match(head) or (_is_sound_json(head) if is_small else _LARGE_JSON.match(head.lstrip())):
        text = _TextBetween(reading, stream.is_member)
        yield from JsonReader(stream, reading, text.add).read()
        yield from _read_text(
            text.take(), reading, accept_bare=not stream.is_member and not reading.structured
        )
        if text.is_cut:
            yield [reading.reject("end", f"{limits.TEXT_TOO_LARGE}, so the rest of it was not read")]
    elif aks.find_header(head.decode(errors="replace").splitlines()):
        yield from aks.read_csv(stream.lines(), reading)
    elif not is_small and _LARGE_YAML.match(head) and b"\nclusterWide:" not in head:
        yield from YamlReader(reading).read(stream.lines())
    elif (accept_bare := _may_hold_bare_lines(stream)) or _WORTH_READING.search(head):
        yield from _read_whole_text(stream, reading, accept_bare)
    else:
        reading.skip("file in no known format")


def _may_hold_bare_lines(stream: Stream) -> bool:
    """Whether lines of no known form count as messages.

    In a folder they could be any pod's, so only a boot log's do.
    """
    return not stream.is_member or bool(_NAME_OF_A_BOOT_LOG.search(stream.name))


def _is_sound_json(content: bytes) -> bool:
    """Whether the content is valid JSON.

    Small input that is not goes to the paste reader, which can repair it.
    """
    try:
        return bool(
            OPENING.match(content.lstrip()) and msgspec.json.Decoder(msgspec.Raw).decode_lines(content)
        )
    except UNREADABLE:
        return False


def _is_within_text_limit(content: bytes) -> bool:
    endings = sum(map(content.count, (b"\n", b"\r", "\u2028".encode(), "\u2029".encode())))
    return len(content) <= limits.MAX_TEXT_BYTES and endings - content.count(b"\r\n") <= limits.MAX_TEXT_LINES


def _read_whole_text(stream: Stream, reading: Reading, accept_bare: bool) -> Iterable[list[Record]]:
    content = stream.read(limits.MAX_TEXT_BYTES + 1)
    if _is_within_text_limit(content):
        return _read_text(content, reading, accept_bare)
    if stream.is_member:
        return [[reading.reject("start", limits.TEXT_TOO_LARGE)]]
    raise InputError(f"{reading.source}: {limits.TEXT_TOO_LARGE}. Split it, or save it with `-o json`.")


def _read_text(content: bytes, reading: Reading, accept_bare: bool) -> Iterable[list[Record]]:
    if not content or content.isspace():
        return []
    # Imported late: compiling the text parsers' patterns takes longer than reading a small JSON file.
    from whypending.ingest.readers.text.paste import read_paste

    return read_paste(content, reading, accept_bare=accept_bare)


class _TextBetween:
    """The lines between JSON values, with only the tail of each log in a dump."""

    def __init__(self, reading: Reading, is_member: bool) -> None:
        self._reading = reading
        self.is_cut = False
        self._is_member = is_member
        self._content = bytearray()
        self._count = 0
        self._log: deque[str] | None = None

    def add(self, line: str) -> None:
        if self._log is not None and LOG_END not in line:
            self._reading.skip("line of a log", len(self._log) == limits.LOG_TAIL_LINES)
            self._log.append(line[-limits.MIB // 64 :])
            return
        if self._is_member and self._log is None and line.startswith("{"):
            self._reading.skip("line of a log")
            return
        self._keep([*(self._log or ()), line])
        self._log = deque(maxlen=limits.LOG_TAIL_LINES) if line.startswith(LOG_START) else None

    def _keep(self, lines: list[str]) -> None:
        content = "".join(lines).encode()
        self._count += content.count(b"\n")
        if (
            len(self._content) + len(content) <= limits.MAX_TEXT_BYTES
            and self._count <= limits.MAX_TEXT_LINES
        ):
            self._content += content
        else:
            self._reading.skip("line of text", len(lines))
            self.is_cut = True

    def take(self) -> bytes:
        self._keep(list(self._log or ()))
        content, self._content = bytes(self._content), bytearray()
        return content
