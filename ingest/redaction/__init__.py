"""Masks credentials in text before it becomes part of a record.

Each module finds one kind of credential, and `text` applies them all. Names of things stay, since
classification and advice read `secret "x" not found` and taints such as `token=gpu:NoSchedule`.

Time must stay linear in the text: a pattern starts at a literal or at the start of a word, and looks
only a bounded way ahead unless the scan then moves past what it saw.
"""

from whypending.ingest.redaction.fields import REDACTED_FIELDS, redact_json, redact_records
from whypending.ingest.redaction.text import (
    MAX_MESSAGE_CHARS,
    MAX_TAIL_CHARS,
    redact,
    redact_message,
    redact_tail,
    redact_value,
)
from whypending.ingest.redaction.values import MASK

__all__ = [
    "MASK",
    "MAX_MESSAGE_CHARS",
    "MAX_TAIL_CHARS",
    "REDACTED_FIELDS",
    "redact",
    "redact_json",
    "redact_message",
    "redact_records",
    "redact_tail",
    "redact_value",
]
