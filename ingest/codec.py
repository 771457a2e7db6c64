"""Records as JSON lines: the form that Kafka carries and that `simulate` writes."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from whypending.ingest.redaction import redact
from whypending.model.records import FORMAT_VERSION, Record, Rejected

UNKNOWN_CLUSTER = "unknown"

_ENCODER = msgspec.json.Encoder()
_DECODER: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)
_TAG = re.compile(r"[a-z_]{1,40}\.v(\d{1,6})")
# What the types let through and the store cannot hold: a time that is not UTC, a number too large.
_NEEDS_CHECK = (
    re.compile(rb'_at"\s*+:\s*+"[^"]*+(?<!Z)'),
    re.compile(rb'_seen"\s*+:\s*+"[^"]*+(?<!Z)'),
)
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_UNREADABLE = (ValueError, RecursionError, OverflowError)


class _Envelope(msgspec.Struct):
    type: object = None
    cluster: object = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)


def encode_records(records: Iterable[Record]) -> bytes:
    """One line of JSON for each record."""
    return _ENCODER.encode_lines(records)


def decode_records(block: bytes, source: str, position: str) -> list[Record]:
    """The records in a block of lines. A line that cannot be read becomes a `Rejected` in its place."""
    if _is_plain(block):
        try:
            return _DECODER.decode_lines(block)
        except _UNREADABLE:
            pass
    return [
        decode_record(line, source, f"{position} line {number}")
        for number, line in enumerate(block.split(b"\n"), 1)
        if line.strip()
    ]


def decode_record(line: bytes, source: str, position: str) -> Record:
    """One record, or a `Rejected` that says why not."""
    try:
        return _checked(_DECODER.decode(line))
    except _UNREADABLE as error:
        return _reject(line, source, position, error)


def _is_plain(block: bytes) -> bool:
    zeros = block.translate(_DIGITS_TO_ZERO)
    if b"0" * 19 in zeros or zeros.count(b'":0000000000') != zeros.count(b'"memory":0000000000'):
        return False
    return not any(pattern.search(block) for pattern in _NEEDS_CHECK)


def _checked(record: Record) -> Record:
    for field in record.__struct_fields__:
        value = getattr(record, field)
        if isinstance(value, datetime):
            if value.tzinfo is None:
                raise ValueError(f"`{field}` has no time zone")
            setattr(record, field, value.astimezone(UTC))
        elif (
            isinstance(value, int) and not -(limit := 2 ** (63 if field == "memory" else 31)) <= value < limit
        ):
            raise ValueError(f"`{field}` is out of range")
    return record


def _reject(line: bytes, source: str, position: str, error: Exception) -> Rejected:
    try:
        envelope = _ENVELOPE.decode(line)
    except _UNREADABLE:
        envelope = _Envelope()
    tag = _TAG.fullmatch(envelope.type) if isinstance(envelope.type, str) else None
    if tag and int(tag[1]) > FORMAT_VERSION:
        reason = f"record type {tag[0]} is from a newer version; upgrade whypending to read it"
    elif tag and "`$.type`" in str(error):
        reason = f"record type {tag[0]} is unknown, perhaps from a newer version; upgrade whypending"
    elif "`$.type`" in str(error):
        reason = "not a record: its `type` is not a record type"
    else:
        reason = f"not a record: {redact(str(error))[:300]}"
    cluster = envelope.cluster if tag and isinstance(envelope.cluster, str) else UNKNOWN_CLUSTER
    return Rejected(cluster=cluster, source=source, position=position, error=reason)
