"""Chooses the reader for a stream by how it starts."""

from collections.abc import Iterator

from whypending.ingest.readers.exports import aks
from whypending.ingest.readers.jsons import OPENING, JsonReader
from whypending.ingest.readers.reading import Reading
from whypending.ingest.readers.sources import Stream
from whypending.ingest.readers.yamls import YamlReader
from whypending.model.records import Record


def read_stream(stream: Stream, reading: Reading) -> Iterator[list[Record]]:
    reading.begin(stream.name)
    head = stream.head.lstrip()
    if stream.fault and not head:
        yield [reading.reject("end", stream.fault)]
    elif OPENING.match(head):
        yield from JsonReader(stream, reading, lambda *_: reading.skip("line of text")).read()
    elif aks.find_header(head.decode(errors="replace").splitlines()):
        yield from aks.read_csv(stream.lines(), reading)
    elif head.startswith((b"apiVersion:", b"---", b"kind:")):
        yield from YamlReader(reading).read(stream.lines())
    else:
        reading.skip("file in no known format")
