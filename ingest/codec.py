"""Records as JSON lines: the form that Kafka carries and that `simulate` writes."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from whypending.ingest.decoding.shapes import in_utc
from whypending.ingest.redaction import redact, redact_json
from whypending.model.records import (
    ANY_KIND,
    FORMAT_VERSION,
    KIND_OF,
    UNKNOWN_CLUSTER,
    Record,
    Rejected,
    Time,
)

_ENCODER = msgspec.json.Encoder()
_DECODER: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)
_TAG = re.compile(r"([a-z_]{1,40})\.v([0-9]{1,6})")
# A time on one of these days can overflow when it is converted to UTC, so such blocks take the slow path.
_ENDS_OF_TIME = (b"0001-01-01", b"9999-12-31")
_UNREADABLE = (ValueError, RecursionError, OverflowError)
_KINDS = {str(record.__struct_config__.tag).partition(".")[0]: kind for record, kind in KIND_OF.items()}


def encode_records(records: Iterable[Record]) -> bytes:
    """One line of JSON for each record."""
    return _ENCODER.encode_lines(records)


def decode_records(block: bytes, source: str, position: str) -> list[Record]:
    """The records in a block of lines. A line that cannot be read becomes a `Rejected` in its place."""
    if not any(day in block for day in _ENDS_OF_TIME):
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
        return in_utc(_DECODER.decode(line))
    except _UNREADABLE as error:
        return _reject(line, source, position, error)


def _reject(line: bytes, source: str, position: str, error: Exception) -> Rejected:
    try:
        fields = msgspec.json.decode(line, type=dict[str, object])
    except _UNREADABLE:
        fields = {}
    tag = _TAG.fullmatch(name) if isinstance(name := fields.get("type"), str) else None
    is_newer = True
    if tag and int(tag[2]) > FORMAT_VERSION:
        reason = f"record type {tag[0]} is from a newer version; upgrade whypending to read it"
    elif tag and "`$.type`" in str(error):
        reason = f"record type {tag[0]} is unknown, perhaps from a newer version; upgrade whypending"
    elif "`$.type`" in str(error):
        reason, is_newer = "not a record: its `type` is not a record type", False
    else:
        reason, is_newer = f"not a record: {redact(str(error))[:300]}", False
    cluster, uid = fields.get("cluster"), fields.get("cluster_uid")
    if not tag or not isinstance(cluster, str):
        return Rejected(cluster=UNKNOWN_CLUSTER, source=source, position=position, error=reason)
    return Rejected(
        cluster=cluster,
        cluster_uid=uid if isinstance(uid, str) else None,
        source=source,
        position=position,
        error=reason,
        lost_kind=_lost_kind(tag[1], fields.get("kind")),
        lost_at=_time(fields.get("seen_at") or fields.get("listed_at")),
        record=redact_json(line.decode().strip()) if is_newer else None,
    )


def _lost_kind(record_type: str, named_kind: object) -> str | None:
    """The kind whose coverage an unreadable record breaks.

    None for a heartbeat: its absence already leaves a gap.
    """
    if record_type in ("heartbeat", "rejected"):
        return None
    if record_type in ("object", "listing") and isinstance(named_kind, str):
        return named_kind
    return _KINDS.get(record_type, ANY_KIND)


def _time(value: object) -> datetime | None:
    try:
        moment: datetime = msgspec.convert(value, Time)
        return moment.astimezone(UTC)
    except _UNREADABLE:
        return None
