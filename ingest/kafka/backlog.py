"""One cluster's lines that the broker has not yet acknowledged."""

from collections import deque

from whypending.ingest.codec import decode_record, encode_records
from whypending.model.records import (
    KIND_OF,
    Heartbeat,
    ObjectRecord,
    Rejected,
)


class Backlog:
    """A queue of whole lines, from which blocks are cut, and to which a failed block returns."""

    def __init__(self, cluster: str) -> None:
        self.cluster = cluster
        self.size = 0
        self._chunks: deque[bytes] = deque()
        # Kinds for which a record was dropped. Their next heartbeat is held back, since it would claim that
        # everything was delivered.
        self._spoiled: set[str] = set()

    def append(self, lines: bytes) -> None:
        self._chunks.append(lines)
        self.size += len(lines)

    def put_back(self, block: bytes) -> None:
        self._chunks.appendleft(block)
        self.size += len(block)

    def cut(self, limit: int) -> bytes:
        """The oldest lines, up to `limit` bytes; or one longer line alone."""
        parts: list[bytes] = []
        room = limit
        while self._chunks and len(self._chunks[0]) <= room:
            parts.append(self._chunks.popleft())
            room -= len(parts[-1])
        if self._chunks:
            chunk = self._chunks[0]
            end = chunk.rfind(b"\n", 0, room) + 1 or (0 if parts else chunk.index(b"\n") + 1)
            parts.append(chunk[:end])
            self._chunks.popleft()
            if end < len(chunk):
                self._chunks.appendleft(chunk[end:])
        block = b"".join(parts)
        self.size -= len(block)
        return self._without_spoiled(block) if self._spoiled else block

    def give_up(self, line: bytes) -> None:
        """Replaces a line that no message can hold with a `Rejected`, and a gap in its kind's coverage."""
        record = decode_record(line, "", "")
        kind = record.kind if isinstance(record, ObjectRecord) else KIND_OF.get(type(record))
        if kind:
            self._spoiled.add(kind)
        name = "/".join(filter(None, (getattr(record, part, None) for part in ("namespace", "name"))))
        rejected = Rejected(
            cluster=self.cluster,
            source=kind or type(record).__name__,
            position=name[:320],
            error=f"its {len(line)} bytes do not fit in a Kafka message; raise kafka.max_message_bytes "
            "and the topic's max.message.bytes",
        )
        self.put_back(encode_records([rejected]))

    def _without_spoiled(self, block: bytes) -> bytes:
        return b"".join(line for line in block.splitlines(keepends=True) if self._is_true(line))

    def _is_true(self, line: bytes) -> bool:
        record = decode_record(line, "", "")
        if isinstance(record, Heartbeat) and record.watched and record.kind in self._spoiled:
            self._spoiled.remove(record.kind)
            return False
        return True
